"""`check` answers in the panel's order, and what it tells people to type does what it says."""

import re

import pytest

from tests.commands import test_commands
from tests.support.dataset import MID, OLD, model, parquet, row

run = test_commands.run


def commands(out):
    return re.findall(r"^    trainium-support (.*)", out, re.M)


def in_order(out, *texts):
    places = [out.index(text) for text in texts]
    return places == sorted(places)


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("acme/Lynx-8B", "PASS"),
        ("acme/Fox-2B", "FAIL"),
        ("acme/Lynx-8B-AWQ", "EXCLUDED"),
        ("acme/Dropped-1B", "EXCLUDED"),
        ("someone/tune", "UNTESTED"),
        ("no/such", "NOT_FOUND"),
    ],
)
def test_the_result_can_be_found_alone_and_in_a_list(hub, run, name, word):
    assert f"Result: {word}." in run(f"check {name}")[1]
    lines = run(f"check {name} acme/Ear")[1].splitlines()
    assert word in next(line for line in lines if line.startswith(name)).upper()


@pytest.mark.parametrize(
    ("words", "step"),
    [
        ("acme/Lynx-8B", "script acme/Lynx-8B"),
        ("acme/Lynx-8B --sdk 2.33", "script acme/Lynx-8B --sdk 2.33"),
        ("acme/Lynx-8B --env -", "script acme/Lynx-8B --library-version 5.9"),
        ("acme/Fox-2B", "script acme/Fox-2B --compiler 2.28"),
        ("acme/Elk-3B --sdk 2.33", "script acme/Elk-3B"),
        ("acme/Lynx-8B-AWQ", "check acme/Lynx-8B"),
        ("sample/Paint-XL --sample", "script sample/Paint-XL --library diffusers --sample"),
        (
            "sample/Qwen3-32B --sample --context 32k --batch 8",
            "script sample/Qwen3-32B --context 32k --batch 8 --sample",
        ),
    ],
)
def test_the_next_step_works_as_printed(hub, run, tmp_path, monkeypatch, words, step):
    monkeypatch.chdir(tmp_path)
    out = run(f"check {words}", f"neuronx-cc=={OLD.compiler}\ntransformers=={OLD.library_version}")[1]
    assert commands(out)[0] == step and run(step)[0] == 0


@pytest.mark.parametrize(
    ("words", "change"),
    [
        ("acme/Fox-2B", "add `--compiler 2.28`"),
        ("acme/Fox-2B --sdk 2.34", "replace `--sdk 2.34` with `--compiler 2.28`"),
        ("acme/Elk-3B --sdk 2.33", "leave out `--sdk 2.33`"),
        ("acme/Fox-2B acme/Lynx-8B", "add `--compiler 2.28`"),
    ],
)
def test_other_versions_come_once_with_flags_that_suit_those_given(hub, run, words, change):
    assert run(f"check {words}")[1].count(f"To use those versions, {change}.") == 1


def test_a_list_starts_with_its_best_versions_and_gives_the_failures_of_both(hub, run):
    best, chosen = run("check acme/Fox-2B acme/Lynx-8B acme/Ear")[1].splitlines()[:2]
    assert "Transformers 5.10.0: 2 of 3 models passed, none failed and 1 was not tested." in best
    assert chosen.endswith("Transformers 5.11.0: 2 of 3 models passed and 1 failed.")


def test_mixed_evidence_leads_to_the_versions_with_better_evidence(run):
    (step,) = commands(run("check --sample sample/Kestrel-2-12B")[1])
    assert step == "script sample/Kestrel-2-12B --compiler 2.28 --sample" and run(f"{step} -o -")[0] == 0


def test_the_ways_that_work_come_before_the_error(hub, run):
    hub.models.append(model(name := "openai/gpt-oss-20b"))
    hub.files["data/more.parquet"] = parquet([row(name, "FAIL", error="Killed"), row(name, stack=MID)])
    assert in_order(run(f"check {name}")[1], "Failed", "To use those versions", "AWS has validated", "Killed", "Next:")


def test_from_a_users_packages_the_comparison_looks_forward_with_the_same_list(hub, run, tmp_path):
    (tmp_path / "list").write_text("acme/Fox-2B\nacme/Lynx-8B")
    out = run(f"check --file {tmp_path / 'list'} --env -", f"neuronx-cc=={OLD.compiler}\ntransformers==5.9.0")[1]
    code, out, _ = run(commands(out)[-1])
    assert code == 1 and f"5.9.0\nTo:   {test_commands.NEWEST}" in out and "Of 2 models" in out
