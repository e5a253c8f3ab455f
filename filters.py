"""Query -> matched, sorted, paged rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from domain import ids, limits
from domain.catalog import Catalog, Model
from domain.errors import BadInput, TooLarge, unknown_value
from domain.estimate import VERDICTS, Estimate, Estimator
from domain.facts import DEFAULT_TASK, RANKINGS, ModelFacts
from domain.failures import KINDS
from domain.overview import UNKNOWN_ARCHITECTURE, architecture_of, failures_on
from domain.results import EXCLUDED, Run
from domain.search import Indexes, Matches
from domain.stacks import Stack, StackChoice

VIEWS = ("selected", *RANKINGS, "all")
PAGE_SIZE = 50
ALL_TASKS = "all"


@dataclass(frozen=True)
class Query:
    """The parameters that the page and the API share. An empty one is not set."""

    view: str = "selected"
    task: str = ""
    q: str = ""
    result: str = ""
    estimate: str = ""
    architecture: str = ""
    failure: str = ""
    compiler: str = ""
    library: str = ""
    library_version: str = ""
    target: str = ""
    sort: str = ""
    offset: int = 0
    limit: int = PAGE_SIZE
    sdk: str = ""

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> "Query":
        values: dict[str, Any] = {}
        for name in (field.name for field in fields(cls)):
            if text := bounded(name, params.get(name)):
                values[name] = _whole_number(name, text) if name in ("offset", "limit") else text
        for name in ("view", "estimate", "failure"):
            if name in values:
                values[name] = values[name].lower()
        query = cls(**values | {"result": values.get("result", "").upper()})
        if query.limit > limits.PAGE_ROWS:
            raise TooLarge(f"limit is at most {limits.PAGE_ROWS:,}; use offset for further rows.")
        _require("view", query.view, VIEWS)
        _require("estimate", query.estimate, VERDICTS)
        _require("failure", query.failure, KINDS)
        if query.sort and query.sort.removeprefix("-") not in FIELDS:
            raise unknown_value("sort", query.sort, FIELDS)
        return query

    @property
    def stack(self) -> StackChoice:
        return StackChoice(self.target, self.compiler, self.library, self.library_version, self.sdk)

    @property
    def ranked(self) -> bool:
        return self.view in RANKINGS

    @property
    def chosen_task(self) -> str:
        return self.task or (DEFAULT_TASK if self.ranked else ALL_TASKS)


@dataclass(frozen=True)
class Row:
    """A model as one stack sees it."""

    estimator: Estimator
    model: Model
    stack: Stack
    rank: int | None = None

    @property
    def recorded(self) -> Run | None:
        """The dataset's row, which may be an exclusion."""
        return self.model.rows.get(self.stack)

    @property
    def run(self) -> Run | None:
        return self.model.run_on(self.stack)

    @property
    def facts(self) -> ModelFacts | None:
        return self.estimator.facts(self.model)

    @cached_property
    def estimate(self) -> Estimate | None:
        return None if self.run else self.estimator.judge(self.model, self.stack)

    def as_dict(self) -> dict[str, Any]:
        return {name: read(self) for name, read in FIELDS.items()}


FIELDS: dict[str, Callable[[Row], Any]] = {
    "model_id": lambda row: row.model.id,
    "result": lambda row: row.model.result_on(row.stack),
    "cores": lambda row: row.run and row.run.cores,
    "wall_s": lambda row: row.run and row.run.wall_s,
    "hbm_peak_gb": lambda row: row.run and row.run.hbm_peak_gb,
    "exclusion": lambda row: row.recorded and row.recorded.text("exclusion"),
    "rank": lambda row: row.rank,
    "downloads": lambda row: row.facts and row.facts.downloads,
    "task": lambda row: row.facts and row.facts.task,
    "estimate_verdict": lambda row: row.estimate and row.estimate.verdict,
}


@dataclass(frozen=True)
class Listing:
    estimator: Estimator
    query: Query
    stack: Stack
    ranks: dict[int, int]
    unfiltered: Indexes
    """The view's matches before the result and estimate filters, which the summary bar counts."""
    matched: Indexes
    outside: Indexes
    """The search's other matches, best first."""
    exact: int | None
    note: str | None

    def rows(self, indexes: Indexes) -> list[Row]:
        models = self.estimator.catalog.models
        return [Row(self.estimator, models[index], self.stack, self.ranks.get(index)) for index in indexes.tolist()]

    @property
    def page(self) -> list[Row]:
        return self.rows(self.matched[self.query.offset : self.query.offset + self.query.limit])

    def count_results(self) -> dict[str, int]:
        catalog = self.estimator.catalog
        counts = np.bincount(catalog.result_codes(self.stack)[self.unfiltered], minlength=len(catalog.results))
        return dict(zip(catalog.results, counts.tolist(), strict=True))

    def count_estimates(self) -> dict[str, int]:
        not_run = self.unfiltered[~_ran(self.estimator.catalog, self.stack)[self.unfiltered]]
        counts = np.bincount(self.estimator.verdict_codes(self.stack, not_run), minlength=len(VERDICTS))
        return dict(zip(VERDICTS, counts.tolist(), strict=True))


def select(estimator: Estimator, query: Query) -> Listing:
    catalog = estimator.catalog
    stack = catalog.stacks.choose(query.stack)
    _require("result", query.result, catalog.results)
    ran = _ran(catalog, stack)
    indexes, ranks = _view(catalog, stack, query)

    found, exact, note = np.empty(0, np.intp), None, None
    if ids.is_other_address(query.q):
        indexes, note = found, "That address is not a model's page on the Hub."
    elif query.q:
        exact = catalog.index_of(ids.unwrap(query.q))
        matches = catalog.search.find(query.q, exact)
        found, note = _best_first(matches, ran), matches.note
        ordered, wanted = (indexes, found) if query.ranked else (found, indexes)
        indexes = ordered[_mask(catalog, wanted)[ordered]]

    unfiltered = indexes = _keep_kind(catalog, stack, query, indexes)
    if query.result:
        indexes = indexes[catalog.result_codes(stack)[indexes] == catalog.results.index(query.result)]
    if query.estimate:
        indexes = indexes[~ran[indexes]]
        indexes = indexes[estimator.verdict_codes(stack, indexes) == VERDICTS.index(query.estimate)]
    if query.sort:
        indexes = _sorted(estimator, stack, ranks, indexes, query.sort)
    outside = found[~_mask(catalog, indexes)[found]]
    return Listing(estimator, query, stack, ranks, unfiltered, indexes, outside, exact, note)


def rank_of(catalog: Catalog, model: Model, query: Query) -> int | None:
    """A model's place in the query's ranking, if it has one."""
    index = catalog.index_of(model.id)
    return _view(catalog, catalog.stacks.default, query)[1].get(index) if index is not None else None


def bounded(name: str, value: object) -> str:
    """A parameter as trimmed text within the length limit."""
    text = "" if value is None else str(value).strip()
    if len(text) > limits.QUERY_CHARS:
        raise TooLarge(f"{name} is longer than the limit of {limits.QUERY_CHARS} characters.")
    return text.encode(errors="replace").decode()  # a lone surrogate could not be sent back


def _view(catalog: Catalog, stack: Stack, query: Query) -> tuple[Indexes, dict[int, int]]:
    task = query.chosen_task
    if query.ranked:
        _require("task", task, catalog.tasks)
        indexes = catalog.rankings.get((query.view, task), np.empty(0, np.intp))
        return indexes, dict(zip(indexes.tolist(), range(1, len(indexes) + 1), strict=True))
    _require("task", task, [ALL_TASKS, *catalog.by_task])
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


def _keep_kind(catalog: Catalog, stack: Stack, query: Query, indexes: Indexes) -> Indexes:
    """The filters that the overview's charts lead to."""
    if query.architecture:
        _require("architecture", query.architecture, [*sorted(catalog.architectures), UNKNOWN_ARCHITECTURE])
        indexes = indexes[[architecture_of(catalog.models[index]) == query.architecture for index in indexes]]
    if query.failure:
        failing = {model for model, failure in failures_on(catalog, stack) if failure.kind.name == query.failure}
        indexes = indexes[[catalog.models[index] in failing for index in indexes]]
    return indexes


def _sorted(estimator: Estimator, stack: Stack, ranks: dict[int, int], indexes: Indexes, sort: str) -> Indexes:
    """Missing values come last in both directions, and ties keep the view's order."""
    name = sort.removeprefix("-")
    catalog, read = estimator.catalog, FIELDS[name]
    order = {"result": catalog.results, "estimate_verdict": VERDICTS}.get(name)
    values, missing = {}, []
    for index in indexes.tolist():
        value = read(Row(estimator, catalog.models[index], stack, ranks.get(index)))
        if value is None:
            missing.append(index)
        else:
            values[index] = order.index(value) if order else value.lower() if isinstance(value, str) else value
    return np.array(sorted(values, key=values.__getitem__, reverse=sort != name) + missing, np.intp)


def _require(name: str, value: str, known: Any) -> None:
    if value and value not in known:
        raise unknown_value(name, value, known)


def _whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal()):
        raise BadInput(f"{name} must be a whole number, 0 or more, not “{text}”.")
    return int(text)
