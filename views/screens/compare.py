"""The compare tab, and its panel of two scripts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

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
from ..markup.inline import Choice, Select, chip, link, plain_link, strong, words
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


class Entry(NamedTuple):
    model_id: str
    href: str
    shift: str
    why: str


def parts(catalog: Catalog, choice: StackChoice, params: Mapping[str, str]) -> dict[str, str]:
    source, to = _asked(catalog, choice, params)
    later = catalog.stacks.named(bounded("to", to), choice)
    if not source and catalog.stacks.before(later) is None:
        text = "No older versions were tested with this library and chip. Under From, choose what to compare with."
        return {"compare_pickers": _pickers(catalog.stacks, None, later), "compare": macros("table").empty(text)}
    pair = reports.stacks_to_compare(catalog, source, to, choice)
    report = _report(reports.comparison(catalog, *pair), catalog.stacks)
    return {"compare_pickers": _pickers(catalog.stacks, *pair), "compare": report}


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
    def option(stack: Stack, chosen: Stack | None, href: str) -> Choice:
        return Choice(stacks.brief(stack, stacks.default), href, stack.id, stack == chosen)

    blank = [] if source else [Choice("Choose versions", links.to_comparison(None, destination), on=True)]
    selects = [
        Select("from", "From", blank + [option(s, source, links.to_comparison(s, destination)) for s in stacks.all]),
        Select("to", "To", [option(s, destination, links.to_comparison(source, s)) for s in stacks.all]),
    ]
    swap = [links.to_comparison(destination, source)] if source else []
    return Markup(macros("compare").pickers(selects, swap))


def _report(comparison: Comparison, stacks: Stacks) -> Markup:
    html, lists = macros("compare"), {name: getattr(comparison, name) for name in _LISTS}
    old, new = stacks.label(comparison.source), stacks.label(comparison.destination)
    figures = [(name if found else "", _LISTS[name][0], f"{len(found):,}") for name, found in lists.items()]
    packages = [(p.package.replace("_", "-"), p.before or MISSING, p.after or MISSING) for p in comparison.packages]
    alone = comparison.compiler_alone
    hold = alone and link(
        f"Compare only the compilers, with {alone[0].library_label} on both sides.", links.to_comparison(*alone)
    )
    cards = [
        comparison.caution and macros("frame").news(words(comparison.caution, hold)),
        html.summary(
            comparison.headline,
            f"The first set is the compiler {old}. The second is {new}.",
            figures,
            html.packages(packages)
            if packages
            else macros("detail").muted("Both use the same version of every package."),
        ),
        *(_card(comparison, name, *_LISTS[name], found) for name, found in lists.items() if found),
    ]
    if comparison.shifts:
        meaning = "Their cores, memory or test time changed a lot. Test time includes compiling, so it is not speed."
        cards.append(_card(comparison, "changed", "Large changes", meaning, comparison.shifts))
    return words(*cards)


def _card(comparison: Comparison, name: str, title: str, meaning: str, items: Sequence[Change | Shift]) -> Markup:
    pair, entries = (comparison.source, comparison.destination), []
    for item in items[:_MOST_ROWS]:
        href = links.to_comparison(*pair, tab="compare", model=item.model.id)
        entries.append(
            Entry(item.model.id, href, *(_shift(item, comparison) if isinstance(item, Shift) else _change(item)))
        )
    everything = plain_link("See them all as JSON.", links.to_api("compare", links.to_comparison(*pair)))
    notes = {"more": words(f"These are the {_MOST_ROWS} most downloaded.", everything)} if items[_MOST_ROWS:] else {}
    return Markup(macros("compare").card(name, f"{title} ({len(items):,})", meaning, entries, notes))


def _change(change: Change) -> tuple[str, str]:
    failure, on_both = change.failure, all(run and run.ran for run in (change.before, change.after))
    if failure and on_both:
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
