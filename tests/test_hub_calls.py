"""What a call does when the Hub drips, limits or sends bad text, and how long a command waits."""

import json
import threading
import time
from email.utils import formatdate

import pytest

from tests.support.dataset import NEW, NEXT, model, next_sweep, parquet, row
from tests.support.fake_hub import DRIPS
from tests.support.server import until
from trainium_support.hub import Hub, HubError, RateLimited, Unreachable, parse_json
from trainium_support.service.loading import store as store_module
from trainium_support.service.loading.store import Store
from trainium_support.settings import DATASET, Settings


def default_stack(store):
    return store.state.require().catalog.stacks.default


@pytest.mark.parametrize("drip", DRIPS)
def test_a_call_that_drips_ends_and_hangs_up(hub, drip):
    hub.fail(drip)
    with pytest.raises(HubError, match="HTTP 503" if drip == "drip error" else "did not answer"):
        Hub(silence=0.3).head(DATASET)
    assert until(lambda: hub.dripping == 0)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"RateLimit": '"api";r=0;t=290', "Retry-After": "20"}, 290),
        ({"RateLimit": '"api";r=499;t=290', "Retry-After": "20"}, 20),
        ({"RateLimit": '"api";r=9;t=290, "pages";r=0;t=100'}, 100),
        ({"RateLimit": '"api";r=499;t=290'}, 60),
        ({"Retry-After": lambda: formatdate(time.time() + 200, usegmt=True)}, 200),
        ({"Retry-After": "soon"}, 60),
        ({"Retry-After": "9" * 5000}, 3600),
    ],
)
def test_only_a_used_up_allowance_waits_out_its_window(hub, headers, seconds):
    hub.fail((429, b"", {name: value() if callable(value) else value for name, value in headers.items()}))
    client = Hub()
    with pytest.raises(RateLimited):
        client.head(DATASET)
    assert client.rate_limited_for == pytest.approx(seconds, abs=15)


@pytest.mark.parametrize("where", ["/api/", "/resolve/"])
@pytest.mark.parametrize("token", ["", "hf_invented"])
def test_each_allowance_runs_out_by_itself(hub, monkeypatch, where, token):
    client = Hub()
    limited, other = (client.model, client.config) if where == "/api/" else (client.config, client.model)
    monkeypatch.setenv("HF_TOKEN", token)
    hub.fail((429, b"", {"Retry-After": "200"}), where)
    for _ in range(2):
        with pytest.raises(RateLimited):
            limited("acme/Lynx-8B")
    assert hub.count(where) == 1 and other("acme/Lynx-8B")
    hub.recover()
    monkeypatch.setenv("HF_TOKEN", "" if token else "hf_invented")
    assert limited("acme/Lynx-8B")


def test_a_limit_on_files_does_not_stop_the_rankings(hub):
    store = Store(Settings())
    store.refresh()
    hub.files = hub.files | {"data/more.parquet": parquet([row("z/z")])}
    hub.fail((429, b"", {"RateLimit": '"resolvers";r=0;t=200'}), "/resolve/")
    asked = hub.count("/api/buckets")
    store.refresh()
    assert store.state.faults and hub.count("/api/buckets") > asked


@pytest.mark.parametrize("encoding", ["escaped", "utf-8", "utf-16"])
def test_half_a_surrogate_pair_is_replaced_and_a_whole_one_kept(encoding):
    text = json.dumps({"a\udc00": ["b\ud800", "🙂", "\\ud800"]}, ensure_ascii=encoding == "escaped")
    content = text.encode(encoding.replace("escaped", "ascii"), "surrogatepass")
    assert parse_json(content) == {"a\ufffd": ["b\ufffd", "🙂", "\\ud800"]}


def test_a_surrogate_from_the_hub_breaks_no_route_even_after_a_restart(hub, client):
    hub.models += [model("odd/kind", "a\ud800", downloads=10**6), model("odd/\udc00", downloads=10**6)]
    hub.folders += ["neuronxcc-\ud800"]
    store = Store(Settings())
    store.refresh()
    for api in (client(store), client(Store(Settings()))):
        assert "odd/kind" in api.get("models?view=downloads").text
        assert "odd/\ufffd" in api.get("models.csv?view=downloads").text
        assert "a\ufffd" in api.get("model?model=odd/kind").text


def test_private_models_show_only_on_request_and_are_never_saved(hub, home, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_invented")
    hub.files = hub.files | {"data/secret.parquet": parquet([row("someone/secret")])}
    assert Hub().model("someone/secret") is None and Hub().search("secret", 5) == []
    store = Store(Settings())
    store.refresh()
    assert Hub(private=True).model("someone/secret").downloads == 99999
    assert store.state.require().catalog.find("someone/secret").facts is None
    saved = json.loads(next(home.rglob("hub.json")).read_text())["data"]
    assert saved["facts"] and "secret" not in json.dumps([saved["facts"], saved["rankings"], saved["kv_heads"]])


def test_after_its_time_a_hub_makes_no_call_and_then_works_again(hub):
    client = Hub()
    with client.within(0), pytest.raises(Unreachable):
        client.head(DATASET)
    assert not hub.requests and client.head(DATASET).revision == hub.revision


@pytest.mark.parametrize("fault", ["hang", "drip headers", "drip body"])
def test_with_a_copy_a_command_stops_waiting_and_says_why(hub, store, monkeypatch, fault):
    monkeypatch.setattr(store_module, "_QUIET_SECONDS", 0.01)
    hub.fail(fault)
    command, said = Store(Settings(), Hub(silence=600)), []
    command.refresh_within(0.5, rankings=True, on_wait=said.append)
    assert said[0].startswith("Waiting for the Hub (looking for the newest results).")
    assert (default_stack(command), command.state.source, command.state.refreshing) == (NEW, "cache", False)
    assert "did not answer in time" in command.state.problems[0]


def test_without_a_copy_a_command_waits_past_its_time(hub, monkeypatch):
    monkeypatch.setattr(store_module, "_QUIET_SECONDS", 0.01)
    hub.fail("stall", "c.parquet")
    command = Store(Settings())
    command.refresh_within(0, rankings=False, on_wait=lambda words: "file 3 of 3" in words and hub.recover())
    assert (default_stack(command), command.state.problems) == (NEW, [])


def cut_short(hub, where, ready, **options):
    """A command whose calls to `where` get no answer."""
    hub.fail("hang", where)
    command = Store(Settings(**options))
    running = threading.Thread(target=lambda: command.refresh_within(60, rankings=True, on_wait=print))
    running.start()
    until(ready)
    hub.recover()
    running.join()
    return command


def test_files_that_arrived_before_a_refresh_failed_are_not_fetched_again(hub, store, home):
    hub.files = hub.files | next_sweep() | {"data/also.parquet": parquet([row("acme/Ear")])}
    first = cut_short(hub, "also.parquet", lambda: list(home.rglob("*.fetched")) and hub.count("also.parquet"))
    assert default_stack(first) == default_stack(Store(Settings())) == NEW
    second = Store(Settings())
    second.refresh_within(60, rankings=False, on_wait=print)
    assert (default_stack(second), hub.count("next.parquet"), list(home.rglob("*.fetched"))) == (NEXT, 1, [])
    assert hub.count(f"/tree/{hub.revision}") == 1


def test_rankings_that_arrived_before_a_refresh_failed_are_not_fetched_again(hub):
    slow = "pipeline_tag=image-text-to-text&sort=trendingScore"
    first = cut_short(hub, slow, lambda: hub.count(slow) and hub.count("image-text-to-text&sort=downloads"))
    assert "rankings" in first.state.faults
    hub.requests.clear()
    second = Store(Settings())
    second.refresh_within(60, rankings=True, on_wait=print)
    assert (hub.count(slow), hub.count("image-text-to-text&sort=downloads"), second.state.problems) == (1, 0, [])
