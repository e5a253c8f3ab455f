"""`make check-live`: reads the real dataset, rankings and bucket, and reports what the app does not expect.

It needs the network, so no test run starts it against the real Hub. Exits 1 on a surprise, 2 if nothing loads.
"""

import sys
import tempfile
from collections import Counter

from huggingface_hub import constants

from trainium_support.domain.dataset.results import EXCLUDED, FAIL, KNOWN_COLUMNS, PASS, checks_of
from trainium_support.domain.estimates import hardware, scope
from trainium_support.domain.readers.failures import failure_of
from trainium_support.domain.recipes.adapt import adapt
from trainium_support.domain.recipes.install import packages_in_script
from trainium_support.domain.recipes.recipe import cache_folder
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings


def surprises(state):
    catalog, runs = state.require().catalog, state.loaded.results.runs
    listing, stacks = catalog.hub.neff_cache, catalog.stacks.all
    yield from state.problems
    expected = {*KNOWN_COLUMNS, *(stack.library for stack in stacks)}
    yield from (f"New column: {name}" for name in state.loaded.results.table.column_names if name not in expected)
    folders = {stack.compiler: cache_folder(stack.compiler, listing) for stack in stacks}
    yield from (f"No cache folder for neuronx-cc {name}" for name, found in folders.items() if found is None)
    used = set(folders.values())
    yield from (f"Cache folder of no known compiler: {name}" for name in listing.folders if name not in used)
    yield from (f"No SDK release known for neuronx-cc {name}" for name in {s.compiler for s in stacks if not s.sdk})
    for run in runs:
        if run.result not in (PASS, FAIL, EXCLUDED):
            yield f"New result word: {run.result}"
        if not hardware.smallest_instance(run.stack.target, 1):
            yield f"New target: {run.stack.target}"
        if run.ran and not packages_in_script(run.script or ""):
            yield "A run has no script with a valid pip line"
        yield from (f"New check value. {check.sentence}" for check in checks_of(run) if "recorded “" in check.sentence)


def observations(state):
    """Not faults, but worth a look."""
    catalog = state.require().catalog
    for _, run in catalog.runs_on(catalog.stacks.default):
        if run.passed and adapt(run, "example/model", 1) is None:
            yield "A passing script cannot be adapted"
        if (failure := failure_of(run)) and failure.kind.name == "other":
            yield f"Unclassified error: {failure.line}"
    for run in state.loaded.results.runs:
        if (reason := run.text("exclusion")) and scope.limit_in_exclusion(reason) is None:
            yield f"Exclusion that names no limit: {reason}"


def main():
    with tempfile.TemporaryDirectory() as constants.HF_HOME:  # a saved copy must not stand in for the Hub
        store = Store(Settings())
        store.refresh()
    state = store.state
    if state.estimator is None:
        print(*state.problems, sep="\n")
        return 2
    catalog = state.estimator.catalog
    print(f"Revision {state.loaded.revision}: {catalog.row_count} rows, {len(catalog.hub.rankings)} rankings")
    found = Counter(surprises(state))
    for title, counts in (("Unexpected", found), ("Noted", Counter(observations(state)))):
        print(f"{title}: {len(counts)}", *(f"  {count} x {text}" for text, count in counts.items()), sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
