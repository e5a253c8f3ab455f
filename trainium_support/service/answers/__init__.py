"""Finding what a question is about, for every way in."""

from trainium_support.service.answers.list_report import Checklist
from trainium_support.service.answers.lookup import Lookup

__all__ = ["Checklist", "Lookup"]
