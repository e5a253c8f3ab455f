"""Rows that outlive a bad file. They stay until a readable file replaces them or the dataset really drops them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from trainium_support.data_loader import Record, Results, combine
from trainium_support.domain import words
from trainium_support.domain.dataset.normalise import Part
from trainium_support.domain.dataset.stacks import Stack, with_builds
from trainium_support.domain.ids import key_of


@dataclass(frozen=True)
class GoodRows:
    """Rows that one file once gave."""

    part: Part
    good_at: float
    """When the source last had them."""
    successors: tuple[str, ...] = ()
    """For a file that is gone: the unreadable files that came in its place, and may hold its rows."""

    @property
    def stacks(self) -> set[Stack]:
        return {stack for stack in self.part.stacks if stack}

    @property
    def notice(self) -> str:
        cause = "can no longer be read in full"
        if self.successors:
            cause = f"is gone, and {self.successors[0]} came in its place but cannot be read"
        stacks = words.shorten(words.join_words(sorted(stack.id for stack in self.stacks)), 300)
        day = words.day(datetime.fromtimestamp(self.good_at, UTC))
        return (
            f"The results for {stacks} may be out of date, because {self.part.name} {cause}. "
            f"This app uses {words.plural(len(self.part.stacks), 'row')} from its last good copy, of {day}."
        )


def with_stale(parts: Sequence[Part], stale: Sequence[GoodRows]) -> Results:
    return combine([*(rows.part._replace(problems=[rows.notice]) for rows in stale), *parts])


def still_needed(
    stale: Sequence[GoodRows], old_parts: Sequence[Part], good_at: float, parts: Sequence[Part]
) -> list[GoodRows]:
    """Of the rows that we had, those that the new files lack only because something is wrong with them.

    Raises NoResults if the new files give nothing at all.
    """
    if parts and not any(part.problems for part in parts):
        return []
    before = [*stale, *(GoodRows(part, good_at) for part in old_parts)]
    names_before = {part.name for part in old_parts}
    runs = combine(parts).runs
    spelled = with_builds({run.stack for run in runs}.union(*(rows.stacks for rows in before)))
    stacks = {spelled[run.stack] for run in runs}
    by_name = {part.name: part for part in parts}
    unreadable = [part.name for part in parts if not any(part.stacks)]
    best = {(key_of(run.model_id), spelled[run.stack]): run for run in sorted(runs, key=lambda run: run.precedence)}
    kept = []
    for rows in before:
        old, new = rows.part, by_name.get(rows.part.name)
        heirs = () if new else tuple(name for name in unreadable if name in rows.successors or name not in names_before)
        if not any(old.stacks) or not (new.problems if new else heirs):
            continue
        rejected = _rejected_ids(new) if new else []
        any_row = old.name in unreadable or rejected.count("") > _rejected_ids(old).count("")
        any_stack = not new or (new.doubtful_stacks and not old.doubtful_stacks)
        models = set(rejected)
        needed = {}
        for run in combine([old]).runs:
            assert isinstance(run.record, Record)
            own = old.stacks[run.record.row]
            stack = spelled[own or run.stack]
            spoiled = any_row or key_of(run.model_id) in models or (any_stack and stack not in stacks)
            rival = best.get((key_of(run.model_id), stack))
            if spoiled and (rival is None or run.precedence > rival.precedence):  # a tie may be a corrected row
                needed[run.record.row] = own
        if needed:
            part = Part(old.name, [], old.table.take(list(needed)), list(needed.values()))
            kept.append(GoodRows(part, rows.good_at, heirs))
    return kept


def _rejected_ids(part: Part) -> list[str]:
    """Empty text for a row that has none."""
    ids = part.table["model_id"].to_pylist() if part.stacks else []
    return [key_of(model_id or "") for model_id, stack in zip(ids, part.stacks, strict=True) if not stack]
