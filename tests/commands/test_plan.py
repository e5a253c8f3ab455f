"""`plan`, and `--context` and `--batch` on `check` and `script`."""

import json

import pytest

from tests.commands.test_next_steps import commands
from tests.domain.recipes.test_starter import constants_of
from tests.service.folders.test_local_model import WHOLE, write
from tests.support import planned
from trainium_support.commands import main as cli

LONG = "--context 32k --batch 8"


@pytest.fixture
def run(hub, tmp_path, monkeypatch, capsys):
    planned.publish(hub)
    monkeypatch.chdir(tmp_path)
    return lambda words: (cli.main(words.split()), *capsys.readouterr())


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("plan acme/Heron-32B --context 0", "The context must be a whole number"),
        ("check acme/Heron-32B --batch -1", "The batch must be a whole number"),
        ("script acme/Heron-32B --context lots", "not “lots”"),
        ("plan no/such", "no public model"),
        ("plan ./absent", "There is no folder"),
        ("plan acme/Heron-32B --data ./absent", "no such file"),
    ],
)
def test_what_cannot_be_answered(run, words, said):
    code, out, err = run(words)
    assert (code, out) == (2, "") and said in err


def test_a_hub_that_is_away_is_no_answer(run, hub):
    hub.fail((500, b""), "heron-tune")
    code, out, err = run("plan someone/heron-tune")
    assert (code, out) == (2, "") and "could not be looked up" in err


def test_a_lower_bound_is_marked_and_never_fits(run):
    code, out, _ = run("plan acme/Lynx-70B")
    assert code == 1 and "Estimate, not a test result. It is for Transformers 5.24.0." in out
    assert "    4 ≥35.0 GB        –  ████████████│██ ✕ over" in out
    assert "    8 ≥17.5 GB        –  █████████   │   ? unknown" in out
    assert "≥ marks a minimum" in out and "✓" not in out and "gated" in out


@pytest.mark.parametrize("command", ["plan", "check"])
def test_a_folder_is_planned_with_no_results(run, tmp_path, command):
    write(tmp_path / "mine", WHOLE)
    answer = json.loads(run(f"{command} ./mine --data ./absent --json {LONG}")[1])
    plan = answer["models"][0]["plan"] if command == "check" else answer
    assert (plan["model_id"], plan["context"], plan["source"], plan["stack"]) == ("./mine", 32768, None, None)
    assert plan["headline"] in run(f"{command} ./mine --data ./absent {LONG}")[1]


@pytest.mark.parametrize(
    ("words", "times"),
    [
        ("check acme/Heron-32B acme/Lynx-8B", 1),
        ("script acme/Heron-32B", 1),
        (f"check acme/Heron-32B {LONG}", 1),
        (f"script acme/Heron-32B {LONG}", 1),
        ("check acme/Fox-2B", 0),
    ],
)
def test_a_pass_says_once_that_it_was_for_one_short_prompt(run, words, times):
    said = "".join(run(words)[1:])
    assert said.count("one short prompt") == times
    assert ("add `--context" in said) == bool(times and LONG not in words)


def test_a_script_that_is_not_known_to_fit_is_written_only_to_measure_with(run, tmp_path):
    assert run(f"script acme/Lynx-70B --starter {LONG}")[0] == 1 and not (tmp_path / "run.py").exists()
    code, out, _ = run(f"script acme/Lynx-70B --measure {LONG}")
    settings = constants_of((tmp_path / "run.py").read_text())
    assert (code, settings["CONTEXT"], settings["BATCH"]) == (0, 32768, 8)
    assert out.index("python3 run.py --dry-run") < out.index("python3 run.py\n")


@pytest.mark.parametrize("words", ["acme/Heron-32B --context 64k", "acme/Lynx-8B-AWQ", f"acme/Crooked-32B {LONG}"])
def test_measuring_is_no_way_round_what_is_known_not_to_work(run, tmp_path, words):
    assert run(f"script --measure {words}")[0] != 0 and not (tmp_path / "run.py").exists()


def test_a_sound_folder_that_we_cannot_run_leads_to_other_models(run, tmp_path):
    (tmp_path / "mine").mkdir()
    write(tmp_path / "mine", WHOLE | {"config.json": WHOLE["config.json"] | {"model_type": "own_kind"}})
    assert [command.split()[0] for command in commands(run("check ./mine")[1])] == ["search"]


def test_a_pass_that_is_not_known_to_fit_fails_the_check(run):
    assert run("check acme/Lynx-70B")[0] == 0
    code, out, _ = run(f"check acme/Lynx-70B {LONG}")
    assert code == 1 and "Result: PASS" in out and commands(out) == [f"script acme/Lynx-70B --measure {LONG}"]
    assert "trn2.48xlarge" not in out
    report = json.loads(run(f"check acme/Lynx-70B --json {LONG}")[1])
    assert (report["all_pass"], report["all_fit"], report["largest_instance"]) == (True, False, None)


def test_a_long_context_needs_more_cores_than_the_recorded_pass(run):
    code, out, _ = run(f"plan acme/Heron-32B {LONG}")
    rows = {line[1:5].strip(): line for line in out.splitlines()[4:11]}
    assert code == 0 and "≥" not in out
    assert "17.2 GB" in rows["4"] and "▒│▒▒ ✕ over" in rows["4"] and rows["4"].endswith("trn2.3xlarge")
    assert rows["8"].startswith(">") and "✓ fits" in rows["8"]
    assert rows["8"].split()[-3:] == ["40,960", "trn2.48xlarge", "8"]
    assert "████████████│██ ✕ over" in rows["1"]  # the weights alone overflow it
    assert rows["16"].endswith("cannot be split across 16 cores.")


def test_a_config_alone_is_enough_to_plan_a_folder(run, tmp_path):
    write(tmp_path / "mine", {"config.json": planned.CONFIG})
    for source in ("", "--data ./absent --library-version 5.24.0"):
        code, out, _ = run(f"plan ./mine --json {LONG} {source}")
        assert (code, json.loads(out)["cores"]) == (0, 8)


def test_check_names_the_plans_instance(run):
    code, out, _ = run(f"check acme/Heron-32B acme/Lynx-8B {LONG}")
    assert (
        code == 1
        and "acme/Heron-32B  PASS    ~8     ~trn2.48xlarge" in out
        and "1 of 2 models is estimated to fit." in out
    )
    assert "48xlarge, for acme/Heron-32B, which is estimated to need 8 cores. That does not cover acme/Lynx-8B," in out
    code, out, _ = run(f"check acme/Heron-32B --json {LONG}")
    report = json.loads(out)
    assert (code, report["all_fit"], report["largest_instance"]["instance"]) == (0, True, "trn2.48xlarge")
    assert (report["models"][0]["cores"], report["models"][0]["instance"]) == (4, "trn2.48xlarge")


def test_a_fit_is_not_a_pass(run):
    assert (run(f"plan someone/heron-tune {LONG}")[0], run(f"check someone/heron-tune {LONG}")[0]) == (0, 1)


def test_a_malformed_config_spoils_only_its_own_plan(run, tmp_path):
    for command in ("plan", "script"):
        code, out, err = run(f"{command} acme/Crooked-32B {LONG}")
        assert (code, out) == (2, "") and "num_hidden_layers" in err and not (tmp_path / "run.py").exists()
    code, out, _ = run(f"check acme/Crooked-32B acme/Heron-32B {LONG}")
    assert code == 1 and "No plan can be made for acme/Crooked-32B." in out
    crooked, heron = json.loads(run(f"check acme/Crooked-32B acme/Heron-32B --json {LONG}")[1])["models"]
    assert (crooked["result"], crooked["plan"], crooked["instance"], heron["plan"]["cores"]) == ("PASS", None, None, 8)
    assert "num_hidden_layers" in crooked["plan_error"]


def test_script_writes_the_starter_for_the_plan(run, api, tmp_path):
    code, out, _ = run(f"script acme/Heron-32B {LONG}")
    assert (
        code == 0 and out.count("it should fit on 8 of a trn2.48xlarge's 64 cores") == 1 and "the starter script" in out
    )
    assert (tmp_path / "run.py").read_text("utf-8") == api.get("run.py?model=acme/Heron-32B&context=32k&batch=8").text
    code, _, err = run("script acme/Heron-32B --context 32k --batch 512 -o other.py")
    assert code == 1 and "replicas" in err and not (tmp_path / "other.py").exists()
