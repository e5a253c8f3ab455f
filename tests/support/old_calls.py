"""Imports each pinned name, and binds the calls that it took when it was released."""

import inspect
import pkgutil

from tests.support.python_names import PINNED, members_of


def pinned(name):
    return (PINNED / name).read_text().splitlines()


def bind_old_calls(function, parameters):
    """Raises TypeError unless each argument still reaches its parameter: by place, by name, and with the fewest."""
    names = [parameter.strip("*=") for parameter in parameters]
    by_place = [parameter.rstrip("=") for parameter in parameters if not parameter.startswith("*")]
    required = [parameter.lstrip("*") for parameter in parameters if not parameter.endswith("=")]
    signature = inspect.signature(function)
    only_by_place = [name for name, p in signature.parameters.items() if p.kind is p.POSITIONAL_ONLY]
    for placed, given in ((by_place, names), (only_by_place, names), (only_by_place, required)):
        bound = signature.bind(*placed, **{name: name for name in given if name not in placed})
        if any(bound.arguments.get(name) != name for name in placed):
            raise TypeError("its parameters have moved")


def fault_of(line):
    path, *parameters = line.split()
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        owner, _, name = path.rpartition(".")
        kind = None if fault_of(owner) else pkgutil.resolve_name(owner)
        is_field = inspect.isclass(kind) and any(name in members_of(base) for base in kind.__mro__)
        return None if is_field and not parameters else f"gone: {path}"
    try:
        return bind_old_calls(found, parameters) if parameters else None
    except TypeError as error:
        return f"changed: {line} ({error})"


def faults():
    return list(filter(None, map(fault_of, pinned("python.txt"))))
