"""Query -> matched, sorted, paged rows."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainium_support.domain import ids
from trainium_support.domain.browse import Row
from trainium_support.domain.browse.columns import COLUMNS, Column
from trainium_support.domain.browse.query import ALL_TASKS, FILTERS, TASK, Query, require
from trainium_support.domain.browse.status import Status, statuses
from trainium_support.domain.dataset import Stack
from trainium_support.domain.dataset.results import EXCLUDED
from trainium_support.domain.dataset.search import NONE, Indexes, Matches
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.estimate import Estimator
from trainium_support.domain.words import plural
from trainium_support.domain.workload import SHORT_PROMPT, Workload

_COUNTED = ("result", "estimate", "status")
"""The filters that the summary bar counts by, and so applies last."""
_FILTERS = {"task": TASK} | FILTERS
_NO, _UNKNOWN, _YES = range(3)


class Listing:
    """The rows that a query lists, as indexes into the catalog's models."""

    def __init__(self, estimator: Estimator, query: Query, stack: Stack, search: Matches) -> None:
        catalog = estimator.catalog
        if query.ranked and not query.task:
            query = replace(query, task=catalog.usual_task(stack))
        require("task", query.chosen_task, catalog.tasks if query.ranked else [ALL_TASKS, *catalog.all_tasks])
        self.estimator, self.catalog, self.query, self.stack, self.search = estimator, catalog, query, stack, search
        ran = catalog.result_codes(stack) < catalog.results.index(EXCLUDED)
        # Closer, then run before not run. The sort is stable, and indexes already follow downloads.
        self._found = found = search.indexes[np.argsort(search.closeness * 2 + ~ran[search.indexes], kind="stable")]
        self.named = int(found[0]) if search.names_one else None
        """The model whose id or name was typed, in this view or not."""

        self.ranks: dict[int, int] = {}
        indexes = found if query.q else np.arange(len(ran))
        if query.ranked:
            indexes = catalog.rankings.get((query.view, query.task), NONE)
            self.ranks = {index: rank for rank, index in enumerate(indexes.tolist(), 1)}
            if query.q:  # the Hub's order holds among equally good matches
                indexes = indexes[self._among(indexes, found)]
                tiers = search.tiers[search.indexes.searchsorted(indexes)]
                indexes = indexes[np.lexsort((tiers, indexes != self.named))]
        elif query.view == "selected":
            indexes = indexes[ran[indexes]]

        self.matched = self._filtered(indexes)
        for name, descends in reversed(query.sort_keys.items()):
            self.matched = self._sorted(COLUMNS[name], descends)

    def _filtered(self, indexes: Indexes) -> Indexes:
        """Also notes what the summary bar counts, and which models were left out for want of a value."""
        query, unknown = self.query, {}
        # A ranking is of one task. In another view the task is a filter.
        task = {} if query.ranked or query.chosen_task == ALL_TASKS else {"task": [query.task]}
        asked = task | query.filters
        gaps = np.zeros(len(self.catalog.models), np.int8)
        self._counted = indexes
        # Those that may need a plan or an estimate for each model go last.
        for name in sorted(asked, key=lambda name: (name in _COUNTED, name == "instance")):
            answers = self._answers(name, tuple(asked[name]), indexes)
            unknown[name], indexes = indexes[answers == _UNKNOWN], indexes[answers != _NO]
            gaps[unknown[name]] += 1
            if name not in _COUNTED:
                self._counted = indexes[gaps[indexes] == 0]
        # Only a model that no other filter rules out may match too.
        unknown = {name: some[self._among(some, indexes)] for name, some in unknown.items()}
        unsized = unknown.get("instance", NONE)
        self.unknown_fit = unsized[gaps[unsized] == 1]
        """Those that would be listed if their need for memory were known, and small enough."""
        self.unknown_note = None
        if subjects := " or ".join(_FILTERS[name].subject for name, some in unknown.items() if len(some)):
            models = plural(int(np.count_nonzero(gaps[indexes])), "model")
            self.unknown_note = f"This leaves out {models} whose {subjects} is not known, and which may match too."
        return indexes[gaps[indexes] == 0] if subjects else indexes

    def _answers(self, name: str, values: tuple[str, ...], indexes: Indexes) -> Any:
        """Whether each model passes one filter."""
        keeps = _FILTERS[name]
        if keeps.known:
            for value in values:
                require(name, value, keeps.known(self.catalog))

        def answer(row: Row) -> int:
            found = {keeps.test(row, value) for value in values}
            return _YES if True in found else _UNKNOWN if None in found else _NO

        return self._values(name, values, indexes, answer, np.int8)

    def _sorted(self, column: Column, descends: bool) -> Any:
        """Missing values come last in both directions, and ties keep the view's order."""
        from pandas import Series  # slow to import, for a command that loads no results

        order = column.order and column.order(self.catalog)

        def sort_key(row: Row) -> Any:
            value = column.value(row)
            return order.index(value) if order and value else value.lower() if isinstance(value, str) else value

        ranking = self.query.ranked and (self.query.view, self.query.task)
        keys = Series(self._values(column.name, ranking, self.matched, sort_key, object), self.matched, object)
        return keys.sort_values(ascending=not descends, kind="stable").index.to_numpy()

    def _values(self, name: str, key: Hashable, indexes: Indexes, value_of: Callable[[Row], Any], kind: type) -> Any:
        """The workload decides only a row's instance, and which of a team's own runs answers. The rest is shared."""
        workload = self.query.workload if name == "instance" or self.catalog.with_own_runs(self.stack) else SHORT_PROMPT
        return self.estimator.values_for(
            (self.stack, workload, name, key, kind), indexes, lambda at: value_of(self.row(at, workload)), kind
        )

    def _among(self, indexes: Indexes, others: Indexes) -> NDArray[np.bool_]:
        """As `np.isin`, in a fraction of its time."""
        mask = np.zeros(len(self.catalog.models), bool)
        mask[others] = True
        return mask[indexes]

    def row(self, index: int, workload: Workload | None = None) -> Row:
        model, rank = self.catalog.models[index], self.ranks.get(index)
        return Row(self.estimator, model, self.stack, rank, workload or self.query.workload)

    def rows(self, indexes: Indexes) -> list[Row]:
        return list(map(self.row, indexes.tolist()))

    @property
    def on_page(self) -> Indexes:
        return self.matched[self.query.offset :][: self.query.limit]

    @property
    def page(self) -> list[Row]:
        return self.rows(self.on_page)

    @cached_property
    def outside(self) -> Indexes:
        """The search's other matches, best first."""
        return self._found[~self._among(self._found, self.matched)]

    @property
    def lacks_version(self) -> bool:
        """Whether the version that was typed is only among the matches outside, so the rows merely share its digits."""
        listed = self._among(self.search.of_version, self.matched)
        return len(listed) > 0 and not listed.any()

    @property
    def note(self) -> str | None:
        instance, target = self.query.instance, self.stack.target
        if instance and hardware.BY_NAME[instance].target != target:
            return f"These results are for {target} chips, which a {instance} does not have."
        return self.search.note

    def count_statuses(self) -> dict[Status, int]:
        """Before the filters on the result, by the word that the table shows."""
        known = statuses(self.catalog)
        codes = self._values("status", None, self._counted, lambda row: list(known).index(row.status.name), np.int32)
        return dict(zip(known.values(), np.bincount(codes, minlength=len(known)).tolist(), strict=True))

    def rank_of(self, model_id: str) -> int | None:
        index = self.catalog.index_of(model_id)
        return None if index is None else self.ranks.get(index)

    def count_in(self, stack: Stack, view: str, task: str) -> int:
        """How many rows its search and filters give in another view, with no second search."""
        query = replace(self.query, view=view, task=task, sort="")
        return len(Listing(self.estimator, query, stack, self.search).matched)


def select(estimator: Estimator, query: Query) -> Listing:
    """The same for the page, the API, the CSV and the tools."""
    catalog, search = estimator.catalog, Matches()
    if ids.is_other_address(query.q):
        search = Matches(note="That address is not a model's page on the Hub.")
    elif query.q:
        search = catalog.search.find(query.q, catalog.index_of(ids.unwrap(query.q)))
    return Listing(estimator, query, catalog.stacks.choose(query.versions), search)
