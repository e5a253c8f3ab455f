"""The answers of `GET plan` and `GET run.py`, and of the tools that give the same."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainium_support.domain.errors import BadInput, Busy, NotFound, NotLoaded
from trainium_support.domain.outcomes import Outcome, Question, steps
from trainium_support.service.answers import Lookup
from trainium_support.service.loading import State
from trainium_support.service.schemas.plans import MemoryPlan

from ..server.waiting import answer_for


async def plan_for(lookup: Lookup, state: State, question: Question) -> MemoryPlan:
    outcome = await answer_for(lookup, state, question, plan=True)
    with _unless_too_early(outcome):
        return MemoryPlan.of(state, outcome)


def script_in(outcome: Outcome, *, adapted: bool, starter: bool) -> str:
    """A script that nobody has run is given only to someone who asked for one."""
    row, way = outcome.row, outcome.here
    where = f"{row.model.id} with {row.estimator.catalog.stacks.label(row.stack)}"
    if starter or (adapted and way is None):
        with _unless_too_early(outcome):
            if outcome.hub_problem:
                raise NotLoaded(f"There is no script for {row.model.id} yet. {outcome.hub_problem}")
            if row.sized_by == "plan" and row.plan.fault:
                raise BadInput(row.plan.fault)
            way = steps.starter_of(outcome)
    elif adapted and row.run:
        raise NotFound(f"There is a test result for {where}, so ask without adapted=true.")
    elif way and not (adapted or row.run):
        hint = "Add adapted=true to get one that was not tested with those versions."
        raise NotFound(f"The dataset has no script for {where}. {hint}")
    if script := way and steps.script_of(way):
        return script
    raise NotFound(f"The dataset has no script for {where}.")


@contextmanager
def _unless_too_early(outcome: Outcome) -> Iterator[None]:
    """A refusal is not final while the Hub's answer is on its way."""
    try:
        yield
    except (NotFound, NotLoaded):
        if outcome.pending:
            raise Busy(f"The Hub has not answered about {outcome.row.model.id} yet. Ask again in a moment.") from None
        raise
