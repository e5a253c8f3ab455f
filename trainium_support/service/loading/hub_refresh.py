"""Bringing the Hub's side of the catalog up to date. Whatever cannot be fetched keeps its last good value."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

from trainium_support.domain import ids
from trainium_support.domain.dataset import Catalog, Model, Run
from trainium_support.domain.dataset.config import heads_in
from trainium_support.domain.dataset.facts import RANKINGS, STANDING_TASKS, CacheFolders, HubData, ModelFacts, Ranking
from trainium_support.domain.dataset.stacks import DEFAULT_TARGET
from trainium_support.domain.estimates import hardware
from trainium_support.domain.ids import Key, key_of
from trainium_support.hub import Hub, HubError, Unreachable
from trainium_support.hub.threads import in_parallel
from trainium_support.service.loading.budget import Budget

FACTS_SECONDS = 24 * 3600
_GIVE_UP_AFTER = 8
T = TypeVar("T")
R = TypeVar("R")


class HubRefresh:
    """One attempt. Its steps change `data` and note what failed in `problems`."""

    def __init__(
        self, hub: Hub, data: HubData, calls: Budget, files: Budget, old_heads: frozenset[Key] = frozenset()
    ) -> None:
        self.data = data
        self.old_heads = old_heads
        """Models whose head counts are held, but must be asked for again."""
        self.problems: dict[str, str] = {}
        self.unfinished = False
        """Whether the budget ran out before every tested model had its facts, and all old facts were replaced."""
        self._hub = hub
        self._calls = calls
        self._files = files
        self._ranked_tasks: set[str] = set()

    def bucket(self) -> None:
        try:
            folders = CacheFolders(self._hub.cache_folders(), current=True)
        except HubError as error:
            folders = replace(self.data.neff_cache, current=False)
            self.problems["bucket"] = f"AWS's cache of compiled code (NEFF files) could not be listed: {error}."
        self.data = replace(self.data, neff_cache=folders)

    def rankings(self, tasks: Iterable[str], fresh_for: float = 0.0) -> None:
        """Those that are missing or older than `fresh_for` seconds, the oldest first."""

        def asked_at(name: tuple[str, str]) -> float:
            ranking = self.data.rankings.get(name, Ranking((), 0.0))
            known = (self.data.facts.get(key_of(model_id)) for model_id in ranking.ids)
            return ranking.fetched_at if all(facts.fetched_at for facts in known if facts) else 0.0

        names = [(view, task) for task in tasks if task not in self._ranked_tasks for view in RANKINGS]
        self._ranked_tasks.update(task for _, task in names)
        names = sorted((name for name in names if not 0 < time.time() - asked_at(name) < fresh_for), key=asked_at)

        def fetch(name: tuple[str, str]) -> list[ModelFacts]:
            models = self._hub.ranking(*name)
            if not models and (name[1] in STANDING_TASKS or name in self.data.rankings):
                raise HubError(f"the Hub's {name[0]} ranking for {name[1]} was empty")
            return models

        fetched = self._fetch("rankings", "The Trending and Downloads rankings", fetch, names)
        rankings = {name: Ranking(tuple(m.id for m in models), time.time()) for name, models in fetched if models}
        facts = {key_of(model.id): model for _, models in fetched for model in models}
        renamed = {old: new for old, new in self.data.renamed.items() if old not in facts}
        self.data = replace(
            self.data, rankings={**self.data.rankings, **rankings}, facts={**self.data.facts, **facts}, renamed=renamed
        )

    def facts(self, catalog: Catalog) -> None:
        """For the dataset's models that no ranking has: tested before excluded, then the longest unasked."""

        def asked_at(model: Model) -> float:
            facts = self.data.facts.get(model.key)
            return facts.fetched_at if facts else self.data.missing.get(model.key, 0.0)

        stale = time.time() - FACTS_SECONDS
        due = [model for model in catalog.models if model.rows and asked_at(model) < stale and ids.is_valid(model.id)]
        due.sort(key=lambda model: (not model.was_run, asked_at(model)))
        allowed = takewhile(lambda _: self._calls.take(), due)
        fetched = self._fetch(
            "facts", "The Hub's details about some models", lambda model: self._hub.model(model.id), allowed
        )
        self.unfinished = any((m.was_run or m.facts) and not asked_at(m) for m in due[len(fetched) :])
        facts, renamed, missing = dict(self.data.facts), dict(self.data.renamed), dict(self.data.missing)
        for model, found in fetched:
            facts.pop(model.key, None)
            if found is None:
                missing[model.key] = time.time()
                continue
            key = key_of(found.id)
            facts[key] = found
            missing.pop(model.key, None)
            if key != model.key:
                renamed = {old: key if new == model.key else new for old, new in renamed.items() if old != key}
                renamed[model.key] = key
        self.data = replace(self.data, facts=facts, renamed=renamed, missing=missing)

    def kv_heads(self, catalog: Catalog, *, untested: bool = False) -> None:
        """For tested models, so that the size rule can be tried on them.

        With `untested`, for the others too: a table must not call one likely that no core count suits.
        """
        needs = {m: _cores_to_split(m) for m in catalog.models if untested or m.was_run}
        large = [model for model, cores in needs.items() if cores and model.key not in self.data.configs]
        # Nearly any head count can be halved, so those that need only two cores come last.
        large.sort(key=lambda model: (not model.was_run, needs[model] == 2))
        due = {model.key: model.id for model in large}
        due |= {m.key: m.id for m in catalog.models if m.key in self.old_heads}
        self.old_heads = self.old_heads.intersection(due)
        is_done = self.configs(due)
        self.unfinished |= untested and not is_done

    def configs_for_plans(self, catalog: Catalog) -> None:
        """For all the others, so that a table can follow a workload: the tested ones, then the most downloaded.

        A copy is planned as its original, so the copies come last.
        """
        public = [m for m in catalog.models if m.facts and not m.facts.gated and m.key not in self.data.configs]
        public.sort(key=lambda model: (not model.was_run, not (model.facts and model.facts.is_whole)))
        self.unfinished |= not self.configs({model.key: model.id for model in public})

    def configs(self, due: Mapping[Key, str]) -> bool:
        """These models' config.json files, in this order. False if some could not be had."""
        allowed = takewhile(lambda _: self._files.take(), due)
        fetched = dict(
            self._fetch(
                "heads", "The config.json files of some models", lambda key: self._hub.config(due[key]), allowed
            )
        )
        heads = {**self.data.kv_heads, **{key: heads_in(config) for key, config in fetched.items()}}
        self.data = replace(self.data, kv_heads=heads, configs={**self.data.configs, **fetched})
        self.old_heads = self.old_heads.difference(fetched)
        return len(fetched) == len(due)

    def prune(self, runs: list[Run], tasks: Sequence[str]) -> None:
        """Forget what neither the dataset nor a ranking names any more."""
        data = self.data
        rankings = {name: ranking for name, ranking in data.rankings.items() if name[1] in tasks}
        keys = {key_of(run.model_id) for run in runs}
        renamed = {old: new for old, new in data.renamed.items() if old in keys}
        keys |= {*renamed.values(), *(key_of(name) for ranking in rankings.values() for name in ranking.ids)}
        self.data = HubData(
            {key: facts for key, facts in data.facts.items() if key in keys},
            rankings,
            renamed,
            {key: when for key, when in data.missing.items() if key in keys},
            {key: heads for key, heads in data.kv_heads.items() if key in keys},
            data.neff_cache,
            {key: config for key, config in data.configs.items() if key in keys},
        )

    def _fetch(self, topic: str, subject: str, call: Callable[[T], R], items: Iterable[T]) -> list[tuple[T, R]]:
        """What could be fetched. One bad answer spoils only itself; silence or many errors end the step."""
        failures: list[HubError] = []

        def is_worth_trying(_: T) -> bool:
            return len(failures) < _GIVE_UP_AFTER and not any(isinstance(error, Unreachable) for error in failures)

        def attempt(item: T) -> list[tuple[T, R]]:
            try:
                return [(item, call(item))] if is_worth_trying(item) else []
            except HubError as error:
                failures.append(error)
                return []

        # Calls under way are still collected, or one that always hangs would waste those beside it.
        fetched = [pair for outcome in in_parallel(attempt, takewhile(is_worth_trying, items)) for pair in outcome]
        if failures:
            self.problems[topic] = f"{subject} could not be refreshed: {failures[-1]}."
        return fetched


def _cores_to_split(model: Model) -> int | None:
    """None if its heads cannot be read, or do not matter: it fits on one core, or is too large for any count."""
    facts = model.facts
    if not (facts and facts.weight_bytes and not facts.gated and hardware.heads_matter(facts.weight_bytes)):
        return None
    return hardware.cores_for(facts.weight_bytes, None, DEFAULT_TARGET) or (1 if model.was_run else None)
