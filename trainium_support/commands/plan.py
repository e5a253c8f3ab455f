"""`plan`: one core's memory for each core count, at a context length and batch."""

import argparse
import time
from dataclasses import replace

from trainium_support.commands import ALL_PASS, NOT_ALL_PASS, console, shared
from trainium_support.commands.plan_table import picture
from trainium_support.domain.errors import NotFound, NotLoaded
from trainium_support.domain.readers import ModelList
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Answer
from trainium_support.service.answers.plan_report import plan_notes, plan_summary
from trainium_support.service.folders import OwnLookup, own_models
from trainium_support.settings import Settings


def run(settings: Settings, options: argparse.Namespace) -> int:
    answer = _answer(settings, options)
    if options.json:
        console.show_json(plan_summary(answer) | (shared.NO_RESULTS if answer.state.loaded is None else {}))
    else:
        console.show(*picture(answer.plan), "", *console.paragraphs(*plan_notes(answer)))
    return ALL_PASS if answer.plan.cores else NOT_ALL_PASS


def _answer(settings: Settings, options: argparse.Namespace) -> Answer:
    choice, workload = shared.stack_choice(options), shared.workload(options) or Workload()
    names, folders = shared.read_operands([options.model])
    started = time.monotonic()
    try:
        store = shared.open_store(settings, with_hub_facts=True)
    except NotLoaded as error:
        if not folders:
            raise
        report = own_models.without_results(list(folders.values()), choice)
        console.say(f"warning: {error}")
        console.say(f"note: Without test results, this is for {report.stack.library_label} on {report.stack.target}.")
        return replace(report.answers[0], workload=workload)
    (checked,) = shared.checked(
        OwnLookup(store, folders), store.state, ModelList(names), choice, started, workload
    ).models
    if checked.answer is None:
        raise NotFound(checked.note)
    return checked.answer
