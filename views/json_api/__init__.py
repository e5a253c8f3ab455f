"""The JSON API. The commands use its schemas too, so this file must not import FastAPI."""

from views.json_api.schemas import ModelDetail, ModelRow

__all__ = ["ModelDetail", "ModelRow"]
