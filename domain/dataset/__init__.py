"""What was recorded, and what the Hub says of each model, indexed."""

from domain.dataset.catalog import Catalog, Model
from domain.dataset.facts import ModelFacts
from domain.dataset.results import Run, doubt_about
from domain.dataset.stacks import DEFAULT_LIBRARY, Stack, StackChoice, Stacks

__all__ = ["DEFAULT_LIBRARY", "Catalog", "Model", "ModelFacts", "Run", "Stack", "StackChoice", "Stacks", "doubt_about"]
