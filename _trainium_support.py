"""Where the installed command starts.

Our modules have everyday names, so a user's own `settings.py` or `cli.py` on PYTHONPATH would be imported in their
place. This module's name is ours alone, and it has the others taken from its own folder.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_OURS = ("cli", "app", "views", "service", "filters", "data_loader", "hub", "settings", "domain", "sample")


class _OursFirst:
    """Putting the folder first on sys.path would also put every package installed there ahead of Python's own."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(Path(__file__).parent)]) if name in _OURS else None


def main() -> int:
    sys.meta_path.insert(0, _OursFirst())
    import cli

    return cli.main()
