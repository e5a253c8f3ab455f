"""The parts of the models tab."""

from markupsafe import Markup, escape

from trainium_support.domain import ids
from trainium_support.domain.browse import Query, Row
from trainium_support.domain.browse.columns import COLUMNS, shown_sort
from trainium_support.domain.dataset.search import Indexes
from trainium_support.domain.words import plural
from trainium_support.domain.workload import SHORT_PROMPT
from trainium_support.filters import Listing
from trainium_support.service.answers.hub_search import HubMatches
from trainium_support.service.loading import State

from ..markup import Choice, button, links, macros
from . import controls, empty
from .table_columns import Layout, head, plain_table, rows_html, sort_for

OUTSIDE_ROWS = 10


def table_parts(state: State, listing: Listing) -> dict[str, str]:
    query, stack, catalog, kept = listing.query, listing.stack, listing.estimator.catalog, listing.estimator.memo
    counts, active = listing.count_statuses(), tuple(query.filters.items())
    page, outside, named = listing.page, listing.outside, ""
    layout = Layout.of(query)
    # The model that was named is shown first even where this view lacks it, but apart from what is counted and saved.
    is_named = listing.named in outside[:1].tolist()
    if (is_named or (listing.lacks_version and page)) and not query.offset:
        what = "model" if is_named else "version"
        named = _card(f"The {what} that you named is outside {_limits(query)}", listing, outside[:1])
        outside = outside[1:]
    return {
        "views": kept(("views", query.view, query.task, query.sort), controls.views, catalog, query),
        "filters": kept(("filters", stack, active), controls.filters, catalog, stack, query),
        "filter_count": str(len(active) or ""),
        "chips": kept(("chips", active), controls.chips, query),
        "summary": kept(("summary", query.status, *counts.values()), controls.status_bar, query, counts),
        "named": named,
        "about": kept(("about", query.view, query.task), _about, query),
        "notice": _notice(state, listing),
        "head": kept(("head", query.sort, layout), head, query.sort, layout) if page else "",
        "rows": rows_html(page, layout),
        "pager": _pager(listing) if len(listing.matched) else empty.explain(state, listing),
        "outside": _outside(listing, outside) if len(outside) else "",
    }


def best_match(listing: Listing) -> dict[str, object]:
    """What Enter opens: the model that was named, never a look-alike. If it is not `sure`, the Hub may have that."""
    models, text = listing.estimator.catalog.models, ids.unwrap(listing.query.q).lower()
    if listing.named is not None:
        named = models[listing.named]
        is_literal = listing.exact is not None or named.key.rpartition("/")[2] == text
        return {"model": named.id, "sure": is_literal or not ids.is_valid(text)}
    if pasted := ids.pasted(listing.query.q):
        return {"model": pasted, "sure": True}
    return {"model": None, "sure": not ids.is_valid(text)}


def hub_parts(found: HubMatches) -> dict[str, object]:
    def card(heading: str, rows: list[Row], problem: str | None) -> str:
        if rows:
            return str(macros("table").card(heading, _plain(rows)))
        return str(macros("frame").news("Asking the Hub…" if found.pending else problem)) if problem else ""

    return {
        "exact": card("Found on the Hub", [found.exact] if found.exact else [], found.exact_problem),
        "hub": card("More on the Hub", [row for row in found.rows if row is not found.exact], found.problem),
        "best": found.exact and found.exact.model.id,
        "pending": found.pending,
    }


def _notice(state: State, listing: Listing) -> str:
    not_loaded = state.not_loaded_for(ids.pasted(listing.query.q)) if state.is_sample else None
    sort = listing.query.sort
    hidden = "Rows with no figures here are sorted too, by the figures that you see when you open them."
    unshown = " and ".join(name for name in listing.query.sort_keys if not COLUMNS[name].shown)
    notes = {
        "warn": not_loaded and f"{not_loaded} Any rows below are invented.",
        "loose": listing.note,
        "unknown": listing.unknown_note,
        "order": shown_sort(sort) != sort and hidden,
        "unshown": unshown and f"The rows are sorted by {unshown}, which you can see in this list's CSV.",
    }
    shown = {kind: text for kind, text in notes.items() if text}
    return macros("table").notes(shown) if shown else ""


def _pager(listing: Listing) -> Markup:
    query, total = listing.query, len(listing.matched)
    end = min(query.offset + query.limit, total)
    count = f"{query.offset + 1:,}–{end:,} of {plural(total, 'model')}"
    if end <= query.offset:
        count = f"{plural(total, 'model')}, none of them on this page"
    before = max(min(query.offset, total) - query.limit, 0)
    pages = [
        Choice("← Previous", links.url(offset=before or ""), "previous", query.offset > 0),
        Choice("Next →", links.url(offset=end), "next", end < total),
    ]
    pages = pages if query.limit and any(page.on for page in pages) else []
    return Markup(macros("table").pager(count, links.to_csv(query, listing.stack), pages))


def _about(query: Query) -> Markup:
    """A phone has room only for what the view's name does not explain."""
    if query.view == "selected":
        return escape("Selected lists the models tested with these versions.")
    return Markup(macros("table").about(query.view.capitalize(), query.ranked and query.chosen_task))


def _outside(listing: Listing, outside: Indexes) -> Markup:
    query, count = listing.query, len(outside)
    href = links.url(view="all", task="", offset="", sort=sort_for(query.sort, False), **links.NO_FILTERS)
    more = "more " if len(listing.matched) or count < len(listing.outside) else ""
    heading = f"{count:,} {more}{'match' if count == 1 else 'matches'} outside {_limits(query)}"
    action = button("Show all, without filters" if query.filters else "Show all", href)
    return _card(heading, listing, outside[:OUTSIDE_ROWS], action)


def _limits(query: Query) -> str:
    return "this list or its filters" if query.filters else "this list"


def _card(heading: str, listing: Listing, indexes: Indexes, action: str = "") -> Markup:
    return Markup(macros("table").card(heading, _plain(listing.rows(indexes)), action))


def _plain(rows: list[Row]) -> Markup:
    layout = Layout(sized=rows[0].workload != SHORT_PROMPT)
    return plain_table(rows_html(rows, layout), layout)
