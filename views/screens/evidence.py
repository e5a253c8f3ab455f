"""The panel's evidence: the checks, the error, the relatives, other versions and the dataset's row."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from domain import ids
from domain.browse import Row
from domain.browse.status import Status, dataset_says, status_of
from domain.dataset import Model
from domain.dataset.results import Run, checks_of
from domain.dataset.stacks import Stack, library_name
from domain.estimates.findings import CheckState
from domain.readers.failures import Failure, failure_of, plain
from domain.reports import history
from domain.words import compact, day, plural, shorten
from service.answers import Answer, reports
from views.markup import links, macros
from views.markup.inline import chip, link, model_link, outside_link, strong, words

_MARKS: dict[CheckState, Status] = {
    "yes": Status("✓", "Yes", "pass"),
    "no": Status("✕", "No", "fail"),
    "unknown": Status("?", "Not known", "none"),
}
_NAMED_ALIKE = 6
_UNFOLDED_CELLS = 12
_VALUE_CHARS = 2000


class Line(NamedTuple):
    """A linked run in a short list."""

    link: Markup
    detail: str
    status: Status


class Cell(NamedTuple):
    stack: Stack
    href: str
    status: Status
    current: bool
    note: str | None = None


def sections(answer: Answer) -> list[Markup]:
    row = answer.row
    found = {
        "The error": _error(row),
        "What was checked": _checked(row.run) if row.run and row.run.passed else [],
        "Its relatives": _relatives(row),
        "Across versions": _history(row),
        "Serving": _serving(answer),
        "Your own run" if row.recorded and row.recorded.own else "The recorded row": _record(row.recorded),
        "The dataset's row": _displaced(row.recorded.displaced) if row.recorded and row.recorded.displaced else [],
    }
    html = macros("detail")
    return [*(html.titled(title, blocks) for title, blocks in found.items() if blocks), _sources(answer)]


def checklist(answer: Answer) -> Markup:
    assert answer.row.estimate is not None
    checks = [(_MARKS[check.state], check.name.capitalize(), check.text) for check in answer.row.estimate.checks]
    return Markup(macros("detail").checklist(checks, link("How estimates work", links.to_tab("estimates"))))


def cause(failure: Failure) -> Markup:
    page = failure.url and outside_link(f"AWS's page for {failure.code}", failure.url)
    meaning = words(strong(f"{failure.kind.label}."), failure.kind.explanation, page)
    return Markup(macros("detail").cause(meaning, failure.cause))


def failing_alike(failure: Failure, models: Sequence[Model], stack: Stack) -> Markup:
    named = words(*(model_link(model.id, stack) for model in models[:_NAMED_ALIKE]), between=", ")
    rest = len(models) - _NAMED_ALIKE
    more = rest > 0 and words("and", link(f"{rest:,} more", links.to_rows(stack, error=failure.key)))
    return Markup(macros("detail").muted(words("Failing the same way on this stack:", named, more)))


def _error(row: Row) -> list[Markup]:
    if not (row.run and row.failure):
        return []
    alike = [m for m in reports.failing_alike(row.estimator.catalog, row.stack, row.failure) if m is not row.model]
    error = row.run.text("error")
    blocks = [alike and failing_alike(row.failure, alike, row.stack), error and macros("detail").error(plain(error))]
    return [Markup(block) for block in blocks if block]


def _checked(run: Run) -> list[Markup]:
    html = macros("detail")
    limits = ["A pass says nothing about throughput, longer generations, training, or Inf2 and Trn1."]
    if run.hbm_peak_gb is not None and (run.cores or 1) > 1 and not run.own:
        limits.append("The dataset does not say whether peak memory is per core.")
    return [html.paragraph(words(*(check.sentence for check in checks_of(run)))), html.muted(words(*limits))]


def _relatives(row: Row) -> list[Markup]:
    lines = [
        Line(
            model_link(model.id, run.stack),
            words(size and compact(size), run.cores and plural(run.cores, "core"), between=" · "),
            status_of(run),
        )
        for (model, run), size in ((each, each.parameters) for each in (row.estimate.evidence if row.estimate else ()))
        if model is not row.model
    ]
    return [macros("detail").lines(lines)] if lines else []


def _history(row: Row) -> list[Markup]:
    html, model, stacks = macros("detail"), row.model, row.estimator.catalog.stacks
    grids, blocks = history.grids(model, stacks, row.stack), []
    for grid in grids:
        is_alone = len(grids) == 1 and (grid.target, grid.library) == row.stack.upgrade_path
        title = not is_alone and strong(f"{library_name(grid.library)} on {grid.target}.")
        sentence = words(grid.sentence)
        if grid.advised:
            advice = link(grid.advice, links.to_model(model.id, grid.advised))
            sentence = words(grid.sentence.removesuffix(f"{grid.advice}."), advice, ".", between="")
        cells = {
            stacks.compiler_name(compiler): [_cell(row, stack) for stack in versions.values()]
            for compiler, versions in grid.compilers.items()
        }
        table, count = html.history(library_name(grid.library), cells), sum(map(len, cells.values()))
        if count > _UNFOLDED_CELLS:
            table = html.folded(f"history-{grid.target}-{grid.library}", f"All {count} stacks", [table])
        blocks += [html.paragraph(words(title, sentence)), table]
    before = stacks.before(row.stack)
    if before and model.run_on(before) and row.run:
        href = links.to_comparison(before, row.stack, tab="compare", model=model.id)
        blocks.append(html.paragraph(link("What changed in its script since the stack before", href)))
    return blocks


def _cell(row: Row, stack: Stack) -> Cell:
    run = row.model.rows.get(stack)
    return Cell(stack, links.to_stack(stack, model=row.model.id), status_of(run), stack == row.stack, dataset_says(run))


def _serving(answer: Answer) -> list[Markup]:
    serving = answer.serving
    if serving is None:
        return []
    return [macros("detail").paragraph(words(serving.sentence, outside_link("AWS's recipe", serving.url)))]


def _displaced(run: Run) -> list[Markup]:
    failure = failure_of(run)
    why = failure.cause if failure else not run.ran and run.why_excluded
    return [macros("detail").paragraph(words(chip(status_of(run)), why)), *_record(run)]


def _record(run: Run | None) -> list[Markup]:
    if run is None:
        return []
    versions = dict(run.versions)
    versions.setdefault(run.stack.library, versions.pop("library_version", run.stack.library_version))
    texts = ("runner", "notes") if run.failed else ("runner", "notes", "error")
    values = [
        ("target", run.stack.target),
        ("Neuron SDK", run.stack.sdk),
        *((name.replace("_", "-"), version) for name, version in versions.items()),
        ("tested", run.ran and run.tested_at and f"{day(run.tested_at)}, {run.tested_at:%H:%M} UTC"),
        *((name, plain(run.text(name) or "")) for name in texts),
        *run.extras.items(),
    ]
    return [macros("detail").record([(name, shorten(value, _VALUE_CHARS)) for name, value in values if value])]


def _sources(answer: Answer) -> Markup:
    row, state, html = answer.row, answer.state, macros("detail")
    is_id, blocks, sources = ids.is_valid(row.model.id), [], []
    if row.run and is_id:
        blocks.append(html.folded("badge", "Badge for the model card", _badge(row)))
    if is_id and not state.is_invented:
        sources.append(outside_link("Model on the Hub", links.hub_url(row.model.id)))
    if state.dataset and state.loaded and (revision := state.loaded.revision):
        sources.append(outside_link("Dataset card", links.hub_url("datasets", state.dataset)))
        sources.append(
            outside_link(f"Revision {revision[:7]}", links.hub_url("datasets", state.dataset, "tree", revision))
        )
    blocks += [html.links(sources)] if sources else []
    return Markup(html.section("sources", blocks) if blocks else "")


def _badge(row: Row) -> list[Markup]:
    html, stacks = macros("detail"), row.estimator.catalog.stacks
    query = links.url(model=row.model.id, library=row.stack.library, target=row.stack.target)
    image, newest = links.to_api("badge.svg", query), stacks.newest_upgrade(row.stack)
    origin = Markup("<span data-origin></span>")
    markdown = Markup("[![Trainium]({0}{1})]({0}{2})").format(origin, image, query)
    differs = newest != row.stack and "That is not the stack shown here, so it can differ from the answer above."
    note = words(f"The badge follows the newest sweep, now {stacks.label(newest)}.", differs)
    return [html.badge(image), html.muted(note), html.command("badge", "badge", "the badge's Markdown", markdown)]
