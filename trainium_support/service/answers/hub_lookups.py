"""Visitors' questions to the Hub: cached with their misses, merged when simultaneous, and within a budget."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from cachetools import TLRUCache, TTLCache

from trainium_support.domain import limits
from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import Model, ModelFacts, Stack
from trainium_support.domain.dataset.known import MAX_CHAIN, LearnedFacts
from trainium_support.domain.estimates import Estimator
from trainium_support.domain.ids import Key, is_valid, key_of
from trainium_support.hub import Hub, HubError
from trainium_support.hub.threads import in_background
from trainium_support.service.loading import Store, budget
from trainium_support.service.loading.budget import Budget

ANSWER_SECONDS = 2.5
"""Leaves time to render within the 3 seconds that are promised."""
SEARCH_RESULTS = 20
_CACHED = 4_000
_CACHED_SECONDS = 3600
_MISS_SECONDS = 300  # a new upload shows up soon
_FAILURE_SECONDS = 1  # short, so that someone who asks again really does
_OWN_CALLS = 2 * (limits.LIST_MODELS * (MAX_CHAIN + 1) + limits.LIST_OTHER_IDS)
R = TypeVar("R")


class BudgetSpent(HubError):
    def __init__(self) -> None:
        super().__init__("this app has asked the Hub as often as it may in five minutes")


class StillWaiting(HubError):
    """The question goes on, and asking again will get its answer."""

    def __init__(self) -> None:
        super().__init__("the Hub did not answer in time")


class HubLookups:
    def __init__(self, store: Store, calls: int = budget.VISITOR_CALLS, hub: Hub | None = None) -> None:
        """With a `hub` of their own, a user shares no budget with visitors, and only the Hub's limit stops a list."""
        calls, files = (_OWN_CALLS, _OWN_CALLS) if hub else (calls, budget.VISITOR_FILES)
        self._store = store
        self._hub = hub or store.hub
        self.learned = store.state.learned
        """All that has been found so far. The store is told too, for the requests that come later."""
        self._calls = Budget(calls)
        self._files = Budget(files)
        self._lock = threading.RLock()
        self._asked: TLRUCache[Hashable, Future[Any]] = TLRUCache(3 * _CACHED, _expiry)
        self._facts: TTLCache[Key, ModelFacts] = TTLCache(_CACHED, _CACHED_SECONDS)
        self._configs: TTLCache[Key, str | None] = TTLCache(_CACHED, 24 * _CACHED_SECONDS)
        self._gone: TTLCache[Key, None] = TTLCache(_CACHED, _CACHED_SECONDS)

    def model(self, model_id: str, deadline: float, *, in_bulk: bool = False) -> ModelFacts | None:
        """None if there is no such public model. Raises HubError if the Hub could not be asked in time."""
        facts = _wait(self._ask_model(model_id, deadline if in_bulk else None), deadline)
        if facts:  # an answer can outlive its facts in a full cache
            self._remember({key_of(model_id): facts, key_of(facts.id): facts})
        return facts

    def search(self, text: str, deadline: float) -> list[ModelFacts]:
        fetch = partial(self._hub.search, text, SEARCH_RESULTS)
        found = _wait(self._ask(("search", text.lower()), fetch, self._calls, math.inf), deadline)
        self._remember({key_of(facts.id): facts for facts in found})
        return found

    def complete(
        self, estimator: Estimator, model: Model, stack: Stack, deadline: float, *, in_bulk: bool, for_plan: bool
    ) -> bool:
        """Fetch what an estimate or plan lacks, waiting until `deadline`. True if some of it is still on its way."""
        asked: set[Hashable] = set()
        for _ in range(MAX_CHAIN + 1):
            estimator = estimator.knowing(self.learned)
            lacking = self._lacking(estimator, model, stack, deadline if in_bulk else None, for_plan)
            futures = [future for name, future in lacking.items() if name not in asked]
            asked.update(lacking)
            for future in futures:
                with suppress(HubError):
                    _wait(future, deadline)
            if not futures or not all(future.done() for future in futures):
                return bool(futures)
        return False

    def _lacking(
        self, estimator: Estimator, model: Model, stack: Stack, bulk_until: float | None, for_plan: bool
    ) -> dict[Hashable, Future[Any]]:
        facts = estimator.known.facts(model)
        if facts is None:
            is_gone = estimator.known.is_gone(model.id) or not is_valid(model.id)
            return {} if is_gone else {model.key: self._ask_model(model.id, bulk_until)}
        model = estimator.merged(model) or model
        needs_base = facts.adapter or not model.run_on(stack)  # an adapter's script needs it, run or not
        if not (needs_base or for_plan):
            return {}
        futures: dict[Hashable, Future[Any]] = {}
        if needs_base and (base := estimator.lacking_base(model, stack)):
            futures[base] = self._ask_model(base, bulk_until)
        is_wanted = for_plan or (estimator.shape_matters(model) and estimator.judge(model, stack).rule != "scope")
        is_wanted = is_wanted or Row(estimator, model, stack).uses_one_core
        if is_wanted and (source := estimator.lacking_config(model, stack)):
            question = "config", source.key
            futures[question] = self._ask(question, partial(self._fetch_config, source), self._files, bulk_until)
        return futures

    def _ask_model(self, model_id: str, bulk_until: float | None) -> Future[ModelFacts | None]:
        def fetch() -> ModelFacts | None:
            facts = self._hub.model(model_id)
            if facts:
                self._remember({key_of(model_id): facts, key_of(facts.id): facts})
            else:
                with self._lock:
                    self._gone[key_of(model_id)] = None
                    self._publish()
            return facts

        return self._ask(("model", key_of(model_id)), fetch, self._calls, bulk_until)

    def _fetch_config(self, model: Model) -> None:
        config = self._hub.config(model.id)
        with self._lock:
            self._configs[model.key] = config
            self._publish()

    def _remember(self, found: dict[Key, ModelFacts]) -> None:
        with self._lock:
            new = {k: f for k, f in found.items() if k not in self._facts and not self._store.has_facts(k)}
            if new:
                self._facts.update(new)
                self._publish()

    def _publish(self) -> None:
        gone = frozenset(self._gone.keys() - self._facts.keys())
        self.learned = LearnedFacts(dict(self._facts), gone, dict(self._configs))
        self._store.learn(self.learned)

    def _ask(
        self, question: Hashable, fetch: Callable[[], R], allowance: Budget, bulk_until: float | None
    ) -> Future[R]:
        """`bulk_until` is for lists and searches. They leave a quarter of the budget to people who ask about one
        model, and start no question once nobody would wait for its answer.
        """
        with self._lock:
            if known := self._asked.get(question):
                return known
            if bulk_until is not None and not seconds_until(bulk_until):
                return Future()  # never done, so the caller says that its answer is still lacking
            if not allowance.take(0 if bulk_until is None else allowance.calls // 4):
                refused: Future[R] = Future()
                refused.set_exception(BudgetSpent())
                return refused
            future = self._asked[question] = in_background(fetch)
            future.add_done_callback(partial(self._settle, question))
            return future

    def _settle(self, question: Hashable, future: Future[Any]) -> None:
        with self._lock:
            self._asked[question] = future  # anew, so that its time counts from now


def _expiry(question: Hashable, future: Future[Any], now: float) -> float:
    if not future.done():
        return math.inf
    if future.exception():
        return now + _FAILURE_SECONDS
    return now + (_CACHED_SECONDS if future.result() else _MISS_SECONDS)


def deadline_in(seconds: float = ANSWER_SECONDS) -> float:
    return time.monotonic() + seconds


def seconds_until(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)


def _wait(future: Future[R], deadline: float) -> R:
    try:
        return future.result(seconds_until(deadline))
    except TimeoutError:
        raise StillWaiting from None
