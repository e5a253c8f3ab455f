"""What the Hub adds to a search: the model that was named, and matches that no list has."""

from dataclasses import dataclass, field

from trainium_support.domain import ids
from trainium_support.domain.browse import Query, Row
from trainium_support.domain.dataset import Model
from trainium_support.domain.errors import NotFound
from trainium_support.domain.outcomes import Question
from trainium_support.hub import HubError
from trainium_support.service.answers.hub_lookups import StillWaiting, seconds_until
from trainium_support.service.answers.lookup import Lookup
from trainium_support.service.loading import State

MIN_CHARS = 3


@dataclass
class HubMatches:
    exact: Row | None = None
    exact_problem: str | None = None
    rows: list[Row] = field(default_factory=list)
    problem: str | None = None
    pending: bool = False
    """Whether the Hub's answer is still on its way."""


def search_hub(lookup: Lookup, state: State, query: Query, deadline: float) -> HubMatches:
    text = ids.unwrap(query.q)
    if state.is_sample or len(text) < MIN_CHARS or ids.is_other_address(text) or state.require().catalog.find(text):
        return HubMatches()
    missing = None
    if pasted := ids.pasted(query.q):
        try:
            question = Question(pasted, query.versions, query.workload)
            answer = lookup.answer(state, question, wait=seconds_until(deadline))
        except NotFound as error:
            missing = str(error)  # it may be half typed, so the search goes on
        else:
            if answer.hub_problem:
                return HubMatches(exact_problem=f"{pasted}: {answer.hub_problem}", pending=answer.pending)
            return HubMatches(answer.row, pending=answer.pending)
    try:
        found = lookup.hub_lookups.search(text, deadline)
    except HubError as error:
        problem = f"The rest of the Hub was not searched, because {error}."
        return HubMatches(None, missing, [], problem, isinstance(error, StillWaiting))
    estimator = state.require().knowing(lookup.hub_lookups.learned)
    catalog = estimator.catalog
    stack = catalog.stacks.choose(query.versions)
    unlisted = (Model(facts.id, facts) for facts in found if catalog.find(facts.id) is None)
    rows = [Row(estimator, model, stack, workload=query.workload) for model in unlisted]
    # The Hub's order is by downloads, so of several models with that name the first is the one that people mean.
    named = next((facts.id for facts in found if ids.key_of(facts.id).rpartition("/")[2] == text.lower()), None)
    exact = next((row for row in rows if row.model.id == named), None)
    return HubMatches(exact, missing, rows)
