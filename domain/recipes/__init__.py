"""How to run a model: the steps and the script."""

from domain.recipes.recipe import Recipe

__all__ = ["Recipe"]
