"""From a model's name to its answer, asking the Hub where that is needed."""

import re
from dataclasses import replace

from rapidfuzz import process
from rapidfuzz.distance import OSA

from trainium_support.domain import ids, limits
from trainium_support.domain.browse import Row
from trainium_support.domain.browse.query import bounded
from trainium_support.domain.dataset import Catalog, Model, Stack
from trainium_support.domain.errors import BadInput, NotFound, NotLoaded
from trainium_support.domain.estimates.hardware import untested_chip
from trainium_support.domain.outcomes import Outcome, Question, decide
from trainium_support.domain.workload import SHORT_PROMPT
from trainium_support.hub import HubError
from trainium_support.service.answers.hub_lookups import ANSWER_SECONDS, HubLookups, StillWaiting, deadline_in
from trainium_support.service.loading import State, Store
from trainium_support.settings import how_to_install

PRIVATE_HINT = (
    "If the model is private or in a folder, run `trainium-support check` with its id or path on your own machine. "
    + how_to_install()
)


class Lookup:
    """Public models only, so it is safe for a server. The commands use `own_models.OwnLookup`."""

    hint = PRIVATE_HINT
    """What to do about a model that is not found."""

    def __init__(self, store: Store, hub_lookups: HubLookups | None = None) -> None:
        self.store = store
        self.hub_lookups = hub_lookups or HubLookups(store)

    def may_wait(self, state: State, question: Question) -> bool:
        """Whether answering could wait on the Hub. It never does for a listed model and what the tests ran."""
        if state.estimator is None:
            return False
        is_listed = state.estimator.catalog.find(ids.unwrap(question.model[: limits.QUERY_CHARS]))
        return not (is_listed and SHORT_PROMPT.covers(question.workload))

    def name_in(self, state: State, text: str) -> str:
        """The name of the model that `answer` would be about. It refuses what `answer` would, with no look-up."""
        return model_id_in(state, text)

    def answer(
        self,
        state: State,
        question: Question,
        *,
        wait: float = ANSWER_SECONDS,
        in_bulk: bool = False,
        plan: bool = False,
    ) -> Outcome:
        """Waits `wait` seconds at most for the facts that the answer needs.

        `in_bulk` is for one of many, and `plan` for a caller who shows the plan even where the answer does not need it.
        """
        estimator = state.require()
        versions, chip = (
            untested_chip(estimator.catalog.stacks, question.versions) if plan else (question.versions, None)
        )
        stack = estimator.catalog.stacks.choose(versions)
        deadline = deadline_in(wait)
        try:
            row = replace(self._row(state, question, stack, deadline, in_bulk=in_bulk), chip=chip)
        except HubError as error:
            problem = f"It could not be looked up, so it may or may not exist: {error}."
            row = Row(estimator, Model(model_id_in(state, question.model)), stack, workload=question.workload)
            return decide(row, pending=isinstance(error, StillWaiting), hub_problem=problem)
        if state.is_sample:
            return decide(self._informed(row))
        subject = row.merged if row.merged and row.merged.folder else row
        pending = self.hub_lookups.complete(
            subject.estimator, subject.model, stack, deadline, in_bulk=in_bulk, for_plan=plan or row.needs_plan
        )
        return decide(self._informed(row), pending=pending)

    def _row(self, state: State, question: Question, stack: Stack, deadline: float, *, in_bulk: bool) -> Row:
        """Raises HubError if the Hub could not say whether the model exists."""
        estimator, model_id = state.require(), model_id_in(state, question.model)
        model = estimator.known.model(model_id)
        if model is None and state.is_sample:
            raise NotFound(f"The sample data has no model {model_id}.{_suggestion(estimator.catalog, model_id)}")
        if model is None:
            facts = self.hub_lookups.model(model_id, deadline, in_bulk=in_bulk)
            if facts is None:
                meant = _suggestion(estimator.catalog, model_id) or " Check the spelling."
                raise NotFound(f"The Hugging Face Hub has no public model {model_id}.{meant} {self.hint}")
            model = estimator.catalog.find(facts.id) or Model(facts.id, facts)
        return Row(estimator, model, stack, workload=question.workload)

    def _informed(self, row: Row) -> Row:
        """With all that the Hub has answered by now."""
        return replace(row, estimator=row.estimator.knowing(self.hub_lookups.learned))


def ids_by_name(catalog: Catalog) -> dict[str, str]:
    """For each name without its owner, in lower case, the most downloaded model that has it."""
    return catalog.remember(
        "names", lambda: {model.key.rpartition("/")[2]: model.id for model in reversed(catalog.models)}
    )


def _suggestion(catalog: Catalog, name: str) -> str:
    """A model a slip or two away, else one of the same name. Digits are never corrected: 7B is no slip for 8B."""
    key, names = name.lower(), ids_by_name(catalog)
    whole = catalog.remember("ids", lambda: {model.id.lower(): model.id for model in catalog.models})
    spellings, bare = whole if "/" in key else names, key.rpartition("/")[2]
    slips = min(len(bare) // 4, 2)  # every short name is near some other
    near = process.extract(key, list(spellings), scorer=OSA.distance, score_cutoff=slips, limit=None)
    alike = (spellings[other] for other, _, _ in near if re.findall(r"\d", other) == re.findall(r"\d", key))
    meant = next(alike, names.get(bare))
    return f" Did you mean {meant}?" if meant else ""


def sample_stands_in(state: State) -> bool:
    """Whether the sample is standing in for results that could not be loaded, and so cannot judge a link."""
    return state.is_sample and "results" in state.faults


def model_id_in(state: State, text: str) -> str:
    """The id that `text` names. The sample refuses real ids."""
    text = bounded("model", text)
    catalog = state.require().catalog
    # The dataset may spell an id in a way that the Hub would not allow.
    model_id = text if catalog.find(text) else ids.parse(text)
    if model_id is None:
        fault = f"“{text}” is not a model id." if text else "No model was given."
        raise BadInput(f"{fault} Give owner/name, or the model's URL.")
    if not_loaded := state.not_loaded_for(model_id):
        raise NotLoaded(f"{not_loaded} This app is showing invented sample data.")
    return model_id
