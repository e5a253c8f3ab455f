"""A question, and what was decided about it. Every way in reads these values, and none decides anything itself."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import Run, StackChoice
from trainium_support.domain.dataset.kinds import Kind
from trainium_support.domain.estimates.findings import Finding
from trainium_support.domain.estimates.leads import Lead
from trainium_support.domain.recipes.recipe import ScriptKind
from trainium_support.domain.recipes.serving import Serving
from trainium_support.domain.workload import SHORT_PROMPT, Workload

Trust = Literal["pass", "doubt", "likely", "none"]
"""A clean pass, a pass whose output is in doubt, a likely estimate, or none of these."""


class Question(NamedTuple):
    model: str
    """As the user gave it."""
    versions: StackChoice = StackChoice()
    workload: Workload = SHORT_PROMPT


class Blocker(NamedTuple):
    """Why our own script could not work."""

    cause: Literal["check", "remote_code", "library", "kind", "one_core", "cores", "fit"]
    finding: Finding | None = None
    trial: "Way | None" = None
    """Where all that is lacking is a core count: a starter whose dry run can find one."""


@dataclass(frozen=True)
class Way:
    """How to run a model."""

    row: Row
    """What it is for, which may be other versions than were asked about."""
    kind: ScriptKind
    run: Run
    """Its versions are the ones to set up, and its script is the one to run or adapt."""
    cores: int | None
    despite: Blocker | None = None
    """What speaks against it, without ruling it out."""
    rehearsal: "Way | None" = None
    """A starter to try first, since the tests' scripts cannot run on a CPU."""
    is_trial: bool = False
    """Its cores are only the fewest that may do, so its dry run has to come first."""

    @property
    def has_script(self) -> bool:
        return self.kind != "recorded" or bool(self.run.script)

    @property
    def reproduces_failure(self) -> bool:
        return self.kind == "recorded" and self.run.failed


@dataclass(frozen=True, kw_only=True)
class Outcome:
    row: Row
    """The question, with the run or estimate that answers it, the plan, the cores and the instance."""
    trust: Trust
    untested_kind: Kind | None
    """Set where its kind is all that keeps it from an estimate."""
    leads: list[Lead]
    serving: Serving | None
    starter: Way | Blocker
    here: Way | None
    """The best way with the versions that were asked about."""
    elsewhere: Way | None
    """A way with other versions, where those do better."""
    pending: bool
    """Facts that may change it are still being fetched."""
    hub_problem: str | None
    """Why the Hub could not be asked about a model that no list has."""

    @property
    def way(self) -> Way | None:
        return self.elsewhere or self.here

    @property
    def blocker(self) -> Blocker | None:
        return self.starter if self.way is None and isinstance(self.starter, Blocker) else None

    @property
    def trial(self) -> Way | None:
        """Unless a share of the batch is known to fit, which needs no measuring."""
        trial = self.blocker.trial if self.blocker else None
        return trial if trial and not self.row.plan.deploy else None

    @property
    def has_own_script(self) -> bool:
        """The team has run a model that our scripts cannot."""
        run, blocker = self.row.run, self.blocker
        return bool(run and run.own and run.passed and blocker and blocker.cause != "fit")

    @property
    def steps(self) -> Way | None:
        """Those to show."""
        return self.way or self.trial

    @property
    def fit_comes_first(self) -> bool:
        """Good news about a smaller workload must not come before the answer for this one."""
        return self.row.sized_by == "plan" and (self.trust != "none" or self.row.plan.is_too_long)

    def is_accepted(self, also: Collection[Trust]) -> bool:
        """Whether a release gate lets it through. An estimate that still waits for the Hub may yet change."""
        if self.row.lacks_room or (self.pending and self.row.estimate):
            return False
        return self.trust == "pass" or self.trust in also
