"""The page around the panel: a URL's parameters in, named pieces of HTML out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from markupsafe import escape

from trainium_support.domain.browse.query import Query, bounded
from trainium_support.domain.dataset import Stack
from trainium_support.domain.errors import BadInput, unknown_value
from trainium_support.filters import select
from trainium_support.service.answers.lookup import sample_stands_in
from trainium_support.service.loading import State

from ..markup import links, macros
from ..markup.inline import Choice, versions
from . import compare, controls, frame, overview
from .table import best_match, table_parts


@dataclass
class Visit:
    """What a tab's handler is given. It may add to `reply` for the page's script."""

    state: State
    query: Query
    stack: Stack
    params: Mapping[str, str]
    reply: dict[str, Any] = field(default_factory=dict)


class Tab(NamedTuple):
    name: str
    title: str
    handler: Callable[[Visit], dict[str, str]]
    template: str
    """Its `frame` macro has a place for each part that the handler returns."""
    has_panel: bool = True
    has_pickers: bool = True
    sections: tuple[str, ...] = ()
    """Other values of `tab` that open this one, at the element with that id."""


def _models(visit: Visit) -> dict[str, str]:
    listing = select(visit.state.require(), visit.query)
    visit.reply["best"] = best_match(listing)
    return table_parts(visit.state, listing)


def _compare(visit: Visit) -> dict[str, str]:
    return compare.parts(visit.state.require().catalog, visit.query.versions, visit.params)


ALL = (
    Tab("models", "Models", _models, "table"),
    Tab("compare", "Compare", _compare, "compare", has_pickers=False),
    Tab("overview", "Overview", lambda v: overview.parts(v.state, v.stack), "overview", False, sections=("estimates",)),
    Tab("check", "Check a list", lambda _: {}, "check"),
    Tab("explain", "Explain an error", lambda _: {}, "explain", has_panel=False),
)
_BY_NAME = {name: tab for tab in ALL for name in (tab.name, *tab.sections)}
TABS = {name: tab.title for name, tab in _BY_NAME.items()}


def page(state: State, params: Mapping[str, str]) -> dict[str, Any]:
    """`show` names the section to reveal; a part that is left out is emptied."""
    name = params.get("tab") or ALL[0].name
    tab = _BY_NAME.get(name)
    parts: dict[str, str] = {"tabs": _tab_links(tab), "banner": frame.banners(state)}
    reply: dict[str, Any] = {"parts": parts, "show": "message", "busy": state.refreshing, "edition": _edition(state)}
    reply["faults"] = controls.workload_faults(params)
    stack = None
    try:
        if state.estimator is None:
            parts["message"] = frame.not_loaded(state)
        elif tab is None:
            raise unknown_value("tab", bounded("tab", name), TABS)
        else:
            query = Query.parse(controls.usable(params))
            visit = Visit(state, query, state.estimator.catalog.stacks.choose(query.versions), params, reply)
            parts |= tab.handler(visit) | _stack_parts(visit, tab)
            reply["show"], stack = tab.name, visit.stack
    except BadInput as error:
        parts["message"] = frame.not_loaded(state) if sample_stands_in(state) else frame.bad_link(error)
    parts["date"], parts["checked"] = frame.freshness(state, stack)
    return reply


def _stack_parts(visit: Visit, tab: Tab) -> dict[str, str]:
    estimator, stack = visit.state.require(), visit.stack
    stacks = estimator.catalog.stacks
    parts: dict[str, str] = {}
    newest = stacks.newest_upgrade(stack)
    if not sample_stands_in(visit.state):  # the sample's stacks must not outlast it
        visit.reply["pin"] = {"stack": links.to_stack(stack), "newest": newest.id}
    is_behind = stacks.all.index(newest) < stacks.all.index(stack)
    if is_behind and visit.params.get("since") not in (None, newest.id):  # the newest that the visitor has seen
        parts["news"] = frame.newer_sweep(stacks, newest)
    if tab.has_pickers:
        parts["pickers"] = estimator.memo(("pickers", stack), frame.pickers, stacks, stack)
        parts["stack"] = escape(versions(stacks.brief(stack, stacks.default)))
    return parts


def _edition(state: State) -> str:
    """Changes with the results. Local files have no revision."""
    loaded, own = state.loaded, state.runs_edition
    return f"{loaded.revision} {len(loaded.results.runs)} {loaded.results.tested_until} {own}" if loaded else ""


@lru_cache(maxsize=len(ALL) + 1)
def _tab_links(current: Tab | None) -> Any:
    hrefs = {tab: links.to_tab("" if tab is ALL[0] else tab.name) for tab in ALL}
    return macros("frame").tabs([Choice(t.title, href, f"tab-{t.name}", t is current) for t, href in hrefs.items()])
