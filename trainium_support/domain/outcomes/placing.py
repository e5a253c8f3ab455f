"""Whether a model gets a place in a fleet, and how it then runs."""

from typing import Literal

from trainium_support.domain.browse import Row
from trainium_support.domain.browse.status import ESTIMATED
from trainium_support.domain.dataset.speed import speed_of
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.plan import plan_for
from trainium_support.domain.estimates.planner import Deploy
from trainium_support.domain.outcomes import sentences
from trainium_support.domain.outcomes.outcome import Blocker, Outcome
from trainium_support.domain.words import plural

Unplaced = Literal["unanswered", "failed", "unlikely", "no_script", "no_fit"]


def place(outcome: Outcome, most_cores: int) -> Deploy | Unplaced:
    """One replica of a fleet's row, on instances of at most so many cores."""
    row = outcome.row
    if outcome.hub_problem:
        return "unanswered"
    if row.run and row.run.failed:
        return "failed"
    if row.outlook and row.outlook.verdict == "unlikely":
        return "unlikely"
    if outcome.here is None and not _is_about_room(outcome):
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
    if outcome.untested_kind:
        return "Untested kind of model"
    if passed := row.estimate and row.estimate.other_library_pass:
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
    return f"{words} (on {row.stack.target}, not {row.chip})" if row.chip else words


def why_not(outcome: Outcome, cause: Unplaced, most_cores: int) -> str:
    """One blocker, with a next step."""
    row = outcome.row
    lead = next((lead.text for lead in outcome.leads if lead.model_id), None)
    advice = row.outlook and row.outlook.advice
    another = "Choose another model. Or run it with your own script, and plan again with the result as `--runs FILE`."
    match cause:
        case "unanswered":
            return f"{outcome.hub_problem or 'The Hub has not answered about it yet.'} Try again in a moment."
        case "failed":
            why = f" ({row.failure.kind.label.lower()})" if row.failure else ""
            whose = "Your own run of it" if row.run and row.run.own else "Its test"
            smaller = "Ask for a smaller context or batch." if row.smaller_pass else None
            step = smaller or "Choose another model: it has passed with no versions."
            if other := next((each for each in outcome.leads if each.stack), None):
                step = f"{other.text} Plan with those versions (`--stack {other.stack and other.stack.id}`)."
            return f"{whose} failed{why}. {step}"
        case "unlikely":
            return f"It is unlikely to run. {row.outlook and row.outlook.basis} {lead or advice or another}"
        case "no_script":
            why = sentences.blocker(row, outcome.starter) if isinstance(outcome.starter, Blocker) else ""
            if row.run and row.run.passed and row.sized_by == "plan":
                return f"{why} Leave out its context and batch, to plan it with the script that passed."
            original = row.outlook and row.outlook.instead
            return f"{why} {f'Use {original} instead.' if original and advice else lead or advice or another}"
        case "no_fit":
            return _why_no_fit(row, most_cores)


def _why_no_fit(row: Row, most_cores: int) -> str:
    plan, needs = row.plan, row.cores or (row.plan.deploy and row.plan.deploy.cores)
    if plan.fault:
        return plan.fault
    if needs and needs > most_cores:
        return f"It needs {needs} cores, and the instance has {most_cores}. Allow a larger instance."
    if plan.is_too_long:
        return f"{plan.headline} Ask for a shorter one."
    alone = plan_for(row.planner, row.workload._replace(batch=1))
    if longest := max(option.longest_context or 0 for option in alone.options):
        return f"It is not known to fit with so long a context. Ask for at most {longest:,} tokens."
    if all(option.fits == "no" for option in alone.options):
        flags = " ".join(
            f"--{name}={value}" for name, value in (sentences.models_that_fit(row) | row.workload.unusual).items()
        )
        return f"It does not fit on any number of cores. `trainium-support search {flags}` lists the models that do."
    if row.kind and row.kind.runs == "generates":
        return f"It is not known whether it fits. {sentences.how_to_measure(row.model.id)}"
    return "It is not known whether it fits. Run its script with `--record`, and give that file as `--runs`."
