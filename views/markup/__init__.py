"""HTML in general: templates, links and small pieces."""

from views.markup.rendering import macros

__all__ = ["macros"]
