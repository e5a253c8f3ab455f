"""The panels that the page's script fetches: one that was asked for, or those of the rows in view ahead of a click."""

import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from anyio import move_on_after, to_thread

from trainium_support.domain.browse.query import PAGE_SIZE, STACK_PARAMETERS, Query
from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.errors import BadInput, NotLoaded, Refusal, TooLarge
from trainium_support.domain.memo import Memo
from trainium_support.domain.outcomes import Outcome, Question, sentences
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Lookup
from trainium_support.service.answers.hub_lookups import ANSWER_SECONDS
from trainium_support.service.answers.lookup import sample_stands_in
from trainium_support.service.loading import State

from ..server.waiting import PAGES, Lane, answer_for
from . import compare, controls, panel, steps

MOST_AHEAD = PAGE_SIZE
_AHEAD_SECONDS = 1.0
_AHEAD_CHARS = 3_000_000
_KEPT = 64
_TOKEN = partial(secrets.token_hex, 8)
_AHEAD = Lane(1, 8)
"""Nobody is waiting for this work, so little of it may queue."""


def basis_of(state: State, outcome: Outcome | None = None) -> tuple[str, str]:
    """What panels are made from, so that the page knows which of those that it holds to drop.

    The first part changes with the results, own runs and rankings, and any panel may change with it. The second changes
    with each look-up on the Hub, which can change only a panel that is pending.
    """
    estimator = outcome.row.estimator if outcome else state.estimator
    if not (estimator and state.loaded):
        return "", ""
    catalog = estimator.catalog.remember("basis", _TOKEN)
    return f"{catalog} {state.loaded.revision}", estimator.learned.token


def stack_choice(params: Mapping[str, str]) -> StackChoice:
    return Query.parse({name: params.get(name) for name in STACK_PARAMETERS}).versions


def question_in(params: Mapping[str, str]) -> Question:
    workload = Workload.parse(*map(controls.usable(params).get, Workload._fields))
    return Question(params.get("model", ""), stack_choice(params), workload)


async def detail_reply(
    lookup: Lookup, state: State, params: Mapping[str, str], wait: float = ANSWER_SECONDS
) -> dict[str, Any]:
    try:
        outcome = await answer_for(lookup, state, question_in(params), wait=wait)
        return _drawn(state, outcome, params) | {"basis": basis_of(state, outcome)}
    except Refusal as refusal:
        is_early = sample_stands_in(state) and isinstance(refusal, BadInput)
        html = panel.refusal(NotLoaded("The results are not loaded yet.") if is_early else refusal)
        return {"html": html, "basis": basis_of(state)}


async def details_ahead(
    lookup: Lookup, state: State, models: Sequence[str], params: Mapping[str, str]
) -> dict[str, Any]:
    """The panels of the first models, as many as there is time and room for. One that needs the Hub is None.

    Scripts are long and nearly alike, so each of their lines is sent once, and a text is a list of places in `lines`.
    """
    if len(models) > MOST_AHEAD:
        raise TooLarge(f"Ask for at most {MOST_AHEAD} panels at a time.")
    panels: list[dict[str, Any] | None] = []
    lines: dict[str, int] = {}
    room = _AHEAD_CHARS

    def add(model: str) -> int:
        """Returns the panel's size."""
        drawn = _without_the_hub(lookup, state, model, params)
        if drawn is None:
            panels.append(None)
            return 0
        texts = drawn["texts"]
        panels.append(drawn | {"texts": {name: _numbered(text, lines) for name, text in texts.items()}})
        return sum(map(len, [drawn["html"], *texts.values()]))

    with move_on_after(_AHEAD_SECONDS):
        async with _AHEAD.turn():
            for model in models:
                async with PAGES.turn():
                    pass  # every keystroke that is waiting goes first, and none waits for this panel
                room -= await to_thread.run_sync(add, model)
                if room <= 0:
                    break
    return {"panels": panels, "lines": list(lines), "basis": basis_of(state)}


def _numbered(text: str, lines: dict[str, int]) -> list[int]:
    return [lines.setdefault(line, len(lines)) for line in text.split("\n")]


def _without_the_hub(lookup: Lookup, state: State, model: str, params: Mapping[str, str]) -> dict[str, Any] | None:
    if state.require().known.model(model) is None:
        return None
    try:
        # One of many starts no question once its time is up, and is pending if it had one to ask.
        outcome = lookup.answer(state, question_in(params)._replace(model=model), wait=0, in_bulk=True)
        if params.get("tab") == "compare":
            return _drawn(state, outcome, params)
    except Refusal:
        return None
    row, kept = outcome.row, outcome.row.estimator.memo("panels", Memo, _KEPT)  # most visitors start at the same rows
    return kept(
        (row.model.id, row.stack, row.workload, outcome.pending, basis_of(state)), _drawn, state, outcome, params
    )


def _drawn(state: State, outcome: Outcome, params: Mapping[str, str]) -> dict[str, Any]:
    row, texts = outcome.row, {}
    if params.get("tab") == "compare":
        html = compare.script_panel(row.estimator.catalog, row.model, stack_choice(params), params)
    else:
        html, texts = panel.panel(state, outcome), steps.script_texts(outcome)
    summary = ("Invented sample. " if state.is_invented else "") + sentences.summary(outcome)
    return {
        "html": html,
        "texts": texts,  # not in the HTML, because parsing that would turn CRLF into LF
        "pending": outcome.pending,
        "title": f"Does {row.model.id} run on Trainium?",
        "summary": summary,
    }
