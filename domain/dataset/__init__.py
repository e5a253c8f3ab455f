"""What was recorded, and what the Hub says of each model, indexed."""

from domain.dataset.catalog import Catalog, Model

__all__ = ["Catalog", "Model"]
