"""Keeping slow requests from holding up quick ones, whether they wait on the Hub or keep a core busy."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from anyio import CapacityLimiter, Semaphore, move_on_after, to_thread
from starlette.requests import Request

from trainium_support.domain.browse.query import PAGE_SIZE, VIEWS, Query
from trainium_support.domain.errors import Busy
from trainium_support.domain.outcomes import Outcome, Question
from trainium_support.service.answers import Lookup
from trainium_support.service.answers.hub_lookups import ANSWER_SECONDS, deadline_in, seconds_until
from trainium_support.service.loading import State

R = TypeVar("R")
_HUB_THREADS = CapacityLimiter(64)
_SHORT_SEARCH = 64
_PATIENCE_SECONDS = 5.0
_BUSY = "The server is busy with other large requests. Try again in a few seconds."


class Lane:
    """Work takes turns here, off the event loop. A request is refused if too many wait, or it waits too long."""

    def __init__(self, at_once: int, most: int) -> None:
        self._turns = Semaphore(at_once)
        self.room = most

    def admit(self) -> None:
        if self.room <= 0:
            raise Busy(_BUSY)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        self.admit()
        self.room -= 1
        try:
            with move_on_after(_PATIENCE_SECONDS) as wait:
                await self._turns.acquire()
            if wait.cancelled_caught:
                raise Busy(_BUSY)
            try:
                yield
            finally:
                self._turns.release()
        finally:
            self.room += 1

    async def run(self, work: Callable[[], R]) -> R:
        async with self.turn():
            return await to_thread.run_sync(work)


# Python threads share one core, so more at once would finish no sooner, and would only slow the event loop.
PAGES = Lane(1, 256)
"""One screen of rows. Nothing slower may queue ahead of a keystroke."""
REPORTS = Lane(1, 64)
"""A report on a whole stack, or a script to colour."""
BULK = Lane(1, 8)
"""Uploads and downloads."""
LISTS = Lane(4, 4)
"""Lists that are being looked up. They mostly wait on the Hub, for longer than anybody should queue."""


def lane_for(query: Query) -> Lane | None:
    """None for a plain search, which takes less time than handing it to a thread."""
    if query.limit > PAGE_SIZE:
        return BULK
    is_costly = query.sort or query.filters or query.context or query.batch
    is_plain = query.view == VIEWS[0] and not is_costly and len(query.q) <= _SHORT_SEARCH
    return None if is_plain else PAGES


async def in_lane(lane: Lane | None, work: Callable[[], R]) -> R:
    return await lane.run(work) if lane else work()


async def on_hub_thread(work: Callable[[], R]) -> R:
    """On threads of their own: the shared pool would fill up while the Hub hangs.

    A thread cannot be stopped, so a request whose client has left keeps its place in its lane until `work` ends.
    Long work therefore calls anyio's `check_cancelled`.
    """
    return await to_thread.run_sync(work, limiter=_HUB_THREADS)


async def answer_for(
    lookup: Lookup, state: State, question: Question, *, wait: float = ANSWER_SECONDS, plan: bool = False
) -> Outcome:
    """A listed model is answered at once from what is held, unless a plan needs its config.json."""
    if not (plan or lookup.may_wait(state, question)):
        return lookup.answer(state, question, wait=0)
    deadline = deadline_in(wait)  # time spent queueing for a thread counts too
    return await on_hub_thread(lambda: lookup.answer(state, question, wait=seconds_until(deadline), plan=plan))


def state_of(request: Request, lookup: Lookup) -> State:
    """A request reads the store once, so that its answer or its refusal never mixes two refreshes."""
    state: State = request.scope.get("store_state") or request.scope.setdefault("store_state", lookup.store.state)
    return state
