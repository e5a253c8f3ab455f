"""Rendered HTML that is used again. Most of a page is the same from one keystroke to the next."""

from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary

from domain.estimates.estimate import Estimator

_MOST_PIECES = 20_000
_pieces: WeakKeyDictionary[Estimator, dict[Hashable, str]] = WeakKeyDictionary()


class RenderedHtml:
    """Pieces live as long as the estimator whose facts they show. A key must hold all else that a piece depends on."""

    def __init__(self, estimator: Estimator) -> None:
        self._held = _pieces.setdefault(estimator, {})

    def __call__(self, key: Hashable, render: Callable[..., str], *arguments: object) -> str:
        html = self._held.get(key)
        if html is None:
            if len(self._held) >= _MOST_PIECES:
                self._held.clear()
            html = self._held[key] = render(*arguments)
        return html
