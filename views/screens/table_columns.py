"""The table's header and cells, from the declared columns."""

from collections.abc import Iterable
from typing import NamedTuple

from markupsafe import Markup, escape

from trainium_support.domain.browse import Query, Row, Status
from trainium_support.domain.browse.columns import COLUMNS, Shown, shown_sort
from trainium_support.domain.browse.status import dataset_says, status_of
from trainium_support.domain.words import MISSING, shorten
from trainium_support.domain.workload import SHORT_PROMPT
from trainium_support.filters import Listing

from ..markup import links, macros
from ..markup.inline import chip

_REASON_CHARS = 200
_ALL = dict(sorted(((c.name, c.shown) for c in COLUMNS.values() if c.shown), key=lambda item: item[1].place))
_FIGURES = sum(shown.passes_only for shown in _ALL.values())


class Layout(NamedTuple):
    """What decides a table's columns."""

    ranked: bool = False
    sized: bool = False
    """It is for a workload, about which the short test's figures would mislead."""
    order: frozenset[str] = frozenset()
    """The columns that the rows are ranked or sorted by, which are always shown."""

    @classmethod
    def of(cls, query: Query) -> "Layout":
        order = frozenset(_ALL.keys() & {query.view, *query.sort_keys})
        return cls(query.ranked, query.workload != SHORT_PROMPT or "instance" in order, order)

    @property
    def columns(self) -> dict[str, Shown]:
        def is_usual(shown: Shown) -> bool:
            is_replaced = shown.passes_only if self.sized else shown.workload_only
            return not is_replaced and (self.ranked or not shown.rankings_only)

        return {name: shown for name, shown in _ALL.items() if is_usual(shown) or name in self.order}

    def kind(self, name: str) -> str:
        """A cell's classes. A narrow window has no room for the `spare` column."""
        spare = next((each for each in ("downloads", "parameters") if each not in self.order), None)
        if not self.ranked or name != spare:
            return name
        return f"{name} spare sized" if self.sized else f"{name} spare"


_PLAIN = Layout()
PLAIN_COLUMNS = len(_PLAIN.columns)
OF_RANKINGS = [name for name, shown in _ALL.items() if shown.rankings_only]


def sort_for(sort: str, ranked: bool) -> str:
    """A sort is kept only where there is a column to show it."""
    name = _last_key(sort).removeprefix("-")
    return sort if name in _ALL and (ranked or name not in OF_RANKINGS) else ""


def _last_key(sort: str) -> str:
    return sort.rpartition(",")[2].strip()


def head(sort: str, layout: Layout) -> Markup:
    key, headers = _last_key(sort), []
    for name, shown in layout.columns.items():
        first, second = (f"-{name}", name) if shown.largest_first else (name, f"-{name}")
        following = {first: second, second: ""}.get(key, first)
        order = {name: "ascending", f"-{name}": "descending"}.get(key)
        headers.append((name, shown, layout.kind(name), links.url(sort=shown_sort(following)), order))
    return macros("table").head(headers)


def plain_table(rows: Markup, layout: Layout = _PLAIN) -> Markup:
    """For a few rows that cannot be sorted."""
    return macros("table").plain(layout.columns, rows)


def rows_html(rows: Iterable[Row], layout: Layout = _PLAIN, *, own_workload: bool = False) -> Markup:
    """A row that has its `own_workload` opens at it, whatever the page's is."""

    def kept(row: Row) -> str:
        name = row.model.id, row.model.facts is None, row.stack, row.workload, layout, own_workload, row.rank
        return row.estimator.memo(name, _row, row, layout, own_workload)

    return Markup("".join(map(kept, rows)))


def page_html(listing: Listing, layout: Layout) -> str:
    """Kept by their place in the catalog, since making the rows would take longer than all the rest."""
    query, kept = listing.query, listing.estimator.memo
    shared = listing.stack, query.workload, layout, query.ranked and (query.view, query.task)
    table = kept(shared, object)  # a token, which is quicker to hash for each row

    def render(index: int) -> Markup:
        return _row(listing.row(index), layout, own_workload=False)

    return "".join([kept((table, index), render, index) for index in listing.on_page.tolist()])


def missing_row(model_id: str, reason: str) -> Markup:
    html, blank = macros("table"), Markup("<td></td>") * (PLAIN_COLUMNS - _FIGURES - 2)
    why = html.reason(Status("?", "Not found", "odd"), shorten(reason, _REASON_CHARS), _FIGURES + 1)
    return html.row(model_id, "estimated", [html.name(model_id, links.url(model=model_id)), blank, why])


def _row(row: Row, layout: Layout, own_workload: bool) -> Markup:
    html, run, cells = macros("table"), row.recorded, []
    published = f"The published result is {status_of(run.displaced).word}." if run and dataset_says(run) else None
    reason = shorten(" ".join(filter(None, [published, row.reason])), _REASON_CHARS)
    shown_columns, workload = layout.columns, row.workload._asdict() if own_workload else {}
    for name, shown in shown_columns.items():
        if name == "model_id":
            cells.append(html.name(row.model.id, links.url(row.stack, model=row.model.id, **workload)))
        elif name == "status":
            span = 1 + sum(each.passes_only for each in shown_columns.values())
            cells.append(html.reason(row.status, reason, span) if reason else _cell(name, chip(row.status)))
        elif name == "instance":
            cells.append(_cell(name, _need(row)))
        elif not (reason and shown.passes_only):
            value = COLUMNS[name].value(row)
            cells.append(_cell(layout.kind(name), MISSING if value is None else shown.format(value)))
    return html.row(row.model.id, "recorded" if row.run else "estimated", cells)


def _need(row: Row) -> Markup:
    """Outlined like every estimate, unless a run covers the workload."""
    kind = "none" if row.cores is None else "ran" if row.sized_by == "run" else "estimated"
    return Markup('<span class="need {}">{}</span>').format(kind, row.need)


def _cell(name: str, content: str) -> Markup:
    return Markup(f'<td class="{name}">{escape(content)}</td>')  # Markup.format would double the cost of a row
