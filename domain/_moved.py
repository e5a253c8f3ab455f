"""Keeps the released names in moved.txt working, for modules and for what is in them."""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_LINES = Path(__file__).with_name("moved.txt").read_text("utf-8").splitlines()
_MOVED = dict(line.split() for line in _LINES if line and not line.startswith("#"))
_NAMES = [(old.split(":"), new.split(":")) for old, new in _MOVED.items() if ":" in old]
# Each is the module that has to offer an old name, that name, and the module and name that it stands for.
_ALIASES = [(_MOVED.get(old[0], old[0]), old[1], *new) for old, new in _NAMES]


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.name in _MOVED:
            sys.modules[self.name] = import_module(_MOVED[self.name])
            return
        super().exec_module(module)
        for holder, old, home, new in _ALIASES:
            if self.name in (holder, home) and holder in sys.modules:
                owner, _, name = old.rpartition(".")
                with suppress(AttributeError):  # the other module is still loading, and comes here when it is done
                    setattr(resolve_name(f"{holder}:{owner}"), name, resolve_name(f"{home}:{new}"))


class Finder:
    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name in _MOVED:
            return ModuleSpec(name, _Loader(name, __file__))
        spec = PathFinder.find_spec(name, path) if any(name in alias[::2] for alias in _ALIASES) else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec
