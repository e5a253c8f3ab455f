"""A request reads the store once, so that its answer or its refusal never mixes two refreshes."""

from starlette.requests import Request

from service.answers import Lookup
from service.loading import State


def state_of(request: Request, lookup: Lookup) -> State:
    state: State = request.scope.get("store_state") or request.scope.setdefault("store_state", lookup.store.state)
    return state
