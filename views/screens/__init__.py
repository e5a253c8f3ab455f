"""One module for each part of the page."""

from .tabs import page

__all__ = ["page"]
