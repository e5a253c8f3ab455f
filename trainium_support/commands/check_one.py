"""What `check` prints about one model, in the panel's order: the answer, the next step, and the evidence."""

from trainium_support.commands import console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.dataset import Stack
from trainium_support.domain.estimates.hardware import smallest_instance
from trainium_support.domain.estimates.plan import NOT_MODELLED
from trainium_support.domain.recipes.offers import how_to_measure
from trainium_support.domain.recipes.serving import Serving
from trainium_support.service.answers import Answer, Checklist
from trainium_support.service.answers.list_report import Checked
from trainium_support.service.answers.plan_report import PENDING


def report(checklist: Checklist, advice: Advice) -> list[str]:
    (checked,) = checklist.models
    answer, result = checked.answer, f"Result: {checked.as_dict()['result']}."
    if answer is None:
        return console.paragraphs(checked.note or checked.model_id, result)
    if answer.hub_problem:
        return console.paragraphs(f"{checked.model_id}: {answer.hub_problem}", f"{result} {answer.record_sentence}")
    # Where no instance holds it, the size check says so.
    is_vast = answer.size and answer.size.needed and not smallest_instance(advice.stack.target, answer.size.needed)
    larger = [] if answer.workload or answer.cores or is_vast else checklist.larger
    return console.blocks(
        [*verdict(answer), *console.paragraphs(*larger), *_leads(answer, advice), *cause(answer)],
        console.paragraphs(f"{result} {answer.record_sentence}", *_short_prompt(answer)),
        fit(checked),
        _next_step(checked, advice),
        evidence(answer),
    )


def verdict(answer: Answer) -> list[str]:
    # A pass names the instance for one short prompt, which may be too small for the plan.
    is_planned = answer.workload and answer.row.run and answer.row.run.clean_pass
    lines = [f"{answer.row.model.id}: {'It passed its test' if is_planned else answer.headline}."]
    if answer.row.estimate:
        lines += [shared.estimate_label(answer), " ".join(answer.reasons)]
    notes = answer.notes if answer.row.run else ()  # an estimate's reasons have them
    return console.paragraphs(*filter(None, lines), *notes, *[PENDING] * (answer.pending and not answer.row.run))


def cause(answer: Answer) -> list[str]:
    failure = answer.failure
    return console.paragraphs(f"{failure.kind.label}: {failure.cause}", failure.kind.explanation) if failure else []


def serving(found: Serving | None, prefix: str = "") -> list[str]:
    return [*console.paragraphs(f"{prefix}{found.sentence} AWS's instructions:"), f"    {found.url}"] if found else []


def fit(checked: Checked) -> list[str]:
    """Nothing, unless a context or batch was asked about."""
    if checked.plan is None or checked.answer is None:
        return console.paragraphs(*filter(None, [checked.plan_fault]))
    label = "" if checked.answer.row.estimate else f" {shared.ESTIMATE}"
    notes = [note for note in checked.plan.notes if note != NOT_MODELLED]
    return console.paragraphs(f"Will it fit?{label}", " ".join([checked.plan.headline, *notes]), NOT_MODELLED)


def evidence(answer: Answer) -> list[str]:
    checks = shared.checks_table(answer, after_reasons=True)
    return ["Why we think so", *checks] if checks else []


def _leads(answer: Answer, advice: Advice) -> list[str]:
    texts, estimate = [], answer.row.estimate
    for lead in answer.leads:
        if estimate and (passed := estimate.other_library_pass) and lead.stack == passed.stack:
            texts.append(advice.switch_to(passed.stack))  # the headline has named those versions
        elif not (answer.merged and answer.is_promising and lead.stack == advice.stack):  # or an adapter's base
            texts.append(advice.lead(lead, answer.row.model.id))
    leads, served = console.paragraphs(*texts), serving(answer.serving)
    return [*leads, *served] if answer.is_promising or _passed_with(answer) else [*served, *leads]


def _short_prompt(answer: Answer) -> list[str]:
    """A plan's notes say it too."""
    return [shared.SHORT_PROMPT] if answer.row.run and answer.row.run.passed and not answer.workload else []


def _next_step(checked: Checked, advice: Advice) -> list[str]:
    assert checked.answer is not None
    answer, name, here = checked.answer, checked.model_id, advice.stack
    offer, run, estimate = answer.offer, answer.row.run, answer.row.estimate
    other = next((lead for lead in answer.leads if lead.model_id and lead.stack), None)
    if answer.workload and not (checked.plan and checked.plan.cores):
        if checked.plan is None:
            return []
        text, command = "see the memory needed on each number of cores", advice.command("plan", name, versions=here)
    elif passed := _passed_with(answer):
        text = "get a script and the steps to run it, for the versions that it passed with"
        command = advice.command("script", name, versions=passed)
    elif other and other.model_id == name:
        text, command = (
            "check it with the versions that suit it better",
            advice.command("check", name, versions=other.stack),
        )
    elif offer and not (run and run.failed):
        text, command = "get a script and the steps to run it", advice.command("script", name, versions=here)
        if not run and answer.rehearsal_for(offer):
            text += ". The first step is a rehearsal on your own machine, before you rent anything"
    elif other and other.model_id:
        text, command = (
            "check the model that it is made from",
            advice.command("check", other.model_id, versions=other.stack),
        )
    elif offer and offer.recipe.script and offer.recipe.kind == "recorded":
        text = "it has not passed with any versions, but you can get the script that failed and look into the error"
        command = advice.command("script", name, versions=here)
    elif answer.needs_measuring:
        return console.paragraphs(f"Next: find out how many cores it needs. {how_to_measure(name)}")
    elif answer.serving or answer.folder or (estimate and estimate.verdict == "out_of_scope" and estimate.advice):
        return []  # the answer has said what to do
    else:
        text = "there is no script for this model, but you can search for another by name"
        command = advice.command("search", "WORDS")
    return [*console.paragraphs(f"Next: {text}."), f"    {command}"]


def _passed_with(answer: Answer) -> Stack | None:
    """Other versions that the answer leads to, if this very model passed with them."""
    row = answer.row
    runs = (row.model.run_on(lead.stack) for lead in answer.leads if lead.stack and lead.model_id == row.model.id)
    return next((run.stack for run in runs if run and run.passed), None)
