"""A model in a folder, read into the record that the Hub would make of it. For the command only, never the server."""

import json
import os
import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import Field

from trainium_support.domain import ids
from trainium_support.domain.dataset import kinds
from trainium_support.domain.dataset.config import excerpt_of
from trainium_support.domain.dataset.facts import DEFAULT_TASK, STANDING_TASKS, Config, ModelFacts, facts_from_json
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import releases
from trainium_support.domain.lenient import Lenient
from trainium_support.service.folders.local_adapter import adapter_fault, base_fault
from trainium_support.service.folders.local_files import (
    Json,
    Unreadable,
    card_in,
    json_in,
    named,
    processor_fault,
    settings_in,
    start_of,
    tokenizer_fault,
)
from trainium_support.service.folders.local_pipeline import PAINTERS, pipeline_weights
from trainium_support.service.folders.local_tensors import Checkpoint
from trainium_support.service.folders.local_weights import Tensors, Weights, read_weights

_FOLDER = re.compile(r"/|(?:\.\.?|~)(?:[/\\]|\Z)|[A-Za-z]:[/\\]")
# In the order that Transformers looks for them, and then those of other programs.
_ENTRIES = ["model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"]
_ENTRIES += ["*.gguf", "*.GGUF", "*.onnx", "*.ONNX"]
# By the ending of a class's name, beside those of the kinds that have a script.
_OTHER_TASKS = {
    "ForObjectDetection": "object-detection",
    "ForAudioClassification": "audio-classification",
    "SpeechEncoderDecoderModel": "automatic-speech-recognition",
}
_ADAPTER_TASKS = {
    "CAUSAL_LM": DEFAULT_TASK,
    "SEQ_CLS": "text-classification",
    "TOKEN_CLS": "token-classification",
    "QUESTION_ANS": "question-answering",
    "FEATURE_EXTRACTION": "feature-extraction",
}
_NO_WEIGHTS = (
    "The folder has no weights that Transformers loads, such as model.safetensors, or several files with the "
    "model.safetensors.index.json that lists them."
)
_MARKED = "config.json starts with a byte order mark, which Transformers refuses. Save it without one."
_BOTH = "The folder has a full model and an adapter_config.json. This answer is about the full model."
_NOTES = {
    "pytorch": "Its weights are only in .bin files, which have no header to count parameters from, so its size is not "
    "known. Save the model again with save_pretrained to get safetensors.",
    "gguf": "Give the folder or Hub id of the model that the GGUF files were converted from instead.",
    "onnx": "Give the folder or Hub id of the model that the ONNX files were converted from instead.",
}


class _Config(Config):
    name_or_path: str = Field("", alias="_name_or_path")
    quantization: Json | None = None
    """Only MLX writes it; Transformers' own word is `quantization_config`."""


class _Adapter(Lenient):
    base_model_name_or_path: str = ""
    task_type: str = ""


@dataclass
class LocalModel:
    facts: ModelFacts
    """Its id is the path as given."""
    path: Path
    """Absolute."""
    config: str | None
    """An excerpt of its config.json."""
    tensors: Tensors
    faults: list[str | None]
    """For each check, what it found that would stop a run."""
    remarks: list[str | None]
    weightless: bool = False
    """It has no weights at all, and nothing wrong with its config.json, which is enough for a plan and a dry run."""
    base: "LocalModel | None" = None
    """For an adapter whose base is in a folder too."""
    adapter: Json = field(default_factory=dict)
    """Its adapter_config.json."""

    @property
    def fault(self) -> str | None:
        return next(filter(None, self.faults), None)

    @property
    def notes(self) -> tuple[str, ...]:
        """What is wrong with the folder, or could not be learnt from it. Always show them."""
        return tuple(filter(None, [*self.faults, *self.remarks]))

    def held_against(self, base_config: str | None, base_tensors: Tensors) -> "LocalModel":
        """A sound adapter, with a fault if it does not fit the base that has this excerpt of config.json."""
        base = Checkpoint(base_tensors, json.loads(base_config or "{}") or {})
        return replace(self, faults=[base_fault(self.tensors, self.adapter, base)])


def is_folder(text: str) -> bool:
    """By its form alone, so that a valid id stays an id whatever is on the disk."""
    return bool(_FOLDER.match(text))


def read_folder(given: str) -> LocalModel:
    """Raises BadInput where nothing can be said about the model."""
    try:
        folder = Path(os.path.realpath(Path(given).expanduser()))
        is_pipeline = named(folder, "model_index.json")
    except FileNotFoundError:
        raise BadInput(f"There is no folder {given}.") from None
    except NotADirectoryError:
        raise BadInput(f"{given} is a file. Give the folder that holds the model's config.json.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(f"The folder {given} cannot be read: {getattr(error, 'strerror', error)}.") from None
    try:
        if is_pipeline:
            return _pipeline(given, folder)
        config = json_in(folder / "config.json") if named(folder, "config.json") else {}
        if classes := Config.model_validate(config).architectures:  # FSDP renames the class; loading goes by the type
            config["architectures"] = [name.removeprefix("FSDP") for name in classes]
        if named(folder, "adapter_config.json") and not named(folder, *_ENTRIES, "*model-*-of-*"):
            return _adapter(given, folder, config)
        return _whole(given, folder, config)
    except Unreadable as fault:
        raise BadInput(f"In {given}, {fault}") from None


def _whole(given: str, folder: Path, config: Json) -> LocalModel:
    others = named(folder, "*.safetensors", "*.bin", "*.pt", "*.pth", "*.h5", "*.msgpack")
    if entries := named(folder, *_ENTRIES):
        weights = read_weights(folder / entries[0])
    else:
        weights = Weights(faults=[f"{_NO_WEIGHTS} It does not load {others[0]}." if others else _NO_WEIGHTS])
    if weights.kind != "gguf" and not named(folder, "config.json"):
        raise _no_config(given, folder)
    model = _as_on_the_hub(given, folder, config, weights)
    model.facts = facts = model.facts._replace(task=model.facts.task or _task_of_class(model.facts, config, folder))
    if facts.other_format:
        return model
    if model.tensors and not model.fault:
        model.faults.append(Checkpoint(model.tensors, config).fault())
    if entries or others:
        generates = facts.task in STANDING_TASKS
        reads_text = "vocab_size" in config and facts.task not in (*kinds.AUDIO_FEATURES.tasks, "audio-classification")
        model.faults.append(tokenizer_fault(folder, is_needed=generates or reads_text, generates=generates))
        if facts.task == "image-text-to-text":
            model.faults.append(processor_fault(folder))
    if not start_of(folder / "config.json", 1).isascii():
        model.faults.append(_MARKED)
    if facts.model_type is None:
        model.remarks.append("config.json has no model_type, so Transformers cannot tell its architecture.")
    if named(folder, "adapter_config.json"):
        model.remarks.append(_BOTH)
    model.weightless = model.faults == [_NO_WEIGHTS]
    return model


def _adapter(given: str, folder: Path, config: Json) -> LocalModel:
    model = _as_on_the_hub(given, folder, config, Weights())  # an adapter's own weights tell nothing of the model's
    model.adapter = json_in(folder / "adapter_config.json")
    entries = named(folder, "adapter_model.safetensors", "adapter_model.bin") or ["adapter_model.safetensors"]
    weights, tuning = read_weights(folder / entries[0]), _Adapter.model_validate(model.adapter)
    model.tensors, model.remarks = weights.tensors, [weights.note]
    model.base, of_base = _local_base(folder, tuning.base_model_name_or_path)
    model.faults += weights.faults
    if model.tensors and not model.fault:
        model.faults.append(adapter_fault(model.tensors, model.adapter))
    if "num_virtual_tokens" in model.adapter:
        model.faults.append("This adapter is a learned prompt. Unlike LoRA, that cannot be merged into its base model.")
    model.faults.append(of_base)
    on_hub = None if model.base or of_base else next(iter(_ids(tuning.base_model_name_or_path)), model.facts.base)
    task = model.facts.task or _ADAPTER_TASKS.get(tuning.task_type)
    model.facts = model.facts._replace(
        task=task, library="peft", adapter=True, base=on_hub, relation=on_hub and "adapter"
    )
    if (base := model.base) and not (base.fault or model.fault):
        return model.held_against(base.config, {} if base.facts.quantization else base.tensors)
    return model


def _pipeline(given: str, folder: Path) -> LocalModel:
    index, painting = json_in(folder / "model_index.json"), kinds.TEXT_TO_IMAGE.tasks[0]
    model = _as_on_the_hub(given, folder, {}, pipeline_weights(folder, index))
    # The class decides what loads. A card often keeps the task of the pipeline that this one was made from.
    other_task = None if model.facts.task == painting else model.facts.task
    task = painting if index.get("_class_name") in [f"{name}Pipeline" for name in PAINTERS] else other_task
    model.facts = model.facts._replace(library="diffusers", task=task)
    return model


def _as_on_the_hub(given: str, folder: Path, config: Json, weights: Weights) -> LocalModel:
    """With only the task that the folder itself states, and only the faults of its weight files."""
    card, declared = card_in(folder), _Config.model_validate(config)
    bases = _ids(card.base_model) or _ids(declared.name_or_path)
    relation = "merge" if len(bases) > 1 else "finetune"
    if declared.quantization_config or weights.kind == "gguf":
        relation = "quantized"
    # Sentence Transformers writes modules.json, and its class can be that of a chat model.
    task = card.pipeline_tag or ("sentence-similarity" if named(folder, "modules.json") else None)
    record = {
        "id": given,
        "pipeline_tag": task,
        "library_name": "transformers",
        "tags": [
            weights.kind if declared.quantization is None else "mlx",
            card.license and f"license:{card.license}",
            _has_chat_template(folder) and "conversational",
            *(f"base_model:{relation}:{base}" for base in bases),
        ],
        "config": config,
        "safetensors": {"parameters": weights.parameters},
    }
    facts, excerpt = facts_from_json(record, time.time()), excerpt_of(config) if config else None
    remarks = [None if weights.faults else _NOTES.get(weights.kind), weights.note]
    return LocalModel(facts, folder, excerpt, weights.tensors, [*weights.faults], remarks)


def _local_base(adapter: Path, name: str) -> tuple[LocalModel | None, str | None]:
    """As for peft, a folder that is there outranks a Hub id. Training wrote the path down as it was given."""
    for start in (Path(), adapter, *adapter.parents[:2]):
        path = os.path.realpath(start / os.path.expanduser(name)) if name.strip() and name.isprintable() else ""  # noqa: PTH111
        if path and os.path.isfile(f"{path}/config.json") and not os.path.lexists(f"{path}/adapter_config.json"):  # noqa: PTH113
            try:
                return read_folder(path), None
            except BadInput as fault:
                return None, f"Its base model cannot be read. {fault}"
    if is_folder(name) and not ids.parse(name):
        advice = "Set base_model_name_or_path in adapter_config.json to the base model's folder or Hub id."
        return None, f"Its base model, {name}, is not a folder with a full model on this machine. {advice}"
    return None, None


def _no_config(given: str, folder: Path) -> BadInput:
    advice = "Give the folder that save_pretrained wrote."
    for name in ("config.json", "model_index.json"):  # a pipeline's wins, since its parts have the other
        if inner := max([*folder.glob(f"*/{name}"), *folder.glob(f"snapshots/*/{name}")], default=None):
            advice = f"Did you mean {given.rstrip('/')}/{inner.parent.relative_to(folder)}?"
    return BadInput(f"{given} has no config.json, so its architecture is not known. {advice}")


def _ids(names: str | list[str]) -> list[str]:
    """Training writes down whatever it loaded, which may be a folder such as `out/checkpoint-500`."""
    found = map(ids.parse, [names] if isinstance(names, str) else names)
    return [name for name in found if name and not re.fullmatch(r"checkpoint-\d+", name.rpartition("/")[2])]


def _has_chat_template(folder: Path) -> bool:
    if named(folder, "chat_template.jinja") or any(folder.glob("additional_chat_templates/*.jinja")):
        return True
    files = ("tokenizer_config.json", "chat_template.json", "processor_config.json")
    return any(settings_in(folder / name).get("chat_template") for name in files)


def _task_of_class(facts: ModelFacts, config: Json, folder: Path) -> str | None:
    name, support = facts.model_class or "", releases.support(releases.newest(), facts.model_type)
    if support and name in support.image_text_classes:
        return "image-text-to-text"
    if support and name in support.text_classes:
        return DEFAULT_TASK
    bare = _bare_kind(config, folder)
    if name.endswith("ForPreTraining") and bare != kinds.EMBEDDING:  # only a model of text has words to fill in
        return bare.tasks[0]
    if kind := next((kind for kind in kinds.KINDS if name.endswith(kind.endings)), None):
        return kind.tasks[0]
    if ending := next(filter(name.endswith, _OTHER_TASKS), None):
        return _OTHER_TASKS[ending]
    if name.endswith("ForConditionalGeneration"):
        if "vision_config" in config:
            return "image-text-to-text"
        return "text2text-generation" if config.get("is_encoder_decoder") else None
    # The library's bare models have no head. A repository's own code can call anything a Model.
    return bare.tasks[0] if name.endswith("Model") and releases.has_class(releases.newest(), name) else None


def _bare_kind(config: Json, folder: Path) -> kinds.Kind:
    """By what it takes in. Sound comes first, because a model of sound may have a vocabulary or patches too."""
    settings = {*config, *settings_in(folder / "preprocessor_config.json")}
    if settings & {"sampling_rate", "conv_stride", "num_mel_bins"}:
        return kinds.AUDIO_FEATURES
    if settings & {"image_processor_type", "image_mean", "image_size", "num_channels"} and "vocab_size" not in config:
        return kinds.IMAGE_FEATURES
    return kinds.EMBEDDING
