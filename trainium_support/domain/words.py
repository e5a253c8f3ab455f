"""Numbers and names as people read them."""

from collections.abc import Sequence
from datetime import datetime

MISSING = "–"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_words(items: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def some(items: Sequence[str], most: int = 10) -> str:
    return join_words([*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items)


def compact(number: int | None) -> str:
    if number is None:
        return MISSING
    # The thresholds are where rounding would otherwise print "1000k".
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return str(number)


def duration(seconds: int | None) -> str:
    if seconds is None:
        return MISSING
    minutes, rest = divmod(seconds, 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def gigabytes(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.1f} GB"


def byte_size(count: int) -> str:
    return f"{count / 1e12:.1f} TB" if count >= 1e12 else gigabytes(count / 1e9) if count >= 1e8 else "under 0.1 GB"


def amount(count: int, *, at_least: bool) -> str:
    """In MB where `byte_size` would give "at least under 0.1 GB"."""
    size = f"{max(count // 10**6, 1)} MB" if count < 1e8 else byte_size(count)
    return f"at least {size}" if at_least else size


def day(moment: datetime | None) -> str:
    return f"{moment.day} {moment:%b %Y}" if moment else "an unknown date"


def age(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    if seconds < 3600:
        return f"{seconds // 60:.0f} min"
    return plural(int(seconds // 3600), "hour") if seconds < 172_800 else plural(int(seconds // 86_400), "day")


def percent(part: int, whole: int) -> str:
    """Rounded, but never to 100% or 0% unless that is exact."""
    if not whole:
        return MISSING
    share = round(100 * part / whole)
    return f"{min(max(share, 1), 99) if 0 < part < whole else share}%"


def lowered(text: str) -> str:
    return text[:1].lower() + text[1:]


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
