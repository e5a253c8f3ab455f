"""The detail panel: the answer, then the commands, then the evidence."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from markupsafe import Markup

from domain import ids
from domain.errors import NotFound, Refusal
from domain.estimates.leads import Lead
from domain.recipes import Offer
from domain.recipes.machine import Step
from domain.words import MISSING, byte_size, compact, duration, gigabytes
from service.answers import Answer
from views.markup import links, macros
from views.markup.inline import link, outside_link, plain_link, strong, with_code, words
from views.screens import evidence, plan


class Copy(NamedTuple):
    kind: str
    label: str
    hint: str
    style: str = ""


class ShownStep(NamedTuple):
    title: str
    blocks: list[Markup]


def panel(answer: Answer, typed: plan.Typed = plan.NOTHING_TYPED) -> Markup:
    row, html = answer.row, macros("detail")
    offer = None if answer.workload and answer.pending else answer.offer  # its core count is not known yet
    top = html.top(row.model.id, links.to_model(row.model.id, row.stack), _about(answer))
    lead = html.section("answer", [*_verdicts(answer, typed), *(_actions(answer, offer) if offer else _way_on(answer))])
    checks = evidence.checklist(answer) if row.estimate and not answer.hub_problem else None
    return words(top, lead, plan.fold(typed), checks, offer and _steps(answer, offer), *evidence.sections(answer))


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
    return words(*(Markup("<span>{}</span>").format(fact) for fact in known), between=" · ")


def _verdicts(answer: Answer, typed: plan.Typed) -> list[Markup]:
    if answer.workload:
        runs = answer.status.tone in ("pass", "likely")
        both = [plan.verdict(answer, runs=runs), _verdict(answer)]
        return both if runs else both[::-1]
    unread = "The context or batch below cannot be used, so this answer is for one short prompt."
    return [_verdict(answer), macros("detail").warning(unread)] if typed.faults() else [_verdict(answer)]


def _way_on(answer: Answer) -> list[Markup]:
    """Where it is only the context or batch that leaves a model with no steps."""
    if not answer.workload or answer.pending or not replace(answer, workload=None).offer:
        return []
    plain = link("see the steps for one short prompt", links.url(**plan.NOTHING_TYPED._asdict()))
    text = words("There are no steps for this context and batch. You can ", plain, ".", between="")
    return [macros("detail").paragraph(text)]


def _verdict(answer: Answer) -> Markup:
    html, row, status = macros("detail"), answer.row, answer.status
    leads = [_lead(lead) for lead in answer.leads]
    scope = "For one short prompt:" if answer.workload and answer.cores else None
    if row.estimate:
        working = (
            html.working("Fetching its details from the Hub") if answer.pending else answer.hub_problem and html.again()
        )
        reasons = None if answer.hub_problem and answer.pending else words(*answer.sentences(brief=True))
        lines = [reasons, words(*leads), working]
        eyebrow = words(not answer.hub_problem and strong("Estimate, not a test result."), answer.record_sentence)
        return Markup(html.estimate(status, answer.headline, eyebrow, list(filter(None, lines)), scope))
    cause = evidence.cause(row.failure) if row.failure else words(_figures(answer))
    short = row.run and row.run.passed and not (scope or row.run.own) and "The test was one short prompt."
    lines = [cause, words(answer.record_sentence, short, *leads)]
    return Markup(html.recorded(status, answer.headline, list(filter(None, lines)), scope))


def _lead(lead: Lead) -> Markup:
    target = link(lead.label, links.to_model(lead.model_id, lead.stack)) if lead.model_id and lead.stack else None
    return words(lead.before, target, lead.after, between="")


def _figures(answer: Answer) -> Markup:
    run, facts = answer.row.run, answer.row.facts
    assert run is not None
    capacity, weights = run.record.get("hbm_capacity_gb"), facts.weight_bytes if facts else None
    figures = {
        f"peak memory, of {capacity:g}" if capacity else "peak memory": gigabytes(run.hbm_peak_gb),
        "with compilation": duration(run.wall_s),
        "bf16 weights": byte_size(weights) if weights else MISSING,
    }
    return Markup(macros("detail").figures(figures))


def _actions(answer: Answer, offer: Offer) -> list[Markup]:
    recipe, html = offer.recipe, macros("detail")
    offered = {
        Copy("run.py", "Copy run.py", "The script", "primary"): recipe.script,
        Copy("sync", "Copy cache sync", "The command that fetches the compiled graphs"): recipe.sync,
        Copy(
            "all", "Copy all", "One bash block that installs the packages, syncs the cache and runs run.py"
        ): recipe.script and recipe.install,
    }
    notes = [offer.note] if offer.note else []
    if recipe.gated:
        licence = "Accept its licence"
        accept = licence if answer.state.is_invented else outside_link(licence, links.hub_url(answer.row.model.id))
        notes.append(words("This model is gated. ", accept, with_code(", then set `HF_TOKEN`."), between=""))
    buttons = html.actions([copy for copy, text in offered.items() if text])
    return [buttons, html.callout(notes)] if notes else [buttons]


def _steps(answer: Answer, offer: Offer) -> Markup:
    steps = [ShownStep(step.title, _blocks(answer, offer, step)) for step in offer.recipe.steps]
    return Markup(macros("detail").steps(offer.title, offer.recipe.kind, steps))


def _blocks(answer: Answer, offer: Offer, step: Step) -> list[Markup]:
    html, blocks = macros("detail"), []
    text: list[str | None] = [step.text]
    if step.command:
        kind = "step" if step.name == "sync" else step.name  # the button that is named for it is at the top
        blocks.append(html.command(step.name, kind, step.title, step.command))
    if step.name == "run.py" and offer.recipe.script:
        blocks += _script(answer, offer)
        text.append(_starter_link(answer, offer))
    if step.name == "container" and not offer.recipe.container and (other := answer.pass_with_image):
        stack = answer.row.estimator.catalog.stacks.label(other.stack)
        known = link(stack, links.to_model(answer.row.model.id, other.stack))
        text.append(words("A container is known for ", known, ", where it passes.", between=""))
    blocks.append(html.muted(words(*text)))
    if step.warning:
        blocks.append(html.warning(step.warning))
    if step.links:
        blocks.append(html.links([outside_link(*each) for each in step.links]))
    return blocks


def _script(answer: Answer, offer: Offer) -> list[Markup]:
    row, html = answer.row, macros("detail")
    which = answer.workload._asdict() if answer.workload else {} if row.run else {"adapted": "true"}
    query = links.url(row.stack, model=row.model.id, **which)
    address = links.to_api("run.py", query)
    curl = Markup("curl -fsSL -o run.py '<span data-origin></span>{}'").format(address)
    return [
        html.script(f"{query}&v={offer.recipe.fingerprint}", address),
        html.command("curl", "curl", "Download run.py", curl),
    ]


def _starter_link(answer: Answer, offer: Offer) -> Markup | None:
    with suppress(NotFound):
        if offer.recipe.kind != "starter" and ids.is_valid(answer.row.model.id) and answer.starter():
            href = links.to_api("run.py", links.url(answer.row.stack, model=answer.row.model.id, starter="true"))
            starter = plain_link("our starter script", href)
            return words("To rehearse on a CPU first, take ", starter, ", which was never run on Trainium.", between="")
    return None
