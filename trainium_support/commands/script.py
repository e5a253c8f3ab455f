"""`script`: write the best script for a model, and print the other steps."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from trainium_support.commands import ALL_PASS, NOT_ALL_PASS, check_one, console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.errors import BadInput, NotFound, NotLoaded
from trainium_support.domain.outcomes import Outcome, Way, decide, sentences, steps
from trainium_support.domain.recipes import Recipe
from trainium_support.domain.recipes.machine import Step
from trainium_support.domain.recipes.recipe import ScriptKind
from trainium_support.settings import Settings

_KINDS: dict[ScriptKind, str] = {
    "recorded": "the script that the test ran",
    "adapted": "a script adapted from a similar model's",
    "starter": "the starter script",
}


def run(settings: Settings, options: argparse.Namespace) -> int:
    state, outcome = shared.one_outcome(settings, options, options.model)
    row = outcome.row
    if outcome.hub_problem:
        raise NotLoaded(f"Nothing was written for {row.model.id}. {outcome.hub_problem}")
    if row.sized_by == "plan" and row.plan.fault:
        raise BadInput(f"Nothing was written. {row.plan.fault}")
    advice = Advice(settings, options, row.estimator.catalog.stacks, row.stack)
    try:
        way = (options.measure and outcome.trial) or _way(outcome, starter=options.starter or options.measure)
    except NotFound as refusal:
        about = _about(outcome, advice, is_invented=state.is_invented, is_refused=True)
        checks = shared.checks_table(outcome, on_stderr=True, after_reasons=True)
        notes = row.plan.notes if row.sized_by == "plan" else []
        console.say(f"error: Nothing was written. {refusal}", *notes, "", *about, *checks)
        return NOT_ALL_PASS

    recipe = steps.recipe_of(way)
    content = (recipe.script or "").encode()
    if options.output == "-":
        console.show_bytes(content)
        done = "Printed"
    else:
        recipe = replace(recipe, file=options.output)
        is_new = _save(options.output, content, force=options.force)
        done = f"Wrote {recipe.file}:" if is_new else f"{recipe.file} already holds"
    failing = ", which reproduces the failure" if way.reproduces_failure else ""
    written = f"{done} {_KINDS[way.kind]}{failing}."
    if way.row.stack != row.stack:
        written += f" It and its steps are for {advice.stacks.label(way.row.stack)}, where this model does better."
    remarks = console.paragraphs(written, *_remarks(outcome, way))
    tell = console.say if options.output == "-" else console.show
    tell(*_about(outcome, advice, is_invented=state.is_invented), "", *remarks, *_steps(way, recipe, advice))
    return NOT_ALL_PASS if row.run and row.run.failed else ALL_PASS


def _way(outcome: Outcome, *, starter: bool) -> Way:
    """The panel's, but a test's own script is given as it ran, failed or not. Raises NotFound with the reason."""
    way = outcome.here if outcome.here and outcome.here.kind == "recorded" else outcome.way
    if way and way.has_script and not starter:
        return way
    better = decide(outcome.elsewhere.row).starter if outcome.elsewhere else None
    return better if isinstance(better, Way) else steps.starter_of(outcome)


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


def _about(outcome: Outcome, advice: Advice, *, is_invented: bool, is_refused: bool = False) -> list[str]:
    """As in the panel, the ways that work come before what went wrong."""
    row, reasons = outcome.row, sentences.reasons(outcome)
    quoted = outcome.starter.finding if is_refused and not isinstance(outcome.starter, Way) else None
    if quoted and row.estimate and row.estimate.deciding == [quoted.name]:  # the refusal has given this reason
        reasons = reasons[1:]
    title = f"{row.model.id}: {sentences.headline(outcome)}." + (f" {shared.ESTIMATE}" if row.estimate else "")
    leads = (advice.lead(lead, row.model.id) for lead in outcome.leads)
    first = filter(None, [f"Invented sample. {title}" if is_invented else title, " ".join(reasons), *leads])
    rest = [sentences.record(row), *([sentences.PENDING] if outcome.pending else []), *check_one.short_prompt(row)]
    serving = check_one.serving(outcome.serving if outcome.trust == "none" else None)
    return [*console.paragraphs(*first), *serving, *check_one.cause(row), *console.paragraphs(*rest)]


def _remarks(outcome: Outcome, way: Way) -> list[str]:
    row, lines = way.row, []
    if row.sized_by == "plan":
        lines += [
            row.plan.headline + ("" if outcome.row.estimate else f" {shared.ESTIMATE}"),
            *row.plan.notes,
            row.plan.counted,
        ]
    # What could still stop it, since the checks are not printed.
    if (estimate := row.outlook) and not outcome.untested_kind:
        doubts = [estimate.check("library"), *([estimate.check("sharding")] if estimate.cores else [])]
        lines += [check.text for check in doubts if check.state == "unknown"]
    if row.run and not row.run.own:
        if not row.run.script:
            lines.append("The dataset has no script for its test, so that result is not this script's.")
        elif way.kind == "starter":
            lines.append("The test used another script, so its result says nothing about this one.")
    if row.folder and not row.folder.path.isprintable():
        lines.append("The folder's path has a character that cannot be printed, so the steps show a space for it.")
    return lines


def _steps(way: Way, recipe: Recipe, advice: Advice) -> list[str]:
    starter, shown = steps.rehearsal_of(way, recipe), recipe.steps
    if starter and (first := starter.rehearsal):
        again = advice.command("script", way.row.model.id, "--starter", "-o", starter.file, versions=way.row.stack)
        shown = [first if starter is recipe else first._replace(command=f"{again}\n{first.command}"), *shown]
    notes = filter(None, [steps.note_on(way, recipe), recipe.token_note])
    lines = ["", steps.title_of(way, advice.stack), *console.paragraphs(*notes)]
    for number, step in enumerate(shown, 1):
        lines += _step(f"{number}. {step.title}", step)
    return lines + (_step(recipe.option.title, recipe.option) if recipe.option else [])


def _step(title: str, step: Step) -> list[str]:
    """A command has lines of its own, so that it can be copied."""
    command = [f"    {line}" for line in step.command.split("\n")] if step.command else []
    notes = [*console.paragraphs(*filter(None, [step.text])), *([f"    {step.aside}"] if step.aside else [])]
    notes += console.paragraphs(f"Note: {step.warning}") if step.warning else []
    links = [f"{label}: {address}" for label, address in step.links]
    return ["", title, *console.paragraphs(*filter(None, [step.brief])), *command, *notes, *links]
