"""Prints, as JSON, what the installed Transformers can do. Runs in that release's environment; torch is not needed."""

import importlib
import json
import sys

import transformers
from transformers import CONFIG_MAPPING, AutoConfig
from transformers.distributed.tensor_parallel import get_kv_heads_per_rank

# By its full name: without torch, the package hands out a placeholder for it.
modeling_auto = importlib.import_module("transformers.models.auto.modeling_auto")


def traits(tensor_plan, expert_plan):
    """The table's words for a pair of plans. Only a layer's key has a `*`."""
    splits_layers = any("*" in key for key in tensor_plan)
    words = ["tensor" if splits_layers else "expert" if expert_plan else "none"]
    if get_kv_heads_per_rank(tensor_plan, num_heads=3, tp_size=2) is None:
        words.append("heads")
    if expert_plan:
        words.append("experts")
    return words


def checkpoint_chooses_backbone(config):
    """As in llava, where the default language model's plan says nothing about a given checkpoint's."""
    text = config.get_text_config()
    chosen = [getattr(config, name, None) for name, kind in config.sub_configs.items() if kind is AutoConfig]
    if text is config:  # it may hide under another name, as in pi0
        return bool(chosen) and not config.base_model_tp_plan
    return any(part is text for part in chosen)


def traits_of(model_type):
    try:
        config = CONFIG_MAPPING[model_type]()
        text = config.get_text_config()
    except Exception:  # some need arguments or another package, and each says so in its own way
        return ["unknown"]
    if checkpoint_chooses_backbone(config):
        return ["unknown"]
    return traits(
        (config.base_model_tp_plan or {}) | (text.base_model_tp_plan or {}),
        (config.base_model_ep_plan or {}) | (text.base_model_ep_plan or {}),
    )


def describe(model_type):
    words = traits_of(model_type)
    for label, mapping in (
        ("text", modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES),
        ("image", modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES),
    ):
        names = mapping.get(model_type, ())
        words += [f"{label}={name}" for name in ([names] if isinstance(names, str) else names)]
    return " ".join(words)


def model_classes():
    """The exported classes of the modelling files, by file. Read from the lazy index, which imports none of them."""
    by_file = {}
    for name, module in transformers._class_to_module.items():
        is_model = not (name.islower() or name.isupper()) and not name.endswith("PreTrainedModel")
        if is_model and ".modeling_" in module and not module.endswith(".modeling_auto"):
            by_file.setdefault(module, []).append(name)
    return list(by_file.values())


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    types = {model_type: describe(model_type) for model_type in CONFIG_MAPPING}
    json.dump({"version": transformers.__version__, "types": types, "classes": model_classes()}, sys.stdout)
