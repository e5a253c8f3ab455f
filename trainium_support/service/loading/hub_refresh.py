"""The Hub's side of the catalog, and bringing it up to date. Whatever cannot be fetched keeps its last good value."""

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
from trainium_support.service.loading import budget
from trainium_support.service.loading.budget import Budget

FACTS_SECONDS = 24 * 3600
_GIVE_UP_AFTER = 8
T = TypeVar("T")
R = TypeVar("R")


class HubRefresh:
    """Its steps change `data`, and note what failed in `problems`."""

    def __init__(self, hub: Hub, calls: Budget) -> None:
        self.data = HubData()
        self.problems: dict[str, str] = {}
        self.unfinished = False
        """Whether facts of tested models, or config.json files, were left for the next time."""
        self._hub = hub
        self._calls = calls
        self._files = Budget(budget.REFRESH_FILES)

    def bucket(self) -> None:
        try:
            self.data = replace(self.data, neff_cache=CacheFolders(self._hub.cache_folders(), current=True))
        except HubError as error:
            self.doubt_bucket()
            self.problems["bucket"] = f"AWS's cache of compiled code (NEFF files) could not be listed: {error}."

    def doubt_bucket(self) -> None:
        self.data = replace(self.data, neff_cache=CacheFolders(self.data.neff_cache.folders))

    def rankings(self, tasks: Iterable[str], fresh_for: float) -> None:
        """Those that are missing or older than `fresh_for` seconds, the oldest first."""
        data = self.data

        def asked_at(name: tuple[str, str]) -> float:
            ranking = data.rankings.get(name, Ranking((), 0.0))
            known = (data.facts.get(key_of(model_id)) for model_id in ranking.ids)
            return ranking.fetched_at if all(facts.fetched_at for facts in known if facts) else 0.0

        def fetch(name: tuple[str, str]) -> list[ModelFacts]:
            models = self._hub.ranking(*name)
            if not models and (name[1] in STANDING_TASKS or name in data.rankings):
                raise HubError(f"the Hub's {name[0]} ranking for {name[1]} was empty")
            return models

        names = sorted(((view, task) for task in tasks for view in RANKINGS), key=asked_at)
        due = (name for name in names if not 0 < time.time() - asked_at(name) < fresh_for)
        fetched = self._fetch("rankings", "The Trending and Downloads rankings", fetch, due)
        rankings = {name: Ranking(tuple(m.id for m in found), time.time()) for name, found in fetched.items() if found}
        facts = {key_of(model.id): model for found in fetched.values() for model in found}
        renamed = {old: new for old, new in data.renamed.items() if old not in facts}
        self.data = replace(data, rankings=data.rankings | rankings, facts=data.facts | facts, renamed=renamed)

    def facts(self, catalog: Catalog) -> None:
        """For the dataset's models that no ranking has: tested before excluded, then the longest unasked."""
        facts, renamed, missing = dict(self.data.facts), dict(self.data.renamed), dict(self.data.missing)

        def asked_at(model: Model) -> float:
            return facts[model.key].fetched_at if model.key in facts else missing.get(model.key, 0.0)

        stale = time.time() - FACTS_SECONDS
        due = [model for model in catalog.models if model.rows and asked_at(model) < stale and ids.is_valid(model.id)]
        due.sort(key=lambda model: (not model.was_run, asked_at(model)))
        allowed = takewhile(lambda _: self._calls.take(), due)
        fetched = self._fetch("facts", "The Hub's details about some models", lambda m: self._hub.model(m.id), allowed)
        self.unfinished = any((m.was_run or m.facts) and not asked_at(m) for m in due if m not in fetched)
        for model, found in fetched.items():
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

    def configs(self, models: Iterable[Model]) -> None:
        """The config.json files that are not held yet, in this order."""
        data = self.data
        due = {model.key: model.id for model in models if model.key not in data.configs}
        allowed = takewhile(lambda _: self._files.take(), due)
        subject = "The config.json files of some models"
        fetched = self._fetch("heads", subject, lambda key: self._hub.config(due[key]), allowed)
        heads = {key: heads_in(config) for key, config in fetched.items()}
        self.data = replace(data, kv_heads=data.kv_heads | heads, configs=data.configs | fetched)
        self.unfinished |= len(fetched) < len(due)

    def prune(self, runs: list[Run], tasks: Sequence[str]) -> None:
        """Forget what neither the dataset nor a ranking names any more."""
        data = self.data
        rankings = {name: ranking for name, ranking in data.rankings.items() if name[1] in tasks}
        keys = {key_of(run.model_id) for run in runs}

        def only(held: Mapping[Key, T]) -> dict[Key, T]:
            return {key: value for key, value in held.items() if key in keys}

        renamed = only(data.renamed)
        keys.difference_update(renamed)
        keys.update(renamed.values(), (key_of(name) for ranking in rankings.values() for name in ranking.ids))
        self.data = HubData(
            only(data.facts),
            rankings,
            renamed,
            only(data.missing),
            only(data.kv_heads),
            data.neff_cache,
            only(data.configs),
        )

    def _fetch(self, topic: str, subject: str, call: Callable[[T], R], items: Iterable[T]) -> dict[T, R]:
        """What could be fetched. One bad answer spoils only itself; silence or many errors end the step."""
        failures: list[HubError] = []

        def is_worth_trying(_: T) -> bool:
            return len(failures) < _GIVE_UP_AFTER and not any(isinstance(error, Unreachable) for error in failures)

        def attempt(item: T) -> list[tuple[T, R]]:
            try:
                return [(item, call(item))] if is_worth_trying(item) else []
            except HubError as error:
                failures.append(error)
                self.problems[topic] = f"{subject} could not be refreshed: {error}."
                return []

        # Calls under way are still collected, or one that always hangs would waste those beside it.
        return dict(pair for outcome in in_parallel(attempt, takewhile(is_worth_trying, items)) for pair in outcome)


def for_estimates(catalog: Catalog, *, untested: bool) -> list[Model]:
    """The tested models whose heads decide their cores, so that the size rule can be tried on them.

    With `untested`, the others too: a table must not call one likely that no core count suits. Last come those whose
    head counts an old saved copy gave, without a config.json.
    """
    needs = {model: cores for model in catalog.models if (untested or model.was_run) and (cores := _split_over(model))}
    # Nearly any head count can be halved, so those that need only two cores come last.
    large = sorted(needs, key=lambda model: (not model.was_run, needs[model] == 2))
    return large + [model for model in catalog.models if model.key in catalog.hub.kv_heads]


def for_plans(catalog: Catalog) -> list[Model]:
    """All that can be read, so that a table can follow a workload: the tested ones, then the most downloaded.

    A copy is planned as its original, so the copies come last.
    """
    public = [model for model in catalog.models if model.facts and not model.facts.gated]
    return sorted(public, key=lambda model: (not model.was_run, not (model.facts and model.facts.is_whole)))


def _split_over(model: Model) -> int | None:
    """None if its heads cannot be read, or do not matter: it fits on one core, or is too large for any count."""
    facts = model.facts
    if not (facts and facts.weight_bytes and not facts.gated and hardware.heads_matter(facts.weight_bytes)):
        return None
    return hardware.cores_for(facts.weight_bytes, None, DEFAULT_TARGET) or (1 if model.was_run else None)
