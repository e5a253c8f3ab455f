"""Whether an adapter's tensors are whole, and fit its adapter_config.json and its base model."""

import re

from trainium_support.domain.words import plural
from trainium_support.service.folders.local_files import Json
from trainium_support.service.folders.local_tensors import Checkpoint, layers_in, saving_fault, shown
from trainium_support.service.folders.local_weights import Tensor, Tensors

_HALF = re.compile(r"(.*)\.lora_([AB])\.weight")
_RESAVE = "Save the adapter again with the PEFT model's save_pretrained."
_OTHER_BASE = (
    "It was trained on another base model: {}. "
    "Set base_model_name_or_path in adapter_config.json to the model that it was trained on."
)


def adapter_fault(tensors: Tensors, settings: Json) -> str | None:
    if fault := saving_fault(tensors):
        return fault
    if settings.get("peft_type") != "LORA":
        return None
    # A pattern gives some matrices another rank, and a bare parameter has one for each expert.
    has_one_rank = "r" in settings and not (settings.get("rank_pattern") or settings.get("target_parameters"))
    for name, (_, shape) in tensors.items():
        if ".lora_" in name and not name.startswith("base_model.model."):
            return f"peft would not load its tensor {name}, whose name must start with base_model.model. {_RESAVE}"
        if half := _HALF.fullmatch(name):
            other, rank = ("B", shape[0]) if half[2] == "A" else ("A", shape[1])
            if f"{half[1]}.lora_{other}.weight" not in tensors:
                return f"Its tensor {half[1]}.lora_{other}.weight is missing. {_RESAVE}"
            if has_one_rank and rank != settings["r"]:
                return f"Its tensor {name} has rank {rank:,}, which is not the r in adapter_config.json. {_RESAVE}"
    if "r" in settings and not any(_HALF.fullmatch(name) or ".lora_embedding_" in name for name in tensors):
        return f"It has no LoRA tensors under the names that peft loads. {_RESAVE}"
    return None


def base_fault(tensors: Tensors, settings: Json, base: Checkpoint) -> str | None:
    """For an adapter with no fault of its own. The base has no tensors where only its config.json is held."""
    _, layers = layers_in(_changes(tensors))
    if not layers or settings.get("layer_replication"):
        return None
    depth = max(layers) + 1
    if 0 < base.depth < depth or (depth < base.depth and _is_on_every_layer(settings, base)):
        return _OTHER_BASE.format(f"it has {plural(depth, 'layer')}, and this base has {base.depth:,}")
    for number, layer in layers.items():
        for name, (_, shape) in layer.items():
            own = base.layers.get(number, {}).get(f"{name}.weight")
            if own and sorted(own.shape) != sorted(shape):  # GPT-2 keeps its matrices the other way round
                return _OTHER_BASE.format(f"its {name} is {shown(shape)}, and this base's is {shown(own.shape)}")
            if not (own or base.allows(name, shape)):
                return _OTHER_BASE.format(f"its {name} is {shown(shape)}, which this base's config.json rules out")
    ours, theirs = ({name.split(".")[0] for layer in each.values() for name in layer} for each in (layers, base.layers))
    if theirs and not ours & theirs:
        return _OTHER_BASE.format(f"this base has no {min(layers[depth - 1])}")
    return None


def _changes(tensors: Tensors) -> Tensors:
    """The matrix that each pair multiplies out to, by the name of the module that it is added to."""
    changes = {}
    for name, first in tensors.items():
        if (half := _HALF.fullmatch(name)) and half[2] == "A" and (second := tensors.get(f"{half[1]}.lora_B.weight")):
            changes[half[1]] = Tensor(first.dtype, (second.shape[0], *first.shape[1:]))
    return changes


def _is_on_every_layer(settings: Json, base: Checkpoint) -> bool:
    """A list of plain names picks from every layer, unless the layers differ in kind."""
    targets, model = settings.get("target_modules"), base.model
    is_plain = isinstance(targets, list) and not re.search(r"\d\.", str(targets))
    is_narrowed = settings.get("layers_to_transform") is not None or settings.get("exclude_modules")
    if not (model and is_plain) or is_narrowed:
        return False
    return not (model.shape.state or "experts" in model.shape.terms or model.sizes.get("num_kv_shared_layers"))
