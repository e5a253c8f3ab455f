"""What narrows the table: views, the task, the workload, filters with their chips, and the summary bar."""

from collections import defaultdict
from collections.abc import Mapping

from trainium_support.domain.browse.query import ALL_TASKS, FILTERS, VIEWS, Query
from trainium_support.domain.browse.status import ESTIMATED, Status
from trainium_support.domain.dataset import Catalog, Stack
from trainium_support.domain.dataset.facts import RANKINGS
from trainium_support.domain.dataset.results import EXCLUDED, UNTESTED
from trainium_support.domain.errors import BadInput
from trainium_support.domain.workload import Workload, read_count

from ..markup import Choice, links, macros
from .table_columns import OF_RANKINGS, sort_for

_HINTS = {
    "selected": "The models that were tested with these versions",
    "trending": "The 1,000 models that are trending most on the Hugging Face Hub",
    "downloads": "The 1,000 most downloaded models on the Hugging Face Hub",
    "all": "Every model in the test results, Trending or Downloads",
}
_ANY_RESULT = dict.fromkeys(("result", "estimate", "status"), "")


def workload_faults(params: Mapping[str, str]) -> dict[str, str]:
    """What is wrong with the context or the batch."""
    found = {}
    for name in Workload._fields:
        try:
            if text := params.get(name, "").strip():
                read_count(name, text)
        except BadInput as fault:
            found[name] = str(fault)
    return found


def usable(params: Mapping[str, str]) -> Mapping[str, str]:
    """A half-typed context or batch must not cost the visitor the page, which says that neither was used."""
    return {**params, **links.NO_WORKLOAD} if workload_faults(params) else params


def parts(catalog: Catalog, stack: Stack, query: Query) -> dict[str, str]:
    """All that does not depend on the search."""
    html, groups = macros("table"), defaultdict(list)
    for name, keeps in ({"status": FILTERS["status"]} | FILTERS).items():
        for text in keeps.offer(catalog, stack):
            groups[_label(name, text)].append(_toggle(query, name, text))
    chips = [
        _toggle(query, name, text)._replace(hint=_label(name, text), key=f"chip-{name}-{text}")
        for name, values in query.filters.items()
        for text in values
    ]
    tasks = [
        Choice(name, links.url(task=name), name, name == query.task)
        for name in (catalog.tasks if query.ranked else catalog.all_tasks)
    ]
    if not query.ranked:
        tasks.insert(0, Choice("All tasks", links.url(task=""), ALL_TASKS, query.chosen_task == ALL_TASKS))
    return {
        "views": html.views([_view(catalog, query, name) for name in VIEWS], tasks),
        "filters": html.filters(groups),
        "filter_count": str(len(query.filters) or ""),
        "chips": html.chips(chips) if chips else "",
        "about": html.about(query),
    }


def _view(catalog: Catalog, query: Query, name: str) -> Choice:
    """Only what the view cannot show is given up: a task that has no ranking, and a sort that has no column."""
    ranked = name in RANKINGS
    task = links.edit("task", "keep", catalog.tasks) if ranked else {}
    unshown = [] if ranked else [sign + column for column in OF_RANKINGS for sign in ("", "-")]
    unshown += [query.sort] if query.sort != sort_for(query.sort, True) else []
    sort = links.edit("sort", "drop", unshown) if unshown else {}
    href = links.url(view="" if name == VIEWS[0] else name, **task, **sort)
    return Choice(name.capitalize(), href, f"view-{name}", name == query.view, _HINTS[name])


def status_bar(chosen: str, counts: dict[Status, int]) -> str:
    """Each model is in one segment: its result if it was run, else likely, else one of the others."""
    segments, others = [], {}

    def add(status: Status, number: int, hint: str) -> None:
        on = chosen == status.name
        href = links.url(**links.edit("status", "drop", [chosen]) if on else _ANY_RESULT | {"status": status.name})
        if number:
            segments.append((status, number, Choice(f"{number:,} {status.word.lower()}", href, on=on, hint=hint)))

    for status, number in counts.items():
        if status.name == "likely":
            add(status, number, "Estimate, not a test result")
        elif not status.is_estimate and status.name not in (EXCLUDED, UNTESTED):
            add(status, number, "Tested with these versions")
        elif number or status.name != UNTESTED:
            others[status] = number
    total = sum(others.values())
    among = ", ".join(f"{number:,} {status.word.lower()}" for status, number in others.items() if number)
    rest = Status("○", "other" if total == 1 else "others", "none", name=",".join(status.name for status in others))
    add(rest, total, f"Not tested with these versions: {among}")
    return macros("table").summary(segments) if segments else ""


def _label(name: str, text: str) -> str:
    """An estimate is labelled as one, though it shares a column and a filter with the results."""
    return FILTERS["estimate" if name == "status" and text in ESTIMATED else name].label


def _toggle(query: Query, name: str, text: str) -> Choice:
    keeps, on = FILTERS[name], text in query.filters.get(name, ())
    change = links.edit(name, "drop" if on else "add", [text]) if on or keeps.several else {name: text}
    return Choice(keeps.describe(name, text), links.url(**change), f"{name}={text}", on)
