"""One model's answer: its row, the evidence, and the steps to run it."""

from dataclasses import dataclass
from functools import cached_property

from domain import hardware, ids, limits
from domain.adapt import adapt
from domain.catalog import Model
from domain.errors import BadInput, NotFound, NotLoaded
from domain.estimate import Size
from domain.failures import Failure, failure_of
from domain.recipe import Recipe, image_for, recipe_for
from domain.results import Run
from domain.stacks import StackChoice
from domain.words import plural
from filters import Row, bounded
from hub import HubError
from service.hub_lookups import ANSWER_SECONDS, HubLookups, deadline_in
from service.store import State, Store

PRIVATE_HINT = "Private or local? Enter its base model."


@dataclass(frozen=True)
class Answer:
    state: State
    row: Row
    hub_problem: str | None = None
    """Why the Hub could not be asked about a model that no list has."""
    pending: bool = False
    """Whether facts that may refine the answer are still being fetched."""

    @cached_property
    def failure(self) -> Failure | None:
        return failure_of(self.row.run) if self.row.run else None

    @cached_property
    def size(self) -> Size | None:
        row = self.row
        return row.estimator.size(row.model, row.stack, row.estimate) if row.estimate else None

    @property
    def cores(self) -> int | None:
        """Recorded for a pass, estimated for a model that was not run. A failed run shows no need."""
        if run := self.row.run:
            return run.cores if run.passed else None
        return self.size.cores if self.size else None

    @property
    def instance(self) -> hardware.Instance | None:
        return hardware.smallest_instance(self.row.stack.target, self.cores)

    @property
    def explanation(self) -> str | None:
        """An estimate's whole reasoning with every caveat, for those who do not see the panel."""
        estimate, size = self.row.estimate, self.size
        if estimate is None or size is None:
            return None
        instead = f"It is based on {estimate.instead}." if estimate.instead else None
        cores = f"It would need about {plural(size.cores, 'core')}." if size.cores else None
        sentences = [
            self.hub_problem,
            estimate.reason,
            *estimate.warnings,
            instead,
            estimate.advice,
            cores,
            size.reason,
        ]
        return " ".join(filter(None, sentences))

    @cached_property
    def recipe(self) -> Recipe | None:
        run = self.row.run
        return self._recipe(run, run.cores, run.script) if run else None

    @cached_property
    def adapted(self) -> Recipe | None:
        """For a likely model, its nearest passing relative's recipe, if that can be adapted with certainty."""
        row = self.row
        donor = row.estimate.donor if row.estimate else None
        if (
            not donor
            or not self.cores
            or donor.run.stack.line != row.stack.line
            or (row.facts and row.facts.custom_code)
        ):
            return None
        script = adapt(donor.run, row.model.id, self.cores, heads_known=bool(row.estimator.kv_heads(row.model)))
        return self._recipe(donor.run, self.cores, script) if script else None

    @property
    def pass_with_image(self) -> Run | None:
        """The model's newest passing run on a stack whose container image is known."""
        runs = (self.row.model.rows.get(stack) for stack in self.row.estimator.catalog.stacks.all)
        return next((run for run in runs if run and run.passed and image_for(run)), None)

    def script(self, *, adapted: bool) -> str:
        recipe = self.adapted if adapted else self.recipe
        if recipe and recipe.script:
            return recipe.script
        where = f"{self.row.model.id} on {self.row.stack.id}"
        if not adapted:
            hint = " An adapted, untested one is served with adapted=true." if self.adapted else ""
            raise NotFound(f"No script is recorded for {where}.{hint}")
        if self.row.estimate is None:
            raise NotFound(f"There is a recorded run of {where}; ask without adapted=true.")
        if donor := self.row.estimate.donor:
            raise NotFound(f"No script can be adapted with certainty for {where}. See the run of {donor.model.id}.")
        raise NotFound(f"Scripts are adapted only for likely models; {where} is {self.row.estimate.verdict}.")

    def _recipe(self, run: Run, cores: int | None, script: str | None) -> Recipe:
        gated = bool(self.row.facts and self.row.facts.gated)
        return recipe_for(run, self.row.estimator.catalog.hub.neff_cache, gated=gated, cores=cores, script=script)


class Lookup:
    def __init__(self, store: Store, hub_lookups: HubLookups | None = None) -> None:
        self.store = store
        self.hub_lookups = hub_lookups or HubLookups(store)

    def may_wait(self, text: str) -> bool:
        """Whether answering about this model could wait on the Hub. It never does for a listed one."""
        estimator = self.store.state.estimator
        return estimator is not None and not estimator.catalog.find(ids.unwrap(text[: limits.QUERY_CHARS]))

    def answer(
        self,
        text: str,
        choice: StackChoice,
        *,
        wait: float = ANSWER_SECONDS,
        batch: State | None = None,
        thorough: bool = False,
    ) -> Answer:
        """A listed model is answered at once, unless `thorough` asks to wait for facts that may refine its estimate.

        `batch` is the state that a whole list is answered from, so that a refresh cannot split it.
        """
        state, in_bulk = batch or self.store.state, batch is not None
        stack = state.require().catalog.stacks.choose(choice)
        model_id = model_id_in(state, text)
        listed = state.require().catalog.find(model_id)
        if state.is_sample:
            if listed is None:
                raise NotFound(f"The sample has no model {model_id}.")
            return Answer(state, Row(state.require(), listed, stack))

        at_once = listed is not None and not thorough
        deadline = 0.0 if at_once else deadline_in(wait)
        model = state.require().model(model_id)
        if model is None:
            try:
                facts = self.hub_lookups.model(model_id, deadline, in_bulk=in_bulk)
            except HubError as error:
                problem = f"It could not be looked up, so it may or may not exist: {error}."
                return Answer(state, Row(state.require(), Model(model_id), stack), problem)
            if facts is None:
                raise NotFound(f"No such model: the Hub has no public model {model_id}. {PRIVATE_HINT}")
            model = state.require().catalog.find(facts.id) or Model(facts.id, facts)
        # A long list of known models is answered from what is held, as the table is.
        pending = not (at_once and in_bulk) and self.hub_lookups.complete(model, stack, deadline, in_bulk=in_bulk)
        latest = self.store.state
        if latest.require().catalog is state.require().catalog:
            state = latest
        return Answer(state, Row(state.require(), model, stack), pending=pending)


def model_id_in(state: State, text: str) -> str:
    """The id that `text` names. The sample refuses real ids."""
    text = bounded("model", text)
    catalog = state.require().catalog
    # The dataset may spell an id in a way that the Hub would not allow.
    model_id = text if catalog.find(text) else ids.parse(text)
    if model_id is None:
        raise BadInput(f"“{text}” is not a model id. Give owner/name, or the model's URL." if text else "Give a model.")
    if not_loaded := state.not_loaded_for(model_id):
        raise NotLoaded(f"{not_loaded} This is the sample.")
    return model_id
