"""Query -> matched, sorted, paged rows."""

from collections.abc import Callable, Hashable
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
_NO, _UNKNOWN, _YES = range(3)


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
    unknown: dict[str, Indexes]
    """By filter, the models that it left out for want of a value, and that no other filter rules out."""
    outside: Indexes
    """The search's other matches, best first."""
    exact: int | None
    note: str | None
    named: int | None = None
    """The model whose id or name was typed, in this view or not."""
    lacks_version: bool = False
    """Whether the version that was typed is only among the matches outside, so the rows merely share its digits."""

    def rows(self, indexes: Indexes) -> list[Row]:
        models, workload = self.estimator.catalog.models, self.query.workload
        return [Row(self.estimator, models[at], self.stack, self.ranks.get(at), workload) for at in indexes.tolist()]

    @property
    def unknown_fit(self) -> Indexes:
        """Those that would be listed if their need for memory were known, and small enough."""
        others = [indexes for name, indexes in self.unknown.items() if name != "instance"]
        return _without(self.estimator.catalog, self.unknown.get("instance", self.matched[:0]), others)

    @property
    def unknown_note(self) -> str | None:
        if not self.unknown:
            return None
        models = plural(int(_mask(self.estimator.catalog, np.concatenate([*self.unknown.values()])).sum()), "model")
        subjects = " or ".join(FILTERS[name].subject if name in FILTERS else name for name in self.unknown)
        return f"This leaves out {models} whose {subjects} is not known, and which may match too."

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
    of_version = found
    if ids.is_other_address(query.q):
        indexes, note = found, "That address is not a model's page on the Hub."
    elif query.q:
        exact = catalog.index_of(ids.unwrap(query.q))
        matches = catalog.search.find(query.q, exact)
        found, note = _best_first(matches, _ran(catalog, stack)), matches.note
        named, of_version = int(found[0]) if matches.names_one else None, matches.of_version
        indexes = _by_rank(catalog, indexes, matches) if query.ranked else found[_mask(catalog, indexes)[found]]
    if query.instance and query.values_of("instance")[query.instance].target != stack.target:
        note = f"These results are for {stack.target} chips, which a {query.instance} does not have."

    unfiltered, indexes, unknown = _filter(estimator, stack, query, indexes)
    if named is not None and query.ranked and not query.sort:
        indexes = indexes[np.argsort(indexes != named, kind="stable")]
    for name in reversed(query.sort_keys):
        indexes = _sorted(estimator, stack, query, ranks, indexes, name)
    is_listed = _mask(catalog, indexes)
    outside, lacks_version = found[~is_listed[found]], len(of_version) > 0 and not is_listed[of_version].any()
    return Listing(
        estimator, query, stack, ranks, unfiltered, indexes, unknown, outside, exact, note, named, lacks_version
    )


def count_in(listing: Listing, stack: Stack, view: str, task: str) -> int:
    """How many rows its search and filters give in another view, with no second search."""
    estimator, catalog = listing.estimator, listing.estimator.catalog
    query = _with_task(catalog, stack, replace(listing.query, view=view, task=task))
    indexes = _view(catalog, stack, query)[0]
    if query.q:
        indexes = indexes[_mask(catalog, np.concatenate([listing.matched, listing.outside]))[indexes]]
    return len(_filter(estimator, stack, query, indexes)[1])


def rank_of(catalog: Catalog, model: Model, query: Query) -> int | None:
    """A model's place in the query's ranking, if it has one."""
    index = catalog.index_of(model.id)
    stack = catalog.stacks.choose(query.versions)
    return _view(catalog, stack, _with_task(catalog, stack, query))[1].get(index) if index is not None else None


def _with_task(catalog: Catalog, stack: Stack, query: Query) -> Query:
    return replace(query, task=catalog.usual_task(stack)) if query.ranked and not query.task else query


def _view(catalog: Catalog, stack: Stack, query: Query) -> tuple[Indexes, dict[int, int]]:
    """A ranking is of one task. In another view the task is a filter."""
    task = query.chosen_task
    if query.ranked:
        require("task", task, catalog.tasks)
        indexes = catalog.rankings.get((query.view, task), np.empty(0, np.intp))
        return indexes, dict(zip(indexes.tolist(), range(1, len(indexes) + 1), strict=True))
    require("task", task, [ALL_TASKS, *catalog.by_task])
    return np.flatnonzero(_ran(catalog, stack)) if query.view == "selected" else np.arange(len(catalog.models)), {}


def _ran(catalog: Catalog, stack: Stack) -> Any:
    return catalog.result_codes(stack) < catalog.results.index(EXCLUDED)


def _best_first(matches: Matches, ran: Any) -> Indexes:
    """Closer, then run before not run. The sort is stable, and indexes already follow downloads."""
    return matches.indexes[np.argsort(matches.closeness * 2 + ~ran[matches.indexes], kind="stable")]


def _mask(catalog: Catalog, indexes: Indexes) -> Any:
    mask = np.zeros(len(catalog.models), bool)
    mask[indexes] = True
    return mask


def _without(catalog: Catalog, indexes: Indexes, groups: list[Indexes]) -> Indexes:
    return indexes[~_mask(catalog, np.concatenate(groups))[indexes]] if groups else indexes


def _by_rank(catalog: Catalog, ranking: Indexes, matches: Matches) -> Indexes:
    """The Hub's order holds among equally good matches."""
    tiers = np.zeros(len(catalog.models), np.int64)
    tiers[matches.indexes] = matches.tiers
    found: Indexes = ranking[_mask(catalog, matches.indexes)[ranking]]
    return found[np.argsort(tiers[found], kind="stable")]


def _filter(
    estimator: Estimator, stack: Stack, query: Query, indexes: Indexes
) -> tuple[Indexes, Indexes, dict[str, Indexes]]:
    """A listing's `unfiltered`, `matched` and `unknown`."""
    catalog = estimator.catalog
    # Those that may need a plan or an estimate for each model go last.
    names = sorted(query.filters, key=lambda name: (name in _COUNTED, name == "instance"))
    if not query.ranked and query.chosen_task != ALL_TASKS:
        names.insert(0, "task")
    unfiltered, unknown = indexes, {}
    for name in names:
        answers = _answers(estimator, stack, query, indexes, name)
        unknown[name], indexes = indexes[answers == _UNKNOWN], indexes[answers != _NO]
        if name not in _COUNTED:
            unfiltered = indexes
    unsure = list(unknown.values())
    left = {name: some for name, each in unknown.items() if len(some := each[_mask(catalog, indexes)[each]])}
    return _without(catalog, unfiltered, unsure), _without(catalog, indexes, unsure), left


def _answers(estimator: Estimator, stack: Stack, query: Query, indexes: Indexes, name: str) -> Any:
    """Whether each model passes one filter."""
    catalog = estimator.catalog
    if name == "task":
        answers = np.full(len(catalog.models), _UNKNOWN, np.int8)
        for task, models in catalog.by_task.items():
            answers[models] = _YES if task == query.task else _NO
        return answers[indexes]
    keeps, values = FILTERS[name], query.values_of(name)
    if keeps.known:
        for text in values:
            require(name, text, keeps.known(catalog))

    def answer(row: Row) -> int:
        found = {keeps.test(row, value) for value in values.values()}
        return _YES if True in found or not values else _UNKNOWN if None in found else _NO

    return _values(estimator, stack, query, indexes, (name, *values), answer, np.int8)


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
