"""What checking a list of models found: a row for each, the instance that they need, and how each stack did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trainium_support.domain.browse.columns import values_of
from trainium_support.domain.dataset import Stack
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.plan import Plan
from trainium_support.domain.readers.model_list import ModelList, Unread
from trainium_support.domain.words import join_words, plural, some
from trainium_support.domain.workload import Workload
from trainium_support.filters import FIELDS
from trainium_support.service.answers.answer import Answer
from trainium_support.service.answers.plan_report import plan_summary
from trainium_support.service.loading import State

NOT_FOUND, UNREADABLE = "NOT_FOUND", "UNREADABLE"
_MOST_SKIPPED = 100
# Spreadsheets and scripts count on these places, so a new field of a row goes after them.
_FIRST_COLUMNS = (
    *("model_id", "result", "cores", "wall_s", "hbm_peak_gb", "exclusion", "downloads", "task", "estimate_verdict"),
    *("estimate_cores", "instance", "note", "stack"),
)
COLUMNS = (*_FIRST_COLUMNS, *(name for name in FIELDS if name not in (*_FIRST_COLUMNS, "rank")))


class Checked(NamedTuple):
    model_id: str
    answer: Answer | None
    """None if there is no such model."""
    note: str | None
    hint: str = ""
    """The end of the note, where that is advice for one way in. JSON leaves it out, to be the same for all."""
    plan: Plan | None = None
    """If a context or batch was asked about."""
    plan_fault: str | None = None
    """What is wrong with its config.json, if that is why it has no plan."""
    unreadable: bool = False
    """It is a folder that nothing can be said about. The note says why."""

    @classmethod
    def of(cls, answer: Answer) -> "Checked":
        checked = cls(answer.row.model.id, answer, _note(answer))
        try:
            return checked._replace(plan=answer.plan) if answer.workload else checked
        except BadInput as fault:  # it must not spoil the rest of a list
            return checked._replace(plan_fault=str(fault))

    @property
    def passed(self) -> bool:
        return bool(self.answer and self.answer.row.run and self.answer.row.run.passed)

    @property
    def likely(self) -> bool:
        """An estimate that still waits for the Hub may yet change, so it is not."""
        answer = self.answer
        if answer is None or answer.row.outlook is None or answer.hub_problem or answer.pending:
            return False
        return answer.row.outlook.verdict == "likely"

    def as_dict(self) -> dict[str, Any]:
        values: dict[str, Any] = {"model_id": self.model_id, "result": UNREADABLE if self.unreadable else NOT_FOUND}
        if answer := self.answer:
            values = values_of(answer.row)
            values["estimate_cores"] = answer.size and answer.size.cores
            if answer.workload:
                values["instance"] = self.plan and self.plan.chosen and self.plan.chosen.instance
        note = self.note and self.note.removesuffix(self.hint).rstrip()
        return {name: values.get(name) for name in COLUMNS if name != "stack"} | {"note": note}

    @property
    def plan_fields(self) -> dict[str, Any]:
        if self.answer and self.plan:
            return {"plan": plan_summary(self.answer), "plan_error": None}
        return {"plan": None, "plan_error": self.plan_fault or self.as_dict()["note"]}

    @property
    def checks(self) -> list[dict[str, str]]:
        """Those of its estimate, if it has one."""
        estimate = self.answer.row.estimate if self.answer else None
        return [{"name": c.name, "state": c.state, "text": c.text} for c in estimate.checks] if estimate else []

    @property
    def serving(self) -> dict[str, Any] | None:
        serving = self.answer.serving if self.answer else None
        return serving._asdict() | {"targets": list(serving.targets)} if serving else None


class Need(NamedTuple):
    """The largest instance that the list needs."""

    instance: hardware.Instance
    cores: int
    model_id: str
    estimated: bool


class StackScore(NamedTuple):
    stack: Stack
    passed: int
    failed: int


@dataclass
class Checklist:
    state: State
    stack: Stack
    wanted: ModelList
    models: list[Checked] = field(default_factory=list)
    workload: Workload | None = None
    """With one, each model has a plan, and the instances are those of the plans."""
    bad_folders: Mapping[str, str] = field(default_factory=dict)
    """Why each could not be read, by its path as given."""

    @property
    def to_look_up(self) -> list[str]:
        """The models, then the other ids that may be models."""
        return list(dict.fromkeys([*self.wanted.ids, *(entry.text for entry in self.wanted.maybe)]))

    @property
    def passed(self) -> int:
        return sum(model.passed for model in self.models)

    @property
    def all_pass(self) -> bool:
        return self.passed == len(self.models) and not self.wanted.unread

    @property
    def unfit(self) -> list[str]:
        """The models that no core count is known to fit, at the context and batch that were asked about."""
        return [model.model_id for model in self.models if self.workload and not (model.plan and model.plan.cores)]

    @property
    def unaccepted(self) -> list[str]:
        """The models that stop a check in which a likely estimate will do."""
        unfit = set(self.unfit)
        return [each.model_id for each in self.models if each.model_id in unfit or not (each.passed or each.likely)]

    @property
    def answers(self) -> list[Answer]:
        return [model.answer for model in self.models if model.answer]

    @property
    def need(self) -> Need | None:
        return max(filter(None, map(_need_of, self.models)), key=lambda n: (n.cores, not n.estimated), default=None)

    @property
    def unsized(self) -> list[str]:
        """Models that `need` does not cover, and which may need more."""
        return [model.model_id for model in self.models if not _need_of(model)]

    @property
    def need_sentence(self) -> str:
        # Size alone says nothing of a longer context, so it would name too small an instance.
        return " ".join([self._covered(), *([] if self.workload else self.larger)])

    def _covered(self) -> str:
        need, unsized = self.need, self.unsized
        if need is None and self.workload:
            return "No instance can be recommended, because no model is known to fit."
        if need is None:
            given = any(answer.row.run and answer.row.run.cores for answer in self.answers)
            caution = " A failed test shows the cores that the model was given, not what it needs." if given else ""
            return f"No instance can be recommended, because no model passed or has an estimated core count.{caution}"
        cores = plural(need.cores, "core")
        basis = f"is estimated to need {cores}" if need.estimated else f"passed on {cores}"
        instance = f"The largest instance needed is a {need.instance.name}, for {need.model_id}, which {basis}."
        if not unsized:
            return instance
        names = some(unsized, 3 if len(unsized) > 4 else 4)
        return f"{instance} That does not cover {names}, whose needs are not known."

    @property
    def larger(self) -> list[str]:
        """Names every model that shows signs of outgrowing `need`, however many there are."""
        need, target = self.need, self.stack.target
        named = need.instance if need else hardware.smallest_instance(target, 1)
        groups: dict[hardware.Instance | None, list[str]] = {}
        for answer in self.answers:
            if (cores := _least_cores(answer)) > (named.cores if named else 0):
                groups.setdefault(hardware.smallest_instance(target, cores), []).append(answer.row.model.id)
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

    def _score(self, stack: Stack) -> StackScore:
        runs = [run for answer in self.answers if (run := answer.row.model.run_on(stack))]
        return StackScore(stack, sum(run.passed for run in runs), sum(run.failed for run in runs))

    def _merit(self, score: StackScore) -> tuple[int, bool, int, int]:
        """Clean passes, then few failures. A pass outranks both, since versions that tested nothing fail nothing."""
        return score.passed - len(self.in_doubt(score.stack)), score.passed > 0, -score.failed, score.passed

    @property
    def best(self) -> Stack | None:
        """The versions to recommend: the chosen ones, unless others do better. None if nothing passed with any."""
        best = max(self._score(self.stack), self.scores[0], key=self._merit)
        return best.stack if best.passed else None

    @property
    def best_sentence(self) -> str:
        best = self.best
        if best is None:
            return "No model in this list has passed a test, with any versions."
        text = f"This list does best with the compiler {self.state.require().catalog.stacks.label(best)}"
        return f"{text}." if best == self.stack else f"{text}: {self.outcome(best)}."

    def outcome(self, stack: Stack) -> str:
        """A clause that accounts for every model, such as “2 of 3 models passed, none failed and 1 was not tested”."""
        _, passed, failed = self._score(stack)
        total, doubts, found = len(self.models), len(self.in_doubt(stack)), len(self.answers)
        own = sum(run.passed and run.own for answer in self.answers if (run := answer.row.model.run_on(stack)))
        unreadable = sum(model.unreadable for model in self.models)
        rest = {
            "not tested": found - passed - failed,
            "not found": total - found - unreadable,
            "unreadable": unreadable,
        }
        if total == 1:
            if not passed:
                return "the model failed" if failed else f"the model was {max(rest, key=rest.__getitem__)}"
            return f"the model passed{' in your own run' * own}{', but its output is in doubt' * doubts}"
        remarks = [
            f"{count:,} {what}" for what, count in {"in doubt": doubts, "in your own runs": own}.items() if count
        ]
        parts = [f"{passed:,} of {total:,} models passed" + (f" ({', '.join(remarks)})" if remarks else "")]
        parts += [f"{failed:,} failed" if failed else "none failed"] * (passed < total)
        parts += [f"{count:,} {'was' if count == 1 else 'were'} {what}" for what, count in rest.items() if count]
        return join_words(parts)

    def in_doubt(self, stack: Stack) -> list[str]:
        """The models that pass on a stack, but whose own output check did not agree."""
        runs = ((answer.row.model.id, answer.row.model.run_on(stack)) for answer in self.answers)
        return [model_id for model_id, run in runs if run and run.passed and not run.clean_pass]

    def summary(self) -> dict[str, Any]:
        """What `check --json` prints."""
        need, scores = self.need, self.scores
        return {
            "source": self.state.source,
            "revision": self.state.loaded and self.state.loaded.revision,
            "stack": self.stack.id,
            "all_pass": self.all_pass,
            "models": [
                model.as_dict()
                | {"checks": model.checks, "serving": model.serving}
                | (model.plan_fields if self.workload else {})
                for model in self.models
            ],
            "largest_instance": need and need._asdict() | {"instance": need.instance.name, "unsized": self.unsized},
            "stacks": [score._asdict() | {"stack": score.stack.id} for score in scores],
            "in_doubt": {score.stack.id: names for score in scores if (names := self.in_doubt(score.stack))},
            "unreadable": [{"line": entry.line, "text": entry.text} for entry in self.wanted.unread],
            "left_out": [_left_out(entry, True) for entry in self.wanted.unread]
            + [_left_out(entry, False) for entry in self.wanted.skipped[:_MOST_SKIPPED]],
            "left_out_count": len(self.wanted.unread) + len(self.wanted.skipped),
            "notes": self.wanted.notes,
            "problems": self.state.problems,
        } | ({"all_fit": not (self.unfit or self.wanted.unread)} if self.workload else {})

    def as_dicts(self) -> list[dict[str, Any]]:
        """A row for each model, then one for each line that could not be read."""
        unread = [dict.fromkeys(COLUMNS) | {"result": UNREADABLE, "note": line.message} for line in self.wanted.unread]
        return [row | {"stack": self.stack.id} for row in (*(model.as_dict() for model in self.models), *unread)]


def _left_out(entry: Unread, unclear: bool) -> dict[str, Any]:
    reason = entry.reason or "no model id can be read from it"
    return entry._asdict() | {"reason": reason, "sheet": entry.sheet, "unclear": unclear}


def _need_of(model: Checked) -> Need | None:
    """An instance that only holds the weights is no need: without a core count, the model would not run there."""
    answer = model.answer
    if answer and answer.workload:
        cores = model.plan.cores if model.plan else None
        instance = hardware.smallest_instance(answer.row.stack.target, cores)
        return Need(instance, cores, model.model_id, estimated=True) if instance and cores else None
    if answer and answer.instance and answer.cores:
        return Need(answer.instance, answer.cores, model.model_id, answer.row.run is None)
    return None


def _least_cores(answer: Answer) -> int:
    """Its need; else what its failed run was given; else what its parameters take in bf16. 0 if nothing tells."""
    row = answer.row
    weights = 2 * (row.facts.parameters or 0) if row.facts else 0
    return row.cores_needed or (row.run and row.run.cores) or hardware.cores_to_hold(weights, row.stack.target) or 0


def _note(answer: Answer) -> str | None:
    row = answer.row
    failure = answer.failure and f"{answer.failure.kind.label}: {answer.failure.cause}"
    if row.run and row.run.own:
        doubt = f"{answer.headline}." if row.doubt else None
        return " ".join(filter(None, [answer.record_sentence, *answer.notes, failure or doubt]))
    if failure:
        return failure
    if row.estimate:
        excluded = f" {answer.record_sentence}" if row.recorded else ""
        label = "Estimate for one short prompt" if answer.workload else "Estimate"
        return answer.hub_problem or f"{label}: {answer.headline}. {answer.explanation}{excluded}"
    return None if row.run and row.run.clean_pass else answer.headline
