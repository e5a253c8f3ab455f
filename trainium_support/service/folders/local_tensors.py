"""Whether a checkpoint's tensors, by their names, shapes and types, are the model that its config.json describes.

Transformers renames and regroups tensors as it loads, and ignores spare ones. So the rules ask only for what every
spelling of a model has, and leave the rest to run.py, which sees what was really loaded.
"""

import math
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

from trainium_support.domain.dataset.facts import Config
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import reading, releases, shapes
from trainium_support.domain.estimates.reading import Reading
from trainium_support.service.folders.local_files import Tensor, Tensors

Layers = dict[int, Tensors]
"""By number. A tensor's name is what follows that number."""

_IN_LAYER = re.compile(r"(.*?)\.(\d{1,9})\.(.*)")
_WRAPPER = re.compile(r"^module\.|\b(?:_orig_mod|_(?:fsdp|checkpoint)_wrapped_module|_forward_module)\.")
_USUAL_NESTING = re.compile(
    r"\b(?:decoder|encoder|(?:language|text|bert)_model|transformer(?=\.layer$))\.|^(\w+\.)(?=\1)"
)
_OF_PEFT = re.compile(r"^base_model\.model\.|\.(?:base_layer|lora_[AB]|modules_to_save)\.")
_TABLE = re.compile(r"\b(?:embed_tokens|word_embeddings|wte|embed_in|shared)\.weight$")
_MATRIX = re.compile(r"(?:proj|lm_head|lora_[AB])\.weight$|flat_param|" + _TABLE.pattern)
_CLASSIFIER = re.compile(r"classif|score|logits")
_SCALE = re.compile(r"\.(?:weight_scale(?:_inv)?|scale_weight|SCB)$")
_BESIDE = re.compile(r"vis(?:ion|ual)|image|audio|qformer|\bmtp")  # parts with layers and widths of their own
_MODULES = {
    "self_attn.q_proj": "",  # some models double it, as a gate
    "self_attn.k_proj": "key_value",
    "self_attn.v_proj": "key_value",
    "self_attn.o_proj": "output",
    "self_attn.qkv_proj": "",
    "mlp.gate_proj": "dense",
    "mlp.up_proj": "dense",
    "mlp.down_proj": "dense",
}
"""One side of each is the hidden size. The other is a width of this term of the memory formula."""
_SPARE_ROWS = {"mllama": 8, "moshi": 1}  # their embeddings have tokens that their heads lack
_REPEAT_LAYERS = ("albert", "dory", "hrm_text")  # they count each pass through a layer
_FLOATS = ("BF16", "F16", "F32", "F64")
_UNWRAP = "Save the model inside the wrapper with save_pretrained. With Accelerate, unwrap_model gives it."
_GATHER = "Gather the whole model from all ranks, and save it again with save_pretrained."
_RESAVE = "Save the whole model again with save_pretrained, which also writes a config.json that matches."


class Stated(NamedTuple):
    """The language model that a config.json describes. None stands for a size that it does not give."""

    words: int | None
    width: int | None
    depth: int | None
    model: Reading | None
    """Where the memory formula covers it."""


def stated_in(config: dict[str, Any], tensors: Tensors) -> Stated:
    """Only of a known language model or a relative of BERT. In other types, the same words can mean other things."""
    version, kind = releases.versions()[-1], str(config.get("model_type"))
    rule, model, sizes = releases.rule(version, kind), None, {}
    if kind in _REPEAT_LAYERS or config.get("is_encoder_decoder"):
        return Stated(None, None, None, None)
    with suppress(BadInput, reading.UncoveredError):  # the plan says what is wrong with it
        if rule or any(name.endswith("embeddings.word_embeddings.weight") for name in tensors):
            sizes = reading.text_section(config, rule)
        if rule and rule.fields and reading.states_sizes(config, rule):
            reading.check(sizes, rule)
            model = reading.read(config, version, rule)
            sizes = model.sizes
    words, width, depth = (sizes.get(name) for name in ("vocab_size", "hidden_size", "num_hidden_layers"))
    return Stated(_size(words), _size(width), _size(depth), model)


def _size(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None


def layers_in(tensors: Tensors) -> tuple[str, Layers]:
    """The language model's list of layers, which is the largest that is not a tower's, and its name."""
    lists: dict[str, Layers] = defaultdict(lambda: defaultdict(dict))
    sizes: dict[str, int] = defaultdict(int)
    for name, tensor in tensors.items():
        if (found := _IN_LAYER.fullmatch(name)) and not _BESIDE.search(found[1]):
            lists[found[1]][int(found[2])][found[3]] = tensor
            sizes[found[1]] += math.prod(tensor.shape)
    largest = max(sizes, key=sizes.__getitem__, default="")
    return largest, dict(lists[largest])


def shown(tensor: Tensor) -> str:
    return " × ".join(f"{size:,}" for size in tensor.shape)


def saving_fault(tensors: Tensors) -> str | None:
    """What a trainer leaves behind, in a whole model and in an adapter alike."""
    for name, tensor in tensors.items():
        if wrapper := _WRAPPER.search(name):
            return f"Its tensors' names have a trainer's `{wrapper[0]}` in them, so they will not load. {_UNWRAP}"
        if _MATRIX.search(name) and len(tensor.shape) < 2:
            state = "empty" if 0 in tensor.shape else "flattened"
            return f"Its tensor {name} is {state}, as ZeRO-3 and FSDP leave one rank's part. {_GATHER}"
    return None


def model_fault(tensors: Tensors, config: dict[str, Any]) -> str | None:
    """The first reason that these tensors would not load, or would load as another model."""
    name = next(filter(_OF_PEFT.search, tensors), None)
    if name and not config.get("auto_map"):  # a model's own code can keep adapters in it
        return (
            f"It was saved with its adapter still attached, under names such as {name} that will not load. "
            "Call merge_and_unload, and save the model that it returns."
        )
    if fault := saving_fault(tensors):
        return fault
    if any(
        Config.model_validate(part).quantization_config for part in (config, *config.values()) if type(part) is dict
    ):
        return None  # its shapes are packed
    stated = stated_in(config, tensors)
    if fault := _type_fault(tensors) or _prefix_fault(tensors, stated, config):
        return fault
    mismatch = _table_fault(tensors, stated, config) or _depth_fault(tensors, stated, config)
    if stated.model and not mismatch:
        mismatch = _size_fault(tensors, stated.model)
    mismatch = mismatch or _end_fault(tensors, stated, config)
    return mismatch and f"Its weights do not match its config.json: {mismatch}. {_RESAVE}"


def _type_fault(tensors: Tensors) -> str | None:
    for name, tensor in tensors.items():
        is_weight = name.endswith(("weight", "proj", "proj_blocks"))  # masks and counters may be whole numbers
        if _SCALE.search(name) or (is_weight and tensor.dtype not in _FLOATS):
            return (
                f"Its weights are quantized ({name} is {tensor.dtype}), but config.json has no quantization_config, "
                "so they would load as other numbers. Save the model again in bf16, from before it was quantized."
            )
    return None


def _prefix_fault(tensors: Tensors, stated: Stated, config: dict[str, Any]) -> str | None:
    """A language model's layers are two names deep, as in `model.layers`. Any more is a wrapper's."""
    path, _ = layers_in(tensors)
    names = _USUAL_NESTING.sub("", path).split(".")
    if stated.depth and len(names) > 2 + ("text_config" in config):
        return f"Its layers are named {path}, with a wrapper's name in front, so they will not load. {_UNWRAP}"
    return None


def _table_fault(tensors: Tensors, stated: Stated, config: dict[str, Any]) -> str | None:
    spare = _SPARE_ROWS.get(str(config.get("model_type")), 0)
    widths = [stated.width, *(value for key, value in config.items() if re.search("embed.*_(size|dim)$", key))]
    for name, tensor in tensors.items():
        is_head = stated.model and name.endswith("lm_head.weight")
        if not (is_head or _TABLE.search(name)) or _BESIDE.search(name):
            continue
        if stated.words and tensor.shape[0] not in (stated.words, stated.words + spare):
            return f"{name} has {tensor.shape[0]:,} rows, and vocab_size is {stated.words:,}"
        if stated.width and tensor.shape[1] not in widths:
            return f"{name} is {tensor.shape[1]:,} wide, and the hidden size is {stated.width:,}"
    return None


def _depth_fault(tensors: Tensors, stated: Stated, config: dict[str, Any]) -> str | None:
    path, layers = layers_in(tensors)
    if not stated.depth:
        return None
    if (absent := next(number for number in range(len(layers) + 1) if number not in layers)) < stated.depth:
        return f"layer {absent} of its {stated.depth:,} is missing"
    # Layers that predict further tokens follow the others, and are never loaded.
    if layers.get(stated.depth) == layers[stated.depth - 1] and not config.get("num_nextn_predict_layers"):
        return f"they have {len(layers):,} layers, and only {stated.depth:,} would be loaded"
    model = stated.model
    if not model or model.sizes.get("num_kv_shared_layers") or "indexer" in model.shape.terms:  # some layers borrow
        return None
    fullest: dict[str, set[str]] = defaultdict(set)
    kinds = list(enumerate(shapes.layer_kinds(model.sizes, model.rule.kinds)))[: stated.depth]
    for number, kind in (*kinds, *reversed(kinds)):  # there and back, so that the first layer is compared too
        names = {name for name in layers[number] if name.endswith(("weight", "proj.bias", "proj"))}
        if names < fullest[kind]:
            return f"{path}.{number}.{min(fullest[kind] - names)} is missing"
        fullest[kind] = names
    return None


def fits(name: str, shape: tuple[int, ...], model: Reading) -> bool:
    """Whether a layer's module of this name can have this shape. One with an unusual name can have any."""
    if name in ("input_layernorm", "post_attention_layernorm"):
        return shape == (model.sizes["hidden_size"],)
    if name not in _MODULES or len(shape) != 2:
        return True
    inner, width = reversed(shape) if name.endswith(("o_proj", "down_proj")) else shape
    inners = model.shape.widths.get(_MODULES[name], {inner})
    has_own_heads = model.sizes.get("v_head_dim")  # such models vary them in ways that the formula misses
    return width == model.sizes["hidden_size"] and bool(inner in inners or has_own_heads)


def _size_fault(tensors: Tensors, model: Reading) -> str | None:
    path, layers = layers_in(tensors)
    found = 0
    for number in range(model.sizes["num_hidden_layers"]):
        for name, tensor in layers[number].items():
            if name.endswith(".weight") and not fits(name.removesuffix(".weight"), tensor.shape, model):
                return f"{path}.{number}.{name} is {shown(tensor)}, so it is one rank's part or of another model"
            if len(tensor.shape) > 1 and not name.endswith("bias"):  # old checkpoints call their masks `bias`
                found += math.prod(tensor.shape)
    # The count is the same however the matrices are named, fused or split by expert. The formula omits small ones.
    terms, counts = model.shape.terms, model.rule.counts
    outside = sum(terms[term] for term in ("positions", "layer_embedding", "layer_inputs") if counts.get(term))
    wanted = shapes.share(model.shape, model.rule, 1) - outside
    if not 0.98 * wanted <= found <= 1.25 * wanted:
        return f"its layers have {found:,} weights, where about {wanted:,} are needed"
    return None


def _end_fault(tensors: Tensors, stated: Stated, config: dict[str, Any]) -> str | None:
    """What lies before and after the layers."""
    if not (stated.words and stated.depth):
        return None
    path, layers = layers_in(tensors)
    ends = [tensor.shape for name, tensor in tensors.items() if not (name.startswith(path) or _BESIDE.search(name))]
    tables = sum(len(shape) == 2 and shape[0] >= stated.words for shape in ends)
    model_class = Config.model_validate(config).model_class or ""
    if model_class.endswith(("SequenceClassification", "TokenClassification")):
        labels = len(config["id2label"]) if isinstance(config.get("id2label"), dict) else config.get("num_labels", 2)
        if not any(tensor.shape[:1] == (labels,) for name, tensor in tensors.items() if _CLASSIFIER.search(name)):
            return "there is no head with one row for each of its labels"
    if not stated.model:
        return None
    if not tables:
        return "the embedding is missing"
    if model_class.endswith(("CausalLM", "LMHeadModel", "Generation")) and not stated.model.tied and tables < 2:
        return "the head (lm_head) is not tied to the embedding, and one of the two is missing"
    if "input_layernorm.weight" in layers[0] and not any(len(shape) == 1 for shape in ends):
        return "the final norm is missing"
    return None
