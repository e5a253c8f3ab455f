"""Checking a list of models against a stack."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cache, partial

from trainium_support.domain import limits
from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.errors import BadInput, NotFound, NotLoaded, TooLarge
from trainium_support.domain.ids import key_of
from trainium_support.domain.outcomes import Question, decide
from trainium_support.domain.readers.model_list import IsKnown, ModelList, read_list
from trainium_support.domain.words import some
from trainium_support.domain.workload import Workload
from trainium_support.hub import SILENCE_SECONDS
from trainium_support.hub.threads import in_background
from trainium_support.service.answers.hub_lookups import deadline_in, seconds_until
from trainium_support.service.answers.list_report import Checked, Checklist
from trainium_support.service.answers.lookup import Lookup, ids_by_name
from trainium_support.service.loading import State

Stop = Callable[[], None]
"""Is called often during long work, and raises once nobody waits for the answer."""
_AT_ONCE = 4
_STOP_SECONDS = 0.2
_LIST_SECONDS, _SHORT_LIST, _SECONDS_EACH = 20.0, 100, 0.2
"""How long a Hub that keeps answering is waited for, and how much longer for each id that a long list adds."""


def read_models(
    state: State,
    content: bytes,
    columns: Sequence[str] = (),
    is_folder: IsKnown = lambda _: False,
    stop: Stop = lambda: None,
) -> ModelList:
    """Only the command gives `is_folder`: to a server, no text is a path."""
    catalog = state.require().catalog
    names = ids_by_name(catalog)

    def is_known(word: str) -> bool:
        stop()
        return catalog.find(word) is not None

    return read_list(
        content, is_known, is_name=lambda word: word.lower() in names, columns=columns, is_folder=is_folder
    )


def begin(lookup: Lookup, checklist: Checklist) -> None:
    """Everything that can be refused is refused here, before any look-up."""
    wanted = checklist.wanted
    if not wanted.ids:
        causes = [entry.message for entry in (wanted.unread + wanted.skipped)[:3]]
        raise BadInput(" ".join(["No model was found in the list.", *causes]))
    total = sum(row.replicas or 1 for row in wanted.rows)
    if total > limits.FLEET_REPLICAS and (checklist.every_row or wanted.has_workloads):
        raise TooLarge(f"The list has {total:,} replicas in all; the limit is {limits.FLEET_REPLICAS:,}. Split it up.")
    for model_id in wanted.ids:
        if model_id not in checklist.bad_folders:
            lookup.name_in(checklist.state, model_id)


def fill(
    lookup: Lookup, checklist: Checklist, *, deadline: float | None = None, stop: Stop = lambda: None
) -> Iterator[int]:
    """Check each model, yielding how many are done.

    After `deadline`, a monotonic time that a long list extends, the Hub is not waited for.
    """
    extra = _SECONDS_EACH * max(len(checklist.to_look_up) - _SHORT_LIST, 0)
    deadline = extra + (deadline_in(_LIST_SECONDS) if deadline is None else deadline)
    checked: dict[str, Checked] = {}
    for model_id, model in _look_up(lookup, checklist, deadline, stop):
        checked[model_id] = model
        yield len(checked)
    _settle(checklist.wanted, checked)
    _answer_rows(checklist, checked, stop)


def _answer_rows(checklist: Checklist, checked: dict[str, Checked], stop: Stop) -> None:
    """From each model's one look-up, the answer at each of its workloads."""

    @cache
    def answer(name: str, workload: Workload) -> Checked:
        stop()
        outcome = checked[name].outcome
        if outcome and outcome.row.workload != workload:
            row = replace(outcome.row, workload=workload)
            outcome = decide(row, pending=outcome.pending, hub_problem=outcome.hub_problem)
        return checked[name]._replace(outcome=outcome, workload=workload)

    wanted = checklist.wanted
    firsts, has_replicas = wanted.firsts(), any(row.replicas for row in wanted.rows)
    groups = defaultdict(list)
    for at, row in enumerate(wanted.rows):
        name = firsts[row.key].model
        model = answer(name, row.workload(checklist.workload))
        groups[at if checklist.every_row else (model.key, model.workload)].append((name, model, row.replicas or 1))
    merged = {}
    for group in groups.values():
        names, models, replicas = zip(*group, strict=True)
        checklist.models.append(models[0]._replace(replicas=sum(replicas) if has_replicas else 1))
        if names[1:]:
            merged[tuple(dict.fromkeys(names))] = True
    if twice := [names[0] for names in merged if not names[1:]]:
        wanted.notes.append(f"{some(twice)} {'were' if twice[1:] else 'was'} listed more than once, and checked once.")
    wanted.notes += (f"{some(names)} are the same model, so it was checked once." for names in merged if names[1:])


def _settle(wanted: ModelList, checked: dict[str, Checked]) -> None:
    """With the Hub's answers, each id outside the models' columns becomes a model, a note or an unclear entry."""
    found = {key_of(name) for name, model in checked.items() if model.outcome and not model.outcome.hub_problem}
    confirmed, skipped = [], []
    for entry in wanted.maybe:
        name = entry.text.rpartition("/")[2]
        if key_of(entry.text) in found:
            confirmed.append(entry.text)
            if not entry.reason and key_of(name) not in found:  # its owner was in another cell
                wanted.rename({name: entry.text})
        elif entry.reason and (outcome := checked[entry.text].outcome):
            why = f"it may be a model. {outcome.hub_problem} Try again, or keep only the column of models (--column)"
            wanted.unread.append(replace(entry, reason=why))
        elif entry.reason:
            skipped.append(entry)
    wanted.add(confirmed)
    wanted.skip(skipped)


def _look_up(lookup: Lookup, checklist: Checklist, deadline: float, stop: Stop) -> Iterator[tuple[str, Checked]]:
    """Each id with its answer, as that arrives.

    A few wait side by side, so one that hangs holds up no other. The waiting is counted from the Hub's last answer,
    so a slow Hub is waited for and a silent one only once, however long the list is.
    """
    choice, catalog = StackChoice(*checklist.stack), checklist.state.require().catalog
    # Whether a model exists matters more than refining an estimate, so those questions get the budget first.
    to_ask = deque(sorted(checklist.to_look_up, key=lambda name: catalog.find(name) is not None))
    waiting: dict[Future[Checked], str] = {}
    silence, learned = 0.0, lookup.hub_lookups.learned
    workloads = {row.model: row.workload(checklist.workload) for row in reversed(checklist.wanted.rows)}

    def check(name: str, seconds: float) -> Checked:
        if fault := checklist.bad_folders.get(name):
            return Checked(name, None, fault, unreadable=True)
        try:
            question = Question(name, choice, workloads.get(name, checklist.workload))
            outcome = lookup.answer(checklist.state, question, wait=seconds, in_bulk=True, plan=checklist.with_plans)
        except (NotFound, NotLoaded) as error:  # the sample knows no real id
            return Checked(name, None, str(error), lookup.hint)
        return Checked(outcome.row.model.id, outcome)

    while to_ask or waiting:
        if to_ask and len(waiting) < _AT_ONCE:
            name = to_ask.popleft()
            model = check(name, 0)  # most are known, and need no thread
        else:
            started = time.monotonic()
            while not (done := wait(waiting, _STOP_SECONDS, FIRST_COMPLETED).done):
                stop()
            future = done.pop()
            name, model = waiting.pop(future), future.result()
            silence += time.monotonic() - started
        if learned is not (learned := lookup.hub_lookups.learned):
            silence = 0
        patience = min(SILENCE_SECONDS - silence, seconds_until(deadline))
        if model.outcome and model.outcome.pending and patience > 0:
            waiting[in_background(partial(check, name, patience))] = name
        else:
            yield name, model
