"""Query -> matched, sorted, paged rows."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trainium_support.domain import ids
from trainium_support.domain.browse import Row
from trainium_support.domain.browse.columns import COLUMNS
from trainium_support.domain.browse.query import ALL_TASKS, FILTERS, Query, require
from trainium_support.domain.browse.status import Status, statuses
from trainium_support.domain.dataset import Catalog, Model, Stack
from trainium_support.domain.dataset.results import EXCLUDED
from trainium_support.domain.dataset.search import Indexes, Matches
from trainium_support.domain.estimates.estimate import Estimator
from trainium_support.domain.words import plural
from trainium_support.domain.workload import SHORT_PROMPT

FIELDS = {name: column.value for name, column in COLUMNS.items()}
_COUNTED = ("result", "estimate", "status")
"""The filters that the summary bar counts by, and so applies last."""


@dataclass(frozen=True)
class Listing:
    """The rows that a query lists."""

    estimator: Estimator
    query: Query
    stack: Stack
    ranks: dict[int, int]
    unfiltered: Indexes
    """The view's matches before the filters on the result, which the summary bar counts."""
    matched: Indexes
    unknown_fit: Indexes
    """Those that only the `instance` filter left out, and only because their need is not known."""
    outside: Indexes
    """The search's other matches, best first."""
    exact: int | None
    note: str | None
    named: int | None = None
    """The model whose id or name was typed, in this view or not."""

    def rows(self, indexes: Indexes) -> list[Row]:
        models, workload = self.estimator.catalog.models, self.query.workload
        return [Row(self.estimator, models[at], self.stack, self.ranks.get(at), workload) for at in indexes.tolist()]

    @property
    def fit_note(self) -> str | None:
        if not len(self.unknown_fit):
            return None
        models = plural(len(self.unknown_fit), "model")
        return f"This leaves out {models} whose need for memory is not known, and which may fit too."

    @property
    def page(self) -> list[Row]:
        return self.rows(self.matched[self.query.offset : self.query.offset + self.query.limit])

    def count_statuses(self) -> dict[Status, int]:
        """By the word that the table shows."""
        known = statuses(self.estimator.catalog)

        def place(row: Row) -> int:
            return list(known).index(row.status.name)

        codes = _values(self.estimator, self.stack, self.query, self.unfiltered, ("statuses",), place, np.int32)
        return dict(zip(known.values(), np.bincount(codes, minlength=len(known)).tolist(), strict=True))


def select(estimator: Estimator, query: Query) -> Listing:
    """The same for the page, the API, the CSV and the tools."""
    catalog = estimator.catalog
    stack = catalog.stacks.choose(query.versions)
    query = _with_task(catalog, stack, query)
    indexes, ranks = _view(catalog, stack, query)

    found, exact, named, note = np.empty(0, np.intp), None, None, None
    if ids.is_other_address(query.q):
        indexes, note = found, "That address is not a model's page on the Hub."
    elif query.q:
        exact = catalog.index_of(ids.unwrap(query.q))
        matches = catalog.search.find(query.q, exact)
        found, note = _best_first(matches, _ran(catalog, stack)), matches.note
        named = int(found[0]) if matches.names_one else None
        indexes = _by_rank(catalog, indexes, matches) if query.ranked else found[_mask(catalog, indexes)[found]]
    if query.instance and query.values_of("instance")[query.instance].target != stack.target:
        note = f"These results are for {stack.target} chips, which a {query.instance} does not have."

    names = query.filters.keys()
    of_any_need = _keep(estimator, stack, query, indexes, names - {*_COUNTED, "instance"})
    unfiltered = _keep(estimator, stack, query, of_any_need, names & {"instance"})
    indexes = _keep(estimator, stack, query, unfiltered, names & _COUNTED)
    unknown = _keep(estimator, stack, query, _may_fit(estimator, stack, query, of_any_need), names & _COUNTED)
    if named is not None and query.ranked and not query.sort:
        indexes = indexes[np.argsort(indexes != named, kind="stable")]
    for name in reversed(query.sort_keys):
        indexes = _sorted(estimator, stack, query, ranks, indexes, name)
    outside = found[~_mask(catalog, indexes)[found]]
    return Listing(estimator, query, stack, ranks, unfiltered, indexes, unknown, outside, exact, note, named)


def count_in(listing: Listing, stack: Stack, view: str, task: str) -> int:
    """How many rows its search and filters give in another view, with no second search."""
    estimator, catalog = listing.estimator, listing.estimator.catalog
    query = _with_task(catalog, stack, replace(listing.query, view=view, task=task))
    indexes = _view(catalog, stack, query)[0]
    if query.q:
        indexes = indexes[_mask(catalog, np.concatenate([listing.matched, listing.outside]))[indexes]]
    # The filters on the result go last, as they may need an estimate for each model.
    return len(_keep(estimator, stack, query, indexes, sorted(query.filters, key=_COUNTED.__contains__)))


def rank_of(catalog: Catalog, model: Model, query: Query) -> int | None:
    """A model's place in the query's ranking, if it has one."""
    index = catalog.index_of(model.id)
    stack = catalog.stacks.choose(query.versions)
    return _view(catalog, stack, _with_task(catalog, stack, query))[1].get(index) if index is not None else None


def _with_task(catalog: Catalog, stack: Stack, query: Query) -> Query:
    return replace(query, task=catalog.usual_task(stack)) if query.ranked and not query.task else query


def _view(catalog: Catalog, stack: Stack, query: Query) -> tuple[Indexes, dict[int, int]]:
    task = query.chosen_task
    if query.ranked:
        require("task", task, catalog.tasks)
        indexes = catalog.rankings.get((query.view, task), np.empty(0, np.intp))
        return indexes, dict(zip(indexes.tolist(), range(1, len(indexes) + 1), strict=True))
    require("task", task, [ALL_TASKS, *catalog.by_task])
    indexes = np.arange(len(catalog.models)) if task == ALL_TASKS else catalog.by_task[task]
    return (indexes[_ran(catalog, stack)[indexes]] if query.view == "selected" else indexes), {}


def _ran(catalog: Catalog, stack: Stack) -> Any:
    return catalog.result_codes(stack) < catalog.results.index(EXCLUDED)


def _best_first(matches: Matches, ran: Any) -> Indexes:
    """Closer, then run before not run. The sort is stable, and indexes already follow downloads."""
    return matches.indexes[np.argsort(matches.closeness * 2 + ~ran[matches.indexes], kind="stable")]


def _mask(catalog: Catalog, indexes: Indexes) -> Any:
    mask = np.zeros(len(catalog.models), bool)
    mask[indexes] = True
    return mask


def _by_rank(catalog: Catalog, ranking: Indexes, matches: Matches) -> Indexes:
    """The Hub's order holds among equally good matches."""
    tiers = np.zeros(len(catalog.models), np.int64)
    tiers[matches.indexes] = matches.tiers
    found: Indexes = ranking[_mask(catalog, matches.indexes)[ranking]]
    return found[np.argsort(tiers[found], kind="stable")]


def _keep(estimator: Estimator, stack: Stack, query: Query, indexes: Indexes, names: Iterable[str]) -> Indexes:
    for name in names:
        indexes = indexes[_passing(estimator, stack, query, indexes, name)]
    return indexes


def _passing(estimator: Estimator, stack: Stack, query: Query, indexes: Indexes, name: str) -> Any:
    keeps, values = FILTERS[name], query.values_of(name)
    if keeps.known:
        for text in values:
            require(name, text, keeps.known(estimator.catalog))

    def passes(row: Row) -> bool:
        return not values or any(keeps.test(row, value) for value in values.values())

    return _values(estimator, stack, query, indexes, (name, *values), passes, bool)


def _may_fit(estimator: Estimator, stack: Stack, query: Query, indexes: Indexes) -> Indexes:
    """The models that are known neither to fit the query's instance, nor to be too large or too long for it."""
    instance = query.values_of("instance").get(query.instance)
    if instance is None or instance.target != stack.target:
        return indexes[:0]

    def is_open(row: Row) -> bool:
        return row.cores is None and "unknown" in row.fits_within(instance.cores)

    left_out = indexes[~_passing(estimator, stack, query, indexes, "instance")]
    found: Indexes = left_out[
        _values(estimator, stack, query, left_out, ("instance", "may fit", instance), is_open, bool)
    ]
    return found


def _values(
    estimator: Estimator,
    stack: Stack,
    query: Query,
    indexes: Indexes,
    name: tuple[Hashable, ...],
    value_of: Callable[[Row], Any],
    kind: type,
) -> Any:
    """The workload decides only a row's instance, and which of a team's own runs answers. Other values are shared."""
    models, is_shared = estimator.catalog.models, name[0] != "instance" and not estimator.catalog.with_own_runs(stack)
    workload = SHORT_PROMPT if is_shared else query.workload

    def value_at(index: int) -> Any:
        return value_of(Row(estimator, models[index], stack, workload=workload))

    return estimator.values_for((stack, workload, name), indexes, value_at, kind)


def _sorted(
    estimator: Estimator, stack: Stack, query: Query, ranks: dict[int, int], indexes: Indexes, by: str
) -> Indexes:
    """Missing values come last in both directions, and ties keep the view's order."""
    catalog, column = estimator.catalog, COLUMNS[by]
    order, workload = column.order(catalog) if column.order else None, query.workload

    def sort_key(index: int) -> Any:
        row = Row(estimator, catalog.models[index], stack, ranks.get(index), workload)
        value = column.value(row)
        return order.index(value) if order and value else value.lower() if isinstance(value, str) else value

    name = (stack, workload, "sort", column.name, query.ranked and (query.view, query.chosen_task))
    keys = dict(zip(indexes.tolist(), estimator.values_for(name, indexes, sort_key, object).tolist(), strict=True))
    present = sorted(
        (at for at, key in keys.items() if key is not None), key=keys.__getitem__, reverse=query.sort_keys[by]
    )
    return np.array(present + [at for at, key in keys.items() if key is None], np.intp)
