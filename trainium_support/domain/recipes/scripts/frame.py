# mypy: ignore-errors
# ruff: noqa: F821 (later parts give these names; the tests lint each joined script)
"""STARTER SCRIPT, NEVER RUN ON TRAINIUM: a general script, written from AWS's published TorchNeuron example.

python3 run.py                      run the model on Trainium, and compare its output with the CPU's
python3 run.py --cpu                rehearse the same steps on any machine
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

MODEL = "distilbert/distilgpt2"  # a Hub id, or a folder that starts with / or ./
CORES = 1
LARGEST = None


def simulated(device):
    """Whether torch-neuronx only compiles. That needs no chip, and the model's output is a placeholder."""
    return device != "cpu" and os.environ.get("TORCH_NEURONX_COMPILE_ONLY", "0").lower() not in ("", "0", "false")


def local_folder(model):
    """None for a Hub id."""
    return Path(model).expanduser().resolve() if model.startswith(("/", ".", "~")) else None


def fetch(model, with_weights=True, option="--model"):
    """The folder with the model's files. They are downloaded once, before the ranks start."""
    if folder := local_folder(model):
        if not folder.is_dir():
            raise FileNotFoundError(f"There is no folder {folder}. Say where the model is with {option}.")
        return folder
    from huggingface_hub import hf_hub_download, snapshot_download

    if not with_weights:
        return Path(hf_hub_download(model, "config.json")).parent
    for weights in ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin"):
        wanted = [weights, "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
        folder = Path(snapshot_download(model, allow_patterns=wanted, ignore_patterns=SKIPPED))
        if any(folder.glob(weights)):
            break
    return folder


def check_loading(model, report, is_needed=lambda name: True):
    """Transformers fills a missing tensor with random numbers, drops one that it has no place for, and goes on."""
    from safetensors import safe_open

    if missing := sorted(filter(is_needed, report["missing_keys"])):
        raise ValueError(f"The weights are incomplete: {len(missing)} missing, such as {missing[0]}.")
    modules = dict(model.base_model.named_modules()) | dict(model.named_modules())
    spare = re.findall(r"\S+\.\d+\.(?=eh_proj)", " ".join(report["unexpected_keys"]))  # they predict further tokens
    if getattr(model.config, "num_nextn_predict_layers", 0):
        spare.append(f"{model.base_model_prefix}.layers.{model.config.num_hidden_layers}.")
    for name in sorted(report["unexpected_keys"]):
        owner = name if name.split(".")[0] in modules else name.removeprefix(f"{model.base_model_prefix}.")
        while owner not in modules:
            owner = owner.rpartition(".")[0]
        # A spare head or an old buffer does no harm. A part of a layer does, and so does a weight's scale or bias.
        in_layer = name.endswith("weight") and re.search(r"\.\d+\.", name)
        of_weight = list(modules[owner].parameters(recurse=False)) and not name.endswith("inv_freq")
        is_inside = modules[owner] not in (model, model.base_model) and not name.startswith(tuple(spare))
        if is_inside and (in_layer or of_weight):
            raise ValueError(f"Loading dropped {name}, so this is not the model that was saved. Check its config.json.")
    folder = Path(model.name_or_path)
    if "quantization_config" not in (folder / "config.json").read_text("utf-8"):  # then it only casts them
        for weights in (safe_open(file, "pt") for file in folder.glob("model*.safetensors")):
            for name in weights.keys():  # noqa: SIM118 (it is no dict)
                if name.endswith("weight") and weights.get_slice(name).get_dtype() not in ("BF16", "F16", "F32", "F64"):
                    raise ValueError(f"{name} is quantized, but config.json does not say how. Save the model in bf16.")


def add_model_arguments(parser):
    parser.add_argument("--model", default=MODEL, help="where the model is, if it has moved")


def model_folder(args, scratch):
    """The folder to load. `scratch` is an empty one that lasts as long as the run."""
    return fetch(args.model, with_weights=not args.dry_run)


def run_rank():
    """One process for each core. It leaves its result, or its error, for the process that started it."""
    scratch = Path(os.environ["RUN_OUTCOME"])
    folder, device, args = json.loads(os.environ["RUN_JOB"])
    try:
        result = run_model(Path(folder), device, argparse.Namespace(**args))
    except Exception as error:
        if not (scratch / "error").exists():  # the first is the cause; the other ranks only lose touch
            (scratch / "error").write_text(f"{type(error).__name__}: {error}", "utf-8")
        raise
    if os.environ.get("RANK", "0") == "0":
        (scratch / "result").write_text(json.dumps(result), "utf-8")


def run_ranks(folder, device, args, scratch):
    ranks = args.ranks
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    job = {"RUN_JOB": json.dumps([str(folder), device, vars(args)]), "RUN_OUTCOME": str(scratch)}
    job |= {"NEURON_LOGICAL_NC_CONFIG": "2", "RANK": "0", "WORLD_SIZE": "1"}  # torchrun resets the last two
    job |= {"TORCHDYNAMO_SUPPRESS_ERRORS": ""}  # any value, even 0, would hide a failed compile
    job |= {"HF_DEACTIVATE_ASYNC_LOAD": "1"} if ranks > 1 else {}  # as in the published recipe
    command = [sys.executable, *(torchrun if ranks > 1 else []), __file__]
    if code := subprocess.run(command, env=os.environ | job).returncode:
        error = scratch / "error"
        stopped = f"A process stopped with code {code}. If nothing above says why, it may have run out of memory."
        raise RuntimeError(error.read_text("utf-8") if error.exists() else stopped)
    return json.loads((scratch / "result").read_text("utf-8"))


def count(name, text):
    found = re.fullmatch(r"(\d{1,3}(?:,\d{3})+|\d{1,12})([km]?)", text.strip().lower())
    number = int(found[1].replace(",", "")) * {"": 1, "k": 2**10, "m": 2**20}[found[2]] if found else 0
    if not 1 <= number <= LARGEST[name]:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {LARGEST[name]:,}, not {text[:40]!r}")
    return number


def add_count(parser, name, default, meaning):
    about = f"{meaning} (default: {default})"
    parser.add_argument(f"--{name}", type=partial(count, name), default=default, metavar="N", help=about)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.set_defaults(ranks=CORES, dry_run=None)
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU")
    parser.add_argument("--record", metavar="FILE", help="add the outcome of a run on Trainium to a JSON Lines file")
    add_model_arguments(parser)
    add_arguments(parser)
    return parser.parse_args()


def about_output(match):
    if not match:
        return "The output was not checked, because the model is split across cores. Read it yourself."
    return {
        "Y": "The output matches the CPU's.",
        "~": f"The output matches the CPU's but for rounding: {match[2:]}.",
        "?": f"The output was not checked: {match[2:]}.",
    }[match[0]]


def main():
    args = arguments()
    print(__doc__.splitlines()[0], flush=True)
    device = "cpu" if args.cpu or args.dry_run else "neuron"
    on_chip = device == "neuron" and not simulated(device)
    unit = "CPU rank" if args.cpu else "Trainium core" if on_chip else "simulated core"
    where = f"{args.ranks} {'rank' if args.dry_run else unit}{'s' if args.ranks > 1 else ''}"
    where += " of a dry run" if args.dry_run else ""
    record = match = error = None
    try:
        if device == "neuron" and not importlib.util.find_spec("torch_neuronx"):
            raise RuntimeError("torch-neuronx is not installed. To rehearse without Trainium, add --cpu.")
        if on_chip and args.record is not None:
            record = start_record(args)
        with tempfile.TemporaryDirectory() as scratch:
            folder = model_folder(args, Path(scratch))
            if args.dry_run:
                result = args.dry_run(folder, args)
            else:
                result, match = run_ranks(folder, device, args, Path(scratch))
        if match and match.startswith("N"):
            raise ValueError(f"The output differs from the CPU's: {match[2:].removesuffix('.')}.")
    except Exception as problem:
        error = " ".join(str(problem).split()) or type(problem).__name__
    if record:
        record(error, match)
    elif args.record is not None:
        print("Nothing was recorded, because nothing ran on Trainium.")
    if error:
        print(f"FAILED on {where}: {error}")
        return 1
    if on_chip:
        print(about_output(match))
    elif args.cpu and not args.dry_run:
        print(REHEARSAL)
    print(f"OK on {where}: {'it compiled, but nothing ran on a chip.' if simulated(device) else result}")
    return 0


if __name__ == "__main__":
    sys.exit(run_rank() if "RUN_OUTCOME" in os.environ else main())
