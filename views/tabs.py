"""The page around the panel: a URL's parameters in, named pieces of HTML out."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from domain import overview
from domain.errors import BadInput, unknown_value
from domain.estimate import Estimator
from domain.stacks import Stack
from filters import Query, bounded, select
from service import reports
from service.store import State
from views.kept import Kept
from views.rendering import macros
from views.table import table_parts

TABS = {
    "models": "Models",
    "compare": "Compare",
    "overview": "Overview",
    "check": "Check a list",
    "estimates": "Estimates",
}


def page(state: State, params: Mapping[str, str]) -> dict[str, Any]:
    """`show` names the section to reveal; a part that is left out is emptied."""
    frame = macros("frame")
    tab = params.get("tab") or "models"
    parts = {
        "tabs": _tab_links(tab),
        "freshness": frame.freshness(state, time.time()),
        "banner": frame.banner(state),
    }
    reply: dict[str, Any] = {"parts": parts, "show": "message", "busy": state.refreshing, "edition": _edition(state)}
    if state.estimator is None:
        parts["message"] = frame.not_loaded(state)
        return reply
    try:
        if tab not in TABS:
            raise unknown_value("tab", bounded("tab", tab), TABS)
        query = Query.parse(params)
        stack = state.estimator.catalog.stacks.choose(query.stack)
        parts |= _tab_parts(state, state.estimator, tab, query, stack, params)
    except BadInput as error:
        parts["message"] = frame.bad_link(error)
        return reply
    if tab != "compare":
        stacks = state.estimator.catalog.stacks
        parts["pickers"] = Kept(state.estimator)(("pickers", stack), frame.pickers, stacks, stack)
    return reply | {"show": tab}


def _edition(state: State) -> str:
    """Changes with the results. Local files have no revision."""
    loaded = state.loaded
    return f"{loaded.revision} {len(loaded.results.runs)} {loaded.results.tested_until}" if loaded else ""


@lru_cache(maxsize=len(TABS) + 1)
def _tab_links(current: str) -> Any:
    return macros("frame").tabs(TABS, current)


def _tab_parts(
    state: State, estimator: Estimator, tab: str, query: Query, stack: Stack, params: Mapping[str, str]
) -> dict[str, str]:
    catalog = estimator.catalog
    if tab == "models":
        return table_parts(state, select(estimator, query))
    if tab == "overview":
        causes = overview.causes(overview.failures_on(catalog, stack))
        return {"overview": macros("overview").page(catalog, stack, overview.by_architecture(catalog, stack), causes)}
    if tab == "estimates":
        return {"estimates": macros("estimates").page(state, stack, reports.accuracy(catalog, stack))}
    if tab == "compare":
        compare, source, to = macros("compare"), params.get("from", ""), params.get("to", "")
        later = reports.stack_or_choice(catalog, to, query.stack)
        if not source and catalog.stacks.before(later) is None:
            return {
                "compare_pickers": compare.pickers(catalog.stacks, None, later),
                "compare": compare.nothing_before(),
            }
        pair = reports.stacks_to_compare(catalog, source, to, query.stack)
        return {
            "compare_pickers": compare.pickers(catalog.stacks, *pair),
            "compare": compare.page(catalog.stacks, reports.comparison(catalog, *pair)),
        }
    return {}
