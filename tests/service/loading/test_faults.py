"""Whatever goes wrong: the last good data is served, also after a restart, the page says so, and it recovers."""

import gc
import signal
import subprocess
import sys
import threading
import weakref
from itertools import product

import pytest
from trainium_support.views.screens.tabs import TABS, page

from tests.support.dataset import NEW, NEXT, next_sweep, parquet, row
from tests.support.server import ROOT, Server, environment, until
from trainium_support.domain.errors import NotLoaded
from trainium_support.hub import Hub
from trainium_support.service.loading import store as store_module
from trainium_support.service.loading.last_good import LastGood
from trainium_support.service.loading.store import Store
from trainium_support.settings import DATASET, Settings

HTML = (200, b"<html>Maintenance</html>")
RANKINGS = r"/api/models\?"


def open_store(**options):
    return Store(Settings(**options), Hub(silence=1), sample_if_empty=True)


def answers(store):
    catalog = store.state.require().catalog
    return catalog.stacks.default, catalog.row_count, len(catalog.rankings["trending", "text-generation"])


def banner(store):
    return page(store.state, {})["parts"]["banner"]


GOOD, NEWER = (NEW, 20, 71), (NEXT, 21, 71)


@pytest.mark.parametrize(
    ("fault", "where", "words"),
    [
        ("drop", "", "could not be reached"),
        ("hang", "", "did not answer within"),
        ((503, b""), "", "HTTP 503"),
        (HTML, "", "not JSON"),
        ((200, {"error": "x"}), "/tree/", "not a list"),
        ((200, [{"path": 1}]), "/tree/", "malformed"),
        ((503, b""), "next.parquet", "HTTP 503"),
        ("cut", "next.parquet", "could not be reached"),
        (HTML, "next.parquet", "arrived with"),
        ((200, []), "/tree/", "incomplete"),
        ("drip error", "", "HTTP 503"),
    ],
)
def test_a_refresh_that_fails_even_halfway_keeps_the_last_good_results(hub, fault, where, words):
    store = open_store()
    store.refresh()
    hub.files |= next_sweep() | {"data/also.parquet": parquet([row("acme/Ear")])}
    hub.fail(fault, where)
    store.refresh()
    assert answers(store) == GOOD
    assert "out of date" in banner(store) and words in banner(store)
    restarted = open_store()
    assert (answers(restarted), restarted.state.source) == (GOOD, "cache")
    hub.recover()
    store.refresh()
    assert (answers(store), store.state.problems, answers(open_store())) == (NEWER, [], NEWER)


@pytest.mark.parametrize(
    ("fault", "where"),
    [
        # On a later page, these two are only a ranking that ends there.
        *product([(200, []), (200, [1, {"id": None}])], [RANKINGS]),
        *product([(200, {}), HTML, "drop", (503, b"")], [RANKINGS, "cursor"]),
    ],
)
def test_a_bad_ranking_keeps_the_last_good_one(hub, store, fault, where):
    hub.fail(fault, where)
    store.refresh()
    assert answers(store) == answers(open_store()) == GOOD
    assert "rankings could not be refreshed" in banner(store)
    hub.recover()
    store.refresh()
    assert store.state.problems == []


def test_selected_works_without_any_ranking(hub, client):
    hub.fail((503, b""), "/api/models")
    store = open_store()
    store.refresh()
    assert client(store).get("models").json()["total"] == 10
    assert "This ranking is not loaded" in page(store.state, {"view": "trending"})["parts"]["pager"]


def test_an_unlisted_bucket_leaves_the_folder_unchecked_and_an_empty_one_has_no_cache(hub, client):
    hub.fail((503, b""), "/buckets/")
    store = open_store()
    store.refresh()
    recipe = client(store).get("model?model=acme/Ear").json()["recipe"]
    assert NEW.compiler in recipe["sync"] and any("could not be checked" in note for note in recipe["notes"])
    hub.recover()
    hub.folders = []
    store.refresh()
    assert client(store).get("model?model=acme/Ear").json()["recipe"]["sync"] is None
    assert client(open_store()).get("model?model=acme/Ear").json()["recipe"]["sync"]  # a saved listing may be old


@pytest.mark.parametrize("files", [{"data/a.parquet": b"junk"}, {}])
def test_a_revision_with_no_readable_file_is_not_taken(hub, store, files):
    good, hub.files = hub.files, files
    store.refresh()
    assert answers(store) == answers(open_store()) == GOOD and "could not be refreshed" in banner(store)
    hub.files = good | next_sweep()
    store.refresh()
    assert answers(store) == NEWER


def test_a_rate_limit_is_waited_out_and_nothing_else_waits(hub, store, client):
    hub.fail((429, b"", {"RateLimit": '"api";r=0;t=290'}))
    store.refresh()
    asked = len(hub.requests)
    store.refresh()
    assert "rate limit" in client(store).get("model?model=someone/tune").json()["estimate"]["reason"]
    assert len(hub.requests) == asked and store.hub.rate_limited_for > 200
    assert answers(store) == answers(open_store()) == GOOD and "rate limit" in banner(store)


@pytest.mark.parametrize("fault", ["drop", (429, b"", {"RateLimit": '"api";r=0;t=1'})])
def test_with_no_hub_and_no_copy_the_sample_is_served_until_it_recovers_by_itself(hub, monkeypatch, fault):
    monkeypatch.setattr(store_module, "FIRST_RETRY_SECONDS", 0.05 if fault == "drop" else 900)
    hub.fail(fault)
    store = open_store()
    store.start()
    until(lambda: store.state.is_sample and store.state.faults)
    assert "every model and result here is invented" in banner(store)
    hub.recover()
    until(lambda: store.state.source == "hub")
    store.stop()
    assert answers(store) == GOOD and store.state.require().catalog.find("sample/Qwen3-8B") is None


def test_a_first_load_shows_progress_and_refuses_questions(hub, client):
    store = open_store()
    assert "Loading the results" in page(store.state, {})["parts"]["message"]
    status = client(store).get("status").json()
    assert (status["rows"], status["refreshing"], client(store).get("models").status_code) == (0, True, 503)


def test_a_named_source_that_cannot_be_read_is_an_error_not_the_sample(hub, tmp_path):
    store = open_store(data="nobody/nothing")
    store.refresh()
    with pytest.raises(NotLoaded, match=r"nobody/nothing.*no such public"):
        store.state.require()
    with pytest.raises(NotLoaded, match="no such file"):
        open_store(data=str(tmp_path / "absent"))


@pytest.mark.parametrize("name", ["results.json", "hub.json"])
def test_a_damaged_manifest_has_a_spare(store, name):
    (LastGood(DATASET).folder / name).write_text('{"format": 1, "data": {"files": 3')
    assert answers(open_store()) == GOOD


@pytest.mark.parametrize("pattern", ["*.json", "*.parquet", "one file"])
def test_a_damaged_cache_is_named_and_mended(store, pattern):
    folder = LastGood(DATASET).folder
    for path in [next(folder.glob("*.parquet"))] if pattern == "one file" else folder.glob(pattern):
        path.write_bytes(path.read_bytes()[:99])
    restarted = open_store()
    assert any("damaged" in problem for problem in restarted.state.problems)
    assert (restarted.state.estimator is not None) == (pattern == "one file")
    restarted.refresh()
    assert (answers(restarted), restarted.state.problems, answers(open_store())) == (GOOD, [], GOOD)


def test_a_cache_that_cannot_be_written_still_serves(hub, store, home):
    lock = LastGood(DATASET).folder / "lock"
    lock.unlink(missing_ok=True)
    lock.mkdir()  # permissions would not stop root
    hub.files |= next_sweep()
    store.refresh()
    assert answers(store) == NEWER and "could not be saved" in banner(store) and str(home) not in banner(store)
    assert answers(open_store()) == GOOD
    lock.rmdir()
    store.refresh()
    assert answers(open_store()) == NEWER


KILLED = """
import os, sys
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings
left, real = int(sys.argv[1]), os.fsync
def fsync(file):
    global left
    if (left := left - 1) < 0:
        os.ftruncate(file, 9)
        os.kill(os.getpid(), 9)
    real(file)
os.fsync = fsync
Store(Settings()).refresh()
"""


@pytest.mark.parametrize(("writes", "expected"), [(0, GOOD), (1, GOOD), (2, NEWER), (3, NEWER)])
def test_a_kill_in_mid_write_leaves_the_old_copy_or_the_new(hub, store, home, writes, expected):
    hub.files |= next_sweep()
    killed = subprocess.run([sys.executable, "-c", KILLED, str(writes)], env=environment(home, hub), cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    restarted = open_store()
    assert (answers(restarted), restarted.state.problems) == (expected, [])
    restarted.refresh()
    assert answers(restarted) == NEWER and not list(home.rglob("*.partial"))


SHARING = """
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings
for _ in range(12):
    store = Store(Settings())
    assert store.state.problems == [], store.state.problems
    store.refresh()
    assert "copy" not in store.state.faults
"""


def test_two_processes_share_one_cache_and_old_revisions_do_not_pile_up(hub, store, home):
    both = [subprocess.Popen([sys.executable, "-c", SHARING], env=environment(home, hub), cwd=ROOT) for _ in range(2)]

    def publish_until_done():
        hub.files = hub.files | {"data/moving.parquet": parquet([row("acme/Ear", wall_s=len(hub.requests) // 30)])}
        return all(process.poll() is not None for process in both)

    until(publish_until_done, 120)
    assert [process.returncode for process in both] == [0, 0]
    store.refresh()
    assert len(list(home.rglob("*.parquet"))) == 4 and answers(open_store()) == GOOD


def test_unchanged_files_are_not_fetched_or_read_again(hub, store):
    held = {id(part.table): part for part in store.state.loaded.parts}
    hub.files |= next_sweep()
    store.refresh()
    store.refresh()
    assert hub.count(".parquet") == 4
    assert [part.name for part in store.state.loaded.parts if id(part.table) not in held] == ["data/next.parquet"]


def test_requests_during_a_swap_see_the_old_or_the_new(hub, store, api):
    old = dict(hub.files)
    expected = {(hub.revision, 20)}
    hub.files = new = old | next_sweep()
    expected.add((hub.revision, 21))
    seen, stop = set(), threading.Event()

    def swap():
        while not stop.is_set():
            store.refresh()
            hub.files = old if hub.files is new else new

    swapper = threading.Thread(target=swap)
    swapper.start()

    def look():
        status, table = api.get("status").json(), api.get("models").json()
        assert (table["stack"], table["total"]) in {(NEW.id, 10), (NEXT.id, 1)}
        seen.add((status["revision"], status["rows"]))
        return hub.count("/tree/") > 12 and len(seen) > 1

    try:
        until(look, pause=0)
    finally:
        stop.set()
        swapper.join()
    assert seen == expected


def test_a_replaced_catalog_is_freed_without_the_garbage_collector(hub, store, api):
    """The server freezes the collector's view of its first catalog, so a cycle would keep that for good."""
    for tab in TABS:
        page(store.state, {"tab": tab, "view": "all", "q": "lynx"})
    assert api.get("model?model=acme/Fox-2B").is_success and api.get("results.parquet").is_success
    old = [weakref.ref(store.state.require().catalog), weakref.ref(store.state.loaded.results)]
    gc.disable()
    try:
        hub.files |= next_sweep()
        store.refresh()
        assert [held() for held in old] == [None, None]
    finally:
        gc.enable()


def test_ctrl_c_stops_the_server_while_the_hub_hangs(hub, home):
    hub.fail("hang")
    with Server(environment(home, hub)) as server:
        until(lambda: server.answers() and hub.requests)
        server.process.send_signal(signal.SIGINT)
        # The hanging call gives up after 10 s, so an exit before then did not wait for it.
        assert server.process.wait(8) == 0 and "Traceback" not in server.log
