"""One file from the modules in scripts/, by the rules in scripts/__init__.py."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

_FIRST, _LAST = "settings", ("interface", "measuring", "fingerprint", "record", "frame")
_START = "__main__"


class _Definition(NamedTuple):
    module: str
    node: ast.stmt
    text: str
    """With its comments."""
    uses: frozenset[str]
    """The top-level names, its own module's or imported."""
    imports: frozenset[tuple[str, str]]
    """Each a module and a name from it, which is empty for the whole module."""


@cache
def joined(kind: str, **wiring: str) -> str:
    """The script for a kind's class. `wiring` sets more of the frame's constants, to code that names definitions."""
    known = dict(_definitions())
    for name, code in (wiring | {"KIND": kind}).items():
        text = f"{name} = {code}"
        node = ast.parse(text).body[0]
        known[name] = _Definition("frame", node, text, frozenset(_read_at_once(node)), frozenset())
    reached = [_START]
    for name in reached:
        reached += sorted(known[name].uses - set(reached))
    place = {module: number for number, module in enumerate(_LAST, 1)} | {known[kind].module: -1, _FIRST: -2}
    ordered: dict[str, _Definition] = {}

    def add(name: str) -> None:
        for needed in sorted(known[name].uses.intersection(_read_at_once(known[name].node)) - {name, *ordered}):
            add(needed)
        ordered.setdefault(name, known[name])

    for name in sorted((name for name in known if name in reached), key=lambda name: place.get(known[name].module, 0)):
        add(name)
    body, previous = "", None
    for found in ordered.values():
        is_constant = isinstance(found.node, ast.Assign | ast.AnnAssign)
        body += ("\n" if is_constant and previous == found.module else "\n\n\n") + found.text
        previous = found.module if is_constant else None
    imports = _import_lines({pair for found in ordered.values() for pair in found.imports})
    about = ast.get_docstring(ast.parse(_sources()["frame"]))
    return f'#!/usr/bin/env python3\n"""{about}\n"""\n\nfrom __future__ import annotations\n\n{imports}{body[1:]}\n'


def _import_lines(imports: set[tuple[str, str]]) -> str:
    lines = [f"import {module}" for module, name in sorted(imports) if not name]
    for module, pairs in groupby(sorted(pair for pair in imports if pair[1]), key=lambda pair: pair[0]):
        lines.append(f"from {module} import {', '.join(name for _, name in pairs)}")
    return "\n".join(lines)


def _read_at_once(node: ast.AST) -> Iterator[str]:
    """The names that Python looks up as it makes the definition, which must therefore come earlier."""
    if isinstance(node, ast.Name):
        yield node.id
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns") and not (field == "body" and isinstance(node, ast.FunctionDef)):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _read_at_once(child)


def _sources() -> dict[str, str]:
    found = (files("trainium_support.domain.recipes") / "scripts").iterdir()
    return {file.name.removesuffix(".py"): file.read_text("utf-8") for file in found if file.name.endswith(".py")}


def _name_of(node: ast.stmt) -> str | None:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if name != "_fits":
            return name
        case ast.If():
            return _START
    return None


@cache
def _definitions() -> dict[str, _Definition]:
    known: dict[str, _Definition] = {}
    for module, source in sorted(_sources().items()):
        nodes, lines = ast.parse(source).body, source.splitlines()
        ours = {name for node in nodes if (name := _name_of(node))}
        imported: dict[str, tuple[str, str]] = {}
        for node in nodes:
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0]: (alias.name, "") for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and str(node.module).startswith("trainium_support"):
                ours |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {alias.name: (str(node.module), alias.name) for alias in node.names}
        end = 0
        for node in nodes:
            text, end = "\n".join(lines[end : node.end_lineno]).strip("\n"), node.end_lineno or 0
            if name := _name_of(node):
                if name in known:
                    raise ValueError(f"Both {known[name].module}.py and {module}.py define {name}.")
                used = {found.id for found in ast.walk(node) if isinstance(found, ast.Name)}
                needs = frozenset(imported[word] for word in used & imported.keys())
                known[name] = _Definition(module, node, text, frozenset(used & ours), needs)
    return known
