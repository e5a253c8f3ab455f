"""The parts of the models tab."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from markupsafe import Markup

from domain import ids
from domain.estimate import Estimator
from domain.ids import Key
from domain.stacks import Stack
from filters import Listing, Row
from service.sample import is_sample_id
from service.store import State
from views.rendering import macros

OUTSIDE_ROWS = 10
_CACHED_ROWS = 20_000
# Rendering the rows is most of a keystroke's work. They live as long as the facts that they show.
_rendered: WeakKeyDictionary[Estimator, dict[tuple[Key, Stack, int | None, bool], str]] = WeakKeyDictionary()


def table_parts(state: State, listing: Listing) -> dict[str, str]:
    table, query = macros("table"), listing.query
    rows, outside = listing.page, listing.rows(listing.outside[:OUTSIDE_ROWS])
    hidden = outside[0].model if outside and len(listing.matched) and listing.outside[0] == listing.exact else None
    # Enter opens the model that was named, never a look-alike.
    named = ids.pasted(query.q) if listing.exact is None else listing.estimator.catalog.models[listing.exact].id
    if listing.exact is None and named == query.q:
        half_typed = any(row.model.key.startswith(query.q.lower()) for row in (*rows, *outside))
        named = None if half_typed else named
    real_id = named if state.is_sample and named and not is_sample_id(named) else None
    return {
        "views": table.views(query, listing.estimator.catalog),
        "summary": table.summary(query, listing.count_results(), listing.count_estimates()),
        "notice": table.notice(listing, real_id, hidden, named),
        "head": table.head(query),
        "rows": rows_html(rows, ranked=query.ranked),
        "pager": table.pager(listing, state),
        "outside": table.outside(rows_html(outside), len(listing.outside)) if outside else "",
    }


def rows_html(rows: Iterable[Row], *, ranked: bool = False) -> Markup:
    parts = []
    for row in rows:
        cache = _rendered.setdefault(row.estimator, {})
        name = row.model.key, row.stack, row.rank if ranked else None, ranked
        html = cache.get(name)
        if html is None:
            if len(cache) >= _CACHED_ROWS:
                cache.clear()
            html = cache[name] = macros("table").row(row, ranked)
        parts.append(html)
    return Markup("".join(parts))
