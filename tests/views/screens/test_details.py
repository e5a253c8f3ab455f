"""The panels that are fetched ahead: the same as a click's, with no question to the Hub, and within bounds."""

import asyncio
import json

import pytest
from trainium_support.views.screens import details
from trainium_support.views.server.waiting import PAGES

from tests.support.dataset import MID, next_sweep, row
from tests.support.server import until
from trainium_support.service.answers.lookup import Lookup
from trainium_support.service.loading import Store
from trainium_support.settings import Settings

LISTED = ["acme/Lynx-8B", "acme/Fox-2B", "acme/Lynx-13B", "acme/Narrow-34B", "acme/Lynx-8B-AWQ", "gone/no-facts"]


def get(api, route, **params):
    return api.get(f"http://testserver/ui/{route}", params=params).json()


@pytest.mark.parametrize("params", [{}, MID._asdict(), {"context": "32k"}, {"batch": "0"}, {"tab": "compare"}])
def test_each_is_the_panel_that_a_click_gets(api, params):
    get(api, "details", model=LISTED)  # what is kept of these must not be given for other parameters
    for name in LISTED:
        until(lambda name=name: not get(api, "detail", model=name, **params)["pending"])
    ahead = get(api, "details", model=LISTED, **params)
    clicked = [get(api, "detail", model=name, **params) for name in LISTED]
    for each in ahead["panels"]:
        each["texts"] = {name: "\n".join(ahead["lines"][at] for at in text) for name, text in each["texts"].items()}
    assert [each | {"basis": ahead["basis"]} for each in ahead["panels"]] == clicked


@pytest.mark.parametrize("params", [{}, {"context": "32k"}])
def test_the_hub_is_never_asked(api, hub, params):
    asked = len(hub.requests)
    *listed, unlisted, absent, invalid = get(api, "details", model=[*LISTED, "someone/tune", "no/such", "?"], **params)[
        "panels"
    ]
    assert all(listed) and unlisted is absent is invalid is None
    assert any(each["pending"] for each in listed) and hub.requests[asked:] == []


def test_the_basis_changes_with_the_results_and_own_runs(client, hub, tmp_path):
    def write_runs(result):
        (tmp_path / "runs.jsonl").write_text(json.dumps(row("acme/Lynx-13B", result, run_py=None), default=str))

    write_runs("TIMEOUT")
    store = Store(Settings(runs=(str(tmp_path / "runs.jsonl"),)))
    store.refresh()
    api = client(store)
    seen = [get(api, "page")["basis"]]
    assert seen == [get(api, "details", model="acme/Lynx-13B")["basis"]] == [get(api, "page", q="fox")["basis"]]
    changes = [
        lambda: (hub.files.update({"README.md": b"only the revision is new"}), store.refresh()),
        lambda: (write_runs("PASS"), store.refresh()),
        lambda: (hub.files.update(next_sweep()), store.refresh()),
    ]
    for change in changes:
        change()
        assert get(api, "page")["basis"][0] not in [results for results, _ in seen]
        seen.append(get(api, "page")["basis"])
        assert (
            get(api, "details", model="acme/Lynx-13B")["panels"][0]["html"]
            == get(api, "detail", model="acme/Lynx-13B")["html"]
        )


def test_a_search_that_learns_from_the_hub_says_so(api):
    before, after = get(api, "page")["basis"], get(api, "hub", q="tune")["basis"]
    assert before[0] == after[0] and before[1] != after[1]
    assert after == get(api, "page")["basis"] == get(api, "hub", q="tune")["basis"]


@pytest.mark.parametrize("params", [{}, MID._asdict(), {"context": "32k"}])
def test_a_look_up_changes_only_the_panels_that_were_pending(api, store, params):
    names = [each.id for each in store.state.require().catalog.models if not each.id.startswith("filler/")]
    before = {name: get(api, "details", model=name, **params) for name in names}
    for name in [*names, "someone/tune"]:
        until(lambda name=name: not get(api, "plan", model=name, **params)["pending"])
    after = {name: get(api, "details", model=name, **params) for name in names}
    changed = [name for name in names if before[name]["panels"] != after[name]["panels"]]
    assert changed and [name for name in changed if not before[name]["panels"][0]["pending"]] == []


def test_the_number_and_the_size_are_bounded(api, monkeypatch):
    assert "at most 50 panels" in get(api, "details", model=["acme/Ear"] * 51)["detail"]
    monkeypatch.setattr(details, "_AHEAD_CHARS", 1)
    assert len(get(api, "details", model=LISTED)["panels"]) == 1


def test_no_panel_is_begun_while_a_keystroke_has_its_turn_or_once_the_time_is_up(store, monkeypatch):
    async def beside_a_keystroke():
        async with PAGES.turn():
            return await asyncio.create_task(details.details_ahead(Lookup(store), store.state, LISTED, {}))

    monkeypatch.setattr(details, "_AHEAD_SECONDS", 0.2)
    assert asyncio.run(beside_a_keystroke())["panels"] == []
