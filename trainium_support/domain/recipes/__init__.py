"""How to run a model: the steps and the script."""

from trainium_support.domain.recipes.recipe import Recipe

__all__ = ["Recipe"]
