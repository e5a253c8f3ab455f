"""`script`: write the best script for a model, and print the other steps."""

import argparse
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trainium_support.commands import ALL_PASS, NOT_ALL_PASS, check_one, console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.errors import BadInput, NotFound, NotLoaded
from trainium_support.domain.readers import ModelList
from trainium_support.domain.recipes import Offer
from trainium_support.domain.recipes.machine import Step
from trainium_support.domain.recipes.recipe import ScriptKind
from trainium_support.service.answers import Answer
from trainium_support.service.answers.plan_report import PENDING
from trainium_support.service.folders import OwnLookup
from trainium_support.settings import Settings

_KINDS: dict[ScriptKind, str] = {
    "recorded": "the script that the test ran",
    "adapted": "a script adapted from a similar model's",
    "starter": "the starter script",
}


def run(settings: Settings, options: argparse.Namespace) -> int:
    answer = _answer(settings, options)
    advice = Advice(settings, options, answer.row.estimator.catalog.stacks, answer.row.stack)
    try:
        offer = answer.offer
        if options.starter or offer is None or not offer.recipe.script:
            offer = answer.starter()
    except NotFound as refusal:
        estimate = answer.row.estimate  # the refusal quotes a check, which may be the one that decided this
        is_quoted = estimate and estimate.deciding == [(estimate.objection or estimate.check("sharding")).name]
        about = _about(answer, advice, with_reason=not is_quoted)
        checks = shared.checks_table(answer, on_stderr=True, after_reasons=True)
        console.say(f"error: Nothing was written. {refusal}", *_plan_notes(answer), "", *about, *checks)
        return NOT_ALL_PASS

    recipe, content = offer.recipe, (offer.recipe.script or "").encode()
    if options.output == "-":
        console.show_bytes(content)
        done = "Printed"
    else:
        recipe = replace(recipe, file=options.output)
        is_new = _save(options.output, content, force=options.force)
        done = f"Wrote {recipe.file}:" if is_new else f"{recipe.file} already holds"
    has_failed = bool(answer.row.run and answer.row.run.failed)
    failing = ", which reproduces the failure" if has_failed and recipe.kind == "recorded" else ""
    written = f"{done} {_KINDS[recipe.kind]}{failing}."
    tell = console.say if options.output == "-" else console.show
    remarks = console.paragraphs(written, *_remarks(answer, offer))
    tell(*_about(answer, advice), "", *remarks, *_steps(answer, offer._replace(recipe=recipe), advice))
    return NOT_ALL_PASS if has_failed else ALL_PASS


def _answer(settings: Settings, options: argparse.Namespace) -> Answer:
    choice, workload = shared.stack_choice(options), shared.workload(options)
    names, folders = shared.read_operands([options.model])
    started = time.monotonic()
    store = shared.open_store(settings, with_hub_facts=True)
    report = shared.checked(OwnLookup(store, folders), store.state, ModelList(names), choice, started, workload)
    (checked,) = report.models
    if checked.answer is None:
        raise NotFound(checked.note)
    if checked.answer.hub_problem:
        raise NotLoaded(f"Nothing was written for {checked.model_id}. {checked.note}")
    if checked.plan_fault:
        raise BadInput(f"Nothing was written. {checked.plan_fault}")
    return checked.answer


def _save(name: str, content: bytes, *, force: bool) -> bool:
    """False if the file already holds it."""
    path = Path(name)
    if not name.isprintable():
        raise BadInput("The name after -o has a character that cannot be printed in a command. Choose a plainer one.")
    try:
        if name.endswith(("/", os.sep, "/.")) or path.is_dir():
            raise BadInput(f"“{name}” names a folder. Give -o a file, such as {path / 'run.py'}.")
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return False
        if path.is_symlink():  # a folder that someone else made could point it anywhere
            raise BadInput(f"{name} is a link to {path.readlink()}, so nothing was written. Give -o the file itself.")
        if path.exists() and not path.is_file():
            raise BadInput(f"{name} is not an ordinary file, so nothing was written. To print the script, give -o -.")
        if path.exists() and not force:
            raise BadInput(f"{name} already exists, and differs. Add --force to replace it, or give -o another name.")
    except OSError as error:
        raise BadInput(f"Cannot write {name}: {error.strerror}.") from None
    console.write_file(path, content)
    return True


def _about(answer: Answer, advice: Advice, *, with_reason: bool = True) -> list[str]:
    """As in the panel, the ways that work come before what went wrong."""
    row, invented = answer.row, "Invented sample. " if answer.state.is_invented else ""
    estimated = f" {shared.estimate_label(answer)}" if row.estimate else ""
    reasons = " ".join(answer.reasons[0 if with_reason else 1 :])
    leads = (advice.lead(lead, row.model.id) for lead in answer.leads)
    first = filter(None, [f"{invented}{row.model.id}: {answer.headline}.{estimated}", reasons, *leads])
    rest = [answer.record_sentence]
    if answer.pending:
        rest.append(PENDING)
    if row.run and row.run.passed and not answer.workload:  # a plan's notes say it too
        rest.append(shared.SHORT_PROMPT)
    serving = check_one.serving(None if answer.is_promising else answer.serving)
    return [*console.paragraphs(*first), *serving, *check_one.cause(answer), *console.paragraphs(*rest)]


def _plan_notes(answer: Answer) -> Sequence[str]:
    return answer.plan.notes if answer.workload else []


def _remarks(answer: Answer, offer: Offer) -> list[str]:
    lines = [answer.plan.headline + ("" if answer.row.estimate else f" {shared.ESTIMATE}")] if answer.workload else []
    lines += _plan_notes(answer)
    # What could still stop it, since the checks are not printed.
    if (estimate := answer.row.outlook) and not answer.encoder:
        doubts = [estimate.check("library"), *([estimate.check("sharding")] if answer.cores else [])]
        lines += [check.text for check in doubts if check.state == "unknown"]
    theirs = answer.row.run and not answer.row.run.own
    if theirs and answer.row.run and not answer.row.run.script:
        lines.append("The dataset has no script for its test, so that result is not this script's.")
    elif theirs and offer.recipe.kind == "starter":
        lines.append("The test used another script, so its result says nothing about this one.")
    if answer.folder and not answer.folder.isprintable():
        lines.append("The folder's path has a character that cannot be printed, so the steps show a space for it.")
    return lines


def _steps(answer: Answer, offer: Offer, advice: Advice) -> list[str]:
    recipe, starter, steps = offer.recipe, answer.rehearsal_for(offer), offer.recipe.steps
    if starter and (first := starter.rehearsal):
        again = advice.command("script", answer.row.model.id, "--starter", "-o", starter.file, versions=advice.stack)
        steps = [first if starter is recipe else first._replace(command=f"{again}\n{first.command}"), *steps]
    lines = ["", offer.title, *console.paragraphs(*filter(None, [offer.note, recipe.token_note]))]
    for number, step in enumerate(steps, 1):
        lines += _step(f"{number}. {step.title}", step)
    return lines + (_step(recipe.option.title, recipe.option) if recipe.option else [])


def _step(title: str, step: Step) -> list[str]:
    """A command has lines of its own, so that it can be copied."""
    command = [f"    {line}" for line in step.command.split("\n")] if step.command else []
    notes = console.paragraphs(*filter(None, [step.text, step.warning and f"Note: {step.warning}"]))
    links = [f"{label}: {address}" for label, address in step.links]
    return ["", title, *console.paragraphs(*filter(None, [step.brief])), *command, *notes, *links]
