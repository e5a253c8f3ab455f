"""The two rules of a fleet, each against brute force."""

import math
from collections import Counter
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from tests.domain.estimates.test_plan import ANCHOR, STACK, dense
from tests.support.dataset import estimator
from trainium_support.domain.estimates.hardware import INSTANCES, smallest_instance
from trainium_support.domain.estimates.packing import pack
from trainium_support.domain.estimates.planner import COUNTS
from trainium_support.domain.workload import Workload


def holds(sizes, rooms):
    """Tries every instance for every replica."""
    if not sizes:
        return True
    first, *rest = sizes
    tries = {room: at for at, room in enumerate(rooms) if room >= first}
    return any(holds(rest, [*rooms[:at], room - first, *rooms[at + 1 :]]) for room, at in tries.items())


def cheapest(sizes, allowed):
    counts = product(*(range(math.ceil(sum(sizes) / each.cores) + 2) for each in allowed))
    rentals = ([each.cores for each, count in zip(allowed, way, strict=True) for _ in range(count)] for way in counts)
    for rooms in sorted(rentals, key=lambda rooms: (sum(rooms), len(rooms))):
        if sum(rooms) >= sum(sizes) and holds(sorted(sizes, reverse=True), rooms):
            return sum(rooms), len(rooms)
    raise AssertionError(sizes)


@given(
    st.lists(st.sampled_from(COUNTS), max_size=5),
    st.integers(0, 16),
    st.sampled_from([INSTANCES[:2], INSTANCES[2:], INSTANCES[:1], INSTANCES[1:2]]),
)
def test_no_core_is_used_twice_and_no_fewer_would_do(sizes, fours, allowed):
    sizes = [size for size in (*sizes, *[4] * fours) if size <= allowed[-1].cores]
    replicas = [(f"a/m{number}", size) for number, size in enumerate(sizes)]
    rented = pack(replicas, allowed)
    assert Counter((held.model_id, held.cores) for each in rented for held in each.holds) == Counter(replicas)
    for each in rented:
        cores = [held.first_core + step for held in each.holds for step in range(held.cores)]
        assert len(set(cores)) == len(cores) and max(cores) < each.cores
        assert not any(held.first_core % held.cores for held in each.holds)
    assert (sum(each.cores for each in rented), len(rented)) == cheapest(sizes, allowed)


def test_small_instances_that_add_up_to_a_large_one_give_way_to_it():
    assert [each.cores for each in pack([("a/b", 1)] * 61, INSTANCES[:2])] == [64]
    assert [each.cores for each in pack([("a/b", 1)] * 60, INSTANCES[:2])] == [4] * 15


@given(st.sampled_from([8, 24, 64, 140]), st.sampled_from([2, 8, 32]), st.integers(1, 40), st.integers(1, 24))
def test_every_replica_fits_every_batch_is_served_and_no_fewer_cores_would_do(layers, heads, thousands, batch):
    world = estimator([ANCHOR], [dense("x/m", layers, heads)])
    planner, context = world.planner(world.known.model("x/m"), STACK), 1000 * thousands
    ways = [
        (cores * replicas, smallest_instance("trn2", cores).cores, replicas, cores)
        for cores, replicas in product(COUNTS, range(1, batch + 1))
        if planner.fit(cores, Workload(context, math.ceil(batch / replicas))).fits == "yes"
    ]
    deploy = planner.deploy(Workload(context, batch))
    assert (deploy and (deploy.replicas, deploy.cores)) == (min(ways)[2:] if ways else None)
    if deploy:
        assert deploy.batch * deploy.replicas >= batch
        assert planner.fit(deploy.cores, Workload(context, deploy.batch)).fits == "yes"
