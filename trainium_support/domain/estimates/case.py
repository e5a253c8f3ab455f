"""One model on one stack, as the checks see it."""

from collections.abc import Callable, Iterator

from trainium_support.domain.dataset import Model, ModelFacts
from trainium_support.domain.dataset.known import KnownModels
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, Stack, version_key
from trainium_support.domain.estimates import releases
from trainium_support.domain.estimates.relatives import Peers, Relative, same_architecture, same_size
from trainium_support.domain.estimates.releases import Support

_MOST_TWINS = 3


class ModelOnStack:
    def __init__(self, known: KnownModels, peers: Peers, model: Model, stack: Stack) -> None:
        self.known, self.peers, self.model, self.stack = known, peers, model, stack
        self.facts = known.facts(model)
        self.model_type = self.facts.model_type if self.facts else None
        # A team's own failure may be for any reason, so it shows nothing about the format or the task.
        rows = (row if row.passed else row.of_dataset for row in model.rows.values())
        self.own_runs = [row for row in rows if row and row.ran and row.stack.library == stack.library]
        self.covered = stack.library == DEFAULT_LIBRARY and releases.covers(stack.library_version)
        """Whether the table of releases knows this stack's library version."""
        self.support = self._support(stack.library_version) if self.covered else None
        self.bases = self._bases()
        """The fine-tune's ancestors, nearest first."""
        self.original = known.model(self.facts.original) if self.facts and self.facts.original else None

    def about(self, other: Model) -> "ModelOnStack":
        return ModelOnStack(self.known, self.peers, other, self.stack)

    def config_sources(self) -> list[Model]:
        """Whose config.json describes it: its own, its bases' and, if it is gated, that of a public twin."""
        twins = []
        if (facts := self.facts) and facts.gated:
            twins = self.known.catalog.twins.get((facts.model_type or "", facts.parameters or 0), [])[:_MOST_TWINS]
        return [self.model, *(base for base, _ in self.bases), *twins]

    @property
    def family(self) -> list[Relative]:
        """The runs of its architecture on this stack."""
        return self.peers.family(self.facts) if self.facts else []

    @property
    def exclusion(self) -> str:
        """Why a sweep left it out. A run anywhere shows that the reason did not last."""
        if self.own_runs or not self.model.rows:
            return ""
        row = self.model.rows.get(self.stack) or self.known.catalog.latest_row(self.model)
        return (row.text("exclusion") or "") if row and row.stack.upgrade_path == self.stack.upgrade_path else ""

    def pass_despite(self, lacks: Callable[[Support | None], bool], *, fewest_cores: int = 1) -> Relative | None:
        return next(self.passes_despite(lacks, fewest_cores=fewest_cores), None)

    def passes_despite(self, lacks: Callable[[Support | None], bool], *, fewest_cores: int = 1) -> Iterator[Relative]:
        """The recorded passes, its own and then its architecture's, where the table would have said no too."""

        def contradicts(version: str) -> bool:
            if releases.covers(version):
                return lacks(self._support(version))
            return version_key(version) < version_key(self.stack.library_version)

        for relative in (*(Relative(self.model, run) for run in self.own_runs), *self.family):
            run = relative.run
            if run.passed and (run.cores or 1) >= fewest_cores and contradicts(run.stack.library_version):
                yield relative

    def name_of(self, relative: Relative) -> str:
        """To start a sentence with."""
        return "It" if relative.model is self.model else f"{relative.model.id}, which has the same architecture,"

    def _support(self, version: str) -> Support | None:
        return releases.support(version, self.model_type) if self.model_type else None

    def _bases(self) -> list[tuple[Model, ModelFacts]]:
        """Lineage is self-declared, so it counts only as far as the models really agree."""
        bases = []
        for _, base in self.known.ancestors(self.model):
            theirs = self.known.facts(base) if base else None
            if not (base and theirs and self.facts and same_architecture(self.facts, theirs)):
                break
            if self.facts.parameters and theirs.parameters and not same_size(self.facts.parameters, theirs.parameters):
                break
            bases.append((base, theirs))
        return bases
