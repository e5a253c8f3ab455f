"""Keeping requests that wait on the Hub from holding up those that do not."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from domain.stacks import StackChoice
from service.hub_lookups import deadline_in, seconds_until
from service.lookup import Answer, Lookup

R = TypeVar("R")
_HUB_THREADS = CapacityLimiter(64)


async def off_the_pool(work: Callable[[], R]) -> R:
    """On threads of their own: the shared pool would fill up while the Hub hangs."""
    return await to_thread.run_sync(work, limiter=_HUB_THREADS, abandon_on_cancel=True)


async def answer_for(lookup: Lookup, model: str, choice: StackChoice) -> Answer:
    ask = partial(lookup.answer, model, choice)
    if not lookup.may_wait(model):
        return ask()
    deadline = deadline_in()  # time spent queueing for a thread counts too
    return await off_the_pool(lambda: ask(wait=seconds_until(deadline)))
