# mypy: ignore-errors
"""The model is a LoRA adapter, so it also needs peft. It is merged with its base in a temporary folder (see TMPDIR)."""

import importlib.util
import re
import shutil
import warnings
from concurrent.futures import ProcessPoolExecutor

from trainium_support.domain.recipes.scripts.frame import MODEL, check_loading, fetch
from trainium_support.domain.recipes.scripts.text import loader

BASE = None  # the model that the adapter was trained on: a Hub id, or a folder


def add_model_arguments(parser):
    parser.add_argument("--model", default=MODEL, help="where the adapter is, if it has moved")
    parser.add_argument("--base", default=BASE, help="where its base model is, if it has moved")


def merged_model(adapter, base):
    import torch
    from peft import PeftConfig, PeftModel, load_peft_weights

    if not (adapter / "adapter_config.json").is_file() or not any(adapter.glob("adapter_model.*")):
        raise ValueError(
            f"An adapter needs adapter_config.json and adapter_model.safetensors, and {adapter} lacks one."
        )
    options = {"dtype": torch.bfloat16, "output_loading_info": True, "trust_remote_code": False, "use_kernels": False}
    model, report = loader().from_pretrained(base, **options)
    replaced = set(getattr(PeftConfig.from_pretrained(adapter), "modules_to_save", None) or ())
    check_loading(model, report, lambda name: not replaced & set(name.split(".")))
    table = next(name for name, module in model.named_modules() if module is model.get_input_embeddings())
    for name, weight in load_peft_weights(str(adapter), device="cpu").items():
        if re.search(rf"\.({table}|lm_head)(\.base_layer)?\.weight$", name):  # training may have added tokens
            model.resize_token_embeddings(len(weight), mean_resizing=False)
    # peft would go on without them. Other unexpected keys do no harm: it saves a replaced head twice.
    warnings.filterwarnings("error", ".*(missing adapter keys|unexpected adapter keys.*(lora_|_scale))")
    return PeftModel.from_pretrained(model, adapter, torch_device="cpu").merge_and_unload(safe_merge=True)


def merge(adapter, base, merged):
    """Saves a whole model. Returns what went wrong as text, since not every error can leave its process."""

    def source(*patterns):
        return adapter if any(file for pattern in patterns for file in adapter.glob(pattern)) else base

    try:
        from transformers import AutoProcessor, AutoTokenizer, GenerationConfig

        model = merged_model(adapter, base)
        model.generation_config = GenerationConfig()  # Transformers refuses to save some settings that it loads
        model.save_pretrained(merged)
        (merged / "generation_config.json").unlink(missing_ok=True)
        for settings in source("generation_config.json").glob("generation_config.json"):
            shutil.copyfile(settings, merged / settings.name)
        readers = {AutoTokenizer: source("tokenizer.*", "vocab.*", "*.model")}
        if "Image" in loader().__name__:
            readers = {AutoProcessor: source("*processor_config.json")} | readers
        for reader, folder in readers.items():
            reader.from_pretrained(folder, trust_remote_code=False).save_pretrained(merged)
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:1000]  # it may list every layer


def model_folder(args, scratch):
    if args.dry_run:  # merging changes no layer's shape
        return fetch(args.base, with_weights=False, option="--base")
    if not importlib.util.find_spec("peft"):
        raise RuntimeError("peft is not installed, and it is needed to merge the adapter. Install it with pip.")
    adapter, base, merged = fetch(args.model), fetch(args.base, option="--base"), scratch / "merged"
    print(f"Merging the adapter with {args.base} in {merged}, which is deleted afterwards.", flush=True)
    with ProcessPoolExecutor(1) as process:  # which gives its memory back before the ranks start
        if error := process.submit(merge, adapter, base, merged).result():
            raise ValueError(f"The adapter could not be merged with its base. {error}")
    return merged
