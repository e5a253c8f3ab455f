"""From a model's name to its answer, asking the Hub where that is needed."""

import re
from dataclasses import replace

from rapidfuzz import process
from rapidfuzz.distance import OSA

from trainium_support.domain import ids, limits
from trainium_support.domain.browse import Row
from trainium_support.domain.browse.query import bounded
from trainium_support.domain.dataset import Catalog, Model, StackChoice
from trainium_support.domain.errors import BadInput, NotFound, NotLoaded
from trainium_support.domain.workload import Workload
from trainium_support.hub import HubError
from trainium_support.service.answers.answer import Answer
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

    def may_wait(self, text: str, state: State | None = None) -> bool:
        """Whether answering about this model could wait on the Hub. It never does for a listed one."""
        estimator = (state or self.store.state).estimator
        return estimator is not None and not estimator.catalog.find(ids.unwrap(text[: limits.QUERY_CHARS]))

    def name_in(self, state: State, text: str) -> str:
        """The name of the model that `answer` would be about. It refuses what `answer` would, with no look-up."""
        return model_id_in(state, text)

    def answer(
        self,
        text: str,
        choice: StackChoice,
        *,
        wait: float = ANSWER_SECONDS,
        batch: State | None = None,
        thorough: bool = False,
        state: State | None = None,
        workload: Workload | None = None,
    ) -> Answer:
        """A listed model is answered at once, unless `thorough` asks to wait for facts that may refine its estimate.

        `state` is the one that the request has read. `batch` is the same, for a model that is one of a whole list.
        With a `workload`, it also waits for the config.json that a plan needs.
        """
        state, in_bulk = batch or state or self.store.state, batch is not None
        estimator = state.require()
        stack = estimator.catalog.stacks.choose(choice)
        model_id = model_id_in(state, text)
        listed = estimator.catalog.find(model_id)
        if state.is_sample:
            if listed is None:
                raise NotFound(f"The sample data has no model {model_id}.{_suggestion(estimator.catalog, model_id)}")
            return Answer(state, Row(estimator, listed, stack), workload=workload)

        at_once = listed is not None and not (thorough or workload)
        deadline = 0.0 if at_once else deadline_in(wait)
        model = estimator.known.model(model_id)
        if model is None:
            try:
                facts = self.hub_lookups.model(model_id, deadline, in_bulk=in_bulk)
            except HubError as error:
                problem = f"It could not be looked up, so it may or may not exist: {error}."
                return Answer(state, Row(estimator, Model(model_id), stack), problem, isinstance(error, StillWaiting))
            if facts is None:
                meant = _suggestion(estimator.catalog, model_id) or " Check the spelling."
                raise NotFound(f"The Hugging Face Hub has no public model {model_id}.{meant} {self.hint}")
            model = estimator.catalog.find(facts.id) or Model(facts.id, facts)
        # A long list of known models is answered from what is held, as the table is.
        pending = not (at_once and in_bulk) and self.hub_lookups.complete(
            model, stack, deadline, in_bulk=in_bulk, estimator=estimator, for_plan=workload is not None
        )
        estimator = estimator.knowing(self.hub_lookups.learned)
        return Answer(
            replace(state, estimator=estimator), Row(estimator, model, stack), pending=pending, workload=workload
        )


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
