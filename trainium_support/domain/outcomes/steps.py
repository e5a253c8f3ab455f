"""A way to run a model, written out as its script and steps."""

from dataclasses import replace

from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import ModelFacts, Run, Stack
from trainium_support.domain.dataset.kinds import TEXT
from trainium_support.domain.errors import NotFound
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.plan import NEVER_TESTED
from trainium_support.domain.outcomes import sentences
from trainium_support.domain.outcomes.onward import next_after
from trainium_support.domain.outcomes.outcome import Blocker, Outcome, Way
from trainium_support.domain.recipes import Recipe, starter
from trainium_support.domain.recipes.adapt import adapt
from trainium_support.domain.recipes.machine import Machine, image_for
from trainium_support.domain.words import plural


def recipe_of(way: Way) -> Recipe:
    row = way.row
    facts = (row.merged or row).facts or ModelFacts(row.model.id)
    folder, base = (row.folder and row.folder.path, row.base) if way.kind == "starter" else (None, None)
    machine = Machine(way.run, way.cores, facts.gated or row.private, facts.weight_bytes, folder, base)
    return Recipe(
        machine,
        row.estimator.catalog.hub.neff_cache,
        way.kind,
        script_of(way),
        row.kind or TEXT,
        private=row.private,
        weightless=bool(row.folder and row.folder.weightless),
        is_trial=way.is_trial,
        rehearsal_bytes=_bytes_in_all(row, facts),
    )


def script_of(way: Way) -> str | None:
    row = way.row
    if way.kind == "recorded":
        return way.run.script
    if way.kind == "adapted":
        return adapt(way.run, row.model.id, way.cores or 1, heads_known=bool(row.estimator.known.kv_heads(row.model)))
    return starter.script_for(
        row.kind or TEXT,
        model=row.folder.path if row.folder else row.model.id,
        cores=way.cores or 1,
        sharding=row.support.sharding if row.support else "unknown",
        target=row.stack.target,
        workload=row.workload,
        base=row.base,
        hub_id=row.facts.base if row.folder and row.facts else None,
    )


def rehearsal_of(way: Way, recipe: Recipe) -> Recipe | None:
    """The starter to try first, unless these steps are known to work. It has its own name beside another script."""
    if way.rehearsal:
        return replace(recipe_of(way.rehearsal), file="starter.py", stands_in=True)
    return recipe if way.kind == "starter" else None


def starter_of(outcome: Outcome) -> Way:
    """Raises NotFound with the reason."""
    if isinstance(outcome.starter, Blocker):
        why = sentences.blocker(outcome.row, outcome.starter)
        step = sentences.next_step(outcome, next_after(outcome))
        how = " (`--measure`, or `measure=true` in the API)" if outcome.trial else ""
        raise NotFound(f"There is no starter script for {outcome.row.model.id}. {why} Next: {step}{how}.")
    return outcome.starter


def title_of(way: Way, asked: Stack) -> str:
    if way.is_trial:
        return "How to find out whether it fits"
    if way.kind != "recorded":
        versions = way.row.estimator.catalog.stacks.label(way.row.stack)
        return "How to try it" if way.row.stack == asked else f"How to try it with {versions}"
    if way.run.stack != asked:
        return "How to run it with the versions that passed"
    return "How to reproduce the failure" if way.run.failed else "How to run it"


def note_on(way: Way, recipe: Recipe) -> str | None:
    """What sets these steps apart from a test of this model with these versions."""
    row, notes = way.row, [recipe.origin]
    if way.run.stack != row.stack and way.kind == "recorded":
        notes.append(f"These steps set up {row.estimator.catalog.stacks.label(way.run.stack)}.")
    if row.workload != way.run.workload and not way.is_trial:  # whose answer has just named the workload
        has_context = row.kind is None or row.kind.has_context
        notes.append(f"It is set to {row.workload.label if has_context else f'a batch of {row.workload.batch:,}'}.")
    if way.kind == "starter" and (way.cores or 0) > hardware.DEGREES[-1]:
        notes.append(NEVER_TESTED)
    if way.is_trial:
        notes.append(_trial_note(row, way.cores or 1))
    if way.despite:
        notes.append(sentences.blocker(row, way.despite))
    return " ".join(filter(None, notes)) or None


def _trial_note(row: Row, cores: int) -> str:
    text = f"It tries {plural(cores, 'core')}"
    first, *larger = (each for each in row.plan.options if each.cores >= cores)
    if more := next((each for each in larger if each.fits != "no"), None):
        where = f", on a {more.instance}" if more.instance != first.instance else ""
        text += f", and `--ranks {more.cores}` tries {more.cores}{where}"
    return f"{text}. Rent nothing until a dry run says OK."


def pass_with_image(row: Row) -> Run | None:
    """The model's newest pass on a stack whose container image is known, a clean one if there is one."""
    runs = (row.model.rows.get(stack) for stack in row.estimator.catalog.stacks.all)
    passes = [run for run in runs if run and run.passed and image_for(run)]
    return max(passes, key=lambda run: run.clean_pass, default=None)


def _bytes_in_all(row: Row, facts: ModelFacts) -> int:
    """What a rehearsal would hold, since all its processes share one machine."""
    if row.sized_by == "plan" and (option := row.plan.chosen):
        return option.cores * ((option.weights_bytes or 0) + (option.cache_bytes or 0))
    return facts.weight_bytes or 0
