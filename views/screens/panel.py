"""The detail panel: the answer, then the commands, then the evidence, folded."""

from markupsafe import Markup

from trainium_support.domain.browse import Row
from trainium_support.domain.browse.status import ESTIMATED, status_of
from trainium_support.domain.dataset import Run
from trainium_support.domain.errors import NotFound, Refusal
from trainium_support.domain.estimates import Estimate
from trainium_support.domain.estimates.leads import Lead
from trainium_support.domain.outcomes import Outcome, sentences
from trainium_support.domain.outcomes.onward import Next, next_after
from trainium_support.domain.words import MISSING, byte_size, compact, duration, gigabytes
from trainium_support.service.loading import State

from ..markup import links, macros
from ..markup.inline import link, strong, with_code, with_links, words
from . import evidence, plan, steps


def panel(state: State, outcome: Outcome) -> Markup:
    row, html = outcome.row, macros("detail")
    top = html.top(row.model.id, links.to_model(row.model.id, row.stack), _about(state, row))
    step = next_after(outcome)
    onward = with_code(sentences.why_no_steps(outcome) or ""), _next_step(outcome, step), _tested_script(outcome, step)
    ways_on = [html.paragraph(text) for text in onward if text]
    lead = html.section("answer", [*_verdicts(outcome), *ways_on])
    return words(top, lead, steps.section(state, outcome), plan.fold(row.workload), *evidence.sections(state, outcome))


def refusal(error: Refusal) -> Markup:
    title = "Not found" if isinstance(error, NotFound) else "No answer"
    return Markup(macros("detail").refusal(title, with_code(str(error))))


def _about(state: State, row: Row) -> Markup:
    facts, invented = row.facts, state.is_invented and strong("Invented sample")
    if facts is None:
        return words(invented)
    parameters = facts.true_parameters and f"{compact(facts.true_parameters)} parameters"
    downloads = facts.downloads is not None and f"{compact(facts.downloads)} downloads"
    licence = "its own licence" if facts.license == "other" else facts.license
    known = filter(None, (invented, facts.task, facts.model_type, parameters, licence, downloads))
    return words(*(Markup("<span>{}</span>").format(fact) for fact in known))


def _verdicts(outcome: Outcome) -> list[Markup]:
    row = outcome.row
    verdicts = [_recorded(outcome, row.run)] if row.run else [_estimated(outcome, row.estimate)] if row.estimate else []
    if row.sized_by == "plan" and not outcome.hub_problem:
        verdicts.insert(0 if outcome.fit_comes_first else 1, plan.verdict(outcome))
    return verdicts


def _tested_script(outcome: Outcome, step: Next) -> Markup | None:
    """Where the workload costs a model the script that passed."""
    row = outcome.row
    short, is_recorded = row.model.run_on(row.stack), outcome.here and outcome.here.kind == "recorded"
    if outcome.pending or is_recorded or not (short and short.passed and short.script):
        return None
    if step.workload == short.workload:  # the next step leads there
        return None
    return link("Get the tested script, for one short prompt", links.url(**links.NO_WORKLOAD))


def _next_step(outcome: Outcome, step: Next) -> Markup | None:
    """Where that is not simply to follow the steps below."""
    text = sentences.next_step(outcome, step)
    match step.action:
        case "wait" | "measure":  # the answer has a spinner or a button, or the steps of a dry run
            return None
        case "run" if outcome.way:
            return None
        case "run" | "look_up":
            target = link(text, links.to_model(step.model, step.stack))
        case "ask_less":
            target = link(text, links.url(**links.NO_WORKLOAD | step.workload.unusual))
        case "replace":
            target = link(text, links.to_rows(step.stack, **step.filters))
        case "add_cores" | "repeat" | "serve" | "follow":
            target = with_code(text)
    return words(strong("Next: "), target, ".", between="")


def _estimated(outcome: Outcome, estimate: Estimate) -> Markup:
    """The best news that is true comes first."""
    html = macros("detail")
    reasons = [] if outcome.hub_problem and outcome.pending else sentences.reasons(outcome, brief=bool(outcome.steps))
    lines = [words(*map(with_links, reasons)), words(*map(_lead, outcome.leads))]
    if outcome.serving and outcome.trust == "none":
        lines.insert(0 if outcome.serving.validated else 2, evidence.serving(outcome.serving))
    if outcome.pending:
        lines.append(html.working("Fetching its details from the Hub"))
    elif outcome.hub_problem:
        lines.append(html.again())
    predicts = not (outcome.hub_problem or outcome.row.was_tested)
    label = words(predicts and strong("Estimate, not a test result."), sentences.record(outcome.row))
    status = ESTIMATED[estimate.verdict]
    if passed := estimate.other_library_pass:
        status = status._replace(symbol=status_of(passed).symbol)
    return Markup(html.estimate(status, sentences.headline(outcome), label, list(filter(None, lines))))


def _recorded(outcome: Outcome, run: Run) -> Markup:
    row, leads = outcome.row, words(*map(_lead, outcome.leads))
    # With versions that work at hand, what the error means can wait in its fold.
    cause = evidence.cause(row.failure, explained=not outcome.elsewhere) if row.failure else _figures(row, run)
    serving = run.failed and not outcome.elsewhere and outcome.serving and evidence.serving(outcome.serving)
    extent = run.passed and row.sized_by == "run" and not run.own and "The test was one short prompt."
    never = run.failed and not leads and "It has no pass with other versions either."
    record = words(sentences.record(row), extent, never)
    lines = [leads and strong(leads), cause, serving, record]
    if outcome.elsewhere and run.failed:  # or the error would seem to belong to the versions that passed
        lines = [strong(words(leads, "Use those.")), record, cause]
    return Markup(macros("detail").recorded(status_of(run), sentences.headline(outcome), list(filter(None, lines))))


def _lead(lead: Lead) -> Markup:
    target = link(lead.label, links.to_model(lead.model_id, lead.stack)) if lead.model_id and lead.stack else None
    return words(lead.before, target, lead.after, between="")


def _figures(row: Row, run: Run) -> Markup | None:
    """None beyond the run's workload, about which they would mislead. The table leaves them out too."""
    if row.sized_by == "plan":
        return None
    facts = row.facts
    capacity, weights = run.record.get("hbm_capacity_gb"), facts.weight_bytes if facts else None
    peak = "peak memory"
    if (run.cores or 1) > 1:
        peak += "" if run.own else ", maybe per core"
    elif isinstance(capacity, int | float) and capacity and run.hbm_peak_gb:
        peak += f", {run.hbm_peak_gb / capacity:.0%} of a core"
    figures = {
        peak: gigabytes(run.hbm_peak_gb),
        "time with compiling": duration(run.wall_s),
        "16-bit weights": byte_size(weights) if weights else MISSING,
    }
    known = {label: value for label, value in figures.items() if value != MISSING}
    return Markup(macros("detail").figures(known)) if known else None
