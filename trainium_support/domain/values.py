"""The base of the values that are also given as JSON, so that each is declared once."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
