"""A plan as the API, the tools, `plan --json` and `check --json` give it."""

from typing import Self

from pydantic import Field

from trainium_support.domain.errors import BadInput, NotLoaded
from trainium_support.domain.estimates.plan import Plan
from trainium_support.domain.outcomes import Outcome, sentences
from trainium_support.service.loading.store import State
from trainium_support.service.schemas.models import Sourced


class MemoryPlan(Plan, Sourced):
    """An estimate, never a test result."""

    pending: bool = Field(description="The Hub has not answered everything yet; ask again in a second.")

    @classmethod
    def of(cls, state: State, outcome: Outcome) -> Self:
        """Raises BadInput for a malformed config.json, and NotLoaded if the Hub could not be asked about the model."""
        plan = outcome.row.plan
        if outcome.hub_problem:
            raise NotLoaded(f"No plan can be made for {plan.model_id}. {outcome.hub_problem}")
        if plan.fault:
            raise BadInput(plan.fault)
        pending = [sentences.PENDING] if outcome.pending else []
        notes = [*pending, *sentences.folder_notes(outcome.row), *plan.notes, plan.counted]
        return cls.model_validate(dict(plan) | {"notes": notes, "source": state.source, "pending": outcome.pending})
