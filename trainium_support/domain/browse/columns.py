"""A row's columns. The table, sorting, the CSV, the JSON row and its schema all follow from this list."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from trainium_support.domain import words
from trainium_support.domain.browse.rows import Row
from trainium_support.domain.browse.status import statuses
from trainium_support.domain.dataset import Catalog
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.estimate import VERDICTS, Verdict


class Shown(NamedTuple):
    """How a column appears in the page's table."""

    place: int
    label: str
    format: Callable[[Any], str] = str
    passes_only: bool = False
    """A figure of the short test. Other rows have their reason in its place."""
    workload_only: bool = False
    """Takes the place of those figures when a context or batch is set."""
    rankings_only: bool = False
    largest_first: bool = False
    note: str = ""
    """Goes under the label, to prevent a likely misreading."""


class Column(NamedTuple):
    name: str
    kind: Any
    value: Callable[[Row], Any]
    description: str | None = None
    shown: Shown | None = None
    order: Callable[[Catalog], Sequence[str]] | None = None
    """For words that do not sort by the alphabet."""


def _fact(name: str) -> Callable[[Row], Any]:
    return lambda row: getattr(row.facts, name, None)


# A new column goes last: programs read the CSV by position.
_COLUMNS = (
    Column("model_id", str, lambda row: row.model.id, shown=Shown(1, "Model")),
    Column(
        "result",
        str,
        lambda row: row.result,
        "The test's result as the dataset gives it, or UNTESTED. Only PASS is a pass.",
        order=lambda catalog: catalog.results,
    ),
    Column(
        "cores",
        int | None,
        lambda row: row.run and row.run.cores,
        "How many cores (logical NeuronCores) the test used. A Trainium chip has 4.",
        Shown(5, "Cores", lambda cores: words.plural(cores, "core"), passes_only=True, note="4 per chip"),
    ),
    Column(
        "wall_s",
        int | None,
        lambda row: row.run and row.run.wall_s,
        "How many seconds the test took, including compiling.",
        Shown(6, "Test time", words.duration, passes_only=True, note="with compiling"),
    ),
    Column(
        "hbm_peak_gb",
        float | None,
        lambda row: row.run and row.run.hbm_peak_gb,
        "The most device memory that the test used, in GB. The dataset does not say whether that is per core.",
        Shown(7, "Memory", words.gigabytes, passes_only=True, note="may be per core"),
    ),
    Column("exclusion", str | None, lambda row: row.recorded and row.recorded.text("exclusion")),
    Column("rank", int | None, lambda row: row.rank, shown=Shown(0, "Rank", rankings_only=True)),
    Column(
        "downloads",
        int | None,
        _fact("downloads"),
        shown=Shown(3, "Downloads", words.compact, rankings_only=True, largest_first=True),
    ),
    Column("task", str | None, _fact("task")),
    Column(
        "estimate_verdict",
        Verdict | None,
        lambda row: row.estimate and row.estimate.verdict,
        "The estimate for a model that was not tested. It is not a test result.",
        order=lambda _: VERDICTS,
    ),
    Column(
        "parameters",
        int | None,
        _fact("true_parameters"),
        "Null if it is not known, and for packed, quantized weights, whose count would mislead.",
        Shown(2, "Size", words.compact),
    ),
    Column("license", str | None, _fact("license")),
    Column("gated", bool | None, _fact("gated")),
    Column("chat", bool | None, _fact("chat"), "Whether it has a chat template."),
    Column(
        "instance",
        str | None,
        lambda row: row.instance and row.instance.name,
        "The smallest instance with as many cores as it passed on, or is estimated to need. "
        "With `context` or `batch`, it is for one copy at that workload. Null if no number of cores is known to work.",
        Shown(8, "Needs", workload_only=True, note="estimate, memory only"),
        lambda _: [instance.name for instance in sorted(hardware.INSTANCES, key=lambda each: each.cores)],
    ),
    Column("failure_kind", str | None, lambda row: row.failure and row.failure.kind.name),
    Column(
        "cause", str | None, lambda row: row.failure and row.failure.cause, "The line that names a failure's cause."
    ),
    Column(
        "doubt",
        str | None,
        lambda row: row.doubt,
        "Set if the dataset says PASS, but the test's own check of the output did not agree.",
    ),
    Column(
        "status",
        str | None,
        lambda row: row.status.name,
        "What the page's table shows: a test result in capitals (PASS_IN_DOUBT is one), or else an estimate.",
        Shown(4, "Result"),
        lambda catalog: list(statuses(catalog)),
    ),
    Column(
        "dataset_result",
        str | None,
        lambda row: row.recorded and row.recorded.displaced and row.recorded.displaced.result,
        "The published result, if one of your own runs is shown in its place.",
    ),
    Column(
        "own_run",
        bool | None,
        lambda row: bool(row.recorded and row.recorded.own),
        "Whether the result is one of your own runs, from `--runs`.",
    ),
)
COLUMNS = {column.name: column for column in _COLUMNS}


def values_of(row: Row) -> dict[str, Any]:
    return {name: column.value(row) for name, column in COLUMNS.items()}


def shown_sort(key: str) -> str:
    """The `sort` for a column's header. Where only passes show the figure, they come first."""
    column = COLUMNS.get(key.removeprefix("-"))
    return f"status,{key}" if column and column.shown and column.shown.passes_only else key
