"""The answers of the GET routes that take more than one call, most of which a tool gives too."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainium_support.domain.browse import Query
from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.errors import BadInput, Busy, NotFound, NotLoaded
from trainium_support.domain.outcomes import Outcome, Question, steps
from trainium_support.filters import select
from trainium_support.service.answers import Lookup, reports
from trainium_support.service.loading import State
from trainium_support.service.schemas.models import ModelPage, StackChanges
from trainium_support.service.schemas.plans import MemoryPlan

from ..server.waiting import REPORTS, answer_for, in_lane, lane_for


async def page_of(state: State, query: Query) -> str:
    """As JSON, which FastAPI would write on the event loop."""
    return await in_lane(lane_for(query), lambda: ModelPage.of(state, select(state.require(), query)).model_dump_json())


async def changes_between(state: State, source: str, destination: str, choice: StackChoice) -> str:
    catalog = state.require().catalog
    pair = reports.stacks_asked_for(catalog, source, destination, choice)
    return await REPORTS.run(lambda: StackChanges.of(state, reports.comparison(catalog, *pair)).model_dump_json())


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
