"""Diffusers pipelines that make a picture from text."""

import inspect
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.inputs import given_texts, in_batches
from trainium_support.domain.recipes.scripts.interface import Batch, Job, Match, Output, Runner, moved

STEPS = None  # of denoising; None for the pipeline's own number. A "turbo" or "schnell" model needs only 1 to 4.
PIXELS = None  # along each side; None for the pipeline's own size
REHEARSAL_STEPS = 2
REHEARSAL_LATENTS = 16  # along each side, which is 128 pixels in most pipelines
PICTURE_TOLERANCE = 0.05  # how far rounding in bf16 may move a part's output, as a share of its size
VARIANTS = (None, "bf16", "fp16")  # the copies of a part's weights, in the order in which they are preferred


class Painter:
    """By Hugging Face's recipe: the denoiser and the VAE on the device, and the text encoders and the random numbers on
    the host. It needs torch, diffusers, transformers, accelerate and pillow."""

    flags = ("batch", "prompt", "input", "output")

    def __init__(self, job: Job) -> None:
        self.job, self.named = job, job.output
        self.calls: dict[str, Any] = {}  # each device part's last inputs and output, for the comparison

    def load(self) -> None:
        import torch

        job = self.job
        self.pipeline = pipeline = load_pipeline(job.folder)
        denoiser = getattr(pipeline, "unet", None) or pipeline.transformer
        vae = getattr(pipeline, "vae", None)
        for part in pipeline.components.values():
            if part is denoiser or (vae and part is vae):
                part.to(job.device)
            elif isinstance(part, torch.nn.Module):
                keep_on_host(part, job.device)
        if job.backend and getattr(denoiser, "_repeated_blocks", None):
            with suppress(ValueError):  # it has none of them after all
                denoiser.compile_repeated_blocks(backend=job.backend, fullgraph=False, dynamic=False)
        if not any(module._compiled_call_impl for module in denoiser.modules()):
            denoiser.forward = job.compiled(denoiser.forward)
        self.parts = {"last denoising step": denoiser.forward}
        denoiser.forward = self.noted("last denoising step")
        if vae:
            self.parts["decoded picture"] = vae.decode
            vae.decode = self.noted("decoded picture")
        refuse_cut_prompts(pipeline)
        pipeline.set_progress_bar_config(disable=True)
        self.options = painting_options(pipeline, is_rehearsal=job.device == "cpu")

    def run(self, batch: Batch) -> Output:
        import torch

        pictures = self.pipeline(prompt=batch.inputs, generator=torch.Generator().manual_seed(0), **self.options).images
        item = f"{pictures[0].width} x {pictures[0].height} pixels in {self.options['num_inference_steps']} steps"
        return Output((pictures, moved(self.calls, "cpu")), item=item)

    def noted(self, name: str) -> Callable[..., Any]:
        @wraps(self.parts[name])
        def call(*args: Any, **kwargs: Any) -> Any:
            output = self.parts[name](*args, **kwargs)
            self.calls[name] = args, kwargs, output[0]
            return output

        return call

    def read(self) -> list[Batch]:
        if self.named:
            check_picture_file(Path(self.named))
        if self.job.device == "cpu":
            print(f"A rehearsal takes {REHEARSAL_STEPS} steps at a small size, so its picture is only a blur.")
        else:
            print("The last denoising step and the decoding are compared with the CPU's, on the same inputs.")
        return in_batches(given_texts(self.job) or ["A red apple on a wooden table"], self.job.batch, list)

    def show(self, batch: Batch, output: Output) -> list[str]:
        pictures, calls = output.value
        for name, (_, _, result) in calls.items():
            if not result.isfinite().all():
                raise ValueError(f"The {name} is not a number (NaN). The weights may be damaged.")
        lines = []
        for prompt, picture in zip(batch.items, pictures, strict=False):
            # Only the file that was named is ever replaced.
            file = Path(self.named) if self.named else unused_file(Path(self.job.output or "picture.png"))
            self.named = None
            picture.save(file)
            lines.append(f"painted {prompt!r}, {output.item}, and saved it as {file}")
        return lines

    def compare(self, batch: Batch, output: Output) -> Match:
        """Not the whole run, which takes a CPU very long, and in which each step's rounding moves all later ones."""
        gaps = {}
        for name, (args, kwargs, ours) in output.value[1].items():
            theirs = self.parts[name](*args, **kwargs)[0].float()
            if not theirs.isfinite().all():
                return Match("?", "the CPU's output is not a number")
            gaps[name] = float((ours.float() - theirs).norm() / theirs.norm().clamp(min=1e-9))
        name = max(gaps, key=gaps.__getitem__)
        if not gaps[name]:
            return Match("Y")
        return Match("~" if gaps[name] <= PICTURE_TOLERANCE else "N", f"the {name} is off by {gaps[name]:.2%}")


def download_pipeline(model: str) -> Path:
    """Diffusers fetches only the parts that model_index.json lists, and one copy of each."""
    from diffusers import DiffusionPipeline
    from huggingface_hub import constants, list_repo_files

    names = [] if constants.HF_HUB_OFFLINE else list_repo_files(model)
    denoiser = [name for name in names if name.startswith(("unet/", "transformer/"))]
    return Path(DiffusionPipeline.download(model, variant=variant_among(denoiser), trust_remote_code=False))


def variant_among(names: list[str]) -> str | None:
    """Which copy of the weights to load, of files such as model.safetensors and model.fp16.safetensors."""
    weights = [name for name in names if name.endswith(".safetensors")] or [n for n in names if n.endswith(".bin")]
    found = {name.split(".")[1].partition("-")[0] if name.count(".") > 1 else None for name in weights}
    return next((variant for variant in VARIANTS if variant in found), None)


def load_pipeline(folder: Path) -> Any:
    """In bf16. Each part is loaded by itself, because a pipeline would go on without some of a part's tensors."""
    import diffusers
    import torch
    import transformers

    parts = {}
    for name, entry in json.loads((folder / "model_index.json").read_bytes()).items():
        if name.startswith("_") or not isinstance(entry, list) or not entry[0]:
            continue
        library = {"diffusers": diffusers, "transformers": transformers}.get(entry[0])
        loader = getattr(library or getattr(diffusers.pipelines, entry[0], None), entry[1], None)
        if isinstance(loader, type) and issubclass(loader, torch.nn.Module):
            variant = variant_among([file.name for file in (folder / name).iterdir()])
            options = {"dtype": torch.bfloat16, "variant": variant, "output_loading_info": True}
            parts[name], report = loader.from_pretrained(folder / name, **options)  # type: ignore[attr-defined]
            if missing := sorted(report["missing_keys"]):
                raise ValueError(f"The weights of {name} are incomplete: {len(missing)} missing, such as {missing[0]}.")
    return diffusers.DiffusionPipeline.from_pretrained(folder, dtype=torch.bfloat16, trust_remote_code=False, **parts)


def keep_on_host(part: Any, device: str) -> None:
    """A pipeline hands every part its inputs on the device, and expects the output there."""
    part.register_forward_pre_hook(lambda _, *inputs: moved(inputs, "cpu"), with_kwargs=True)
    part.register_forward_hook(lambda _, inputs, output: moved(output, device))


def refuse_cut_prompts(pipeline: Any) -> None:
    """A pipeline cuts a prompt to a length of its own, which shows only as it calls each tokenizer. Where it has
    several, one must read the prompt whole: Flux gives the start to CLIP, and all of it to T5."""
    parts = {name: getattr(part, "tokenizer", part) for name, part in pipeline.components.items()}
    tokenizers = {name: part for name, part in parts.items() if name.startswith("tokenizer") and part is not None}
    cutting = set()

    def whole(name: str, encode: Any, text: Any, **options: Any) -> Any:
        if options.get("truncation_strategy") == "longest_first":
            texts, limit = [text] if isinstance(text, str) else text, options["max_length"]
            if (length := max(len(tokenizers[name].encode(one, verbose=False)) for one in texts)) > limit:
                cutting.add(name)
                if len(cutting) == len(tokenizers):
                    raise ValueError(f"A prompt has {length:,} tokens, and this model reads {limit:,}. Shorten it.")
        return encode(text=text, **options)

    for name, tokenizer in tokenizers.items():
        tokenizer._encode_plus = partial(whole, name, tokenizer._encode_plus)


def painting_options(pipeline: Any, is_rehearsal: bool) -> dict[str, Any]:
    taken = inspect.signature(pipeline.__call__).parameters
    steps = REHEARSAL_STEPS if is_rehearsal else STEPS or taken["num_inference_steps"].default
    options = {"num_inference_steps": steps}
    side = REHEARSAL_LATENTS * getattr(pipeline, "vae_scale_factor", 4) if is_rehearsal else PIXELS
    if side:  # with binning, PixArt would go back to its own size
        options |= {"height": side, "width": side, "use_resolution_binning": False}
    return {name: value for name, value in options.items() if name in taken}


def check_picture_file(file: Path) -> None:
    """Before the run, which may be long."""
    if file.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp") or file.is_dir():
        raise ValueError(f"{file} cannot hold a picture. Give --output a file that ends in .png, .jpg or .webp.")
    if not file.parent.is_dir():
        raise ValueError(f"There is no folder {file.parent} to save the picture in. Check --output.")


def unused_file(file: Path) -> Path:
    """picture.png, or else picture-2.png, and so on."""
    name, number = file, 1
    while os.path.lexists(name):
        number += 1
        name = file.with_stem(f"{file.stem}-{number}")
    return name


_fits: type[Runner] = Painter
