"""`GET plan`, and `context` and `batch` on the other routes."""

import pytest

from tests.support import planned
from tests.support.server import until

LONG = {"context": "32k", "batch": "8"}


@pytest.fixture
def hub(hub):
    planned.publish(hub)
    return hub


def test_a_plan_is_for_one_short_prompt_by_default(api):
    plan = api.get("plan", params={"model": "ACME/heron-32b"}).json()
    assert (plan["model_id"], plan["context"], plan["batch"], plan["pending"]) == ("acme/Heron-32B", 1024, 1, False)
    assert [option["cores"] for option in plan["options"]] == [1, 2, 4, 8, 16, 32, 64]
    assert (plan["options"][0]["fits"], plan["options"][4]["splits"]) == ("no", "no")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("context=0", "The context must be a whole number"),
        ("context=-5", "not “-5”"),
        ("batch=1e99", "The batch must be"),
        ("contxt=8k", "Did you mean context?"),
        ("context_length=8k", "Did you mean context?"),
        ("batch_size=8", "Did you mean batch?"),
    ],
)
def test_every_route_refuses_a_bad_context_or_batch(api, query, words):
    replies = [api.get(f"{route}?model=acme/Heron-32B&{query}") for route in ("plan", "run.py")]
    for reply in (*replies, api.post(f"check?{query}", content="acme/Heron-32B")):
        assert reply.status_code == 400 and words in reply.json()["detail"]


def test_a_model_that_does_not_exist_differs_from_one_that_could_not_be_looked_up(api, hub):
    assert api.get("plan?model=no/such").status_code == 404
    hub.fail((500, b""), "heron-tune")
    reply = api.get("plan?model=someone/heron-tune")
    assert reply.status_code == 503 and "could not be looked up" in reply.json()["detail"]


def test_a_slow_hub_leaves_a_plan_pending(api, hub):
    hub.fail("stall", "config.json|heron-tune")
    early = api.get("plan?model=acme/Lynx-8B").json()
    assert early["pending"] and early["cores"] is None and "asking again" in early["notes"][0]
    for address in ("plan?model=someone/heron-tune", "run.py?model=acme/Lynx-8B&context=32k"):
        reply = api.get(address)
        assert reply.status_code == 503 and reply.headers["Retry-After"]
    hub.recover()
    until(lambda: not api.get("plan?model=acme/Lynx-8B").json()["pending"])
    assert hub.count("Lynx-8B/resolve") == 1


def test_check_has_plans_only_when_asked(api):
    body = "acme/Heron-32B\nno/such"
    plain, report = (api.post("check", params=params, content=body).json() for params in ({}, LONG))
    assert "all_fit" not in plain and "plan" not in plain["models"][0]
    heron, missing = report["models"]
    assert heron["plan"] == api.get("plan", params={"model": "acme/Heron-32B"} | LONG).json()
    assert missing["plan"] is None and "has no public model" in missing["plan_error"] and not report["all_fit"]


def test_a_long_context_fits_on_more_cores(api):
    plan = api.get("plan", params={"model": "acme/Heron-32B"} | LONG).json()
    four, eight = plan["options"][2:4]
    assert (plan["cores"], plan["max_context"], four["fits"], eight["fits"]) == (8, 40960, "no", "yes")
    assert eight["cache_bytes"] == 64 * 2 * 128 * 2 * 32768 * 8  # layers, keys and values, one head, bf16, tokens


def test_a_malformed_config_is_named(api):
    for route in ("plan", "run.py"):
        reply = api.get(route, params={"model": "acme/Crooked-32B"} | LONG)
        assert reply.status_code == 400 and "num_hidden_layers" in reply.json()["detail"]
