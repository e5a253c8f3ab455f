"""The page around the panel: a URL's parameters in, named pieces of HTML out."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from trainium_support.domain.browse.query import Query, bounded
from trainium_support.domain.errors import BadInput, unknown_value
from trainium_support.filters import select
from trainium_support.service.answers.lookup import sample_stands_in
from trainium_support.service.loading import State

from ..markup import Choice, links, macros
from . import compare, controls, frame, overview
from .table import best_match, table_parts


class Tab(NamedTuple):
    name: str
    title: str
    template: str
    """Its `frame` macro has a place for each of the tab's parts."""
    has_panel: bool = True
    has_pickers: bool = True


ALL = (
    Tab("models", "Models", "table"),
    Tab("compare", "Compare", "compare", has_pickers=False),
    Tab("overview", "Overview", "overview", has_panel=False),
    Tab("check", "Check a list", "check"),
    Tab("explain", "Explain an error", "explain", has_panel=False),
)
SECTIONS = {"estimates": ALL[2]}
"""Other values of `tab`. Each opens a tab at the element with that id."""
TABS = {tab.name: tab for tab in ALL} | SECTIONS


def page(state: State, params: Mapping[str, str], query: Query | None = None) -> dict[str, Any]:
    """`show` names the section to reveal; a part that is left out is emptied. `query` is `params`, if already read."""
    name = params.get("tab") or ALL[0].name
    parts = {"tabs": _tab_links(TABS.get(name)), "banner": frame.banners(state)}
    reply = {"parts": parts, "show": "message", "busy": state.refreshing, "edition": _edition(state)}
    reply["faults"] = controls.workload_faults(params)
    try:
        if state.estimator is None:
            parts["message"] = frame.not_loaded(state)
        elif name not in TABS:
            raise unknown_value("tab", bounded("tab", name), TABS)
        else:
            _fill(reply, TABS[name], state, params, query or Query.parse(controls.usable(params)))
    except BadInput as error:
        parts["message"] = frame.not_loaded(state) if sample_stands_in(state) else frame.bad_link(error)
    return reply


def _fill(reply: dict[str, Any], tab: Tab, state: State, params: Mapping[str, str], query: Query) -> None:
    estimator, parts = state.require(), reply["parts"]
    stacks = estimator.catalog.stacks
    stack = stacks.choose(query.versions)
    if tab.name == "models":
        listing = select(estimator, query)
        parts |= table_parts(state, listing)
        reply["best"] = best_match(listing)
    elif tab.name == "compare":
        parts |= compare.parts(estimator.catalog, query.versions, params)
    elif tab.name == "overview":
        parts |= overview.parts(state, stack)
    if tab.has_pickers:
        parts |= estimator.memo(("pickers", stack), frame.pickers, stacks, stack)
    parts |= frame.freshness(state, stack)
    newest = stacks.newest_upgrade(stack)
    is_behind = stacks.all.index(newest) < stacks.all.index(stack)
    if is_behind and params.get("since") not in (None, newest.id):  # the newest that the visitor has seen
        parts["news"] = frame.newer_sweep(stacks, newest)
    if not sample_stands_in(state):  # the sample's stacks must not outlast it
        reply["pin"] = {"stack": links.to_stack(stack), "newest": newest.id}
    reply["show"] = tab.name


def _edition(state: State) -> str:
    """Changes with the results. Local files have no revision."""
    loaded, own = state.loaded, state.runs_edition
    return f"{loaded.revision} {len(loaded.results.runs)} {loaded.results.tested_until} {own}" if loaded else ""


@cache
def _tab_links(current: Tab | None) -> str:
    hrefs = {tab: links.to_tab("" if tab is ALL[0] else tab.name) for tab in ALL}
    return macros("frame").tabs([Choice(t.title, href, f"tab-{t.name}", t is current) for t, href in hrefs.items()])
