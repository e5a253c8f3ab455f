"""One question, one answer, for every way in."""

from service.answers.answer import Answer
from service.answers.list_report import Checklist
from service.answers.lookup import Lookup

__all__ = ["Answer", "Checklist", "Lookup"]
