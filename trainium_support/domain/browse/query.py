"""The parameters that the page and the API share.

Each is declared once, as a field. The API's schema, the page's controls and chips, and the URL follow from it.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, NamedTuple

from trainium_support.domain import limits
from trainium_support.domain.browse.columns import COLUMNS
from trainium_support.domain.browse.rows import Row
from trainium_support.domain.browse.status import ESTIMATED, status_named, statuses
from trainium_support.domain.dataset import Catalog, Stack, StackChoice
from trainium_support.domain.dataset.facts import RANKINGS
from trainium_support.domain.dataset.results import UNTESTED
from trainium_support.domain.errors import BadInput, TooLarge, unknown_value
from trainium_support.domain.estimates import hardware
from trainium_support.domain.readers.failures import KINDS
from trainium_support.domain.reports.overview import UNKNOWN_ARCHITECTURE, architecture_of
from trainium_support.domain.workload import Workload

VIEWS = ("selected", *RANKINGS, "all")
PAGE_SIZE = limits.USUAL_PAGE_ROWS
ALL_TASKS = "all"
_AMOUNT = re.compile(r"(\d+\.?\d*|\.\d+)(e\d{1,2})? ?([kmbt]?)", re.ASCII)
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
# A model sold as 14B has up to 14.8B parameters, so the page's sizes stop just under the next whole billion.
_SIZES = {f"{billions}.99b": f"Under {billions + 1}B" for billions in (1, 4, 9, 14, 35, 75)}


class Filter(NamedTuple):
    label: str
    test: Callable[[Row, str], bool | None]
    """None if the model's value is not known. Such a model is left out, and counted."""
    words: Callable[[str], str] | Mapping[str, str] = str
    """For a value's control and its chip: a function, or a table of all the values that there are."""
    offer: Callable[[Catalog, Stack], Collection[str]] = lambda *_: ()
    """The values that the page has a control for."""
    known: Callable[[Catalog], Collection[str]] | None = None
    """Where the values that there are depend on the data."""
    spell: Callable[[str], str] = str.lower
    several: bool = False
    """Whether commas give a choice of values."""
    subject: str = ""
    """What is not known of a model for which `test` gives None."""

    def describe(self, name: str, value: str) -> str:
        """Refuses a value that cannot exist."""
        if callable(self.words):
            return self.words(value)
        require(name, value, self.words)
        return self.words[value]


@lru_cache(maxsize=16)  # it is asked for each model
def _amount(text: str) -> float:
    found = _AMOUNT.fullmatch(text.replace("_", ""))
    if found is None or len(text) > 30:
        raise BadInput(f"max_parameters must be a size such as 14B or 500m, or a number, not “{text}”.")
    return round(float(found[1] + (found[2] or "")) * _UNITS[found[3]])


def _describe_size(text: str) -> str:
    most = _amount(text)
    unit = max((unit for unit, size in _UNITS.items() if size <= most), key=_UNITS.__getitem__, default="")
    exactly = f"At most {most / _UNITS[unit]:.13g}{unit.upper()}"
    return next((label for size, label in _SIZES.items() if _amount(size) == most), exactly)


def _is_within(row: Row, most: str) -> bool | None:
    size = row.facts and row.facts.true_parameters
    return size <= _amount(most) if size else None


def _has_fact(name: str) -> Callable[[Row, str], bool | None]:
    def test(row: Row, wanted: str) -> bool | None:
        value = getattr(row.facts, name, None)
        return None if value is None else str(value).lower() == wanted.lower()

    return test


def _has_architecture(row: Row, name: str) -> bool | None:
    own = architecture_of(row.model)
    return None if own == UNKNOWN_ARCHITECTURE and own != name else own == name


def _fits(row: Row, name: str) -> bool | None:
    instance = hardware.BY_NAME[name]
    if row.target != instance.target:
        return False
    if row.cores is None and "unknown" in row.fits_within(instance.cores):
        return None
    return row.instance is not None and row.instance.cores <= instance.cores


def _spell_statuses(text: str) -> str:
    return ",".join(name if name in ESTIMATED else name.upper() for name in map(str.strip, text.split(",")))


def _usual_statuses(catalog: Catalog, stack: Stack) -> list[str]:
    """A model with no row shows its estimate, so only a row of the dataset can read "Not tested"."""
    return [name for name in statuses(catalog) if name != UNTESTED or catalog.counts[stack][UNTESTED]]


def _licenses(catalog: Catalog, _: Stack) -> list[str]:
    counts = Counter(model.facts.license for model in catalog.models if model.facts)
    return [name for name, _ in counts.most_common() if name]


def _parameter(description: str, default: Any = "", keeps: Filter | None = None) -> Any:
    return field(default=default, metadata={"description": description, "filter": keeps})


def _filter(description: str, *arguments: Any, **options: Any) -> Any:
    return _parameter(description, keeps=Filter(*arguments, **options))


@dataclass
class Query:
    """An empty parameter is not set. A new one goes last, as callers may pass them by position."""

    view: str = _parameter(
        "`selected` (the tested models), `trending` or `downloads` (the Hub's rankings), or `all`.", "selected"
    )
    task: str = _parameter("A Hub task. The default is the library's usual task in a ranking, and `all` elsewhere.")
    q: str = _parameter("Part of a name, an id or a URL.")
    result: str = _filter(
        "The test's result as the dataset gives it, such as `PASS` (in doubt or not), or `UNTESTED`.",
        "Test result",
        lambda row, word: row.result == word,
        known=lambda catalog: catalog.results,
        spell=str.upper,
    )
    estimate: str = _filter(
        "An estimate, such as `likely`. Separate several with commas.",
        "Estimate",
        lambda row, verdict: bool(row.estimate and row.estimate.verdict == verdict),
        {verdict: status.word for verdict, status in ESTIMATED.items()},
        several=True,
    )
    architecture: str = _filter(
        "An architecture, as `model_type` in config.json names it.",
        "Architecture",
        _has_architecture,
        known=lambda catalog: [*sorted(catalog.architectures), UNKNOWN_ARCHITECTURE],
        spell=str,
        subject="architecture",
    )
    failure: str = _filter(
        "A kind of failure.",
        "Cause",
        lambda row, kind: any(failure.kind.name == kind for failure in row.failures),
        {name: kind.label for name, kind in KINDS.items()},
    )
    compiler: str = _parameter("A version of the compiler, neuronx-cc. `2.28` means the newest tested 2.28.x.")
    library: str = _parameter("The library that loads the model, such as `transformers`.")
    library_version: str = _parameter("The library's version. It may be shortened like `compiler`.")
    target: str = _parameter("The kind of Trainium chip, such as `trn2`.")
    sort: str = _parameter("A row's field, with `-` before it for descending order. Separate several with commas.")
    offset: int = _parameter("How many rows to skip.", 0)
    limit: int = _parameter("How many rows to give.", PAGE_SIZE)
    sdk: str = _parameter("A Neuron SDK release, such as `2.33`, in place of `compiler`.")
    max_parameters: str = _filter(
        "The most parameters, as `14B`, `500m` or a number. It is exact, so use `14.99B` for all models sold as 14B.",
        "Size",
        _is_within,
        _describe_size,
        lambda *_: _SIZES,
        subject="size",
    )
    license: str = _filter(
        "A licence as the Hub names it, such as `apache-2.0`. Separate several with commas.",
        "Licence",
        _has_fact("license"),
        offer=_licenses,
        subject="licence",
        several=True,
    )
    gated: str = _filter(
        "`true` or `false`: whether it needs approval on the Hub.",
        "Access",
        _has_fact("gated"),
        {"true": "Gated", "false": "Not gated"},
        lambda *_: ("false", "true"),
        subject="need for approval",
    )
    chat: str = _filter(
        "`true` or `false`: whether it has a chat template.",
        "Kind",
        _has_fact("chat"),
        {"true": "Chat model", "false": "No chat template"},
        lambda *_: ("true", "false"),
        subject="chat template",
    )
    instance: str = _filter(
        "An instance type that one copy fits in at the `context` and `batch`, such as `trn2.3xlarge`.",
        "Fits",
        _fits,
        {name: name for name in hardware.BY_NAME},
        lambda _, stack: [instance.name for instance in hardware.instances_of(stack.target)],
        subject="need for memory",
    )
    error: str = _filter(
        "A failure's `key`, for the models that fail in just that way.",
        "Error",
        lambda row, key: any(failure.key == key for failure in row.failures),
        lambda _: "The same error",
    )
    status: str = _filter(
        "What the page's table shows, such as `PASS`, `PASS_IN_DOUBT` or the estimate `likely`. "
        "Separate several with commas.",
        "Result",
        lambda row, name: row.status.name == name,
        lambda name: status_named(name).word,
        _usual_statuses,
        known=statuses,
        spell=_spell_statuses,
        several=True,
    )
    stack: str = _parameter("A whole set of versions, as the id that `stacks` and every answer give.")
    context: str = _parameter("Tokens in a prompt with its reply, such as `32768` or `32k`. The default is 1024.")
    batch: str = _parameter("How many prompts are run at once. The default is 1.")

    def __post_init__(self) -> None:
        """Reads each value once, and refuses all that can be refused without the data."""
        if self.limit > limits.PAGE_ROWS:
            raise TooLarge(f"limit is at most {limits.PAGE_ROWS:,}; use offset for further rows.")
        require("view", self.view, VIEWS)
        self.ranked = self.view in RANKINGS
        self.versions = StackChoice(*map(vars(self).__getitem__, STACK_PARAMETERS))
        self.workload = Workload.parse(self.context, self.batch)
        self.filters: dict[str, dict[str, str]] = {}
        """For those that are set, each value with its words."""
        for name, keeps in FILTERS.items():
            text = getattr(self, name)
            for value in filter(None, map(str.strip, text.split(",") if keeps.several else [text])) if text else ():
                self.filters.setdefault(name, {})[value] = keeps.describe(name, value)
        self.sort_keys: dict[str, bool] = {}
        """Each column to sort by, the deciding one first, and whether it descends."""
        for key in map(str.strip, self.sort.split(",") if self.sort else ()):
            if key.removeprefix("-") not in COLUMNS:
                raise unknown_value("sort", key, COLUMNS)
            self.sort_keys.setdefault(key.removeprefix("-"), key.startswith("-"))

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> "Query":
        values: dict[str, Any] = {}
        for name in PARAMETERS:
            if name in params and (text := bounded(name, params[name])):
                spell = FILTERS[name].spell if name in FILTERS else str.lower if name == "view" else str
                values[name] = _whole_number(name, text) if name in ("offset", "limit") else spell(text)
        return cls(**values)

    @property
    def chosen_task(self) -> str:
        return self.task or ALL_TASKS


PARAMETERS = {each.name: each for each in fields(Query)}
FILTERS: dict[str, Filter] = {name: keeps for name, each in PARAMETERS.items() if (keeps := each.metadata["filter"])}
TASK = Filter("Task", _has_fact("task"), subject="task")
"""In a view that is no ranking. It has a picker in place of a chip."""
STACK_PARAMETERS = tuple(each.name for each in fields(StackChoice))
VIEW_PARAMETERS = [name for name in PARAMETERS if name not in (*STACK_PARAMETERS, "offset", "limit")]


def bounded(name: str, value: object) -> str:
    """A parameter as trimmed text within the length limit."""
    text = "" if value is None else str(value).strip()
    if len(text) > limits.QUERY_CHARS:
        raise TooLarge(f"{name} is longer than the limit of {limits.QUERY_CHARS} characters.")
    return text.encode(errors="replace").decode()  # a lone surrogate could not be sent back


def require(name: str, value: str, known: Collection[str]) -> None:
    if value and value not in known:
        raise unknown_value(name, value, known)


def _whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal()):
        raise BadInput(f"{name} must be a whole number, 0 or more, not “{text}”.")
    return int(text)
