import csv
import io
from xml.etree import ElementTree

import jsonschema
import pytest

from tests.support.dataset import CRLF_SCRIPT, HOSTILE, MID, NEW, NEW_CC, OLD, SORT_ERROR, parquet, row, script
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings


def rows(api, **params):
    return api.get("models", params=params).json()["rows"]


def names(api, **params):
    return [found["model_id"] for found in rows(api, **params)]


def detail(api, model, **params):
    return api.get("model", params={"model": model, **params}).json()


def test_status_accounts_for_every_row(api, hub, store):
    hub.files["data/more.parquet"] = parquet([row("acme/Ear"), row(None)])
    store.refresh()
    status = api.get("status").json()
    assert (status["source"], status["revision"], status["refreshing"]) == ("hub", hub.revision, False)
    assert [status[f"rows{part}"] for part in ("", "_superseded", "_rejected", "_read")] == [20, 1, 1, 22]
    assert status["problems"] == ["data/more.parquet: 1 row was rejected for having no model_id (row 2)."]


def test_stacks(api):
    stacks = api.get("stacks").json()["stacks"]
    assert [(s["id"], s["default"], s["sdk"]) for s in stacks] == [
        (NEW.id, True, "2.34"),
        (MID.id, False, "2.33"),
        (OLD.id, False, "2.33"),
    ]
    assert stacks[0]["counts"] == {"PASS": 6, "FAIL": 3, "TIMEOUT": 1, "EXCLUDED": 2}


def test_selected_is_what_ran_most_downloaded_first_as_the_hub_spells_it(api):
    assert names(api) == [
        *("acme/Lynx-8B", "acme/Lynx-70B", "acme/Owl-MoE", "acme/Fox-2B", "acme/Elk-3B", "community/old-timer"),
        *("acme/Slow-1B", "acme/Ear", HOSTILE, "gone/no-facts"),
    ]
    assert names(api, result="timeout") == ["acme/Slow-1B"]
    assert names(api, q="no facts") == ["gone/no-facts"]


def test_a_renamed_model_is_one_model(api):
    assert [(r["model_id"], r["result"]) for r in rows(api, view="all", q="old-timer")] == [
        ("community/old-timer", "PASS")
    ]
    assert detail(api, "old-timer") == detail(api, "COMMUNITY/old-timer")


def test_rankings_keep_the_hubs_order_and_rank_when_filtered(api):
    assert api.get("models?view=downloads").json()["total"] == 71
    assert names(api, view="trending", limit=1) == ["filler/Filler-59"]
    assert [r["rank"] for r in rows(api, view="trending", q="lynx")] == [63, 64, 70, 71]
    assert [r["rank"] for r in rows(api, view="trending", q="lynx 8b")] == [71, 64]  # the one that was named is first
    assert names(api, view="downloads", task="automatic-speech-recognition") == ["acme/Ear"]
    assert detail(api, "acme/Lynx-70B", view="downloads")["rank"] == 2


def test_paging(api):
    everything = names(api, view="all", limit=1000)
    assert names(api, view="all") + names(api, view="all", offset=50) == everything
    assert names(api, offset=10**30) == []


@pytest.mark.parametrize(("field", "values"), [("wall_s", [59, 100, 120, 900]), ("hbm_peak_gb", [0.9, 9, 10])])
def test_numbers_sort_as_numbers_with_the_missing_last(api, field, values):
    for sort, expected in ((field, values), (f"-{field}", values[::-1])):
        assert list(dict.fromkeys(found[field] for found in rows(api, sort=sort))) == [*expected, None]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("models?compiler=9", NEW_CC),
        ("models?view=best", "selected, trending"),
        ("models?task=cooking", "text-generation"),
        ("models?result=maybe", "TIMEOUT"),
        ("models?estimate=sure", "out_of_scope"),
        ("models?sort=--cores", "wall_s"),
        ("models?limit=1001", "1000"),
        ("models?offset=-1", "offset"),
        (f"models?q={'x' * 301}", "300 characters"),
        ("model", "model"),
        ("model?model=acme/Fox-2B&library-version=5.10", "Did you mean library_version?"),
        ("models?Compilr=2.28", "Did you mean compiler?"),
        ("model?model=../../api/whoami", "not a model id"),
        ("compare?from=trn2/1/transformers/1", MID.id),
        (f"compare?to={OLD.id}", "No versions older than"),
    ],
)
def test_bad_input_names_the_cause(api, query, words):
    reply = api.get(query)
    assert reply.status_code == 400 and words in reply.json()["detail"]


def test_a_passing_model(api):
    found = detail(api, "https://huggingface.co/acme/lynx-8b")
    assert (found["model_id"], found["stack"], found["estimate"], found["failure"]) == (
        "acme/Lynx-8B",
        NEW.id,
        None,
        None,
    )
    assert found["history"] == [{"stack": stack.id, "result": "PASS"} for stack in (NEW, MID, OLD)]
    assert (found["versions"]["neuronx_cc"], found["extra"]) == (NEW_CC, {"kernel": "fused"})
    recipe = found["recipe"]
    assert (recipe["instance"], recipe["container"], recipe["run"]) == ("trn2.3xlarge", None, "python3 run.py")
    assert recipe["sync"].endswith("/neuronxcc-2.29.16866.0 /tmp/neff_cache")


def test_a_failed_model_has_its_error_and_script(api):
    found = detail(api, "acme/Fox-2B")
    assert found["error"] == SORT_ERROR and found["recipe"]["run"]
    line = "[NCC_EVRF029] sort is unsupported"
    assert found["failure"] == {"kind": "operator_unsupported", "code": "NCC_EVRF029", "line": line, "url": None}
    assert names(api, failure="operator_unsupported") == ["acme/Owl-MoE", "acme/Fox-2B"]


def test_the_script_is_byte_exact(api):
    reply = api.get("run.py?model=acme/Elk-3B")
    assert reply.content == CRLF_SCRIPT.encode()
    assert reply.headers["content-disposition"] == 'attachment; filename="run.py"'


def test_an_untested_script_is_given_only_when_asked_for_and_only_where_no_check_says_no(api):
    assert api.get("run.py?model=someone/tune").status_code == 404
    assert 'MODEL_ID = "someone/tune"' in api.get("run.py?model=someone/tune&adapted=true").text
    for model, reason in [
        ("acme/Lynx-8B", "There is a test result"),
        ("acme/Lynx-8B-AWQ", "quantized"),
        ("someone/narrow", "heads"),
    ]:
        reply = api.get(f"run.py?model={model}&adapted=true")
        assert reply.status_code == 404 and reason in reply.json()["detail"]
    assert detail(api, "someone/tune")["recipe"]["run"] is None


@pytest.mark.parametrize(("model", "kind"), [("someone/tune", "adapted"), ("filler/Filler-1", "starter")])
def test_adapted_true_gives_the_script_that_the_estimate_names(api, model, kind):
    starter = api.get(f"run.py?model={model}&starter=true").text
    assert f'MODEL = "{model}"' in starter
    assert detail(api, model)["estimate"]["adapted_recipe"]["script"] == kind
    assert (api.get(f"run.py?model={model}&adapted=true").text == starter) == (kind == "starter")


def test_a_recorded_pass_has_a_starter_with_its_cores_and_so_has_a_failure(api):
    assert "CORES = 8" in api.get("run.py?model=acme/Lynx-70B&starter=true").text
    assert 'MODEL = "acme/Fox-2B"' in api.get("run.py?model=acme/Fox-2B&starter=true").text


def test_its_own_run_on_another_stack_is_given_as_recorded_with_that_stack(api):
    assert detail(api, "acme/Dropped-1B")["estimate"]["reason"].startswith("It passed with neuronx-cc")
    steps = detail(api, "acme/Dropped-1B")["estimate"]["adapted_recipe"]
    assert (steps["script"], steps["stack"]) == ("recorded", MID.id)
    assert "set up neuronx-cc 2.28 and Transformers 5.10.0" in steps["notes"][-1]
    assert api.get("run.py?model=acme/Dropped-1B&adapted=true").text == script("acme/Dropped-1B", version="5.10.0")


def test_the_table_and_the_model_give_the_same_estimate(api):
    listed = rows(api, view="all", q="acme")
    assert {found["estimate_verdict"] for found in listed} == {None, "likely", "out_of_scope", "unknown"}
    for found in listed:
        assert (detail(api, found["model_id"])["estimate"] or {}).get("verdict") == found["estimate_verdict"]
    assert names(api, view="downloads", estimate="out_of_scope") == ["acme/Lynx-8B-AWQ"]


def test_compare_defaults_to_the_stack_before(api):
    found = api.get("compare").json()
    assert found == api.get(f"compare?from={MID.id}&to=trn2/2.29/transformers/5").json()
    assert (found["from"], found["to"], found["source"]) == (MID.id, NEW.id, "hub")
    lists = {name: [change["model_id"] for change in found[name]] for name in ("broken", "fixed", "dropped", "changed")}
    assert list(lists.values()) == [["acme/Fox-2B"], ["acme/Elk-3B"], ["acme/Dropped-1B"], ["acme/Lynx-70B"]]
    assert found["dropped"][0]["cause"] == "It was left out of the tests: not prioritized"


def test_csv_has_all_pages_raw_numbers_and_no_formula(api):
    table = {line["model_id"]: line for line in csv.DictReader(io.StringIO(api.get("models.csv?view=all").text))}
    assert list(table) == names(api, view="all", limit=1000)
    assert (table["acme/Elk-3B"]["wall_s"], table["acme/Owl-MoE"]["wall_s"]) == ("59", "")
    assert table["acme/Lynx-8B-AWQ"]["exclusion"].startswith("'=cmd")


@pytest.mark.parametrize(
    ("model", "word"),
    [("acme/Lynx-8B", "pass"), ("acme/Fox-2B", "fail"), ("acme/Lynx-13B", "not tested"), ("no/such", "not tested")],
)
def test_the_badge_shows_recorded_results_only(api, hub, model, word):
    before = len(hub.requests)
    svg = ElementTree.fromstring(api.get("badge.svg", params={"model": model}).text)
    assert svg.get("aria-label") == f"Trainium: {word} · neuronx-cc 2.29" and len(hub.requests) == before


def test_dataset_text_stays_text_in_the_badge(api, hub, store):
    hub.files["data/odd.parquet"] = parquet([row("a/b", '"><script>\x01')])
    store.refresh()
    assert (
        ElementTree.fromstring(api.get("badge.svg?model=a/b").text).get("aria-label").startswith('Trainium: "><script>')
    )


def test_etags_compression_and_other_origins(api):
    reply = api.get("models", headers={"Origin": "https://site.invalid"})
    assert (reply.headers["content-encoding"], reply.headers["access-control-allow-origin"]) == ("gzip", "*")
    held = {"If-None-Match": reply.headers["etag"]}
    assert (api.get("models", headers=held).status_code, api.get("stacks", headers=held).status_code) == (304, 200)
    for method, status in (("GET", 200), ("POST", 200), ("PUT", 400)):
        asking = {"Origin": "https://site.invalid", "Access-Control-Request-Method": method}
        assert api.options("models", headers=asking).status_code == status


def test_the_schema_types_every_route(api):
    schema = api.get("openapi.json").json()
    calls = {
        **dict.fromkeys(["status", "stacks", "models", "compare", "models.csv", "results.parquet"], ("", None)),
        **dict.fromkeys(["run.py", "badge.svg"], ("?model=acme/Ear", None)),
        **dict.fromkeys(["model", "plan"], ("?model=someone/tune", None)),
        "explain": ("", SORT_ERROR),
        "match": ("", "transformers==5.10.0"),
        "check": ("?batch=2", "acme/Ear\nsomeone/tune\nno/such"),
    }
    assert set(schema["paths"]) == {f"/api/v1/{name}" for name in calls}
    for shape in schema["components"]["schemas"].values():
        shape.setdefault("additionalProperties", False)
    for name, (query, body) in calls.items():
        method = "post" if body else "get"
        reply = api.request(method, name + query, content=body)
        declared = schema["paths"][f"/api/v1/{name}"][method]["responses"]["200"]["content"]
        assert list(declared) == [reply.headers["content-type"].partition(";")[0]], name
        if "application/json" in declared:
            shape = declared["application/json"]["schema"]
            assert "$ref" in shape, name
            jsonschema.validate(reply.json(), shape | {"components": schema["components"]})


def test_the_sample_shows_every_state_and_knows_no_real_model(client):
    api = client(Store(Settings(sample=True)))
    everything = rows(api, view="all", limit=1000)
    assert len(everything) == 60 and all(found["model_id"].startswith("sample/") for found in everything)
    assert {found["result"] for found in everything} == {"PASS", "FAIL", "TIMEOUT", "EXCLUDED", "UNTESTED"}
    assert len({found["estimate_verdict"] for found in everything} - {None}) == 5
    assert all(api.get("compare").json()[name] for name in ("broken", "fixed", "added", "dropped", "changed"))
    assert "not loaded" in api.get("models?q=Qwen/Qwen3-8B").json()["note"]
    for route in ("model", "run.py", "badge.svg"):
        reply = api.get(f"{route}?model=Qwen/Qwen3-8B")
        assert reply.status_code == 503 and "not loaded" in reply.json()["detail"]
