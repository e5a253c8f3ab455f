"""`compare`: whether an upgrade breaks a model."""

import argparse
import shlex
import time
from typing import Any

from domain.browse.status import dataset_says
from domain.dataset import StackChoice
from domain.dataset.results import UNTESTED, Run
from domain.errors import BadInput
from domain.reports import changes
from domain.reports.changes import Change, Comparison
from domain.words import plural
from service.answers import Checklist, reports
from service.folders import OwnLookup
from settings import Settings
from views.terminal import ALL_PASS, CANNOT_TELL, NOT_ALL_PASS, console, shared

HELP = "list what broke and was fixed between two stacks"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 1 if a model broke, 0 if none did, and 2 if it could not tell."
    parser.add_argument(
        "operands",
        nargs="*",
        metavar="FROM [TO]",
        help="each a stack id, compiler version or SDK number; by default the newest stack and the one before it",
    )
    shared.add_list_options(parser, "only these models")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    shared.add_stack_options(parser)


def run(settings: Settings, options: argparse.Namespace) -> int:
    if len(options.operands) > 2:
        raise BadInput("Give at most two stacks, FROM and TO. Models go in --file LIST.")
    choice, lists = shared.stack_choice(options), shared.read_lists(options.file, options.column)
    started = time.monotonic()
    store = shared.open_store(settings, with_hub_facts=True)  # the facts tell which models were renamed
    state = store.state
    catalog = state.require().catalog
    source, destination = [*options.operands, "", ""][:2]
    comparison = reports.comparison(catalog, *reports.stacks_to_compare(catalog, source, destination, choice))
    gaps: dict[str, list[Any]] = {}
    if lists:
        wanted = shared.models_in(state, lists, [], options.column, with_folders=True)
        folders, bad = shared.read_folders(wanted.ids)
        pair, lookup = (comparison.source, comparison.destination), OwnLookup(store, folders)
        report = shared.checked(lookup, state, wanted, StackChoice(*pair[1]), started, None, bad)
        models = sorted((answer.row.model for answer in report.answers), key=lambda model: -(model.downloads or 0))
        comparison = changes.compare(catalog, *pair, models)
        gaps = _warn_of_gaps(report, comparison)

    if options.json:
        from views.json_api.schemas import StackChanges  # only JSON needs pydantic

        console.show_json(StackChanges.of(state, comparison).model_dump(mode="json") | gaps)
    else:
        console.show(*_table(comparison, with_all=bool(lists)))
    if gaps.get("unreadable"):
        return CANNOT_TELL
    return NOT_ALL_PASS if comparison.broken else CANNOT_TELL if gaps.get("unknown") else ALL_PASS


def _warn_of_gaps(report: Checklist, comparison: Comparison) -> dict[str, list[Any]]:
    """Names the listed ids that may be misspelt, and the models that were not run on both stacks."""
    unknown, unproven = [], []
    pair = comparison.source, comparison.destination
    for checked in report.models:
        if checked.answer is None or checked.answer.hub_problem:
            unknown.append(checked.model_id)
            console.say(f"error: {checked.model_id} was not compared. {checked.note}")
        elif absent := [stack.id for stack in pair if not checked.answer.row.model.run_on(stack)]:
            unproven.append(checked.model_id)
            where = "either stack" if len(absent) == 2 else absent[0]
            console.say(f"warning: {checked.model_id} was not compared, because it was not run on {where}.")
    return {"unknown": unknown, "not_compared": unproven, "unreadable": report.summary()["unreadable"]}


def _table(comparison: Comparison, *, with_all: bool) -> list[str]:
    """A whole sweep adds and drops too many models to list."""
    groups = {"broke": comparison.broken, "fixed": comparison.fixed}
    if with_all:
        groups |= {"dropped": comparison.dropped, "added": comparison.added, "same": comparison.unchanged}
    pair = comparison.source, comparison.destination
    rows = [
        [change.model.id, name, _result(change.before), _result(change.after), _cause(change)]
        for name, group in groups.items()
        for change in group
    ]
    lines = [*_caution(comparison), f"From: {pair[0].id}", f"To:   {pair[1].id}", ""]
    if rows:
        lines += [*console.table([["MODEL", "CHANGE", "BEFORE", "AFTER", "CAUSE"], *rows]), ""]
    counts = f"Broke: {len(comparison.broken)}. Fixed: {len(comparison.fixed)}."
    lines.append(f"{plural(comparison.run_on_both, 'model')} ran on both. {counts}")
    lines.append(f"Run only on the first: {len(comparison.dropped)}. Only on the second: {len(comparison.added)}.")
    if pair[0] == pair[1]:
        lines.append("These are the same stack, so nothing can differ.")
    return lines


def _caution(comparison: Comparison) -> list[str]:
    if comparison.caution is None:
        return []
    if pair := comparison.compiler_alone:
        command = shlex.join(["trainium-support", "compare", pair[0].id, pair[1].id])
        return [comparison.caution, f"To hold the library at {pair[0].library_label}, run:", f"    {command}", ""]
    return [comparison.caution, "No version of the library was tested with both compilers.", ""]


def _result(run: Run | None) -> str:
    if run and run.own:
        return f"{run.result} ({'; '.join(filter(None, ['own run', dataset_says(run)]))})"
    return run.result if run else UNTESTED


def _cause(change: Change) -> str:
    failure = change.failure if all(run and run.ran for run in (change.before, change.after)) else None
    return f"{failure.kind.label}: {failure.cause}" if failure else change.cause or ""
