"""The sweep's own limits: the kinds of model that it does not try. Out of scope does not mean that a model fails."""

import re
from typing import NamedTuple

from domain import hardware
from domain.facts import ModelFacts
from domain.stacks import DEFAULT_LIBRARY, Stack, library_name
from domain.words import gigabytes

_SERVING = "vLLM Neuron (beta; Llama, Qwen3, Qwen3-VL and GPT-OSS)"
_LABELS = {
    "adapter": "an adapter",
    "format": "quantized or converted",
    "library": "another library",
    "custom_code": "custom code",
    "size": "too large",
}
_ADVICE = {
    "adapter": "Merge the adapter into its base model and run the merged weights.",
    "format": "Run the original, unquantized weights instead.",
    "library": "Choose a stack of the model's own library, where there is one.",
    "custom_code": f"Look for a version that the library supports natively, or for serving try {_SERVING}.",
    "size": f"A trn2.48xlarge has 64 cores. For serving, try {_SERVING} or SGLang-Neuron "
    "(preview; very large mixture-of-experts models).",
}
# The dataset's wording of exclusions is not published, so these look for its key words.
_EXCLUSIONS = {
    "adapter": r"\blora\b|\badapter\b",
    "format": r"(?<!un)(?<!not )quantiz|\bgguf\b",
    "custom_code": r"remote.code|custom.code",
    "size": r"too (large|big)|not fit|n't fit",
}
# Other library names, such as vllm or sentence-transformers, often label ordinary Transformers weights.
_NOT_TRANSFORMERS = ("diffusers", "keras", "keras-hub", "nemo", "sklearn", "spacy", "ultralytics")


class Limit(NamedTuple):
    name: str
    reason: str

    @property
    def label(self) -> str:
        return _LABELS[self.name]

    @property
    def advice(self) -> str:
        return _ADVICE[self.name]


def limit_in_facts(facts: ModelFacts, stack: Stack) -> Limit | None:
    library = library_name(stack.library)
    if facts.adapter:
        return Limit("adapter", "It is an adapter, which loads on top of a base model; the sweep runs whole models.")
    if facts.other_format:
        return Limit("format", f"Its weights are in {facts.other_format.upper()} format, not that of {library}.")
    if facts.quantization:
        method = "" if facts.quantization == "quantized" else f" ({facts.quantization})"
        return Limit("format", f"It is a quantized checkpoint{method}; the sweep runs bf16 weights.")
    foreign = facts.library in _NOT_TRANSFORMERS or stack.library != DEFAULT_LIBRARY
    if facts.library and facts.library != stack.library and foreign:
        return Limit("library", f"It is a {library_name(facts.library)} model, and this stack runs {library}.")
    if facts.custom_code:
        return Limit("custom_code", "Its repository has custom code (trust_remote_code), which the sweep leaves out.")
    if facts.weight_bytes and hardware.degrees_that_hold(facts.weight_bytes, stack.target) == []:
        size = gigabytes(facts.weight_bytes / 1e9)
        return Limit("size", f"Its bf16 weights ({size}) are too large for the sweep's 16 cores.")
    return None


def limit_in_exclusion(exclusion: str) -> Limit | None:
    for name, pattern in _EXCLUSIONS.items():
        if re.search(pattern, exclusion, re.IGNORECASE):
            return Limit(name, f"The sweep left it out: {exclusion.rstrip('.')}.")
    return None
