"""`script`: which script it writes, where, and what it says."""

import os
import shlex

import pytest

from tests.service.folders.test_local_model import WHOLE, write
from tests.support.dataset import CRLF_SCRIPT, parquet, row, script
from trainium_support.commands import main as cli


@pytest.fixture
def here(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def run(hub, here, capsys):
    return lambda *words: (cli.main(["script", *words]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("words", "code", "said", "written"),
    [
        ("acme/Lynx-8B", 0, "Wrote run.py: the script that the test ran.", "Test of ACME/lynx-8b"),
        ("acme/Lynx-8B --starter", 0, "says nothing about this one", 'MODEL = "acme/Lynx-8B"'),
        ("someone/tune", 0, "Estimate, not a test result", "ADAPTED AND UNTESTED"),
        ("acme/Dropped-1B", 0, "with the versions that passed", "Test of acme/Dropped-1B"),
        ("acme/Eye-VL", 0, "python3 run.py --cpu", 'LOADER = "AutoModelForImageTextToText"'),
        ("acme/Fox-2B", 1, "How to reproduce the failure", "Test of acme/Fox-2B"),
        ("acme/Fox-2B --sdk 2.33", 0, "Ran on 1 core", "transformers==5.10.0"),
        ("acme/Slow-1B", 1, "Did not pass: TIMEOUT", "Test of acme/Slow-1B"),
        ("acme/Fox-2B --starter", 1, "It passed with neuronx-cc 2.28", 'MODEL = "acme/Fox-2B"'),
        ("acme/Lynx-8B-AWQ", 1, "It is made from acme/Lynx-8B, which passed", None),
        ("no/such", 2, "has no public model", None),
    ],
)
def test_the_best_script(run, here, words, code, said, written):
    found, out, err = run(*words.split())
    assert found == code and said in (out if written else err)
    assert written in (here / "run.py").read_text("utf-8") if written else not list(here.iterdir())


@pytest.mark.parametrize("model", ["acme/Fox-2B", "acme/Slow-1B"])
def test_a_failing_script_is_called_so_and_exits_1_however_it_is_given(run, model):
    for options in ([], [], ["-o", "-"]):  # written, already there, printed
        code, out, err = run(model, *options)
        assert code == 1 and "which reproduces the failure" in (err if options else out)


def test_a_starter_comes_with_the_checks_that_could_not_be_made(run):
    assert "does not know which architectures Transformers 5.11.0 can load" in run("acme/Eye-VL")[1]


@pytest.mark.parametrize(("model", "file"), [("acme/Eye-VL", "run.py"), ("someone/tune", "starter.py")])
def test_with_no_pass_the_first_step_is_a_rehearsal_that_can_be_pasted(run, here, model, file):
    out = run(model, "--sdk", "2.33")[1]
    first = out.partition("1. Try it on your own machine first")[2].partition("\n2. Rent")[0]
    *fetch, install, rehearse = (shlex.split(line) for line in first.splitlines() if line.startswith("    "))
    assert install[:4] == ["pip", "install", "torch", "transformers==5.10.0"] and rehearse == ["python3", file, "--cpu"]
    assert all(run(*words[2:])[0] == 0 for words in fetch) and "--cpu" in (here / file).read_text("utf-8")
    assert out.count("never been run") + out.count("Nobody has run") == 1


def test_a_recorded_script_keeps_its_bytes_and_the_steps_name_its_file(run, here):
    assert "\n    python3 'my run.py'\n" in run("acme/Elk-3B", "-o", "my run.py")[1]
    assert (here / "my run.py").read_bytes() == CRLF_SCRIPT.encode()
    code, out, err = run("acme/Elk-3B", "-o", "-")
    assert (
        (code, out) == (0, CRLF_SCRIPT) and "1. Rent a trn2.3xlarge instance" in err and len(list(here.iterdir())) == 1
    )


def test_a_folder_gets_the_starter_though_its_base_has_a_script(run, here):
    folder = write(here / "it's mine", WHOLE | {"README.md": "---\nbase_model: acme/Lynx-8B\n---\n"})
    code, out, _ = run("./it's mine", "--sdk", "2.33")
    assert code == 0 and "Likely to run" in out and "the starter script" in out and "readonly" in out
    assert f'MODEL = "{folder}"' in (here / "run.py").read_text("utf-8")


@pytest.mark.parametrize(("result", "code"), [("PASS", 0), ("FAIL", 1)])
def test_a_run_with_no_script_gets_the_starter(hub, run, here, result, code):
    hub.files = {"data/a.parquet": parquet([row("acme/Lynx-8B", result, run_py=None), row("a/b")])}
    found, out, _ = run("acme/Lynx-8B")
    assert found == code and (here / "run.py").exists() and "has no script for its test" in out


def test_a_hub_that_is_away_is_no_verdict(hub, store, run):
    hub.fail("drop")
    code, _, err = run("someone/tune")
    assert code == 2 and "could not be looked up" in err


def test_a_different_file_is_replaced_only_on_request(run, here):
    (here / "run.py").write_text("mine")
    code, out, err = run("acme/Elk-3B")
    assert (code, out, (here / "run.py").read_text()) == (2, "", "mine") and "--force" in err
    assert run("acme/Elk-3B", "--force")[0] == 0
    code, out, _ = run("acme/Elk-3B")
    assert code == 0 and "run.py already holds the script that the test ran" in out


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "names a folder") for name in ("", ".", "new/")),
        *((name, "is a link") for name in ("link", "dangling")),
        ("pipe", "not an ordinary file"),
        ("absent/run.py", "No such file"),
        ("a\nb", "cannot be printed"),
        ("x" * 300, "too long"),
    ],
)
def test_it_writes_nowhere_else_even_by_force(run, here, name, cause):
    (here / "kept").write_text("mine")
    (here / "link").symlink_to("kept")
    (here / "dangling").symlink_to("elsewhere")
    os.mkfifo(here / "pipe")
    code, _, err = run("acme/Elk-3B", "--force", "-o", name)
    assert code == 2 and cause in err and (here / "kept").read_text() == "mine" and len(list(here.iterdir())) == 4


@pytest.mark.parametrize("result", ["PASS", "FAIL"])
def test_an_image_model_takes_torchvision_only_from_a_pass(hub, run, result):
    lender = script("acme/Seer").replace("huggingface_hub", "torchvision==0.28 timm")
    hub.files["data/more.parquet"] = parquet([row("acme/Seer", result, run_py=lender, runner="run_multimodal")])
    out = run("acme/Eye-VL")[1]
    assert ("torchvision==0.28" in out) == ("the test of acme/Seer used" in out) == (result == "PASS")
    assert ("also need torchvision" in out) == (result == "FAIL") and "timm" not in out
    assert "torchvision" not in run("someone/tune", "--starter", "--force")[1]
