"""The Jinja environment. Templates loop and print; everything is escaped unless it is Markup."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from domain.browse.status import ESTIMATED
from domain.estimates import Estimator
from views.markup import inline

VERDICT_LABELS = {verdict: status.word for verdict, status in ESTIMATED.items()}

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


class EstimatorMemo:
    """`estimator.memo`, in the form in which it was released."""

    def __init__(self, estimator: Estimator) -> None:
        self._memo = estimator.memo

    def __call__(self, key: Hashable, render: Callable[..., str], *arguments: object) -> str:
        return self._memo(key, render, *arguments)
