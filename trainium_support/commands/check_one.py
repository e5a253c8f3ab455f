"""What `check` prints about one model, in the panel's order: the answer, the next step, and the evidence."""

from trainium_support.commands import console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.browse import Row
from trainium_support.domain.dataset.stacks import library_name
from trainium_support.domain.estimates.hardware import smallest_instance
from trainium_support.domain.outcomes import Outcome, sentences
from trainium_support.domain.outcomes.onward import next_after
from trainium_support.domain.recipes.serving import Serving
from trainium_support.domain.workload import SHORT_PROMPT
from trainium_support.service.answers import Checklist


def report(checklist: Checklist, advice: Advice) -> list[str]:
    (checked,) = checklist.models
    outcome = checked.outcome
    if outcome is None:
        return console.paragraphs(checked.fault or checked.model_id, f"Result: {checked.as_dict()['result']}.")
    row, result = outcome.row, _result(outcome)
    if outcome.hub_problem:
        return console.paragraphs(f"{checked.model_id}: {outcome.hub_problem}", f"{result} {sentences.record(row)}")
    # Where no instance holds it, the size check says so.
    is_vast = row.outlook and row.outlook.needed and not smallest_instance(row.stack.target, row.outlook.needed)
    larger = [] if row.cores or is_vast else checklist.larger
    has_way = outcome.trust != "none"  # then AWS's server is only something to know of
    return console.blocks(
        [
            *verdict(outcome),
            *console.paragraphs(*larger),
            *_leads(outcome, advice, with_serving=not has_way),
            *cause(row),
        ],
        console.paragraphs(f"{result} {sentences.record(row)}", *short_prompt(row)),
        [] if outcome.fit_comes_first else fit(outcome),
        next_step(outcome, advice),
        fit(outcome) if outcome.fit_comes_first else [],
        serving(outcome.serving if has_way else None, "To serve it: "),
        evidence(outcome),
    )


def _result(outcome: Outcome) -> str:
    row = outcome.row
    word = "PASS IN DOUBT" if outcome.trust == "doubt" else row.result
    if row.sized_by == "plan" and row.run and row.run.passed:
        return f"Result: {word} in a smaller test. Your workload has not been tested."
    if row.was_tested and not row.run:
        return f"Result: {word}. That is only about {library_name(row.stack.library)}."
    return f"Result: {word}."


def verdict(outcome: Outcome) -> list[str]:
    row = outcome.row
    title = f"{row.model.id}: {sentences.headline(outcome)}."
    if outcome.fit_comes_first:
        label = " That is an estimate." if row.run and row.cores else ""
        title = f"{row.model.id}: {row.plan.fault or row.plan.headline}{label} {sentences.headline(outcome)}."
    if row.was_tested:
        return console.paragraphs(title, *sentences.folder_notes(row))
    pending = sentences.PENDING if outcome.pending else None
    return console.paragraphs(title, shared.ESTIMATE, *filter(None, [" ".join(sentences.reasons(outcome)), pending]))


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
    notes = [] if row.plan.fault else [*row.plan.notes, row.plan.counted]
    if outcome.fit_comes_first:
        return console.paragraphs("About the memory estimate", " ".join(notes)) if notes else []
    return console.paragraphs(f"Will it fit? {row.plan.fault or row.plan.headline} {shared.ESTIMATE}", " ".join(notes))


def evidence(outcome: Outcome) -> list[str]:
    checks = [] if outcome.row.was_tested else shared.checks_table(outcome, after_reasons=True)
    return [sentences.checks_title(outcome.row), *checks] if checks else []


def short_prompt(row: Row) -> list[str]:
    """A plan's notes say it too."""
    is_short = row.run and row.run.passed and row.run.workload == SHORT_PROMPT and row.sized_by == "run"
    return [shared.SHORT_PROMPT] if is_short else []


def _leads(outcome: Outcome, advice: Advice, *, with_serving: bool) -> list[str]:
    row, texts = outcome.row, []
    for lead in outcome.leads:
        if row.estimate and (passed := row.estimate.other_library_pass) and lead.stack == passed.stack:
            texts.append(advice.switch_to(passed.stack))  # the headline has named those versions
        elif not (row.merged and outcome.trust == "likely" and lead.stack == row.stack):  # or an adapter's base
            texts.append(advice.lead(lead, row.model.id))
    leads, served = console.paragraphs(*texts), serving(outcome.serving if with_serving else None)
    return [*leads, *served] if outcome.elsewhere else [*served, *leads]


def next_step(outcome: Outcome, advice: Advice) -> list[str]:
    step, way = next_after(outcome), outcome.way
    text = f"Next: {sentences.next_step(outcome, step)}."
    is_untried = way and way.kind != "recorded" and way.row.stack == step.stack
    if step.action == "run" and is_untried and not outcome.row.run:
        text += " The first step is a trial on your own machine, before you rent anything."
    command = advice.command_for(step)
    lack = filter(None, [sentences.why_no_steps(outcome)])
    return [*console.paragraphs(*lack, text), *([f"    {command}"] if command else [])]
