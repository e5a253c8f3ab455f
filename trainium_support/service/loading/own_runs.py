"""A team's own runs, which lie over the dataset. All of it stays in memory: nothing here is ever saved."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trainium_support.domain.dataset import Catalog, Run, Stack
from trainium_support.domain.dataset.facts import HubData
from trainium_support.domain.dataset.stacks import in_full, with_builds
from trainium_support.domain.errors import BadInput
from trainium_support.domain.ids import key_of
from trainium_support.hub import Hub
from trainium_support.service.loading.budget import Budget
from trainium_support.service.loading.hub_refresh import HubRefresh
from trainium_support.service.loading.run_files import read_runs


class OwnRuns:
    def __init__(self, names: Sequence[str]) -> None:
        """Raises BadInput for a file that cannot be read: without its failures, an answer could be wrongly good."""
        self._files: dict[Path, list[Run]] = {Path(os.path.expanduser(name)): [] for name in names}  # noqa: PTH111
        self._seen: list[tuple[int, ...] | None] = []
        self._hub_data = HubData()
        self.problems: list[str] = []
        self.edition = 0
        """Grows whenever the runs or their facts may have changed."""
        self.reread()

    def reread(self) -> None:
        seen = [_signature(path) for path in self._files]
        if seen == self._seen:
            return
        self._seen, self.problems = seen, []
        for path, held in self._files.items():
            try:
                runs, problems = read_runs([path])
            except BadInput as error:
                if not self.edition:
                    raise
                runs, problems = [], [str(error).replace(str(path), path.name)]  # visitors see it
            if runs or not problems:
                self._files[path] = [replace(run, own=True) for run in runs]
            elif held:
                problems = [*problems, f"The runs last read from {path.name} are used, and may be out of date."]
            self.problems += problems
        self.edition += 1

    def fetch_facts(self, hub: Hub, known: HubData, calls: Budget) -> None:
        """For public models that only these runs name, so that they can be evidence for their architecture."""
        asked = {*known.facts, *known.renamed, *known.missing}
        runs = [run for runs in self._files.values() for run in runs if key_of(run.model_id) not in asked]
        if runs:
            step = HubRefresh(hub, self._hub_data, calls, calls)
            step.facts(Catalog(runs, step.data))
            self.edition += step.data != self._hub_data
            self._hub_data = step.data

    def over(self, dataset: Catalog, runs: list[Run]) -> tuple[Catalog, list[str]]:
        """The dataset's catalog and `runs` with these laid over them, and the problems."""
        own = [run for found in self._files.values() for run in found]
        if not own:
            return dataset, self.problems
        meant = {stack: in_full(stack, dataset.stacks.all) for stack in {run.stack for run in own}}
        unclear = sorted(_unclear(stack, found) for stack, found in meant.items() if len(found) > 1)
        whole = {stack: found[0] if len(found) == 1 else stack for stack, found in meant.items()}
        built = with_builds(set(whole.values())) | {stack: stack for stack in dataset.stacks.all}
        own = [replace(run, stack=built[whole[run.stack]]) for run in own]
        # Without the missing ones: the user's token may show a model that is not public.
        ours, data = self._hub_data, dataset.hub
        data = replace(data, facts={**ours.facts, **data.facts}, renamed={**ours.renamed, **data.renamed})
        return Catalog([*runs, *own], data, dataset), [*self.problems, *unclear]


def _unclear(stack: Stack, meant: list[Stack]) -> str:
    names = " or ".join(each.id for each in meant[:3])
    return (
        f"Your runs with {stack.id} are not matched to published versions, because that could mean {names}. "
        "Write the versions in full."
    )


def _signature(path: Path) -> tuple[int, ...] | None:
    try:
        state = path.stat()
    except OSError:
        return None
    return state.st_size, state.st_mtime_ns, state.st_ctime_ns
