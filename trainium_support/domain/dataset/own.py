"""Which of a team's runs of one model, on one stack, speaks for a workload."""

import math
from collections.abc import Iterable

from trainium_support.domain.dataset.results import Run
from trainium_support.domain.workload import Workload

_DAY_SECONDS = 86_400


def latest_moment(run: Run) -> float:
    """The latest that it can have run. A date with no time of day covers the whole day."""
    if run.tested_at is None:
        return math.inf
    moment = run.tested_at.timestamp()
    return moment if moment % _DAY_SECONDS else moment + _DAY_SECONDS - 0.001


def _order(run: Run, *, is_bad: bool) -> tuple[float, bool]:
    """Where the dates leave the order open, the worse run is the later."""
    if is_bad:
        return latest_moment(run), True
    return run.tested_at.timestamp() if run.tested_at else -math.inf, False


def standing(runs: Iterable[Run]) -> list[Run]:
    """Latest first, without the failures that a later pass at least as large has answered."""
    kept = []
    longest: dict[int, int] = {}  # the longest context that passed later, for each batch
    for run in sorted(runs, key=lambda run: _order(run, is_bad=run.failed), reverse=True):
        context, batch = run.workload
        if run.passed:
            longest[batch] = max(context, longest.get(batch, 0))
        elif any(size >= batch and length >= context for size, length in longest.items()):
            continue
        kept.append(run)
    return sorted(kept, key=lambda run: _order(run, is_bad=not run.clean_pass), reverse=True)


def speaker(runs: list[Run], published: Run | None, asked: Workload, to_cover: Workload) -> Run | None:
    """Of the `standing` runs, the one that answers. None leaves it to the published row, or else to an estimate."""
    for run in runs:
        if run.failed and asked.covers(run.workload):
            return run
    passes = [run for run in runs if run.passed]
    for run in passes:
        if run.workload.covers(to_cover):
            return run
    if not passes:
        return None
    # A smaller pass says no more than the published run, except that a larger workload clears no doubt.
    if published and published.ran and (published.failed or passes[0].clean_pass):
        return None
    return passes[0]
