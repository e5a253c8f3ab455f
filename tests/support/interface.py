"""The routes, JSON keys, columns, tools and flags, as lines of text. Run in a released checkout, it pins them."""

import argparse
import tempfile

from tests.support.server import ROOT, Server, environment
from trainium_support.commands.flags import build_parser

PINNED = ROOT / "tests/released.txt"


def keys_of(shape, shapes):
    """By their path in the reply, since a program sees no class names."""
    if "$ref" in shape:
        shape = shapes[shape["$ref"].rpartition("/")[2]]
    for name, inner in shape.get("properties", {}).items():
        yield name
        yield from (f"{name}.{key}" for key in keys_of(inner, shapes))
    for inner in (*shape.get("anyOf", []), shape.get("items"), shape.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from keys_of(inner, shapes)


def web_names(server):
    schema = server.http.get("/api/v1/openapi.json").json()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            yield f"{method} {path}"
            yield from (f"{method} {path}?{parameter['name']}" for parameter in operation.get("parameters", []))
            reply = operation["responses"]["200"].get("content", {}).get("application/json", {}).get("schema", {})
            yield from (f"{method} {path} {key}" for key in keys_of(reply, schema["components"]["schemas"]))
    header = server.http.get("/api/v1/models.csv").text.splitlines()[0].split(",")
    yield from (f"csv {place} {name}" for place, name in enumerate(header))
    for tool in server.http.get("/gradio_api/mcp/schema").json():
        arguments = tool["inputSchema"]["properties"]
        yield f"tool {tool['name']}"
        yield from (f"tool {tool['name']} {place} {name}" for place, name in enumerate(arguments))


def command_names():
    parser = build_parser()
    commands = next(action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    for name, command in {"": parser, **commands}.items():
        yield from (f"command {name} {flag}" for action in command._actions for flag in action.option_strings)


def names(server):
    return {*web_names(server), *command_names()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Server(environment(home), "--sample") as app:
        PINNED.write_text("".join(f"{name}\n" for name in sorted(names(app.settled()))))
