"""The current catalog, and keeping it current. Readers take `store.state` once, and so never see a mix."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from trainium_support.domain.dataset import Catalog, Model
from trainium_support.domain.dataset.facts import HubData
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.errors import NoResults, NotLoaded
from trainium_support.domain.estimates import Estimator
from trainium_support.domain.ids import Key
from trainium_support.hub import Hub, HubError, RateLimited, Unreachable
from trainium_support.hub.threads import in_background
from trainium_support.service.loading import budget
from trainium_support.service.loading.budget import Budget
from trainium_support.service.loading.hub_refresh import HubRefresh, for_estimates, for_plans
from trainium_support.service.loading.last_good import Damaged, LastGood
from trainium_support.service.loading.own_runs import OwnRuns
from trainium_support.service.loading.sample import is_sample_id, load_sample
from trainium_support.service.loading.sources import HubSource, Loaded, LocalSource
from trainium_support.settings import Settings

Source = Literal["hub", "cache", "local", "sample"]
FIRST_RETRY_SECONDS = 10.0
_QUIET_SECONDS = 2.0
_FIRST_STEP = "Looking for the newest results"
_BAD_TOKEN = (
    "The Hugging Face token has expired or is not valid, so the Hub is asked without it and shows only what is public. "
    "Set HF_TOKEN to a new token, or unset it and run `hf auth login`."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class State:
    source: Source
    dataset: str | None
    """The Hub dataset that the results are from, if they are from one."""
    loaded: Loaded | None = None
    estimator: Estimator | None = None
    refreshing: bool = True
    progress: str = _FIRST_STEP
    faults: Mapping[str, str] = field(default_factory=dict)
    """What went wrong in the last refresh, by topic."""
    token_warning: str | None = None
    """Not one of the faults: the data is fresh all the same, and trying again sooner would not help."""
    run_problems: Sequence[str] = ()
    """In the files of the team's own runs."""
    runs_edition: int = 0

    def require(self) -> Estimator:
        if self.estimator is None:
            why = self.faults.get("results", "They are still being fetched, so try again in a moment.")
            raise NotLoaded(" ".join(filter(None, ["The results are not loaded.", why, self.token_warning])))
        return self.estimator

    @property
    def learned(self) -> LearnedFacts:
        return self.estimator.learned if self.estimator else LearnedFacts()

    @property
    def is_sample(self) -> bool:
        return self.source == "sample"

    @cached_property
    def is_invented(self) -> bool:
        """True for the sample, and for an export of it."""
        return self.loaded is not None and all(is_sample_id(run.model_id) for run in self.loaded.results.runs)

    def not_loaded_for(self, model_id: str | None) -> str | None:
        """What to say when the sample is asked about a real model, which it would otherwise call untested."""
        if self.is_sample and model_id and not (is_sample_id(model_id) or self.require().catalog.find(model_id)):
            return f"The real test results are not loaded, so nothing is known about {model_id}."
        return None

    @property
    def problems(self) -> list[str]:
        in_files = self.loaded.results.problems if self.loaded else []
        return [*filter(None, [self.token_warning]), *self.faults.values(), *in_files, *self.run_problems]

    @cached_property
    def rankings_at(self) -> float | None:
        """When the oldest ranking was fetched."""
        rankings = self.estimator.catalog.hub.rankings.values() if self.estimator else ()
        return min((ranking.fetched_at for ranking in rankings), default=None)


class Store:
    def __init__(self, settings: Settings, hub: Hub | None = None, *, sample_if_empty: bool = False) -> None:
        """Opens what is on disk, without a call to the Hub. Raises NotLoaded for local files that cannot be read."""
        self.settings = settings
        self.hub = hub or Hub()  # never a private one: what a refresh finds is saved
        self._sample_if_empty = sample_if_empty and settings.data is None
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._is_serving = False
        self._loaded: Loaded | None = None
        """The real results, which are never the sample's."""
        calls = Budget(budget.REFRESH_CALLS)
        self._details = HubRefresh(self.hub, calls)
        self._own = OwnRuns(settings.runs, HubRefresh(self.hub, calls))
        path = settings.local_path
        self._copy = LastGood("local" if path else settings.dataset)
        self._source = LocalSource(path) if path else HubSource(settings.dataset, self.hub, self._copy)
        self.state = State("local", None) if path else State("cache", settings.dataset)
        if settings.sample:
            self._show_sample()
            self._update(refreshing=False)
        else:
            self._open()

    def start(self) -> None:
        self._is_serving = True
        if self.settings.runs or not self.settings.sample:
            threading.Thread(target=self._keep_fresh, daemon=True, name="refresh").start()

    def stop(self) -> None:
        self._stopped.set()

    def has_facts(self, key: Key) -> bool:
        """Whether a listing has described the model, so that a look-up adds nothing."""
        return key in self.state.require().catalog.hub.facts

    def learn(self, learned: LearnedFacts) -> None:
        with self._lock:
            if old := self.state.estimator:
                self._update(estimator=old.knowing(learned))

    def refresh_within(self, seconds: float, *, rankings: bool, on_wait: Callable[[str], None]) -> None:
        """A refresh for a command. With usable results at hand it ends within `seconds`, and keeps what has arrived.

        Without them it goes on for as long as the Hub delivers. If it takes a while, `on_wait` is told why, from
        another thread. Rankings that are still fresh are not fetched again, so that a slow Hub gets through them over
        several commands. Facts that an old release saved are fetched again whatever `rankings` says.
        """
        usable = self._loaded is not None and self._loaded.whole
        limit = f" After {seconds:g} s, the saved results will be used." if usable else ""
        done = threading.Event()

        def tell() -> None:
            pause = _QUIET_SECONDS
            while not done.wait(pause):
                step = self.state.progress
                on_wait(f"Waiting for the Hub ({step[0].lower()}{step[1:]}).{limit if pause == _QUIET_SECONDS else ''}")
                pause = 5 * _QUIET_SECONDS

        teller = in_background(tell)
        try:
            with self.hub.within(0.9 * seconds if usable else math.inf):  # the rest is for saving
                self.refresh(rankings=rankings or self._details.data.is_outdated, fresh_for=self.settings.refresh)
        finally:
            done.set()
            teller.result()

    def fetch_configs(self, models: Iterable[Model], seconds: float) -> list[str]:
        """For a command, which has no background. It keeps those that arrive in time, and returns what went wrong."""
        dataset = self.state.require().catalog.dataset  # no own run decides what is fetched and saved
        due = [model for model in models if dataset.find(model.id)]
        if not (due and self._loaded):
            return []
        self._details.problems = {}
        with self.hub.within(seconds):
            self._details.configs(due)
        self._publish(self._loaded)
        self._save_details()
        return list(self._details.problems.values())

    def refresh(self, *, rankings: bool = True, fresh_for: float = 0.0) -> None:
        """One attempt. Each part is published as it arrives, and a part that fails keeps its last good data."""
        self._own.reread()
        self._show_own_runs()
        if self.settings.sample:
            return
        self._update(refreshing=True, progress=_FIRST_STEP)
        self.hub.try_token_again()  # its owner may have logged in anew
        faults = self._details.problems = {}  # every step notes its own there
        try:
            if self._refresh_results(faults) and self._loaded:
                if rankings:
                    self._refresh_details(self._loaded, fresh_for)
                self._own.fetch_facts(self._details.data)
                self._show_own_runs()
        except Exception:
            log.exception("The refresh failed")
            faults["results"] = "Updating the results failed unexpectedly. This app's log has the cause."
        token_warning = _BAD_TOKEN if self.hub.token_is_bad else None
        for problem in (*faults.values(), token_warning):
            if problem and problem not in self.state.problems:
                log.info("%s", problem)
        if self._loaded is None and self._sample_if_empty and not self.state.is_sample:
            self._show_sample()
        confirmed = self.state.source == "cache" and "results" not in faults
        source = "hub" if confirmed else self.state.source
        self._update(refreshing=False, faults=faults, token_warning=token_warning, source=source)

    def _open(self) -> None:
        damaged = "The saved copy of the {} is damaged, and will be fetched again."
        faults = {}
        try:
            self._details.data = self._copy.hub_data()
        except Damaged:
            faults["rankings"] = damaged.format("Hub rankings")
        try:
            self._loaded = self._source.at_start()
        except Damaged:
            faults["results"] = damaged.format("results")
        except NoResults as error:
            raise NotLoaded(f"Cannot read --data {self.settings.data}: {error}.") from None
        self._update(faults=faults)
        if self._loaded:
            self._publish(self._loaded)

    def _keep_fresh(self) -> None:
        failures = 0
        while not self._stopped.is_set():
            self.refresh()
            failures = failures + 1 if self.state.faults else 0
            wait = self.settings.refresh
            if failures:
                wait = self.hub.rate_limited_for or min(wait, FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 10))
            elif self._details.unfinished:
                wait = min(wait, budget.WINDOW_SECONDS)
            self._stopped.wait(min(wait, threading.TIMEOUT_MAX))

    def _refresh_results(self, faults: dict[str, str]) -> bool:
        """False if the Hub is away, and the other calls would only wait as long."""
        held = self._loaded
        try:
            loaded = self._source.refresh(held, lambda progress: self._update(progress=progress))
        except (HubError, NoResults) as error:
            origin = "the local data" if self.state.source == "local" else self.settings.dataset
            verb = "refreshed" if held else "loaded"
            faults["results"] = f"The results could not be {verb} from {origin}: {error}."
            if held and isinstance(error, NoResults):
                faults["results"] += " The last good results are used, and may be out of date."
            return not (error.is_api if isinstance(error, RateLimited) else isinstance(error, Unreachable))
        if loaded.save_error:
            faults["copy"] = _not_saved(loaded.save_error)
        if held and held.results is not loaded.results:
            self._details.doubt_bucket()  # a listing from before this sweep cannot show that its cache is absent
        self._publish(loaded)
        return True

    def _refresh_details(self, loaded: Loaded, fresh_for: float) -> None:
        details, tasks = self._details, self.state.require().catalog.tasks
        self._update(progress="Fetching the Hub's rankings")
        details.rankings(tasks, fresh_for)
        details.bucket()
        catalog = self._publish(loaded)
        if not {"rankings", "bucket"} <= details.problems.keys():  # if both failed, hundreds more calls would too
            self._update(progress="Fetching details about the tested models")
            details.facts(catalog)
            catalog = self._publish(loaded)
            details.rankings([task for task in catalog.tasks if task not in tasks], fresh_for)  # from those facts
            details.configs(for_estimates(catalog, untested=self._is_serving))
            details.prune(loaded.results.runs, catalog.tasks)
            catalog = self._publish(loaded)
            if self._is_serving:
                self._update(progress="Fetching the models' config.json files")
                details.configs(for_plans(catalog))
                self._publish(loaded)
        self._save_details()

    def _save_details(self) -> None:
        try:
            self._copy.save_hub_data(self._details.data)
        except OSError as error:
            self._details.problems["copy"] = _not_saved(error)

    def _publish(self, loaded: Loaded) -> Catalog:
        self._loaded = loaded
        if self.state.is_sample:  # it stood in for the Hub's dataset
            return self._swap(loaded, self._details.data, source="cache", dataset=self.settings.dataset)
        return self._swap(loaded, self._details.data)

    def _show_sample(self) -> None:
        results, data = load_sample()
        self._swap(Loaded(results, None, time.time()), data, source="sample", dataset=None)

    def _swap(self, loaded: Loaded, data: HubData, **changes: Any) -> Catalog:
        """Returns the dataset's catalog alone, so that no own run decides what is fetched and saved."""
        now = self.state
        shown = now.loaded and (now.loaded.results, now.require().catalog.dataset.hub, now.runs_edition)
        if shown == (loaded.results, data, self._own.edition):
            self._update(loaded=loaded, **changes)
        else:
            catalog, problems = self._own.over(Catalog(loaded.results.runs, data), loaded.results.runs)
            changes |= {"loaded": loaded, "run_problems": problems, "runs_edition": self._own.edition}
            with self._lock:
                self._update(estimator=Estimator(catalog, self.state.learned), **changes)
        return self.state.require().catalog.dataset

    def _show_own_runs(self) -> None:
        if self.state.loaded:
            self._swap(self.state.loaded, self.state.require().catalog.dataset.hub)

    def _update(self, **changes: Any) -> None:
        with self._lock:
            self.state = replace(self.state, **changes)


def _not_saved(error: OSError) -> str:
    return (
        f"The results could not be saved under HF_HOME ({error.strerror or 'the folder is locked'}), "
        "so they will have to be fetched again at the next start."
    )
