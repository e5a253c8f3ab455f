"""`explain`: the cause of the failure in a log, and what to do about it."""

import argparse
import sys

from trainium_support.commands import console, shared
from trainium_support.domain import limits
from trainium_support.domain.dataset import Model
from trainium_support.domain.errors import BadInput, NotLoaded
from trainium_support.domain.readers import Failure, failure_in
from trainium_support.domain.words import join_words, plural
from trainium_support.service.answers import reports
from trainium_support.service.schemas.posts import Explanation
from trainium_support.settings import Settings

_NAMED = 10


def run(settings: Settings, options: argparse.Namespace) -> int:
    choice = shared.stack_choice(options)
    if options.log is None and sys.stdin and sys.stdin.isatty():
        raise BadInput("Give the log as a FILE, or pipe it in. To paste it, give - as the FILE and end with Ctrl-D.")
    failure = failure_in(_end_of("-" if options.log is None else options.log))
    if failure.is_known and not options.json:
        console.show(*_about(failure))  # before any wait for the Hub, whose records may explain an unknown one
    try:
        state = shared.open_store(settings, with_hub_facts=False).state
    except NotLoaded as error:
        console.say(f"warning: Tested models with the same error cannot be listed. {error}")
        state = None
    found = reports.explanation(state, choice, failure)
    if options.json:
        console.show_json(Explanation.of(state, found).model_dump(mode="json"))
        return 0
    if not failure.is_known:
        console.show(*_about(found.failure))
    if state and found.stack:
        label = state.require().catalog.stacks.label
        by_stack = {found.stack: found.models} | found.elsewhere
        texts = [_alike(label(stack), models) for stack, models in by_stack.items()]
        texts += [
            f"Your own runs failed this way with {label(s)}: {_names(models)}." for s, models in found.own.items()
        ]
        console.show("", *console.paragraphs(*texts))
    return 0


def _alike(versions: str, models: list[Model]) -> str:
    if not models:
        return f"No tested model failed this way with {versions}."
    return f"{plural(len(models), 'tested model')} failed this way with {versions}: {_names(models)}."


def _names(models: list[Model]) -> str:
    names = [model.id for model in models]
    names[_NAMED:] = [f"{len(names) - _NAMED} more (--json lists them)"] if len(names) > _NAMED else []
    return join_words(names)


def _end_of(name: str) -> bytes:
    """Reads all of it, so that the program that writes to a pipe can finish, and keeps the end."""
    kept, is_cut = bytearray(), False
    with console.opened(name) as file:
        while chunk := file.read(1 << 20):
            kept += chunk
            if (excess := len(kept) - limits.LOG_BYTES) > 0:
                # Four bytes at a time, and not the first four, so that UTF-16 and UTF-32 can still be read.
                del kept[4 : 4 + excess + -excess % 4]
                is_cut = True
    if is_cut:
        console.say(
            f"note: The log is longer than {limits.LOG_BYTES / 1e6:g} MB, so only that much of its end was read."
        )
    return bytes(kept)


def _about(failure: Failure) -> list[str]:
    page = [f"AWS's page for {failure.code}: {failure.url}"] if failure.url else []
    return [f"{failure.kind.label}:", f"  {failure.line}", "", *console.paragraphs(failure.kind.explanation), *page]
