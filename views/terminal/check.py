"""`check`: whether every listed model has a recorded pass."""

import argparse
import shlex
import time

from domain import environment, ids, limits
from domain.environment import Match
from domain.errors import BadInput
from domain.stacks import StackChoice
from service import reports
from service.checklist import Checklist
from settings import Settings
from views.terminal import ALL_PASS, CANNOT_TELL, NOT_ALL_PASS, console, shared

HELP = "check models against a stack"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if every model has a recorded PASS, 1 if not, and 2 if it could not tell."
    parser.add_argument("operands", nargs="*", metavar="MODEL", help="a model id or URL")
    parser.add_argument("--file", metavar="LIST", action="append", help="a list of models; - is standard input")
    parser.add_argument("--env", metavar="FILE", help="use the tested stack nearest to this output of pip list")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    shared.add_stack_options(parser)


def run(settings: Settings, options: argparse.Namespace) -> int:
    choice = shared.stack_choice(options)
    has_models = bool(options.operands or options.file)
    if not has_models and options.env is None:
        raise BadInput("Give a MODEL or --file LIST.")
    given = [_model_id(text) for text in options.operands]
    listing = _listing(options, choice)
    lists = shared.read_lists(options.file)

    started = time.monotonic()
    store = shared.open_store(settings, with_hub_facts=has_models)
    match = None if listing is None else environment.match(listing, store.state.require().catalog)
    if match:
        choice = StackChoice(*match.stack)
        for line in _about(match) if options.json or not has_models else []:
            console.say(line)
    if not has_models:
        raise BadInput("Nothing was checked. Give a MODEL or --file LIST.")
    report = shared.checked(store, shared.models_in(store.state, lists, given), choice, started)

    newer = _about_newer(report)
    if options.json:
        for line in newer:
            console.say(f"note: {line}")
        console.show_json(reports.check_summary(report, match))
    else:
        console.show(*([*_about(match), ""] if match else []), *_table(report), *newer)
    return CANNOT_TELL if report.wanted.unread else ALL_PASS if report.all_pass else NOT_ALL_PASS


def _model_id(text: str) -> str:
    if (model_id := ids.parse(text)) is None:
        raise BadInput(f"“{text}” is not a model id. Give owner/name, or the model's URL.")
    return model_id


def _listing(options: argparse.Namespace, choice: StackChoice) -> bytes | None:
    if options.env is None:
        return None
    if named := [f"--{part.replace('_', '-')}" for part, value in vars(choice).items() if value]:
        raise BadInput(f"--env and {named[0]} both choose the stack; give one.")
    if options.env == "-" and "-" in (options.file or []):
        raise BadInput("--env and --file cannot both read standard input. Save one of them as a file.")
    return console.read_file(options.env, limits.LIST_BYTES, "listing")


def _about(match: Match) -> list[str]:
    differences = console.table([("PACKAGE", "YOURS", "TESTED"), *match.differences]) if match.differences else []
    return [match.sentence, *differences]


def _table(report: Checklist) -> list[str]:
    rows = [["MODEL", "RESULT", "CORES", "INSTANCE", "NOTE"]]
    for model in (model.as_dict() for model in report.models):
        verdict = model["estimate_verdict"]
        result = f"{model['result']} (estimate: {verdict})" if verdict else model["result"]
        about = "~" if verdict else ""
        cores, instance = model["cores"] or model["estimate_cores"], model["instance"]
        sizes = [f"{about}{value}" if value else "-" for value in (cores, instance)]
        rows.append([model["model_id"], result, *sizes, model["note"] or ""])
    lines = [f"Stack: {report.stack.id}", "", *console.table(rows), ""]
    lines += [f"Recorded passes: {report.passed} of {len(report.models)}.", report.need_sentence]
    if (best := report.scores[0]).passed > report.passed:
        lines.append(f"More of them pass on {best.stack.id}: {best.passed}.")
    return lines


def _about_newer(report: Checklist) -> list[str]:
    newer = reports.newer_stack(report.state.require().catalog, report.stack)
    if newer is None:
        return []
    passed = next(score.passed for score in report.scores if score.stack == newer)
    return [
        f"There is a newer sweep, {newer.id}, with recorded passes for {passed} of {len(report.models)}.",
        f"To see what changed: {shlex.join(['trainium-support', 'compare', report.stack.id, newer.id])}",
    ]
