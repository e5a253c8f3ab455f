"""The parts of the models tab."""

from markupsafe import Markup

from trainium_support.domain import ids
from trainium_support.domain.browse import Row
from trainium_support.domain.browse.columns import COLUMNS, shown_sort
from trainium_support.domain.words import plural
from trainium_support.domain.workload import SHORT_PROMPT
from trainium_support.filters import Listing
from trainium_support.service.answers.hub_search import HubMatches
from trainium_support.service.loading import State

from ..markup import Choice, button, links, macros
from . import controls, empty
from .table_columns import Layout, head, page_html, plain_table, rows_html, sort_for

OUTSIDE_ROWS = 10


def table_parts(state: State, listing: Listing) -> dict[str, str]:
    query, stack, kept = listing.query, listing.stack, listing.estimator.memo
    counts, layout = listing.count_statuses(), Layout.of(query)
    page = page_html(listing, layout)
    chosen = "controls", stack, query.view, query.task, query.sort, str(query.filters)
    return kept(chosen, controls.parts, listing.catalog, stack, query) | {
        "summary": kept(("summary", query.status, *counts.values()), controls.status_bar, query.status, counts),
        "notice": _notice(state, listing),
        "head": kept(("head", query.sort, layout), head, query.sort, layout) if page else "",
        "rows": page,
        "pager": _pager(listing) if len(listing.matched) else empty.explain(state, listing),
        **_outside(listing, has_rows=bool(page)),
    }


def best_match(listing: Listing) -> dict[str, object]:
    """What Enter opens: the model that was named, never a look-alike. If it is not `sure`, the Hub may have that."""
    text = ids.unwrap(listing.query.q).lower()
    if listing.named is not None:
        named = listing.catalog.models[listing.named]
        is_literal = listing.catalog.find(text) is named or named.key.rpartition("/")[2] == text
        return {"model": named.id, "sure": is_literal or not ids.is_valid(text)}
    if pasted := ids.pasted(listing.query.q):
        return {"model": pasted, "sure": True}
    return {"model": None, "sure": not ids.is_valid(text)}


def hub_parts(found: HubMatches) -> dict[str, object]:
    def card(heading: str, rows: list[Row], problem: str | None) -> str:
        if rows:
            return _card(heading, rows)
        return macros("frame").news("Asking the Hub…" if found.pending else problem) if problem else ""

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
    return macros("table").pager(count, links.to_csv(query, listing.stack), pages)


def _outside(listing: Listing, *, has_rows: bool) -> dict[str, str]:
    """The model that was named is shown first even where this view lacks it, but apart from what is counted."""
    query, rows, count = listing.query, listing.rows(listing.outside[: OUTSIDE_ROWS + 1]), len(listing.outside)
    where, parts = "this list or its filters" if query.filters else "this list", {"named": "", "outside": ""}
    is_named = rows and listing.outside[0] == listing.named
    if rows and not query.offset and (is_named or (has_rows and listing.lacks_version)):
        what, count = "model" if is_named else "version", count - 1
        parts["named"] = _card(f"The {what} that you named is outside {where}", [rows.pop(0)])
    if rows:
        href = links.url(view="all", task="", offset="", sort=sort_for(query.sort, False), **links.NO_FILTERS)
        more = "more " if len(listing.matched) or parts["named"] else ""
        heading = f"{count:,} {more}{'match' if count == 1 else 'matches'} outside {where}"
        action = button("Show all, without filters" if query.filters else "Show all", href)
        parts["outside"] = _card(heading, rows[:OUTSIDE_ROWS], action)
    return parts


def _card(heading: str, rows: list[Row], action: str = "") -> Markup:
    layout = Layout(sized=rows[0].workload != SHORT_PROMPT)
    return macros("table").card(heading, plain_table(rows_html(rows, layout), layout), action)
