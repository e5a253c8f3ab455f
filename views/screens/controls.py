"""What narrows the table: views, the task, the workload, filters with their chips, and the summary bar."""

from collections.abc import Mapping
from typing import NamedTuple

from markupsafe import Markup

from trainium_support.domain.browse.query import ALL_TASKS, FILTERS, VIEWS, Query
from trainium_support.domain.browse.status import ESTIMATED, Status, status_of_result
from trainium_support.domain.dataset import Catalog, Stack
from trainium_support.domain.dataset.facts import RANKINGS
from trainium_support.domain.dataset.results import EXCLUDED, UNTESTED
from trainium_support.domain.errors import BadInput
from trainium_support.domain.workload import Workload

from ..markup import Choice, Select, links, macros
from .table_columns import columns, sort_for

_HINTS = {
    "selected": "The models that were tested with these versions",
    "trending": "The 1,000 models that are trending most on the Hugging Face Hub",
    "downloads": "The 1,000 most downloaded models on the Hugging Face Hub",
    "all": "Every model in the test results, Trending or Downloads",
}
_ANY_RESULT = dict.fromkeys(("result", "estimate", "status"), "")


class Segment(NamedTuple):
    status: Status
    number: int
    choice: Choice


def workload_faults(params: Mapping[str, str]) -> dict[str, str]:
    """What is wrong with the context or the batch."""
    found = {}
    for name in Workload._fields:
        try:
            Workload.parse(**dict.fromkeys(Workload._fields) | {name: params.get(name)})
        except BadInput as fault:
            found[name] = str(fault)
    return found


def usable(params: Mapping[str, str]) -> Mapping[str, str]:
    """A half-typed context or batch must not cost the visitor the page, which says that neither was used."""
    return {**params, **links.NO_WORKLOAD} if workload_faults(params) else params


def views(catalog: Catalog, query: Query) -> Markup:
    def view(name: str) -> Choice:
        ranked = name in RANKINGS
        # Only what the view cannot show is given up: a task that has no ranking, and a sort that has no column.
        task = links.edit("task", "keep", catalog.tasks) if ranked else {}
        unshown = [sign + column for column in columns(True) if column not in columns(ranked) for sign in ("", "-")]
        unshown += [query.sort] if query.sort != sort_for(query.sort, True) else []
        sort = links.edit("sort", "drop", unshown) if unshown else {}
        href = links.url(view="" if name == VIEWS[0] else name, **task, **sort)
        return Choice(name.capitalize(), href, f"view-{name}", name == query.view, _HINTS[name])

    def task(name: str) -> Choice:
        label, value = ("All tasks", "") if name == ALL_TASKS else (name, name)
        return Choice(label, links.url(task=value), name, name == query.chosen_task)

    tasks = catalog.tasks if query.ranked else [ALL_TASKS, *catalog.by_task]
    return Markup(macros("table").views(map(view, VIEWS), Select("task", "Task", list(map(task, tasks)))))


def filters(catalog: Catalog, stack: Stack, query: Query) -> Markup:
    groups: dict[str, list[Choice]] = {}
    for name, keeps in ({"status": FILTERS["status"]} | FILTERS).items():
        for text in keeps.offer(catalog, stack):
            groups.setdefault(_label(name, text), []).append(_toggle(query, name, text))
    return Markup(macros("table").filters(groups))


def chips(query: Query) -> Markup:
    active = [
        _toggle(query, name, text)._replace(hint=_label(name, text), key=f"chip-{name}-{text}")
        for name in query.filters
        for text in query.values_of(name)
    ]
    return Markup(macros("table").chips(active, links.url(**links.NO_FILTERS)) if active else "")


def summary(query: Query, results: dict[str, int], estimates: dict[str, int]) -> Markup:
    """`status_bar`, for counts that do not tell the passes in doubt apart."""
    ran = {status_of_result(word): number for word, number in results.items() if word not in (EXCLUDED, UNTESTED)}
    return status_bar(query, ran | {ESTIMATED[verdict]: number for verdict, number in estimates.items()})


def status_bar(query: Query, counts: dict[Status, int]) -> Markup:
    """Each model is in one segment: its result if it was run, else likely, else one of the others."""

    def segment(status: Status, number: int, value: str, hint: str) -> Segment:
        on = query.status == value
        href = links.url(**links.edit("status", "drop", [value]) if on else _ANY_RESULT | {"status": value})
        return Segment(status, number, Choice(f"{number:,} {status.word.lower()}", href, f"status-{value}", on, hint))

    segments, others = [], {}
    for status, number in counts.items():
        if status is ESTIMATED["likely"]:
            segments.append(segment(status, number, status.name, "Estimate, not a test result"))
        elif not status.is_estimate and status.name not in (EXCLUDED, UNTESTED):
            segments.append(segment(status, number, status.name, "Tested with these versions"))
        elif number or status.name != UNTESTED:
            others[status] = number
    total = sum(others.values())
    among = ", ".join(f"{number:,} {status.word.lower()}" for status, number in others.items() if number)
    rest = Status("○", "other" if total == 1 else "others", "none")
    segments.append(
        segment(rest, total, ",".join(status.name for status in others), f"Not tested with these versions: {among}")
    )
    shown = [each for each in segments if each.number]
    return Markup(macros("table").summary(shown) if shown else "")


def _label(name: str, text: str) -> str:
    """An estimate is labelled as one, though it shares a column and a filter with the results."""
    return FILTERS["estimate" if name == "status" and text in ESTIMATED else name].label


def _toggle(query: Query, name: str, text: str) -> Choice:
    keeps, on = FILTERS[name], text in query.values_of(name)
    change = links.edit(name, "drop" if on else "add", [text]) if on or keeps.several else {name: text}
    return Choice(keeps.describe(keeps.read(name, text)), links.url(**change), f"{name}={text}", on)
