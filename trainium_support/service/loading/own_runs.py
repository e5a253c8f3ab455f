"""A team's own runs, which lie over the dataset. All of it stays in memory: nothing here is ever saved."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trainium_support.domain.dataset import Catalog, Run, Stack
from trainium_support.domain.dataset.facts import HubData
from trainium_support.domain.dataset.stacks import with_builds
from trainium_support.domain.errors import BadInput
from trainium_support.domain.ids import key_of
from trainium_support.service.loading.hub_refresh import HubRefresh
from trainium_support.service.loading.run_files import read_runs
from trainium_support.service.loading.sources import signature

_KEPT = "The runs last read from that file are used, and may be out of date."


class OwnRuns:
    def __init__(self, names: Sequence[str], details: HubRefresh) -> None:
        """Raises BadInput for a file that cannot be read: without its failures, an answer could be wrongly good."""
        self._files: dict[Path, list[Run]] = {Path(os.path.expanduser(name)): [] for name in names}  # noqa: PTH111
        self._last_good: dict[Path, list[Run]] = {}
        """With their versions in full."""
        self._seen: object = None
        self._details = details
        self.problems: list[str] = []
        self.edition = 0
        """Grows whenever the runs or their facts may have changed."""
        self.reread()

    def reread(self) -> None:
        seen = signature(self._files)
        if seen == self._seen:
            return
        self._seen, self.problems = seen, []
        for path in self._files:
            try:
                self._files[path] = read_runs(path)
            except BadInput as error:
                if not self.edition:
                    raise
                self.problems.append(f"{str(error).replace(str(path), path.name)} {_KEPT}")  # visitors see it
        self.edition += 1

    def fetch_facts(self, known: HubData) -> None:
        """For public models that only these runs name, so that they can be evidence for their architecture."""
        asked = {*known.facts, *known.renamed, *known.missing}
        runs = [run for runs in self._files.values() for run in runs if key_of(run.model_id) not in asked]
        if runs:
            before = self._details.data
            self._details.facts(Catalog(runs, before))
            if self._details.data != before:
                self.edition += 1

    def over(self, dataset: Catalog, runs: list[Run]) -> tuple[Catalog, list[str]]:
        """The dataset's catalog and `runs` with these laid over them, and the problems."""
        own, problems = [], list(self.problems)
        for path, found in self._files.items():
            placed, fault = _placed(found, dataset)
            if fault is None:
                self._last_good[path] = placed
            else:
                kept = f" {_KEPT}" if path in self._last_good else ""
                problems.append(f"Cannot read runs from {path.name}. {fault}{kept}")
            own += self._last_good.get(path, placed)
        if not own:
            return dataset, problems
        built = with_builds({run.stack for run in own}) | {stack: stack for stack in dataset.stacks.all}
        own = [replace(run, stack=built[run.stack]) for run in own]
        # Without the missing ones: the user's token may show a model that is not public.
        ours, data = self._details.data, dataset.hub
        data = replace(data, facts=ours.facts | data.facts, renamed=ours.renamed | data.renamed)
        return Catalog([*runs, *own], data, dataset), problems


def _placed(runs: list[Run], dataset: Catalog) -> tuple[list[Run], str | None]:
    """The runs whose versions are clear, with those in full, and what is wrong with the first of the others."""
    meant: dict[Stack, Stack] = {}
    errors = {}
    for stack in {run.stack for run in runs}:
        try:
            meant[stack] = dataset.stacks.in_full(stack)
        except BadInput as error:
            errors[stack] = str(error)
    faults = (f"Its {r.place} has versions that are not clear. {errors[r.stack]}" for r in runs if r.stack in errors)
    return [replace(run, stack=meant[run.stack]) for run in runs if run.stack in meant], next(faults, None)
