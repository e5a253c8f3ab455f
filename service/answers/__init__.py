"""One question, one answer, for every way in."""

from service.answers.answer import Answer
from service.answers.lookup import Lookup

__all__ = ["Answer", "Lookup"]
