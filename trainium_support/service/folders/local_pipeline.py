"""A Diffusers pipeline's folder: its model_index.json names the parts, and each part has a folder of its own."""

from pathlib import Path
from typing import Any

from trainium_support.service.folders.local_files import Tensors, Unreadable, Weights, json_in, part_weights
from trainium_support.service.folders.local_tokenizer import tokenizer_faults

# Diffusers' own text-to-image classes, less those that also need a picture. A name alone cannot tell: FluxPipeline
# paints, and WanPipeline makes videos.
PAINTERS = (
    *("AuraFlow", "Chroma", "CogView3Plus", "CogView4", "Flux", "Flux2", "Flux2Klein", "GlmImage", "HunyuanDiT", "IF"),
    *("Ideogram4", "Kandinsky3", "Krea2", "LatentConsistencyModel", "Lumina", "Lumina2", "NucleusMoEImage", "PRX"),
    *("OvisImage", "PixArtAlpha", "PixArtSigma", "QwenImage", "QwenImage21", "Sana", "StableDiffusion", "ZImage"),
    *("StableDiffusion3", "StableDiffusionXL"),
)
_WITHOUT_WEIGHTS = ("Scheduler", "Processor", "ProcessorFast", "FeatureExtractor", "Guidance")


def paints(name: object) -> bool:
    """Whether this class of pipeline makes a picture from text alone."""
    return any(name == f"{painter}Pipeline" for painter in PAINTERS)


def pipeline_weights(folder: Path, index: dict[str, Any]) -> Weights:
    """Of all its parts together, with whatever would stop one from loading."""
    parts = {
        name: _part(folder / name, entry[1])
        for name, entry in index.items()
        if name.isidentifier() and isinstance(entry, list) and len(entry) == 2 and isinstance(entry[1], str)
        if not name.startswith("_")
    }
    faults = [f"In its part {name}: {fault}" for name, part in parts.items() for fault in part.faults]
    models = {name: part for name, part in parts.items() if part.kind or part.faults}
    if not models:
        return Weights(None, {}, ["model_index.json lists no part that has weights. Copy or download it again."])
    tensors: Tensors = {}
    if all(part.tensors for part in models.values()):
        tensors = {f"{name}.{key}": tensor for name, part in models.items() for key, tensor in part.tensors.items()}
    kind = "pytorch" if any(part.kind == "pytorch" for part in models.values()) else "safetensors"
    return Weights(kind, tensors, faults, note=next((part.note for part in models.values() if part.note), None))


def _part(folder: Path, class_name: str) -> Weights:
    try:
        names = sorted(file.name for file in folder.iterdir())
    except OSError:
        return Weights(None, {}, ["its folder is missing or cannot be read. Copy or download it again."])
    if "Tokenizer" in class_name:
        return Weights(None, {}, tokenizer_faults(folder, names, is_needed=True, generates=False))
    try:
        if class_name.endswith("Scheduler"):
            json_in(folder / "scheduler_config.json")
        if class_name.endswith(_WITHOUT_WEIGHTS):
            return Weights(None, {}, [])
        json_in(folder / "config.json")
        return part_weights(folder, names)
    except Unreadable as fault:
        return Weights(None, {}, [str(fault)])
