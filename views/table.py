"""The parts of the models tab."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from markupsafe import Markup

from domain import ids
from filters import Listing, Row
from service.store import State
from views.kept import Kept
from views.rendering import macros

OUTSIDE_ROWS = 10


def table_parts(state: State, listing: Listing) -> dict[str, str]:
    table, query, kept = macros("table"), listing.query, Kept(listing.estimator)
    results, estimates = listing.count_results(), listing.count_estimates()
    counted = ("summary", query.result, query.estimate, *results.values(), *estimates.values())
    rows, outside = listing.page, listing.rows(listing.outside[:OUTSIDE_ROWS])
    hidden = outside[0].model if outside and len(listing.matched) and listing.outside[0] == listing.exact else None
    # Enter opens the model that was named, never a look-alike.
    named = ids.pasted(query.q) if listing.exact is None else listing.estimator.catalog.models[listing.exact].id
    if listing.exact is None and named == query.q:
        half_typed = any(row.model.key.startswith(query.q.lower()) for row in (*rows, *outside))
        named = None if half_typed else named
    return {
        "views": kept(("views", query.view, query.task), table.views, query, listing.estimator.catalog),
        "summary": kept(counted, table.summary, query, results, estimates),
        "notice": table.notice(listing, state.not_loaded_for(named), hidden, named),
        "head": kept(("head", query.ranked, query.sort), table.head, query),
        "rows": rows_html(rows, ranked=query.ranked),
        "pager": table.pager(listing, state),
        "outside": table.outside(rows_html(outside), len(listing.outside)) if outside else "",
    }


def rows_html(rows: Iterable[Row], *, ranked: bool = False) -> Markup:
    parts, render = [], macros("table").row
    for estimator, some in groupby(rows, attrgetter("estimator")):
        kept = Kept(estimator)
        for row in some:
            name = row.model.id, row.model.facts is None, row.stack, ranked and row.rank
            parts.append(kept(name, render, row, ranked))
    return Markup("".join(parts))
