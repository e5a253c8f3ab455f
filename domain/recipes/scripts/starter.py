#!/usr/bin/env python3
# mypy: ignore-errors
"""STARTER SCRIPT, NEVER RUN ON TRAINIUM: written from the published TorchNeuron recipe, and tested only on a CPU.

    python3 run.py                      load the model on Trainium and generate a few words
    python3 run.py --cpu [--ranks N]    rehearse the same steps on any machine
    python3 run.py --dry-run            split it with no weights, and measure one core's memory

It needs torch, transformers and accelerate. Image models also need pillow, and some need torchvision.
It only reads the model's files, and exits 0 only if the model generated text (or, with no chip, compiled).
A dry run reads only config.json, and exits 0 only if a forward pass ran and the figures fit.
"""

import argparse
import importlib.util
import inspect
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
IMAGES = False  # whether the model takes a picture with its prompt
SHARDING = "none"  # "tensor", "expert", "none", or "unknown" to go by the model's configuration
CONTEXT = None  # how many tokens the cache holds for each prompt
BATCH = None  # how many prompts run at once
CORE_BYTES = None  # all the memory of one core
USABLE_SHARE = None  # of that, for the weights and the cache

LARGEST = None
NEW_TOKENS = 20
CHUNK = 512  # prompts are padded to a multiple of this, because each new shape is compiled again
NO_CHUNKS = ("falcon", "mimo_v2_flash", "minimax", "openai-gpt", "recurrent_gemma")  # Transformers fails on theirs
REHEARSAL = (
    "A rehearsal proves that the model loads, splits across the ranks, takes its prompt and generates text. "
    "It cannot show that the model compiles, fits in a core's memory, or gives the right output on Trainium."
)
DRY_RUN = (
    "A dry run shows that the model splits across the ranks, and what its weights and cache take on one core. "
    "It cannot show that the weights load, that the model compiles, or how much more memory a run takes on Trainium."
)


def simulated(device):
    """Whether torch-neuronx only compiles. That needs no chip, and the model's output is a placeholder."""
    return device != "cpu" and os.environ.get("TORCH_NEURONX_COMPILE_ONLY", "0").lower() not in ("", "0", "false")


def fetch(model, with_weights=True):
    """The folder with the model's files. They are downloaded once, before the ranks start."""
    if model.startswith(("/", ".", "~")):
        folder = Path(model).expanduser().resolve()
        if not folder.is_dir():
            raise FileNotFoundError(f"There is no folder {folder}. Say where the model is with --model.")
        return folder
    from huggingface_hub import hf_hub_download, snapshot_download

    if not with_weights:
        return Path(hf_hub_download(model, "config.json")).parent
    for weights in ("*.safetensors", "pytorch_model*.bin"):
        wanted = [weights, "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
        folder = Path(snapshot_download(model, allow_patterns=wanted, ignore_patterns=["*/*", "consolidated*"]))
        if any(folder.glob(weights)):
            break
    return folder


def split(config, ranks):
    """How Transformers is to share the model between the ranks."""
    from transformers.distributed import DistributedConfig

    sharding, text = SHARDING, config.get_text_config()
    plan, heads = text.base_model_tp_plan or {}, text.to_dict().get("num_key_value_heads")
    if sharding == "unknown":  # only a layer's key has a *
        sharding = "tensor" if any("*" in key for key in plan) else "expert" if text.base_model_ep_plan else "none"
    if sharding == "none" and not plan:
        raise ValueError(f"Transformers has no plan to split this model's layers. Use one rank, not {ranks}.")
    if plan.get("layers.*.self_attn.k_proj") == "colwise" and isinstance(heads, int) and heads % ranks:
        raise ValueError(f"{ranks} ranks cannot share {heads} key-value heads. Use a number that divides {heads}.")
    return DistributedConfig(tp_size=ranks, ep_size=ranks if sharding == "expert" else 1)


def load(folder, device, ranks):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    options = {"dtype": torch.bfloat16, "output_loading_info": True}
    options |= {"trust_remote_code": False, "use_kernels": False}  # both would run code from the Hub
    if ranks > 1:
        options["distributed_config"] = split(AutoConfig.from_pretrained(folder, trust_remote_code=False), ranks)
        torch.distributed.init_process_group("gloo" if device == "cpu" else device)
        options["device_mesh"] = torch.distributed.init_device_mesh(device, (ranks,))
    loader = AutoModelForImageTextToText if IMAGES else AutoModelForCausalLM
    model, report = loader.from_pretrained(folder, **options)
    if missing := sorted(report["missing_keys"]):  # Transformers fills these with random numbers, and goes on
        raise ValueError(f"The weights are incomplete: {len(missing)} missing, such as {missing[0]}.")
    return model if ranks > 1 else model.to(device)


def prompt(folder, batch, chunk):
    """The tokenizer and the model's inputs."""
    from transformers import AutoProcessor, AutoTokenizer

    reader = (AutoProcessor if IMAGES else AutoTokenizer).from_pretrained(folder, trust_remote_code=False)
    tokenizer = reader.tokenizer if IMAGES else reader
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    options = {"padding": True, "padding_side": "left", "pad_to_multiple_of": chunk, "return_tensors": "pt"}
    text, question = "The capital of France is", "What is the capital of France?"
    if IMAGES:
        from PIL import Image

        options["images"] = [[Image.new("RGB", (224, 224), "red")]] * batch
        text = f"{getattr(reader, 'image_token', '')}The colour of this picture is"
        question = [{"type": "image"}, {"type": "text", "text": "What colour is this picture?"}]
    if reader.chat_template:
        chat = [{"role": "user", "content": question}]
        text = reader.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        options["add_special_tokens"] = False  # the template has added them
    if not tokenizer.encode(text, add_special_tokens=False):  # without its files, a tokenizer loads empty
        raise ValueError("The tokenizer is missing. Save it beside the weights.")
    return tokenizer, reader(text=[text] * batch, **options)


def takes_chunks(model):
    """Whether the prompt can be read in compiled chunks. It is decided first, so that any later error is a failure."""
    config = model.config.get_text_config()
    # Some releases drop the picture from a chunk. Mamba and RWKV have no attention heads to size a chunk's cache by.
    return not IMAGES and hasattr(config, "num_attention_heads") and config.model_type not in NO_CHUNKS


def generate(folder, device, ranks, context, batch):
    import torch
    from transformers import CompileConfig

    if device == "cpu":
        # Transformers would otherwise put the ranks on whichever accelerator this machine has.
        torch._C._get_accelerator = lambda *_: torch.device("cpu")
        compiling = {"disable_compile": True}
    else:
        import torch_neuronx  # noqa: F401 (it adds the device to torch)

        compiling = {"compile_config": CompileConfig(backend=device, fullgraph=False, dynamic=False, mode="default")}
    chunk = min(CHUNK, max(context // 2, 1))  # a short context must leave room for the new tokens
    tokenizer, inputs = prompt(folder, batch, chunk)
    if (needed := inputs["input_ids"].shape[1] + NEW_TOKENS - 1) > context:
        print(f"The prompt and its answer do not fit in {context:,} tokens, so the cache holds {needed:,}.")
    model = load(folder, device, ranks)
    # Transformers moves the token ids to the device, but not the pixels. Whole numbers, such as a grid, stay here.
    floats = [name for name, value in inputs.items() if torch.is_tensor(value) and value.is_floating_point()]
    inputs.update({name: inputs[name].to(model.device) for name in floats})
    options = {**inputs, **compiling, "do_sample": False, "num_beams": 1, "max_new_tokens": NEW_TOKENS}
    options |= {"use_cache": True, "cache_implementation": "static", "max_cache_len": context}
    options |= {"pad_token_id": tokenizer.pad_token_id, "output_logits": True, "return_dict_in_generate": True}
    if takes_chunks(model):
        options["prefill_chunk_size"] = chunk
    else:
        print("This model cannot take its prompt in chunks, so the prompt is read whole and not compiled.")
    if simulated(device):  # a placeholder that reads as the end would leave the next tokens' graph uncompiled
        options["min_new_tokens"] = NEW_TOKENS
    output = model.generate(**options)
    if ranks > 1:
        torch.distributed.destroy_process_group()
    if simulated(device):
        return ""
    if any(logits.isnan().any() for logits in output.logits):
        raise ValueError("The model's output is not a number (NaN). Its weights may be damaged.")
    text = tokenizer.decode(output.sequences[0, -len(output.logits) :], skip_special_tokens=True)
    if not text.strip():
        raise ValueError("The model ran, but generated no text.")
    return text


def build_empty(folder, ranks):
    """The first rank's part of the model, with shapes but no numbers. The other ranks are only pretended."""
    import torch
    from torch.testing._internal.distributed.fake_pg import FakeStore
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
    from transformers.initialization import no_tie_weights

    torch._C._get_accelerator = lambda *_: torch.device("cpu")
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    loader = AutoModelForImageTextToText if IMAGES else AutoModelForCausalLM
    with torch.device("meta"), no_tie_weights():  # as in loading, weights are tied after they are split
        model = loader.from_config(config, dtype=torch.bfloat16, trust_remote_code=False)
    if ranks > 1:
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(ranks))
        torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=ranks)
        sharing, _, mesh = model.prepare_distribute_model(split(config, ranks))
        model = model.maybe_distribute_model(model, sharing, mesh)
    model.tie_weights()
    return model.eval()


def fill_cache(model, ranks, context, batch):
    """Runs a few tokens, which gives each layer's cache its full size. Returns what each layer holds."""
    import torch
    from transformers import StaticCache

    cache = StaticCache(model.config, max_cache_len=context)
    takes = inspect.signature(model.forward).parameters  # the name depends on the model and the release
    name = next((name for name in ("cache", "cache_params") if name in takes), "past_key_values")
    tokens = torch.zeros(batch, min(context, 8), dtype=torch.long, device="meta")
    try:
        with torch.no_grad():
            model(input_ids=tokens, use_cache=True, **{name: cache})
    except Exception as error:
        if "meta" in str(error).lower():  # the device that has no numbers
            raise ValueError(f"This model's code needs real numbers, so only --cpu can try it. {error}") from error
        advice = " Its layers may not split this many ways: try fewer ranks." if ranks > 1 else ""
        raise ValueError(f"The forward pass failed ({type(error).__name__}: {error}).{advice}") from error
    return [vars(layer) for layer in cache.layers]


def size(holders, width=None):
    """The bytes in this rank's part of all the tensors, with numbers of their own width unless one is given."""
    from torch import is_tensor
    from torch.utils._pytree import tree_leaves

    parts = [getattr(leaf, "_local_tensor", leaf) for leaf in tree_leaves(holders) if is_tensor(leaf) and leaf.dim()]
    return sum(part.numel() * (width or part.element_size()) for part in parts)


def dry_run(folder, ranks, context, batch):
    model = build_empty(folder, ranks)
    weights = size([*model.parameters()], width=2)
    print(f"One core's weights: {weights:,} bytes in bf16", flush=True)
    layers = fill_cache(model, ranks, context, batch)
    cache = size([(layer.get("keys"), layer.get("values")) for layer in layers])
    print(f"One core's cache: {cache:,} bytes, for {context:,} tokens and a batch of {batch:,}")
    total = size([*model.parameters(), layers])
    if rest := total - weights - cache:
        print(f"Also on that core: {rest:,} bytes, for other state (such as Mamba's) and weights kept in 32 bits")
    if not CORE_BYTES:
        raise ValueError("The forward pass ran, but the memory of this chip's cores is not known.")
    room = CORE_BYTES * USABLE_SHARE
    holds = f"one core would hold {total / 1e9:,.1f} GB of its {CORE_BYTES / 1e9:.1f} GB"
    if total > room:
        verdict = "It does not fit" if total > CORE_BYTES else "It is too tight to be sure"
        advice = "More ranks" if weights > room else "A shorter context, a smaller batch or more ranks"
        raise ValueError(f"{verdict}: {holds}, and {1 - USABLE_SHARE:.0%} must stay free. {advice} may help.")
    return f"{holds}, which fits. Nothing ran on a chip."


def run_rank():
    """One process for each core. It leaves its text, or its error, for the process that started it."""
    outcome = Path(os.environ["RUN_OUTCOME"])
    try:
        text = generate(*json.loads(os.environ["RUN_JOB"]))
    except Exception as error:
        if not (outcome / "error").exists():  # the first is the cause; the other ranks only lose touch
            (outcome / "error").write_text(f"{type(error).__name__}: {error}", "utf-8")
        raise
    if os.environ.get("RANK", "0") == "0":
        (outcome / "text").write_text(text, "utf-8")


def run_ranks(model, device, ranks, context, batch):
    if device == "neuron" and not importlib.util.find_spec("torch_neuronx"):
        raise RuntimeError("torch-neuronx is not installed. To rehearse without Trainium, add --cpu.")
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    with tempfile.TemporaryDirectory() as outcome:
        job = {"RUN_JOB": json.dumps([str(fetch(model)), device, ranks, context, batch]), "RUN_OUTCOME": outcome}
        job |= {"NEURON_LOGICAL_NC_CONFIG": "2", "RANK": "0", "WORLD_SIZE": "1"}  # torchrun resets the last two
        job |= {"TORCHDYNAMO_SUPPRESS_ERRORS": ""}  # any value, even 0, would hide a failed compile
        job |= {"HF_DEACTIVATE_ASYNC_LOAD": "1"} if ranks > 1 else {}  # as in the published recipe
        command = [sys.executable, *(torchrun if ranks > 1 else []), __file__]
        if code := subprocess.run(command, env=os.environ | job).returncode:
            error = Path(outcome, "error")
            stopped = f"A process stopped with code {code}. If nothing above says why, it may have run out of memory."
            raise RuntimeError(error.read_text("utf-8") if error.exists() else stopped)
        return Path(outcome, "text").read_text("utf-8")


def count(name, text):
    found = re.fullmatch(r"(\d{1,3}(?:,\d{3})+|\d{1,12})([km]?)", text.strip().lower())
    number = int(found[1].replace(",", "")) * {"": 1, "k": 2**10, "m": 2**20}[found[2]] if found else 0
    if not 1 <= number <= LARGEST[name]:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {LARGEST[name]:,}, not {text[:40]!r}")
    return number


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU")
    parser.add_argument("--dry-run", action="store_true", help="measure one core's memory, from config.json alone")
    parser.add_argument("--model", default=MODEL, help="where the model is, if it has moved")
    for name, default, meaning in (
        ("ranks", CORES, "processes to use, one for each core"),
        ("context", CONTEXT, "tokens that the cache holds for each prompt, such as 32768 or 32k"),
        ("batch", BATCH, "prompts to run at once"),
    ):
        about = f"{meaning} (default: {default})"
        parser.add_argument(f"--{name}", type=partial(count, name), default=default, metavar="N", help=about)
    return parser.parse_args()


def main():
    args = arguments()
    print(__doc__.splitlines()[0], flush=True)
    device, shapes = "cpu" if args.cpu else "neuron", (args.ranks, args.context, args.batch)
    unit = "CPU rank" if args.cpu else "simulated core" if simulated(device) else "Trainium core"
    where = f"{args.ranks} {'rank' if args.dry_run else unit}{'s' if args.ranks > 1 else ''}"
    where += " of a dry run" if args.dry_run else ""
    try:
        if args.dry_run:
            result = dry_run(fetch(args.model, with_weights=False), *shapes)
        else:
            text = run_ranks(args.model, device, *shapes)
            result = f"generated {text!r}" if text else "it compiled, but nothing ran on a chip."
    except Exception as error:
        print(f"FAILED on {where}: {' '.join(str(error).split())}")
        return 1
    if args.dry_run or args.cpu:
        print(DRY_RUN if args.dry_run else REHEARSAL)
    print(f"OK on {where}: {result}")
    return 0


if __name__ == "__main__":
    sys.exit(run_rank() if "RUN_OUTCOME" in os.environ else main())
