"""The Python names that a checkout offers, each with the calls that it takes.

Run as a file with a released checkout's folder, it adds that release's lines to the pinned ones.
"""

import dis
import inspect
import re
import symtable
import sys
from importlib import import_module
from pathlib import Path

PINNED = Path(__file__).parents[1] / "released"
MODULES = ("cli", "app", "views", "service", "filters", "data_loader", "hub", "settings", "domain")


def pin(name, lines):
    path = PINNED / name
    path.write_text("".join(f"{line}\n" for line in sorted({*path.read_text().splitlines(), *lines})))


def parameters_of(function):
    """Such as `self`, `limit=` (optional) and `*wait=` (by keyword only)."""
    return [
        f"{'*' if p.kind is p.KEYWORD_ONLY else ''}{p.name}{'' if p.default is p.empty else '='}"
        for p in inspect.signature(function).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def members_of(kind):
    """With its fields, and the attributes that its constructor sets, which only an instance has."""
    made = dis.get_instructions(kind.__init__) if inspect.isfunction(kind.__init__) else ()
    names = {*vars(kind), *inspect.get_annotations(kind), *getattr(kind, "model_fields", ())}
    return names | {step.argval for step in made if step.opname == "STORE_ATTR"}


def _lines(path, found):
    is_class = inspect.isclass(found)
    is_built = is_class and (inspect.isfunction(found.__init__) or issubclass(found, tuple))
    takes_calls = is_built or (callable(found) and inspect.isroutine(found))
    yield " ".join([path, *(parameters_of(found) if takes_calls else [])])
    if is_class and found.__module__.partition(".")[0] in MODULES:
        for name in members_of(found):
            if name == "__call__" or not name.startswith(("_", "model_config")):
                yield from _lines(f"{path}.{name}", getattr(found, name, None))


def _offered(path):
    """What is in `__all__`, else what a module defines or imports under its own name, and the modules within it."""
    module = import_module(path)
    file, names = Path(module.__file__), getattr(module, "__all__", None)
    yield path
    if names is None:
        source = file.read_text()
        symbols = symtable.symtable(source, path, "exec").get_symbols()
        names = [symbol.get_name() for symbol in symbols if symbol.is_assigned()]
        names += re.findall(r"^from \S+ import (\w+) as \1$", source, re.MULTILINE)
        inner = [*file.parent.glob("[!_]*.py"), *file.parent.glob("*/__init__.py")] if file.stem == "__init__" else []
        for each in inner:
            yield from _offered(f"{path}.{each.parent.name if each.stem == '__init__' else each.stem}")
    for name in names:
        if not name.startswith("_") and hasattr(module, name):
            yield from _lines(f"{path}.{name}", getattr(module, name))


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    pin("python.txt", [line for module in MODULES for line in _offered(module)])
