"""The detail panel: the answer, then the commands, then the evidence, folded."""

from contextlib import suppress
from dataclasses import replace

from markupsafe import Markup

from trainium_support.domain.errors import NotFound, Refusal
from trainium_support.domain.estimates.leads import Lead
from trainium_support.domain.recipes.offers import how_to_measure
from trainium_support.domain.words import MISSING, byte_size, compact, duration, gigabytes
from trainium_support.service.answers import Answer
from trainium_support.settings import how_to_install

from ..markup import links, macros
from ..markup.inline import link, strong, with_code, words
from . import evidence, plan, steps


def panel(answer: Answer, typed: plan.Typed = plan.NOTHING_TYPED) -> Markup:
    row, html, commands = answer.row, macros("detail"), steps.best(answer)
    top = html.top(row.model.id, links.to_model(row.model.id, row.stack), _about(answer))
    lead = html.section("answer", [*_verdicts(answer, typed), *([] if commands else _way_on(answer))])
    return words(top, lead, commands, plan.fold(typed), *evidence.sections(answer))


def refusal(error: Refusal) -> Markup:
    title = "Not found" if isinstance(error, NotFound) else "No answer"
    return Markup(macros("detail").refusal(title, with_code(str(error))))


def _about(answer: Answer) -> Markup:
    facts = answer.row.facts
    invented = answer.state.is_invented and strong("Invented sample")
    if facts is None:
        return words(invented)
    parameters = facts.true_parameters and f"{compact(facts.true_parameters)} parameters"
    downloads = facts.downloads is not None and f"{compact(facts.downloads)} downloads"
    licence = "its own licence" if facts.license == "other" else facts.license
    known = filter(None, (invented, facts.task, facts.model_type, parameters, licence, downloads))
    return words(*(Markup("<span>{}</span>").format(fact) for fact in known))


def _verdicts(answer: Answer, typed: plan.Typed) -> list[Markup]:
    if answer.workload:
        runs = answer.is_promising and not answer.row.doubt
        both = [plan.verdict(answer, runs=runs), _verdict(answer)]
        return both if runs else both[::-1]
    unread = "The context or batch below cannot be used, so this answer is for one short prompt."
    return [_verdict(answer), macros("detail").warning(unread)] if typed.faults() else [_verdict(answer)]


def _way_on(answer: Answer) -> list[Markup]:
    """For a model that has no steps only because no core count is known for it."""
    html = macros("detail")
    if answer.pending:
        return []
    measure = with_code(f"{how_to_measure(answer.row.model.id)} {how_to_install()}")
    if answer.workload and replace(answer, workload=None).offer:
        plain = link("see the steps for one short prompt", links.url(**plan.NOTHING_TYPED._asdict()))
        text = words("There are no steps for this context and batch. You can ", plain, ".", between="")
        with suppress(Refusal):
            text = words(text, any(option.fits == "unknown" for option in answer.plan.options) and measure)
        return [html.paragraph(text)]
    if answer.needs_measuring:
        return [html.paragraph(words("It is not known how many cores it needs.", measure))]
    return []


def _verdict(answer: Answer) -> Markup:
    """The best news that is true comes first."""
    html, row, status = macros("detail"), answer.row, answer.status
    leads = words(*map(_lead, answer.leads))
    serving = None if answer.is_promising else evidence.serving(answer)
    scope = "For one short prompt:" if answer.workload and answer.cores else None
    if row.estimate:
        working = (
            html.working("Fetching its details from the Hub") if answer.pending else answer.hub_problem and html.again()
        )
        sentences = [] if answer.hub_problem and answer.pending else answer.sentences(brief=answer.has_steps)
        lines = [words(*map(evidence.with_links, sentences)), leads, working]
        lines.insert(0 if answer.serving and answer.serving.validated else 2, serving)
        predicts = not (answer.hub_problem or row.estimate.other_library_pass)
        label = words(predicts and strong("Estimate, not a test result."), answer.record_sentence)
        return Markup(html.estimate(status, answer.headline, label, list(filter(None, lines)), scope))
    # With versions that work at hand, what the error means can wait in its fold.
    cause = evidence.cause(row.failure, explained=not answer.working_offer) if row.failure else _figures(answer)
    short = row.run and row.run.passed and not (scope or row.run.own) and "The test was one short prompt."
    never = not (answer.is_promising or leads) and "It has no pass with other versions either."
    lines = [leads and strong(leads), cause, serving, words(answer.record_sentence, short, never)]
    return Markup(html.recorded(status, answer.headline, list(filter(None, lines)), scope))


def _lead(lead: Lead) -> Markup:
    target = link(lead.label, links.to_model(lead.model_id, lead.stack)) if lead.model_id and lead.stack else None
    return words(lead.before, target, lead.after, between="")


def _figures(answer: Answer) -> Markup | None:
    run, facts = answer.row.run, answer.row.facts
    assert run is not None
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
