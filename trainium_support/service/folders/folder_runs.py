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
    # The files are compared wherever they were run, since the instance has its own copy under a path of its own.
    by_files = any(run.text("files_sha256") for run in runs)
    weights = weights_fingerprint(folder) if by_files or any(run.text("weights_sha256") for run in runs) else ""
    files = files_fingerprint(folder, weights, base) if by_files else ""
    changed_at = _last_change([folder, base] if isinstance(base, Path) else [folder]) if runs else 0
    found, stale = [], []
    for run in runs:
        is_here = os.path.realpath(os.path.expanduser(run.model_id)) == str(folder)  # noqa: PTH111 - it never raises
        if recorded := run.text("files_sha256"):
            counts, why = recorded == files, "its files or its base have" if base else "its files have"
        elif recorded := run.text("weights_sha256"):
            counts, why = recorded == weights, "its weights have"
        else:  # a row that was typed by hand has only its date to go by
            counts, why = is_here and bool(run.tested_at) and changed_at <= latest_moment(run), "its files may have"
        if _had_another_base(run, base):
            counts, why = False, "its base has"
        if counts:
            found.append(run)
        elif is_here or run.text("weights_sha256") == weights:
            stale.append((run, why))
    if found or not stale:
        return found, []
    run, why = max(stale, key=lambda each: each[0].precedence)
    return [], [f"Your own run of this folder on {day(run.tested_at)} does not count, because {why} changed since."]


def _had_another_base(run: Run, base: Path | str | None) -> bool:
    """Only ids tell, since a folder may have moved."""
    then = run.text("base") or ""
    return isinstance(base, str) and ids.is_valid(then) and ids.key_of(then) != ids.key_of(base)


def _last_change(folders: list[Path]) -> float:
    files = (folder / name for folder in folders for name in (*weight_files(folder), *settings_files(folder)))
    return max((file.stat().st_mtime for file in files if file.exists()), default=0)
