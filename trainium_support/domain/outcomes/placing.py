"""Whether a model gets a place in a fleet, and how it then runs."""

from typing import Literal

from trainium_support.domain.browse import Row
from trainium_support.domain.browse.status import ESTIMATED
from trainium_support.domain.dataset.speed import speed_of
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.planner import Deploy
from trainium_support.domain.outcomes import sentences
from trainium_support.domain.outcomes.onward import next_after
from trainium_support.domain.outcomes.outcome import Blocker, Outcome
from trainium_support.domain.words import plural
from trainium_support.domain.workload import SHORT_PROMPT

Unplaced = Literal["unanswered", "failed", "unlikely", "no_script", "no_fit"]
_RECORD = "The row gets a place once you record a pass on Trainium, and give that as `--runs`"


def place(outcome: Outcome, most_cores: int) -> Deploy | Unplaced:
    """One replica of a fleet's row, on instances of at most so many cores."""
    row = outcome.row
    if outcome.hub_problem:
        return "unanswered"
    if row.run and row.run.failed:
        return "failed"
    if row.outlook and row.outlook.verdict == "unlikely":
        return "unlikely"
    if not (outcome.here or outcome.has_own_script or _is_about_room(outcome)):
        return "no_script"
    return _deploy(outcome, most_cores) or ("unanswered" if outcome.pending else "no_fit")


def _is_about_room(outcome: Outcome) -> bool:
    """That was judged for one copy, and the fleet may share the batch among several."""
    blocker = outcome.starter if isinstance(outcome.starter, Blocker) else None
    return bool(blocker and (blocker.cause in ("fit", "cores") or (blocker.finding and blocker.finding.name == "size")))


def _deploy(outcome: Outcome, most_cores: int) -> Deploy | None:
    """The plan's way, unless a test or the team's own run shows what this very workload takes."""
    row, way = outcome.row, outcome.here
    planned = None if row.planner.fault else row.planner.deploy(row.workload, most_cores)
    shown = row.cores or (way.cores if way and way.kind == "recorded" else None)  # it passed with another library
    if row.sized_by == "plan" or shown is None:
        return planned
    cores = 2 ** (shown - 1).bit_length()  # a run on 3 cores takes a group of 4
    instance = hardware.smallest_instance(row.target, cores)
    known = None
    if instance and cores <= most_cores:
        known = Deploy(cores=cores, batch=row.workload.batch, replicas=1, instance=instance.name)
    if row.run and row.run.own and row.run.workload != row.workload:  # it ran more than is asked
        return min(filter(None, [known, planned]), key=lambda each: each.all_cores, default=None)
    return known


def evidence(outcome: Outcome, deploy: Deploy) -> str:
    """What says that it runs, in a few words."""
    row, run = outcome.row, outcome.row.run
    if row.folder and row.folder.weightless:
        return "No weights yet, so only its memory is estimated"
    if outcome.untested_kind:
        return "Not tested, so try its script first"
    if passed := row.estimate.other_library_pass if row.estimate else None:
        words = f"Passed with {passed.stack.library_label}" + ("" if passed.clean_pass else ", in doubt")
    elif run is None:
        words = f"Estimate: {ESTIMATED[row.outlook.verdict if row.outlook else 'unknown'].word.lower()}"
    else:
        words = ("Your own run passed" if run.own else "Passed") + (" in doubt" if row.doubt else "")
        if run.workload != row.workload:
            words += f" with {run.workload.phrase}"
        if speed := speed_of(run):
            cores = f" on {plural(run.cores, 'core')}" if run.cores and run.cores != deploy.cores else ""
            words += f": {speed.rate}{cores}"
    chip = passed.stack.target if passed else row.stack.target
    return words if chip == row.target else f"{words} (on {chip}, not {row.target})"


def why_not(outcome: Outcome, cause: Unplaced, most_cores: int) -> str:
    """One blocker, with a next step."""
    row, step = outcome.row, next_after(outcome)
    needs = _fewest_cores(row) if cause == "no_fit" else None
    if needs and needs > most_cores:
        return f"It needs {needs} cores, and the instance has {most_cores}. Next: allow a larger instance."
    if lack := sentences.why_no_steps(outcome):
        return f"{lack} Next: choose another model, or leave out its context and batch to plan for short prompts only."
    text = sentences.next_step(outcome, step)
    if step.action == "run" and step.stack != row.stack:
        versions = row.estimator.catalog.stacks.label(step.stack)
        text = f"plan it apart with {versions}, where it does better (`--stack {step.stack.id}`)"
    elif step.action == "run":
        text = f"run its starter script (`script --starter`). {_RECORD}"
    elif step.action in ("measure", "add_cores"):
        text += f" (`script{' --measure' if step.action == 'measure' else ''}`). {_RECORD}"
    return f"{_obstacle(outcome, cause)} Next: {text}."


def _fewest_cores(row: Row) -> int | None:
    """For one replica. Where the workload fits no count, those that even a short prompt takes."""
    if row.cores:
        return row.cores
    way = row.plan.deploy or row.planner.deploy(SHORT_PROMPT)
    return way.cores if way else None


def _obstacle(outcome: Outcome, cause: Unplaced) -> str:
    row = outcome.row
    if cause == "unanswered":
        return outcome.hub_problem or "The Hub has not answered about it yet."
    if cause == "failed":
        whose = "Your own run of it" if row.run and row.run.own else "Its test"
        return f"{whose} failed" + (f" ({row.failure.kind.label.lower()})." if row.failure else ".")
    if cause == "unlikely" and row.outlook:
        return f"It is unlikely to run. {row.outlook.basis}"
    if cause == "no_script" and isinstance(outcome.starter, Blocker):
        return sentences.blocker(row, outcome.starter)
    return row.plan.fault or row.plan.headline
