"""What `check` prints about one model, in the panel's order: the answer, the next step, and the evidence."""

from trainium_support.commands import console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.browse import Row
from trainium_support.domain.dataset.stacks import library_name
from trainium_support.domain.estimates.hardware import smallest_instance
from trainium_support.domain.estimates.plan import NOT_MODELLED
from trainium_support.domain.outcomes import Outcome, sentences
from trainium_support.domain.recipes.serving import Serving
from trainium_support.domain.workload import SHORT_PROMPT
from trainium_support.service.answers import Checklist


def report(checklist: Checklist, advice: Advice) -> list[str]:
    (checked,) = checklist.models
    outcome = checked.outcome
    result = f"Result: {'PASS IN DOUBT' if outcome and outcome.trust == 'doubt' else checked.as_dict()['result']}."
    if outcome is None:
        return console.paragraphs(checked.fault or checked.model_id, result)
    row = outcome.row
    if row.sized_by == "plan" and row.run and row.run.passed:
        result = f"{result.removesuffix('.')} in a smaller test. Your workload has not been tested."
    elif not row.run and _was_tested(row):
        result = f"{result.removesuffix('.')}, which is only about {library_name(row.stack.library)}."
    if outcome.hub_problem:
        return console.paragraphs(f"{checked.model_id}: {outcome.hub_problem}", f"{result} {sentences.record(row)}")
    # Where no instance holds it, the size check says so.
    is_vast = row.outlook and row.outlook.needed and not smallest_instance(row.stack.target, row.outlook.needed)
    larger = [] if row.cores or is_vast else checklist.larger
    return console.blocks(
        [*verdict(outcome), *console.paragraphs(*larger), *_leads(outcome, advice), *cause(row)],
        console.paragraphs(f"{result} {sentences.record(row)}", *short_prompt(row)),
        fit(outcome),
        next_step(outcome, advice),
        evidence(outcome),
    )


def verdict(outcome: Outcome) -> list[str]:
    row = outcome.row
    title = f"{row.model.id}: {sentences.headline(outcome)}."
    if _leads_with_plan(outcome):
        label = " That is an estimate." if row.run and row.cores else ""
        title = f"{row.model.id}: {row.plan.fault or row.plan.headline}{label} {sentences.headline(outcome)}."
    if _was_tested(row):
        return console.paragraphs(title, *sentences.folder_notes(row))
    pending = sentences.PENDING if outcome.pending else None
    return console.paragraphs(title, shared.ESTIMATE, *filter(None, [" ".join(sentences.reasons(outcome)), pending]))


def _was_tested(row: Row) -> bool:
    """A pass with the model's own library needs no estimate beside it."""
    return bool(row.run or (row.estimate and row.estimate.other_library_pass))


def _leads_with_plan(outcome: Outcome) -> bool:
    """News about another workload must not come before the answer for this one, unless that news is a failure."""
    return outcome.row.lacks_room or (outcome.row.sized_by == "plan" and outcome.trust == "pass")


def cause(row: Row) -> list[str]:
    failure = row.failure
    return console.paragraphs(f"{failure.kind.label}: {failure.cause}", failure.kind.explanation) if failure else []


def serving(found: Serving | None, prefix: str = "") -> list[str]:
    return [*console.paragraphs(f"{prefix}{found.sentence} AWS's instructions:"), f"    {found.url}"] if found else []


def fit(outcome: Outcome) -> list[str]:
    """The plan, where that is what the core count rests on."""
    row = outcome.row
    if row.sized_by != "plan":
        return []
    if row.plan.fault:  # the verdict has it
        return []
    label = "" if row.estimate else f" {shared.ESTIMATE}"
    headline = [] if _leads_with_plan(outcome) else [row.plan.headline]
    general = [note for note in row.plan.notes if note == NOT_MODELLED]
    return console.paragraphs(f"Will it fit?{label}", " ".join([*headline, *plan_notes(row)]), *general)


def plan_notes(row: Row) -> list[str]:
    return [note for note in row.plan.notes if note != NOT_MODELLED] if row.sized_by == "plan" else []


def evidence(outcome: Outcome) -> list[str]:
    checks = [] if _was_tested(outcome.row) else shared.checks_table(outcome, after_reasons=True)
    return [f"Why we think so{', once it is merged' if outcome.row.merged else ''}", *checks] if checks else []


def short_prompt(row: Row) -> list[str]:
    """A plan's notes say it too."""
    is_short = row.run and row.run.passed and row.run.workload == SHORT_PROMPT and row.sized_by == "run"
    return [shared.SHORT_PROMPT] if is_short else []


def _leads(outcome: Outcome, advice: Advice) -> list[str]:
    row, texts = outcome.row, []
    for lead in outcome.leads:
        if row.estimate and (passed := row.estimate.other_library_pass) and lead.stack == passed.stack:
            texts.append(advice.switch_to(passed.stack))  # the headline has named those versions
        elif not (row.merged and outcome.trust == "likely" and lead.stack == row.stack):  # or an adapter's base
            texts.append(advice.lead(lead, row.model.id))
    leads, served = console.paragraphs(*texts), serving(outcome.serving)
    return [*leads, *served] if outcome.trust != "none" or outcome.elsewhere else [*served, *leads]


def next_step(outcome: Outcome, advice: Advice) -> list[str]:
    row, way, name = outcome.row, outcome.way, outcome.row.model.id
    lead = next((lead for lead in outcome.leads if lead.model_id and lead.stack), None)
    has_failed = way and way.row.run and way.row.run.failed
    passed = lead.stack if lead and lead.model_id == name and lead.stack and row.model.run_on(lead.stack) else None
    if passed and passed.target != row.stack.target and outcome.trust == "none":
        text = "get a script and the steps to run it, for the chip and versions that it passed with"
        command = advice.command("script", name, versions=passed)
    elif way and not has_failed:
        versions = way.run.stack if way.kind == "recorded" else way.row.stack
        text, command = "get a script and the steps to run it", advice.command("script", name, versions=versions)
        if versions != row.stack:
            text += ", for the versions that " + (
                "it passed with" if way.kind == "recorded" or way.row.run else "suit it better"
            )
        if way.kind != "recorded" and not row.run:
            text += ". The first step is a rehearsal on your own machine, before you rent anything"
    elif near := outcome.nearest_workload:
        text = f"get a script for {'one replica, with ' if row.plan.deploy else ''}{near.label}"
        command = advice.command("script", name, versions=row.stack, workload=near)
    elif outcome.needs_another_model:
        flags = (f"--{name}={value}" for name, value in sentences.models_that_fit(row).items())
        text, command = (
            "list the largest models that passed and fit",
            advice.command("search", *flags, versions=row.stack),
        )
    elif row.lacks_room and not row.plan.fault:
        return console.paragraphs(f"Next: find out what fits. {sentences.way_to_fit(row)}")
    elif lead and lead.model_id:
        text = (
            "check it with the versions that suit it better"
            if lead.model_id == name
            else "check the model that it is made from"
        )
        command = advice.command("check", lead.model_id, versions=lead.stack)
    elif way and way.reproduces_failure and way.has_script:
        text = "it has not passed with any versions, but you can get the script that failed and look into the error"
        command = advice.command("script", name, versions=row.stack)
    elif outcome.blocker and outcome.blocker.cause == "cores":
        return console.paragraphs(f"Next: find out how many cores it needs. {sentences.how_to_measure(name)}")
    elif (
        outcome.serving
        or row.folder
        or (row.estimate and row.estimate.verdict == "out_of_scope" and row.estimate.advice)
    ):
        return []  # the answer has said what to do
    else:
        text = "there is no script for this model, but you can search for another by name"
        command = advice.command("search", "WORDS")
    return [*console.paragraphs(f"Next: {text}."), f"    {command}"]
