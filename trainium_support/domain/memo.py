"""The one way to keep what was worked out from a catalog or an estimator."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_R = TypeVar("_R")


class Memo(dict[Hashable, Any]):
    """It lives on what its values were derived from, so a refresh needs no invalidation. A full one starts again.

    A key must hold all else that its value depends on. Two threads may both work a value out, and both get the first.
    """

    def __init__(self, most: int) -> None:
        self._most = most

    def __call__(self, key: Hashable, compute: Callable[..., _R], *arguments: object) -> _R:
        try:
            value: _R = self[key]
        except KeyError:
            if len(self) >= self._most:
                self.clear()
            value = self.setdefault(key, compute(*arguments))
        return value
