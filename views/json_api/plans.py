"""The answer of `GET plan`, and of the tool that gives the same."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.errors import Busy, NotFound, NotLoaded
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Answer, Lookup
from trainium_support.service.answers.plan_report import plan_summary
from trainium_support.service.loading import State
from trainium_support.service.schemas.plans import MemoryPlan

from ..server.waiting import answer_for


async def plan_for(
    lookup: Lookup, model: str, choice: StackChoice, state: State, workload: Workload | None
) -> MemoryPlan:
    answer = await answer_for(lookup, model, choice, state, workload=workload or Workload())
    with unless_too_early(answer):
        return MemoryPlan(**plan_summary(answer))


@contextmanager
def unless_too_early(answer: Answer) -> Iterator[None]:
    """A refusal is not final while the Hub's answer is on its way."""
    try:
        yield
    except (NotFound, NotLoaded):
        if answer.pending:
            raise Busy(f"The Hub has not answered about {answer.row.model.id} yet. Ask again in a moment.") from None
        raise
