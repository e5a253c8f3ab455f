"""The Jinja environment. Templates loop and print; everything is escaped unless it is Markup."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from . import inline

templates = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(chip=inline.chip, model_name=inline.model_name)


@lru_cache(maxsize=32)
def macros(name: str) -> Any:
    """A template's macros, to call as functions."""
    return templates.get_template(f"{name}.html").module
