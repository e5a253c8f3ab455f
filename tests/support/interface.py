"""What programs can rely on, as lines of text. After a release, run this module to add its lines to the pinned ones."""

import argparse
import tempfile

import griffe

import cli
from tests.support.server import ROOT, Server, environment

PINNED = ROOT / "tests/released"
_MODULES = ("cli", "app", "views", "service", "filters", "data_loader", "hub", "settings", "domain")


def modules():
    loader = griffe.GriffeLoader(search_paths=[ROOT], allow_inspection=False)
    for name in _MODULES:
        loader.load(name, try_relative_path=False)
    return loader.modules_collection


def parameters_of(function):
    """Such as `self`, `limit=` (optional) and `*wait=` (by keyword only)."""
    return [
        f"{'*' if p.kind.name == 'keyword_only' else ''}{p.name}{'' if p.required else '='}"
        for p in function.parameters
    ]


def python_names(parent):
    for name, member in parent.members.items():
        if member.is_alias or (name.startswith("_") and name not in ("__init__", "__call__")):
            continue
        yield " ".join([member.path, *(parameters_of(member) if member.is_function else [])])
        if member.is_module or member.is_class:
            yield from python_names(member)


def web_names(server):
    schema = server.http.get("/api/v1/openapi.json").json()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            yield f"{method} {path}"
            yield from (f"{method} {path}?{parameter['name']}" for parameter in operation.get("parameters", []))
    for name, shape in schema["components"]["schemas"].items():
        yield from (f"field {name}.{field}" for field in shape.get("properties", {}))
    header = server.http.get("/api/v1/models.csv").text.splitlines()[0].split(",")
    yield from (f"csv {place} {name}" for place, name in enumerate(header))
    for tool in server.http.get("/gradio_api/mcp/schema").json():
        arguments = tool["inputSchema"]["properties"]
        yield f"tool {tool['name']}"
        yield from (f"tool {tool['name']} {place} {name}" for place, name in enumerate(arguments))


def command_names():
    parser = cli.build_parser()
    commands = next(action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    for name, command in {"": parser, **commands}.items():
        yield from (f"command {name} {flag}" for action in command._actions for flag in action.option_strings)


def _pin(name, lines):
    path = PINNED / name
    held = path.read_text().splitlines() if path.exists() else []
    path.write_text("".join(f"{line}\n" for line in sorted({*held, *lines})))


if __name__ == "__main__":
    _pin("python.txt", python_names(modules()))
    with tempfile.TemporaryDirectory() as home, Server(environment(home), "--sample") as app:
        _pin("web-and-command.txt", [*web_names(app.settled()), *command_names()])
