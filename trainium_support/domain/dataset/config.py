"""What is kept of a model's config.json."""

import json
from functools import lru_cache

from trainium_support.domain.dataset.facts import kv_heads_from_config

MALFORMED = "null"
"""Stands for a file that holds no JSON object."""
_BULKY = ("id2label", "label2id", "quantization_config", "quantization", "auto_map")
_DEEPEST, _LONGEST, _MOST_CHARS = 4, 1024, 40_000


def excerpt_of(config: object) -> str:
    """As compact JSON, which can be a key. It has all that a model's shape can depend on."""
    text = json.dumps(_small(config, _DEEPEST), separators=(",", ":")) if isinstance(config, dict) else MALFORMED
    return text if len(text) <= _MOST_CHARS else "{}"


@lru_cache(maxsize=1024)
def heads_in(excerpt: str | None) -> int | None:
    return kv_heads_from_config(json.loads(excerpt or MALFORMED))


def _small(value: object, depth: int) -> object:
    if isinstance(value, dict):
        return {key: _small(inner, depth - 1) for key, inner in value.items() if depth and key not in _BULKY}
    if isinstance(value, list):
        return [_small(inner, depth - 1) for inner in value[:_LONGEST] if depth]
    return value[:_LONGEST] if isinstance(value, str) else value
