"""The routes, fields, columns, tools and flags, as lines of text. Run in a released checkout, it pins them."""

import argparse
import tempfile

import cli
from tests.support.python_names import pin
from tests.support.server import Server, environment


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Server(environment(home), "--sample") as app:
        pin("web-and-command.txt", [*web_names(app.settled()), *command_names()])
