"""Syntax colours for run.py."""

from functools import lru_cache
from html import escape

_MOST_CHARS = 100_000


def highlight(script: str) -> str:
    return escape(script) if len(script) > _MOST_CHARS else _coloured(script)


@lru_cache(maxsize=64)
def _coloured(script: str) -> str:
    # Imported late, to keep Pygments off the start-up path.
    import pygments
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers.python import PythonLexer

    return pygments.highlight(script, PythonLexer(stripnl=False, ensurenl=False), HtmlFormatter(nowrap=True))
