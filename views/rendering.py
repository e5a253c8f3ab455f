"""The Jinja environment. Everything is escaped unless a macro made it."""

from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from domain import failures, history, ids, overview, recipe, results, stacks, words
from domain.stacks import Stack

VERDICT_LABELS = {
    "likely": "Likely",
    "mixed": "Mixed",
    "unlikely": "Unlikely",
    "out_of_scope": "Out of scope",
    "unknown": "Unknown",
}


def url(stack: Stack | None = None, /, **params: object) -> str:
    """A query string. An empty value tells the page's script to clear that parameter."""
    pairs = {**params, **(stack._asdict() if stack else {})}.items()
    return "?" + "&".join([f"{name}={_quoted(str(value))}" for name, value in pairs])


@lru_cache(maxsize=1024)
def _quoted(text: str) -> str:
    return quote(text)


def hub_url(*path: str) -> str:
    return "https://huggingface.co/" + quote("/".join(path))


templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    {name: getattr(words, name) for name in ("plural", "compact", "duration", "gigabytes", "day", "age", "percent")},
    shorten=words.shorten,
    plain=failures.plain,
    library_name=stacks.library_name,
    number="{:,}".format,
)
templates.globals.update(
    url=url,
    hub_url=hub_url,
    is_valid_id=ids.is_valid,
    failure_of=failures.failure_of,
    checks_of=results.checks_of,
    doubt_about=results.doubt_about,
    grids=history.grids,
    tally=overview.tally,
    KINDS=failures.KINDS,
    IMAGES_PAGE=recipe.IMAGES_PAGE,
    MISSING=words.MISSING,
    VERDICT_LABELS=VERDICT_LABELS,
)


@lru_cache(maxsize=32)
def macros(name: str) -> Any:
    """A template's macros, to call as functions."""
    return templates.get_template(f"{name}.html").module
