"""Which instances to rent for some replicas, and which cores each replica gets."""

import math
from collections.abc import Sequence

from pydantic import Field

from trainium_support.domain.estimates.hardware import Instance
from trainium_support.domain.values import Value


class Held(Value):
    model_id: str
    first_core: int = Field(description="From 0, and a multiple of `cores`.")
    cores: int


class Rented(Value):
    instance: str
    cores: int
    holds: list[Held]


def pack(replicas: Sequence[tuple[str, int]], allowed: Sequence[Instance]) -> list[Rented]:
    """The fewest cores rented, then the fewest instances.

    Each replica is a model and a power of two of cores, which the largest instance has. Taken largest first, they then
    leave no gap, and each starts at a multiple of its size. A chip comes in at most two sizes of instance.
    """
    small, large = min(allowed, key=lambda each: each.cores), max(allowed, key=lambda each: each.cores)
    total = sum(cores for _, cores in replicas)
    must_be_large = sum(cores for _, cores in replicas if cores > small.cores)
    # The small ones' cores are rounded up, so they may come to one more large instance.
    in_small_ones = math.ceil(total / small.cores) * small.cores
    larges = max(math.ceil(must_be_large / large.cores), in_small_ones // large.cores)
    rented: list[Rented] = []
    free = 0
    for model_id, cores in sorted(replicas, key=lambda replica: -replica[1]):
        if not free:
            instance = large if len(rented) < larges else small
            rented.append(Rented(instance=instance.name, cores=instance.cores, holds=[]))
            free = instance.cores
        rented[-1].holds.append(Held(model_id=model_id, first_core=rented[-1].cores - free, cores=cores))
        free -= cores
    return rented
