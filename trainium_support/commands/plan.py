"""`plan`: one model's memory on each number of cores, or the instances for a whole fleet."""

import argparse
import time

from trainium_support.commands import ALL_PASS, CANNOT_TELL, NOT_ALL_PASS, check_one, console, fleet_files, shared
from trainium_support.commands.advice import Advice
from trainium_support.commands.plan_table import picture
from trainium_support.domain.errors import BadInput
from trainium_support.domain.outcomes import Outcome, sentences
from trainium_support.service.answers import Checklist
from trainium_support.service.folders import OwnLookup
from trainium_support.service.schemas.fleet import HEADINGS, INVENTED, Fleet, Terms
from trainium_support.service.schemas.plans import MemoryPlan
from trainium_support.settings import Settings


def run(settings: Settings, options: argparse.Namespace) -> int:
    if not (options.operands or options.file):
        raise BadInput("Give a MODEL, such as Qwen/Qwen3-8B, or a list of models with --file LIST.")
    of_a_fleet = options.file, options.column, options.instance, options.price, options.output, options.operands[1:]
    return _fleet(settings, options) if any(of_a_fleet) else _one(settings, options)


def _one(settings: Settings, options: argparse.Namespace) -> int:
    state, outcome = shared.one_outcome(settings, options, options.operands[0], plan=True)
    plan = MemoryPlan.of(state, outcome)
    if options.json:
        console.show_json(plan.model_dump(mode="json") | (shared.NO_RESULTS if state.loaded is None else {}))
    else:
        console.show(*console.blocks(picture(plan), console.paragraphs(*plan.notes), _runs(settings, options, outcome)))
    return ALL_PASS if plan.deploy else NOT_ALL_PASS


def _runs(settings: Settings, options: argparse.Namespace, outcome: Outcome) -> list[str]:
    """That it fits does not say that it runs."""
    row = outcome.row
    if row.chip or not (stacks := row.estimator.catalog.stacks).all:
        return []
    label = "" if row.was_tested else f" {shared.ESTIMATE}"
    said = console.paragraphs(f"Does it run? {sentences.headline(outcome)}.{label}")
    return [*said, *check_one.next_step(outcome, Advice(settings, options, stacks, row.stack))]


def _fleet(settings: Settings, options: argparse.Namespace) -> int:
    choice, workload = shared.stack_choice(options), shared.workload(options)
    given, lists = list(map(shared.model_name, options.operands)), shared.read_lists(options.file, options.column)
    write = fleet_files.writer_for(options.output, force=options.force) if options.output else None
    started = time.monotonic()
    store = shared.open_store(settings, with_hub_facts=True)
    state = store.state
    terms = Terms.parse(state.require().catalog.stacks, choice, options.instance or "", options.price)
    wanted = shared.models_in(state, lists, given, options.column, with_folders=True)
    folders, bad = shared.read_folders(wanted.ids)
    report = Checklist(state, terms.stack, wanted, workload, with_plans=True, bad_folders=bad, every_row=True)
    fleet = Fleet.of(shared.checked(OwnLookup(store, folders), report, started), terms)
    if write:
        write(fleet)
        console.say(f"note: The plan is in {options.output} too.")
    if options.json:
        console.show_json(fleet.model_dump(mode="json"))
    else:
        table = console.table([[heading.upper() for heading in HEADINGS], *(each.cells for each in fleet.models)])
        notes = [note for note in fleet.notes if note != INVENTED]  # opening the sample has said that
        console.show(*console.blocks(console.paragraphs(fleet.headline), table, console.paragraphs(*notes)))
    if wanted.unread or bad:
        return CANNOT_TELL
    return ALL_PASS if fleet.all_placed else NOT_ALL_PASS
