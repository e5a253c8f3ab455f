"""Every parameter is used or refused."""

import pytest

from tests.support.dataset import MID, NEW, OLD

FOX = "model=acme/Fox-2B"


@pytest.mark.parametrize("route", ["models?", f"model?{FOX}&", f"plan?{FOX}&", "check?", "explain?"])
def test_stack_chooses_the_versions(api, route):
    reply = api.request("POST" if route in ("check?", "explain?") else "GET", f"{route}stack={MID.id}", content="a/b")
    assert reply.json()["stack"] == MID.id


@pytest.mark.parametrize("route", ["models.csv?", f"run.py?{FOX}&", f"badge.svg?{FOX}&", "compare?"])
def test_stack_is_the_same_as_its_parts(api, route):
    by_id, by_parts = (api.get(f"{route}{each}") for each in (f"stack={MID.id}", "library_version=5.10"))
    assert by_id.status_code == 200 and by_id.text == by_parts.text != api.get(route).text


@pytest.mark.parametrize(
    "address",
    [
        f"models?stack={MID.id}&compiler=2.29",
        f"models?stack={MID.id}&sdk=2.34",
        f"model?{FOX}&model=acme/Lynx-8B",
        f"compare?to={NEW.id}&stack={MID.id}",
        f"compare?from={OLD.id}&to={NEW.id}&compiler=2.28",
    ],
)
def test_parameters_that_disagree_are_refused(api, address):
    assert api.get(address).status_code == 400


@pytest.mark.parametrize(
    ("address", "named"),
    [
        ("models?query=qwen", ["query", "q"]),
        ("models?library-version=5.10", ["library-version", "library_version"]),
        (f"plan?{FOX}&batch_size=8", ["batch_size", "batch"]),
        (f"plan?{FOX}&max_context=8", ["max_context", "context"]),
        ("model?model_id=acme/Fox-2B", ["model_id", "model"]),
        ("compare?source=2.28", ["source"]),
        ("models.csv?limit=1", ["limit"]),
        ("results.parquet?compiler=2.28", ["compiler"]),
        ("status?x", ["x"]),
    ],
)
def test_an_unused_parameter_is_named_with_the_nearest(api, address, named):
    reply = api.get(address)
    detail = reply.json()["detail"]
    assert reply.status_code == 400 and f"“{named[0]}”" in detail and all(f" {name}?" in detail for name in named[1:])
