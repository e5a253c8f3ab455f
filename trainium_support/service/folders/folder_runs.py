"""Which of a team's own runs were of a folder, as its files are now."""

import os
from collections.abc import Sequence
from pathlib import Path

from trainium_support.domain import ids
from trainium_support.domain.dataset import Run
from trainium_support.domain.dataset.own import latest_moment
from trainium_support.domain.recipes.scripts.fingerprint import (
    files_fingerprint,
    settings_files,
    weight_files,
    weights_fingerprint,
)
from trainium_support.domain.words import day


def runs_of(folder: Path, base: Path | str | None, runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """Those that count, and a note if one has stopped counting. `base` is an adapter's: a folder, or a Hub id."""
    if not runs:
        return [], []
    # The files are compared wherever they were run, since the instance has its own copy under a path of its own.
    by_files = any(run.text("files_sha256") for run in runs)
    weights = weights_fingerprint(folder) if by_files or any(run.text("weights_sha256") for run in runs) else ""
    files = files_fingerprint(folder, weights, base) if by_files else ""
    changed_at = max(_last_change(each) for each in (folder, base) if isinstance(each, Path))
    found, stale = [], []
    for run in runs:
        is_here = os.path.realpath(os.path.expanduser(run.model_id)) == str(folder)  # noqa: PTH111 - it never raises
        if recorded := run.text("files_sha256"):
            counts, why = recorded == files, "its files or its base have" if base else "its files have"
        elif recorded := run.text("weights_sha256"):
            counts, why = recorded == weights, "its weights have"
        else:  # a row that was typed by hand has only its date to go by
            counts, why = is_here and bool(run.tested_at) and changed_at <= latest_moment(run), "its files may have"
        then = run.text("base") or ""  # only ids tell, since a folder may have moved
        if isinstance(base, str) and ids.is_valid(then) and ids.key_of(then) != ids.key_of(base):
            counts, why = False, "its base has"
        if counts:
            found.append(run)
        elif is_here or run.text("weights_sha256") == weights:
            stale.append((run, why))
    if found or not stale:
        return found, []
    run, why = max(stale, key=lambda each: each[0].precedence)
    return [], [f"Your own run of this folder on {day(run.tested_at)} does not count, because {why} changed since."]


def _last_change(folder: Path) -> float:
    names = (*weight_files(folder), *settings_files(folder))
    return max(((folder / name).stat().st_mtime for name in names), default=0)
