"""What stands around every tab: the date, the banners, the stack pickers and the key."""

import time
from functools import cache

from markupsafe import Markup, escape

from trainium_support.domain.browse.status import ESTIMATED, IN_DOUBT, status_of_result
from trainium_support.domain.dataset.results import EXCLUDED, FAIL, PASS
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, Stack, Stacks, library_name
from trainium_support.domain.errors import BadInput
from trainium_support.domain.words import age, day, plural
from trainium_support.service.loading import State

from ..markup import links, macros
from ..markup.inline import Choice, button, plain_link, strong, with_code, words

_PICKERS = {"target": "Chip", "compiler": "Compiler (neuronx-cc)", "library": "Library", "library_version": "Version"}
_MOST_PROBLEMS = 100


def freshness(state: State, stack: Stack) -> dict[str, str]:
    """The date of the results, and how lately that was checked."""
    estimator, is_invented = state.require(), state.is_invented
    date = estimator.memo(("day", stack), lambda: day(estimator.catalog.tested_until(stack)))
    parts = {"date": f"<span>{'Invented results' if is_invented else 'Results'} of </span>{date}"}
    if state.loaded and not is_invented:
        now, ranked_at = time.time(), state.rankings_at
        checked = "From local files" if state.source == "local" else f"Checked {age(now - state.loaded.checked_at)} ago"
        ranked = f"rankings {age(now - ranked_at)} old" if ranked_at else "no Hub rankings yet"
        parts["checked"] = f"{checked} · {ranked}{' · refreshing…' if state.refreshing else ''}"
    return parts


def banners(state: State) -> str:
    notices, problems, loaded = [], {}, state.loaded
    if state.is_invented:
        waiting = state.is_sample and state.faults.get("results")
        trying = waiting and f"{waiting} The app keeps trying."
        notices.append(words(strong("Sample:"), "every model and result here is invented.", trying))
    if loaded and state.faults and not state.is_sample:
        stale = state.faults.keys() & {"results", "rankings"} and strong("Some of this may be out of date.")
        notices.append(words(stale, *state.faults.values(), "The app keeps trying."))
    if state.token_warning:
        notices.append(words(strong("For whoever runs this app:"), state.token_warning))
    if loaded and loaded.stale:
        notices.append(words(strong("Some results are out of date."), *(stale.notice for stale in loaded.stale)))
    if found := loaded and loaded.results.problems:
        more = [plain_link("See all of them", links.to_api("status"))] if found[_MOST_PROBLEMS:] else []
        problems[f"{plural(len(found), 'problem')} in the dataset's files"] = [
            *map(with_code, found[:_MOST_PROBLEMS]),
            *more,
        ]
    if own := state.run_problems:
        problems[f"{plural(len(own), 'problem')} in the files of your own runs"] = [
            *map(with_code, own[:_MOST_PROBLEMS])
        ]
    return macros("frame").banners(notices, problems) if notices or problems else ""


@cache
def key() -> Markup:
    shown = (*map(status_of_result, (PASS, FAIL, EXCLUDED)), IN_DOUBT, *ESTIMATED.values())
    return macros("key").key({status.name: status for status in shown})


def newer_sweep(stacks: Stacks, newest: Stack) -> Markup:
    """An open page keeps its stack, so that no answer changes under its reader."""
    text = f"There are newer test results, for {stacks.label(newest)}. This page still shows those that you opened."
    return macros("frame").news(words(text, button("Show the newer results", links.to_stack(newest, to=""))))


def not_loaded(state: State) -> Markup:
    if "results" not in state.faults:
        return macros("frame").loading(f"{state.progress}…")
    text = f"{state.faults['results']} The app keeps trying, and this link will open as soon as they arrive."
    way_out = state.is_sample and "Look at the invented sample meanwhile"
    return macros("frame").message("The results are not loaded yet", text, way_out)


def bad_link(error: BadInput) -> Markup:
    return macros("frame").message("This link asks for something that is not here", error, "Show the newest results")


def pickers(stacks: Stacks, current: Stack) -> dict[str, str]:
    """Each option names a whole stack that exists, so no order of quick changes can ask for one that does not."""
    labels, selects = {"library": library_name, "compiler": stacks.compiler_label}, []
    for part, title in _PICKERS.items():
        options = []
        for value, stack in stacks.options(current, part).items():
            # Another library has other tasks, and an empty one picks the first that it has.
            changes = {"from": "", "to": ""} | ({"task": ""} if stack.library != current.library else {})
            label = labels.get(part, str)(value)
            options.append(Choice(label, links.to_stack(stack, **changes), value, value == getattr(current, part)))
        if part != "target" or options[1:]:
            selects.append((part, title, options))
    # The folded pickers of a phone have no room for the usual library's name.
    folded = stacks.brief(current, stacks.default).replace(f"{library_name(DEFAULT_LIBRARY)} ", "")
    return {"pickers": macros("widgets").selects(selects), "stack": escape(folded)}
