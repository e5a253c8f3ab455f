"""What was recorded, and what the Hub says of each model, indexed."""

from trainium_support.domain.dataset.catalog import Catalog, Model
from trainium_support.domain.dataset.facts import ModelFacts
from trainium_support.domain.dataset.results import Run, doubt_about
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, Stack, StackChoice, Stacks

__all__ = ["DEFAULT_LIBRARY", "Catalog", "Model", "ModelFacts", "Run", "Stack", "StackChoice", "Stacks", "doubt_about"]
