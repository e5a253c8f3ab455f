"""What was recorded, and what the Hub says of each model, indexed."""

from domain.dataset.catalog import Catalog, Model
from domain.dataset.facts import ModelFacts
from domain.dataset.results import Run
from domain.dataset.stacks import Stack, StackChoice, Stacks

__all__ = ["Catalog", "Model", "ModelFacts", "Run", "Stack", "StackChoice", "Stacks"]
