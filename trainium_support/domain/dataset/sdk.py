"""Neuron SDK releases. Users know the SDK's number; the dataset records the compiler's."""

import re
from typing import NamedTuple

NEURON_DOCS = "https://awsdocs-neuron.readthedocs-hosted.com/en/latest"
_NUMBER = re.compile(r"(?:neuron *)?(?:sdk *)?v?(\d+\.\d+)(?:\.\d+)?", re.IGNORECASE)


class Image(NamedTuple):
    """A container image. One compiler ships with several versions of torch-neuronx, so both must match."""

    compiler_build: str
    torch_neuronx: str
    address: str


class MachineImage(NamedTuple):
    name: str
    torch: str
    environment: str


class Architecture(NamedTuple):
    model_type: str
    model_class: str
    tasks: tuple[str, ...]
    quantization: str | None = None
    """Where the architecture is published in no other form."""


class Served(NamedTuple):
    """One of AWS's recipes for vLLM Neuron."""

    page: str
    architecture: Architecture
    checkpoints: dict[str, tuple[str, ...]]
    """Each with the chips that it was validated on."""


class Release(NamedTuple):
    number: str
    compiler: str
    """Without its `+build`."""
    images: tuple[Image, ...] = ()
    """Only those seen in use, on an x86 host. A tag is never guessed."""
    machine_image: MachineImage | None = None
    """For an x86 host."""
    arm: bool = False
    """Whether it, or a patch release of it, runs on an Arm host."""
    served: tuple[Served, ...] = ()
    """It may be incomplete, so absence shows nothing."""


_TORCH_2_14 = MachineImage(
    "Deep Learning AMI Neuron torch-neuronx 2.14.0", "2.14.0", "/opt/aws_neuronx_venv_torch_neuronx_2_14_0"
)
_TRN2, _TRN3, _BOTH = ("trn2",), ("trn3",), ("trn2", "trn3")
_TEXT = ("text-generation",)

RELEASES = (
    Release(
        "2.33",
        "2.28.7631.0",
        images=(
            Image(
                "8f7b0cf5",
                "2.14.3.0.1+b1b6c66",
                "public.ecr.aws/neuron/torch-neuronx:2.14.0-neuronx-py314-sdk2.33.0-ubuntu26.04",
            ),
        ),
        machine_image=_TORCH_2_14,
    ),
    Release(
        "2.34",
        "2.29.16866.0",
        machine_image=_TORCH_2_14,
        arm=True,
        served=(
            Served(
                "llama-3",
                Architecture("llama", "LlamaForCausalLM", _TEXT),
                {
                    "meta-llama/Llama-3.2-1B-Instruct": _BOTH,
                    "meta-llama/Llama-3.1-8B-Instruct": _TRN2,
                    "meta-llama/Llama-3.3-70B-Instruct": _TRN2,
                    "nvidia/Llama-3.3-70B-Instruct-FP8": _BOTH,
                },
            ),
            Served(
                "gpt-oss",
                Architecture("gpt_oss", "GptOssForCausalLM", _TEXT, "mxfp4"),
                {"openai/gpt-oss-20b": _BOTH, "openai/gpt-oss-120b": _TRN3},
            ),
            Served("qwen3-32b", Architecture("qwen3", "Qwen3ForCausalLM", _TEXT), {"Qwen/Qwen3-32B": _TRN2}),
            Served(
                "qwen3-vl",
                Architecture("qwen3_vl", "Qwen3VLForConditionalGeneration", ("image-text-to-text",)),
                {
                    "Qwen/Qwen3-VL-8B-Instruct": _TRN2,
                    "Qwen/Qwen3-VL-8B-Thinking": _TRN2,
                    "Qwen/Qwen3-VL-32B-Instruct": _BOTH,
                    "Qwen/Qwen3-VL-32B-Thinking": _BOTH,
                },
            ),
            Served(
                "qwen3-embedding-8b",
                Architecture("qwen3", "Qwen3ForCausalLM", ("feature-extraction", "sentence-similarity")),
                {"Qwen/Qwen3-Embedding-8B": _BOTH},
            ),
            Served(
                "qwen3-asr",
                Architecture("qwen3_asr", "Qwen3ASRForConditionalGeneration", ("automatic-speech-recognition",)),
                {"Qwen/Qwen3-ASR-1.7B": _TRN2},
            ),
        ),
    ),
)
"""Oldest first."""


def release_of(compiler: str) -> Release | None:
    version = compiler.partition("+")[0]
    return next((release for release in RELEASES if release.compiler == version), None)


def release_numbered(text: str) -> Release | None:
    """The release called `2.33` or `SDK 2.33`. A patch release, such as `2.33.1`, counts as the same."""
    found = _NUMBER.fullmatch(text.strip())
    return next((release for release in RELEASES if found and release.number == found[1]), None)
