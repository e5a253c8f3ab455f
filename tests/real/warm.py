"""Runs scripts in copies of one process that has already imported torch, which is most of a short run's time. The
cores' processes are copies too. Each line of the input is a request. Runs in .venv-real."""

import json
import os
import runpy
import socket
import subprocess
import sys
import traceback
from pathlib import Path

import torch
import transformers as tf


def start(variables, arguments):
    if child := os.fork():
        return child
    code = 0
    try:
        os.environ.update(variables)
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as stop:
        code = stop.code
    except BaseException:
        traceback.print_exc()
        code = 1
    sys.stdout.flush()
    os._exit(code)


def wait(children):
    return max(abs(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) for child in children)


def launch(command, run=subprocess.run, **options):
    """In place of subprocess.run, for a script that starts itself again, with or without torchrun."""
    if "RUN_SCRATCH" not in (env := options.get("env") or {}):
        return run(command, **options)
    cores = int(command[-2].removeprefix("--nproc-per-node=")) if len(command) > 2 else 1
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = {"WORLD_SIZE": str(cores), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    places = [{"RANK": str(core), "LOCAL_RANK": str(core)} for core in range(cores)]
    return subprocess.CompletedProcess(command, wait([start(env | group | place, command[-1:]) for place in places]))


if __name__ == "__main__":
    torch.compile(torch.sin, backend="eager")(torch.ones(1))
    tf.AutoProcessor, tf.AutoTokenizer, tf.LlamaForCausalLM  # noqa: B018 (they are imported on first use)
    sys.path.append(str(Path(__file__).parent / "standin"))
    subprocess.run = launch
    replies = os.fdopen(os.dup(1), "w")
    for line in sys.stdin:
        folder, variables, options = json.loads(line)
        os.chdir(folder)
        for number, name in enumerate(("stdout", "stderr"), 1):
            with Path(name).open("w") as file:
                os.dup2(file.fileno(), number)
        print(wait([start(variables, ["run.py", *options])]), file=replies, flush=True)
