"""A model in a folder, read into the record that the Hub would make of it. For the command only, never the server."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from trainium_support.domain import ids
from trainium_support.domain.dataset import kinds
from trainium_support.domain.dataset.config import excerpt_of
from trainium_support.domain.dataset.facts import (
    DEFAULT_TASK,
    STANDING_TASKS,
    Config,
    ModelFacts,
    facts_from_json,
    kv_heads_from_config,
)
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import releases
from trainium_support.domain.lenient import Lenient
from trainium_support.service.folders.local_adapter import adapter_fault, base_fault
from trainium_support.service.folders.local_files import (
    Card,
    Tensors,
    Unreadable,
    Weights,
    adapter_weights,
    card_in,
    json_in,
    start_of,
    weights_in,
)
from trainium_support.service.folders.local_pipeline import paints, pipeline_weights
from trainium_support.service.folders.local_tensors import model_fault
from trainium_support.service.folders.local_tokenizer import processor_faults, tokenizer_faults

_FOLDER = re.compile(r"/|(?:\.\.?|~)(?:[/\\]|\Z)|[A-Za-z]:[/\\]")
# By the ending of a class's name. Where two kinds share one, the first in the table has it.
_TASKS = {ending: kind.tasks[0] for kind in reversed(kinds.KINDS) for ending in kind.endings if kind.runs != "denoises"}
_TASKS |= {"ForObjectDetection": "object-detection", "ForAudioClassification": "audio-classification"}
_TASKS |= {"SpeechEncoderDecoderModel": kinds.SPEECH.tasks[0]}
_ADAPTER_TASKS = {
    "CAUSAL_LM": DEFAULT_TASK,
    "SEQ_CLS": "text-classification",
    "TOKEN_CLS": "token-classification",
    "QUESTION_ANS": "question-answering",
    "FEATURE_EXTRACTION": "feature-extraction",
}
_NOTES = {
    "pytorch": "Its weights are only in .bin files, which have no header to count parameters from, so its size is not "
    "known. Save the model again with save_pretrained to get safetensors.",
    "gguf": "Give the folder or Hub id of the model that the GGUF files were converted from instead.",
    "onnx": "Give the folder or Hub id of the model that the ONNX files were converted from instead.",
}


class _Config(Config):
    name_or_path: str = Field("", alias="_name_or_path")
    quantization: dict[str, Any] | None = None
    """Only MLX writes it; Transformers' own word is `quantization_config`."""


class _Adapter(Lenient):
    base_model_name_or_path: str = ""
    task_type: str = ""


class LocalModel(NamedTuple):
    facts: ModelFacts
    """Its id is the path as given."""
    kv_heads: int | None
    path: Path
    """Absolute."""
    notes: tuple[str, ...]
    """What is wrong with the folder, or could not be learnt from it. Always show them."""
    fault: str | None = None
    """The first thing wrong with its files, weights or others, that would stop a run. It is the first note too."""
    config: str | None = None
    """An excerpt of its config.json."""
    weightless: bool = False
    """It has no weights at all, and nothing wrong with its config.json, which is enough for a plan and a dry run."""
    base: "LocalModel | None" = None
    """For an adapter whose base is in a folder too."""
    tensors: Tensors = {}  # noqa: RUF012 (never changed)
    adapter: dict[str, Any] = {}  # noqa: RUF012
    """Its adapter_config.json."""

    def held_against(self, base_config: str | None, base_tensors: Tensors) -> "LocalModel":
        """An adapter, with a fault if it does not fit the base that has this excerpt of config.json."""
        config = json.loads(base_config or "{}") or {}
        fault = None if self.fault else base_fault(self.tensors, self.adapter, config, base_tensors)
        return self._replace(fault=fault, notes=(fault, *self.notes)) if fault else self


def is_folder(text: str) -> bool:
    """By its form alone, so that a valid id stays an id whatever is on the disk."""
    return bool(_FOLDER.match(text))


def read_folder(path_as_given: str) -> LocalModel:
    """Raises BadInput where nothing can be said about the model."""
    folder, names = _names_in(path_as_given)
    if "model_index.json" in names:
        return _pipeline(path_as_given, folder)
    weights, card = weights_in(folder, names), card_in(folder)
    is_adapter = "adapter_config.json" in names and weights.kind is None
    if "config.json" not in names and not is_adapter and weights.kind != "gguf":
        raise _no_config(path_as_given, folder)
    try:
        config = json_in(folder / "config.json") if "config.json" in names else {}
        adapter = json_in(folder / "adapter_config.json") if is_adapter else {}
    except Unreadable as fault:
        raise BadInput(f"In {path_as_given}, {fault}") from None

    if classes := Config.model_validate(config).architectures:  # FSDP renames the class, and loading goes by the type
        config["architectures"] = [name.removeprefix("FSDP") for name in classes]
    declared, tuning = _Config.model_validate(config), _Adapter.model_validate(adapter)
    kind = weights.kind if declared.quantization is None else "mlx"
    base, of_base = _local_base(folder, tuning.base_model_name_or_path)
    tags = [kind or "transformers"]
    if not (base or of_base):
        tags += _lineage(card, declared, tuning if is_adapter else None, weights)
    if _has_chat_template(folder, names):
        tags.append("conversational")
    if card.license:
        tags.append(f"license:{card.license}")
    record = {
        "id": path_as_given,
        "pipeline_tag": _task(card, config, tuning if adapter else None, folder),
        "library_name": "peft" if is_adapter else "transformers",
        "tags": tags,
        "config": config,
        "safetensors": {"parameters": weights.parameters},
    }
    facts = facts_from_json(record, time.time())
    own = adapter_weights(folder, names) if is_adapter else weights
    faults, notes = [*own.faults], [None if own.faults else _NOTES.get(weights.kind or ""), own.note]
    if own.tensors and not (own.faults or facts.other_format):
        faults += filter(
            None, [adapter_fault(own.tensors, adapter) if is_adapter else model_fault(own.tensors, config)]
        )
    if not (facts.adapter or facts.other_format):
        faults += [] if weights.absent else _input_faults(folder, names, facts, config)
        if not start_of(folder / "config.json", 1).isascii():
            faults.append("config.json starts with a byte order mark, which Transformers refuses. Save it without one.")
        if facts.model_type is None:
            notes.append("config.json has no model_type, so Transformers cannot tell its architecture.")
        if "adapter_config.json" in names:
            notes.append("The folder has a full model and an adapter_config.json. This answer is about the full model.")
    if "num_virtual_tokens" in adapter:
        faults.append("This adapter is a learned prompt. Unlike LoRA, that cannot be merged into its base model.")
    faults += of_base
    heads = kv_heads_from_config(config)
    model = LocalModel(
        facts,
        heads,
        folder,
        (*faults, *filter(None, notes)),
        next(iter(faults), None),
        excerpt_of(config) if config else None,
        weights.absent and not is_adapter and faults == own.faults,
        base,
        own.tensors,
        adapter,
    )
    if base and not base.fault:
        return model.held_against(base.config, {} if base.facts.quantization else base.tensors)
    return model


def _pipeline(given: str, folder: Path) -> LocalModel:
    try:
        index = json_in(folder / "model_index.json")
    except Unreadable as error:
        raise BadInput(f"In {given}, {error}") from None
    weights, card, name = pipeline_weights(folder, index), card_in(folder), index.get("_class_name")
    painting = kinds.TEXT_TO_IMAGE.tasks[0]
    # The class decides what loads. A card often keeps the task of the pipeline that this one was made from.
    other_task = None if card.pipeline_tag == painting else card.pipeline_tag
    lineage = _lineage(card, _Config.model_validate({}), None, weights)
    record = {
        "id": given,
        "pipeline_tag": painting if paints(name) else other_task,
        "library_name": "diffusers",
        "tags": [weights.kind, *lineage, card.license and f"license:{card.license}"],
        "safetensors": {"parameters": weights.parameters},
    }
    notes = [*weights.faults, None if weights.faults else _NOTES.get(weights.kind or ""), weights.note]
    fault = next(iter(weights.faults), None)
    return LocalModel(facts_from_json(record, time.time()), None, folder, tuple(filter(None, notes)), fault)


def _local_base(adapter: Path, name: str) -> tuple[LocalModel | None, list[str]]:
    """As for peft, a folder that is there outranks a Hub id. Training wrote the path down as it was given."""
    if not name.strip():
        return None, []
    for start in (Path(), adapter, *adapter.parents[:2]):
        path = os.path.realpath(start / os.path.expanduser(name)) if name.isprintable() else ""  # noqa: PTH111
        if path and os.path.isfile(f"{path}/config.json") and not os.path.lexists(f"{path}/adapter_config.json"):  # noqa: PTH113
            try:
                return read_folder(path), []
            except BadInput as fault:
                return None, [f"Its base model cannot be read. {fault}"]
    if is_folder(name) and not ids.parse(name):
        advice = "Set base_model_name_or_path in adapter_config.json to the base model's folder or Hub id."
        return None, [f"Its base model, {name}, is not a folder with a full model on this machine. {advice}"]
    return None, []


def _names_in(given: str) -> tuple[Path, list[str]]:
    try:
        folder = Path(os.path.realpath(Path(given).expanduser()))
        return folder, sorted(file.name for file in folder.iterdir())
    except FileNotFoundError:
        raise BadInput(f"There is no folder {given}.") from None
    except NotADirectoryError:
        raise BadInput(f"{given} is a file. Give the folder that holds the model's config.json.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(f"The folder {given} cannot be read: {getattr(error, 'strerror', error)}.") from None


def _no_config(given: str, folder: Path) -> BadInput:
    advice = "Give the folder that save_pretrained wrote."
    pipelines = sorted([*folder.glob("*/model_index.json"), *folder.glob("snapshots/*/model_index.json")])
    if inner := pipelines or sorted([*folder.glob("*/config.json"), *folder.glob("snapshots/*/config.json")]):
        advice = f"Did you mean {given.rstrip('/')}/{inner[-1].parent.relative_to(folder)}?"
    return BadInput(f"{given} has no config.json, so its architecture is not known. {advice}")


def _lineage(card: Card, config: _Config, adapter: _Adapter | None, weights: Weights) -> list[str]:
    """The Hub's `base_model` tags."""
    bases = _ids(card.base_model) or _ids(config.name_or_path)
    if adapter:
        bases = _ids(adapter.base_model_name_or_path) or bases
        relation = "adapter"
    elif config.quantization_config or weights.kind == "gguf":
        relation = "quantized"
    else:
        relation = "merge" if len(bases) > 1 else "finetune"
    return [f"base_model:{relation}:{base}" for base in bases]


def _ids(names: str | list[str]) -> list[str]:
    """Training writes down whatever it loaded, which may be a folder such as `out/checkpoint-500`."""
    found = map(ids.parse, [names] if isinstance(names, str) else names)
    return [name for name in found if name and not re.fullmatch(r"checkpoint-\d+", name.rpartition("/")[2])]


def _has_chat_template(folder: Path, names: list[str]) -> bool:
    if "chat_template.jinja" in names or any(folder.glob("additional_chat_templates/*.jinja")):
        return True
    for name in ("tokenizer_config.json", "chat_template.json", "processor_config.json"):
        with suppress(Unreadable):
            if json_in(folder / name).get("chat_template"):
                return True
    return False


def _task(card: Card, config: dict[str, Any], adapter: _Adapter | None, folder: Path) -> str | None:
    if card.pipeline_tag is not None:
        return card.pipeline_tag
    if (folder / "modules.json").exists():  # Sentence Transformers, whose class can be that of a chat model
        return "sentence-similarity"
    if adapter:
        return _ADAPTER_TASKS.get(adapter.task_type)
    name = Config.model_validate(config).model_class
    return _task_of_class(name, config, folder) if name else None


def _task_of_class(name: str, config: dict[str, Any], folder: Path) -> str | None:
    newest = releases.versions()[-1]
    support = releases.support(newest, str(config.get("model_type")))
    if support and name in support.image_text_classes:
        return "image-text-to-text"
    if support and name in support.text_classes:
        return DEFAULT_TASK
    bare = _bare_kind(config, folder)
    if name.endswith("ForPreTraining") and bare != kinds.EMBEDDING:  # only a model of text has words to fill in
        return bare.tasks[0]
    if ending := max(filter(name.endswith, _TASKS), key=len, default=None):
        return _TASKS[ending]
    if name.endswith("ForConditionalGeneration"):
        if "vision_config" in config:
            return "image-text-to-text"
        return "text2text-generation" if config.get("is_encoder_decoder") else None
    # The library's bare models have no head. A repository's own code can call anything a Model.
    return bare.tasks[0] if name.endswith("Model") and releases.has_class(newest, name) else None


def _bare_kind(config: dict[str, Any], folder: Path) -> kinds.Kind:
    """By what it takes in. Sound comes first, because a model of sound may have a vocabulary or patches too."""
    settings = set(config)
    with suppress(Unreadable):
        settings |= set(json_in(folder / "preprocessor_config.json"))
    if settings & {"sampling_rate", "conv_stride", "num_mel_bins"}:
        return kinds.AUDIO_FEATURES
    if settings & {"image_processor_type", "image_mean", "image_size", "num_channels"} and "vocab_size" not in config:
        return kinds.IMAGE_FEATURES
    return kinds.EMBEDDING


def _input_faults(folder: Path, names: list[str], facts: ModelFacts, config: dict[str, Any]) -> list[str]:
    """What would stop a run, though the weights were sound."""
    generates = facts.task in STANDING_TASKS
    reads_text = "vocab_size" in config and facts.task not in (*kinds.AUDIO_FEATURES.tasks, "audio-classification")
    faults = tokenizer_faults(folder, names, is_needed=generates or reads_text, generates=generates)
    if facts.task == "image-text-to-text":
        faults += processor_faults(folder, names)
    return faults
