"""One question, one answer, for every way in."""

from trainium_support.service.answers.answer import Answer
from trainium_support.service.answers.list_report import Checklist
from trainium_support.service.answers.lookup import Lookup

__all__ = ["Answer", "Checklist", "Lookup"]
