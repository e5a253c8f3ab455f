"""`search`, `stacks`, `--version`, and the suggestion for a misspelt id."""

import json

import pytest

from tests.commands import test_commands
from tests.support.dataset import NEW
from tests.test_project import PYPROJECT

run = test_commands.run


def test_search_forgives_a_slip_and_labels_an_estimate(hub, run):
    code, out, _ = run("search lnyx")
    rows = {line.split()[0]: line for line in out.splitlines() if line}
    assert code == 0 and "read “lnyx” as “lynx”" in out
    assert "PASS" in rows["acme/Lynx-8B"] and "Estimate: " in rows["acme/Lynx-13B"]
    assert "15 of 60" in run("search filler")[1]
    assert [run(line)[0] for line in ("search zzzz", "search zzzz --json", "search")] == [1, 1, 2]


def test_json_is_the_routes(api, run):
    assert json.loads(run("search lynx --json 8b")[1]) == api.get("models?view=all&q=lynx 8b").json()
    assert json.loads(run("stacks --json")[1]) == api.get("stacks").json()


def test_stacks_marks_the_default(hub, run):
    assert [line.split()[0] for line in run("stacks")[1].splitlines() if "The default." in line] == [NEW.id]


def test_version(run):
    assert run("--version")[:2] == (0, f"trainium-support {PYPROJECT['project']['version']}\n")


@pytest.mark.parametrize("typed", ["acme/Lnyx-8B", "acem/lynx-8b", "Lynx_8B", "elsewhere/Lynx-8B"])
def test_a_misspelt_id_suggests_the_model(api, run, typed):
    assert "Did you mean acme/Lynx-8B?" in run(f"check {typed}")[1]
    assert "Did you mean acme/Lynx-8B?" in api.get(f"model?model={typed}").json()["detail"]


@pytest.mark.parametrize("typed", ["acme/Lynx-7B", "acme/Car", "ours/support-bot"])
def test_an_id_like_none_gets_no_suggestion(hub, run, typed):
    out = run(f"check {typed}")[1]
    assert "NOT_FOUND" in out and "Did you mean" not in out
