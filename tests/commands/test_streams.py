"""The real command, with streams and files that fail."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import ROOT, environment
from trainium_support.commands import main as cli
from trainium_support.commands.console import write_file

CHECK = "check --sample sample/Qwen3-8B"
pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")

COMMANDS = ("serve", "check", "plan", "script", "search", "stacks", "compare", "explain", "export")


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (f"{CHECK} >/dev/full", 2, "No space left"),
        (f"{CHECK} --json >&-", 2, "standard output is closed"),
        (f"{CHECK} 2>/dev/full", 0, ""),
        (f"{CHECK} 2>&-", 0, ""),
        (f"{CHECK} --file - <&-", 2, "standard input"),
        ("explain --sample <&-", 2, "standard input"),
    ],
)
def test_full_and_closed_streams(home, line, code, words):
    command = ["bash", "-c", f'"$0" cli.py {line}', sys.executable]
    done = subprocess.run(command, env=environment(home), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == code and words in done.stderr
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr and "warning" not in done.stdout


def test_a_closed_pipe_is_neither_a_pass_nor_a_failure(home):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "cli.py", *CHECK.split()]
    done = subprocess.run(command, env=environment(home), cwd=ROOT, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr.splitlines()[1:]) == (141, [])


@pytest.mark.parametrize(("line", "importing"), [("explain", "numpy."), ("serve --sample --port 0", "gradio")])
def test_ctrl_c_during_start_up(home, line, importing):
    with subprocess.Popen(
        [sys.executable, "-X", "importtime", "cli.py", *line.split()],
        env=environment(home),
        cwd=ROOT,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        next(line for line in process.stderr if importing in line)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in rest


@pytest.mark.parametrize("line", ["--version", "--help", *(f"{name} --help" for name in COMMANDS)])
def test_help_and_version_import_no_slow_library(line):
    command = [sys.executable, "-X", "importtime", "cli.py", *line.split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {row.split()[-1] for row in done.stderr.splitlines()}
    assert "argparse" in imported and "trainium-support" in done.stdout
    assert not imported & {"pandas", "pyarrow", "numpy", "gradio", "fastapi", "huggingface_hub"}


def test_no_command_but_serve_imports_the_web_frameworks(home):
    code = (
        "import cli, sys; cli.main(['explain', '--sample', '--json']); cli.main(['compare', '--sample', '--json']);"
        "print(sorted({'gradio', 'fastapi', 'pydantic'} & sys.modules.keys()))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment(home), cwd=ROOT, input="Killed", capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == "['pydantic']"


@pytest.mark.parametrize("exists", [True, False])
def test_export_writes_through_a_symbolic_link(tmp_path, exists):
    link, target = tmp_path / "latest.parquet", tmp_path / "kept.parquet"
    link.symlink_to(target.name)
    if exists:
        target.touch(0o600)
    assert cli.main(["export", "--sample", str(link)]) == 0
    assert link.is_symlink() and target.read_bytes().startswith(b"PAR1")
    assert not exists or stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(tmp_path / "pipe", b"rows")
        assert reader.read() == b"rows" and (tmp_path / "pipe").is_fifo()


def test_an_export_that_runs_out_of_room_keeps_the_earlier_one(home, tmp_path):
    (tmp_path / "results.parquet").write_text("earlier")
    command = ["bash", "-c", 'ulimit -f 1; "$0" -B "$1" export --sample --force', sys.executable, ROOT / "cli.py"]
    done = subprocess.run(command, env=environment(home), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "Cannot write results.parquet" in done.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.glob("*results*")] == [("results.parquet", "earlier")]
