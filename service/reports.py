"""Answers about whole stacks. Each reads every run, so it is kept for as long as its catalog is."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from domain import backtest, changes, overview
from domain.catalog import Catalog, Model
from domain.errors import BadInput
from domain.estimate import Estimator, Learned
from domain.failures import Failure
from domain.stacks import Stack, StackChoice
from filters import bounded

R = TypeVar("R")
_kept: WeakKeyDictionary[Catalog, LRUCache[Hashable, Any]] = WeakKeyDictionary()
_lock = threading.Lock()


def stack_or_choice(catalog: Catalog, stack_id: str, choice: StackChoice) -> Stack:
    stack_id = bounded("stack", stack_id)
    return catalog.stacks.by_id(stack_id) if stack_id else catalog.stacks.choose(choice)


def stacks_to_compare(catalog: Catalog, source: str, destination: str, choice: StackChoice) -> tuple[Stack, Stack]:
    """By default the chosen stack, and the one before it with the same library and target."""
    to = stack_or_choice(catalog, destination, choice)
    before = stack_or_choice(catalog, source, choice) if source.strip() else catalog.stacks.before(to)
    if before is None:
        raise BadInput(f"No stack comes before {to.id} with the same library and target; choose one to compare from.")
    return before, to


def comparison(catalog: Catalog, source: Stack, destination: Stack) -> changes.Comparison:
    return _once(catalog, (source, destination), lambda: changes.compare(catalog, source, destination))


def failures(catalog: Catalog, stack: Stack) -> list[tuple[Model, Failure]]:
    return _once(catalog, ("failures", stack), lambda: overview.failures_on(catalog, stack))


def failing_alike(catalog: Catalog, stack: Stack, failure: Failure) -> list[Model]:
    return [model for model, other in failures(catalog, stack) if other.signature == failure.signature]


def accuracy(catalog: Catalog, stack: Stack) -> backtest.Backtest:
    # Without what visitors looked up, so that the figures depend on the loaded data alone.
    return _once(catalog, ("accuracy", stack), lambda: backtest.backtest(Estimator(catalog, Learned()), stack))


def _once(catalog: Catalog, name: Hashable, compute: Callable[[], R]) -> R:
    with _lock:
        kept = _kept.setdefault(catalog, LRUCache(32))
        value: R | None = kept.get(name)
    if value is None:
        value = compute()
        with _lock:
            kept[name] = value
    return value
