"""The overview tab: charts of a stack's runs, and how estimates work and fare."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from trainium_support.domain.browse.status import ESTIMATED, IN_DOUBT, counts_on, status_of
from trainium_support.domain.dataset import Catalog, Stack
from trainium_support.domain.dataset.results import EXCLUDED, PASS, UNTESTED
from trainium_support.domain.estimates.backtest import Backtest
from trainium_support.domain.estimates.findings import QUESTIONS, TITLES
from trainium_support.domain.reports import overview
from trainium_support.domain.words import MISSING, compact, percent, plural
from trainium_support.service.answers import reports
from trainium_support.service.loading import State

from ..markup import links, macros, strong, words

_OWN = " (own runs)"


class Bar(NamedTuple):
    label: str
    href: str
    passed: int
    failed: int
    share: float
    """Of the chart's width."""
    figure: str
    detail: str
    chosen: bool = False
    in_doubt: int = 0
    """Passes that are not among `passed`."""


def chart(name: str, measure: str, bars: list[Bar], most: int, nothing: str = "") -> Markup:
    """A chart is a table whose bars repeat its numbers, so it is its own text equivalent."""
    table, html = macros("overview").chart, macros("detail")
    if not bars:
        return html.paragraph(nothing)
    rest = bars[most:] and html.folded(f"more-{name}", f"{len(bars) - most} more", [table(name, measure, bars[most:])])
    return words(table(name, measure, bars[:most]), rest)


def parts(state: State, stack: Stack) -> dict[str, str]:
    catalog, html = state.require().catalog, macros("overview")
    causes, architectures = _causes(catalog, stack), _architectures(catalog, stack)
    charts = html.charts(
        catalog.stacks.label(stack),
        chart("Versions", "Passes", _pass_rates(catalog.dataset, stack), 8),
        chart("Cause", "Models and their monthly downloads", causes, 16, "No model failed with these versions."),
        chart("Architecture", "Passes", architectures, 16, "No model was tested with these versions."),
    )
    questions = {TITLES[name]: question for name, question in QUESTIONS.items()}
    return {"overview": charts, "estimates": html.estimates(questions, ESTIMATED, _accuracy(state, stack))}


def _pass_rates(catalog: Catalog, chosen: Stack) -> list[Bar]:
    bars = []
    for stack in catalog.stacks.all:
        counts, label = counts_on(catalog, stack), catalog.stacks.brief(stack, catalog.stacks.default)
        clean, ran = counts[PASS], counts.total() - counts[EXCLUDED] - counts[UNTESTED]
        bar = Bar(
            label,
            links.to_rows(stack),
            clean,
            ran - clean,
            1,
            percent(clean, ran),
            f"{clean:,} of {ran:,}",
            stack == chosen,
        )
        bars.append(_with_doubts(bar, counts))
    return bars


def _causes(catalog: Catalog, stack: Stack) -> list[Bar]:
    causes, bars = overview.causes(overview.failures_on(catalog, stack)), []
    most = max((cause.downloads for cause in causes), default=0) or 1
    for kind, own, models, downloads in causes:
        label, href = kind.label + (_OWN if own else ""), links.to_rows(stack, failure=kind.name)
        detail = f"{compact(downloads)}\N{NO-BREAK SPACE}downloads" if downloads else ""
        bars.append(Bar(label, href, 0, 1, downloads / most, plural(models, "model"), detail))
    return bars


def _architectures(catalog: Catalog, stack: Stack) -> list[Bar]:
    """The team's own runs have bars of their own, so that the published figures stay as they are."""
    runs = [(model, run) for model, run in catalog.runs_on(stack) if run.own] + catalog.dataset.runs_on(stack)
    most = max(Counter(overview.architecture_of(model) for model, _ in runs).values(), default=1)
    groups: dict[tuple[bool, str], Counter[str]] = defaultdict(Counter)
    for model, run in runs:
        groups[run.own, overview.architecture_of(model)][status_of(run).name] += 1
    bars = []
    for (own, name), counts in sorted(groups.items(), key=lambda group: (group[0][0], group[1].total()), reverse=True):
        label, href = name + (_OWN if own else ""), links.to_rows(stack, architecture=name)
        clean, ran = counts[PASS], counts.total()
        bars.append(
            _with_doubts(Bar(label, href, clean, ran - clean, ran / most, f"{clean:,}", f"of {ran:,} pass"), counts)
        )
    return bars


def _with_doubts(bar: Bar, counts: Counter[str]) -> Bar:
    """Sets the passes in doubt apart from the rest of what is no clean pass."""
    doubts = counts[IN_DOUBT.name]
    detail = f"{bar.detail}, and {doubts:,}\N{NO-BREAK SPACE}in\N{NO-BREAK SPACE}doubt"
    return bar._replace(failed=bar.failed - doubts, in_doubt=doubts, detail=detail) if doubts else bar


def _accuracy(state: State, stack: Stack) -> Markup:
    catalog, paragraph = state.require().catalog.dataset, macros("detail").paragraph
    if stack not in catalog.counts:
        return paragraph("This is measured on the published tests, and only your team has run these versions.")
    if not any(model.facts for model, _ in catalog.runs_on(stack)):
        why = state.faults.get("facts") or state.faults.get("rankings") or state.faults.get("results")
        why = why or ("They are on their way." if state.refreshing else "The Hub gave none.")
        return paragraph(f"This cannot be measured yet: it needs the Hub's details about the tested models. {why}")
    score = reports.accuracy(catalog, stack)
    method = words(
        f"To find out, the app took each model that was tested with {catalog.stacks.label(stack)}, hid its own "
        "results, and estimated it from similar models.",
        catalog.in_doubt(stack) and "A pass in doubt counts as a pass here, since estimates do not judge the output.",
        state.is_invented and strong("These figures come from the invented sample and mean nothing."),
    )
    rows = [(ESTIMATED[verdict], *_fared(score, verdict)) for verdict in ("likely", "unlikely", "mixed", "unknown")]
    return macros("overview").accuracy(method, rows, _totals(score))


def _fared(score: Backtest, verdict: str) -> tuple[str, str]:
    judged, passed = score.judged[verdict], score.passed[verdict]
    if not judged:
        return "No tested model got it.", MISSING
    right = {"likely": passed, "unlikely": judged - passed}.get(verdict)
    fared = f"It predicts neither result. {passed} of {judged} passed."
    if right is not None:
        fared = f"It was right for {right} of {plural(judged, 'model')}."
    return fared, f"Right for {passed} of {judged}"


def _totals(score: Backtest) -> Iterator[str]:
    if score.calls:
        is_no_gain = score.right <= score.right_by_guessing_pass
        yield (
            f"Together, Likely and Unlikely were right for {score.right} of {plural(score.calls, 'model')}. "
            f"Always guessing “pass” would be right for {score.right_by_guessing_pass}"
            f"{', so here the estimates do no better than that' if is_no_gain else ''}."
        )
    if score.sized:
        yield (
            f"The estimated number of cores was right for {score.size_exact} of {plural(score.sized, 'model')} that "
            f"passed, and too low for {score.size_too_low or 'none'}. Going by the size of the weights alone "
            f"would be right for {score.memory_rule_exact}."
        )
