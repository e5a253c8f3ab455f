"""Making a whole model of a LoRA adapter and its base."""

import re
import shutil
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.loading import load_weights
from trainium_support.domain.recipes.scripts.settings import LOADER


def merged_model(adapter: Path, base: Path) -> Any:
    from peft import PeftConfig, PeftModel, load_peft_weights

    if not (adapter / "adapter_config.json").is_file() or not any(adapter.glob("adapter_model.*")):
        raise ValueError(
            f"An adapter needs adapter_config.json and adapter_model.safetensors, and {adapter} lacks one."
        )
    replaced = set(getattr(PeftConfig.from_pretrained(adapter), "modules_to_save", None) or ())
    model = load_weights(base, is_needed=lambda name: not replaced & set(name.split(".")))
    table = next(name for name, module in model.named_modules() if module is model.get_input_embeddings())
    for name, weight in load_peft_weights(str(adapter), device="cpu").items():
        if re.search(rf"\.({table}|lm_head)(\.base_layer)?\.weight$", name):  # training may have added tokens
            model.resize_token_embeddings(len(weight), mean_resizing=False)
    # peft would go on without them. Other unexpected keys do no harm: it saves a replaced head twice.
    warnings.filterwarnings("error", ".*(missing adapter keys|unexpected adapter keys.*(lora_|_scale))")
    return PeftModel.from_pretrained(model, adapter, torch_device="cpu").merge_and_unload(safe_merge=True)


def save_merged(adapter: Path, base: Path, merged: Path, hub_id: str) -> str | None:
    """Saves a whole model. Returns what went wrong as text, since not every error can leave its process."""

    def source(*patterns: str) -> Path:
        return adapter if any(file for pattern in patterns for file in adapter.glob(pattern)) else base

    try:
        from transformers import AutoProcessor, AutoTokenizer, GenerationConfig

        model = merged_model(adapter, base)
        model.generation_config = GenerationConfig()  # Transformers refuses to save some settings that it loads
        model.save_pretrained(merged)
        (merged / "generation_config.json").unlink(missing_ok=True)
        for settings in source("generation_config.json").glob("generation_config.json"):
            shutil.copyfile(settings, merged / settings.name)
        if "Image" in LOADER:
            processor = AutoProcessor.from_pretrained(source("*processor_config.json"), trust_remote_code=False)
            processor.save_pretrained(merged)
        if hub_id:  # Transformers corrects some tokenizers' class by their Hub id
            model.config.name_or_path = hub_id
        words = source("tokenizer.*", "vocab.*", "*.model")
        AutoTokenizer.from_pretrained(words, config=model.config, trust_remote_code=False).save_pretrained(merged)
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:1000]  # it may list every layer
    return None


def merge_adapter(adapter: Path, base: Path, merged: Path, hub_id: str) -> Path:
    """The model is a LoRA adapter, which peft merges with its base in a temporary folder (see TMPDIR)."""
    if not find_spec("peft"):
        raise RuntimeError("peft is not installed, and it is needed to merge the adapter. Install it with pip.")
    print(f"Merging the adapter with its base in {merged}, which is deleted afterwards.", flush=True)
    with ProcessPoolExecutor(1) as process:  # which gives its memory back before the cores start
        if error := process.submit(save_merged, adapter, base, merged, hub_id).result():
            raise ValueError(f"The adapter could not be merged with its base. {error}")
    return merged
