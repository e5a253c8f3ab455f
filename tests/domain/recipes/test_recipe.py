"""The commands, in real bash with stub programs."""

import csv
import os
import pty
import shlex
import subprocess
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.dataset import CRLF_SCRIPT, HOSTILE, NEW, OLD, OLD_CC, load, parquet, row, script
from trainium_support.domain.dataset.facts import CacheFolders
from trainium_support.domain.dataset.kinds import IMAGE_AND_TEXT, TEXT
from trainium_support.domain.dataset.results import checks_of, doubt_about
from trainium_support.domain.estimates import hardware
from trainium_support.domain.recipes.install import packages_in_script
from trainium_support.domain.recipes.machine import Machine
from trainium_support.domain.recipes.recipe import Recipe

STUB = """#!/bin/bash
if [ "$1" = list ]; then echo "neuronx-cc==$INSTALLED"; exit; fi
printf '%s\\0' "${0##*/}" "$@" >> calls; echo >> calls
[ "${0##*/}" != "$FAILING" ]
"""
PINS = "transformers==5.11.0 accelerate==1.15.0 huggingface_hub"


def run_of(**columns):
    return load(parquet([row("acme/m", **columns)])).runs[0]


def recipe(gated=False, options=(), **columns):
    run = run_of(**columns)
    options = {"kind": "recorded"} | dict(options)
    where = {name: options.pop(name, None) for name in ("weight_bytes", "folder", "base")}
    return Recipe(Machine(run, run.cores, gated, **where), CacheFolders(), script=run.script, **options)


def steps(**arguments):
    return {step.name: step for step in recipe(**arguments).steps}


def stubs(folder, **variables):
    for name in ("pip", "hf", "python3", "docker"):
        (folder / name).write_text(STUB)
        (folder / name).chmod(0o755)
    (folder / "calls").write_text("")
    return {"PATH": f"{folder}:{os.environ['PATH']}", "INSTALLED": NEW.compiler} | variables


def bash(block, folder, **variables):
    command = f"{block}\necho alive".encode()
    done = subprocess.run(["bash"], input=command, cwd=folder, env=stubs(folder, **variables), capture_output=True)
    assert done.stdout == b"alive\n"
    calls = [call.split("\0") for call in (folder / "calls").read_bytes().decode().split("\0\n")[:-1]]
    return calls, done.stderr.decode()


def test_copy_all_installs_syncs_writes_and_runs(tmp_path):
    calls, warnings = bash(recipe().everything, tmp_path)
    assert calls[0][:3] == ["pip", "install", "-c"] and calls[0][4:] == PINS.split()
    source = f"hf://buckets/aws-neuron/torch-neuronx-neff-cache/neuronxcc-{NEW.compiler}"
    assert calls[1:] == [["hf", "buckets", "sync", source, "/tmp/neff_cache"], ["python3", "run.py"]]
    assert (tmp_path / "run.py").read_text() == script("acme/m")
    assert warnings == ""


def test_copy_all_warns_of_another_compiler_and_survives_a_failed_sync(tmp_path):
    calls, warnings = bash(recipe(gated=True).everything, tmp_path, INSTALLED="2.1", FAILING="hf")
    assert calls[-1] == ["python3", "run.py"]
    assert all(words in warnings for words in ("but this has 2.1", "sync failed", "HF_TOKEN is not set"))


def test_a_failed_install_stops_the_block_but_not_the_shell(tmp_path):
    assert [call[0] for call in bash(recipe().everything, tmp_path, FAILING="pip")[0]] == ["pip"]


@pytest.mark.parametrize("text", [script("a/b") + "print('!! $HOME')\n", CRLF_SCRIPT, "RUN_PY\n)\n"])
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_copy_all_typed_into_a_terminal_writes_the_script_unchanged(tmp_path, text, locale):
    ours, theirs = pty.openpty()
    env = stubs(tmp_path, LC_ALL=locale, TERM="dumb", HOME=str(tmp_path))
    shell = subprocess.Popen(
        ["bash", "--norc", "-i"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=tmp_path,
        env=env,
        start_new_session=True,
    )
    os.close(theirs)
    os.write(ours, f"{recipe(run_py=text).everything}exit\n".encode())
    with suppress(OSError):
        while os.read(ours, 4096):
            pass
    shell.wait(30)
    os.close(ours)
    assert (tmp_path / "run.py").read_bytes() == text.encode()


@settings(max_examples=40)
@given(st.text(min_size=1) | st.text("'\"`$\\\n )RUN_PY", min_size=1), st.text("ab'\"`$;\\() *&|\n", max_size=12))
def test_any_script_and_version_stay_text(tmp_path_factory, text, noise):
    folder, compiler = tmp_path_factory.mktemp("bash"), f"2{noise}$(touch hacked)"
    calls, _ = bash(recipe(run_py=text, neuronx_cc=compiler, accelerate=HOSTILE).everything, folder)
    assert (folder / "run.py").read_bytes() == text.encode()
    assert calls[1][3].endswith(f"/neuronxcc-{compiler}") and len(calls) == 3
    assert not (folder / "hacked").exists()


@pytest.mark.parametrize(
    ("line", "packages"),
    [
        ("transformers==1 'timm>=1,<2' av[all]", ["transformers==1", "timm>=1,<2", "av[all]", "huggingface_hub"]),
        ("a==1 \\\n#   huggingface-hub>=2  # note", ["a==1", "huggingface-hub>=2"]),
        *(
            (bad, ["transformers==5.11.0", "accelerate==1.2", "huggingface_hub"])
            for bad in ("x; rm y", "x && rm y", "$(id)", "--index-url=x y", "'x @ file:///y'", "'open", "x.whl")
        ),
    ],
)
def test_packages_come_from_a_valid_pip_line_else_from_the_columns(line, packages):
    command = recipe(run_py=f"# pip install -c <(pip list --format=freeze) {line}\n", accelerate="1.2").install
    assert shlex.split(command.partition(")")[2]) == packages


def test_the_container_needs_both_versions_and_takes_a_supported_group_of_chips(tmp_path):
    known = recipe(gated=True, stack=OLD, cores=8)
    call = bash(known.machine.container, tmp_path)[0][0]
    assert [word for word in call if "device" in word] == [f"--device=/dev/neuron{chip}" for chip in range(4)]
    assert "HF_TOKEN" in call and "sdk2.33.0" in call[-2] and known.machine.instance.name == "trn2.48xlarge"
    assert recipe(stack=OLD, torch_neuronx="2.13.0").machine.container is None
    assert recipe(stack=NEW).machine.container is None
    assert recipe(stack=OLD._replace(compiler="2.28.7631.0+other")).machine.container is None
    assert [recipe(stack=OLD, cores=n).machine.container.count("--device") for n in (1, 4, 16, 32, 64)] == [
        1,
        1,
        4,
        8,
        16,
    ]


def test_the_graphs_and_the_weights_outlive_the_container(tmp_path):
    plan = recipe(stack=OLD)
    call = bash(plan.machine.container, tmp_path)[0][0]
    kept = [value.partition(":")[2] for option, value in pairwise(call) if option == "-v"]
    assert kept == [plan.sync.split()[-1], "/hub_cache"] and ("-e", "HF_HUB_CACHE=/hub_cache") in pairwise(call)
    local = recipe(stack=OLD, options={"kind": "starter", "folder": "/hub_cache"})
    assert local.machine.container.count("-v ") == 1 and "Hub" not in local.steps[1].text
    assert "/tmp/neff_cache" in steps()["container"].text  # with no container, nothing keeps them


def test_only_a_starter_for_trn2_is_told_how_to_compile_without_a_chip():
    command = "NEURON_PLATFORM_TARGET_OVERRIDE=trn2 NEURON_RT_FAKE_INSTANCE_TYPE=trn2.3xlarge python3 run.py"
    assert f"TORCH_NEURONX_COMPILE_ONLY=1 {command}" in recipe(options={"kind": "starter"}).rehearsal.text
    assert "COMPILE_ONLY" not in " ".join(recipe().notes + recipe(target="trn3", options={"kind": "starter"}).notes)


def test_the_steps_begin_with_the_instance():
    found = steps(stack=OLD, options={"weight_bytes": 16_400_000_000})
    assert list(found) == ["instance", "container", "install", "sync", "run.py", "run"]
    instance = found["instance"]
    assert "trn2.3xlarge" in instance.title
    assert all(words in instance.text for words in ("Deep Learning AMI", "512 GB", "16.4 GB"))
    assert instance.command is None and "regions" in instance.warning and "pricing" in instance.links[0][1]
    assert found["container"].command.startswith("docker run") and recipe(stack=OLD).machine.environment is None
    assert "delete the weights" in found["run"].warning and found["run"].command == "python3 run.py"
    assert "disk of 800 GB" in steps(cores=16, options={"weight_bytes": 300 * 10**9})["instance"].text
    assert list(steps(run_py=None))[-1] == "run.py"


@pytest.mark.parametrize("compiler", [NEW.compiler, "2.40.1.0"])
def test_without_an_image_the_machine_images_environment_is_activated_and_checked(tmp_path, compiler):
    plan = recipe(neuronx_cc=compiler, torch="2.13.0")
    step = plan.steps[1]
    assert (
        plan.machine.container is None
        and step.command == plan.machine.environment
        and "the tests used 2.13.0" in step.warning
    )
    assert any(plan.machine.environment.splitlines()[0] in note for note in plan.notes)
    (tmp_path / "activate").write_text(f"export INSTALLED={compiler}\n")
    for block in (plan.machine.environment, plan.everything):
        here = block.replace("/opt/aws_neuronx_venv_torch_neuronx_2_14_0/bin", ".")
        assert bash(here, tmp_path, INSTALLED="2.1")[1] == ""
        assert "has 2.1" in bash(block, tmp_path, INSTALLED="2.1")[1]


def test_copy_all_stays_in_an_environment_that_has_a_compiler(tmp_path):
    (tmp_path / "activate").write_text("export INSTALLED=2.1\n")
    (tmp_path / "neuronx-cc").touch(0o755)
    block = recipe().everything.replace("/opt/aws_neuronx_venv_torch_neuronx_2_14_0/bin", ".")
    assert bash(block, tmp_path)[1] == ""


def test_an_arm_host_is_offered_no_x86_image(monkeypatch):
    monkeypatch.setattr(hardware, "INSTANCES", [hardware.Instance("trn3en.24xlarge", "trn3", 16, "It is Arm.")])
    plan = recipe(stack=OLD._replace(target="trn3"))
    instance, container = plan.steps[:2]
    assert plan.machine.instance.name == "trn3en.24xlarge" and plan.machine.instance.caveat in instance.warning
    assert (plan.machine.container, plan.machine.environment, container.command) == (None, None, None)
    assert "Deep Learning AMI" not in instance.text and "/opt/aws" not in plan.everything
    assert "(SDK 2.33) do not run" in instance.warning
    assert "do not run" not in steps(target="trn3")["instance"].warning


def test_with_no_core_count_the_container_gets_every_chip(tmp_path):
    found = steps(stack=OLD, cores=None, options={"kind": "starter"})
    assert "not known how many cores" in found["instance"].text and "--ranks N" in found["run"].text
    for name in ("neuron0", "neuron1"):
        (tmp_path / name).touch()
    call = bash(found["container"].command.replace("/dev/", "./"), tmp_path)[0][0]
    assert [word for word in call if "device" in word] == ["--device=./neuron0", "--device=./neuron1"]


@pytest.mark.parametrize("columns", [{"cores": 128}, {"target": "trn9"}])
def test_nothing_is_offered_for_hardware_that_is_not_known(columns):
    instance, container = recipe(stack=OLD, **columns).steps[:2]
    assert instance.text.startswith("No trn") and container.command is None


def test_a_starter_says_how_to_rehearse_and_has_none_of_the_tests_caveats():
    notes = " ".join(recipe(options={"kind": "starter"}).notes)
    assert notes.count("never been run on Trainium") == 1 and "--cpu" in notes and "delete" not in notes
    assert any("Nobody has run this script" in note for note in recipe(options={"kind": "adapted"}).notes)


@pytest.mark.parametrize(
    ("options", "extra"),
    [({}, []), ({"base": "acme/Base"}, ["peft"]), ({"model_kind": IMAGE_AND_TEXT}, ["pillow", "torchvision"])],
)
def test_a_rehearsal_installs_what_it_needs_with_no_neuron_packages(tmp_path, options, extra):
    plan = recipe(run_py="# pip install accelerate torchvision==0.28+cpu\n", options={"kind": "starter", **options})
    install = ["pip", "install", "torch", "transformers==5.11.0", "accelerate", *extra]
    assert bash(plan.rehearsal.command, tmp_path)[0] == [install, ["python3", "run.py", "--cpu"]]
    assert recipe().rehearsal is None


@pytest.mark.parametrize(("gigabytes", "option"), [(16.4, "--cpu"), (65.5, "--dry-run")])
def test_a_rehearsal_names_its_memory_and_gives_way_to_a_dry_run(gigabytes, option):
    step = replace(recipe(options={"kind": "starter"}), rehearsal_bytes=int(gigabytes * 1e9)).rehearsal
    assert step.command.endswith(option) and f"{gigabytes} GB" in step.brief and "--cpu" in step.command + step.brief


def test_the_cache_sync_is_only_an_option_for_a_starter():
    starter, adapted = (recipe(options={"kind": kind}) for kind in ("starter", "adapted"))
    assert starter.option.command == starter.sync and starter.sync not in starter.everything
    assert "sync" not in [step.name for step in starter.steps]
    assert adapted.option is None and adapted.sync in adapted.everything


@pytest.mark.parametrize(
    ("line", "images", "packages"),
    [
        ("timm accelerate==1.2 torchvision", False, "accelerate==1.2"),
        ("timm", True, "accelerate pillow"),
        ("timm torchvision pillow==12", True, "torchvision pillow==12 accelerate"),
    ],
)
def test_a_starter_borrows_only_the_packages_that_it_needs(line, images, packages):
    step = steps(
        run_py=f"# pip install {line}\n", options={"kind": "starter", "model_kind": IMAGE_AND_TEXT if images else TEXT}
    )["install"]
    assert step.command.endswith(f") transformers==5.11.0 {packages} huggingface_hub")
    assert ("pip install --no-deps torchvision" in (step.warning or "")) == (images and "torchvision" not in packages)


def test_an_endless_pip_line_is_not_read():
    assert packages_in_script(f"# pip install {'a' * 500}") == ["a" * 500]
    assert packages_in_script(f"# pip install {'a' * 5000}") is None


def test_a_private_model_gets_the_token_and_no_talk_of_a_licence(tmp_path):
    plan = replace(recipe(True, stack=OLD), private=True)
    assert (
        "HF_TOKEN" in bash(plan.machine.container, tmp_path)[0][0]
        and "HF_TOKEN" not in recipe(stack=OLD).machine.container
    )
    assert "is private" in plan.notes[0] and plan.token_note == plan.notes[0]
    assert "is private, and HF_TOKEN is not set" in plan.everything and "licence" not in " ".join(plan.notes)


@pytest.mark.parametrize(("file", "name"), [("out/it's $(x).py", "it's $(x).py"), ("-c", "./-c")])
def test_the_commands_name_the_chosen_file(tmp_path, file, name):
    plan = replace(recipe(options={"kind": "starter"}), file=file)
    assert bash(plan.steps[-1].command, tmp_path)[0] == [["python3", name]]
    assert bash(plan.rehearse, tmp_path)[0] == [["python3", name if file == "-c" else file, "--cpu"]]


def test_a_local_folder_is_mounted_read_only_whatever_its_name(tmp_path):
    folder = '/data/it\'s "my", $(model):1'
    call = bash(recipe(stack=OLD, options={"kind": "starter", "folder": folder}).machine.container, tmp_path)[0][0]
    fields = next(csv.reader([call[call.index("--mount") + 1]]))
    assert fields == ["type=bind", f"source={folder}", f"target={folder}", "readonly"]
    assert "target=/workspace" not in recipe(stack=OLD, options={"folder": "/workspace"}).machine.container


def test_pip_is_held_to_the_images_torch_and_compiler_and_to_nothing_that_the_recipe_needs(tmp_path):
    held = ["torch==2.14.0+cpu", "torch_neuronx==2.14.3", "neuronx-cc==2.28+a", "nki==0.7.0", "numpy==2.3"]
    free = ["accelerate==1.0", "transformers==4.0", "tokenizers==0.1", "huggingface_hub==0.30"]
    pip = f'pip() {{ if [ $1 = list ]; then printf "%s\\n" {" ".join(free + held)}; else cat "$3" > held; fi; }}'
    bash(f"{pip}\n{recipe().install}", tmp_path)
    assert (tmp_path / "held").read_text().split() == held


@pytest.mark.parametrize(
    ("compiler", "folders", "current", "expected"),
    [
        (OLD_CC, [OLD_CC, "2.28.7631.0"], True, (OLD_CC, "published")),
        (OLD_CC, ["2.28.7631.0"], True, ("2.28.7631.0", "published")),
        ("2.28.7631.0", [OLD_CC], True, (OLD_CC, "published")),
        ("2.28", ["2.28+a", "2.28+b"], True, ("2.28", "absent")),
        ("2.28+a", ["2.28+b", "2.281"], True, ("2.28+a", "absent")),
        (OLD_CC, [], False, (OLD_CC, "unchecked")),
    ],
)
def test_the_cache_folder_is_checked_against_the_bucket(compiler, folders, current, expected):
    listing = CacheFolders(tuple(f"neuronxcc-{name}" for name in folders), current)
    plan, (folder, state) = replace(recipe(neuronx_cc=compiler), listing=listing), expected
    assert plan.sync is None if state == "absent" else shlex.split(plan.sync)[3].endswith(f"/neuronxcc-{folder}")
    assert (plan.cache_note is None) == (state == "published")


@pytest.mark.parametrize(
    ("columns", "words", "doubt"),
    [
        ({"cpu_match": "Y"}, "matched the same model's output", None),
        ({"cpu_match": "N at token 3"}, "did not match", "output differed from CPU"),
        ({"cpu_match": "? no reference"}, "gave no clear answer", "output not verified"),
        ({"cpu_match": "N/A", "english": "Y"}, "fluent English", None),
        ({"cpu_match": "N/A"}, "noted “N/A”", "output not verified"),
        ({"cpu_match": None, "english": "Y"}, "fluent English", None),
        ({"cpu_match": None}, "does not say whether", None),
    ],
)
def test_the_check_is_described_from_the_rows_own_fields(columns, words, doubt):
    run = run_of(**columns)
    assert words in checks_of(run)[-1].sentence and doubt_about(run) == doubt
