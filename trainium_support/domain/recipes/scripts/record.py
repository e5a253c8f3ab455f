"""Adding a run to a file, for `trainium-support check --runs`."""

import argparse
import fcntl
import json
import platform
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.fingerprint import files_fingerprint, weights_fingerprint
from trainium_support.domain.recipes.scripts.interface import Match
from trainium_support.domain.recipes.scripts.loading import local_folder
from trainium_support.domain.recipes.scripts.settings import LIBRARY, TARGET


def append_line(path: Path, line: str) -> None:
    """Adds to a JSON Lines file, and to no other kind. With an empty line, it only finds out whether it can."""
    wrong_kind = f"Runs are recorded as JSON Lines, which {path} is not. Name another file, such as runs.jsonl."
    if path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise ValueError(wrong_kind)
    try:
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # another run may be adding its own
            file.seek(0)
            held = file.read().removeprefix(b"\xef\xbb\xbf")
            if not re.match(rb'\s*(\{ *"|\Z)', held):
                raise ValueError(wrong_kind)
            if line:
                file.write((b"\n" if held and not held.endswith(b"\n") else b"") + line.encode() + b"\n")
    except OSError as error:
        raise ValueError(f"The run cannot be recorded in {path} ({error.strerror or error}).") from error


def installed(package: str) -> str | None:
    return next((found.version for found in distributions(name=package)), None)


def start_record(args: argparse.Namespace) -> Callable[[str | None, Match, dict[str, Any]], None]:
    """Looks at the file and the model before the run. Returns the function that records how it ended."""
    path, folder = Path(args.record).expanduser(), local_folder(args.model)
    append_line(path, "")
    row = {"model_id": str(folder or args.model), "result": None, "target": TARGET, "neuron_cores": args.ranks}
    row |= {"library": LIBRARY, "library_version": installed(LIBRARY)}
    for package in ("neuronx-cc", "transformers", "accelerate", "torch", "torch-neuronx", "nki"):
        row[package.replace("-", "_")] = installed(package)
    row["python"] = platform.python_version()
    base = args.base and (local_folder(args.base) or args.base)
    row |= {"context": args.context, "batch": args.batch, "base": base and str(base)}
    if folder and folder.is_dir():
        row["weights_sha256"] = weights_fingerprint(folder)
        row["files_sha256"] = files_fingerprint(folder, row["weights_sha256"], base)
    started = time.monotonic()

    def finish(error: str | None, match: Match, measured: dict[str, Any]) -> None:
        row.update(measured, result="FAIL" if error else "PASS", error=error)
        row.update(wall_s=round(time.monotonic() - started), tested_at=datetime.now(UTC).isoformat("T", "milliseconds"))
        row["cpu_match"] = None if error and match.mark == "?" else " ".join(match).strip()
        row["notes"] = "Run with the starter script."
        if match.mark == "?" and not error:
            row["notes"] += " The output was not checked."
        try:
            append_line(path, json.dumps(row))
        except ValueError as problem:
            print(f"{problem} Add this line to your runs yourself:\n{json.dumps(row)}")
        else:
            print(f"Recorded in {path}: {row['result']} on {row['target']}.")

    return finish
