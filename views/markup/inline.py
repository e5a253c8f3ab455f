"""Small pieces of HTML that go inside sentences. Markup escapes whatever is put into it."""

import re
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup, escape

from trainium_support.domain.browse import Status
from trainium_support.domain.dataset.sdk import NEURON_DOCS
from trainium_support.domain.dataset.stacks import Stack
from trainium_support.domain.estimates.hardware import PRICES_PAGE
from trainium_support.domain.recipes.recipe import TOKENS_PAGE

from . import links

_KNOWN_PAGE = re.compile(rf"({re.escape(NEURON_DOCS)}[\w/.#-]*[\w/]|{re.escape(PRICES_PAGE)}|{re.escape(TOKENS_PAGE)})")


class Choice(NamedTuple):
    """A button, tab or option that changes the URL."""

    label: str
    href: str
    key: str = ""
    """Keeps the focus on it when the page is redrawn."""
    on: bool = False
    hint: str | None = None


def words(*parts: object, between: str = " ") -> Markup:
    """Parts that are empty or None are left out."""
    return Markup(between).join(str(part) if not isinstance(part, Markup) else part for part in parts if part)


def with_code(text: str) -> Markup:
    """What a message puts between backticks is a command."""
    parts = enumerate(text.split("`"))
    return words(*(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in parts), between="")


def link(text: str, href: str) -> Markup:
    return Markup('<a href="{}" data-go>{}</a>').format(href, text)


def model_link(model_id: str, stack: Stack) -> Markup:
    return link(model_id, links.to_model(model_id, stack))


def plain_link(text: str, href: str) -> Markup:
    return Markup('<a href="{}">{}</a>').format(href, text)


def outside_link(text: str, href: str) -> Markup:
    arrow = Markup('<span aria-hidden="true">&nbsp;↗</span>')
    return Markup('<a href="{}" target="_blank" rel="noopener">{}{}</a>').format(href, text, arrow)


def button(text: str, href: str) -> Markup:
    return Markup('<button type="button" class="button" data-set="{}">{}</button>').format(href, text)


def strong(text: str) -> Markup:
    return Markup("<strong>{}</strong>").format(text)


@lru_cache(maxsize=64)
def chip(status: Status) -> Markup:
    if status.is_estimate:
        html = '<span class="chip guess {0.tone}"><span class="unseen">Estimate: </span>{0.symbol} {0.word}</span>'
    else:
        html = '<span class="chip {0.tone}">{0.symbol} {0.word}</span>'
    return Markup(html).format(status)


def model_name(model_id: str) -> Markup:
    owner, slash, name = model_id.rpartition("/")
    return Markup(f'<span class="owner">{escape(owner + slash)}</span><span>{escape(name)}</span>')


def with_links(text: str) -> Markup:
    """Only pages that we know become links, since a sentence may quote the dataset or the Hub."""
    parts = enumerate(_KNOWN_PAGE.split(text))
    return words(*(outside_link("this page", part) if n % 2 else with_code(part) for n, part in parts), between="")
