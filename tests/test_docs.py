"""The docs' examples run, their links lead somewhere, and they name every option and limit."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import ROOT, environment
from trainium_support.commands import main as cli
from trainium_support.domain import limits
from trainium_support.domain.dataset.results import KNOWN_COLUMNS
from trainium_support.domain.readers.failures import KINDS
from trainium_support.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ADDRESS = "http://127.0.0.1:7860"


def text_of(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def quoted():
    """Every name that some page puts in backticks."""
    return set(re.findall(r"`(?:(?:GET|POST) )?([\w.-]+)", "".join(page.read_text("utf-8") for page in PAGES)))


def examples(language):
    blocks = ((page, re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)) for page in PAGES)
    found = [pytest.param(block, id=f"{page.stem}-{n}") for page, some in blocks for n, block in enumerate(some)]
    assert found
    return found


@pytest.mark.parametrize("example", examples("console"))
def test_shell_examples(example, sample_server, home, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = environment(home) | {"PATH": path, "no_proxy": "*", "PYTHONUTF8": "1"}
    # This checkout's command, whichever is installed.
    alias = f'trainium-support() {{ python {shlex.quote(str(ROOT / "cli.py"))} "$@"; }}\n'
    for step in re.split(r"^\$ ", example.replace(ADDRESS, sample_server.url), flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        bash = ["bash", "-c", alias + command]
        done = subprocess.run(bash, env=env, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        assert re.fullmatch(".*".join(map(re.escape, shown.strip().split("…"))), done.stdout.strip(), re.S), done.stdout


@pytest.mark.parametrize("example", examples("pycon"))
def test_python_examples(example, sample_server):
    session = doctest.DocTestParser().get_doctest(example.replace(ADDRESS, sample_server.url), {}, "docs", None, 0)
    outcome = doctest.DocTestRunner().run(session)
    assert outcome.attempted and not outcome.failed


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.is_file(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], f"{page.name}: {anchor}"


def test_every_option_is_documented(capsys):
    for command in re.search(r"\{(.*?)\}", cli.build_parser().format_usage())[1].split(","):
        with pytest.raises(SystemExit):
            cli.main([command, "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}
    variables = {f"TRAINIUM_SUPPORT_{name.upper()}" for name in vars(Settings())}
    assert options | variables <= quoted()


def test_the_stated_limits_are_the_enforced_ones():
    stated = re.findall(r"\| ([\d,]+) \| `(\w+)` \|", text_of("deployment"))
    enforced = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert {name: int(value.replace(",", "")) for value, name in stated} == enforced


def test_every_route_parameter_and_column_is_documented(sample_server):
    paths = sample_server.http.get("/api/v1/openapi.json").json()["paths"]
    operations = [operation for path in paths.values() for operation in path.values()]
    parameters = {parameter["name"] for operation in operations for parameter in operation.get("parameters", [])}
    routes = {path.removeprefix("/api/v1/") for path in paths}
    assert {*routes, *parameters, *KINDS} <= quoted()
    assert set(KNOWN_COLUMNS) <= set(re.findall(r"`(\w+)`", text_of("data")))
