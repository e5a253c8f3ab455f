"""`plan`: one core's memory for each core count, at a context length and batch."""

import argparse

from trainium_support.commands import ALL_PASS, NOT_ALL_PASS, console, shared
from trainium_support.commands.plan_table import picture
from trainium_support.service.schemas.plans import MemoryPlan
from trainium_support.settings import Settings


def run(settings: Settings, options: argparse.Namespace) -> int:
    state, outcome = shared.one_outcome(settings, options, plan=True)
    plan = MemoryPlan.of(state, outcome)
    if options.json:
        console.show_json(plan.model_dump(mode="json") | (shared.NO_RESULTS if state.loaded is None else {}))
    else:
        console.show(*picture(plan), "", *console.paragraphs(*plan.notes))
    return ALL_PASS if plan.cores else NOT_ALL_PASS
