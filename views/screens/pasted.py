"""Answers to what a visitor pastes: a list of models, a log, or a package listing."""

from dataclasses import astuple, replace

from markupsafe import Markup

from trainium_support.domain.dataset import Catalog, Stack, StackChoice
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers import environment, failure_in
from trainium_support.domain.reports import overview
from trainium_support.domain.words import plural
from trainium_support.service.answers import Checklist, reports
from trainium_support.service.answers.list_report import Checked
from trainium_support.service.schemas.fleet import Fleet, Terms

from ..markup import button, link, links, macros, words
from ..markup.inline import with_code
from . import evidence
from .fleet import fleet_card
from .overview import Bar, chart
from .table_columns import PLAIN_COLUMNS, missing_row, plain_table, rows_html

_IN_DOUBT = "A pass is in doubt when the model ran, but its output was not shown to be right."


def checked_list(every_row: Checklist) -> Markup:
    """The instances to rent come first for a list that says how its models are used."""
    try:
        terms = Terms.parse(every_row.state.require().catalog.stacks, StackChoice(*every_row.stack))
        fleet = fleet_card(Fleet.of(every_row, terms), every_row.stack)
    except BadInput as refusal:  # the list has been checked all the same
        fleet = macros("detail").callout([f"No instances were planned. {refusal}"])
    is_fleet, once = every_row.wanted.has_workloads, {model.key: model for model in every_row.models}
    best, results, tables = _results(every_row if is_fleet else replace(every_row, models=list(once.values())))
    return words(fleet, best, results, tables) if is_fleet else words(best, results, tables, fleet)


def _results(report: Checklist) -> tuple[Markup, Markup, Markup]:
    stacks, total, best = report.state.require().catalog.stacks, report.total, report.best
    tally = report.tally(report.stack)
    switch = best and best != report.stack and button("Use those versions", links.to_stack(best))
    warnings = [line.message for line in report.wanted.unread]
    if unasked := list({each.row.model.id: each for each in report.outcomes if each.hub_problem}.values()):
        others = f" and {len(unasked) - 1:,} more" if unasked[1:] else ""
        warnings.append(f"{unasked[0].row.model.id}{others}: {unasked[0].hub_problem}")
    bars = []
    for score in report.scores:
        stack, passed, failed = score.stack, score.passed, score.failed
        label = stacks.brief(stack, stacks.default) + (" (best)" if stack == best else "")
        doubts = score.in_doubt
        share, rest = (passed + doubts + failed) / total, _rest(total, failed, doubts)
        bars.append(
            Bar(label, links.to_stack(stack), passed, failed, share, str(passed), rest, stack == report.stack, doubts)
        )
    rows = (_listed(model, with_workload=report.wanted.has_workloads) for model in report.models)
    about = [] if best == report.stack else [f"These results are for {stacks.label(report.stack)}."]
    if report.in_doubt(report.stack):
        about.append(_IN_DOUBT)
    html, title = macros("check"), tally[0].upper() + tally[1:]
    return (
        html.best(report.best_sentence, switch or ""),
        html.report(title, [*about, report.need_sentence], map(with_code, warnings), report.wanted.notes),
        html.tables(plain_table(words(*rows)), chart("Versions", "Models that passed", bars, 5)),
    )


def _listed(model: Checked, *, with_workload: bool) -> Markup:
    row = model.outcome.row if model.outcome else None
    html = rows_html([row], own_workload=with_workload) if row else missing_row(model.model_id, model.note or "")
    if not with_workload:
        return html
    plan = row.plan if row and row.sized_by == "plan" else None
    asked = f"Estimate: {plan.headline}" if plan and not plan.fault else f"With {model.workload.label}."
    text = words(f"{plural(model.replicas, 'replica')}.", asked, plan.fault if plan else None)
    return words(html, macros("check").asked(text, PLAIN_COLUMNS))


def _rest(total: int, failed: int, in_doubt: int) -> str:
    counts = {"in doubt": in_doubt, "failed": failed}
    return ", ".join([f"of {total}", *(f"{count} {what}" for what, count in counts.items() if count)])


def explained_log(content: bytes, catalog: Catalog, stack: Stack) -> Markup:
    found = reports.explanation_on(catalog, stack, failure_in(content))
    failure, muted = found.failure, macros("detail").muted
    here = [evidence.failing_alike(each) for each in found.recorded if each.stack == stack]
    if not here:
        of_kind = failure.is_known and any(f.kind is failure.kind for _, f, _ in overview.failures_on(catalog, stack))
        same = "error code" if failure.code else "error"
        others = of_kind and link(
            "See the models with other errors of this kind.", links.to_rows(stack, failure=failure.kind.name)
        )
        here = [muted(words(f"No tested model had this {same} with these versions.", others))]
    elsewhere = [
        link(
            f"{plural(len(models), 'model')} with {catalog.stacks.label(other)}{whose}",
            links.to_rows(other, error=error.key),
        )
        for other, error, published, own in found.recorded
        for models, whose in ((published, ""), (own, " (own runs)"))
        if models and other != stack
    ]
    on_others = elsewhere and muted(
        words("With other versions, these failed the same way:", words(*elsewhere, between="; "))
    )
    return words(evidence.cause(failure), *here, on_others)


def matched_packages(content: bytes, catalog: Catalog) -> Markup:
    found = environment.match(content, catalog)
    # With no pair of its own, Compare looks forward from the chosen versions.
    use = links.to_stack(found.stack, **{"from": "", "to": ""})
    table = found.differences and macros("compare").packages(map(astuple, found.differences), "Yours", "Tested")
    buttons = [button(f"Use {catalog.stacks.label(found.stack)}", use)]
    if reports.newer_stack(catalog, found.stack):
        upgrade = links.to_stack(found.stack, **{"from": "", "to": "", "tab": "compare", "model": ""})
        buttons.append(button("See what an upgrade changes", upgrade))
    return words(macros("detail").paragraph(with_code(found.note)), table, macros("check").actions(buttons))
