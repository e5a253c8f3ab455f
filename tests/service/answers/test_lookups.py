"""Visitors' questions that reach the Hub."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.dataset import model, parquet, row
from tests.support.server import until
from trainium_support.domain.browse.query import Query
from trainium_support.domain.outcomes import Question
from trainium_support.service.answers import hub_lookups
from trainium_support.service.answers.hub_lookups import HubLookups, deadline_in
from trainium_support.service.answers.hub_search import search_hub
from trainium_support.service.answers.lookup import Lookup
from trainium_support.service.loading import budget
from trainium_support.service.loading.budget import Budget
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings


def ask(api, name):
    return api.get("model", params={"model": name})


def test_an_unlisted_model_is_looked_up_through_its_chain(api):
    found = ask(api, "hf.co/SOMEONE/tune-of-tune").json()
    assert (found["model_id"], found["result"]) == ("someone/tune-of-tune", "UNTESTED")
    assert [found["estimate"][name] for name in ("verdict", "cores", "evidence")] == ["likely", 1, ["acme/Lynx-8B"]]


def test_a_gated_model_gets_an_estimate_and_a_licence_note(api):
    found = ask(api, "someone/gated-tune").json()
    assert found["gated"] and "Accept its licence" in found["estimate"]["adapted_recipe"]["notes"][0]


def test_no_such_model_and_no_answer_are_different(api, hub):
    missing = ask(api, "no/such")
    assert missing.status_code == 404 and "trainium-support check" in missing.json()["detail"]
    hub.fail((503, b""))
    away = ask(api, "no/other").json()
    assert (away["result"], away["estimate"]["verdict"]) == ("UNTESTED", "unknown")
    assert "HTTP 503" in away["estimate"]["reason"]


@pytest.mark.parametrize("private", [True, None])
def test_private_models_are_never_shown_even_with_a_token(hub, client, monkeypatch, private):
    monkeypatch.setenv("HF_TOKEN", "hf_invented")
    hub.models.append(model("someone/hidden", private=private))
    store = Store(Settings())
    store.refresh()
    api = client(store)
    assert ask(api, "someone/hidden").status_code == 404
    assert api.get("models?view=all&q=hidden").json()["total"] == 0
    assert search_hub(Lookup(store), store.state, Query(q="hidden"), deadline_in()).rows == []


def test_hits_and_misses_are_cached(api, hub):
    for name in ("someone/tune", "Someone/Tune", "no/such", "NO/such"):
        ask(api, name)
    assert (hub.count("omeone/"), hub.count("/such")) == (1, 1)


def test_simultaneous_questions_are_merged(store, hub):
    lookup = Lookup(store)
    hub.fail("stall")
    with ThreadPoolExecutor(8) as pool:
        waiting = list(pool.map(lambda _: lookup.answer(store.state, Question("someone/tune"), wait=0.05), range(8)))
    assert all("did not answer in time" in answer.hub_problem for answer in waiting)
    hub.recover()
    assert lookup.answer(store.state, Question("someone/tune"), wait=30).row.estimate.verdict == "likely"
    assert hub.count("someone/tune") == 1


def test_a_listed_model_answers_at_once_and_later_facts_update_every_view(hub, client):
    hub.models += [model("x/late", "fox", 2, base="finetune:x/between"), model("y/fox", "fox", 2.5)]
    hub.models.append(model("x/between", "fox", 2, base="finetune:acme/Fox-2B", pipeline_tag=None))
    hub.files["data/more.parquet"] = parquet([row("y/fox")])
    store = Store(Settings())
    store.refresh()
    api = client(store)

    def verdicts():
        filtered = api.get("models?view=all&estimate=unlikely&q=late").json()["total"]
        return ask(api, "x/late").json()["estimate"]["verdict"], filtered

    hub.fail("stall")
    assert verdicts() == ("mixed", 0)
    assert ask(api, "acme/Narrow-34B").json()["estimate"]["cores"] == 4
    assert "TP divides num_key_value_heads" in api.get("run.py?model=acme/Narrow-34B&adapted=true").text
    hub.recover()
    until(lambda: verdicts() == ("unlikely", 1))
    until(lambda: ask(api, "acme/Narrow-34B").json()["estimate"]["cores"] is None)


def test_a_spent_budget_is_said_and_everything_local_still_works(store, hub, client):
    lookup = Lookup(store, HubLookups(store, calls=4))
    api = client(lookup)
    assert [ask(api, f"no/such{n}").status_code for n in range(5)] == [404, 404, 404, 404, 200]
    assert "as often as it may" in ask(api, "no/more").json()["estimate"]["reason"]
    assert "as often as it may" in search_hub(lookup, store.state, Query(q="tune"), deadline_in()).problem
    assert ask(api, "acme/Lynx-8B").json()["result"] == "PASS" and hub.count("/no/") == 4
    store.refresh()
    assert store.state.problems == []


def test_the_budget_refills_and_keeps_its_reserve():
    allowance = Budget(2)
    assert [allowance.take(reserve=1), allowance.take(reserve=1), allowance.take(), allowance.take()] == [1, 0, 1, 0]
    refilling = Budget(1, window=0)
    assert refilling.take() and refilling.take()


def test_the_refresh_spends_its_budget_on_tested_models_first(hub, monkeypatch):
    monkeypatch.setattr(budget, "REFRESH_CALLS", 3)
    hub.files = {"data/a.parquet": parquet([row("a/left-out", "EXCLUDED"), *(row(f"z/ran{n}") for n in range(5))])}
    Store(Settings()).refresh()
    assert (hub.count("/api/models/z/"), hub.count("left-out")) == (3, 0)


def test_hub_search_adds_only_what_no_list_has(store):
    lookup = Lookup(store)
    assert search_hub(lookup, store.state, Query(q="lynx"), deadline_in()).rows == []
    assert len(search_hub(lookup, store.state, Query(q="tune"), deadline_in()).rows) == 3


def test_what_visitors_look_up_is_bounded(store, monkeypatch):
    monkeypatch.setattr(hub_lookups, "_CACHED", 2)
    lookup = Lookup(store)
    for name in ("tune", "narrow", "gated-tune", "tune"):
        assert lookup.answer(store.state, Question(f"someone/{name}")).row.facts
    assert len(store.state.estimator.learned.facts) == 2


def test_a_base_is_found_under_its_old_name_and_a_deleted_one_reads_as_deleted(api, hub):
    hub.renamed["lynx"] = "acme/Lynx-8B"
    hub.models += [
        model(f"x/on-{base[-4:]}", base=f"adapter:{base}", pipeline_tag=None) for base in ("lynx", "no/gone")
    ]
    assert ask(api, "x/on-lynx").json()["leads"][0]["text"] == "It is made from acme/Lynx-8B, which passed."
    assert "deleted from the Hub" in ask(api, "x/on-gone").json()["estimate"]["reason"]


def test_an_answer_that_the_hub_is_slow_with_is_pending(store, hub):
    lookup = Lookup(store)
    hub.fail("stall")
    assert lookup.answer(store.state, Question("someone/tune"), wait=0).pending
    hub.recover()
    until(lambda: not lookup.answer(store.state, Question("someone/tune"), wait=0).pending)


def test_a_server_fetches_the_heads_that_its_tables_depend_on(hub, client):
    store = Store(Settings())
    store.start()
    until(lambda: not store.state.refreshing)
    store.stop()
    assert client(store).get("models?view=all&q=narrow").json()["rows"][0]["estimate_verdict"] == "unknown"
