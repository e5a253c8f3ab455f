"""Trainium instances, and how many cores a model's weights need."""

import math
from dataclasses import replace
from typing import NamedTuple

from trainium_support.domain.dataset import StackChoice, Stacks

PRICES_PAGE = "https://aws.amazon.com/ec2/capacityblocks/pricing/"
CORES_PER_CHIP = 4
DEGREES = (1, 2, 4, 8, 16)
"""The tests use at most 16 cores."""
USABLE_SHARE = 0.8
"""Of a core's memory, for weights. Published runs put it between 0.64 (16.4 GB fits) and 1 (29.5 GB does not)."""
_CORE_BYTES = {"trn2": 24 * 2**30, "trn3": 36 * 2**30}
_SHORT_CACHE_BYTES = 2**30
"""More than a short prompt's cache takes in a model that one core holds."""


class Instance(NamedTuple):
    name: str
    target: str
    cores: int
    caveat: str = ""
    ram_gib: int | None = None
    """The host's own memory. AWS states the larger one's, and users report the smaller's."""

    def share(self, cores: int) -> str:
        """Names the whole too, since that is what is rented."""
        if cores == self.cores:
            return f"all {cores} cores of a {self.name}"
        return f"{cores} of a {self.name}'s {self.cores} cores"


INSTANCES = (
    Instance("trn2.3xlarge", "trn2", 4, f"Few AWS regions offer a trn2.3xlarge: {PRICES_PAGE} lists them.", 128),
    Instance("trn2.48xlarge", "trn2", 64, ram_gib=2048),
    Instance("trn3en.24xlarge", "trn3", 16, "A trn3en.24xlarge has an Arm CPU, and needs Neuron SDK 2.34.1."),
    Instance("trn3.48xlarge", "trn3", 64),
)
BY_NAME = {instance.name: instance for instance in INSTANCES}


def instances_of(target: str) -> list[Instance]:
    """Smallest first."""
    return [instance for instance in INSTANCES if instance.target == target]


def smallest_instance(target: str, cores: int | None) -> Instance | None:
    """By core count alone: host memory is not checked."""
    return next((each for each in instances_of(target) if cores and each.cores >= cores), None)


def untested_chip(stacks: Stacks, choice: StackChoice) -> tuple[StackChoice, str | None]:
    """A plan needs only the hardware. For a chip with no results for the library: the versions to borrow, and it."""
    target, anywhere = choice.target.strip().lower(), replace(choice, target="")
    libraries = {stack.library for stack in stacks.all if stack.target == target}
    if target not in _CORE_BYTES or (libraries and stacks.choose(anywhere).library in libraries):
        return choice, None
    return anywhere, target


def core_bytes(target: str) -> int | None:
    return _CORE_BYTES.get(target)


def chips_for(cores: int) -> int:
    return -(-cores // CORES_PER_CHIP)


def cores_to_hold(weight_bytes: int, target: str) -> int | None:
    """The fewest cores with room for the weights, or None for a target whose memory is not known."""
    return math.ceil(weight_bytes / (_CORE_BYTES[target] * USABLE_SHARE)) if target in _CORE_BYTES else None


def degrees_that_hold(weight_bytes: int, target: str) -> list[int] | None:
    """Those of the tests' core counts that have room."""
    fewest = cores_to_hold(weight_bytes, target)
    return None if fewest is None else [cores for cores in DEGREES if cores >= fewest]


def cores_for(weight_bytes: int, kv_heads: int | None, target: str) -> int | None:
    """The fewest cores that hold the weights and, as tensor parallelism needs, divide the key-value heads."""
    return next((n for n in degrees_that_hold(weight_bytes, target) or [] if (kv_heads or n) % n == 0), None)


def heads_matter(weight_bytes: int | None) -> bool:
    """One core divides any head count, so config.json changes an estimate only for a model that may need more."""
    return weight_bytes is not None and weight_bytes + _SHORT_CACHE_BYTES > min(_CORE_BYTES.values()) * USABLE_SHARE
