"""An outcome in words. The panel, the API, the tools and the command all say these."""

from trainium_support.domain.browse import Row
from trainium_support.domain.browse.status import status_of
from trainium_support.domain.dataset.results import FAIL, Run, why_in_doubt
from trainium_support.domain.dataset.sdk import NEURON_DOCS
from trainium_support.domain.dataset.speed import speed_of
from trainium_support.domain.dataset.stacks import Stack, library_name
from trainium_support.domain.estimates import Estimate, hardware
from trainium_support.domain.estimates.scope import limit_in_exclusion
from trainium_support.domain.outcomes.onward import Next, next_after
from trainium_support.domain.outcomes.outcome import Blocker, Outcome
from trainium_support.domain.words import day, lowered, plural

PENDING = "Some details have not come from the Hub yet, so asking again may give a better answer."
_LARGE_MODELS = (
    "AWS's server, vLLM Neuron, can run a few very large models: "
    f"{NEURON_DOCS}/vllm-neuron/docs/model-recipes/index.html lists them."
)
_HEADLINES = {
    "likely": "Likely to run",
    "mixed": "It may run, but the evidence is mixed",
    "unlikely": "Unlikely to run",
    "out_of_scope": "The tests do not cover this model",
    "unknown": "It is not known whether it runs",
}


def headline(outcome: Outcome) -> str:
    row = outcome.row
    if row.estimate:
        return _estimated(outcome, row.estimate)
    assert row.run is not None
    text = _recorded(row, row.run)
    return f"Your own run: {lowered(text)}" if row.run.own else text


def _recorded(row: Row, run: Run) -> str:
    where = f" on {plural(run.cores, 'core')}" if run.cores else ""
    if run.failed:
        return f"Failed{where}" if run.result == FAIL else f"Did not pass: {run.result}"
    if row.doubt:
        return f"Ran{where}, but {why_in_doubt(run)}"
    if row.sized_by == "plan":  # the instance for that run may be too small for this workload
        return f"Ran{where} with a smaller workload"
    if (instance := row.instance) is None:
        return f"Ran{where}"
    # The dataset does not say which instance it used.
    room = f"all of a {instance.name}" if instance.cores == run.cores else f"a {instance.name} has {instance.cores}"
    return f"Ran{where} ({room})"


def _estimated(outcome: Outcome, estimate: Estimate) -> str:
    row = outcome.row
    if outcome.hub_problem and outcome.pending:
        return "Asking the Hub about it"
    if passed := estimate.other_library_pass:
        doubt = "" if passed.clean_pass else " (in doubt)"
        return f"Passed with {passed.stack.library_label}{doubt}, and not tested with {library_name(row.stack.library)}"
    if row.folder and row.folder.is_damaged:
        return "It has no weights yet" if row.folder.weightless else "Its files cannot be loaded"
    if outcome.untested_kind:
        return f"It is not known whether this {outcome.untested_kind.noun} runs"
    if _is_other_adapter(row):
        return "It is not known whether this adapter runs"
    outlook = row.outlook or estimate
    text = _HEADLINES[outlook.verdict]
    if outlook.rule == "scope" and "size" in outlook.deciding:
        text = (
            "It is larger than any model that was tested" if outcome.way else "We have no way to run a model this large"
        )
    elif outcome.elsewhere:
        doubt = "uncertain" if outlook.verdict in ("mixed", "unknown") else "not"
        better, chosen = _told_apart(row, outcome.elsewhere.row.stack)
        text = f"Likely to run with {better}, but {doubt} with {chosen}"
    elif outlook.verdict == "out_of_scope" and not outcome.way:
        text = "It is not tested, and we have no script for it"
    elif outlook.verdict == "unlikely" and outcome.serving and outcome.serving.validated:
        text += " with Transformers alone, but AWS's guide shows another way"
    if outcome.trust == "likely" and (share := _share(row)):
        text += f", on {share}"
    elif outcome.trust == "likely" and row.lacks_room:
        text += " with a smaller workload"
    return f"Once merged: {lowered(text)}" if row.merged else text


def _told_apart(row: Row, other: Stack) -> tuple[str, str]:
    if other.compiler == row.stack.compiler:
        return other.library_label, row.stack.library_label
    return row.estimator.catalog.stacks.label(other), "the chosen versions"


def _is_other_adapter(row: Row) -> bool:
    return bool(row.merged and row.kind and row.kind.runs != "generates")


def _share(row: Row) -> str | None:
    """Its cores, as a part of the instance to rent. A plan's own headline has its count."""
    if row.sized_by == "plan" or not row.cores:
        return None
    return row.instance.share(row.cores) if row.instance else plural(row.cores, "core")


def record(row: Row) -> str:
    """What was recorded about it with these versions."""
    texts = [_answering_record(row)]
    if failed := row.larger_failure:
        texts.append(f"Your own run with {failed.workload.label} did not pass.")
    if (passed := row.smaller_pass) and passed.own:
        texts.append(f"Your own run with {passed.workload.label} passed{' in doubt' if not passed.clean_pass else ''}.")
    return " ".join(texts)


def _answering_record(row: Row) -> str:
    versions = f"the compiler {row.estimator.catalog.stacks.label(row.stack)}"
    if row.run and row.run.own:
        theirs = row.run.displaced
        also = f" The published result, for one short prompt, is “{status_of(theirs).word}”." if theirs else ""
        measured = f" {speed.sentence}" if (speed := speed_of(row.run)) else ""
        when = f" on {day(row.run.tested_at)}" if row.run.tested_at else ""
        asked = row.run.workload
        size = f"a batch of {asked.batch:,}" if row.kind and not row.kind.has_context else asked.label
        return f"You ran it{when} with {versions}, at {size}.{measured}{also}"
    if row.run:
        happened = "failed" if row.run.result == FAIL else "was tested"
        return f"It {happened} on {day(row.run.tested_at)} with {versions}."
    if row.recorded is None:
        return f"It has not been tested with {versions}."
    skipped = f"The tests with {versions} skipped it, so it neither passed nor failed."
    if row.outlook and row.outlook.quotes_exclusion and not row.merged:
        return skipped
    why = row.recorded.why_excluded.rstrip(".")
    text = f"{skipped} Their note says “{why}”"
    if (limit := limit_in_exclusion(why)) and limit.name == "size":
        cause = ", probably since it cannot be split" if row.outlook and row.outlook.rule == "sharding" else ""
        return f"{text}{cause}. A device is a chip of {hardware.CORES_PER_CHIP} cores."
    return f"{text}."


def summary(outcome: Outcome) -> str:
    """The answer in a line, for a link's preview."""
    row = outcome.row
    estimate = f" Estimate, not a test result. {row.estimate.basis}".rstrip() if row.estimate else ""
    failure = f" {row.failure.kind.label}." if row.failure else ""
    return f"{headline(outcome)}.{estimate}{failure} {record(row)}"


def checks_title(row: Row) -> str:
    """The checks know nothing of a workload, which has its plan."""
    about = [", once it is merged" if row.merged else "", ", for one short prompt" if row.sized_by == "plan" else ""]
    return f"Why we think so{''.join(about)}"


def folder_notes(row: Row) -> tuple[str, ...]:
    return row.folder.notes if row.folder else ()


def reasons(outcome: Outcome, *, brief: bool = False) -> list[str]:
    """An estimate's reason and caveats, without its checks and leads. `brief` leaves out what the checks spell out."""
    row, estimate = outcome.row, outcome.row.outlook
    if estimate is None or outcome.hub_problem:
        return [outcome.hub_problem] if outcome.hub_problem else []
    if kind := outcome.untested_kind:
        lack = "this one" if row.model.task in row.estimator.catalog.tasks else f"{kind.noun}s"
        way = "To get a result, run the starter script, which compares Trainium's output with the CPU's."
        if isinstance(outcome.starter, Blocker):
            way = blocker(row, outcome.starter)
        texts = [f"The published tests have no results for {lack} yet.", *folder_notes(row), way]
        if row.facts and row.facts.task and row.facts.task not in kind.tasks:
            texts.insert(0, f"The Hub lists it as {row.facts.task}, but its class is that of a {kind.noun}.")
        return texts
    if row.kind and _is_other_adapter(row):
        lack = f"Nobody has tested an adapter of this {row.kind.noun}, and we have no script for one."
        call = "load_lora_weights" if row.kind.runs == "denoises" else "load_adapter"
        return [lack, f"Get its base model's script running, and then add `{call}` to it.", *folder_notes(row)]
    merger = "the script merges it" if outcome.way else "it would be merged"
    texts = [f"It is an adapter, so {merger} into {row.base} first."] if row.merged else []
    if not _is_said_by_lead(outcome, estimate):
        texts.append(estimate.basis if brief else estimate.reason)
    texts += [*estimate.warnings, *folder_notes(row)]
    if estimate.verdict == "unknown" and estimate.check("library").state == "yes" and not brief:
        texts.append(estimate.check("library").text)
    if outcome.trust != "likely" and (share := _share(row)):  # a likely one's headline says it
        texts.append(f"If it runs, it would need {share}.")
    if estimate.check("size").state == "no" and not (outcome.serving and outcome.serving.validated):
        texts.append(_LARGE_MODELS)
    return list(filter(None, dict.fromkeys(texts)))


def _is_said_by_lead(outcome: Outcome, estimate: Estimate) -> bool:
    """Its reason is its own pass with other versions, and the first lead goes there."""
    if not (outcome.leads and (estimate.rule == "own_run" or estimate.other_library_pass)):
        return False
    run = estimate.evidence[0].run
    return run.clean_pass and outcome.leads[0].stack == run.stack


def explanation(outcome: Outcome, estimate: Estimate) -> str:
    """An estimate's whole reasoning, for those who do not see the panel."""
    if outcome.hub_problem:
        return outcome.hub_problem
    texts = [estimate.reason, *reasons(outcome), *(lead.text for lead in outcome.leads)]
    if outcome.trust == "likely" and (share := _share(outcome.row)):
        texts.append(f"It would need {share}.")
    if estimate.verdict != "out_of_scope" and outcome.row.sized_by != "plan":
        texts.append(estimate.check("size").text)
        if (estimate.needed or 0) > 1:
            texts.append(estimate.check("sharding").text)
    if outcome.way is None:
        texts.append(f"Next: {next_step(outcome, next_after(outcome))}.")
    return " ".join(dict.fromkeys(texts))


def note(outcome: Outcome) -> str | None:
    """For its row in a list. A clean published pass needs none."""
    row = outcome.row
    if row.estimate:
        excluded = f" {record(row)}" if row.recorded or row.larger_failure else ""
        return outcome.hub_problem or f"Estimate: {headline(outcome)}. {explanation(outcome, row.estimate)}{excluded}"
    problem = f"{row.failure.kind.label}: {row.failure.cause}" if row.failure else None
    if (row.run and row.run.own) or row.larger_failure:
        doubt = f"{headline(outcome)}." if row.doubt else None
        return " ".join(filter(None, [record(row), *folder_notes(row), problem or doubt]))
    return problem or (None if outcome.trust == "pass" else headline(outcome))


def blocker(row: Row, found: Blocker) -> str:
    text = found.finding.text if found.finding else ""
    match found.cause:
        case "check" | "cores":
            return text
        case "remote_code":
            return "It needs the code in its own repository, which the starter script never runs."
        case "library":
            return f"The starter script is written for Transformers, and you chose {row.stack.library_label}."
        case "kind":
            return "It is not known to be of a kind that we have a script for."
        case "one_core":
            return "It needs more than one core, and the script for this kind of model uses only one."
        case "fit":
            return row.plan.fault or row.plan.headline


def why_no_steps(outcome: Outcome) -> str | None:
    """For a model that passed, where the workload is not what stands in the way."""
    found, run = outcome.blocker, outcome.row.run
    if not (found and found.cause != "fit" and run and run.passed and not run.own):
        return None
    lack = "It passed with one short prompt, but we have no script or dry run for your workload."
    return f"{lack} {blocker(outcome.row, found)}"


def next_step(outcome: Outcome, step: Next) -> str:
    """To follow “Next: ”."""
    row = outcome.row
    is_elsewhere, versions = step.stack != row.stack, row.estimator.catalog.stacks.label(step.stack)
    match step.action:
        case "wait":
            return "ask again in a moment"
        case "run":
            return "get a script and the steps to run it" + (f", with {versions}" if is_elsewhere else "")
        case "add_cores":
            return f"try again on {outcome.way and outcome.way.cores} cores, as it is estimated to need that many"
        case "repeat":
            record = ", at this workload, and add the result to your runs" if row.sized_by == "plan" else ""
            return f"run it with the script that you used{record}"
        case "ask_less" if row.plan.deploy and step.workload == row.workload._replace(batch=row.plan.deploy.batch):
            return f"get the steps for one replica, with {step.workload.label}"
        case "ask_less" if why_no_steps(outcome):
            return "get the tested script, for one short prompt, and try your workload with it on Trainium"
        case "ask_less":
            return f"ask for {step.workload.phrase} instead"
        case "measure":
            return "find out whether it fits with a dry run on your own machine, before you rent anything"
        case "look_up" if step.model == row.model.id:
            return f"check it with {versions}"
        case "look_up":
            original = f"{'start from' if row.merged else 'use'} {step.model}, the model that it is made from"
            return f"{original}, with {versions}" if is_elsewhere else original
        case "serve":
            return "serve it with vLLM Neuron, as AWS's guide shows"
        case "follow":
            advice = row.outlook.advice if row.outlook else None
            return lowered(advice or "Put its files right, and ask again").removesuffix(".")
        case "replace":
            return "choose another model, from those that passed and fit"
