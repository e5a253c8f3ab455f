"""HTML in general: templates, links and small pieces."""

from .inline import Choice, button, link, strong, words
from .rendering import macros

__all__ = ["Choice", "button", "link", "macros", "strong", "words"]
