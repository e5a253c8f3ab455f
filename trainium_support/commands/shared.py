"""What several commands do: choose a stack, open the results, and check the models that they are given."""

import argparse
import os
import shlex
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

from trainium_support.commands import console
from trainium_support.commands.console import say
from trainium_support.domain import ids, limits, words
from trainium_support.domain.browse import Query, Row
from trainium_support.domain.browse.status import dataset_says
from trainium_support.domain.dataset import Run, Stack, StackChoice, Stacks, doubt_about
from trainium_support.domain.dataset.results import UNTESTED
from trainium_support.domain.dataset.stacks import PARTS, without_build
from trainium_support.domain.errors import BadInput, NotFound, NotLoaded
from trainium_support.domain.estimates.findings import TITLES
from trainium_support.domain.estimates.hardware import untested_chip
from trainium_support.domain.outcomes import Outcome
from trainium_support.domain.readers.model_list import ModelList
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Checklist, checklist
from trainium_support.service.answers.hub_lookups import deadline_in, seconds_until
from trainium_support.service.folders import OwnLookup, own_models
from trainium_support.service.folders.local_model import LocalModel, is_folder, read_folder
from trainium_support.service.loading import State, Store
from trainium_support.settings import Settings

# With start-up, these keep a command that has a usable cache within 30 seconds.
REFRESH_SECONDS = 15.0
LOOKUP_SECONDS = 11.0
"""And whatever the refresh did not use of its own."""
_QUIET_SECONDS = 3.0
NO_RESULTS = {"source": None, "stack": None}
"""In the JSON about a folder, when no results could be loaded."""
SHORT_PROMPT = "The test used one short prompt. To see if longer or more prompts fit, add `--context 32k --batch 8`."
ESTIMATE = "Estimate, not a test result."


def workload(options: argparse.Namespace) -> Workload:
    return Workload.parse(options.context, options.batch)


def stack_choice(options: argparse.Namespace) -> StackChoice:
    return Query.parse({part: getattr(options, part) for part in vars(StackChoice())}).versions


def flags_for(stacks: Stacks, wanted: Stack) -> str:
    """The fewest and shortest flags that choose these versions, quoted for a shell. The default needs none.

    They stand alone: beside other flags that choose versions, they may mean something else.
    """

    def spellings(part: str) -> list[str]:
        whole = getattr(wanted, part)
        return [".".join(without_build(whole).split(".")[:2]), without_build(whole), whole]

    order = sorted(PARTS, key=lambda part: part != "library")  # `--library diffusers` says more than its chip does
    subsets = (parts for count in range(len(order) + 1) for parts in combinations(order, count))
    tries = (dict(zip(parts, values, strict=True)) for parts in subsets for values in product(*map(spellings, parts)))
    if len(stacks.all) > limits.VERSIONS_SEARCHED:  # each try reads them all
        return "" if wanted == stacks.default else shlex.join([flag_of("stack"), wanted.id])
    for choice in tries:
        with suppress(BadInput):
            if stacks.choose(StackChoice(**choice)) == wanted:
                break
    return shlex.join(word for part, value in choice.items() for word in (flag_of(part), value))


def flag_of(part: str) -> str:
    return f"--{part.replace('_', '-')}"


def open_store(settings: Settings, *, with_hub_facts: bool) -> Store:
    """The newest results that can be had, else the last good copy. Never the sample, unless it was asked for."""
    store = Store(settings)
    is_fresh = time.time() - (store.state.rankings_at or 0) < settings.refresh
    store.refresh_within(
        REFRESH_SECONDS, rankings=with_hub_facts and not is_fresh, on_wait=lambda what: say(f"note: {what}")
    )
    state = store.state
    state.require()
    if state.loaded and not state.loaded.whole:
        raise NotLoaded(
            f"The saved test results are incomplete, and could not be downloaded again. {' '.join(state.problems)}"
        )
    if state.run_problems:
        raise BadInput(" ".join(state.run_problems))
    for problem in state.problems:
        say(f"warning: {problem}")
    if state.is_invented:
        say("warning: This is the sample, in which every result is invented.")
    elif state.source == "cache" and state.loaded:
        age = words.age(time.time() - state.loaded.checked_at)
        say(f"warning: This answer is from the last good copy of the test results, which is {age} old.")
    return store


def model_name(text: str) -> str:
    """A model's id, or a folder's path."""
    model_id = ids.parse(text)
    # A path into the Hub's cache names its model, unless the model's own files are right there.
    if is_folder(text) and (model_id is None or os.path.lexists(Path(text, "config.json").expanduser())):
        return text
    if model_id is None:
        raise BadInput(f"“{text}” is not a model id. Give owner/name, the model's URL, or a folder as ./name.")
    if not is_folder(text) and os.path.isdir(text):  # noqa: PTH112 - Path raises for a name that is too long
        say(f"note: {text} was read as a Hub id. If you meant the folder of that name, give ./{text}.")
    return model_id


def read_folders(names: Sequence[str]) -> tuple[dict[str, LocalModel], dict[str, str]]:
    """What the folders among `names` hold, and why the rest of them could not be read."""
    paths, folders, faults = list(dict.fromkeys(filter(is_folder, names))), {}, {}
    for done, path in enumerate(paths):
        console.show_progress(done, len(paths), "Folders read")
        try:
            folders[path] = read_folder(path)
        except BadInput as fault:
            faults[path] = str(fault)
            say(f"error: {fault}")
    console.show_progress(len(paths), len(paths))
    return folders, faults


def read_lists(names: list[str] | None, columns: list[str] | None = None) -> dict[str, bytes]:
    if columns and not names:
        raise BadInput("--column chooses a column of a list. Give the list with --file.")
    return {name: console.read_file(name, limits.LIST_BYTES, "list") for name in dict.fromkeys(names or [])}


def models_in(
    state: State,
    lists: dict[str, bytes],
    given: Sequence[str],
    columns: list[str] | None = None,
    *,
    with_folders: bool = False,
) -> ModelList:
    """The given models and those of the lists. Says how each list was read."""
    wanted = ModelList.of(given)
    for name, content in lists.items():
        where = f"{name}: " if len(lists) > 1 else ""
        try:
            listed = checklist.read_models(state, content, columns or (), lambda cell: with_folders and is_folder(cell))
        except BadInput as error:
            raise BadInput(f"{where}{error}") from None
        for note in listed.notes:
            say(f"note: {where}{note}")
        for line in listed.unread:
            say(f"error: {where}{line.message}")
        listed.rename({each: _listed_folder(state, _located(each, name)) for each in listed.ids if is_folder(each)})
        wanted += listed
    return wanted


def _listed_folder(state: State, path: str) -> str:
    """A path from another machine that ends in a known id, such as /models/owner/name, stands for that id."""
    known = state.require().catalog.find("/".join(path.rstrip("/").split("/")[-2:]))
    return known.id if known and not os.path.lexists(os.path.expanduser(path)) else model_name(path)  # noqa: PTH111


def _located(path: str, list_name: str) -> str:
    """A relative path is from the current folder, else from the list's own."""
    beside = str(Path(list_name).parent / path)
    if os.path.lexists(path) or not os.path.lexists(beside):
        return path
    return beside if is_folder(beside) else f"./{beside}"


def checked(lookup: OwnLookup, report: Checklist, started: float) -> Checklist:
    """Fills in the report. `started` is the monotonic time before the store was opened."""
    deadline, wanted = deadline_in(LOOKUP_SECONDS + seconds_until(started + REFRESH_SECONDS)), report.wanted
    said, unclear = len(wanted.notes), len(wanted.unread)
    wanted.rename({name: _recorded_id(report.state, name) for name in wanted.ids if name not in report.bad_folders})
    checklist.begin(lookup, report)
    total = len(report.to_look_up)
    notice = threading.Timer(_QUIET_SECONDS, say, ["note: Waiting for the Hub to answer about the models."])
    notice.start()
    try:
        console.show_progress(0, total)
        for done in checklist.fill(lookup, report, deadline=deadline):
            console.show_progress(done, total)
    finally:
        notice.cancel()
        console.show_progress(total, total)
    for note in wanted.notes[said:]:
        say(f"note: {note}")
    for entry in wanted.unread[unclear:]:
        say(f"error: {entry.message}")
    return report


def one_outcome(
    settings: Settings, options: argparse.Namespace, model: str, *, plan: bool = False
) -> tuple[State, Outcome]:
    """A plan of a folder can do without test results."""
    choice, asked = stack_choice(options), workload(options)
    name = model_name(model)
    folders = {name: read_folder(name)} if is_folder(name) else {}
    started, chip = time.monotonic(), None
    try:
        store = open_store(settings, with_hub_facts=True)
    except NotLoaded as error:
        if not (plan and folders):
            raise
        report = own_models.without_results(list(folders.values()), choice, asked)
        say(f"warning: {error}")
        say(f"note: Without test results, this is for {report.stack.library_label} on {report.stack.target}.")
    else:
        stacks = store.state.require().catalog.stacks
        choice, chip = untested_chip(stacks, choice) if plan else (choice, None)
        stack = stacks.choose(choice)
        report = Checklist(store.state, stack, ModelList.of([name]), asked, with_plans=plan)
        checked(OwnLookup(store, folders), report, started)
    (found,) = report.models
    if found.outcome is None:
        raise NotFound(found.fault)
    return report.state, replace(found.outcome, row=replace(found.outcome.row, chip=chip)) if chip else found.outcome


def _recorded_id(state: State, name: str) -> str:
    """A folder in the Hub's cache is a copy of its model, so a run of that model answers for it.

    From here on only the id is used: a recorded script deletes its weights, so it must never be given the folder.
    """
    model = state.require().catalog.find(ids.parse(name) or "")
    if not (model and model.was_run and is_folder(name)):
        return name
    say(f"note: {name} is a downloaded copy of {model.id}, so the answer is about that model on the Hub.")
    return model.id


def status_word(row: Row) -> str:
    """The page's word. A test result is in capitals, so that it never looks like an estimate."""
    status = row.merged.status if row.merged and row.estimate else row.status
    if status.is_estimate:
        return f"Estimate{', once merged' if row.merged else ''}: {status.word.lower()}"
    return result_word(row.recorded)


def result_word(run: Run | None) -> str:
    word = (run.result + (" IN DOUBT" if doubt_about(run) else "")) if run else UNTESTED
    return f"{word} ({'; '.join(filter(None, ['your own run', dataset_says(run)]))})" if run and run.own else word


def checks_table(outcome: Outcome, *, on_stderr: bool = False, after_reasons: bool = False) -> list[str]:
    """`after_reasons` is for where the answer's reasons were printed, which quote the checks that decided it."""
    estimate = outcome.row.outlook
    if estimate is None:
        return []
    said = estimate.deciding if after_reasons and not outcome.untested_kind else ()
    rows = [(TITLES[c.name], c.state, "See above." if c.name in said else c.text) for c in estimate.checks]
    return console.table(rows, indent="  ", on_stderr=on_stderr)
