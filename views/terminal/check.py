"""`check`: whether every listed model has a recorded pass."""

import argparse
import shlex
import time
from dataclasses import replace

from domain import limits
from domain.dataset import Stack, StackChoice
from domain.errors import BadInput, NotLoaded
from domain.estimates.plan import NOT_MODELLED
from domain.readers import Match, environment
from domain.words import join_words, some
from service.answers import Answer, Checklist, reports
from service.answers.list_report import Checked
from service.answers.plan_report import PENDING
from service.folders import OwnLookup, own_models
from settings import Settings
from views.terminal import ALL_PASS, CANNOT_TELL, NOT_ALL_PASS, console, shared

HELP = "check models against a stack"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 if every model has a recorded PASS, 1 if not, and 2 if it could not tell. "
        "With --context or --batch, every model must be known to fit too."
    )
    parser.add_argument("operands", nargs="*", metavar="MODEL", help="a model id, a URL, or a folder such as ./name")
    shared.add_list_options(parser, "a list of models")
    parser.add_argument("--accept", choices=["likely"], help="exit 0 for a likely estimate too, though it is no test")
    parser.add_argument("--env", metavar="FILE", help="use the tested stack nearest to this output of pip list")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    shared.add_workload_options(parser)
    shared.add_stack_options(parser)


def run(settings: Settings, options: argparse.Namespace) -> int:
    choice, workload = shared.stack_choice(options), shared.workload(options)
    has_models = bool(options.operands or options.file)
    if not has_models and options.env is None:
        raise BadInput("Give a MODEL or --file LIST.")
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
        raise BadInput("Nothing was checked. Give a MODEL or --file LIST.")
    wanted = shared.models_in(state, lists, given, options.column, with_folders=True)
    reading = time.monotonic()
    folders, bad_folders = shared.read_folders(wanted.ids)
    started += time.monotonic() - reading  # a slow disk must not use up the time for the Hub
    report = shared.checked(OwnLookup(store, folders), state, wanted, choice, started, workload, bad_folders)
    accepted = not (report.unaccepted or report.wanted.unread) and bool(options.accept or report.all_pass)

    newer = _about_newer(report)
    if options.json:
        hints = {model.hint for model in report.models if model.hint and not state.is_sample}
        for line in (*hints, *newer):
            console.say(f"note: {line}")
        console.show_json(reports.check_summary(report, match) | ({"accepted": accepted} if options.accept else {}))
    else:
        console.show(*([*_about(match), ""] if match else []), *_table(report), *newer)
        console.show(*_acceptance(report, asked=bool(options.accept)))
    if report.wanted.unread or bad_folders:
        return CANNOT_TELL
    return ALL_PASS if accepted else NOT_ALL_PASS


def _acceptance(report: Checklist, *, asked: bool) -> list[str]:
    stopped, likely = report.unaccepted, len(report.models) - report.passed
    if report.wanted.unread:
        return ["Not accepted, because part of the list could not be read."] * asked
    if stopped:
        waiting = [answer.row.model.id for answer in report.answers if answer.pending and answer.row.estimate]
        why = f" The Hub has not yet answered about {some(waiting)}, so try again." if waiting else ""
        return [f"Not accepted: {some(stopped)}.{why}"] * asked
    if asked:
        return [f"Accepted, {likely} of them on an estimate and not a test result." if likely else "Accepted."]
    return ["To exit 0 on a likely estimate, add --accept likely."] * bool(likely)


def _without_results(given: list[str], lists: list[str], options: argparse.Namespace, problem: str) -> None:
    """Four of the five checks need only the folder."""
    folders, bad_folders = shared.read_folders(given)
    if not (folders or bad_folders):
        return
    others = [name for name in given if name not in folders | bad_folders] + [f"the list {name}" for name in lists]
    workload = shared.workload(options)
    report = own_models.without_results(list(folders.values()), shared.stack_choice(options))
    planned = [Checked.of(replace(answer, workload=workload)) for answer in report.answers]
    planned += [Checked(name, None, fault, unreadable=True) for name, fault in bad_folders.items()]
    report = replace(report, models=planned, workload=workload)
    notes = [f"With no results, the checks are for {report.stack.library_label} on {report.stack.target}."]
    notes += [f"Not checked: {join_words(others)}."] if others else []
    if options.json:
        summary = reports.check_summary(report)
        summary |= {"accepted": False} if options.accept else {}
        unknown = {"largest_instance": None, "stacks": [], "notes": notes, "problems": [problem]}
        for model in summary["models"]:
            if model.get("plan"):
                model["plan"] |= shared.NO_RESULTS
        console.show_json(summary | shared.NO_RESULTS | unknown)
    elif folders:
        console.show(*notes, "", *(line for answer in report.answers for line in _estimate(answer)), *_plans(report))


def _package_list(options: argparse.Namespace, choice: StackChoice) -> bytes | None:
    if options.env is None:
        return None
    if named := [f"--{part.replace('_', '-')}" for part, value in vars(choice).items() if value]:
        raise BadInput(f"--env and {named[0]} both choose the stack; give one.")
    if options.env == "-" and "-" in (options.file or []):
        raise BadInput("--env and --file cannot both read standard input. Save one of them as a file.")
    return console.read_file(options.env, limits.LIST_BYTES, "listing")


def _about(match: Match, *, on_stderr: bool = False) -> list[str]:
    rows = [("PACKAGE", "YOURS", "TESTED"), *match.differences] if match.differences else []
    return [match.sentence, *console.table(rows, on_stderr=on_stderr)]


def _table(report: Checklist) -> list[str]:
    rows, below = [["MODEL", "RESULT", "CORES", "INSTANCE", "NOTE"]], []
    for checked in report.models:
        model, answer, note = checked.as_dict(), checked.answer, checked.note or ""
        verdict = model["estimate_verdict"]
        if answer and verdict and not answer.hub_problem and (answer.folder or len(report.models) == 1):
            below += _estimate(answer)
            note = "See below."
        result = f"{model['result']} (estimate: {verdict})" if verdict else model["result"]
        if answer and answer.merged:
            result = f"{model['result']} (estimate, once merged: {answer.merged.verdict})"
        elif model["own_run"]:
            result += " (your own run)"
        about = "~" if verdict or report.workload else ""
        cores, instance = model["cores"] or model["estimate_cores"], model["instance"]
        if report.workload:
            cores = checked.plan and checked.plan.cores
        sizes = [f"{about}{value}" if value else "-" for value in (cores, instance)]
        rows.append([model["model_id"], result, *sizes, note])
    own = f", with {report.own_passes} from your own runs" if report.own_passes else ""
    lines = [f"Stack: {report.stack.id}", "", *console.table(rows), "", *below, *_plans(report)]
    lines += [f"Recorded passes: {report.passed} of {len(report.models)}{_doubts(report, report.stack)}{own}."]
    if report.workload:
        lines += [f"Estimated to fit: {len(report.models) - len(report.unfit)} of {len(report.models)}."]
    elif report.passed:
        lines += [shared.SHORT_PROMPT]
    return [*lines, report.need_sentence, *_better_stack(report), *_serving(report)]


def _estimate(answer: Answer) -> list[str]:
    """As in the panel: the headline, the reasons and the five checks."""
    title = f"{answer.row.model.id}: {answer.headline}. {shared.estimate_label(answer)}"
    excluded = [answer.record_sentence] if answer.row.recorded else []
    return [title, *excluded, *answer.reasons, *(lead.text for lead in answer.leads), *shared.checks_table(answer), ""]


def _plans(report: Checklist) -> list[str]:
    if report.workload is None:
        return []
    lines = [f"The cores and instances for {report.workload.label} are estimates, not test results."]
    for checked in report.models:
        if checked.plan and checked.answer:
            notes = [note for note in checked.plan.notes if note != NOT_MODELLED] + [PENDING] * checked.answer.pending
            lines.append(" ".join([f"{checked.model_id}: {checked.plan.headline}", *notes]))
        elif checked.plan_fault:
            lines.append(checked.plan_fault)
    return [*lines, NOT_MODELLED, "For one model's figures, run trainium-support plan with the same options.", ""]


def _serving(report: Checklist) -> list[str]:
    served = ((answer.row.model.id, answer.serving) for answer in report.answers)
    return [f"{model_id}: {serving.sentence} {serving.url}" for model_id, serving in served if serving]


def _doubts(report: Checklist, stack: Stack) -> str:
    names = report.in_doubt(stack)
    return f" (in doubt: {join_words(names)})" if names else ""


def _better_stack(report: Checklist) -> list[str]:
    best = report.scores[0]
    if best.passed > report.passed:
        return [f"More of them pass on {best.stack.id}: {best.passed}{_doubts(report, best.stack)}."]
    clean = best.passed - len(report.in_doubt(best.stack))
    if clean > report.passed - len(report.in_doubt(report.stack)):
        return [f"More of them pass with no doubt on {best.stack.id}: {clean}."]
    return []


def _about_newer(report: Checklist) -> list[str]:
    newer = reports.newer_stack(report.state.require().catalog, report.stack)
    if newer is None:
        return []
    passed = next(score.passed for score in report.scores if score.stack == newer)
    passes = f"{passed} of {len(report.models)}{_doubts(report, newer)}"
    return [
        f"There is a newer sweep, {newer.id}, with recorded passes for {passes}.",
        f"To see what changed: {shlex.join(['trainium-support', 'compare', report.stack.id, newer.id])}",
    ]
