"""The overview tab: charts of a stack's runs, and how estimates work and fare."""

from collections import Counter
from typing import NamedTuple

from markupsafe import Markup

from domain.browse.status import ESTIMATED
from domain.dataset import Catalog, Stack
from domain.estimates.backtest import Backtest
from domain.estimates.findings import QUESTIONS
from domain.reports import overview
from domain.words import MISSING, compact, percent, plural
from service.answers import reports
from service.loading import State
from views.markup import link, links, macros, strong, words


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
    label, compare = catalog.stacks.label(stack), link("compare two", links.to_tab("compare"))
    charts = html.charts(
        label,
        compare,
        chart("Stack", "Passes", _pass_rates(catalog, stack), 8),
        chart("Cause", "Downloads blocked", _causes(catalog, stack), 16, "No run failed on this stack."),
        chart("Architecture", "Passes", _architectures(catalog, stack), 16, "This stack ran no model."),
    )
    questions = {name.capitalize(): question for name, question in QUESTIONS.items()}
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
    causes, bars = overview.causes(overview.failures_on(catalog, stack)), []
    for kind, models, downloads in causes:
        href, share = links.to_rows(stack, failure=kind.name), downloads / (causes[0].downloads or 1)
        bars.append(Bar(kind.label, href, 0, 1, share, compact(downloads or None), plural(len(models), "model")))
    return bars


def _architectures(catalog: Catalog, stack: Stack) -> list[Bar]:
    found, bars = overview.by_architecture(catalog, stack), []
    doubts = Counter(map(overview.architecture_of, catalog.in_doubt(stack)))
    for name, (passed, ran) in found:
        href, share = links.to_rows(stack, architecture=name), ran / found[0][1].ran
        clean, detail = passed - doubts[name], _with_doubts(f"of {ran:,} pass", doubts[name])
        bars.append(Bar(name, href, clean, ran - passed, share, f"{clean:,}", detail, in_doubt=doubts[name]))
    return bars


def _with_doubts(detail: str, doubts: int) -> str:
    return f"{detail}, and {doubts:,}\N{NO-BREAK SPACE}in\N{NO-BREAK SPACE}doubt" if doubts else detail


def _accuracy(state: State, stack: Stack) -> list[Markup]:
    catalog, html = state.require().catalog.dataset, macros("detail")
    if stack not in catalog.counts:
        return [html.paragraph("Only your team has run these versions, and its own runs are left out of this measure.")]
    if not any(model.facts for model, _ in catalog.runs_on(stack)):
        why = state.faults.get("facts") or state.faults.get("rankings") or state.faults.get("results")
        text = "This cannot be measured yet: it needs the tested models' architectures and sizes from the Hub."
        return [html.paragraph(words(text, why or ("They are on their way." if state.refreshing else "It gave none.")))]
    score = reports.accuracy(catalog, stack)
    method = f"Each model run on {catalog.stacks.label(stack)} was judged by its relatives, with its own runs left out."
    doubts = (
        catalog.in_doubt(stack) and "A pass in doubt counts as a pass here: an estimate says nothing of the output."
    )
    invented = state.is_invented and strong("These figures come from the invented sample and mean nothing.")
    rows = [(ESTIMATED[verdict], *_fared(score, verdict)) for verdict in ("likely", "unlikely", "mixed", "unknown")]
    return [
        html.muted(words(method, doubts, invented)),
        macros("overview").accuracy(rows),
        *map(html.paragraph, _totals(score)),
        html.callout(["The tested models are the popular ones, which get the most care. Expect less for the others."]),
    ]


def _fared(score: Backtest, verdict: str) -> tuple[str, str]:
    judged, passed = score.judged[verdict], score.passed[verdict]
    if not judged:
        return "given to no tested model", MISSING
    right = {"likely": passed, "unlikely": judged - passed}.get(verdict)
    fared = f"makes no call; {passed} of {judged} passed"
    if right is not None:
        fared = f"right for {right} of {plural(judged, 'tested model')}"
    return fared, f"right for {passed} of {judged}"


def _totals(score: Backtest) -> list[str]:
    totals = []
    if score.calls:
        no_gain = ", so here the verdict adds nothing" if score.right <= score.right_by_guessing_pass else ""
        totals.append(
            f"Where it made a call, the estimate was right for {score.right} of {score.calls}. Always guessing “pass” "
            f"is right for {score.right_by_guessing_pass} of the same models{no_gain}."
        )
    if score.sized:
        totals.append(
            f"The core count was exact for {score.size_exact} of {plural(score.sized, 'passing model')}, and too low "
            f"for {score.size_too_low}. The memory rule alone was exact for {score.memory_rule_exact}."
        )
    return totals
