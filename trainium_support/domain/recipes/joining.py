"""One file from the modules in scripts/, by the rules in scripts/__init__.py."""

import ast
from functools import cache
from importlib.resources import files

from trainium_support.domain.recipes import scripts

_START = "__main__"


@cache
def joined(*wanted: str) -> str:
    """These definitions and `main`, with all that they can reach."""
    known, reached = _parts(), [_START, *wanted]
    for name in reached:
        used = {node.id for node in ast.walk(ast.parse(known[name])) if isinstance(node, ast.Name)}
        reached += used.intersection(known).difference(reached)
    about = ast.get_docstring(ast.parse(_source_of("frame")))
    body = "\n".join(text for name, text in known.items() if name in reached)
    return f'#!/usr/bin/env python3\n"""{about}\n"""\n\nfrom __future__ import annotations\n\n{body}\n'


@cache
def _parts() -> dict[str, str]:
    """The import of each name from outside, then the text of each of ours, with the comments and the gap above it."""
    imports, definitions = {}, {}
    for source in map(_source_of, scripts.ORDER):
        lines, end = source.splitlines(), 0
        for node in ast.parse(source).body:
            text, end = "\n".join(lines[end : node.end_lineno]), node.end_lineno or 0
            match node:
                case ast.Import([ast.alias(name)]):
                    imports[name] = f"import {name}"
                case ast.ImportFrom(str(module), aliases) if not module.startswith("trainium_support"):
                    imports |= {alias.name: f"from {module} import {alias.name}" for alias in aliases}
                case (
                    ast.FunctionDef(name)
                    | ast.ClassDef(name)
                    | ast.Assign([ast.Name(name)])
                    | ast.AnnAssign(ast.Name(name))
                ):
                    definitions[name] = text
                case ast.If():
                    definitions[_START] = text
    return dict(sorted(imports.items(), key=lambda pair: (pair[1].startswith("from"), pair[1]))) | definitions


def _source_of(module: str) -> str:
    return (files(scripts) / f"{module}.py").read_text("utf-8")
