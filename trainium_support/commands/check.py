"""`check`: whether every listed model passed its test."""

import argparse
import time
from dataclasses import astuple

from trainium_support.commands import ALL_PASS, CANNOT_TELL, NOT_ALL_PASS, check_list, check_one, console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain import limits
from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.errors import BadInput, NotLoaded
from trainium_support.domain.outcomes import Trust
from trainium_support.domain.readers import Match, environment
from trainium_support.domain.words import join_words, plural, some
from trainium_support.service.answers import Checklist, reports
from trainium_support.service.answers.list_report import Checked
from trainium_support.service.folders import OwnLookup, own_models
from trainium_support.service.schemas.posts import CheckReport
from trainium_support.settings import Settings

_LESSER: dict[Trust, str] = {"likely": "a likely estimate", "doubt": "a pass in doubt"}
_NO_MODEL = "Give a MODEL, such as Qwen/Qwen3-8B, or a list of models with --file LIST."


def run(settings: Settings, options: argparse.Namespace) -> int:
    choice, workload = shared.stack_choice(options), shared.workload(options)
    has_models = bool(options.operands or options.file)
    if not has_models and options.env is None:
        raise BadInput(_NO_MODEL)
    given = list(map(shared.model_name, options.operands))
    packages = _package_list(options, choice)
    lists = shared.read_lists(options.file, options.column)

    started = time.monotonic()
    try:
        store = shared.open_store(settings, with_hub_facts=has_models)
    except NotLoaded as error:
        _without_results(given, list(lists), options, str(error))
        raise
    state = store.state
    match = None if packages is None else environment.match(packages, state.require().catalog)
    if match:
        choice = StackChoice(*match.stack)
        if options.json or not has_models:
            console.say(*_about(match, on_stderr=True))
    if not has_models:
        raise BadInput(f"Nothing was checked. {_NO_MODEL}")
    wanted = shared.models_in(state, lists, given, options.column, with_folders=True)
    reading = time.monotonic()
    folders, bad_folders = shared.read_folders(wanted.ids)
    started += time.monotonic() - reading  # a slow disk must not use up the time for the Hub
    stack, with_plans = state.require().catalog.stacks.choose(choice), bool(options.context or options.batch)
    report = Checklist(state, stack, wanted, workload, with_plans, bad_folders)
    shared.checked(OwnLookup(store, folders), report, started)
    accepted = not (report.unaccepted(options.accept) or wanted.unread)

    advice = Advice(settings, options, state.require().catalog.stacks, report.stack)
    newer = _about_newer(report, advice)
    if options.json:
        for hint in {model.hint for model in report.models if model.hint and not state.is_sample}:
            console.say(f"note: {hint}")
        if newer:
            console.say(f"note: {newer[0]}", *newer[1:])
        summary = CheckReport.of(report).as_json() | ({"environment": match.model_dump(mode="json")} if match else {})
        console.show_json(summary | ({"accepted": accepted} if options.accept else {}))
    else:
        is_one = len(report.models) == 1 and not wanted.has_workloads
        answer = (check_one if is_one else check_list).report(report, advice)
        upgrade = [*console.paragraphs(*newer[:1]), *newer[1:]]
        gate = console.paragraphs(*_gate(report, options.accept))
        console.show(*console.blocks(_about(match) if match else [], answer, upgrade, gate))
    if report.wanted.unread or bad_folders:
        return CANNOT_TELL
    return ALL_PASS if accepted else NOT_ALL_PASS


def _gate(report: Checklist, also: list[Trust]) -> list[str]:
    """What the exit code rests on, where the answer does not show that by itself."""
    stopped = report.unaccepted(also)
    if report.wanted.unread:
        return ["Not accepted, because part of the list could not be read."] if also else []
    if not stopped:
        counts = [
            f"{plural(count, 'model')} with {_LESSER[trust]}" for trust in _LESSER if (count := report.count(trust))
        ]
        return [f"Accepted, counting {join_words(counts)}." if counts else "Accepted."] if also else []
    lines = [f"Not accepted: {some(stopped)}."] if also else []
    if also and (
        waiting := sorted({each.row.model.id for each in report.outcomes if each.pending and each.row.estimate})
    ):
        lines.append(f"The Hub has not yet answered about {some(waiting)}, so try again.")
    if not report.unaccepted(_LESSER):
        lacking = [trust for trust in _LESSER if report.count(trust) and trust not in also]
        what, flags = (
            join_words([_LESSER[trust] for trust in lacking]),
            " ".join(f"--accept {each}" for each in lacking),
        )
        lines.append(f"The exit code is 1, because only a clean pass counts. To count {what} too, add `{flags}`.")
    return lines


def _without_results(given: list[str], lists: list[str], options: argparse.Namespace, problem: str) -> None:
    """Four of the five checks need only the folder."""
    folders, bad_folders = shared.read_folders(given)
    if not (folders or bad_folders):
        return
    others = [name for name in given if name not in folders | bad_folders] + [f"the list {name}" for name in lists]
    choice, workload = shared.stack_choice(options), shared.workload(options)
    report = own_models.without_results(list(folders.values()), choice, workload)
    report.models += [
        Checked(name, None, fault, unreadable=True, workload=workload) for name, fault in bad_folders.items()
    ]
    report.with_plans = bool(options.context or options.batch)
    notes = [f"No test results could be loaded, so this is for {report.stack.library_label} on {report.stack.target}."]
    notes += [f"Without them, {join_words(others)} could not be checked."] if others else []
    if options.json:
        summary = CheckReport.of(report).as_json()
        summary |= {"accepted": False} if options.accept else {}
        unknown = {"largest_instance": None, "stacks": [], "notes": notes, "problems": [problem]}
        for model in summary["models"]:
            if model.get("plan"):
                model["plan"] |= shared.NO_RESULTS
        console.show_json(summary | shared.NO_RESULTS | unknown)
    elif folders:
        blocks = [console.paragraphs(*notes)]
        for outcome in report.outcomes:
            blocks += [check_one.verdict(outcome), check_one.fit(outcome), check_one.evidence(outcome)]
        console.show(*console.blocks(*blocks))


def _package_list(options: argparse.Namespace, choice: StackChoice) -> bytes | None:
    if options.env is None:
        return None
    if named := [shared.flag_of(part) for part, value in vars(choice).items() if value]:
        raise BadInput(f"--env and {named[0]} both choose the versions. Give only one of them.")
    if options.env == "-" and "-" in (options.file or []):
        raise BadInput("--env and --file cannot both read standard input. Save one of them as a file.")
    return console.read_file(options.env, limits.LIST_BYTES, "listing")


def _about(match: Match, *, on_stderr: bool = False) -> list[str]:
    rows = [("PACKAGE", "YOURS", "TESTED"), *map(astuple, match.differences)] if match.differences else []
    return [*console.paragraphs(match.note), *console.table(rows, on_stderr=on_stderr)]


def _about_newer(report: Checklist, advice: Advice) -> list[str]:
    """A sentence and a command, which looks forward from the user's versions."""
    newer = reports.newer_stack(report.state.require().catalog, report.stack)
    if newer is None:
        return []
    text = f"There are newer test results. With {advice.stacks.label(newer)}, {report.tally(newer)}."
    command = advice.command("compare", report.stack.id, newer.id, *([] if advice.options.operands else advice.lists))
    return [f"{text} To see what an upgrade changes:", f"    {command}"]
