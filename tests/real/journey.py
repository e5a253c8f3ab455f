"""A user's way with a folder: the `script` command, a rehearsal, and a recorded run that `check` counts."""

import json
import subprocess
import sys

from tests.real.downloads import HERE
from tests.real.neuron import run_on_neuron


def command(*arguments):
    line = [sys.executable, "-m", "cli", *arguments, "--sample"]
    return subprocess.run(line, cwd=HERE.parents[1], capture_output=True, encoding="utf-8")


def write_script(model, folder):
    done = command("script", model, "-o", folder / "run.py")
    assert done.returncode == 0, done.stderr
    return (folder / "run.py").read_text("utf-8")


def rehearse(script, *options):
    return run_on_neuron(script, "--cpu", *options, warm=True)[:2]


def counted_run(model, script, folder, *options):
    """The lines and the record of a run on the stand-in chip, which turns `check` to a pass."""
    runs = folder / "runs.jsonl"
    outcome = run_on_neuron(script, "--record", runs, *options, warm=True)
    row = json.loads(runs.read_text("utf-8"))
    assert (outcome.code, row["result"], row["cpu_match"]) == (0, "PASS", "Y")
    versions = ["--library", row["library"], "--library-version", row["library_version"]]
    checked = command("check", model, "--runs", runs, *versions)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    return outcome.lines, row
