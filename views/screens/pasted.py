"""Answers to what a visitor pastes: a list of models, a log, or a package listing."""

from markupsafe import Markup

from domain.dataset import Catalog, Stack
from domain.readers import environment, failure_in
from domain.reports import overview
from domain.words import plural
from service.answers import Checklist, reports
from views.markup import button, link, links, macros, words
from views.screens import evidence
from views.screens.overview import Bar, chart
from views.screens.table_columns import missing_row, plain_table, rows_html


def checked_list(report: Checklist) -> Markup:
    stacks, total, scores = report.state.require().catalog.stacks, len(report.models), report.scores
    title = f"{report.passed} of {plural(total, 'model')} {'has' if report.passed == 1 else 'have'} a recorded pass"
    if in_doubt := len(report.in_doubt(report.stack)):
        title += f", {in_doubt:,} of them in doubt" if report.passed > 1 else ", which is in doubt"
    warnings = [line.message for line in report.wanted.unread]
    if unasked := [answer for answer in report.answers if answer.hub_problem]:
        others = f" and {len(unasked) - 1} more" if unasked[1:] else ""
        warnings.append(f"{unasked[0].row.model.id}{others}: {unasked[0].hub_problem}")
    bars = []
    for stack, passed, failed in scores:
        label = stacks.brief(stack, stacks.default) + (" (best)" if passed and stack == scores[0].stack else "")
        doubts, share = len(report.in_doubt(stack)), (passed + failed) / total
        clean, rest = passed - doubts, _rest(total, failed, doubts)
        bars.append(
            Bar(label, links.to_stack(stack), clean, failed, share, str(clean), rest, stack == report.stack, doubts)
        )
    rows = (rows_html([m.answer.row]) if m.answer else missing_row(m.model_id, m.note or "") for m in report.models)
    need, table = f"On {stacks.label(report.stack)}. {report.need_sentence}", plain_table(words(*rows))
    by_stack = chart("Stack", "Passes", bars, 5)
    return Markup(macros("check").report(title, need, warnings, report.wanted.notes, table, by_stack))


def _rest(total: int, failed: int, in_doubt: int) -> str:
    counts = {"in doubt": in_doubt, "failed": failed}
    return ", ".join([f"of {total}", *(f"{count} {what}" for what, count in counts.items() if count)])


def explained_log(content: bytes, catalog: Catalog, stack: Stack) -> Markup:
    found = reports.explanation_on(catalog, stack, failure_in(content))
    failure, muted = found.failure, macros("detail").muted
    here = [evidence.failing_alike(each.failure, each.models, stack) for each in found.recorded if each.stack == stack]
    if not here:
        of_kind = failure.is_known and any(f.kind is failure.kind for _, f in overview.failures_on(catalog, stack))
        others = of_kind and link("See others of this kind.", links.to_rows(stack, failure=failure.kind.name))
        here = [muted(words(f"No run on this stack has the same {'code' if failure.code else 'error'}.", others))]
    elsewhere = [
        link(f"{plural(len(models), 'model')} on {catalog.stacks.label(other)}", links.to_rows(other, error=error.key))
        for other, error, models in found.recorded
        if other != stack
    ]
    on_others = elsewhere and muted(words("Failing the same way with other versions:", words(*elsewhere, between="; ")))
    return words(evidence.cause(failure), *here, on_others)


def matched_packages(content: bytes, catalog: Catalog) -> Markup:
    found = environment.match(content, catalog)
    use = button(f"Use {catalog.stacks.label(found.stack)}", links.to_stack(found.stack, **{"from": "", "to": ""}))
    table = found.differences and macros("compare").packages(found.differences, "Yours", "Tested")
    return words(macros("detail").paragraph(found.sentence), table, use)
