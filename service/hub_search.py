"""What the Hub adds to a search: the model that was pasted, and matches that no list has."""

from dataclasses import dataclass, field

from domain import ids
from domain.catalog import Model
from domain.errors import NotFound
from filters import Query, Row
from hub import HubError
from service.hub_lookups import seconds_until
from service.lookup import Lookup

MIN_CHARS = 3


@dataclass
class HubMatches:
    exact: Row | None = None
    exact_problem: str | None = None
    rows: list[Row] = field(default_factory=list)
    problem: str | None = None


def search_hub(lookup: Lookup, query: Query, deadline: float) -> HubMatches:
    state, text = lookup.store.state, ids.unwrap(query.q)
    if state.is_sample or len(text) < MIN_CHARS or ids.is_other_address(text) or state.require().catalog.find(text):
        return HubMatches()
    missing = None
    if pasted := ids.pasted(query.q):
        try:
            answer = lookup.answer(pasted, query.stack, wait=seconds_until(deadline))
        except NotFound as error:
            missing = str(error)  # it may be half typed, so the search goes on
        else:
            if answer.hub_problem:
                return HubMatches(exact_problem=f"{pasted}: {answer.hub_problem}")
            return HubMatches(answer.row)
    try:
        found = lookup.hub_lookups.search(text, deadline)
    except HubError as error:
        return HubMatches(None, missing, [], f"The rest of the Hub was not searched: {error}.")
    estimator = lookup.store.state.require()
    stack = estimator.catalog.stacks.choose(query.stack)
    unlisted = [Model(facts.id, facts) for facts in found if estimator.catalog.find(facts.id) is None]
    return HubMatches(None, missing, [Row(estimator, model, stack) for model in unlisted])
