"""`--runs`, through the command and the server."""

import csv
import io
import json
import os

import pyarrow.parquet as pq
import pytest
from trainium_support.views.screens import overview

from tests.support.dataset import MID, NEW, NEXT, OLD, row
from tests.support.server import Server, environment, until
from trainium_support.commands import main as cli
from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.readers import failure_of
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import reports
from trainium_support.service.loading import Store
from trainium_support.settings import Settings


def own(model_id, result="PASS", stack=NEW, **columns):
    return row(model_id, result, stack, run_py=None, **columns)


@pytest.fixture
def runs(tmp_path):
    def write(*rows, name="runs.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(each, default=str) + "\n" for each in rows))
        return str(tmp_path / name)

    return write


@pytest.fixture
def run(hub, capsys):
    return lambda line: (cli.main(line.split()), *capsys.readouterr())


@pytest.fixture
def serve(hub, client, runs):
    def start(*rows):
        store = Store(Settings(runs=(runs(*rows),)))
        store.refresh()
        return store, client(store)

    return start


def test_the_latest_own_run_wins_and_the_datasets_result_stays(run, runs):
    first = runs(own("acme/Fox-2B", tested_at="2020-02-01"))
    second = runs(own("acme/Fox-2B", "FAIL", tested_at="2020-01-01"), name="more.jsonl")
    code, out, _ = run(f"--runs {first} check acme/Fox-2B acme/Elk-3B --json --runs {second}")
    found = [(model["result"], model["own_run"], model["dataset_result"]) for model in json.loads(out)["models"]]
    assert code == 0 and found == [("PASS", True, "FAIL"), ("PASS", False, None)]
    assert run("check acme/Fox-2B")[0] == 1


def test_the_variable_names_files_and_a_missing_one_is_an_error(run, runs, monkeypatch):
    files = runs(own("acme/Fox-2B")), runs(own("acme/Owl-MoE"), name="more.jsonl")
    monkeypatch.setenv("TRAINIUM_SUPPORT_RUNS", os.pathsep.join(files))
    assert run("check acme/Fox-2B acme/Owl-MoE")[0] == 0
    code, _, err = run("check acme/Elk-3B --runs absent.jsonl")
    assert code == 2 and "absent.jsonl" in err


def test_compare_marks_them(run, runs):
    file = runs(own("acme/Lynx-8B", "FAIL"))
    assert "FAIL (your own run; published: Pass)" in run(f"compare --runs {file}")[1]
    broken = json.loads(run(f"compare --json --runs {file}")[1])["broken"]
    assert {each["model_id"]: each.get("own_run") for each in broken} == {"acme/Lynx-8B": True, "acme/Fox-2B": None}


@pytest.mark.parametrize(
    ("compiler", "version", "meant"),
    [
        ("2.29", "5.11", NEW),
        ("2.28.7631.0", "5.9.0", OLD),
        ("2.29.16866.0", "5.12.0", NEXT),
        ("2.29", "5.13", NEW._replace(library_version="5.13")),
    ],
)
def test_short_versions(serve, compiler, version, meant):
    store, _ = serve(own("acme/Lynx-13B", neuronx_cc=compiler, library_version=version))
    assert list(store.state.require().catalog.find("acme/Lynx-13B").rows) == [meant]


@pytest.mark.parametrize(("compiler", "version"), [("2.28", "5"), ("2.34", "5.11"), ("2.28", "5.1"), ("2.40", "5.11")])
def test_versions_that_cannot_be_placed_stop_a_command(run, runs, compiler, version):
    file = runs(own("acme/Fox-2B"), own("acme/Elk-3B", "FAIL", neuronx_cc=compiler, library_version=version))
    code, _, err = run(f"check acme/Elk-3B --runs {file}")
    assert code == 2 and "line 2" in err


def test_a_server_keeps_its_last_good_runs(serve, runs):
    store, api = serve(own("acme/Elk-3B", "FAIL"))
    for bad in ({"neuronx_cc": "2.34"}, {"tested_at": "1/2/2026"}):
        runs(own("acme/Elk-3B"), own("acme/Elk-3B", **bad))
        store.refresh()
        assert api.get("model?model=acme/Elk-3B").json()["result"] == "FAIL"
        assert "line 2" in store.state.run_problems[0]


def at(result, context, batch, date, **columns):
    return own("acme/Elk-3B", result, context=context, batch=batch, tested_at=date and f"2026-12-{date}", **columns)


@pytest.mark.parametrize(
    ("rows", "answers"),
    [
        ([at("FAIL", "4k", 2, "01"), at("PASS", 1024, 1, "02")], ["own PASS", "PASS", "own FAIL", "own FAIL"]),
        ([at("FAIL", "4k", 2, "01"), at("PASS", "4k", 2, "02")], ["own PASS", "own PASS", "own PASS", "PASS"]),
        ([at("FAIL", "4k", 2, "01"), at("PASS", "8k", 1, "02")], ["own PASS", "own PASS", "own FAIL", "own FAIL"]),
        ([at("PASS", "8k", 2, "01"), at("FAIL", "2k", 1, "02")], ["own PASS", "own FAIL", "own FAIL", "own FAIL"]),
        ([at("FAIL", "4k", 2, "01")], ["PASS", "PASS", "own FAIL", "own FAIL"]),
        ([at("FAIL", 1024, 1, None), at("PASS", "8k", 2, "02")], ["own FAIL"] * 4),
        ([at("FAIL", 1024, 1, "02"), at("PASS", "8k", 2, "02T09:00")], ["own FAIL"] * 4),
        ([at("PASS", 1024, 1, "01", cpu_match="no")], ["own PASS"] * 4),
    ],
)
def test_a_run_speaks_for_its_workload(serve, rows, answers):
    model = serve(*rows)[0].state.require().catalog.find("acme/Elk-3B")
    found = (model.run_on(NEW, Workload(*asked)) for asked in ((1024, 1), (2048, 1), (4096, 2), (8192, 2)))
    assert [f"own {run.result}" if run.own else run.result for run in found] == answers


def test_a_failure_at_a_larger_workload_is_mentioned_and_stops_only_that(run, runs):
    file = runs(at("FAIL", "4k", 2, "01"), own("someone/tune", "FAIL", NEXT, context="4k"))
    code, out, _ = run(f"check acme/Elk-3B --runs {file}")
    assert code == 0 and "4,096" in out
    assert run(f"check acme/Elk-3B --context 4k --batch 2 --runs {file}")[0] == 1
    code, out, _ = run(f"check someone/tune --library-version 5.12 --runs {file}")
    assert code == 1 and "4,096" in out


def test_a_short_pass_of_a_model_that_generates_no_text_needs_no_context(run, runs):
    file = runs(own("someone/secret", context=64, batch=2), own("acme/Fox-2B", context=64))
    assert [run(f"check {name} --runs {file}")[0] for name in ("someone/secret", "acme/Fox-2B")] == [0, 1]


def test_the_published_failure_stays_beside_an_own_pass(serve, api, store):
    failed = store.state.require().catalog.find("acme/Fox-2B").rows[NEW]
    error, key = failed.text("error"), api.get("model?model=acme/Fox-2B").json()["failure_key"]
    mine, ours = serve(own("acme/Fox-2B"), own("acme/Elk-3B", "FAIL", error=error))
    published = [change for change in ours.get("compare").json()["broken"] if not change.get("own_run")]
    assert published == api.get("compare").json()["broken"]
    before, after = (reports.explanation(each.state, StackChoice(), failure_of(failed)) for each in (store, mine))
    assert [model.id for model in after.models] == [model.id for model in before.models]
    assert [model.id for model in after.own[NEW]] == ["acme/Elk-3B"]
    assert {"acme/Fox-2B", "acme/Elk-3B"} <= {m["model_id"] for m in ours.get(f"models?error={key}").json()["rows"]}
    for chart in (overview._causes, overview._architectures):
        theirs, both = (chart(each.state.require().catalog, NEW) for each in (store, mine))
        kept = [bar._replace(share=0) for bar in both if "own runs" not in bar.label]
        assert kept == [bar._replace(share=0) for bar in theirs] and len(both) > len(kept)


@pytest.mark.parametrize("model", ["acme/Lynx-8B", "/models/tune"])
def test_a_stack_of_the_teams_can_only_be_picked(serve, run, runs, model):
    rows = own(model, stack=NEXT), own(model, stack=MID._replace(library_version="5.10.5"))
    store, api = serve(*rows)
    assert [stack["id"] for stack in api.get("stacks").json()["stacks"] if stack["default"]] == [NEW.id]
    assert [api.get("compare").json()[side] for side in ("from", "to")] == [MID.id, NEW.id]
    assert json.loads(run(f"check acme/Lynx-8B --json --runs {runs(*rows)}")[1])["newer_stack"] is None
    assert api.get("model?model=someone/tune&library_version=5.12").json()["stack"] == NEXT.id
    assert api.get(f"compare?to={NEXT.id}").json()["from"] == NEW.id
    assert store.state.require().catalog.find("/models/tune") is None


def test_they_are_evidence_and_say_so(serve):
    _, api = serve(own("someone/tune", "FAIL"), own("filler/Filler-1"))
    child, peer = (api.get(f"model?model={name}").json() for name in ("someone/tune-of-tune", "filler/Filler-2"))
    assert child["estimate_verdict"] == "unlikely" and "did not pass in your own run" in child["estimate"]["reason"]
    assert peer["estimate_verdict"] == "likely" and "your own run of filler/Filler-1" in peer["estimate"]["reason"]


def test_a_first_run_takes_nothing_from_other_stacks(serve, api):
    ask = "model?model=someone/tune"
    before, after = api.get(ask).json(), serve(own("someone/tune", stack=MID))[1].get(ask).json()
    assert before["estimate"]["adapted_recipe"]["script"] == after["estimate"]["adapted_recipe"]["script"] == "adapted"
    assert after["parameters"] == before["parameters"] and after["estimate_verdict"] == "likely"
    assert after["history"] == [{"stack": MID.id, "result": "PASS", "own_run": True}]
    assert "in your own run" in after["leads"][0]["text"]
    assert serve(own("someone/tune", "FAIL", MID))[1].get(ask).json()["estimate_verdict"] == "mixed"


def test_they_stay_out_of_the_cache_the_export_and_the_accuracy(serve, home, store, api):
    mine, ours = serve(*map(own, ("someone/tune", "someone/secret", "acme/Fox-2B")), own("filler/Filler-1", "FAIL"))
    assert not any(b"someone/" in file.read_bytes() for file in home.rglob("*") if file.is_file())
    exports = (pq.read_table(io.BytesIO(each.get("results.parquet").content)) for each in (api, ours))
    assert next(exports) == next(exports)
    assert reports.accuracy(mine.state.require().catalog, NEW) == reports.accuracy(store.state.require().catalog, NEW)
    assert ours.get("status").json()["rows_superseded"] == api.get("status").json()["rows_superseded"]


def test_a_private_model(run, runs, home, monkeypatch):
    file = runs(own("someone/secret"))
    assert run(f"check someone/secret --runs {file}")[0] == 0
    monkeypatch.setenv("HF_TOKEN", "hf_good")
    code, out, _ = run(f"script someone/secret -o - --runs {file}")
    assert code == 0 and "someone/secret" in out
    assert not any(b"secret" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_a_real_id_over_the_sample(run, runs):
    code, out, _ = run(
        f"check acme/Fox-2B --sample --json --compiler 2.29 --library-version 5.11 --runs {runs(own('acme/Fox-2B'))}"
    )
    assert code == 0 and json.loads(out)["models"][0]["own_run"]


def test_the_server_marks_them_rereads_them_and_outlives_a_broken_file(hub, runs, tmp_path):
    file = runs(own("acme/Fox-2B", cpu_match=None), own("/models/tune", stack=NEXT))
    with Server(environment(tmp_path / "home", hub), "--runs", file, "--refresh", 0.3) as server:

        def get(path):
            return server.http.get(f"/api/v1/{path}model=acme/Fox-2B")

        until(lambda: server.answers("/api/v1/model?model=acme/Fox-2B"))
        assert get("model?").json()["checks"] == ["The test result does not say whether the output was checked."]
        assert "pass (own run)" in get("badge.svg?").text
        sheet = list(csv.reader(io.StringIO(server.http.get("/api/v1/models.csv?q=acme/Fox-2B").text)))
        assert [line[-1] for line in sheet[:2]] == ["own_run", "True"]
        for query in ("model=acme/Fox-2B", f"tab=compare&to={NEW.id}&from={OLD.id}&model=acme/Fox-2B"):
            assert "Pass (own run)" in server.http.get(f"/?{query}").text
        for tab in ("", "compare", "overview", "estimates", "check"):
            assert server.http.get(f"/?tab={tab}&library_version=5.12&model=someone/tune").status_code == 200

        runs(own("acme/Fox-2B", "FAIL"))
        until(lambda: get("model?").json()["result"] == "FAIL")
        (tmp_path / "runs.jsonl").unlink()
        problems = until(lambda: server.http.get("/api/v1/status").json()["problems"])
        assert "runs last read" in problems[-1] and str(tmp_path) not in str(problems)
        assert get("model?").json()["own_run"]
