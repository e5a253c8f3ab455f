"""The Jinja environment. Templates loop and print; everything is escaped unless it is Markup."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Protocol, cast

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from . import inline, links

templates = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(chip=inline.chip, model_name=inline.model_name)
templates.globals.update(links=links)


class Macros(Protocol):
    def __getattr__(self, name: str) -> Callable[..., Markup]: ...


@cache
def macros(name: str) -> Macros:
    """A template's macros, to call as functions."""
    return cast(Macros, templates.get_template(f"{name}.html").module)
