"""A Diffusers pipeline's folder: its model_index.json names the parts, and each part has a folder of its own."""

import os
from pathlib import Path

from trainium_support.service.folders.local_files import Json, first_fault, named, tokenizer_fault
from trainium_support.service.folders.local_weights import Weights, joined, read_weights

# Diffusers' own text-to-image classes, less those that also need a picture. A name alone cannot tell: FluxPipeline
# paints, and WanPipeline makes videos.
PAINTERS = (
    *("AuraFlow", "Chroma", "CogView3Plus", "CogView4", "Flux", "Flux2", "Flux2Klein", "GlmImage", "HunyuanDiT", "IF"),
    *("Ideogram4", "Kandinsky3", "Krea2", "LatentConsistencyModel", "Lumina", "Lumina2", "NucleusMoEImage", "PRX"),
    *("OvisImage", "PixArtAlpha", "PixArtSigma", "QwenImage", "QwenImage21", "Sana", "StableDiffusion", "ZImage"),
    *("StableDiffusion3", "StableDiffusionXL"),
)
_WITHOUT_WEIGHTS = ("Processor", "ProcessorFast", "FeatureExtractor", "Guidance")
# A part may hold several copies of its weights, in 16 and 32 bits, and only the first of these counts.
_ENTRIES = [
    entry
    for variant in ("", ".bf16", ".fp16")
    for stem in ("diffusion_pytorch_model", "model")
    for entry in (f"{stem}{variant}.safetensors", f"{stem}.safetensors.index{variant}.json")
]
_ENTRIES += ["diffusion_pytorch_model.bin", "diffusion_pytorch_model.bin.index.json"]
_ENTRIES += ["pytorch_model.bin", "pytorch_model.bin.index.json"]


def pipeline_weights(folder: Path, index: Json) -> Weights:
    """Of all its parts together, with whatever would stop one from loading."""
    parts = []
    for name, entry in index.items():
        match entry:
            case [_, str(class_name)] if name.isidentifier() and not name.startswith("_"):
                if part := _part(folder / name, class_name):
                    tensors = {f"{name}.{key}": tensor for key, tensor in part.tensors.items()}
                    faults = [f"In its part {name}: {fault}" for fault in part.faults]
                    parts.append(part._replace(tensors=tensors, faults=faults))
    lack = "model_index.json lists no part that has weights. Copy or download it again."
    return joined(parts) if parts else Weights(faults=[lack])


def _part(folder: Path, class_name: str) -> Weights | None:
    """None for a sound one that has no weights."""
    fault: str | None = None
    if not (os.access(folder, os.R_OK) and folder.is_dir()):
        fault = "its folder is missing or cannot be read. Copy or download it again."
    elif "Tokenizer" in class_name:
        fault = tokenizer_fault(folder, is_needed=True, generates=False)
    elif class_name.endswith("Scheduler"):
        fault = first_fault(folder, "scheduler_config.json")
    elif not class_name.endswith(_WITHOUT_WEIGHTS) and not (fault := first_fault(folder, "config.json")):
        if entries := named(folder, *_ENTRIES):
            return read_weights(folder / entries[0])
        fault = "its weights, or the index that lists their files, are missing. Copy or download them again."
    return Weights(faults=[fault]) if fault else None
