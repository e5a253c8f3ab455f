"""Whether a checkpoint's tensors, by their names, shapes and types, are the model that its config.json describes.

Transformers renames and regroups tensors as it loads, and ignores spare ones. So the rules ask only for what every
spelling of a model has, and leave the rest to run.py, which sees what was really loaded.
"""

import math
import re
from collections import Counter, defaultdict
from contextlib import suppress

from trainium_support.domain.dataset.facts import Config
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import reading, releases, shapes
from trainium_support.domain.words import plural
from trainium_support.service.folders.local_files import Json
from trainium_support.service.folders.local_weights import Shape, Tensors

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


def layers_in(tensors: Tensors) -> tuple[str, Layers]:
    """The language model's list of layers, which is the largest that is not a tower's, and its name."""
    lists: dict[str, Layers] = defaultdict(lambda: defaultdict(dict))
    sizes: Counter[str] = Counter()
    for name, tensor in tensors.items():
        if (found := _IN_LAYER.fullmatch(name)) and not _BESIDE.search(found[1]):
            lists[found[1]][int(found[2])][found[3]] = tensor
            sizes[found[1]] += math.prod(tensor.shape)
    largest = max(sizes, key=sizes.__getitem__, default="")
    return largest, dict(lists[largest])


def shown(shape: Shape) -> str:
    return " × ".join(f"{size:,}" for size in shape)


def saving_fault(tensors: Tensors) -> str | None:
    """What a trainer leaves behind, in a whole model and in an adapter alike."""
    for name, (_, shape) in tensors.items():
        if wrapper := _WRAPPER.search(name):
            return f"Its tensors' names have a trainer's `{wrapper[0]}` in them, so they will not load. {_UNWRAP}"
        if _MATRIX.search(name) and len(shape) < 2:
            state = "empty" if 0 in shape else "flattened"
            return f"Its tensor {name} is {state}, as ZeRO-3 and FSDP leave one rank's part. {_GATHER}"
    return None


class Checkpoint:
    """Tensors, and the language model that their config.json describes. 0 stands for a size that it does not give."""

    def __init__(self, tensors: Tensors, config: Json) -> None:
        self.tensors, self.config, self.kind = tensors, config, str(config.get("model_type"))
        self.path, self.layers = layers_in(tensors)
        self.model = None
        """Where the memory formula covers it."""
        rule, sizes = releases.rule(releases.newest(), self.kind), {}
        # Only a known language model or a relative of BERT. In other types, the same words can mean other things.
        is_known = rule or any(name.endswith("embeddings.word_embeddings.weight") for name in tensors)
        if is_known and not (self.kind in _REPEAT_LAYERS or config.get("is_encoder_decoder")):
            with suppress(BadInput, reading.UncoveredError):  # the plan says what is wrong with it
                sizes = reading.text_section(config, rule)
                if rule and rule.fields and reading.states_sizes(config, rule):
                    reading.check(sizes, rule)
                    self.model = reading.read(config, releases.newest(), rule)
                    sizes = self.model.sizes
        stated = map(sizes.get, ("vocab_size", "hidden_size", "num_hidden_layers"))
        self.words, self.width, self.depth = (max(size, 0) if type(size) is int else 0 for size in stated)

    def fault(self) -> str | None:
        """The first reason that the tensors would not load, or would load as another model."""
        name = next(filter(_OF_PEFT.search, self.tensors), None)
        if name and not self.config.get("auto_map"):  # a model's own code can keep adapters in it
            return (
                f"It was saved with its adapter still attached, under names such as {name} that will not load. "
                "Call merge_and_unload, and save the model that it returns."
            )
        sections = (part for part in (self.config, *self.config.values()) if type(part) is dict)
        is_packed = any(Config.model_validate(section).quantization_config for section in sections)
        if (fault := saving_fault(self.tensors)) or is_packed:
            return fault
        for name, (dtype, _) in self.tensors.items():
            is_weight = name.endswith(("weight", "proj", "proj_blocks"))  # masks and counters may be whole numbers
            if _SCALE.search(name) or (is_weight and dtype not in _FLOATS):
                return (
                    f"Its weights are quantized ({name} is {dtype}), but config.json has no "
                    "quantization_config, so they would load as other numbers. "
                    "Save the model again in bf16, from before it was quantized."
                )
        # A language model's layers are two names deep, as in `model.layers`. Any more is a wrapper's.
        if self.depth and _USUAL_NESTING.sub("", self.path).count(".") > 1 + ("text_config" in self.config):
            return f"Its layers are named {self.path}, with a wrapper's name in front, so they will not load. {_UNWRAP}"
        mismatch = self._in_tables() or self._in_depth() or self._in_layers() or self._at_the_ends()
        return mismatch and f"Its weights do not match its config.json: {mismatch}. {_RESAVE}"

    def allows(self, module: str, shape: Shape) -> bool:
        """Whether a layer's module can have this shape. One with an unusual name can have any."""
        if self.model and module in ("input_layernorm", "post_attention_layernorm"):
            return shape == (self.width,)
        if not (self.model and module in _MODULES and len(shape) == 2):
            return True
        inner, width = reversed(shape) if module.endswith(("o_proj", "down_proj")) else shape
        inners = self.model.shape.widths.get(_MODULES[module], {inner})
        has_own_heads = self.model.sizes.get("v_head_dim")  # such models vary them in ways that the formula misses
        return width == self.width and bool(inner in inners or has_own_heads)

    def _in_tables(self) -> str | None:
        widths = [self.width, *(value for key, value in self.config.items() if re.search("embed.*_(size|dim)$", key))]
        for name, (_, shape) in self.tensors.items():
            is_head = self.model and name.endswith("lm_head.weight")
            if not (is_head or _TABLE.search(name)) or _BESIDE.search(name):
                continue
            if self.words and shape[0] - self.words not in (0, _SPARE_ROWS.get(self.kind)):
                return f"{name} has {shape[0]:,} rows, and vocab_size is {self.words:,}"
            if self.width and shape[1] not in widths:
                return f"{name} is {shape[1]:,} wide, and the hidden size is {self.width:,}"
        return None

    def _in_depth(self) -> str | None:
        layers, depth = self.layers, self.depth
        for number in range(depth):
            if number not in layers:
                return f"layer {number} of its {depth:,} is missing"
        # Layers that predict further tokens follow the others, and are never loaded.
        if depth and layers.get(depth) == layers[depth - 1] and not self.config.get("num_nextn_predict_layers"):
            return f"they have {plural(len(layers), 'layer')}, and only {depth:,} would be loaded"
        return None

    def _in_layers(self) -> str | None:
        if not (model := self.model):
            return None
        borrows = model.sizes.get("num_kv_shared_layers") or "indexer" in model.shape.terms
        fullest: dict[str, set[str]] = defaultdict(set)
        kinds = list(enumerate(shapes.layer_kinds(model.sizes, model.rule.kinds)))[: self.depth]
        for number, kind in (*kinds, *reversed(kinds)):  # there and back, so that the first layer is compared too
            names = {name for name in self.layers[number] if name.endswith(("weight", "proj.bias", "proj"))}
            if names < fullest[kind] and not borrows:
                return f"{self.path}.{number}.{min(fullest[kind] - names)} is missing"
            fullest[kind] = names
        found = 0
        for number in range(self.depth):
            for name, (_, shape) in self.layers[number].items():
                if name.endswith(".weight") and not self.allows(name.removesuffix(".weight"), shape):
                    return (
                        f"{self.path}.{number}.{name} is {shown(shape)}, so it is one rank's part or of another model"
                    )
                if len(shape) > 1 and not name.endswith("bias"):  # old checkpoints call their masks `bias`
                    found += math.prod(shape)
        # The count is the same however the matrices are named, fused or split by expert. The formula omits small ones.
        terms, counts = model.shape.terms, model.rule.counts
        outside = sum(terms[term] for term in ("positions", "layer_embedding", "layer_inputs") if counts.get(term))
        wanted = shapes.share(model.shape, model.rule, 1) - outside
        if not 0.98 * wanted <= found <= 1.25 * wanted:
            return f"its layers have {found:,} weights, where about {wanted:,} are needed"
        return None

    def _at_the_ends(self) -> str | None:
        """What lies before and after the layers."""
        config, tensors = self.config, self.tensors.items()
        model_class = Config.model_validate(config).model_class or ""
        if self.words and self.depth and model_class.endswith(("SequenceClassification", "TokenClassification")):
            labels = (
                len(config["id2label"]) if isinstance(config.get("id2label"), dict) else config.get("num_labels", 2)
            )
            if not any(shape[:1] == (labels,) for name, (_, shape) in tensors if _CLASSIFIER.search(name)):
                return "there is no head with one row for each of its labels"
        if not self.model:
            return None
        ends = [shape for name, (_, shape) in tensors if not (name.startswith(self.path) or _BESIDE.search(name))]
        tables = sum(len(shape) == 2 and shape[0] >= self.words for shape in ends)
        if not tables:
            return "the embedding is missing"
        if model_class.endswith(("CausalLM", "LMHeadModel", "Generation")) and not self.model.tied and tables < 2:
            return "the head (lm_head) is not tied to the embedding, and one of the two is missing"
        if "input_layernorm.weight" in self.layers[0] and 1 not in map(len, ends):
            return "the final norm is missing"
        return None
