"""Getting a model's files, and loading them without running any code from the Hub."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.settings import LOADER


def load_weights(
    folder: Path, loader: str = LOADER, is_needed: Callable[[str], bool] = lambda name: True, **options: Any
) -> Any:
    """In bf16, unless the options name a dtype. `is_needed` says which tensors may not be missing."""
    import transformers

    options = {"dtype": "bfloat16", "trust_remote_code": False, "use_kernels": False} | options  # no code from the Hub
    model, report = getattr(transformers, loader).from_pretrained(folder, output_loading_info=True, **options)
    check_loading(model, report, is_needed)
    return model


def settings_in(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.exists() else {}


def load_config(folder: Path) -> Any:
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_tokenizer(folder: Path, hub_id: str) -> Any:
    from transformers import AutoTokenizer

    config = load_config(folder)
    config.name_or_path = hub_id or folder  # Transformers corrects some tokenizers' class by their Hub id
    tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:  # without its files, it loads all but empty
        raise ValueError("The tokenizer is missing. Save it beside the weights.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def check_loading(model: Any, report: dict[str, Any], is_needed: Callable[[str], bool]) -> None:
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


def download_files(model: str) -> Path:
    """One copy of the weights, with the settings, the tokenizer and any sentence-transformers modules."""
    from huggingface_hub import snapshot_download

    for weights in ("*.safetensors", "*pytorch_model*.bin", "adapter_model.bin"):
        wanted = [weights, "*.json", "*.jinja", "*.txt", "*.model", "*.spm", "*.tiktoken"]
        copies = ["*/*", "consolidated*", "*.fp32*"]
        folder = Path(snapshot_download(model, allow_patterns=wanted, ignore_patterns=copies))
        if any(folder.glob(weights)):
            break
    if modules := [f"{module['path']}/*" for module in settings_in(folder / "modules.json") if module["path"]]:
        snapshot_download(model, allow_patterns=modules)
    return folder


def local_folder(model: str) -> Path | None:
    """None for a Hub id."""
    return Path(model).expanduser().resolve() if model.startswith(("/", ".", "~")) else None


def fetch(model: str, download: Callable[[str], Path], option: str = "--model") -> Path:
    """The folder with the model's files. They are downloaded once, before the cores start."""
    folder = local_folder(model)
    if folder and not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder}. Say where the model is with {option}.")
    return folder or download(model)
