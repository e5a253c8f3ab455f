"""`compare`: whether an upgrade breaks a model."""

import argparse
import time
from typing import Any

from trainium_support.commands import ALL_PASS, CANNOT_TELL, NOT_ALL_PASS, console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.dataset import Stack
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list import Asked
from trainium_support.domain.reports.changes import Change, Comparison
from trainium_support.domain.words import plural
from trainium_support.service.answers import Checklist, reports
from trainium_support.service.folders import OwnLookup
from trainium_support.service.schemas.models import StackChanges
from trainium_support.settings import Settings


def run(settings: Settings, options: argparse.Namespace) -> int:
    if len(options.operands) > 2:
        raise BadInput(
            "Give at most two sets of versions, FROM and TO. To name models, put them in a file and add --file LIST."
        )
    choice, lists = shared.stack_choice(options), shared.read_lists(options.file, options.column)
    started = time.monotonic()
    store = shared.open_store(settings, with_hub_facts=True)  # the facts tell which models were renamed
    state = store.state
    catalog = state.require().catalog
    first, second = [*options.operands, "", ""][:2]
    source, to = reports.stacks_asked_for(catalog, first, second, choice)
    models = None
    gaps: dict[str, list[Any]] = {}
    if lists:
        wanted = shared.models_in(state, lists, [], options.column, with_folders=True)
        if wanted.has_workloads:
            console.say("note: The list's context, batch and replicas are not used: this compares test results only.")
            wanted.rows = [Asked(name) for name in wanted.ids]
        folders, bad = shared.read_folders(wanted.ids)
        report = shared.checked(OwnLookup(store, folders), Checklist(state, to, wanted, bad_folders=bad), started)
        models = sorted((row.model for row in report.rows), key=lambda model: -(model.downloads or 0))
        gaps = _warn_of_gaps(report, source, to)
    comparison = Comparison(catalog, source, to, models)

    if options.json:
        console.show_json(StackChanges.of(state, comparison).model_dump(mode="json") | gaps)
    else:
        advice = Advice(settings, options, catalog.stacks, to)
        if not options.operands and (newer := reports.newer_stack(catalog, to)):
            looking_back = (
                "This looks back: it shows what changed on the way to the versions that you chose. "
                "To look forward, at what an upgrade from them would change, run:"
            )
            console.show(*console.paragraphs(looking_back), f"    {_again(advice, to, newer)}", "")
        console.show(*_table(comparison, advice, with_all=bool(lists)))
    if gaps.get("unreadable"):
        return CANNOT_TELL
    if comparison.broken or comparison.newly_in_doubt:
        return NOT_ALL_PASS
    if source == to or not comparison.run_on_both:
        console.say("error: Nothing was compared. Choose two sets of versions that the models were both tested with.")
        return CANNOT_TELL
    return CANNOT_TELL if gaps.get("unknown") else ALL_PASS


def _warn_of_gaps(report: Checklist, *pair: Stack) -> dict[str, list[Any]]:
    """Names the listed ids that may be misspelt, and the models that were not run on both stacks."""
    unknown, unproven, stacks = [], [], report.state.require().catalog.stacks
    for checked in report.models:
        if checked.outcome is None or checked.outcome.hub_problem:
            unknown.append(checked.model_id)
            console.say(f"error: {checked.model_id} was not compared. {checked.note}")
        elif absent := [stacks.label(stack) for stack in pair if not checked.outcome.row.model.run_on(stack)]:
            unproven.append(checked.model_id)
            where = "either set of versions" if len(absent) == 2 else absent[0]
            console.say(f"warning: {checked.model_id} was not compared, because it was not tested with {where}.")
    unread = [{"line": entry.line, "text": entry.text} for entry in report.wanted.unread]
    return {"unknown": unknown, "not_compared": unproven, "unreadable": unread}


def _table(comparison: Comparison, advice: Advice, *, with_all: bool) -> list[str]:
    """Without a list, too many models are added and dropped to name them all."""
    groups = {"broke": comparison.broken, "in doubt": comparison.newly_in_doubt, "fixed": comparison.fixed}
    if with_all:
        same = [change for change in comparison.unchanged if change not in groups["in doubt"]]
        groups |= {"dropped": comparison.dropped, "added": comparison.added, "none": same}
    rows = [
        [change.model.id, name, *map(shared.result_word, (change.before, change.after)), _cause(change)]
        for name, group in groups.items()
        for change in group
    ]
    old, new = map(advice.stacks.label, comparison.pair)
    is_same = comparison.source == comparison.destination
    summary = ["These are the same versions, so nothing can differ." if is_same else f"{comparison.headline}."]
    for side, only in (("first", comparison.dropped), ("second", comparison.added)):
        if only:
            verb = "was" if len(only) == 1 else "were"
            summary.append(f"{plural(len(only), 'model')} {verb} tested only with the {side} set.")
    table = console.table([["MODEL", "CHANGE", "BEFORE", "AFTER", "CAUSE"], *rows]) if rows else []
    stay = f"Next: if you use a model that broke, stay with {old}."
    last = console.paragraphs(stay) if comparison.broken else []
    return console.blocks(
        [f"From: {old}", f"To:   {new}"], console.paragraphs(*summary), table, _caution(comparison, advice), last
    )


def _caution(comparison: Comparison, advice: Advice) -> list[str]:
    if comparison.caution is None:
        return []
    if pair := comparison.compiler_alone:
        text = f"{comparison.caution} To compare only the compilers, with {pair[0].library_label} on both sides:"
        return [*console.paragraphs(text), f"    {_again(advice, *pair)}"]
    return console.paragraphs(f"{comparison.caution} No version of the library was tested with both compilers.")


def _again(advice: Advice, source: Stack, destination: Stack) -> str:
    return advice.command("compare", source.id, destination.id, *advice.lists)


def _cause(change: Change) -> str:
    failure = change.failure if len(change.runs) == 2 else None
    cause = f"{failure.kind.label}: {failure.cause}" if failure else change.cause or ""
    return f"{change.own_remark} The published test: {cause}" if change.own_remark else cause
