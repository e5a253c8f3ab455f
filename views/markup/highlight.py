"""Syntax colours for run.py."""

from functools import lru_cache
from html import escape
from itertools import groupby

_MOST_CHARS = 100_000
_COLOURS = {
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Comment": "comment",
    "Name.Function": "function",
    "Name.Builtin": "function",
    "Name.Class": "function",
}


def highlight(script: str) -> str:
    return escape(script) if len(script) > _MOST_CHARS else _coloured(script)


@lru_cache(maxsize=64)
def _coloured(script: str) -> str:
    """Only coloured text gets an element: Pygments' own formatter makes one a token, which browsers style slowly."""
    from pygments.lexers.python import PythonLexer  # imported late, to keep it off the start-up path

    tokens = PythonLexer(stripnl=False, ensurenl=False).get_tokens(script)
    parts = []
    for colour, run in groupby(tokens, lambda token: _colour(token[0])):
        text = escape("".join(text for _, text in run))
        parts.append(f'<span class="{colour}">{text}</span>' if colour else text)
    return "".join(parts)


def _colour(kind: tuple[str, ...]) -> str | None:
    return _COLOURS.get(".".join(kind[:1])) or _COLOURS.get(".".join(kind[:2]))
