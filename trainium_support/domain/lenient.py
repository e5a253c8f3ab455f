"""JSON that others wrote, in which any field may be absent or of the wrong type."""

from typing import Annotated

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, field_validator
from pydantic_core import PydanticUseDefault

Text = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=0, lt=2**62)]


class Lenient(BaseModel, strict=True):
    """A field that is not valid has its default."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise PydanticUseDefault from None
