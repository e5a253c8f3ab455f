"""What the Hub says about models, and what is kept of it between refreshes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import AliasPath, Field, OnErrorOmit, TypeAdapter

from trainium_support.domain import ids
from trainium_support.domain.ids import Key
from trainium_support.domain.lenient import Count, Lenient, Text

RANKINGS = ("trending", "downloads")
DEFAULT_TASK = "text-generation"
STANDING_TASKS = (DEFAULT_TASK, "image-text-to-text")
GENERATING_TASKS = (*STANDING_TASKS, "any-to-any")

_QUANTIZED_TAGS = (
    *("awq", "gptq", "fp8", "fp4", "nvfp4", "mxfp4", "int4", "int8", "bitsandbytes", "compressed-tensors"),
    *("exl2", "exl3", "hqq", "torchao", "quantized", "2-bit", "3-bit", "4-bit", "5-bit", "6-bit", "8-bit"),
)
_OTHER_FORMATS = ("gguf", "mlx", "onnx", "openvino", "coreml", "ctranslate2", "litert", "llama.cpp", "mlc-llm")
_PLAIN_TYPES = ("BF16", "F16", "F32", "F64")
# Their old checkpoints store attention masks as bytes, which can outnumber the weights.
_WITH_STORED_MASKS = ("gpt_neo", "gpt_neox", "gptj", "codegen")
_TEXT_SECTIONS = ("text_config", "llm_config", "language_config", "thinker_config", "decoder", "attn_config")
_KV_HEADS = ("num_key_value_heads", "num_kv_heads", "n_kv_heads", "kv_n_heads", "n_head_kv", "multi_query_group_num")
# Without grouped attention, every attention head has keys and values of its own.
_HEADS = ("num_attention_heads", "n_head", "num_heads", "n_heads", "decoder_attention_heads", "attention_heads")
_LINEAGE = re.compile(r"base_model:(finetune|quantized|adapter|merge):(.*)")
_COUNTS = TypeAdapter(dict[str, OnErrorOmit[Count]])


class ModelFacts(NamedTuple):
    id: str
    task: str | None = None
    library: str | None = None
    downloads: int | None = None
    gated: bool = False
    model_type: str | None = None
    model_class: str | None = None
    parameters: int | None = None
    quantization: str | None = None
    other_format: str | None = None
    adapter: bool = False
    custom_code: bool = False
    base: str | None = None
    relation: str | None = None
    fetched_at: float = 0.0
    license: str | None = None
    chat: bool | None = None
    """Whether it has a chat template. None where that was not recorded."""

    @property
    def is_whole(self) -> bool:
        """Neither an adapter nor a quantized or converted copy."""
        return not (self.adapter or self.quantization or self.other_format)

    @property
    def original(self) -> str | None:
        """What an adapter or a quantized or converted copy is made from."""
        return None if self.is_whole else self.base

    @property
    def true_parameters(self) -> int | None:
        """None where the count misleads: quantizing packs several parameters into one number, except in FP8."""
        unpacked = self.quantization in (None, "fp8", "f8_e4m3") and not self.adapter
        return self.parameters if unpacked else None

    @property
    def weight_bytes(self) -> int | None:
        """The size in bf16. Unknown for quantized weights, whose parameter count misleads."""
        return 2 * self.parameters if self.parameters and not self.quantization and not self.adapter else None


@dataclass(frozen=True)
class Ranking:
    ids: tuple[str, ...]
    fetched_at: float


@dataclass(frozen=True)
class CacheFolders:
    """The NEFF bucket's top folders. Only a `current` listing can show that a folder is absent."""

    folders: tuple[str, ...] = ()
    current: bool = False


@dataclass(frozen=True)
class HubData:
    facts: dict[Key, ModelFacts] = field(default_factory=dict)
    rankings: dict[tuple[str, str], Ranking] = field(default_factory=dict)
    """By view and task."""
    renamed: dict[Key, Key] = field(default_factory=dict)
    missing: dict[Key, float] = field(default_factory=dict)
    """When the Hub last said that it has no such model."""
    kv_heads: dict[Key, int | None] = field(default_factory=dict)
    """None where config.json was asked for and did not tell."""
    neff_cache: CacheFolders = CacheFolders()
    configs: dict[Key, str | None] = field(default_factory=dict)
    """Excerpts of config.json. None where it was asked for, and is gated or absent."""

    @property
    def is_outdated(self) -> bool:
        """Whether an old release saved some of it. That still shows, but is to be asked for again."""
        return not (self.kv_heads.keys() <= self.configs.keys() and all(f.fetched_at for f in self.facts.values()))


class Config(Lenient):
    model_type: Text | None = None
    architectures: list[OnErrorOmit[Text]] = Field(default_factory=list)
    quantization_config: dict[str, Any] = Field(default_factory=dict)
    auto_map: object = None

    @property
    def model_class(self) -> str | None:
        return next(iter(self.architectures), None)


class _Record(Lenient):
    pipeline_tag: Text | None = None
    library_name: Text | None = None
    downloads: Count | None = None
    tags: list[OnErrorOmit[str]] = Field(default_factory=list)
    config: Config = Field(default_factory=Config)
    by_type: dict[str, OnErrorOmit[Count]] = Field({}, validation_alias=AliasPath("safetensors", "parameters"))
    total: Count | None = Field(None, validation_alias=AliasPath("safetensors", "total"))
    method: Text = Field("quantized", validation_alias=AliasPath("config", "quantization_config", "quant_method"))


def facts_from_json(item: Mapping[str, Any], now: float) -> ModelFacts:
    """Read one model of the Hub's API. Any field but the id may be absent or of the wrong type."""
    record = _Record.model_validate(item)
    tags, config, library = record.tags, record.config, record.library_name
    masks = ("BOOL", "U8") if config.model_type in _WITH_STORED_MASKS else ("BOOL",)
    by_type = {name: count for name, count in record.by_type.items() if count and name not in masks}
    parameters = sum(by_type.values()) or record.total or None  # the Hub's total can be far too small
    lineage = (found.groups() for tag in tags if (found := _LINEAGE.fullmatch(tag)) and ids.is_valid(found[2]))
    relation, base = next(lineage, (None, None))
    # Many repositories carry a GGUF or ONNX copy beside ordinary weights; MLX weights are safetensors too.
    has_own_weights = bool(parameters) or "pytorch" in tags
    copies = [name for name in _OTHER_FORMATS if name in tags]
    formats = (name for name in _OTHER_FORMATS if name == library or (name in copies and not has_own_weights))
    quantization = record.method if config.quantization_config else _quantization(tags, by_type)
    if relation == "quantized" and not quantization:
        # The Hub puts this tag in place of `finetune` when it sees such a copy, so the weights' own types decide.
        is_plain = _share_of_plain(by_type) > 0.99 if by_type else has_own_weights and copies
        relation, quantization = ("finetune", None) if is_plain else (relation, "quantized")
    return ModelFacts(
        id=item["id"],
        task=record.pipeline_tag,
        library=library,
        downloads=record.downloads,
        gated=bool(item.get("gated")),
        model_type=config.model_type,
        model_class=config.model_class,
        parameters=parameters,
        quantization=quantization,
        other_format="mlx" if "mlx" in tags else next(formats, None),
        adapter=relation == "adapter" or library in ("peft", "adapter-transformers"),
        custom_code="custom_code" in tags or bool(config.auto_map),
        base=base,
        relation=relation,
        fetched_at=now,
        license=next((tag.removeprefix("license:").lower() for tag in tags if tag.startswith("license:")), None),
        chat="conversational" in tags if tags else None,
    )


def kv_heads_from_config(config: object) -> int | None:
    sections = [config if isinstance(config, dict) else {}]
    for _ in range(2):  # a multimodal model keeps its language model one or two levels down, and that comes first
        inner = filter(None, map(sections[0].get, _TEXT_SECTIONS))
        sections[:0] = [section for section in inner if isinstance(section, dict)][:1]
    for section in sections:
        if section.get("multi_query") is True and not section.get("new_decoder_architecture"):
            return 1
        if heads := next(filter(None, map(_COUNTS.validate_python(section).get, (*_KV_HEADS, *_HEADS))), None):
            return heads
    return None


def _share_of_plain(by_type: dict[str, int]) -> float:
    return sum(by_type.get(name, 0) for name in _PLAIN_TYPES) / sum(by_type.values())


def _quantization(tags: list[str], by_type: dict[str, int]) -> str | None:
    if tag := next((tag for tag in _QUANTIZED_TAGS if tag in tags), None):
        return tag
    commonest = max(by_type, key=lambda name: by_type[name], default="BF16")
    return None if commonest in _PLAIN_TYPES else commonest.lower()
