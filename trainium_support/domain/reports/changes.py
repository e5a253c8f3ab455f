"""What changed between two stacks."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trainium_support.domain.dataset import Catalog, Model, Run, doubt_about
from trainium_support.domain.dataset.stacks import Stack, version_key
from trainium_support.domain.readers import Failure, failure_of
from trainium_support.domain.words import plural

# A change is large when it passes both: the ratio of the larger value to the smaller, and their difference.
_LARGE = {"cores": (1.0, 1), "hbm_peak_gb": (1.2, 1), "wall_s": (1.5, 60)}
_MOST_DIFF_LINES = 1000


class Change(NamedTuple):
    model: Model
    before: Run | None
    after: Run | None

    @property
    def runs(self) -> list[Run]:
        """Without a side that only says that the model was left out. The later is first."""
        return [run for run in (self.after, self.before) if run and run.ran]

    @property
    def own_run(self) -> bool:
        return any(run and run.own for run in (self.before, self.after))

    @property
    def group(self) -> str | None:
        """The list of a `Comparison` that it belongs in. Only a model run on both stacks can be broken or fixed."""
        match self.runs:
            case [after, before]:
                return "unchanged" if before.passed == after.passed else "broken" if before.passed else "fixed"
            case [only]:
                return "added" if only is self.after else "dropped"
        return None

    @property
    def is_doubted(self) -> bool:
        return self.group == "unchanged" and any(map(doubt_about, self.runs))

    @property
    def own_remark(self) -> str:
        """For a published change, where the team's runs give another picture."""
        if self.own_run or not (self.before and self.after):
            return ""
        own = ((side, self.model.rows[run.stack]) for side, run in (("first", self.before), ("second", self.after)))
        return " ".join(
            f"Your own run with the {side} versions {'passed' if run.passed else 'did not pass'}."
            for side, run in own
            if run.own
        )

    @property
    def failure(self) -> Failure | None:
        """Why it fails now, or else why it used to."""
        return next((failure_of(run) for run in self.runs if run.failed), None)

    @property
    def cause(self) -> str | None:
        """Why a model is in its list: the error, or what kept it from running on one side."""
        for side, run in (("first", self.before), ("second", self.after)):
            if run is None:
                return f"It was not tested with the {side} versions."
            if not run.ran:
                return f"It was left out of the tests: {run.why_excluded}"
        if self.failure:
            return self.failure.line
        now, earlier = map(doubt_about, self.runs)
        return f"It is in doubt now: {now}." if now else f"It was in doubt before: {earlier}." if earlier else None


class Shift(NamedTuple):
    model: Model
    measure: str
    before: float
    after: float


@dataclass(frozen=True)
class PackageChange:
    package: str
    before: str | None
    after: str | None


class Comparison:
    """Of these models, else of all, most downloaded first."""

    def __init__(
        self, catalog: Catalog, source: Stack, destination: Stack, models: Iterable[Model] | None = None
    ) -> None:
        self.pair = self.source, self.destination = source, destination
        old, new = _packages(catalog, source), _packages(catalog, destination)
        self.packages = [
            PackageChange(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)
        ]
        self.compiler_alone = _compiler_alone(catalog, source, destination)
        """Where the library changed too: the same two compilers with one version of it, if both were tested so."""
        self.shifts: list[Shift] = []
        groups = defaultdict(list)
        for model in catalog.models if models is None else models:
            change = Change(model, model.rows.get(source), model.rows.get(destination))
            groups[change.group].append(change)
            if change.own_run and change.group:  # it never hides what the published tests found
                published = Change(model, model.published(source), model.published(destination))
                is_news = published.group in ("broken", "fixed") and published.group != change.group
                if is_news or (published.is_doubted and not change.is_doubted):
                    groups[published.group].append(published)
            if change.group == "unchanged" and change.runs[0].passed:
                self.shifts += _shifts(change)
        self.broken, self.fixed, self.unchanged = groups["broken"], groups["fixed"], groups["unchanged"]
        self.added, self.dropped = groups["added"], groups["dropped"]
        self.doubted = [change for change in self.unchanged if change.is_doubted]
        """Passes on both, with an output check that disagreed on one or both."""
        self.newly_in_doubt = [change for change in self.doubted if change.runs[1].clean_pass]
        self.run_on_both = len({change.model for change in self.broken + self.fixed + self.unchanged})

    @property
    def caution(self) -> str | None:
        old, new = self.pair
        if old.compiler == new.compiler or old.library_label == new.library_label:
            return None
        return (
            f"The compiler changes here, and so does the library, from {old.library_label} to {new.library_label}. "
            "Either may be the cause of a difference."
        )

    def is_by_own_run(self, model: Model) -> bool:
        return Change(model, *map(model.run_on, self.pair)).own_run

    @property
    def headline(self) -> str:
        if not self.run_on_both:
            return "No model was tested with both sets of versions"
        broke, fixed = len(self.broken), len(self.fixed)
        outcome = f"{broke or 'none'} broke and {fixed or 'none'} {'were' if fixed > 1 else 'was'} fixed"
        if doubts := len(self.newly_in_doubt):
            outcome += f", but the output of {doubts} is now in doubt"
        if any(change.own_run for change in (*self.broken, *self.fixed, *self.newly_in_doubt)):
            outcome += ", counting your own runs"
        return f"Of {plural(self.run_on_both, 'model')} tested with both sets of versions, {outcome}"


def _compiler_alone(catalog: Catalog, source: Stack, destination: Stack) -> tuple[Stack, Stack] | None:
    if source.upgrade_path != destination.upgrade_path or source.library_version == destination.library_version:
        return None
    tested = catalog.stacks.tested()
    known = set(tested)
    versions = (source.library_version, destination.library_version, *(stack.library_version for stack in tested))
    pairs = ((source._replace(library_version=v), destination._replace(library_version=v)) for v in versions)
    return next((pair for pair in pairs if pair[0] != pair[1] and set(pair) <= known), None)


def script_diff(before: Run, after: Run) -> list[str]:
    old, new = (before.script or "").splitlines(), (after.script or "").splitlines()
    if max(len(old), len(new)) > _MOST_DIFF_LINES:  # difflib's time grows with the square of the lines
        return ["@@ These scripts are too long to compare here. @@"] if old != new else []
    return list(difflib.unified_diff(old, new, lineterm="", n=2))[2:]  # without the two file names


def _shifts(change: Change) -> Iterator[Shift]:
    for measure, (ratio, difference) in _LARGE.items():
        old, new = getattr(change.before, measure), getattr(change.after, measure)
        if old and new and max(old, new) >= ratio * min(old, new) and abs(new - old) >= difference:
            yield Shift(change.model, measure, old, new)


def _packages(catalog: Catalog, stack: Stack) -> dict[str, str]:
    """A stack's package versions. Where its rows disagree, all are given."""
    seen = {"neuronx_cc": {stack.compiler}, stack.library: {stack.library_version}}
    for _, run in catalog.dataset.runs_on(stack) or catalog.runs_on(stack):
        for package, version in run.versions.items():
            if package not in ("library_version", stack.library):
                seen.setdefault(package, set()).add(version)
    return {package: ", ".join(sorted(versions, key=version_key)) for package, versions in seen.items()}
