"""HTML in general: templates, links and small pieces."""

from .inline import Choice, Select, button, link, strong, words
from .rendering import macros

__all__ = ["Choice", "Select", "button", "link", "macros", "strong", "words"]
