"""The manual's examples run, its links and limits are right, and --help and OpenAPI describe what it leaves out."""

import argparse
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


def quoted(name):
    """Every name that a page puts in backticks."""
    return set(re.findall(r"`((?:POST )?[\w./-]+)", text_of(name)))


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


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.is_file(), name
        assert not anchor or anchor in anchors_in(target), anchor


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)\)", PAGES[0].read_text("utf-8"))
    assert set(linked) == {page.name for page in PAGES[1:]}


def test_help_describes_every_flag_and_the_manual_names_every_command():
    main = cli.build_parser()
    (commands,) = (action for action in main._actions if isinstance(action, argparse._SubParsersAction))
    actions = [action for parser in (main, *commands.choices.values()) for action in parser._actions]
    assert [action.dest for action in actions if action.help in (None, "", argparse.SUPPRESS)] == [commands.dest]
    assert set(commands.choices) <= quoted("command")


def test_openapi_describes_every_parameter_and_the_manual_names_every_route(sample_server):
    paths = sample_server.http.get("/api/v1/openapi.json").json()["paths"]
    for path, operations in paths.items():
        for method, operation in operations.items():
            route = path.replace("/api/v1/", "POST " if method == "post" else "")
            assert route in quoted("api")
            assert [each["name"] for each in operation.get("parameters", []) if not each.get("description")] == []


def test_the_manual_names_every_tool_variable_column_and_kind_of_failure(sample_server):
    tools = sample_server.http.get("/gradio_api/mcp/schema").json()
    assert tools and {tool["name"] for tool in tools} <= quoted("api")
    assert {f"TRAINIUM_SUPPORT_{name.upper()}" for name in vars(Settings())} <= quoted("deployment")
    assert set(KNOWN_COLUMNS) <= quoted("data")
    assert re.findall(r"`(\w+)`", text_of("failures").partition("in which they are tried")[2]) == list(KINDS)


def test_the_stated_limits_are_the_enforced_ones():
    stated = re.findall(r"(\d[\d,]*)\s[^\d(]*\(`(\w+)`\)", text_of("deployment"))
    enforced = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert {name: int(value.replace(",", "")) for value, name in stated} == enforced
