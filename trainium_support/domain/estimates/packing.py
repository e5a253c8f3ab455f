"""Which instances to rent for some replicas, and which cores each replica gets."""

import math
from collections import Counter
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


def to_rent(sizes: Counter[int], allowed: Sequence[Instance]) -> Counter[Instance]:
    """For so many replicas of each number of cores: the fewest cores rented, then the fewest instances.

    The sizes are powers of two, which the largest instance has. A chip comes in at most two sizes of instance.
    """
    small, large = min(allowed, key=lambda each: each.cores), max(allowed, key=lambda each: each.cores)
    total = sum(cores * count for cores, count in sizes.items())
    must_be_large = sum(cores * count for cores, count in sizes.items() if cores > small.cores)
    # The small ones' cores are rounded up, so they may come to one more large instance.
    in_small_ones = math.ceil(total / small.cores) * small.cores
    larges = max(math.ceil(must_be_large / large.cores), in_small_ones // large.cores)
    smalls = max(math.ceil((total - larges * large.cores) / small.cores), 0)
    return Counter({large: larges}) + Counter({small: smalls})


def pack(replicas: Sequence[tuple[str, int]], allowed: Sequence[Instance]) -> list[Rented]:
    """Each replica is a model and its cores. Largest first, they leave no gap and start at multiples of their size."""
    instances = to_rent(Counter(cores for _, cores in replicas), allowed).elements()
    rented: list[Rented] = []
    free = 0
    for model_id, cores in sorted(replicas, key=lambda replica: -replica[1]):
        if not free:
            instance = next(instances)
            rented.append(Rented(instance=instance.name, cores=instance.cores, holds=[]))
            free = instance.cores
        rented[-1].holds.append(Held(model_id=model_id, first_core=rented[-1].cores - free, cores=cores))
        free -= cores
    return rented
