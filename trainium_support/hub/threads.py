"""Background work on daemon threads. An executor joins its threads at exit, so a hanging Hub would delay Ctrl-C."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_WORKERS = 4


def in_background(work: Callable[[], R]) -> Future[R]:
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The results in order. At most `_WORKERS` run at once, and none starts after the caller stops or one fails."""
    running: deque[Future[R]] = deque()
    for item in items:
        if len(running) == _WORKERS:
            yield running.popleft().result()
        running.append(in_background(partial(work, item)))
    while running:
        yield running.popleft().result()
