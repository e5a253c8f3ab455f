"""The refusals that every way in shares. Their messages are written for the user."""

from collections.abc import Iterable

from trainium_support.domain.words import join_words


class Refusal(Exception):
    """A question that cannot be answered."""


class BadInput(Refusal):
    """The question is malformed, or names a value that does not exist."""


class TooLarge(BadInput):
    """The input is past a stated limit."""


class NotFound(Refusal):
    """There is no such model or script."""


class NotLoaded(Refusal):
    """The results that would answer the question are not loaded."""


class Busy(Refusal):
    """There is too much heavy work waiting. Asking again soon may work."""

    SECONDS = 2


def unknown_value(name: str, value: str, known: Iterable[str]) -> BadInput:
    choices = join_words(list(dict.fromkeys(known)), "or")
    return BadInput(f"Unknown {name} “{value}”. " + (f"Use {choices}." if choices else "There is none to choose from."))


class NoResults(Exception):
    """No file gave a usable row."""


def over_limit(what: str, most_bytes: int) -> TooLarge:
    return TooLarge(f"The {what} is larger than the limit of {most_bytes / 1e6:g} MB.")
