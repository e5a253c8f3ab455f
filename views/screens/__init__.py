"""One module for each part of the page."""

from views.screens.tabs import page

__all__ = ["page"]
