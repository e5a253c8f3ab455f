"""Trainium instances, and how many cores a model's weights need."""

from typing import NamedTuple

CORES_PER_CHIP = 4
DEGREES = (1, 2, 4, 8, 16)
"""The sweep uses at most 16 cores."""
USABLE_SHARE = 0.8
"""Of a core's memory, for weights. Published runs put it between 0.64 (16.4 GB fits) and 1 (29.5 GB does not)."""
_CORE_BYTES = {"trn2": 24 * 2**30, "trn3": 36 * 2**30}


class Instance(NamedTuple):
    name: str
    target: str
    cores: int
    caveat: str = ""


INSTANCES = (
    Instance("trn2.3xlarge", "trn2", 4, "Few regions offer it."),
    Instance("trn2.48xlarge", "trn2", 64),
    Instance("trn3.48xlarge", "trn3", 64, "This instance type is reported, not confirmed by AWS's documentation."),
)


def smallest_instance(target: str, cores: int | None) -> Instance | None:
    """By core count alone: host memory is not checked."""
    return next((i for i in INSTANCES if cores and i.target == target and i.cores >= cores), None)


def chips_for(cores: int) -> int:
    return -(-cores // CORES_PER_CHIP)


def degrees_that_hold(weight_bytes: int, target: str) -> list[int] | None:
    """The core counts with room for the weights, or None for a target whose memory is not known."""
    if target not in _CORE_BYTES:
        return None
    return [cores for cores in DEGREES if weight_bytes / cores <= _CORE_BYTES[target] * USABLE_SHARE]


def cores_for(weight_bytes: int, kv_heads: int | None, target: str) -> int | None:
    """The fewest cores that hold the weights and, as tensor parallelism needs, divide the key-value heads."""
    return next((n for n in degrees_that_hold(weight_bytes, target) or [] if (kv_heads or n) % n == 0), None)


def heads_matter(weight_bytes: int | None) -> bool:
    """One core divides any head count, so config.json is worth fetching only for larger models."""
    return weight_bytes is not None and weight_bytes > min(_CORE_BYTES.values()) * USABLE_SHARE
