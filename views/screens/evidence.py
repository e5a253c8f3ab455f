"""The panel's evidence: the checks, the error, the relatives, other versions and the dataset's row."""

from typing import NamedTuple

from markupsafe import Markup

from trainium_support.domain import ids
from trainium_support.domain.browse import Row
from trainium_support.domain.browse.status import Status, dataset_says, status_of
from trainium_support.domain.dataset import Model
from trainium_support.domain.dataset.results import Run, checks_of
from trainium_support.domain.dataset.stacks import Stack, library_name
from trainium_support.domain.estimates.findings import TITLES, CheckState
from trainium_support.domain.outcomes import Outcome, sentences
from trainium_support.domain.readers.failures import Failure, failure_of
from trainium_support.domain.recipes.serving import Serving
from trainium_support.domain.reports import history
from trainium_support.domain.text import plain
from trainium_support.domain.words import compact, day, plural, shorten
from trainium_support.service.answers import reports
from trainium_support.service.loading import State

from ..markup import links, macros
from ..markup.inline import chip, link, model_link, outside_link, strong, with_code, with_links, words
from . import steps

_MARKS: dict[CheckState, Status] = {
    "yes": Status("✓", "Yes", "pass"),
    "no": Status("✕", "No", "fail"),
    "unknown": Status("?", "Not known", "none"),
}
_NAMED_ALIKE = 6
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


def sections(state: State, outcome: Outcome) -> list[Markup]:
    """Each is folded. Its key keeps it open from one model to the next."""
    row, html = outcome.row, macros("detail")
    why = sentences.checks_title(row) if row.estimate else "What went wrong" if row.failure else "What the test checked"
    record = "Your own run's record" if row.recorded and row.recorded.own else "The dataset's record"
    served = (
        outcome.serving if outcome.trust != "none" or (row.run and outcome.elsewhere) else None
    )  # otherwise the answer has it
    found = {
        ("why", why): _why(outcome),
        ("history", "Other versions"): _history(row),
        ("serving", "Serving"): [html.paragraph(serving(served))] if served else [],
        ("record", record): _record(row.recorded),
        ("published", "The published result"): _displaced(row.recorded.displaced if row.recorded else None),
        ("badge", "Model card badge"): _badge(row) if row.run and ids.is_valid(row.model.id) else [],
    }
    return [*(html.fold_out(*name, blocks) for name, blocks in found.items() if blocks), _sources(state, row.model.id)]


def checklist(outcome: Outcome) -> Markup:
    estimate = outcome.row.outlook
    assert estimate is not None
    said = () if outcome.steps or outcome.untested_kind else estimate.deciding  # the answer has them whole
    texts = {check.name: "See above." if check.name in said else check.text for check in estimate.checks}
    checks = [(_MARKS[check.state], TITLES[check.name], with_links(texts[check.name])) for check in estimate.checks]
    return Markup(macros("detail").checklist(checks))


def cause(failure: Failure, *, explained: bool = True) -> Markup:
    meaning = words(strong(f"{failure.kind.label}."), explained and _meaning(failure))
    return Markup(macros("detail").cause(meaning, failure.cause))


def serving(found: Serving) -> Markup:
    return words(found.sentence, outside_link("AWS's guide", found.url))


def _meaning(failure: Failure) -> Markup:
    page = failure.url and outside_link(f"AWS's page for {failure.code}", failure.url)
    return words(with_code(failure.kind.explanation), page)


def _why(outcome: Outcome) -> list[Markup]:
    row, html = outcome.row, macros("detail")
    if row.run:
        return _error(outcome) if row.failure else _checked(row.run) if row.run.passed else []
    if outcome.hub_problem:
        return []
    method = html.paragraph(link("How estimates work", links.to_tab("estimates")))
    return [checklist(outcome), *_relatives(row), method]


def failing_alike(alike: reports.Alike, but: Model | None = None) -> Markup:
    lines = []
    for found, where in ((alike.models, ""), (alike.own, " in your own runs")):
        if models := [model for model in found if model is not but]:
            named = words(*(model_link(model.id, alike.stack) for model in models[:_NAMED_ALIKE]), between=", ")
            rest = len(models) - _NAMED_ALIKE
            more = rest > 0 and words(
                "and", link(f"{rest:,} more", links.to_rows(alike.stack, error=alike.failure.key))
            )
            text = f"These models failed the same way{where} with these versions:"
            lines.append(macros("detail").muted(words(text, named, more)))
    return words(*lines)


def _error(outcome: Outcome) -> list[Markup]:
    row, html = outcome.row, macros("detail")
    assert row.run and row.failure
    alike = reports.failing_alike(row.estimator.catalog, row.stack, row.failure)
    error = row.run.text("error")
    blocks = [
        outcome.elsewhere and html.paragraph(_meaning(row.failure)),
        error and html.error(plain(error)),
        failing_alike(alike, but=row.model),
    ]
    return [*(Markup(block) for block in blocks if block), *steps.failing(outcome)]


def _checked(run: Run) -> list[Markup]:
    html = macros("detail")
    limits = "A pass says nothing about speed, longer replies, training, or the older Inf2 and Trn1 chips."
    return [html.paragraph(words(*(check.sentence for check in checks_of(run)))), html.muted(limits)]


def _relatives(row: Row) -> list[Markup]:
    lines = [
        Line(
            model_link(model.id, run.stack),
            words(size and compact(size), run.cores and plural(run.cores, "core"), between=" · "),
            status_of(run),
        )
        for (model, run), size in ((each, each.parameters) for each in (row.outlook.evidence if row.outlook else ()))
        if model is not row.model
    ]
    return [macros("detail").lines(lines)] if lines else []


def _history(row: Row) -> list[Markup]:
    html, model, stacks = macros("detail"), row.model, row.estimator.catalog.stacks
    grids, blocks = history.grids(model, stacks, row.stack), []
    for grid in grids:
        is_alone = len(grids) == 1 and (grid.target, grid.library) == row.stack.upgrade_path
        title = not is_alone and strong(f"{library_name(grid.library)} on {grid.target}.")
        advice = (
            grid.advised and link(f"Use {stacks.label(grid.advised)}", links.to_model(model.id, grid.advised)) + "."
        )
        cells = {
            stacks.compiler_name(compiler): [_cell(row, stack) for stack in versions]
            for compiler, versions in grid.compilers.items()
        }
        blocks += [html.paragraph(words(title, grid.sentence, advice)), html.history(library_name(grid.library), cells)]
    before = stacks.before(row.stack)
    if before and model.run_on(before) and row.run:
        href = links.to_comparison(before, row.stack, tab="compare", model=model.id)
        blocks.append(html.paragraph(link("See what changed in its script since the versions before", href)))
    return blocks


def _cell(row: Row, stack: Stack) -> Cell:
    run = row.model.rows.get(stack)
    return Cell(stack, links.to_stack(stack, model=row.model.id), status_of(run), stack == row.stack, dataset_says(run))


def _displaced(run: Run | None) -> list[Markup]:
    if run is None:
        return []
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
        ("chip", run.stack.target),
        ("Neuron SDK", run.stack.sdk),
        *((name.replace("_", "-"), version) for name, version in versions.items()),
        ("tested", run.ran and run.tested_at and f"{day(run.tested_at)}, {run.tested_at:%H:%M} UTC"),
        *((name, plain(run.text(name) or "")) for name in texts),
        *run.extras.items(),
    ]
    return [macros("detail").record([(name, shorten(value, _VALUE_CHARS)) for name, value in values if value])]


def _sources(state: State, model_id: str) -> Markup:
    html, sources = macros("detail"), []
    if ids.is_valid(model_id) and not state.is_invented:
        sources.append(outside_link("Model page", links.hub_url(model_id)))
    if state.dataset and state.loaded and (revision := state.loaded.revision):
        sources.append(outside_link("Dataset", links.hub_url("datasets", state.dataset)))
        files = links.hub_url("datasets", state.dataset, "tree", revision)
        sources.append(outside_link(f"Revision {revision[:7]}", files))
    return Markup(html.section("sources", [html.links(sources)]) if sources else "")


def _badge(row: Row) -> list[Markup]:
    html, stacks = macros("detail"), row.estimator.catalog.stacks
    query = links.url(model=row.model.id, library=row.stack.library, target=row.stack.target)
    image, newest = links.to_api("badge.svg", query), stacks.newest_upgrade(row.stack)
    origin = Markup("<span data-origin></span>")
    markdown = Markup("[![Trainium]({0}{1})]({0}{2})").format(origin, image, query)
    differs = newest != row.stack and "You chose other versions, so it can differ from the answer above."
    note = words(f"The badge follows the newest tests, which now use {stacks.label(newest)}.", differs)
    return [html.badge(image), html.muted(note), html.command("badge", "badge", "the badge's Markdown", markdown)]
