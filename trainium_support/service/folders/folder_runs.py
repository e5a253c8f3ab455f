"""Which of a team's own runs were of a folder, as its weights are now."""

import os
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from trainium_support.domain.dataset import Run, Stack
from trainium_support.domain.recipes.scripts.fingerprint import weights_fingerprint
from trainium_support.domain.words import day


def runs_of(folder: Path, runs: Sequence[Run]) -> tuple[dict[Stack, Run], list[str]]:
    """The latest on each stack, and a note if a run under this path does not count."""
    # The weights are compared wherever they were run, since the instance has its own copy under a path of its own.
    fingerprint = weights_fingerprint(folder) if any(run.text("weights_sha256") for run in runs) else None
    found, notes = {}, []
    for run in sorted(runs, key=lambda run: run.precedence):
        is_here = os.path.realpath(os.path.expanduser(run.model_id)) == str(folder)  # noqa: PTH111 - it never raises
        recorded = run.text("weights_sha256")
        if recorded == fingerprint if recorded else is_here and _is_untouched_since(folder, run):
            found[run.stack] = run
        elif is_here:
            why = "have changed since" if recorded else "may have changed since"
            notes = [f"Your own run of this folder on {day(run.tested_at)} does not count, because its weights {why}."]
    return found, [] if found else notes


def _is_untouched_since(folder: Path, run: Run) -> bool:
    """A row that was typed by hand has only its date to go by. One with no time of day covers the whole day."""
    moment = run.tested_at
    if moment is None:
        return False
    if not (moment.hour or moment.minute or moment.second):
        moment += timedelta(days=1)
    weights = (*folder.glob("*.safetensors"), *folder.glob("*.bin"))
    return all(file.stat().st_mtime <= moment.timestamp() for file in weights if file.exists())
