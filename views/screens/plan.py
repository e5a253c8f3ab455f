"""Will it fit? The panel's fold, with a bar of one core's memory for each core count."""

from typing import NamedTuple

from markupsafe import Markup

from trainium_support.domain.browse import Status
from trainium_support.domain.browse.status import ESTIMATED
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.plan import MEMORY_ONLY, NEVER_TESTED, Option, Plan
from trainium_support.domain.estimates.planner import Fits
from trainium_support.domain.outcomes import Outcome
from trainium_support.domain.words import amount, byte_size, plural
from trainium_support.domain.workload import SHORT_PROMPT, Workload

from ..markup import macros
from ..markup.inline import words

_MARKS: dict[Fits, Status] = {
    "yes": Status("✓", "Fits", "likely", True),
    "tight": Status("!", "Tight", "mixed", True),
    "no": Status("✕", "Too big", "unlikely", True),
    "unknown": Status("?", "Not known", "unknown", True),
}
_NO_SPLIT = Status("✕", "Cannot split", "unlikely", True)
_TOO_LONG = Status("✕", "Too long", "unlikely", True)


class Bar(NamedTuple):
    """In percent of one core's memory."""

    weights: float
    cache: float
    at_least: bool


class Line(NamedTuple):
    cores: int
    label: str
    mark: Status
    bar: Bar | None
    facts: list[str]
    remark: str
    chosen: bool


def fold(workload: Workload) -> Markup:
    """Without the plan, which the page's script fetches once the panel is painted."""
    return Markup(macros("plan").fold(workload != SHORT_PROMPT))


def verdict(outcome: Outcome) -> Markup:
    """The plan in a sentence, for the top of the panel. Room in memory is good news only about a model that runs."""
    html, plan, facts = macros("plan"), outcome.row.plan, outcome.row.facts
    if outcome.pending:
        return Markup(html.verdict(_MARKS["unknown"], macros("detail").working("Working out whether it fits")))
    if plan.fault:
        return Markup(html.verdict(_MARKS["unknown"], plan.fault))
    if plan.is_too_long:
        return Markup(html.verdict(_TOO_LONG, plan.headline, "The limit is from its config.json."))
    if plan.deploy is None:
        return Markup(html.verdict(_overall(plan), plan.headline))
    if outcome.trust in ("pass", "likely"):
        return Markup(html.verdict(ESTIMATED["likely"], plan.headline))
    is_copy = facts and not facts.is_whole
    caveat = "It counts only memory, and for the whole, unquantized model." if is_copy else MEMORY_ONLY
    return Markup(html.verdict(ESTIMATED["out_of_scope"], plan.headline, caveat))


def body(outcome: Outcome) -> Markup:
    if outcome.pending:
        return words(macros("detail").working("Fetching its config.json from the Hub"))
    plan, run = outcome.row.plan, outcome.row.run
    passed_on = run.cores if run and run.passed else None
    lines = [_line(plan, option, has_passed=option.cores == passed_on) for option in plan.options]
    core = f"One {plan.stack.target} core ({byte_size(plan.core_bytes)})" if plan.core_bytes else None
    has_bounds = any(line.bar and line.bar.at_least for line in lines)
    usable = round(100 * hardware.USABLE_SHARE)
    return Markup(macros("plan").body(plan.label, lines, core, usable, has_bounds, [*plan.notes, plan.counted]))


def _overall(plan: Plan) -> Status:
    """Of a plan in which no count fits."""
    found = {option.fits for option in plan.options}
    best: tuple[Fits, ...] = ("tight", "unknown", "no")
    return _MARKS[next(fits for fits in best if fits in found)]


def _line(plan: Plan, option: Option, *, has_passed: bool) -> Line:
    label = plural(option.cores, "core")
    if option.splits == "no":
        return Line(option.cores, label, _NO_SPLIT, None, [], option.text, chosen=False)
    sizes = option.weights_bytes or 0, option.cache_bytes or 0
    weights, cache = (round(100 * size / plan.core_bytes, 1) if plan.core_bytes else 0 for size in sizes)
    facts = [_memory(option), _longest(plan, option), _instance(option)]
    may_not_split = option.splits == "unknown" and not has_passed
    remarks = [
        may_not_split and option.fits != "no" and "Splitting it across this many cores may not work.",
        option.cores > hardware.DEGREES[-1] and option.fits != "no" and NEVER_TESTED,
    ]
    bar, chosen = Bar(weights, cache, option.at_least), option.cores == plan.cores
    mark = _TOO_LONG if plan.is_too_long else _MARKS[option.fits]
    return Line(option.cores, label, mark, bar, list(filter(None, facts)), words(*remarks), chosen)


def _memory(option: Option) -> str:
    sizes = {"weights": option.weights_bytes, "cache": option.cache_bytes}
    if not any(sizes.values()):
        return "Its size is not known."
    parts = (
        f"an unknown amount of {name}" if n is None else f"{amount(n, at_least=False)} of {name}"
        for name, n in sizes.items()
    )
    return f"Needs {'at least ' if option.at_least else ''}{' and '.join(parts)}."


def _longest(plan: Plan, option: Option) -> str | None:
    if not option.longest_context:
        return None
    limit = " (the model's limit)" if option.longest_context == plan.max_context else ""
    return f"Has room for {plural(option.longest_context, 'token')}{limit}."


def _instance(option: Option) -> str | None:
    if option.fits == "no" or not option.instance:
        return None
    if option.copies == 1:
        return f"Takes a whole {option.instance}."
    if option.fits == "yes":
        return f"A {option.instance} holds {option.copies} copies."
    return f"Takes part of a {option.instance}."
