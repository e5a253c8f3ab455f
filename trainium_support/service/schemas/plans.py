"""Describes `plan_report.plan_summary` for OpenAPI. A test keeps the two in step."""

from pydantic import BaseModel, Field

from trainium_support.domain.estimates.findings import CheckState
from trainium_support.domain.estimates.plan import Fits
from trainium_support.service.schemas.models import Sourced, StackId


class PlanOption(BaseModel):
    cores: int
    splits: CheckState = Field(description="Whether this release of the library can split it across these cores.")
    weights_bytes: int | None = Field(description="The 16-bit weights on one core. Null where it is not known.")
    cache_bytes: int | None = Field(description="The key-value cache on one core. Null where it is not known.")
    at_least: bool = Field(description="The figures are only a lower bound, so `fits` is `no` or `unknown`.")
    fits: Fits = Field(
        description="`yes` within 80% of a core's memory, `tight` up to 100%, `no` above that or if it cannot be split."
    )
    longest_context: int | None = Field(description="The longest that fits at this batch, up to `max_context`.")
    instance: str | None = Field(description="The smallest instance type with that many cores.")
    copies: int | None = Field(description="How many such groups of cores the instance has.")
    text: str


class MemoryPlan(Sourced):
    """An estimate, never a test result."""

    model_id: str
    stack: StackId
    context: int
    batch: int
    max_context: int | None = Field(description="The longest context that the model supports, in tokens.")
    options: list[PlanOption] = Field(description="One for each core count, fewest first.")
    notes: list[str] = Field(description="Show these with the figures.")
    cores: int | None = Field(description="The fewest cores whose `fits` is `yes`.")
    core_bytes: int | None = Field(description="All the memory of one core.")
    headline: str
    pending: bool = Field(description="The Hub has not answered everything yet; ask again in a second.")
