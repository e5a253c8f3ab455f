"""The compare tab, and its panel of two scripts."""

from collections.abc import Callable, Mapping
from typing import Any

from markupsafe import Markup

from trainium_support.domain.browse import COLUMNS
from trainium_support.domain.browse.query import bounded
from trainium_support.domain.browse.status import dataset_says, status_of
from trainium_support.domain.dataset import Catalog, Model, Stack, StackChoice, Stacks
from trainium_support.domain.readers import failure_of
from trainium_support.domain.reports import changes
from trainium_support.domain.reports.changes import Change, Comparison, Shift
from trainium_support.domain.words import MISSING, shorten
from trainium_support.service.answers import reports

from ..markup import links, macros
from ..markup.inline import Choice, chip, link, strong, words
from . import evidence

_MOST_ROWS = 300
_LISTS = {
    "broken": ("Broken", "These passed with the first set of versions, and failed with the second."),
    "fixed": ("Fixed", "These failed with the first set of versions, and passed with the second."),
    "doubted": ("In doubt", "These passed with both, but a test's own check of the output did not agree."),
    "added": ("Added", "These were tested only with the second set of versions."),
    "dropped": ("Dropped", "These were tested only with the first set of versions."),
}
_DIFF_KINDS = {"+": "plus", "-": "minus", "@": "hunk"}


def parts(catalog: Catalog, choice: StackChoice, params: Mapping[str, str]) -> dict[str, str]:
    stacks, (source, to) = catalog.stacks, _asked(catalog, choice, params)
    later = stacks.named(bounded("to", to), choice)
    if not source and stacks.before(later) is None:
        text = "No older versions were tested with this library and chip. Under From, choose what to compare with."
        return {"compare_pickers": _pickers(stacks, None, later), "compare": macros("table").empty(text)}
    pair = reports.stacks_to_compare(catalog, source, to, choice)
    return {"compare_pickers": _pickers(stacks, *pair), "compare": _report(reports.comparison(catalog, *pair), stacks)}


def _asked(catalog: Catalog, choice: StackChoice, params: Mapping[str, str]) -> tuple[str, str]:
    """Someone who chose older versions wants to know what an upgrade would change, so the page looks forward."""
    source, to = params.get("from", ""), params.get("to", "")
    if not (source or to) and (newer := reports.newer_stack(catalog, chosen := catalog.stacks.choose(choice))):
        return chosen.id, newer.id
    return source, to


def script_panel(catalog: Catalog, model: Model, choice: StackChoice, params: Mapping[str, str]) -> Markup:
    pair = reports.stacks_to_compare(catalog, *_asked(catalog, choice, params), choice)
    html, (before, after) = macros("detail"), (model.run_on(stack) for stack in pair)
    lines = [
        evidence.Line(link(catalog.stacks.label(s), links.to_model(model.id, s)), side, status_of(model.rows.get(s)))
        for side, s in zip(("From", "To"), pair, strict=True)
    ]
    failures = {"The error before": before and failure_of(before), "The error after": after and failure_of(after)}
    if not (before and before.script and after and after.script):
        diff = html.paragraph("There is nothing to compare, because a script was not saved for both sets of versions.")
    elif changed := changes.script_diff(before, after):
        diff = macros("compare").diff([(_DIFF_KINDS.get(line[:1], ""), line) for line in changed])
    else:
        diff = html.paragraph("The script is the same for both sets of versions.")
    return words(
        html.top(model.id, links.to_comparison(*pair, tab="compare", model=model.id), ""),
        html.section("answer", [html.lines(lines)]),
        *(html.titled(title, [evidence.cause(failure)]) for title, failure in failures.items() if failure),
        html.titled("What changed in the test script (run.py)", [diff]),
    )


def _pickers(stacks: Stacks, source: Stack | None, destination: Stack) -> Markup:
    sources = [] if source else [Choice("Choose versions", links.to_comparison(None, destination), on=True)]
    destinations = []
    for stack in stacks.all:
        label = stacks.brief(stack, stacks.default)
        sources.append(Choice(label, links.to_comparison(stack, destination), stack.id, stack == source))
        destinations.append(Choice(label, links.to_comparison(source, stack), stack.id, stack == destination))
    return macros("compare").pickers(sources, destinations, source and links.to_comparison(destination, source))


def _report(comparison: Comparison, stacks: Stacks) -> Markup:
    html, lists = macros("compare"), {name: getattr(comparison, name) for name in _LISTS}

    def card(name: str, title: str, meaning: str, found: list[Any], describe: Callable[[Any], tuple[str, str]]) -> str:
        entries = [(each.model.id, *describe(each)) for each in found[:_MOST_ROWS]]
        heading = f"{title} ({len(found):,})"
        return html.card(comparison.pair, name, heading, meaning, entries, len(found) > _MOST_ROWS) if found else ""

    cards = [card(name, *_LISTS[name], found, _change) for name, found in lists.items()]
    meaning = "Their cores, memory or test time changed a lot. Test time includes compiling, so it is not speed."
    cards.append(card("changed", "Large changes", meaning, comparison.shifts, lambda shift: _shift(shift, comparison)))
    figures = [(name if found else "", _LISTS[name][0], f"{len(found):,}") for name, found in lists.items()]
    packages = [(p.package.replace("_", "-"), p.before or MISSING, p.after or MISSING) for p in comparison.packages]
    alone = comparison.compiler_alone
    hold = alone and link(
        f"Compare only the compilers, with {alone[0].library_label} on both sides.", links.to_comparison(*alone)
    )
    caution = comparison.caution and macros("frame").news(words(comparison.caution, hold))
    return words(
        caution, html.summary(comparison.headline, *map(stacks.label, comparison.pair), figures, packages), *cards
    )


def _change(change: Change) -> tuple[str, str]:
    failure = change.failure
    if failure and len(change.runs) == 2:
        why = words(strong(f"{failure.kind.label}."), shorten(failure.cause, 140))
    else:
        why = words(shorten(change.cause or "", 140), failure and f"Its other test failed: {failure.kind.label}.")
    before, after = (words(chip(status_of(run)), dataset_says(run)) for run in (change.before, change.after))
    return words(before, "→", after), words(why, change.own_remark)


def _shift(shift: Shift, comparison: Comparison) -> tuple[str, str]:
    shown = COLUMNS[shift.measure].shown
    assert shown is not None
    growth = 100 * (shift.after / shift.before - 1)
    own = ", counting your own run" if comparison.is_by_own_run(shift.model) else ""
    return shown.label, f"{shown.format(shift.before)} → {shown.format(shift.after)} ({growth:+.0f}%){own}"
