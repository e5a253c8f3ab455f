"""The overview tab: charts of a stack's runs, and how estimates work and fare."""

from collections import Counter
from typing import NamedTuple

from markupsafe import Markup

from trainium_support.domain.browse.status import ESTIMATED
from trainium_support.domain.dataset import Catalog, Model, Run, Stack, doubt_about
from trainium_support.domain.estimates.backtest import Backtest
from trainium_support.domain.estimates.findings import QUESTIONS, TITLES
from trainium_support.domain.reports import overview
from trainium_support.domain.words import MISSING, compact, percent, plural
from trainium_support.service.answers import reports
from trainium_support.service.loading import State

from ..markup import link, links, macros, strong, words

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
        return Markup(html.paragraph(nothing))
    rest = bars[most:] and html.folded(f"more-{name}", f"{len(bars) - most} more", [table(name, measure, bars[most:])])
    return words(table(name, measure, bars[:most]), rest)


def parts(state: State, stack: Stack) -> dict[str, str]:
    catalog, html = state.require().catalog, macros("overview")
    label, compare = catalog.stacks.label(stack), link("compare two of them", links.to_tab("compare"))
    charts = html.charts(
        label,
        compare,
        link("Explain an error", links.to_tab("explain")),
        chart("Versions", "Passes", _pass_rates(catalog, stack), 8),
        chart(
            "Cause",
            "Models and their monthly downloads",
            _causes(catalog, stack),
            16,
            "No model failed with these versions.",
        ),
        chart("Architecture", "Passes", _architectures(catalog, stack), 16, "No model was tested with these versions."),
    )
    questions = {TITLES[name]: question for name, question in QUESTIONS.items()}
    return {"overview": charts, "estimates": html.estimates(questions, ESTIMATED, _accuracy(state, stack))}


def _pass_rates(catalog: Catalog, chosen: Stack) -> list[Bar]:
    bars = []
    catalog = catalog.dataset
    for stack in catalog.stacks.all:
        passed, ran = overview.tally(catalog.counts[stack])
        doubts, label = len(catalog.in_doubt(stack)), catalog.stacks.brief(stack, catalog.stacks.default)
        clean, href = passed - doubts, links.to_rows(stack)
        detail = _with_doubts(f"{clean:,} of {ran:,}", doubts)
        bars.append(Bar(label, href, clean, ran - passed, 1, percent(clean, ran), detail, stack == chosen, doubts))
    return bars


def _causes(catalog: Catalog, stack: Stack) -> list[Bar]:
    """The team's own failures have bars of their own, so that the published figures stay as they are."""
    failures, bars = overview.failures_on(catalog, stack), []
    published = overview.causes(failed for failed in failures if not failed.own)
    own = overview.causes(failed for failed in failures if failed.own)
    most = max((cause.downloads for cause in (*published, *own)), default=0) or 1
    for causes, mark in ((own, _OWN), (published, "")):
        for kind, models, downloads in causes:
            href = links.to_rows(stack, failure=kind.name)
            detail = f"{compact(downloads)}\N{NO-BREAK SPACE}downloads" if downloads else ""
            bars.append(Bar(kind.label + mark, href, 0, 1, downloads / most, plural(len(models), "model"), detail))
    return bars


def _architectures(catalog: Catalog, stack: Stack) -> list[Bar]:
    own = [(model, run) for model, run in catalog.runs_on(stack) if run.own]
    published = catalog.dataset.runs_on(stack)
    most = max(Counter(overview.architecture_of(model) for model, _ in (*own, *published)).values(), default=1)
    return [*_architecture_bars(own, stack, most, _OWN), *_architecture_bars(published, stack, most, "")]


def _architecture_bars(runs: list[tuple[Model, Run]], stack: Stack, most: int, mark: str) -> list[Bar]:
    doubts, bars = Counter(overview.architecture_of(model) for model, run in runs if doubt_about(run)), []
    for name, (passed, ran) in overview.by_architecture(runs):
        href = links.to_rows(stack, architecture=name)
        clean, detail = passed - doubts[name], _with_doubts(f"of {ran:,} pass", doubts[name])
        bars.append(
            Bar(name + mark, href, clean, ran - passed, ran / most, f"{clean:,}", detail, in_doubt=doubts[name])
        )
    return bars


def _with_doubts(detail: str, doubts: int) -> str:
    return f"{detail}, and {doubts:,}\N{NO-BREAK SPACE}in\N{NO-BREAK SPACE}doubt" if doubts else detail


def _accuracy(state: State, stack: Stack) -> list[Markup]:
    catalog, html = state.require().catalog.dataset, macros("detail")
    if stack not in catalog.counts:
        return [html.paragraph("This is measured on the published tests, and only your team has run these versions.")]
    if not any(model.facts for model, _ in catalog.runs_on(stack)):
        why = state.faults.get("facts") or state.faults.get("rankings") or state.faults.get("results")
        text = "This cannot be measured yet: it needs the Hub's details about the tested models."
        return [
            html.paragraph(words(text, why or ("They are on their way." if state.refreshing else "The Hub gave none.")))
        ]
    score = reports.accuracy(catalog, stack)
    method = (
        f"To find out, the app took each model that was tested with {catalog.stacks.label(stack)}, hid its own "
        "results, and estimated it from similar models."
    )
    doubts = (
        catalog.in_doubt(stack) and "A pass in doubt counts as a pass here, since estimates do not judge the output."
    )
    invented = state.is_invented and strong("These figures come from the invented sample and mean nothing.")
    rows = [(ESTIMATED[verdict], *_fared(score, verdict)) for verdict in ("likely", "unlikely", "mixed", "unknown")]
    return [
        html.muted(words(method, doubts, invented)),
        macros("overview").accuracy(rows),
        *map(html.paragraph, _totals(score)),
        html.callout(
            [
                "The tested models are the popular ones, which get the most care. "
                "Expect estimates for others to be right less often."
            ]
        ),
    ]


def _fared(score: Backtest, verdict: str) -> tuple[str, str]:
    judged, passed = score.judged[verdict], score.passed[verdict]
    if not judged:
        return "No tested model got it.", MISSING
    right = {"likely": passed, "unlikely": judged - passed}.get(verdict)
    fared = f"It predicts neither result. {passed} of {judged} passed."
    if right is not None:
        fared = f"It was right for {right} of {plural(judged, 'model')}."
    return fared, f"Right for {passed} of {judged}"


def _totals(score: Backtest) -> list[str]:
    totals = []
    if score.calls:
        no_gain = (
            ", so here the estimates do no better than that" if score.right <= score.right_by_guessing_pass else ""
        )
        totals.append(
            f"Together, Likely and Unlikely were right for {score.right} of {plural(score.calls, 'model')}. "
            f"Always guessing “pass” would be right for {score.right_by_guessing_pass}{no_gain}."
        )
    if score.sized:
        totals.append(
            f"The estimated number of cores was right for {score.size_exact} of {plural(score.sized, 'model')} that "
            f"passed, and too low for {score.size_too_low or 'none'}. Going by the size of the weights alone "
            f"would be right for {score.memory_rule_exact}."
        )
    return totals
