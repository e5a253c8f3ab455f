"""No text that can reach a user has a word that only this project's authors know."""

import ast
import re

import pytest

from tests.support.server import ROOT
from tests.test_project import sources

# A name is marked as one: by backticks, as part of an identifier, flag or path, or as the command.
JARGON = re.compile(r"(?<![\w`./-])(?:sweeps?|(?<!trainium-support )stacks?(?! command))(?![\w`=/]|\.\w)", re.I)
# The stacks command is where the word is explained.
EXPLAINED = re.compile(r"^A stack is a set of versions|sets of versions \(stacks\)|^STACK$")
PUBLISHED_DOCSTRINGS = ("api.py", "posts.py", "tools.py", "models.py", "plans.py")


def is_published(node, file):
    """OpenAPI and MCP show the docstrings of routes, tools and schemas. Routes and tools are nested functions."""
    is_handler = isinstance(node, ast.AsyncFunctionDef) and node.col_offset > 0
    return file.name in PUBLISHED_DOCSTRINGS and (is_handler or isinstance(node, ast.ClassDef))


def is_list_of_exports(node):
    return isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"


def is_key(text):
    return text.isidentifier() and text.islower()


def texts_in_python(file):
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    unseen = {node.value for node in nodes if isinstance(node, ast.Expr)}
    unseen |= {name for node in nodes if is_list_of_exports(node) for name in ast.walk(node)}
    for node in nodes:
        if is_published(node, file):
            yield re.sub(r"^ +\w+: ", "", ast.get_docstring(node) or "", flags=re.M)  # without the arguments' names
        elif isinstance(node, ast.Constant) and node not in unseen and not is_key(str(node.value)):
            yield str(node.value)


def texts_in_template(file):
    source = re.sub(r"\{#.*?#\}", "", file.read_text("utf-8"), flags=re.S)
    code = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.S)
    yield from (text for part in code.findall(source) for text in sentences_in_quotes(part))
    html = code.sub("", source)
    yield from re.findall(r'(?:title|aria-label|placeholder|alt)="([^"]*)"', html)
    yield from re.split(r"<[^>]*>", html)


def texts_in_script(file):
    source = re.sub(r"/\*.*?\*/|(?<!\S)//[^\n]*|\$\{[^}]*\}", "", file.read_text("utf-8"), flags=re.S)
    return sentences_in_quotes(source)


def sentences_in_quotes(code):
    return [text for _, text in re.findall(r"""(["'`])(.*?)\1""", code) if " " in text or text.istitle()]


READERS = {".py": texts_in_python, ".html": texts_in_template, ".svg": texts_in_template, ".js": texts_in_script}


def jargon_in(file):
    return [text.strip() for text in READERS[file.suffix](file) if JARGON.search(EXPLAINED.sub("", text))]


def test_nothing_that_a_user_reads_says_sweep_or_stack():
    files = (file for _, file in sources() if file.suffix in READERS)
    found = [f"{file.relative_to(ROOT)}: {text}" for file in files for text in jargon_in(file)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("name", "source", "is_found"),
    [
        ("a.py", 'text = f"{count} passed on this stack."', True),
        ("a.py", 'heading = "Stack"', True),
        ("a.py", 'text = "The sweep left it out"', True),
        (
            "a.py",
            '"""The stack."""\nrow = {"stack": "Run `trainium-support stacks`, or give list_stacks a `stack`."}',
            False,
        ),
        ("tools.py", 'def tools():\n    async def find():\n        """On one stack."""', True),
        ("a.html", '<a title="Another stack">Go</a>', True),
        ("a.html", "<p>{{ name }} is in the sweep</p>", True),
        ("a.html", '{# the stack #}<p class="stack">{{ stack }}</p>', False),
        ("a.js", 'say("No such stack");', True),
        ("a.js", 'get("stack"); // the "newest stack"', False),
    ],
)
def test_the_search_tells_sentences_from_names(tmp_path, name, source, is_found):
    (tmp_path / name).write_text(source, "utf-8")
    assert bool(jargon_in(tmp_path / name)) == is_found
