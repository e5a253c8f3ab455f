"""What fits an instance at a workload: the API, the CSV, the page and `search`, against each model's own plan."""

import asyncio
import csv
import inspect
import io
import json

import pytest
from trainium_support.views.gradio_app.tools import tools
from trainium_support.views.screens import tabs

from tests.commands import test_commands
from tests.support.dataset import NEW, model, parquet, row
from tests.support.fake_hub import FakeHub
from tests.support.server import until
from trainium_support.commands import flags
from trainium_support.domain.browse.query import FILTERS
from trainium_support.service.answers import Lookup
from trainium_support.service.loading import Store, budget
from trainium_support.settings import Settings

run = test_commands.run
STACK = NEW._replace(library_version="5.24.0")
LONG = {"context": "32k", "batch": "8"}
SMALL = LONG | {"instance": "trn2.3xlarge"}


def llama(name, billions, layers, downloads, limit=131_072, **fields):
    shape = {
        "model_type": "llama",
        "num_hidden_layers": layers,
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 128_256,
        "max_position_embeddings": limit,
    }
    return model(name, billions=billions, downloads=downloads, config_file=shape, **fields)


MODELS = [
    llama("a/untested", 4.54, 16, 90),
    llama("a/small", 8.03, 32, 80),
    llama("a/deep", 15.01, 64, 70),
    llama("a/short", 2.8, 8, 60, limit=4096),
    llama("a/gated", 3.67, 12, 50, gated="manual"),
    llama("a/gated-giant", 70, 316, 40, gated="manual"),
    llama("a/rare", 1.92, 4, 30),
]


@pytest.fixture
def hub(use_hub):
    tested = {"a/small": 1, "a/deep": 2, "a/short": 1, "a/gated": 1, "a/gated-giant": 8}
    fake = FakeHub({"data/a.parquet": parquet([row(m, stack=STACK, cores=n) for m, n in tested.items()])}, MODELS)
    use_hub(fake)
    yield fake
    fake.close()


def served():
    store = Store(Settings())
    store.start()
    until(lambda: not store.state.refreshing)
    store.stop()
    return store


def names(reply):
    return [each["model_id"] for each in reply["rows"]]


@pytest.mark.parametrize("workload", [LONG, {"context": "4k"}, {"batch": "64"}, {"context": "128k", "batch": "64"}])
def test_every_row_agrees_with_its_own_plan(hub, client, workload):
    api = client(served())
    api.get("models", params={"view": "all", "instance": "trn2.3xlarge"})  # nothing kept of this may be used
    planned = {}
    for name in (each["id"] for each in MODELS):
        options = api.get("plan", params=workload | {"model": name}).json()["options"]
        planned[name] = next((option["instance"] for option in options if option["fits"] == "yes"), None)
        assert api.get("model", params=workload | {"model": name}).json()["instance"] == planned[name]
    asked = workload | {"view": "all"}
    sheet = csv.DictReader(io.StringIO(api.get("models.csv", params=asked).content.decode("utf-8-sig")))
    assert {each["model_id"]: each["instance"] or None for each in sheet} == planned
    fitting = api.get("models", params=asked | {"instance": "trn2.3xlarge"}).json()
    assert names(fitting) == [name for name, instance in planned.items() if instance == "trn2.3xlarge"]


def test_only_an_unknown_need_is_counted_and_no_search_asks_the_hub(hub, client):
    store = served()
    api, calls = client(store), len(hub.requests)
    reply = api.get("models", params=SMALL).json()
    assert (names(reply), reply["unknown_fit"]) == (["a/small"], 1)
    others = [SMALL | {"instance": "trn2.48xlarge"}, SMALL | {"gated": "false"}, SMALL | {"status": "FAIL"}, LONG]
    assert [api.get("models", params=params).json()["unknown_fit"] for params in others] == [2, 0, 0, 0]
    assert "1 model " in tabs.page(store.state, SMALL)["parts"]["notice"]
    rows = tabs.page(store.state, LONG)["parts"]["rows"]
    assert all(need in rows for need in ("4 cores, trn2.3xlarge", "8 cores, trn2.48xlarge", "too long", "not known"))
    assert len(hub.requests) == calls
    assert api.get("models?batch=0").status_code == api.get("model?model=a/small&context=x").status_code == 400


def test_the_tools_take_the_workload_and_never_call_a_starter_tested(hub):
    tool = {each.__name__: each for each in tools(Lookup(served()))}
    given = [SMALL.get(name, "") for name in list(inspect.signature(tool["search_models"]).parameters)[4:]]
    found = json.loads(asyncio.run(tool["search_models"]("", "selected", "", 10, *given)))
    assert (names(found), found["unknown_fit"]) == (["a/small"], 1)
    deep = json.loads(asyncio.run(tool["look_up_model"]("a/deep", include_script=True, **LONG)))
    assert (deep["instance"], deep["run_py"]) == ("trn2.48xlarge", None) and "32768" in deep["adapted_run_py"]


def test_configurations_come_in_order_within_the_budget_and_are_kept(hub, client, monkeypatch):
    monkeypatch.setattr(budget, "REFRESH_FILES", 4)
    asked = SMALL | {"view": "all"}
    assert client(served()).get("models", params=asked).json()["unknown_fit"] == 2
    assert (hub.count("config.json"), hub.count("a/rare/resolve")) == (4, 0)
    assert client(served()).get("models", params=asked).json()["unknown_fit"] == 1
    assert hub.count("config.json") == 5


def test_search_fetches_what_it_needs_once(hub, run):
    line = "search --instance trn2.3xlarge --context 32k --batch 8 --sort -parameters"
    reply = json.loads(run(f"{line} --json")[1])
    assert (names(reply), reply["unknown_fit"]) == (["a/small", "a/untested", "a/rare"], 1)
    fetched = hub.count("config.json")
    code, out, _ = run(f"{line} --status PASS")
    assert code == 0 and "4 cores, trn2.3xlarge" in out and "1 model " in out and "a/rare" not in out
    assert hub.count("config.json") == fetched


def test_search_says_what_stays_unknown_when_the_hub_fails(hub, run):
    hub.fail((500, b""), "config.json")
    code, out, err = run("search --instance trn2.3xlarge --context 32k --status PASS")
    assert code == 1 and "4 models " in out and "HTTP 500" in err


def test_search_has_every_filter():
    assert flags.SEARCH_FILTERS.keys() == {*FILTERS, "view", "task", "sort"}
