"""One model across the stacks: a sentence and a grid. Both speak only of stacks that ran it."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from trainium_support.domain.dataset import Model
from trainium_support.domain.dataset.results import FAIL, Run, doubt_about
from trainium_support.domain.dataset.stacks import Stack, Stacks, library_name
from trainium_support.domain.words import join_words

_MOST_NAMED = 3


class Grid(NamedTuple):
    """The stacks of one target and library, by compiler and newest first."""

    target: str
    library: str
    compilers: dict[str, list[Stack]]
    sentence: str
    advised: Stack | None
    """The newest clean pass, unless that is the newest run anyway."""


def grids(model: Model, stacks: Stacks, current: Stack) -> list[Grid]:
    """One for each target and library that has a row of the model, the current one first."""
    firsts = {stack.upgrade_path: stack for stack in stacks.all if stack in model.rows}
    found = []
    for key in sorted(firsts, key=lambda key: key != current.upgrade_path):
        path = [
            stack for stack in stacks.on_upgrade_path(firsts[key]) if stack in model.rows or not stacks.is_own(stack)
        ]
        compilers = {compiler: list(group) for compiler, group in groupby(path, lambda stack: stack.compiler)}
        runs = list(filter(None, map(model.run_on, path)))
        best = next((run.stack for run in runs if run.clean_pass), None)
        advised = best if best and best != runs[0].stack else None
        found.append(Grid(*key, compilers, _sentence(runs[::-1], stacks, path[::-1]), advised))
    return found


def _sentence(runs: list[Run], stacks: Stacks, path: list[Stack]) -> str:
    """`runs` and `path` are oldest first."""
    if not runs:
        return "It was not tested with any of these versions."
    tested = Counter(stack.compiler for stack in path)
    passing, split = [], []
    failing: dict[str, str] = {}
    for compiler, group in groupby(runs, key=lambda run: run.stack.compiler):
        name, members = stacks.compiler_name(compiler), list(group)
        if len(members) < tested[compiler]:
            # Some of this compiler's tests skipped the model, so its name alone would claim too much.
            name += f" (tested only with {_versions(members)})"
        if all(run.passed for run in members):
            passing.append(name)
        elif any(run.passed for run in members):
            split.append(members)
        else:
            failing[compiler] = name

    # Another word, such as TIMEOUT, is not a pass, but nor is it known to be a failure.
    fails = "fails" if all(run.result == FAIL for run in runs if run.failed) else "does not pass"
    parts = [f"It passes with {_compilers(passing)}."] if passing else []
    if len(split) > 1:
        names = [stacks.compiler_name(members[0].stack.compiler) for members in split]
        parts.append(f"With {_compilers(names)}, the result depends on the version of {library_name(path[0].library)}.")
    elif split:
        good, bad = [run for run in split[0] if run.passed], [run for run in split[0] if not run.passed]
        name = stacks.compiler_name(good[0].stack.compiler)
        parts.append(f"With neuronx-cc {name}, it passes with {_versions(good)} but {fails} with {_versions(bad)}.")
    if failing:
        names = list(failing.values())
        start = next(place for place, stack in enumerate(path) if stack.compiler in failing)
        since = (passing or split) and {run.stack for run in runs if run.failed}.issuperset(path[start:])
        where = f"neuronx-cc {names[0]} and every later version tested" if since and names[1:] else _compilers(names)
        parts.append(f"It {fails} with {where}.")
    if doubted := [run for run in runs if doubt_about(run)]:
        parts.append(f"Its output is in doubt with {_sets(stacks, doubted)}.")
    if own := [run for run in runs if run.own]:
        parts.append(f"That counts your own {'runs' if own[1:] else 'run'} with {_sets(stacks, own)}.")
    return " ".join(parts)


def _compilers(names: list[str]) -> str:
    return _some("neuronx-cc", names)


def _versions(runs: list[Run]) -> str:
    return _some(library_name(runs[0].stack.library), [run.stack.library_version for run in runs])


def _some(package: str, versions: list[str]) -> str:
    if len(versions) <= _MOST_NAMED:
        return f"{package} {join_words(versions)}"
    return f"{len(versions)} versions of {package} (the newest is {versions[-1]})"


def _sets(stacks: Stacks, runs: list[Run]) -> str:
    newest = stacks.label(runs[-1].stack)
    return f"{len(runs)} sets of versions (the newest is {newest})" if runs[1:] else newest
