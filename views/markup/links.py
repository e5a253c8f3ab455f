"""Every address in the page. A link names only what it changes, and the page's script keeps the rest of the URL."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal
from urllib.parse import quote

from trainium_support.domain.browse.query import FILTERS, PARAMETERS, STACK_PARAMETERS, VIEW_PARAMETERS, Query
from trainium_support.domain.dataset import Stack
from trainium_support.domain.workload import Workload

PAGE_PARAMETERS = (*PARAMETERS, "tab", "model", "from", "to")
NO_FILTERS = dict.fromkeys(FILTERS, "")
NO_WORKLOAD = dict.fromkeys(Workload._fields, "")
_quoted = lru_cache(1024)(quote)


def url(stack: Stack | None = None, /, **params: object) -> str:
    """A query string. An empty value tells the page's script to clear that parameter."""
    pairs = [f"{name}={_quoted(str(value))}" for name, value in params.items() if not (stack and name in Stack._fields)]
    return "?" + "&".join([*pairs, _chosen(stack)] if stack else pairs)


@lru_cache(maxsize=64)
def _chosen(stack: Stack) -> str:
    return url(**stack._asdict()).removeprefix("?")


def edit(name: str, how: Literal["add", "drop", "keep"], values: Iterable[str]) -> dict[str, str]:
    """For `url`: adds these values to a parameter, drops them from it, or keeps no others.

    The script does it to the URL as it is by then, which on a slow line is ahead of the page that has the link.
    """
    return {f"{name}.{how}": ",".join(values)}


def to_stack(stack: Stack, /, **changes: object) -> str:
    """In place of however the stack was chosen before."""
    return url(stack, **dict.fromkeys(STACK_PARAMETERS, "") | changes)


def to_model(model_id: str, stack: Stack) -> str:
    return to_stack(stack, model=model_id, tab="")


def to_rows(stack: Stack, /, **filters: str) -> str:
    """The rows that these filters pick, and no others."""
    return to_stack(stack, **dict.fromkeys(("tab", "view", "task", "q", "model"), "") | NO_FILTERS | filters)


def to_comparison(source: Stack | None, destination: Stack, /, **changes: object) -> str:
    return url(**{"from": source.id if source else "", "to": destination.id}, **changes)


def to_tab(name: str) -> str:
    return url(tab=name, model="")


def to_defaults() -> str:
    return url(**{name: "" for name in PAGE_PARAMETERS if name not in ("q", "model")})


def to_api(route: str, query_string: str = "") -> str:
    return f"api/v1/{route}{query_string}"


def to_csv(query: Query, stack: Stack) -> str:
    return to_api(
        "models.csv", url(stack, **{name: text for name in VIEW_PARAMETERS if (text := getattr(query, name))})
    )


def file_name(subject: str, stack: Stack) -> str:
    """For a CSV. Versions come from the dataset, so only plain characters are kept."""
    return re.sub(r"[^\w.+-]", "_", "-".join([subject, *stack])[:200], flags=re.ASCII) + ".csv"


def hub_url(*path: str) -> str:
    return "https://huggingface.co/" + quote("/".join(path))
