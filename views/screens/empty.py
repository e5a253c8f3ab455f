"""What stands in place of a table with no rows: why, and where the same search and filters have matches."""

from collections.abc import Iterator

from markupsafe import Markup

from trainium_support.domain import ids
from trainium_support.domain.browse.query import ALL_TASKS, VIEWS
from trainium_support.domain.dataset import Stack
from trainium_support.domain.dataset.facts import RANKINGS
from trainium_support.domain.dataset.stacks import library_name
from trainium_support.domain.words import plural
from trainium_support.filters import Listing
from trainium_support.service.loading import State

from ..markup import button, links, macros, strong, words
from .table_columns import sort_for

_MOST_PLACES = 4


def explain(state: State, listing: Listing) -> Markup:
    query, html = listing.query, macros("table")
    if query.ranked and (query.view, query.task) not in listing.catalog.rankings:
        title = strong("This ranking is not loaded yet." if state.refreshing else "This ranking is not loaded.")
        return html.empty(words(title, state.faults.get("rankings"), "Selected and All work without it."))
    if query.q and not len(listing.outside):
        return html.unlisted(_how_to_ask(state, query.q))
    buttons = _buttons(listing)
    if buttons and query.q and query.view == VIEWS[0] and not (query.filters or query.task):
        text = "Your search found only models that were not tested with these versions."
    elif buttons and (query.q or query.filters):
        text = f"{'Your search has' if query.q else 'These filters have'} matches, but not in this list."
    elif query.q:
        text = f"The filters hide the {plural(len(listing.outside), 'model')} that your search found."
    elif query.filters:
        text = "No model is known to fit all of these filters."
    else:
        text = "This list is empty."
    if query.filters:
        buttons.append(button("Clear the filters", links.url(**links.NO_FILTERS)))
    return html.empty(strong(text), buttons)


def _how_to_ask(state: State, text: str) -> str:
    if state.is_sample:
        return ""
    how = "Press Enter to look it up on the Hub." if ids.pasted(text) else "Paste its Hub id or URL to get an estimate."
    return f"That does not mean that it fails. {how}"


def _buttons(listing: Listing) -> list[Markup]:
    buttons = []
    for label, view, task, stack in _places(listing):
        if count := listing.count_in(stack, view, task):
            sort = sort_for(listing.query.sort, view in RANKINGS)
            changes = {"view": "" if view == VIEWS[0] else view, "task": task, "sort": sort}
            href = links.url(**changes) if stack == listing.stack else links.to_stack(stack, **changes)
            buttons.append(button(f"Show {count:,} {label}", href))
    return buttons[-_MOST_PLACES:]


def _places(listing: Listing) -> Iterator[tuple[str, str, str, Stack]]:
    """The rankings, then the tested models of every task and library, then every model.

    Each is a label, a view, a task and a stack.
    """
    query, here, catalog = listing.query, listing.stack, listing.catalog
    task = "" if query.task == ALL_TASKS else query.task
    ranked_task = task or catalog.usual_task(here)
    for view in RANKINGS:
        if view != query.view and (view, ranked_task) in catalog.rankings and ranked_task in catalog.tasks:
            yield f"in {view.capitalize()}", view, task, here
    every_task = ", for all tasks" if task and not query.ranked else ""
    yield f"in Selected{every_task}", VIEWS[0], "", here
    for stack in {catalog.stacks.newest_upgrade(stack): None for stack in catalog.stacks.tested()}:
        if stack.upgrade_path != here.upgrade_path:
            chip = "" if stack.target == here.target else f" on {stack.target}"
            yield f"tested with {library_name(stack.library)}{chip}", VIEWS[0], "", stack
    if task and not query.ranked and listing.count_in(here, "all", task):
        yield "in All", "all", task, here
    else:
        yield f"in All{every_task}", "all", "", here
