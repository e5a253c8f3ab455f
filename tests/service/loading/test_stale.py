"""A bad file or a short list loses no answer, and only a real removal drops a stack."""

import json

import pytest

from tests.support import dataset
from tests.support.dataset import MID, NEW, NEXT, OLD, next_sweep, parquet, row
from trainium_support.commands import main as cli
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings

NEWEST, OLDEST = "data/deep/c.parquet", "data/a.parquet"
SPOILED = {
    "junk": b"junk",
    "renamed id": parquet([row("acme/Lynx-8B", model="acme/Lynx-8B")], without=["model_id"]),
    "renamed compiler": parquet([row("acme/Lynx-8B", compiler="2.29")], without=["neuronx_cc"]),
}


class OnHub:
    def __init__(self, hub, _):
        self.hub, self.settings = hub, Settings()

    def publish(self, files):
        self.hub.files = files


class InFolder:
    def __init__(self, _, folder):
        self.folder, self.settings = folder, Settings(data=str(folder))

    def publish(self, files):
        for path in self.folder.rglob("*.parquet"):
            path.unlink()
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)


@pytest.fixture(params=[OnHub, InFolder])
def publish(request, hub, tmp_path):
    """Publishes files and refreshes. From the Hub, every step is a restart, and must also survive the next one."""
    source, stores = request.param(hub, tmp_path / "checkout"), []

    def step(files):
        source.publish(files)
        if not stores or request.param is OnHub:
            stores.append(Store(source.settings))
        stores[-1].refresh(rankings=False)
        state = stores[-1].state
        if request.param is OnHub:
            restarted = Store(source.settings).state
            assert (rows_of(restarted), stale(restarted)) == (rows_of(state), stale(state))
        return state

    return step


def rows_of(state):
    models = state.require().catalog.models
    return {(model.key, stack): (run.result, run.script) for model in models for stack, run in model.rows.items()}


def stacks_of(state):
    return set(state.require().catalog.stacks.all)


def stale(state):
    return [problem for problem in state.loaded.results.problems if "may be out of date" in problem]


def without(files, name):
    return {path: content for path, content in files.items() if path != name}


@pytest.mark.parametrize("damage", SPOILED)
@pytest.mark.parametrize(("name", "stack"), [(NEWEST, NEW), (OLDEST, OLD)])
def test_a_spoiled_files_rows_stay_until_it_is_mended(publish, name, stack, damage):
    good = dataset.files()
    before = rows_of(publish(good))
    spoiled = good | {name: SPOILED[damage]}
    state = publish(spoiled)
    assert (rows_of(state), state.require().catalog.stacks.default) == (before, NEW)
    assert len(stale(state)) == 1 and stack.id in stale(state)[0] and name in stale(state)[0]

    later = publish(spoiled | next_sweep())
    assert before.items() < rows_of(later).items() and NEXT in stacks_of(later) and stale(later) == stale(state)

    mended = publish(good | {name: parquet([row("acme/Lynx-8B", "FAIL", stack)])})
    assert [result for (_, on), (result, _) in rows_of(mended).items() if on == stack] == ["FAIL"]
    assert mended.problems == []


def test_a_removed_file_drops_its_stack_even_beside_old_damage(publish):
    files = dataset.files() | {"data/junk.parquet": b"junk"}
    publish(files)
    files |= {NEWEST: b"junk"}
    publish(files)
    files = without(files, OLDEST)
    assert stacks_of(publish(files)) == {MID, NEW}
    state = publish(without(files, NEWEST))
    assert (stacks_of(state), stale(state)) == ({MID}, [])


def test_a_file_that_is_renamed_and_spoiled_at_once_keeps_its_rows(publish):
    good = dataset.files()
    before = rows_of(publish(good))
    rest = without(good, NEWEST)
    moved = rest | {"data/moved.parquet": b"junk"}
    assert rows_of(publish(moved)) == before
    state = publish(moved | next_sweep())
    assert NEW in stacks_of(state) and "data/moved.parquet came in its place" in stale(state)[0]
    assert stacks_of(publish(rest)) == {OLD, MID}


@pytest.mark.parametrize("spoiled", [row("a/two", None), row(None)])
def test_a_rejected_row_keeps_its_last_answer_and_the_others_are_new(publish, spoiled):
    publish({OLDEST: parquet([row("a/one"), row("a/two")])})
    files = {OLDEST: parquet([row("a/one", "FAIL"), spoiled])}
    for state in (publish(files), publish(files | next_sweep())):
        assert [state.require().catalog.find(name).rows[NEW].result for name in ("a/one", "a/two")] == ["FAIL", "PASS"]
        assert "uses 1 row" in stale(state)[0]


def test_a_row_that_was_always_rejected_does_not_hold_back_a_removal(publish):
    publish({OLDEST: parquet([row("a/one"), row("a/two"), row(None)])})
    state = publish({OLDEST: parquet([row("a/one"), row(None)])})
    assert (list(rows_of(state)), stale(state)) == ([("a/one", NEW)], [])


def test_one_of_a_stacks_two_files_is_kept_and_a_readable_row_beats_a_stale_one(publish):
    publish({OLDEST: parquet([row("a/one", "FAIL"), row("a/two")]), NEWEST: parquet([row("a/three")])})
    state = publish({OLDEST: b"junk", NEWEST: parquet([row("a/three"), row("a/one")])})
    assert {key: result for (key, _), (result, _) in rows_of(state).items()} == dict.fromkeys(
        ["a/one", "a/two", "a/three"], "PASS"
    )


def test_a_version_that_turns_into_a_number_does_not_take_its_stack_away(publish):
    publish({OLDEST: parquet([row("a/one", library_version="5.20")])})
    state = publish({OLDEST: parquet([row("a/one", library_version=5.20)])})
    assert state.require().catalog.stacks.default.library_version == "5.20" and stale(state)


def test_when_every_file_is_spoiled_all_rows_stay(publish):
    before = rows_of(publish(dataset.files()))
    state = publish(dict.fromkeys(dataset.files(), SPOILED["renamed compiler"]))
    assert rows_of(state) == before and "may be out of date" in state.faults["results"]


def test_a_pinned_check_still_passes_and_says_that_it_is_stale(hub, store, capsys):
    hub.files = hub.files | {OLDEST: b"junk"}
    assert cli.main(["check", "acme/Fox-2B", "--library-version", "5.9", "--json"]) == 0
    assert any("may be out of date" in problem for problem in json.loads(capsys.readouterr().out)["problems"])


def test_rows_that_only_another_process_saw_are_kept_too(hub, store):
    hub.files = hub.files | next_sweep()
    Store(Settings()).refresh(rankings=False)
    hub.files = hub.files | {"data/next.parquet": b"junk"}
    store.refresh(rankings=False)
    assert NEXT in stacks_of(store.state) and NEXT in stacks_of(Store(Settings()).state)


@pytest.mark.parametrize("in_lfs", [False, True])
def test_wrong_bytes_of_the_right_size_are_refused_and_fetched_again(hub, store, in_lfs):
    hub.files = hub.files | next_sweep()
    if not in_lfs:
        hub.in_lfs.remove("data/next.parquet")
    hub.fail((200, hub.files["data/next.parquet"].replace(b"FAIL", b"PASS")), "next.parquet")
    store.refresh(rankings=False)
    assert NEXT not in stacks_of(store.state) and "does not match the Hub's hash" in store.state.problems[0]
    hub.recover()
    store.refresh(rankings=False)
    assert (rows_of(store.state)["acme/lynx-8b", NEXT][0], store.state.problems) == ("FAIL", [])


@pytest.mark.parametrize("names_siblings", [True, False])
@pytest.mark.parametrize("change", [{}, {"README.md": b"new"}])
def test_a_short_list_of_files_is_named_and_a_real_removal_is_taken(hub, store, names_siblings, change):
    hub.files, hub.unlisted, hub.names_siblings = hub.files | change, {NEWEST}, names_siblings
    store.refresh(rankings=False)
    assert NEW in stacks_of(store.state) & stacks_of(Store(Settings()).state)
    assert f"it left out {NEWEST}" in store.state.problems[0]
    hub.files = without(hub.files, NEWEST)
    store.refresh(rankings=False)
    assert (stacks_of(store.state), store.state.problems) == ({OLD, MID}, [])


@pytest.mark.parametrize("names_siblings", [True, False])
def test_a_short_first_list_is_not_pinned(hub, names_siblings):
    hub.unlisted, hub.names_siblings = {NEWEST}, names_siblings
    first = Store(Settings())
    first.refresh(rankings=False)
    assert bool(first.state.problems) == names_siblings  # without them, nothing shows that it is short
    hub.unlisted = set()
    second = Store(Settings())
    second.refresh(rankings=False)
    assert (stacks_of(second.state), second.state.problems) == ({OLD, MID, NEW}, [])
