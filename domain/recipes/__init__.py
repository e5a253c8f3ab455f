"""How to run a model: the steps and the script."""

from domain.recipes.offers import Offer
from domain.recipes.recipe import Recipe

__all__ = ["Offer", "Recipe"]
