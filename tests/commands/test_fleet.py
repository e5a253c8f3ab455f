"""`plan` for a list, and the route that gives the same."""

import csv
import json

import pytest

from tests.commands import test_commands
from tests.commands.test_next_steps import commands
from tests.domain.estimates.test_plan import STACK, dense
from tests.domain.recipes.test_starter import constants_of
from tests.support.dataset import model, parquet, row
from trainium_support.service.loading import Store
from trainium_support.settings import Settings

run = test_commands.run
TEAM = "model,context,batch,replicas\na/large,16k,12,1\na/small,4k,1,3\na/small,,,\n"
BLOCKED = "a/broke,,,\na/awq,8k,4,\nno/such,,,\na/small,128k,,\n"


@pytest.fixture
def plan(hub, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quantized = model("a/awq", tags=["awq"], base="quantized:a/small")
    hub.models = [dense("a/small", 8), dense("a/large", 140), dense("a/broke", 8), quantized]
    hub.files = {"data/a.parquet": parquet([row("a/small", stack=STACK), row("a/broke", "FAIL", STACK)])}

    def command(flags, text=TEAM):
        code, out, error = run(f"plan --json {flags}" + (" --file -" if text else ""), text)
        return code, json.loads(out) if out else error

    return command


def ways(fleet):
    return [
        each["deploy"] and [each["deploy"][key] for key in ("replicas", "cores", "batch")] for each in fleet["models"]
    ]


def test_a_fleet_shares_a_batch_among_replicas_and_adds_up(plan):
    code, fleet = plan("--price trn2.48xlarge=35.76")
    assert (code, ways(fleet)) == (0, [[6, 8, 2], [3, 1, 1], [1, 1, 1]])
    assert (fleet["cores_used"], fleet["cores_rented"], fleet["per_hour"]) == (52, 64, 35.76)
    assert [held["first_core"] for held in fleet["instances"][0]["holds"]] == [0, 8, 16, 24, 32, 40, 48, 49, 50, 51]


def test_a_blocked_row_stops_no_other(plan):
    code, fleet = plan("", TEAM + BLOCKED)
    assert (code, fleet["cores_used"], ways(fleet)[3:]) == (1, 52, [None] * 4)
    assert [bool(each["blocker"]) for each in fleet["models"]] == [False] * 3 + [True] * 4
    assert "a/small" in fleet["models"][4]["blocker"] and "40,960" in fleet["models"][6]["blocker"]


def test_one_instance_type_blocks_what_it_cannot_hold_and_a_missing_price_gives_no_cost(plan):
    code, fleet = plan("--instance trn2.3xlarge --price trn2.48xlarge=1")
    assert (code, ways(fleet)[0], fleet["cores_rented"], fleet["per_hour"]) == (1, None, 4, None)


def test_a_chip_with_no_results_is_planned_and_nothing_on_it_is_called_a_pass(plan):
    code, fleet = plan("--target trn3")
    assert (code, {each["status"] for each in fleet["models"]}) == (0, {"UNTESTED"})
    assert all(each["instance"].startswith("trn3") for each in fleet["instances"]) and fleet["cores_used"] < 52
    assert plan("a/small --target trn3", "")[1]["core_bytes"] == 36 * 2**30


@pytest.mark.parametrize("versions", ["", "--compiler 2.28", "--stack trn2/2.28/transformers/5.22"])
def test_a_chip_with_results_only_for_pictures_still_plans_text_models(run, versions):
    code, out, _ = run(f"plan --sample --json sample/Qwen3-8B sample/Qwen3-32B --target trn3 {versions}")
    assert (code, json.loads(out)["stack"].split("/")[::2]) == (0, ["trn3", "transformers"])


def test_a_model_named_twice_runs_twice(plan):
    assert plan("a/small a/small --context 2k", "")[1]["cores_used"] == 2


def test_an_own_run_sets_the_cores_for_its_workload_and_gives_its_speed(plan, tmp_path):
    own = {"model_id": "a/small", "result": "PASS", "neuronx_cc": "2.29", "library_version": "5.24.0"}
    (tmp_path / "runs.jsonl").write_text(json.dumps(own | {"neuron_cores": 2, "context": 4096, "tokens_per_s": 41}))
    fleet = plan("--runs runs.jsonl")[1]
    assert (ways(fleet)[1:], fleet["models"][1]["speed"]["tokens_per_s"]) == ([[3, 2, 1], [1, 1, 1]], 41)


def test_a_model_that_only_the_teams_own_script_runs_is_placed_and_not_replaced(plan, hub, run, tmp_path):
    hub.models.append(model("a/own", "own_kind", 3, tags=["custom_code"]))
    own = {"model_id": "a/own", "result": "PASS", "neuronx_cc": "2.29", "library_version": "5.24.0", "neuron_cores": 2}
    (tmp_path / "runs.jsonl").write_text(json.dumps(own))
    assert ways(plan("", "a/own\na/small")[1])[0] is None
    assert ways(plan("--runs runs.jsonl", "a/own\na/small")[1])[0] == [1, 2, 1]
    code, out, _ = run("check a/own --runs runs.jsonl")
    assert (code, commands(out)) == (0, [])


def test_an_own_run_that_had_too_few_cores_is_tried_again_on_those_that_fit(plan, run, tmp_path):
    own = {"model_id": "a/small", "result": "FAIL", "neuronx_cc": "2.29", "library_version": "5.24.0"}
    (tmp_path / "runs.jsonl").write_text(json.dumps(own | {"neuron_cores": 1, "context": 32768, "batch": 16}))
    flags = "--context 32k --batch 16 --runs runs.jsonl"
    (step,) = commands(run(f"check a/small {flags}")[1])
    run(step)
    settings, fewest = constants_of((tmp_path / "run.py").read_text()), plan(f"a/small {flags}", "")[1]["cores"]
    assert [settings[name] for name in ("CORES", "CONTEXT", "BATCH")] == [fewest, 32768, 16] and fewest > 1


@pytest.mark.parametrize(
    "flags",
    ["--price 3", "--price trn2.3xlarge=nan", "--price p5=1", "--instance x", "--instance trn3.48xlarge --target trn2"],
)
def test_bad_terms_are_refused(plan, flags):
    assert plan(flags)[0] == 2


def test_too_many_replicas_are_refused_once_the_batch_is_shared(plan):
    assert plan("", "model,context,batch,replicas\na/large,16k,16,5000\n")[0] == 2


@pytest.mark.parametrize("name", ["plan.md", "plan.csv"])
def test_the_file_replaces_only_an_earlier_plan(plan, tmp_path, name):
    (tmp_path / name).write_text(TEAM)
    assert (plan(f"-o {name}")[0], (tmp_path / name).read_text()) == (2, TEAM)
    assert plan(f"-o {name} --force")[0] == plan(f"-o {name}")[0] == 0
    assert "1 × trn2.48xlarge" in (tmp_path / name).read_text()


def test_text_stays_text_in_the_files(plan, tmp_path):
    plan("-o plan.csv", "model\na/small\n=1+1 <b>\n")
    plan("-o plan.md", "model\na/small\n=1+1 <b>\n")
    with (tmp_path / "plan.csv").open() as sheet:
        assert [line["model_id"][0] for line in csv.DictReader(sheet)] == ["a", "'"]
    assert "<b>" not in (tmp_path / "plan.md").read_text()


def test_the_route_and_the_page_give_the_commands_fleet(plan, client):
    expected = plan("--price trn2.48xlarge=2", TEAM + "a/broke,,,\n")[1]
    store = Store(Settings())
    store.refresh()
    api = client(store)
    assert api.post("plan?price=trn2.48xlarge=2", content=TEAM + "a/broke,,,\n").json() == expected
    assert "52 of its 64" in api.post("http://testserver/ui/check", content=TEAM).text
    store.stop()


@pytest.mark.parametrize(
    ("words", "step"),
    [
        ("a/large --context 16k --batch 12", "script a/large --context 16384 --batch 2"),
        ("a/small --context 128k", "script a/small --context 40960 --batch 1"),
        ("a/huge", "search --status=PASS --sort=-parameters --instance=trn2.48xlarge"),
    ],
)
def test_what_does_not_fit_leads_to_something_that_does(plan, hub, run, words, step):
    hub.models.append(dense("a/huge", 600))
    assert commands(run(f"check {words}")[1])[0] == step and run(step)[0] == 0
