"""A plan as a table with a bar for each core count, within 80 columns."""

from trainium_support.commands import console, shared
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.plan import NEVER_TESTED, Option, Plan
from trainium_support.domain.words import MISSING, byte_size, compact, plural

_WORDS = {"yes": "✓ fits", "tight": "! tight", "no": "✕ over", "unknown": "? unknown"}
_CORE_CELLS, _OVER_CELLS = 12, 2
_UNITS = ((1e15, "PB"), (1e12, "TB"), (1e9, "GB"))
_HEAD = "Cores  Weights    Cache  One core's memory  Longest context  Instance     Copies"


def picture(plan: Plan) -> list[str]:
    core = f", {byte_size(plan.core_bytes)} a core" if plan.core_bytes else ""
    tokens = f" · {plural(plan.tokens, 'token')}" if plan.tokens else ""
    title = f"{plan.model_id}{tokens} · batch {plan.batch:,} · {plan.stack.target}{core}"
    label = f"{shared.ESTIMATE} It is for {plan.stack.library_label}."
    rows = [line for option in plan.options for line in _row(option, plan)]
    return [
        *console.paragraphs(*([plan.headline] if plan.is_too_long else []), title, label),
        *("", _HEAD, *rows, ""),
        *console.paragraphs(*_key(plan), "", *_conclusion(plan)),
    ]


def _row(option: Option, plan: Plan) -> list[str]:
    cores = f"{'>' if option.cores == plan.cores else ' '}{option.cores:>4}"
    if option.splits == "no":
        return console.table([(cores, f"✕ {option.text}")])
    weights, cache = (_size(count, option.at_least) for count in (option.weights_bytes, option.cache_bytes))
    tokens = option.longest_context
    longest = f"{tokens:,}" if tokens is not None and tokens < 10**8 else compact(tokens)
    verdict = "✕ limit" if plan.is_too_long else _WORDS[option.fits]
    instance = f"{option.instance or MISSING:<16}{option.copies if option.copies and option.fits == 'yes' else '':>3}"
    memory = f"{_bar(option, plan.core_bytes)} {verdict} {longest:>{17 - len(verdict)}}"
    return [f"{cores} {weights:>8} {cache:>8}  {memory}  {instance}".rstrip()]


def _size(count: int | None, at_least: bool) -> str:
    """Three digits, so that any size fits its column."""
    if count is None:
        return MISSING
    value, unit = next(((count / size, unit) for size, unit in _UNITS if count >= size), (count / 1e6, "MB"))
    return f"{'≥' if at_least else ''}{value:.{1 if value < 99.95 else 0}f} {unit}"


def _bar(option: Option, core_bytes: int | None) -> str:
    cells = _CORE_CELLS + _OVER_CELLS
    weights, total = option.weights_bytes or 0, (option.weights_bytes or 0) + (option.cache_bytes or 0)
    if not (core_bytes and total):
        return " " * (cells + 1)
    # Rounded up, so that the bar crosses the line exactly when the core overflows.
    filled = min(-(-total * _CORE_CELLS // core_bytes), cells)
    solid = min(round(weights * _CORE_CELLS / core_bytes), filled) if total > weights else filled
    bar = ("█" * solid + "▒" * (filled - solid)).ljust(cells)
    return f"{bar[:_CORE_CELLS]}│{bar[_CORE_CELLS:]}"


def _key(plan: Plan) -> list[str]:
    drawn = [option for option in plan.options if option.splits != "no"]
    marks = {
        "> marks the fewest cores that fit.": plan.cores,
        "Copies is how many of the model one such instance holds.": plan.cores,
        "≥ marks a minimum: the real figure may be much larger.": any(option.at_least for option in drawn),
    }
    return ["█ weights   ▒ cache   │ a full core", *(text for text, is_used in marks.items() if is_used)]


def _conclusion(plan: Plan) -> list[str]:
    """The headline, then the words for the best count, which give what its row has no room for."""
    hopeful = [option for fits in ("yes", "tight", "unknown") for option in plan.options if option.fits == fits]
    if not (hopeful and hopeful[0].weights_bytes):
        return [] if plan.is_too_long else [plan.headline]
    best, most = hopeful[0], hardware.DEGREES[-1]
    lines = [plan.headline, best.text]
    if best.cores <= most and any(option.cores > most for option in hopeful):
        lines.append(NEVER_TESTED)
    return lines
