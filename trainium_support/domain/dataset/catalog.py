"""Results and Hub data merged into one index. A catalog never changes: a refresh builds a new one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TypeVar

import numpy as np

from trainium_support.domain.dataset.facts import DEFAULT_TASK, GENERATING_TASKS, STANDING_TASKS, HubData, ModelFacts
from trainium_support.domain.dataset.own import speaker, standing
from trainium_support.domain.dataset.results import EXCLUDED, FAIL, PASS, UNTESTED, Run, doubt_about
from trainium_support.domain.dataset.search import Indexes, SearchIndex
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, Stack, Stacks
from trainium_support.domain.ids import Key, key_of
from trainium_support.domain.memo import Memo
from trainium_support.domain.workload import SHORT_PROMPT, Workload

R = TypeVar("R")


@dataclass(slots=True, eq=False)
class Model:
    id: str
    facts: ModelFacts | None = None
    rows: dict[Stack, Run] = field(default_factory=dict)
    """On each stack, the row that answers for one short prompt."""
    own: dict[Stack, list[Run]] = field(default_factory=dict)
    """The team's runs that still stand, latest first."""
    is_published: bool = False
    """Whether the dataset has a row of it."""

    @property
    def key(self) -> Key:
        return key_of(self.id)

    @property
    def downloads(self) -> int | None:
        return self.facts.downloads if self.facts else None

    @property
    def task(self) -> str | None:
        return self.facts.task if self.facts else None

    @property
    def was_run(self) -> bool:
        """On any stack."""
        return any(row.ran for row in self.rows.values())

    def add_own(self, runs: Iterable[Run]) -> None:
        """All of them at once, after the dataset's rows."""
        by_stack: dict[Stack, list[Run]] = {}
        for run in runs:
            by_stack.setdefault(run.stack, []).append(replace(run, displaced=self.rows.get(run.stack)))
        for stack, found in by_stack.items():
            self.own[stack] = standing(found)
            if row := self.row_for(stack, SHORT_PROMPT):
                self.rows[stack] = row

    def published(self, stack: Stack) -> Run | None:
        row = self.rows.get(stack)
        return row.of_dataset if row else None

    def to_cover(self, asked: Workload) -> Workload:
        """What a pass must have run. The usual context is for generating text: other models may take far less."""
        if asked.context != SHORT_PROMPT.context:
            return asked
        # Without the Hub's word on its task, a model that the dataset has is taken to generate text, as most there do.
        generates = self.task in GENERATING_TASKS if self.task else self.is_published
        return asked if generates else asked._replace(context=1)

    def row_for(self, stack: Stack, asked: Workload) -> Run | None:
        """The own run that speaks for a workload, else the dataset's row."""
        published, own = self.published(stack), self.own.get(stack)
        return (own and speaker(own, published, asked, self.to_cover(asked))) or published

    def run_on(self, stack: Stack, asked: Workload = SHORT_PROMPT) -> Run | None:
        """The row, unless it only says that the model was left out."""
        row = self.rows.get(stack) if asked == SHORT_PROMPT else self.row_for(stack, asked)
        return row if row and row.ran else None

    def failed_runs(self, stack: Stack) -> list[Run]:
        """The published failure and the team's, at any workload."""
        return [run for run in (self.published(stack), *self.own.get(stack, ())) if run and run.failed]


class Catalog:
    """Every model in the dataset or a ranking. A model's index is its place by downloads."""

    def __init__(self, runs: Iterable[Run], hub: HubData, dataset: "Catalog | None" = None) -> None:
        self.hub, self._dataset = hub, dataset
        models = {key: Model(facts.id, facts) for key, facts in hub.facts.items()}
        self.folder_runs: list[Run] = []
        """Own runs of models on disk. They are no listed models, but their stacks exist."""
        self._own_rows: dict[Stack, Run] = {}
        own: dict[Model, list[Run]] = {}
        for run in runs:
            if run.own:
                self._own_rows.setdefault(run.stack, run)
            if run.is_of_folder:
                self.folder_runs.append(run)
                continue
            key = key_of(run.model_id)
            key = hub.renamed.get(key, key)
            model = models.get(key) or models.setdefault(key, Model(run.model_id))
            held = model.rows.get(run.stack)
            if run.own:
                own.setdefault(model, []).append(run)
            elif held is None or run.supersedes(held):
                model.rows[run.stack], model.is_published = run, True
        for model, found in own.items():
            model.add_own(found)
        ranked = {key_of(model_id) for ranking in hub.rankings.values() for model_id in ranking.ids}
        listed = [key for key, model in models.items() if model.rows or model.own or key in ranked]
        listed.sort(key=lambda key: (-(models[key].downloads or 0), key))
        self.models = [models[key] for key in listed]
        self._index = {key: index for index, key in enumerate(listed)}

        self._rows: dict[Stack, list[int]] = {stack: [] for stack in self._own_rows}
        for index, model in enumerate(self.models):
            for stack in model.rows:
                self._rows.setdefault(stack, []).append(index)
        self.counts = {stack: Counter(row.result for row in self._rows_on(stack)) for stack in self._rows}
        self.row_count = sum(map(len, self._rows.values()))
        ran = {stack: bool(counts.keys() - {EXCLUDED, UNTESTED}) for stack, counts in self.dataset.counts.items()}
        self.stacks = Stacks(ran, self.counts)

        others = {result for counts in self.counts.values() for result in counts} - {PASS, FAIL, EXCLUDED, UNTESTED}
        self.results = (PASS, FAIL, *sorted(others), EXCLUDED, UNTESTED)
        """Every result word. Those before EXCLUDED are runs."""
        tested = Counter(model.task for model in self.dataset.models if model.task and model.was_run)
        self.tasks = list(dict.fromkeys([*STANDING_TASKS, *(task for task, _ in tested.most_common())]))
        """Those to rank: the standing ones, then those of tested models, commonest first."""
        self.search = SearchIndex([model.id for model in self.models])
        self._by_stack = Memo(4 * len(self.counts) + 1)
        self._reports = Memo(32)

    @property
    def dataset(self) -> "Catalog":
        """Without the team's own runs: for the cache, the export and the accuracy figures."""
        return self._dataset or self

    def remember(self, name: Hashable, compute: Callable[[], R]) -> R:
        """Keeps an answer that reads a whole stack. It must not refer to the catalog, which would never be freed."""
        return self._reports(name, compute)

    def index_of(self, model_id: str) -> int | None:
        key = key_of(model_id)
        return self._index.get(self.hub.renamed.get(key, key))

    def find(self, model_id: str) -> Model | None:
        index = self.index_of(model_id)
        return None if index is None else self.models[index]

    def _rows_on(self, stack: Stack) -> Iterator[Run]:
        return (self.models[index].rows[stack] for index in self._rows[stack])

    def runs_on(self, stack: Stack) -> list[tuple[Model, Run]]:
        """The models that were run on a stack, most downloaded first."""
        models = (self.models[index] for index in self._rows.get(stack, ()))
        return [(model, run) for model in models if (run := model.run_on(stack))]

    def with_own_runs(self, stack: Stack) -> list[Model]:
        return self._by_stack(("own", stack), lambda: [model for model in self.models if stack in model.own])

    def in_doubt(self, stack: Stack) -> list[Model]:
        """The models whose pass on a stack is one that its own output check did not agree with."""
        return self._by_stack(("doubt", stack), lambda: [m for m, run in self.runs_on(stack) if doubt_about(run)])

    def any_row(self, stack: Stack) -> Run:
        """One that gives the stack's package versions, as a run does and an exclusion may not."""
        rows = [row.of_dataset for row in self._rows_on(stack) if row.of_dataset]
        return min(rows, key=lambda row: not row.ran) if rows else self._own_rows[stack]

    def tested_until(self, stack: Stack) -> datetime | None:
        """The date of the stack's last row. A team's run does not make the dataset's results newer."""
        if self._dataset and stack in self._dataset.counts:
            return self._dataset.tested_until(stack)
        dates = (row.tested_at for row in self._rows_on(stack))
        return self._by_stack(("date", stack), lambda: max(filter(None, dates), default=None))

    def usual_task(self, stack: Stack) -> str:
        """The task to rank by when none was chosen: one that the stack's library has."""
        if stack.library == DEFAULT_LIBRARY:
            return DEFAULT_TASK
        return next((model.task for model, _ in self.runs_on(stack) if model.task), DEFAULT_TASK)

    def result_codes(self, stack: Stack) -> Indexes:
        """Each model's result on a stack, as a place in `results`."""
        return self._by_stack(stack, self._result_codes, stack)

    def _result_codes(self, stack: Stack) -> Indexes:
        code = {result: place for place, result in enumerate(self.results)}
        codes = np.full(len(self.models), code[UNTESTED], np.int32)
        codes[self._rows[stack]] = [code[row.result] for row in self._rows_on(stack)]
        return codes

    def latest_row(self, model: Model) -> Run | None:
        """The model's run on the newest stack that ran it, failing that its newest exclusion."""
        rows = [model.rows[stack] for stack in self.stacks.all if stack in model.rows]
        return next((row for row in rows if row.ran), next(iter(rows), None))

    @cached_property
    def rankings(self) -> dict[tuple[str, str], Indexes]:
        def places(model_ids: Iterable[str]) -> Indexes:
            found = dict.fromkeys(self.index_of(model_id) for model_id in model_ids)
            return np.array([index for index in found if index is not None], np.intp)

        return {name: places(ranking.ids) for name, ranking in self.hub.rankings.items()}

    @cached_property
    def all_tasks(self) -> list[str]:
        """Those that can be ranked, then those of the other models."""
        return list(dict.fromkeys([*self.tasks, *(model.task for model in self.models if model.task)]))

    @cached_property
    def architectures(self) -> set[str]:
        return {model.facts.model_type for model in self.models if model.facts and model.facts.model_type}

    @cached_property
    def twins(self) -> dict[tuple[str, int], list[Model]]:
        """The public models with whole weights, by type and exact parameter count, most downloaded first."""
        groups: dict[tuple[str, int], list[Model]] = {}
        for model in self.models:
            if (facts := model.facts) and facts.model_type and facts.parameters and facts.is_whole and not facts.gated:
                groups.setdefault((facts.model_type, facts.parameters), []).append(model)
        return groups

    @cached_property
    def bases(self) -> set[Key]:
        return {key_of(model.facts.base) for model in self.models if model.facts and model.facts.base}
