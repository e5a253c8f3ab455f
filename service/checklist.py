"""Checking a list of models against a stack."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from domain import hardware
from domain.errors import BadInput, NotFound
from domain.ids import key_of
from domain.model_list import ModelList, read_list
from domain.results import doubt_about
from domain.stacks import Stack, StackChoice
from domain.words import listing, plural
from filters import FIELDS
from hub import SILENCE_SECONDS
from service.lookup import Answer, Lookup, model_id_in
from service.store import State

NOT_FOUND, UNREADABLE = "NOT_FOUND", "UNREADABLE"
_AT_ONCE = 4
_TURN_SECONDS = 0.02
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

    @property
    def passed(self) -> bool:
        return bool(self.answer and self.answer.row.run and self.answer.row.run.passed)

    def as_dict(self) -> dict[str, Any]:
        values: dict[str, Any] = {"model_id": self.model_id, "result": NOT_FOUND}
        if answer := self.answer:
            values = answer.row.as_dict()
            values["estimate_cores"] = answer.size and answer.size.cores
            values["instance"] = answer.instance and answer.instance.name
        return {name: values.get(name) for name in COLUMNS if name != "stack"} | {"note": self.note}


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

    @property
    def passed(self) -> int:
        return sum(model.passed for model in self.models)

    @property
    def all_pass(self) -> bool:
        return self.passed == len(self.models) and not self.wanted.unread

    @property
    def answers(self) -> list[Answer]:
        return [model.answer for model in self.models if model.answer]

    @property
    def need(self) -> Need | None:
        needs = [
            Need(answer.instance, answer.cores, answer.row.model.id, answer.row.run is None)
            for answer in self.answers
            if answer.instance and answer.cores
        ]
        return max(needs, key=lambda need: (need.cores, not need.estimated), default=None)

    @property
    def unsized(self) -> list[str]:
        """Models that `need` does not cover, and which may need more."""
        return [model.model_id for model in self.models if not (model.answer and model.answer.instance)]

    @property
    def need_sentence(self) -> str:
        need, unsized = self.need, self.unsized
        if need is None:
            return "No instance can be named: none of them passed or could be sized."
        basis = "an estimate" if need.estimated else "recorded"
        instance = f"a {need.instance.name}, for {need.model_id} ({plural(need.cores, 'core')}, {basis})."
        if not unsized:
            return f"The largest instance needed is {instance}"
        names = listing([*unsized[:3], f"{len(unsized) - 3} more"] if len(unsized) > 4 else unsized)
        sized = f"{len(self.models) - len(unsized)} of {len(self.models)}"
        return f"For the {sized} that could be sized, the largest instance is {instance} That does not cover {names}."

    @property
    def scores(self) -> list[StackScore]:
        """Recorded results on every stack: the most passes first, then the newest."""
        scores = []
        for stack in self.state.require().catalog.stacks.all:
            runs = [run for answer in self.answers if (run := answer.row.model.run_on(stack))]
            scores.append(StackScore(stack, sum(run.passed for run in runs), sum(run.failed for run in runs)))
        return sorted(scores, key=lambda score: -score.passed)

    def summary(self) -> dict[str, Any]:
        """What `check --json` prints."""
        need = self.need
        return {
            "source": self.state.source,
            "revision": self.state.loaded and self.state.loaded.revision,
            "stack": self.stack.id,
            "all_pass": self.all_pass,
            "models": [model.as_dict() for model in self.models],
            "largest_instance": need and need._asdict() | {"instance": need.instance.name, "unsized": self.unsized},
            "stacks": [score._asdict() | {"stack": score.stack.id} for score in self.scores],
            "unreadable": [{"line": entry.line, "text": entry.text} for entry in self.wanted.unread],
            "left_out": [
                entry._asdict() | {"reason": entry.reason or "no model id can be read from it", "unclear": is_unclear}
                for entries, is_unclear in ((self.wanted.unread, True), (self.wanted.skipped, False))
                for entry in entries
            ],
            "notes": self.wanted.notes,
            "problems": self.state.problems,
        }

    def as_dicts(self) -> list[dict[str, Any]]:
        """A row for each model, then one for each line that could not be read."""
        unread = [dict.fromkeys(COLUMNS) | {"result": UNREADABLE, "note": line.message} for line in self.wanted.unread]
        return [row | {"stack": self.stack.id} for row in (*(model.as_dict() for model in self.models), *unread)]


def read_models(state: State, content: bytes) -> ModelList:
    catalog = state.require().catalog
    return read_list(content, lambda word: catalog.find(word) is not None)


def begin(lookup: Lookup, wanted: ModelList, choice: StackChoice) -> Checklist:
    """Everything that can be refused is refused here, before any look-up."""
    state = lookup.store.state
    stack = state.require().catalog.stacks.choose(choice)
    if not wanted.ids:
        causes = [entry.message for entry in (wanted.unread + wanted.skipped)[:3]]
        raise BadInput(" ".join(["The list names no model.", *causes]))
    for model_id in wanted.ids:
        model_id_in(state, model_id)
    return Checklist(state, stack, wanted)


def fill(lookup: Lookup, checklist: Checklist, *, thorough: bool = False) -> Iterator[int]:
    """Check each model, yielding how many are done. `thorough` suits a command, which has no second chance."""
    checked: dict[int, Checked] = {}
    for place, model in _look_up(lookup, checklist, thorough=thorough):
        checked[place] = model
        yield len(checked)
    listed_as: dict[str, str] = {}
    for place, model_id in enumerate(checklist.wanted.ids):
        model = checked[place]
        if (key := key_of(model.model_id)) in listed_as:  # an old name and a new one
            checklist.wanted.notes.append(f"{listed_as[key]} and {model_id} are one model, which was checked once.")
        else:
            listed_as[key] = model_id
            checklist.models.append(model)


def _look_up(lookup: Lookup, checklist: Checklist, *, thorough: bool) -> Iterator[tuple[int, Checked]]:
    """Each model with its place in the list, as its answer arrives.

    A few take turns to wait, so one that hangs holds up no other. The waiting is counted from the Hub's last answer,
    so a slow Hub is waited for and a silent one only once, however long the list is.
    """
    choice, model_ids = StackChoice(*checklist.stack), checklist.wanted.ids
    to_ask: deque[int] = deque(range(len(model_ids)))
    asked: deque[int] = deque()
    silence, learned = 0.0, lookup.store.state.estimator
    while to_ask or asked:
        is_new = bool(to_ask) and len(asked) < _AT_ONCE
        place = (to_ask if is_new else asked).popleft()
        wait, started = _TURN_SECONDS if silence < SILENCE_SECONDS else 0, time.monotonic()
        try:
            answer = lookup.answer(model_ids[place], choice, wait=wait, batch=checklist.state, thorough=thorough)
        except NotFound as error:
            silence = silence if is_new else 0  # one that needed no wait may have come from the cache
            yield place, Checked(model_ids[place], None, str(error))
            continue
        waited = time.monotonic() - started
        if learned is not (learned := lookup.store.state.estimator):
            silence = 0
        if wait and waited >= wait and (answer.hub_problem or answer.pending):
            silence += waited
            asked.append(place)
        else:
            yield place, Checked(answer.row.model.id, answer, _note(answer))


def _note(answer: Answer) -> str | None:
    if answer.failure:
        return f"{answer.failure.kind.label}: {answer.failure.line}"
    if answer.row.estimate:
        return answer.hub_problem or f"Estimate: {answer.explanation}"
    return doubt_about(answer.row.run) if answer.row.run else None
