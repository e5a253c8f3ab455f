"""Each row of a list is answered at its own workload."""

import json

import pytest

from tests.commands import test_commands
from tests.support import planned
from trainium_support.domain.errors import TooLarge
from trainium_support.domain.readers.model_list import Asked, ModelList
from trainium_support.service.answers import Checklist, Lookup, checklist

run = test_commands.run

LYNX, HERON = "acme/Lynx-8B", "acme/Heron-32B"
TEAM = f"model,context,batch,replicas\n{HERON},4k,,2\nno/such,8k,3,4\n{HERON},32k,8,\n{LYNX},,,\n{HERON},4096,,3"


def test_each_row_has_the_plan_of_its_workload_and_flags_fill_the_gaps(hub, run):
    planned.publish(hub)
    report = json.loads(run("check --json --batch 2 --file -", TEAM)[1])
    asked = [(model["model_id"], model["context"], model["batch"], model["replicas"]) for model in report["models"]]
    assert asked == [(HERON, 4096, 2, 5), ("no/such", 8192, 3, 4), (HERON, 32768, 8, 1), (LYNX, 1024, 2, 1)]
    for model in report["models"][::2]:
        alone = run(f"check --json {HERON} --context {model['context']} --batch {model['batch']}")[1]
        assert json.loads(alone)["models"] == [model | {"replicas": 1}]
    small, large = (model["plan"]["cores"] for model in report["models"][::2])
    assert small < large == report["largest_instance"]["cores"]


def test_a_repeated_model_is_counted_once(hub, run):
    text = f"model,context\n{LYNX},512\n{LYNX},1k\nno/such,1k\nno/such,2k"
    out = run("check --file -", text)[1]
    assert "1 of 2 models passed, none failed and 1 was not found" in out
    assert [LYNX, "512", "1", "1", "PASS"] in [line.split()[:5] for line in out.splitlines()]
    assert json.loads(run("check --json --file -", text)[1])["largest_instance"]["unsized"] == ["no/such"]


def test_a_cell_that_cannot_be_read_exits_2(hub, run):
    code, out, err = run("check --file -", f"model,batch\n{LYNX},8-16")
    assert (code, out) == (2, "") and "“8-16”" in err


def test_compare_says_that_it_does_not_use_the_workloads(hub, run):
    code, out, err = run("compare --json --file -", TEAM)
    assert (code, out) == run("compare --json --file -", f"{HERON}\nno/such\n{LYNX}")[:2]
    assert "replicas are not used" in err


def filled(store, rows, **options):
    report = Checklist(store.state, store.state.require().catalog.stacks.default, ModelList(rows), **options)
    checklist.begin(Lookup(store), report)
    return list(checklist.fill(Lookup(store), report)), report.models


def test_a_fleet_keeps_identical_rows_and_decides_them_once(store):
    steps, models = filled(store, [Asked(LYNX), Asked(LYNX.upper()), Asked(LYNX, 2048)], every_row=True)
    assert (steps, [model.workload.context for model in models]) == ([1], [1024, 1024, 2048])
    assert models[0].outcome is models[1].outcome


def test_the_replicas_in_all_are_limited(store):
    assert filled(store, [Asked(LYNX, replicas=5000)] * 2)[1][0].replicas == 10_000
    with pytest.raises(TooLarge, match="10,001"):
        filled(store, [Asked(LYNX, replicas=10_000), Asked(HERON)])
