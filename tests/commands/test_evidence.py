"""No command says "pass" against the evidence, gives steps that are known to fail, or writes over a user's file."""

import json

import pytest

from tests.commands import test_commands
from tests.domain.estimates.test_plan import dense
from tests.domain.recipes.test_starter import constants_of
from tests.support.dataset import NEW, model, parquet, row

run = test_commands.run
EARLY, LATE = (NEW._replace(library_version=version) for version in ("5.22.2", "5.24.0"))


@pytest.fixture
def results(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
    stretched = dense("a/stretched", 8)
    stretched["config_file"]["rope_scaling"] = yarn
    hub.models = [
        dense("a/good", 8),
        dense("a/broke"),
        stretched,
        model("a/odd"),
        model("a/tune", base="finetune:a/odd"),
    ]
    rows = [row(name, stack=EARLY) for name in ("a/good", "a/odd")] + [row("a/broke", stack=EARLY, cores=4)]
    rows += [row("a/good", stack=LATE), row("a/odd", stack=LATE, cpu_match="N"), row("a/broke", "FAIL", LATE, cores=4)]
    hub.files = {"data/a.parquet": parquet(rows)}


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("a/odd", 1),
        ("a/odd --accept likely", 1),
        ("a/odd --accept doubt", 0),
        ("a/odd a/stretched --accept doubt", 1),
        ("a/odd a/broke --accept doubt --accept likely", 1),
        ("a/odd a/good --accept likely --accept doubt", 0),
        ("a/tune --accept likely", 1),
        ("a/good --context 40k", 0),
        ("a/good --context 128k", 1),
    ],
)
def test_what_the_gate_lets_through(results, run, words, code):
    assert run(f"check {words}")[0] == code


def test_a_pass_in_doubt_is_counted_apart(results, run):
    report = json.loads(run("check a/good a/odd --accept doubt --json")[1])
    assert (report["all_pass"], report["accepted"]) == (False, True)
    assert report["stacks"][1] == {"stack": LATE.id, "passed": 1, "in_doubt": 1, "failed": 0}
    assert json.loads(run("stacks --json")[1])["stacks"][0]["counts"] == {"PASS": 1, "PASS_IN_DOUBT": 1, "FAIL": 1}


@pytest.mark.parametrize(("listed", "code"), [("a/good", 0), ("a/odd", 1), ("a/tune", 2), ("a/good\na/tune", 0)])
def test_compare_passes_only_what_it_compared_and_found_as_good(results, run, listed, code):
    assert run("compare --file -", listed)[0] == code


def test_the_same_versions_twice_compare_nothing(results, run):
    assert run(f"compare {LATE.id} {LATE.id}")[0] == 2


def test_a_workload_gets_the_steps_of_the_versions_that_pass(results, run, tmp_path):
    code, out, _ = run("script a/broke --context 32k --batch 8")
    assert code == 1 and "transformers==5.22.2" in out and "transformers==5.24.0" not in out
    assert constants_of((tmp_path / "run.py").read_text())["CONTEXT"] == 32768


@pytest.mark.parametrize(("name", "limit", "code"), [("a/good", 40960, 1), ("a/stretched", 131072, 0)])
def test_a_context_past_the_models_limit_does_not_fit(results, run, name, limit, code):
    found, out, _ = run(f"plan {name} --context 128k --json")
    plan = json.loads(out)
    assert (found, plan["max_context"], plan["cores"] is None) == (code, limit, bool(code))
    assert ("40,960" in plan["headline"]) == bool(code)


@pytest.mark.parametrize("name", ["mine.csv", "mine.parquet"])
def test_an_export_replaces_only_an_earlier_export(results, run, tmp_path, name):
    file = tmp_path / name
    for mine in (b"model_id,result\na/good,PASS\n", parquet([row("a/mine")])):
        file.write_bytes(mine)
        assert (run(f"export {name}")[0], file.read_bytes()) == (2, mine)
    assert run(f"export {name} --force --sample")[0] == 0
    assert run(f"export {name} --force")[0] == run(f"export {name}")[0] == 0


def test_an_export_that_someone_added_a_column_to_is_kept(results, run, tmp_path):
    run("export all.csv")
    (tmp_path / "all.csv").write_text("owner," + (tmp_path / "all.csv").read_text())
    assert run("export all.csv")[0] == 2
