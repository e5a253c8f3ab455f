"""Caches that a release has written. Every later one must open them."""

import hashlib
import json
import shutil

import pytest
from huggingface_hub import constants

from tests.support.dataset import NEW, parquet, row
from tests.support.server import ROOT
from trainium_support.hub import Hub
from trainium_support.service.answers import export
from trainium_support.service.loading.store import Store
from trainium_support.settings import DATASET, Settings


@pytest.fixture
def format_1(home):
    folder = home / "trainium-support/v1" / DATASET.replace("/", "--")
    shutil.copytree(ROOT / "tests/stored/cache-1", folder)
    return folder


def change(path, edit):
    saved = json.loads(path.read_text())
    edit(saved["data"])
    path.write_text(json.dumps(saved))


def summary(store):
    catalog = store.state.require().catalog
    ranked = len(catalog.rankings["trending", "text-generation"])
    return catalog.stacks.default, catalog.row_count, ranked, catalog.find("old-timer").downloads


def hub_data(store):
    return store.state.require().catalog.hub


@pytest.mark.parametrize("endpoint", ["https://huggingface.co", "https://mirror.invalid"])
def test_format_1_opens_whole_under_any_endpoint(format_1, monkeypatch, endpoint):
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    store = Store(Settings())
    assert (summary(store), store.state.problems, store.state.loaded.whole) == ((NEW, 20, 71, 4000), [], True)
    assert store.state.rankings_at and {facts.fetched_at for facts in hub_data(store).facts.values()} == {0.0}


def test_format_2_opens_whole_with_its_stale_rows(home):
    folder = home / "trainium-support/v2" / f"{DATASET.replace('/', '--')}@03a89053f2f1"  # of the Hub's own address
    shutil.copytree(ROOT / "tests/stored/cache-2", folder)
    store = Store(Settings())
    assert (summary(store), store.state.loaded.whole) == ((NEW, 20, 71, 4000), True)
    stale, skipped = store.state.problems
    assert "5.9.0 may be out of date" in stale and "data/a.parquet was skipped" in skipped
    facts = hub_data(store).facts["acme/lynx-8b"]
    assert (facts.license, facts.chat, facts.fetched_at > 0) == ("mit", True, True)


def test_a_copy_from_one_endpoint_does_not_open_under_another(store, monkeypatch):
    assert Store(Settings()).state.loaded
    monkeypatch.setattr(constants, "ENDPOINT", "https://mirror.invalid")
    assert Store(Settings()).state.loaded is None


def with_wrong_facts(saved):
    for facts in saved["facts"]:
        facts |= {"quantization": "quantized", "fetched_at": 2**40}
    for *_, ranking in saved["rankings"]:
        ranking["fetched_at"] = 2**40
    saved["kv_heads"] = {"acme/lynx-8b": 32, "acme/lynx-13b": None}


@pytest.mark.parametrize("by", ["server", "command"])
def test_facts_in_format_1_are_fetched_again_however_new_and_that_copy_is_left_alone(hub, format_1, by):
    change(format_1 / "hub.json", with_wrong_facts)
    before = {path: path.read_bytes() for path in format_1.iterdir()}
    hub.files = hub.files | {"data/more.parquet": parquet([row("acme/Lynx-13B"), row("someone/tune")])}
    if by == "server":
        Store(Settings()).refresh()
    else:
        Store(Settings()).refresh_within(60, rankings=False, on_wait=print)
    data = hub_data(Store(Settings()))
    assert all(facts.fetched_at and facts.quantization != "quantized" for facts in data.facts.values())
    assert (data.kv_heads["acme/lynx-8b"], data.kv_heads["acme/lynx-13b"]) == (8, 8)
    assert {path: path.read_bytes() for path in format_1.iterdir()} == before


def test_old_facts_show_and_stay_due_until_the_hub_answers(hub, format_1):
    change(format_1 / "hub.json", with_wrong_facts)
    hub.fail((503, b""), "/api/models|config.json")
    Store(Settings()).refresh()
    shutil.rmtree(format_1)
    store = Store(Settings())
    assert summary(store) == (NEW, 20, 71, 4000) and hub_data(store).kv_heads["acme/lynx-8b"] == 32
    hub.recover()
    store.refresh_within(60, rankings=False, on_wait=print)
    assert hub_data(store).kv_heads["acme/lynx-8b"] == 8 and hub_data(store).facts["acme/ear"].quantization is None
    hub.requests.clear()
    Store(Settings()).refresh_within(60, rankings=False, on_wait=print)
    assert hub.count("/api/models") == hub.count("config.json") == 0


@pytest.mark.parametrize("name", ["data/a.parquet", "data/b.parquet"], ids=["git", "lfs"])
def test_wrong_bytes_in_format_1_are_replaced_and_right_ones_are_not_fetched(hub, format_1, name):
    files = []
    for file in Hub().parquet_files(DATASET, hub.revision):
        content = hub.files[file.path].replace(b"PASS", b"FAIL") if file.path == name else hub.files[file.path]
        digest = hashlib.sha256(content).hexdigest()
        (format_1 / f"{digest}.parquet").write_bytes(content)
        files.append({"path": file.path, "oid": file.oid, "sha256": digest, "size": file.size})
    change(format_1 / "results.json", lambda saved: saved.update(revision=hub.revision, files=files))

    def passes(store):
        return sum(run.passed for run in store.state.loaded.results.runs)

    store = Store(Settings())
    assert passes(store) < 13
    store.refresh(rankings=False)
    assert (passes(store), passes(Store(Settings())), hub.count(".parquet")) == (13, 13, 1)


def test_a_surrogate_in_format_1_breaks_no_route(format_1, client):
    change(format_1 / "hub.json", lambda saved: [facts.update(task="a\ud800") for facts in saved["facts"]])
    assert "a\ufffd" in client(Store(Settings())).get("model?model=acme/Ear").text


def test_an_export_of_the_sample_is_known_to_be_invented(store, tmp_path):
    sample = Store(Settings(sample=True)).state
    (tmp_path / "sample.parquet").write_bytes(export.to_parquet(sample))
    exported = Store(Settings(data=str(tmp_path / "sample.parquet"))).state
    assert (sample.is_invented, exported.is_invented, exported.is_sample) == (True, True, False)
    assert not store.state.is_invented
