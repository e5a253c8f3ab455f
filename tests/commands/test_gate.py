"""`check` as a gate: accepting an estimate, and folders in lists."""

import json

import pytest

from tests.commands import test_commands
from tests.service.folders.test_local_model import POINTER, WHOLE, write
from tests.support.dataset import parquet, row

run = test_commands.run

CARD = {"README.md": "---\nbase_model: acme/Lynx-8B\n---\n"}


@pytest.fixture
def check(hub, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("tune", "ci/My Tune", "ci/tune"):
        write(tmp_path / name, WHOLE | CARD)
    write(tmp_path / "pointer", WHOLE | CARD | {"model.safetensors": POINTER})
    write(tmp_path / "cut", WHOLE | {"config.json": "{"})

    def command(line, stdin=""):
        code, out, _ = run(f"check --json {line}", stdin)
        return code, json.loads(out)

    return command


def results(report):
    return {model["model_id"]: model["result"] for model in report["models"]}


@pytest.mark.parametrize(
    ("more", "code"),
    [
        ("acme/Lynx-8B someone/tune", 0),
        ("acme/Fox-2B", 1),
        ("acme/no-such", 1),
        ("./pointer", 1),
        ("./cut", 2),
        ("--file -", 2),
        ("acme/Lynx-70B --context 1000k --batch 512", 1),
    ],
)
def test_only_a_pass_or_a_likely_estimate_is_accepted(check, more, code):
    found, report = check(f"--accept likely ./tune {more}", "acme/Lynx-8B\nwhat is this\n")
    assert (found, report["accepted"], report["all_pass"]) == (code, code == 0, False)


def test_an_estimate_is_accepted_only_when_asked_and_is_called_one(check, run):
    code, out, _ = run("check ./tune")
    assert code == 1 and "add `--accept likely`" in out
    assert "1 model with a likely estimate" in run("check ./tune acme/Lynx-8B --accept likely")[1]


def test_a_model_that_the_hub_could_not_be_asked_about_is_not_accepted(check, hub):
    hub.fail(503, "someone/tune")
    code, report = check("--accept likely someone/tune")
    assert (code, report["accepted"]) == (1, False)


@pytest.mark.parametrize("source", ["", "--data ./absent"])
def test_a_bad_folder_is_one_bad_row(check, source):
    code, report = check(f"./tune ./cut ./gone ./Gone ./ci {source}")
    bad = dict.fromkeys(["./cut", "./gone", "./Gone", "./ci"], "UNREADABLE")
    assert (code, results(report)) == (2, {"./tune": "UNTESTED"} | bad)
    assert report["models"][2]["note"] == "There is no folder ./gone."


@pytest.mark.parametrize(
    "text",
    [
        "./tune\n./My Tune\nacme/Lynx-8B\n",
        "# Ours\n- `./tune`\n- `./My Tune`\n- acme/Lynx-8B\n",
        "model;logs;base_model\n./tune;/var/log;acme/Fox-2B\n./My Tune;./logs;\nacme/Lynx-8B;/srv/acme/Lynx-8B;\n",
        "chat,./tune\nhelp,./My Tune\nsearch,acme/Lynx-8B\n",
        '["./tune", "./My Tune", "acme/Lynx-8B"]',
        "cache_dir: /tmp/cache\nmodels:\n  - ./tune\n  - ./My Tune\n  - acme/Lynx-8B\n",
    ],
)
def test_a_list_holds_folders_from_here_or_else_beside_it(check, tmp_path, text):
    (tmp_path / "ci/list").write_text(text)
    code, report = check("--accept likely --file ci/list")
    assert (code, list(results(report))) == (0, ["./tune", "./ci/My Tune", "acme/Lynx-8B"])


def test_the_server_takes_no_cell_for_a_folder(check, api, tmp_path):
    report = api.post("check", content=f"{tmp_path / 'tune'}\nacme/Lynx-8B\n").json()
    assert list(results(report)) == ["acme/Lynx-8B"] and len(report["unreadable"]) == 1


@pytest.mark.parametrize(("base", "code"), [("acme/Lynx-8B", 0), ("acme/Fox-2B", 1), ("acme/no-such", 1)])
def test_an_adapter_is_judged_once_merged(check, run, tmp_path, base, code):
    config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "base_model_name_or_path": base}
    write(tmp_path / "lora", {"adapter_config.json": config, "adapter_model.safetensors": WHOLE["model.safetensors"]})
    found, out, _ = run("check ./lora acme/Elk-3B --accept likely")
    assert (found, "once merged: likely  ~1     ~trn2.3xlarge" in out) == (code, code == 0)


def test_an_own_run_is_marked_and_an_own_failure_is_not_accepted(check, run, tmp_path):
    rows = [row("acme/Fox-2B"), row("acme/Lynx-13B", "FAIL", error="Killed")]
    (tmp_path / "runs.parquet").write_bytes(parquet(rows))
    code, out, _ = run("check acme/Fox-2B acme/Lynx-13B acme/Lynx-8B --runs runs.parquet --accept likely")
    assert code == 1 and out.endswith("Not accepted: acme/Lynx-13B.\n")
    assert "PASS (your own run; published: Fail)" in out and "FAIL (your own run)" in out
    assert "2 of 3 models passed and 1 failed, counting 2 of your own runs." in out
