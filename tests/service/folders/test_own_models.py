"""`check` on folders and private models, and what it says that a list needs."""

import json
import re
import subprocess
import sys

import pytest
from trainium_support.views.screens.fragments import fragment_routes

from tests.service.folders.test_local_model import BIN, LLAMA, NO_WEIGHTS, POINTER, WHOLE, framed, write
from tests.support.dataset import MID, NEW, OLD, model, parquet, row
from tests.support.server import ROOT, Server, environment
from trainium_support.commands import main as cli
from trainium_support.service.answers.lookup import Lookup

CHECKS = ["format", "library", "size", "sharding", "relatives"]
TITLES = ["Format", "Library and task", "Size", "Splitting", "Similar models"]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (cli.main(list(words)), *capsys.readouterr())


def models(run, *words):
    return json.loads(run("check", "--json", *words)[1])["models"]


def sized(folder, billions, files=(), **config):
    """Its weights are a hole in the file, which takes no room."""
    count = int(billions * 1e9)
    header = framed({"w": {"dtype": "BF16", "shape": [count], "data_offsets": [0, 2 * count]}})
    write(folder, WHOLE | {"config.json": LLAMA | config, "model.safetensors": header} | dict(files))
    with (folder / "model.safetensors").open("ab") as file:
        file.truncate(len(header) + 2 * count)


def test_a_folder_gets_the_checks_of_its_twin_on_the_hub_and_is_never_sent_there(hub, run, tmp_path):
    sized(tmp_path / "it's mine", 8, {"README.md": "---\nbase_model: someone/tune\n---\n"})
    (tmp_path / "list").write_text("acme/Lynx-8B")
    mine, twin, recorded = models(run, "./it's mine/", "--file", "list", "someone/tune-of-tune")
    assert (mine["model_id"], mine["estimate_verdict"], mine["estimate_cores"]) == ("./it's mine/", "likely", 1)
    assert [check["name"] for check in mine["checks"]] == CHECKS and "acme/Lynx-8B" in mine["checks"][-1]["text"]
    assert (mine["checks"], recorded["checks"]) == (twin["checks"], []) and not hub.count("mine")


def test_folders_that_differ_in_case_are_two_models_and_two_paths_to_one_are_one(hub, run, tmp_path):
    sized(tmp_path / "m", 34, num_key_value_heads=8)
    if (tmp_path / "M").exists():
        pytest.skip("this disk ignores case")
    sized(tmp_path / "M", 34, num_key_value_heads=2)
    found = models(run, "./m", "./M", str(tmp_path / "m"), "./m")
    assert [(each["model_id"], each["estimate_cores"]) for each in found] == [("./m", 4), ("./M", None)]


@pytest.mark.parametrize("source", [[], ["--sample"], ["--data", "a.parquet"]])
def test_a_folder_needs_no_hub(hub, store, run, tmp_path, source):
    write(tmp_path, {"a.parquet": hub.files["data/a.parquet"]})
    write(tmp_path / "m", WHOLE | {"README.md": "---\nbase_model: no/such\n---\n"})
    hub.fail("drop")
    code, out, _ = run("check", "./m", *source)
    assert code == 1 and re.findall(r"^  (\w+(?: \w+)*)  +(?:yes|no|unknown) ", out, re.M) == TITLES


def test_with_no_results_a_folder_gets_four_checks_and_nothing_is_dropped(run, tmp_path):
    write(tmp_path / "m", WHOLE)
    code, out, err = run("check", "./m", "acme/Lynx-8B", "--library-version", "5.22")
    assert code == 2 and "not loaded" in err and "acme/Lynx-8B could not be checked." in out
    assert "Transformers 5.22.2 can load" in out and "was run" not in out
    report = json.loads(run("check", "./m", "--json")[1])
    assert (report["stack"], report["all_pass"], report["models"][0]["estimate_verdict"]) == (None, False, "unknown")
    assert [check["state"] for check in report["models"][0]["checks"]] == ["yes"] * 4 + ["unknown"]
    assert models(run, "./m", "--library-version", "9")[0]["checks"][1]["state"] == "unknown"


@pytest.mark.parametrize(
    ("files", "state", "cause"),
    [
        ({"model.safetensors": b"\xff" * 99}, "no", "damaged safetensors header"),
        ({"model.safetensors": POINTER}, "no", "Git LFS pointer"),
        (NO_WEIGHTS | {"consolidated.pth": BIN}, "no", "no weights"),
        (NO_WEIGHTS | {"pytorch_model.bin": b""}, "no", "pytorch_model.bin is empty"),
        ({"tokenizer.json": None}, "no", "no tokenizer"),
        ({"tokenizer.json": POINTER}, "no", "tokenizer.json is a Git LFS pointer"),
        ({"tokenizer.json": '{"model": '}, "no", "tokenizer.json is not valid JSON"),
        (NO_WEIGHTS | {"m.gguf": b"GGUF", "config.json": None}, "no", "GGUF"),
        (NO_WEIGHTS | {"adapter_config.json": {"base_model_name_or_path": "acme/Lynx-8B"}}, "no", "acme/Lynx-8B"),
        (NO_WEIGHTS | {"pytorch_model.bin": BIN}, "unknown", "only in .bin files"),
    ],
)
def test_a_fault_is_named_and_only_usable_weights_get_a_script(hub, run, tmp_path, files, state, cause):
    write(tmp_path / "m", WHOLE | files)
    (found,) = models(run, "./m")
    assert cause in found["note"] and found["checks"][0]["state"] == state and cause in run("check", "./m")[1]
    code, out, err = run("script", "./m")
    assert cause in out + err and (tmp_path / "run.py").exists() == (code == 0) == (state != "no")
    assert state != "no" or (found["estimate_verdict"], found["estimate_cores"]) == ("out_of_scope", None)


@pytest.mark.parametrize("command", ["check", "script"])
@pytest.mark.parametrize(("path", "cause"), [(".", "no config.json"), ("./absent", "no folder"), ("a/b/c", "./name")])
def test_what_is_no_model_is_refused(run, command, path, cause):
    code, _, err = run(command, path)
    assert code == 2 and cause in err


def test_an_id_stays_an_id(hub, run, tmp_path):
    write(tmp_path / "acme/Lynx-8B", WHOLE)
    code, _, err = run("check", "acme/Lynx-8B")
    assert code == 0 and "give ./acme/Lynx-8B" in err
    snapshot = write(tmp_path / "models--acme--Lynx-8B/snapshots/a", WHOLE)
    assert run("check", "./models--acme--Lynx-8B")[0] == 0
    assert run("check", snapshot)[0] == 0
    untested = write(tmp_path / "models--nobody--ran-it/snapshots/a", WHOLE)
    assert json.loads(run("check", "--json", untested)[1])["models"][0]["model_id"] == str(untested)


@pytest.mark.parametrize("command", [["check"], ["check", "--json"], ["script"]])
def test_the_hint_for_a_missing_model_suits_the_command(hub, run, command):
    _, out, err = run(*command, "someone/secret")
    assert "HF_TOKEN" in out + err and "./name" in out + err and "your own machine" not in out + err


def test_a_private_model_needs_its_token_on_the_instance_and_a_public_one_does_not(hub, run, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_mine")
    for extra in ([], ["--starter"]):
        code, out, _ = run("script", "someone/secret", "--sdk", "2.33", "--force", *extra)
        assert code == 0 and "-e HF_TOKEN" in out and "is private" in out and "hf_mine" not in out
    assert "HF_TOKEN" not in run("script", "someone/tune", "--sdk", "2.33", "--force")[1]


def test_the_server_shows_no_folder_and_no_private_model_even_after_the_command_did(
    hub, home, store, run, tmp_path, monkeypatch
):
    hub.models.append(model("someone/hidden", "zebra", 34, private=True, kv_heads=8))
    folder = write(tmp_path / "m", WHOLE | {"config.json": {"model_type": "zebra"}})
    monkeypatch.setenv("HF_TOKEN", "hf_mine")
    assert all("zebra" in found["note"] for found in models(run, "someone/hidden", folder))
    saved = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"Lynx" in saved and not re.search(b"hidden|zebra|hf_mine|secret", saved)

    with Server(environment(home, hub) | {"HF_TOKEN": "hf_mine"}) as server:
        http = server.settled().http
        paths = http.get("/api/v1/openapi.json").json()["paths"]
        tools = http.get("/gradio_api/info").json()["named_endpoints"]
        pages = ["/", *(route.path for route in fragment_routes(Lookup(store)).routes)]
        assert {"/look_up_model", "/check_models", "/api/v1/run.py", "/ui/check"} <= {*tools, *paths, *pages}
        for name in ("someone/hidden", folder, "./m"):
            replies = [
                http.post(f"/gradio_api/api{tool}", json={"data": _arguments(tools[tool], name)}) for tool in tools
            ]
            assert all(reply.is_success for reply in replies)
            for path in (*paths, *pages):
                queries = ({"model": name}, {"q": name}, {"model": name, "starter": "true"})
                replies += [http.post(path, content=name), *(http.get(path, params=query) for query in queries)]
            assert not [reply.url for reply in replies if "zebra" in reply.text or "NEVER RUN" in reply.text]
        assert http.get("/api/v1/model", params={"model": "someone/hidden"}).status_code == 404


def _arguments(tool, first):
    return [first, *(each["parameter_default"] for each in tool["parameters"][1:])] if tool["parameters"] else []


def test_the_server_loads_nothing_that_reads_folders(home):
    code = "import app, sys, views.routes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment(home), cwd=ROOT, text=True)
    assert "trainium_support.service.answers.lookup" in loaded and "trainium_support.service.folders" not in loaded


def test_a_model_that_may_need_a_larger_instance_is_named_however_long_the_list_is(hub, run):
    hub.models += [model("big/wide", billions=400), model("big/vast", billions=4000), model("big/failed", billions=70)]
    hub.files["data/more.parquet"] = parquet([row("big/failed", "FAIL", cores=8, error="Killed")])
    names = ["acme/Lynx-8B", *(f"no/such-{n}" for n in range(5)), "big/wide", "big/vast", "big/failed"]
    sentence = next(line for line in run("check", *names)[1].splitlines() if "largest instance" in line)
    assert "big/wide and big/failed would need a trn2.48xlarge" in sentence and "known to hold big/vast" in sentence
    assert json.loads(run("check", "--json", *names)[1])["largest_instance"]["unsized"] == names[1:]
    assert "big/wide would need a trn2.48xlarge" in run("check", "big/wide")[1]


def test_a_clean_pass_is_preferred_and_one_in_doubt_is_named(hub, run):
    rows = [row("a/b", stack=OLD), row("a/b", stack=MID, cpu_match="N"), row("a/b", cpu_match="N")]
    hub.files = {"data/a.parquet": parquet(rows)}
    out = run("check", "a/b")[1]
    assert "Ran on 1 core, but its output differed from the output on a CPU" in out
    assert "It passed with no such doubt" in out and "script a/b --library-version 5.9" in out
    report = json.loads(run("check", "a/b", "--json")[1])
    assert (report["stacks"][0]["stack"], report["in_doubt"]) == (OLD.id, {NEW.id: ["a/b"], MID.id: ["a/b"]})
