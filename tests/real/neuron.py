"""Runs a script's Trainium path on the stand-in backend in standin/torch_neuronx."""

import atexit
import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.real.downloads import HERE, VENV, environment, python
from tests.support.scripts import script_of
from trainium_support.domain.dataset import kinds
from trainium_support.domain.estimates import releases
from trainium_support.service.folders.local_model import read_folder

VERSION = "5.24.0"


class Outcome(NamedTuple):
    code: int
    lines: list[str]
    events: list[dict]

    def seen(self, event):
        """What the backend reported: "start", "compile", "graph", "synchronize" or "init_…"."""
        return [details for details in self.events if details["event"] == event]


def script_for_folder(folder, cores):
    """With the load class and the sharding that the reader and the table give."""
    model = read_folder(str(folder))
    sharding = releases.support(VERSION, model.facts.model_type).sharding
    kind = kinds.TEXT if model.facts.task == "text-generation" else kinds.IMAGE_AND_TEXT
    return script_of(str(model.path), kind, cores=cores, sharding=sharding)


@cache
def _warm_process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    process = subprocess.Popen([VENV / "bin" / "python", HERE / "warm.py"], env=environment(), **pipes)
    atexit.register(process.communicate)
    return process


def _run_warm(folder, options, variables):
    process = _warm_process()
    print(json.dumps([folder, variables, options], default=str), file=process.stdin)
    code = int(process.stdout.readline())
    return subprocess.CompletedProcess(options, code, *((folder / name).read_text() for name in ("stdout", "stderr")))


def run_on_neuron(script, *options, online=False, variables=None, warm=False, **faults):
    """The faults, counting from 1: `failing_graph=N` fails to compile with NCC_EBVF030; the output is wrong from
    compiled call `wrong_from=N` on; `rounding=True` tips near-ties; the host has only `host_bytes=N` free; the chip is
    `chip=NAME`. Each graph is said to take 1.5 s to compile, and the peak of memory to be 2.5 GB.

    `warm` saves the imports and torchrun, where the launch is not what is tested. It is offline."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "run.py").write_text(script, "utf-8")
        (folder / "faults.json").write_text(json.dumps(faults), "utf-8")
        (folder / "events.jsonl").touch()
        variables = {"PYTHONPATH": str(HERE / "standin"), "STANDIN_NEURON": name} | (variables or {})
        if warm:
            done = _run_warm(folder, options, variables)
        else:
            done = python("run.py", *options, cwd=folder, online=online, variables=variables)
        print(done.stdout, done.stderr)  # shown if the test fails
        events = (folder / "events.jsonl").read_text("utf-8").splitlines()
    return Outcome(done.returncode, done.stdout.splitlines(), [json.loads(event) for event in events])
