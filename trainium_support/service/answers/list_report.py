"""What checking a list of models found: a row for each, the instance that they need, and how each stack did."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import Field

from trainium_support.domain.browse import Row
from trainium_support.domain.browse.columns import COLUMNS as ROW_COLUMNS
from trainium_support.domain.browse.columns import values_of
from trainium_support.domain.dataset import Run, Stack
from trainium_support.domain.dataset.stacks import StackId
from trainium_support.domain.estimates import hardware
from trainium_support.domain.ids import key_of
from trainium_support.domain.outcomes import Outcome, Trust, sentences
from trainium_support.domain.readers.model_list import ModelList
from trainium_support.domain.values import Value
from trainium_support.domain.words import join_words, plural, some
from trainium_support.domain.workload import SHORT_PROMPT, Workload
from trainium_support.service.loading import State

NOT_FOUND, UNREADABLE = "NOT_FOUND", "UNREADABLE"
# Spreadsheets and scripts count on these places, so a new field of a row goes after them.
_FIRST_COLUMNS = (
    *("model_id", "result", "cores", "wall_s", "hbm_peak_gb", "exclusion", "downloads", "task", "estimate_verdict"),
    *("estimate_cores", "instance", "note", "stack"),
)
_ASKED = ("context", "batch", "replicas")
COLUMNS = (*_FIRST_COLUMNS, *(name for name in ROW_COLUMNS if name not in (*_FIRST_COLUMNS, *_ASKED, "rank")), *_ASKED)


class Checked(NamedTuple):
    model_id: str
    outcome: Outcome | None
    fault: str | None = None
    """Why it has no outcome."""
    hint: str = ""
    """The end of the fault, where that is advice for one way in. JSON leaves it out, to be the same for all."""
    unreadable: bool = False
    """It is a folder that nothing can be said about."""
    workload: Workload = SHORT_PROMPT
    replicas: int = 1

    @property
    def key(self) -> str:
        """The same for an old name and a new one, and for two paths to one folder."""
        folder = self.outcome and self.outcome.row.folder
        return folder.path if folder else self.model_id if self.unreadable else key_of(self.model_id)

    @property
    def note(self) -> str | None:
        return sentences.note(self.outcome) if self.outcome else self.fault

    def as_dict(self) -> dict[str, Any]:
        values: dict[str, Any] = {"model_id": self.model_id, "result": UNREADABLE if self.unreadable else NOT_FOUND}
        if row := self.outcome and self.outcome.row:
            values = values_of(row) | {"estimate_cores": row.outlook and row.outlook.cores}
        values |= self.workload._asdict() | {"replicas": self.replicas}
        note = (self.note or "").removesuffix(self.hint).rstrip() or None
        return {name: values.get(name) for name in COLUMNS if name != "stack"} | {"note": note}


class Need(Value):
    """The largest instance that the list needs."""

    instance: str
    cores: int
    model_id: str
    estimated: bool
    unsized: list[str] = Field(description="Models that this does not cover, and which may need more.")


class StackScore(Value):
    stack: StackId
    passed: int = Field(description="Those with no doubt about their output.")
    in_doubt: int
    failed: int


@dataclass
class Checklist:
    state: State
    stack: Stack
    wanted: ModelList
    workload: Workload = SHORT_PROMPT
    """For what a row does not say."""
    with_plans: bool = False
    """Whether the report is to have each model's plan."""
    bad_folders: Mapping[str, str] = field(default_factory=dict)
    """Why each could not be read, by its path as given."""
    every_row: bool = False
    """Whether to keep apart the rows that have the same model and workload, as a fleet does."""
    models: list[Checked] = field(default_factory=list)
    """One for each row that was asked, in order."""

    def __post_init__(self) -> None:
        self.with_plans |= any(row.context or row.batch for row in self.wanted.rows)

    @property
    def to_look_up(self) -> list[str]:
        """The models, then the other ids that may be models."""
        return list(dict.fromkeys([*self.wanted.ids, *(entry.text for entry in self.wanted.maybe)]))

    @property
    def outcomes(self) -> list[Outcome]:
        return [model.outcome for model in self.models if model.outcome]

    @property
    def rows(self) -> list[Row]:
        return [outcome.row for outcome in self.outcomes]

    @property
    def total(self) -> int:
        """Here and in every count, a model that stands in several rows is one model."""
        return len({model.key for model in self.models})

    def count(self, *trust: Trust) -> int:
        return len({model.key for model in self.models if model.outcome and model.outcome.trust in trust})

    @property
    def all_pass(self) -> bool:
        return all(model.outcome and model.outcome.trust == "pass" for model in self.models) and not self.wanted.unread

    def unaccepted(self, also: Collection[Trust]) -> list[str]:
        """The models that stop a check in which these will do as well as a clean pass."""
        return _ids(model for model in self.models if not (model.outcome and model.outcome.is_accepted(also)))

    @property
    def _largest(self) -> Row | None:
        sized = (row for row in self.rows if row.cores and row.instance)
        return max(sized, key=lambda row: (row.cores, row.sized_by == "run"), default=None)

    @property
    def _unsized(self) -> list[Checked]:
        return [model for model in self.models if not (model.outcome and model.outcome.row.instance)]

    @property
    def need(self) -> Need | None:
        row = self._largest
        if not (row and row.cores and row.instance):
            return None
        is_estimate, unsized = row.sized_by != "run", _ids(self._unsized)
        return Need(
            instance=row.instance.name, cores=row.cores, model_id=row.model.id, estimated=is_estimate, unsized=unsized
        )

    @property
    def need_sentence(self) -> str:
        is_fleet = self.need and any(model.replicas > 1 for model in self.models)
        alone = ["The cores and the instance are for one replica."] if is_fleet else []
        return " ".join([self._covered(), *alone, *self.larger])

    def _covered(self) -> str:
        need, largest = self.need, self._largest
        if need is None and any(row.lacks_room for row in self.rows):
            return "No instance can be recommended, because no model is known to fit."
        if need is None or largest is None:
            given = any(row.run and row.run.cores for row in self.rows)
            caution = " A failed test shows the cores that the model was given, not what it needs." if given else ""
            return f"No instance can be recommended, because no model passed or has an estimated core count.{caution}"
        cores = plural(need.cores, "core")
        basis = f"is estimated to need {cores}" if need.estimated else f"passed on {cores}"
        rows = Counter(model.model_id for model in self.models)

        def named(model_id: str, workload: Workload) -> str:
            return f"{model_id} at {workload.label}" if rows[model_id] > 1 else model_id

        name = named(need.model_id, largest.workload)
        instance = f"The largest instance needed is a {need.instance}, for {name}, which {basis}."
        unsized = list(dict.fromkeys(named(model.model_id, model.workload) for model in self._unsized))
        if not unsized:
            return instance
        names = some(unsized, 3 if len(unsized) > 4 else 4)
        return f"{instance} That does not cover {names}, whose needs are not known."

    @property
    def larger(self) -> list[str]:
        """Names every model that shows signs of outgrowing `need`, however many there are."""
        need, target = self.need, self.stack.target
        named = hardware.smallest_instance(target, need.cores if need else 1)
        groups: dict[hardware.Instance | None, list[str]] = {}
        for row in {row.model.id: row for row in self.rows if row.sized_by != "plan"}.values():
            # Size alone says nothing of a longer context, so it would name too small an instance.
            if (cores := _least_cores(row)) > (named.cores if named else 0):
                groups.setdefault(hardware.smallest_instance(target, cores), []).append(row.model.id)
        return [
            f"By size alone, {join_words(names)} would need a {instance.name}."
            if instance
            else f"No {target} instance is known to hold {join_words(names, 'or')}."
            for instance, names in groups.items()
        ]

    @property
    def scores(self) -> list[StackScore]:
        """The test results with every set of versions: the best first, and the newest of equals."""
        return sorted(map(self._score, self.state.require().catalog.stacks.all), key=self._merit, reverse=True)

    def _runs(self, stack: Stack) -> dict[str, Run]:
        """Each model's worst, since the team's own runs may differ from one workload to another."""
        runs = [(row.model.id, replace(row, stack=stack).run) for row in self.rows]
        runs.sort(key=lambda pair: (pair[1].failed, not pair[1].clean_pass, False) if pair[1] else (False, True, True))
        worst = dict(runs)
        return {row.model.id: run for row in self.rows if (run := worst[row.model.id])}

    def _score(self, stack: Stack) -> StackScore:
        runs = self._runs(stack).values()
        passed, failed = sum(run.clean_pass for run in runs), sum(run.failed for run in runs)
        return StackScore(stack=stack, passed=passed, in_doubt=len(runs) - passed - failed, failed=failed)

    def _merit(self, score: StackScore) -> tuple[int, bool, int, int]:
        """Passes, then few failures. One in doubt outranks both, since versions that tested nothing fail nothing."""
        return score.passed, score.passed + score.in_doubt > 0, -score.failed, score.in_doubt

    @property
    def best(self) -> Stack | None:
        """The versions to recommend: the chosen ones, unless others do better. None if nothing passed with any."""
        best = max(self._score(self.stack), self.scores[0], key=self._merit)
        return best.stack if best.passed or best.in_doubt else None

    @property
    def best_sentence(self) -> str:
        best = self.best
        if best is None:
            return "No model in this list has passed a test, with any versions."
        text = f"This list does best with the compiler {self.state.require().catalog.stacks.label(best)}"
        return f"{text}." if best == self.stack else f"{text}: {self.tally(best)}."

    def tally(self, stack: Stack) -> str:
        """A clause that accounts for every model, such as “2 of 3 models passed, none failed and 1 was not tested”."""
        score, total, runs = self._score(stack), self.total, self._runs(stack).values()
        found = len({model.key for model in self.models if model.outcome})
        unreadable = len({model.key for model in self.models if model.unreadable})
        own = sum(run.own for run in runs)
        rest = {
            "in doubt": score.in_doubt,
            "not tested": found - len(runs),
            "not found": total - found - unreadable,
            "unreadable": unreadable,
        }
        if total == 1:
            fate = "passed" if score.passed else "failed" if score.failed else f"was {max(rest, key=rest.__getitem__)}"
            fate += " in your own run" if own else ""
            return f"the model {fate}"
        parts = [f"{score.passed:,} of {total:,} models passed"]
        if score.passed < total:
            parts.append(f"{score.failed:,} failed" if score.failed else "none failed")
        parts += [f"{count:,} {'was' if count == 1 else 'were'} {what}" for what, count in rest.items() if count]
        return join_words(parts) + (f", counting {own:,} of your own runs" if own else "")

    def in_doubt(self, stack: Stack) -> list[str]:
        """The models that ran with these versions, but whose output was not shown to be right."""
        return [model_id for model_id, run in self._runs(stack).items() if run.passed and not run.clean_pass]

    def as_dicts(self) -> list[dict[str, Any]]:
        """A row for each model, then one for each line that could not be read."""
        unread = [dict.fromkeys(COLUMNS) | {"result": UNREADABLE, "note": line.message} for line in self.wanted.unread]
        return [row | {"stack": self.stack.id} for row in (*(model.as_dict() for model in self.models), *unread)]


def _ids(models: Iterable[Checked]) -> list[str]:
    return list({model.key: model.model_id for model in models}.values())


def _least_cores(row: Row) -> int:
    """Its need; else what its failed run was given; else what its parameters take in bf16. 0 if nothing tells."""
    weights = 2 * (row.facts.parameters or 0) if row.facts else 0
    known = row.estimate.needed if row.estimate else row.run and row.run.cores
    return known or hardware.cores_to_hold(weights, row.stack.target) or 0
