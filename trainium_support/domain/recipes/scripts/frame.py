"""STARTER SCRIPT, NEVER RUN ON TRAINIUM: a general script, written from AWS's published TorchNeuron example.

python3 run.py                      run the model on Trainium, measure it, and compare its output with the CPU's
python3 run.py --cpu                rehearse the same steps on any machine
python3 run.py --record runs.jsonl  also add the outcome to a file, for `trainium-support check --runs`
python3 run.py --help               see how to give it your own inputs

It only reads the model's files. It exits 1 if the run fails, or if the output differs from the CPU's.
"""

import argparse
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.interface import Job, Match, Runner, on_chip, simulated
from trainium_support.domain.recipes.scripts.loading import fetch, local_folder
from trainium_support.domain.recipes.scripts.measuring import (
    ask_chip,
    chip_figures,
    chip_name,
    compare_with_cpu,
    counting_backend,
    print_figures,
    timed_runs,
)
from trainium_support.domain.recipes.scripts.record import start_record
from trainium_support.domain.recipes.scripts.settings import BASE, BATCH, CONTEXT, CORES, HUB_ID, MODEL, NEW_TOKENS

LARGEST: dict[str, int] = {}
REHEARSAL = (
    "A rehearsal proves that the model loads, takes its inputs and can be traced into graphs. "
    "It cannot show that they compile for Trainium, fit a core's memory, or give the right output there."
)
KIND: Any = None  # the class that runs this kind of model
PARTS: Any = ()  # what it is given beside its job
DOWNLOAD: Any = None  # the function that fetches it from the Hub
DRY_RUN: Callable[[Job], str] | None = None
MERGE: Callable[[Path, Path, Path, str], Path] | None = None


def report(scratch: Path, **found: Any) -> None:
    """Leaves word for the process that started this one, which has it even if this one is killed."""
    with (scratch / "reports").open("a", encoding="utf-8") as file:
        file.write(json.dumps(found) + "\n")


def run_on_core(job: Job, scratch: Path) -> None:
    import torch

    if job.device == "cpu":  # Transformers would otherwise use whichever accelerator this machine has
        torch._C._get_accelerator = lambda *_: torch.device("cpu")
    else:
        import torch_neuronx  # noqa: F401 (it adds the device to torch)
    is_chip = on_chip(job.device)
    if is_chip and (chip := ask_chip(chip_name)):
        report(scratch, target=chip)
    torch.set_grad_enabled(False)
    runner: Runner = KIND(job._replace(backend=counting_backend(job.device)), *PARTS)
    batches = runner.read()
    runner.load()
    outputs, figures = timed_runs(runner, batches, job)
    if job.cores > 1:
        torch.distributed.destroy_process_group()
    if os.environ["RANK"] != "0":
        return
    if simulated(job.device):
        report(scratch, result="it compiled, but nothing ran on a chip.")
        return
    if is_chip:
        figures |= chip_figures()
    lines = [line for batch, output in zip(batches, outputs, strict=True) for line in runner.show(batch, output)]
    if len(lines) > 1:
        print(*(f"{number}: {line}" for number, line in enumerate(lines, 1)), sep="\n")
        lines[0] += f" (the first of {len(lines):,} above)"
    print_figures(figures, is_chip)
    report(scratch, result=lines[0], **figures)
    if is_chip or job.cores > 1:
        del runner
        report(scratch, match=Match("?", "the CPU run was stopped, perhaps for lack of memory"))
        report(scratch, match=compare_with_cpu(lambda job: KIND(job, *PARTS), job, batches, outputs))


def core_main(scratch: Path) -> None:
    """One process for each core."""
    try:
        run_on_core(pickle.loads((scratch / "job").read_bytes()), scratch)
    except Exception as error:
        report(scratch, error=f"{type(error).__name__}: {error}")
        raise


def launch(job: Job, scratch: Path) -> dict[str, Any]:
    """All that the cores' processes reported."""
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launcher = [*torchrun, f"--nproc-per-node={job.cores}"] if job.cores > 1 else []
    variables = {
        "RUN_SCRATCH": str(scratch),
        "NEURON_LOGICAL_NC_CONFIG": "2",
        "PYTHONUNBUFFERED": "1",
        "RANK": "0",  # torchrun resets these two
        "WORLD_SIZE": "1",
        "TORCHDYNAMO_SUPPRESS_ERRORS": "",  # any value, even 0, would hide a failed compile
        "TORCHDYNAMO_DISABLE": "0",
        "TORCH_COMPILE_DISABLE": "0",
    }
    if job.cores > 1:
        variables["HF_DEACTIVATE_ASYNC_LOAD"] = "1"  # as in the published recipe
    (scratch / "job").write_bytes(pickle.dumps(job))
    (scratch / "reports").touch()
    code = subprocess.run([sys.executable, *launcher, __file__], env=os.environ | variables).returncode
    found: dict[str, Any] = {}
    for line in (scratch / "reports").read_text("utf-8").splitlines():
        if "error" not in found:  # the first is the cause; the other cores only lose touch
            found |= json.loads(line)
    if "result" not in found or (code and "match" not in found):
        stopped = f"A process stopped with code {code}. If nothing above says why, it may have run out of memory."
        found.setdefault("error", stopped)
    return found


def download_config(model: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, "config.json")).parent


def run_job(args: argparse.Namespace, device: str, scratch: Path) -> dict[str, Any]:
    if args.input is not None and not Path(args.input).is_file():
        raise FileNotFoundError(f"There is no file {args.input}. Check --input.")
    whole, option = (args.base, "--base") if MERGE else (args.model, "--model")  # merging changes no layer's shape
    hub_id = HUB_ID if local_folder(whole) else whole
    folder = fetch(whole, download_config if args.dry_run else DOWNLOAD, option)
    if MERGE and not args.dry_run:
        folder = MERGE(fetch(args.model, DOWNLOAD), folder, scratch / "merged", hub_id)
    counts = args.ranks, args.context, args.batch, args.new_tokens
    job = Job(folder, hub_id, device, *counts, args.prompt, args.input, args.output, args.prompt_name)
    return {"result": DRY_RUN(job)} if DRY_RUN and args.dry_run else launch(job, scratch)


def whole_number(name: str, text: str) -> int:
    found = re.fullmatch(r"(\d{1,3}(?:,\d{3})+|\d{1,12})([km]?)", text.strip().lower())
    number = int(found[1].replace(",", "")) * {"": 1, "k": 2**10, "m": 2**20}[found[2]] if found else 0
    if not 1 <= number <= LARGEST[name]:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {LARGEST[name]:,}, not {text[:40]!r}")
    return number


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU")
    parser.add_argument("--record", metavar="FILE", help="add the outcome of a run on Trainium to a JSON Lines file")
    parser.add_argument("--model", default=MODEL, help="where the model is, if it has moved")
    parser.set_defaults(dry_run=False, base=None)
    if DRY_RUN:
        parser.add_argument("--dry-run", action="store_true", help="measure one core's memory, from config.json alone")
    if MERGE:
        parser.add_argument("--base", default=BASE, help="where the adapter's base model is, if it has moved")
    flags = {
        "ranks": ("N", CORES, "cores to use, with one process for each"),
        "context": ("N", CONTEXT, "the most tokens for one input, with its answer, such as 32768 or 32k"),
        "batch": ("N", BATCH, "inputs to run at once"),
        "new-tokens": ("N", NEW_TOKENS, "the most tokens to generate for one input"),
        "prompt": ("TEXT", None, "your own input"),
        "input": ("FILE", None, "your own inputs: texts, one on each line, or a picture or a WAV file"),
        "prompt-name": ("NAME", None, "which of the model's own prompts goes before each text, such as query"),
        "output": ("FILE", None, "where to save the picture"),
    }
    for name, (shape, default, about) in flags.items():
        about += f" (default: {default})" if default else ""
        read = partial(whole_number, name) if default else str
        shown = about if name in KIND.flags else argparse.SUPPRESS
        parser.add_argument(f"--{name}", type=read, metavar=shape, help=shown)
    args = parser.parse_args()
    for name, (_, default, _) in flags.items():
        key = name.replace("-", "_")
        if (given := getattr(args, key)) is None:
            setattr(args, key, default)
        elif name not in KIND.flags:
            parser.error(f"this kind of model has no use for --{name}. Leave it out.")
        elif args.dry_run and name not in ("ranks", "context", "batch"):
            parser.error(f"a dry run has no use for --{name}. Leave it out.")
        elif not str(given).strip():
            parser.error(f"--{name} is empty.")
    return args


def main() -> int:
    args = arguments()
    print(str(__doc__).partition("\n")[0], flush=True)
    device = "cpu" if args.cpu or args.dry_run else "neuron"
    is_chip = on_chip(device)
    unit = "core" if args.dry_run else "CPU core" if args.cpu else "Trainium core" if is_chip else "simulated core"
    where = f"{args.ranks} {unit}{'s' if args.ranks > 1 else ''}{' of a dry run' if args.dry_run else ''}"
    record = None
    try:
        if device == "neuron" and not find_spec("torch_neuronx"):
            raise RuntimeError("torch-neuronx is not installed. To rehearse without Trainium, add --cpu.")
        if is_chip and args.record is not None:
            record = start_record(args)
        with tempfile.TemporaryDirectory() as scratch:
            found = run_job(args, device, Path(scratch))
    except Exception as problem:
        found = {"error": str(problem) or type(problem).__name__}
    result, error = found.pop("result", None), " ".join(found.pop("error", "").split()) or None
    match = Match(*found.pop("match", ("?", "")))
    if match.mark == "N":
        error = f"The output differs from the CPU's: {match.why.removesuffix('.')}."
    if record:
        record(error, match, found)
    elif args.record is not None:
        print("Nothing was recorded, because nothing ran on Trainium.")
    if error:
        print(f"FAILED on {where}: {error}")
        return 1
    if match.mark != "?":
        print(f"The output matches the CPU's{' but for rounding: ' + match.why if match.mark == '~' else ''}.")
    elif match.why:
        print(f"The output was not checked: {match.why}.")
    if args.cpu and not args.dry_run:
        print(REHEARSAL)
    print(f"OK on {where}: {result}")
    return 0


if __name__ == "__main__":
    if "RUN_SCRATCH" in os.environ:
        core_main(Path(os.environ["RUN_SCRATCH"]))
    else:
        sys.exit(main())
