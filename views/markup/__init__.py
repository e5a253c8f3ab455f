"""HTML in general: templates, links and small pieces."""

from views.markup.inline import Choice, Select, button, link, strong, words
from views.markup.rendering import macros

__all__ = ["Choice", "Select", "button", "link", "macros", "strong", "words"]
