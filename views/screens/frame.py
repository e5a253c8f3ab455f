"""What stands around every tab: the date, the banners, the stack pickers and the key."""

import time
from datetime import datetime
from functools import cache, lru_cache

from markupsafe import Markup

from trainium_support.domain.browse.status import ESTIMATED, IN_DOUBT, status_of_result
from trainium_support.domain.dataset.results import EXCLUDED, FAIL, PASS
from trainium_support.domain.dataset.stacks import Stack, Stacks, library_name
from trainium_support.domain.errors import Refusal
from trainium_support.domain.words import age, day, plural
from trainium_support.service.loading import State

from ..markup import links, macros
from ..markup.inline import Choice, Select, button, plain_link, strong, with_code, words

_PICKERS = {"target": "Chip", "compiler": "Compiler (neuronx-cc)", "library": "Library", "library_version": "Version"}
_MOST_PROBLEMS = 100


def freshness(state: State, stack: Stack | None) -> tuple[str, str]:
    """The date of the results, and how lately that was checked."""
    if not (state.loaded and state.estimator and stack):
        return "", ""
    date = state.estimator.catalog.tested_until(stack)
    if state.is_invented:
        return _dated("Invented results", date), ""
    now, ranked_at = time.time(), state.rankings_at
    details = (
        "From local files" if state.source == "local" else f"Checked {age(now - state.loaded.checked_at)} ago",
        f"rankings {age(now - ranked_at)} old" if ranked_at else "no Hub rankings yet",
        *(["refreshing…"] if state.refreshing else []),
    )
    return _dated("Results", date), " · ".join(details)


@lru_cache(maxsize=64)
def _dated(subject: str, date: datetime | None) -> Markup:
    return Markup("<span>{} of </span>{}").format(subject, day(date))


def banners(state: State) -> Markup:
    frame, found = macros("frame"), []
    if state.is_invented:
        waiting = state.faults.get("results") if state.is_sample else None
        trying = waiting and f"{waiting} The app keeps trying."
        found.append(frame.banner(words(strong("Sample:"), "every model and result here is invented.", trying)))
    if state.loaded and state.faults and not state.is_sample:
        stale = state.faults.keys() & {"results", "rankings"} and strong("Some of this may be out of date.")
        found.append(frame.banner(words(stale, *state.faults.values(), "The app keeps trying.")))
    if state.token_warning:
        found.append(frame.banner(words(strong("For whoever runs this app:"), state.token_warning)))
    if state.loaded and state.loaded.stale:
        notices = (stale.notice for stale in state.loaded.stale)
        found.append(frame.banner(words(strong("Some results are out of date."), *notices)))
    if problems := state.loaded.results.problems if state.loaded else None:
        more = [plain_link("See all of them", links.to_api("status"))] if len(problems) > _MOST_PROBLEMS else []
        summary = f"{plural(len(problems), 'problem')} in the dataset's files"
        found.append(frame.problems(summary, [*map(with_code, problems[:_MOST_PROBLEMS]), *more]))
    if state.run_problems:
        summary = f"{plural(len(state.run_problems), 'problem')} in the files of your own runs"
        found.append(frame.problems(summary, map(with_code, state.run_problems[:_MOST_PROBLEMS])))
    return words(*found)


@cache
def key() -> Markup:
    shown = (*map(status_of_result, (PASS, FAIL, EXCLUDED)), IN_DOUBT, *ESTIMATED.values())
    return Markup(macros("key").key({status.name: status for status in shown}, links.to_tab("estimates")))


def newer_sweep(stacks: Stacks, newest: Stack) -> Markup:
    """An open page keeps its stack, so that no answer changes under its reader."""
    text = f"There are newer test results, for {stacks.label(newest)}. This page still shows those that you opened."
    return Markup(macros("frame").news(words(text, button("Show the newer results", links.to_stack(newest, to="")))))


def not_loaded(state: State) -> Markup:
    if "results" not in state.faults:
        return Markup(macros("frame").loading(f"{state.progress}…"))
    text = f"{state.faults['results']} The app keeps trying, and this link will open as soon as they arrive."
    way_out = [Choice("Look at the invented sample meanwhile", links.to_defaults())] if state.is_sample else []
    return Markup(macros("frame").message("The results are not loaded yet", text, way_out))


def bad_link(error: Refusal) -> Markup:
    way_out = [Choice("Show the newest results", links.to_defaults())]
    return Markup(macros("frame").message("This link asks for something that is not here", str(error), way_out))


def pickers(stacks: Stacks, current: Stack) -> Markup:
    """Each option names a whole stack that exists, so no order of quick changes can ask for one that does not."""

    def option(part: str, value: str, stack: Stack) -> Choice:
        label = library_name(value) if part == "library" else value
        if part == "compiler":
            label = stacks.compiler_label(value)
        # Another library has other tasks, and an empty one picks the first that it has.
        task = {"task": ""} if stack.library != current.library else {}
        changes = {"from": "", "to": "", **task}
        return Choice(label, links.to_stack(stack, **changes), value, value == getattr(current, part))

    selects = [
        Select(part, label, [option(part, *item) for item in stacks.options(current, part).items()])
        for part, label in _PICKERS.items()
    ]
    return Markup(macros("widgets").selects([s for s in selects if s.name != "target" or len(s.options) > 1]))
