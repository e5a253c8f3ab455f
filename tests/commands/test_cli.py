import argparse
import io
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.dataset import MID, NEW, OLD, model, parquet, row, table
from tests.support.server import ROOT, environment
from trainium_support.commands import main as cli
from trainium_support.domain.errors import BadInput
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings, settings_from


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("acme/Lynx-8B old-timer", 0, "2 of 2 models passed"),
        (
            "acme/Fox-2B --compiler 2.28 acme/Lynx-8B",
            0,
            "best with the compiler neuronx-cc 2.28 and Transformers 5.10.0.",
        ),
        ("acme/Fox-2B", 1, "Operator not supported"),
        ("acme/Lynx-8B someone/narrow", 1, "That does not cover someone/narrow"),
        ("acme/Slow-1B", 1, "TIMEOUT"),
        ("someone/tune", 1, "Result: UNTESTED."),
        ("someone/tune acme/Lynx-8B", 1, "Estimate: likely  ~1"),
        ("no/such", 1, "NOT_FOUND"),
        ("", 2, "Give a MODEL"),
        ("a/b/c", 2, "not a model id"),
        ("acme/Lynx-8B --compiler 9", 2, "Use 2.29"),
        ("--file absent.txt", 2, "Cannot read absent.txt"),
        ("acme/Lynx-8B --sample", 2, "not loaded"),
        ("acme/Lynx-8B --data ./absent", 2, "no such file"),
    ],
)
def test_check(hub, capsys, arguments, code, words):
    assert cli.main(["check", *arguments.split()]) == code
    assert words in "".join(capsys.readouterr())


def test_check_a_file_as_json(hub, capsys, tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("model;team\nacme/Fox-2B;a\nacme/Lynx-70B;b\nold-timer;c\ncommunity/old-timer;d", "utf-16")
    assert cli.main(["check", "--file", str(path), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [(model["result"], model["instance"]) for model in report["models"]] == [
        ("FAIL", None),
        ("PASS", "trn2.48xlarge"),
        ("PASS", "trn2.3xlarge"),
    ]
    assert report["largest_instance"] == {
        "instance": "trn2.48xlarge",
        "cores": 8,
        "model_id": "acme/Lynx-70B",
        "estimated": False,
        "unsized": ["acme/Fox-2B"],
    }
    assert report["stacks"][:3] == [
        {"stack": MID.id, "passed": 2, "in_doubt": 0, "failed": 0},
        {"stack": OLD.id, "passed": 2, "in_doubt": 0, "failed": 0},
        {"stack": NEW.id, "passed": 2, "in_doubt": 0, "failed": 1},
    ]


def test_a_command_has_no_visitors_budget(hub, capsys, tmp_path):
    (tmp_path / "list").write_text("\n".join(f"no/such-{n}" for n in range(220)))
    assert cli.main(["check", "--file", str(tmp_path / "list"), "--json"]) == 1
    assert [model["result"] for model in json.loads(capsys.readouterr().out)["models"]] == ["NOT_FOUND"] * 220


def test_a_column_is_chosen_alike_in_the_command_and_the_api(api, capsys, tmp_path):
    text = "was,now,next\nacme/Fox-2B,acme/Lynx-8B,old-timer"
    (tmp_path / "list").write_text(text)
    assert cli.main(["check", "--file", str(tmp_path / "list"), "--json", "--column", "now", "--column", "Next"]) == 0
    found = api.post("check?column=now&column=Next", content=text).json()
    assert found["models"] == json.loads(capsys.readouterr().out)["models"] and len(found["models"]) == 2
    assert cli.main(["check", "acme/Lynx-8B", "--column", "now"]) == 2


def test_check_shows_serving_as_the_model_route_does(hub, api, capsys):
    hub.models.append(model(name := "openai/gpt-oss-20b"))
    serving = api.get("model", params={"model": name}).json()["serving"]
    cli.main(["check", name, "--json"])
    assert json.loads(capsys.readouterr().out)["models"][0]["serving"] == serving
    cli.main(["check", name])
    out = capsys.readouterr().out
    assert "AWS has validated this model" in out and serving["url"] in out


def test_a_snapshot_in_the_hubs_cache_gets_one_answer_and_no_script_is_given_its_path(hub, capsys, tmp_path):
    snapshot = tmp_path / "models--acme--Lynx-8B/snapshots/a"
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text('{"model_type": "lynx"}')
    assert cli.main(["check", str(snapshot)]) == 0
    capsys.readouterr()
    assert cli.main(["script", str(snapshot), "-o", str(tmp_path / "run.py")]) == 0
    out = capsys.readouterr().out
    assert "the script that the test ran" in out and "snapshots" not in out + (tmp_path / "run.py").read_text()


def test_an_unreadable_line_means_that_it_cannot_tell(hub, capsys, tmp_path):
    (tmp_path / "list").write_text("acme/Lynx-8B\nthe other one")
    assert cli.main(["check", "--file", str(tmp_path / "list")]) == 2
    assert "Line 2" in capsys.readouterr().err


def test_check_works_offline_from_the_copy_never_from_the_sample_and_without_gradio(hub, home):
    def offline():
        command = [sys.executable, "-X", "importtime", "cli.py", "check", "acme/Lynx-8B"]
        env = environment(home, hub) | {"HF_HUB_OFFLINE": "1"}
        return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)

    nothing = offline()
    assert nothing.returncode == 2 and "offline mode" in nothing.stderr
    Store(Settings()).refresh()
    copied = offline()
    assert copied.returncode == 0 and "last good copy" in copied.stderr
    assert "pyarrow" in copied.stderr and "gradio" not in copied.stderr


def answers(api):
    stacks = api.get("stacks").json()["stacks"]
    found = [stacks]
    for stack in stacks:
        pinned = {name: stack[name] for name in ("compiler", "library_version")}
        for found_row in api.get("models", params=pinned).json()["rows"]:
            about = pinned | {"model": found_row["model_id"]}
            found += [api.get("model", params=about).json() | {"source": None}, api.get("run.py", params=about).content]
    return found


def test_the_export_has_every_column_and_reads_back_to_the_same_answers(api, client, tmp_path):
    import datasets

    path = tmp_path / "all.parquet"
    assert cli.main(["export", str(path)]) == 0
    frame = pd.read_parquet(path)
    assert frame.equals(pd.read_parquet(io.BytesIO(api.get("results.parquet").content)))
    assert len(frame) == 20 and {"tp", "neuron_cores", "exclusion", "kernel", "run_py"} <= set(frame.columns)
    assert pq.read_metadata(path).metadata[b"trainium_support_format"] == b"1"
    opened = datasets.Dataset.from_parquet(str(path), cache_dir=str(tmp_path / "cache"))
    assert opened.features["wall_s"] == datasets.Value("int32")
    opened.save_to_disk(tmp_path / "saved")
    datasets.DatasetDict(train=opened).save_to_disk(tmp_path / "splits")
    for source in (path, tmp_path / "saved", tmp_path / "splits"):
        store = Store(Settings(data=str(source)))
        store.refresh()
        assert (store.state.source, store.state.problems) == ("local", [])
        assert answers(client(store)) == answers(api)


def test_an_export_in_format_1_opens():
    """Written by the first release. Every later one must open it."""
    state = Store(Settings(data=str(ROOT / "tests/stored/export-1.parquet"))).state
    assert (state.require().catalog.row_count, state.problems) == (20, [])


def test_an_export_that_cannot_be_written_says_why(capsys, tmp_path):
    assert cli.main(["--sample", "export", str(tmp_path / "absent" / "x.parquet")]) == 2
    assert "No such file or directory" in capsys.readouterr().err


def test_a_local_folder_is_read_again_when_it_changes(hub, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.parquet").write_bytes(hub.files["data/a.parquet"])
    store = Store(Settings(data=str(tmp_path)))
    (tmp_path / "data/b.parquet").write_bytes(hub.files["data/b.parquet"])
    (tmp_path / "data/c.parquet").write_bytes(b"")
    store.refresh()
    assert (store.state.require().catalog.row_count, store.state.problems) == (
        8,
        ["data/c.parquet was skipped: it is empty."],
    )


def test_an_option_beats_its_variable_which_beats_gradios():
    variables = {"GRADIO_SERVER_PORT": "1", "GRADIO_SERVER_NAME": "::1", "TRAINIUM_SUPPORT_PORT": "2"}
    variables |= {"TRAINIUM_SUPPORT_SAMPLE": "true", "TRAINIUM_SUPPORT_REFRESH": "5"}
    assert settings_from(argparse.Namespace(), variables) == Settings("::1", 2, sample=True, refresh=5)
    assert settings_from(argparse.Namespace(port="3", data="x"), variables) == Settings("::1", 3, refresh=5, data="x")


@pytest.mark.parametrize(
    ("name", "value"), [("PORT", "70000"), ("REFRESH", "0"), ("REFRESH", "nan"), ("SAMPLE", "maybe")]
)
def test_a_bad_variable_is_named(name, value):
    with pytest.raises(BadInput, match=f"TRAINIUM_SUPPORT_{name} must be"):
        settings_from(argparse.Namespace(), {f"TRAINIUM_SUPPORT_{name}": value})


def test_check_waits_for_head_counts_and_gives_every_caveat(hub, capsys):
    cli.main(["check", "acme/Narrow-34B", "--json"])
    found = json.loads(capsys.readouterr().out)["models"][0]
    assert found["estimate_cores"] is None and "2 key-value heads" in found["note"]


def test_check_cannot_tell_from_a_damaged_copy(hub, store, home):
    next(home.rglob("*.parquet")).unlink()
    hub.fail("drop")
    assert cli.main(["check", "acme/Lynx-8B"]) == 2


def test_a_column_that_datasets_has_no_type_for_is_exported_as_json(hub, tmp_path):
    pairs = pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8()))
    hub.files = {"data/a.parquet": parquet(table([row("a/b", sizes=[1, 2])]).append_column("pairs", pairs))}
    assert cli.main(["export", str(tmp_path / "out")]) == 0
    assert pq.read_table(tmp_path / "out", columns=["sizes", "pairs"]).to_pylist() == [
        {"sizes": [1, 2], "pairs": '[["k", 1]]'}
    ]
