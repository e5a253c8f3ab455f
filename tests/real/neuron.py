"""Runs a script's Trainium path on the stand-in backend in standin/torch_neuronx."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.real.downloads import HERE, python
from trainium_support.domain.dataset import kinds
from trainium_support.domain.estimates import releases
from trainium_support.domain.recipes import starter
from trainium_support.domain.workload import SHORT_PROMPT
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
    settings = {"cores": cores, "sharding": sharding, "target": "trn2", "workload": SHORT_PROMPT}
    return starter.script_for(kind, model=str(model.path), **settings)


def run_on_neuron(script, *options, online=False, variables=None, **faults):
    """The faults, counting from 1: `failing_graph=N` fails to compile with NCC_EBVF030; the output is wrong from
    compiled call `wrong_from=N` on; `rounding=True` tips near-ties; the host has only `host_bytes=N` free; the chip is
    `chip=NAME`. Each graph is said to take 1.5 s to compile, and the peak of memory to be 2.5 GB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "run.py").write_text(script, "utf-8")
        (folder / "faults.json").write_text(json.dumps(faults), "utf-8")
        (folder / "events.jsonl").touch()
        standin = {"PYTHONPATH": str(HERE / "standin"), "STANDIN_NEURON": name}
        done = python("run.py", *options, cwd=folder, online=online, variables=standin | (variables or {}))
        print(done.stdout, done.stderr)  # shown if the test fails
        events = (folder / "events.jsonl").read_text("utf-8").splitlines()
    return Outcome(done.returncode, done.stdout.splitlines(), [json.loads(event) for event in events])
