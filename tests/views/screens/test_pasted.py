"""What a pasted error is told about the recorded ones, and the title of a pasted list."""

import pytest

from domain.dataset.catalog import Catalog
from domain.dataset.facts import HubData
from domain.readers.failures import failure_in
from service.answers import reports
from service.loading.store import Store
from settings import Settings
from tests.support.dataset import MID, NEW, load, parquet, row
from views.screens import pasted

COMPILING = 'RuntimeError: Compilation error occurred on Neuron;\nerror message="COMPILATION FAILED: {}"'
ERRORS = {
    "acme/sort": COMPILING.format("[NCC_EVRF029] Operation sort is not supported on trn2"),
    "acme/big": COMPILING.format("[NCC_EOOM001] Peak usage of 31.20GB is over the limit of 24.00GB"),
    "acme/bank": COMPILING.format("no bank is free for this tensor"),
    "acme/cache": "[rank0] GENERATE FAILED after 2s: AttributeError: 'StaticCache' object has no attribute 'states'",
    "acme/heads": "[rank3] GENERATE FAILED: RuntimeError: shape '[1, 8, -1, 64]' is invalid for input of size 9",
    "acme/slow": "GENERATE FAILED on rank 1: NRT_TIMEOUT while waiting",
}
ROWS = [row(model_id, "FAIL", error=error) for model_id, error in ERRORS.items()]
ROWS += [row("acme/old", "FAIL", MID, error=COMPILING.format("[NCC_EBVF030] The graph has 9000 steps, over the limit"))]
CATALOG = Catalog(load(parquet(ROWS)).runs, HubData())
NO_STATES = "'StaticCache' object has no attribute 'states'"


@pytest.mark.parametrize(
    ("text", "label", "models"),
    [
        ("Operation sort is not supported on trn2", "Operator not supported", ["acme/sort"]),
        ("Help, I get “operation sort is not supported on trn2”!", "Operator not supported", ["acme/sort"]),
        ("Operation topk is not supported on trn2", "Operator not supported", []),
        ("Peak usage of 48GB is over the limit", "Out of device memory", ["acme/big"]),
        (f"AttributeError: {NO_STATES}. Did you mean: 'state'?", "Other error", ["acme/cache"]),
        (NO_STATES, "Other error", ["acme/cache"]),
        (f"AttributeError: {NO_STATES.replace('states', 'states_of')}", "Other error", []),
        ("is not supported", "No error found", []),
        ("[NCC_EVRF001] Operation sort is not supported on trn2", "Operator not supported", []),
        (COMPILING.format("the scheduler found a cycle"), "Compilation failed", []),
        ("RuntimeError: shape '[4, 4]' is invalid for input of size 15", "Other error", []),
        ("RuntimeError: NRT_TIMEOUT", "Runtime or collectives", ["acme/slow"]),
        ("RuntimeError: NRT_HW_ERROR", "Runtime or collectives", []),
    ],
)
def test_pasted_words_find_the_runs_that_recorded_them(text, label, models):
    found = reports.explanation_on(CATALOG, NEW, failure_in(text.encode()))
    assert (found.failure.kind.label, [model.id for model in found.models]) == (label, models)


def test_the_page_links_to_an_error_recorded_with_other_versions():
    html = pasted.explained_log(b"The graph has 12 steps, over the limit", CATALOG, NEW)
    assert "Graph too large" in html and f"1 model on {CATALOG.stacks.label(MID)}" in html


@pytest.mark.parametrize(
    ("log", "offered"), [(b"KeyError: 'y'", False), (b"COMPILATION FAILED: odd", False), (b"NCC_EOOM002", True)]
)
def test_unknown_errors_are_not_offered_as_one_kind(log, offered):
    assert ("See others of this kind" in pasted.explained_log(log, CATALOG, NEW)) == offered


@pytest.mark.parametrize(
    ("names", "title"),
    [
        ("acme/Lynx-8B\nacme/Fox-2B", "2 of 2 models have a recorded pass, 1 of them in doubt"),
        ("acme/Fox-2B", "1 of 1 model has a recorded pass, which is in doubt"),
        ("acme/Lynx-8B", "1 of 1 model has a recorded pass<"),
    ],
)
def test_a_lists_title_counts_the_passes_in_doubt(hub, client, names, title):
    hub.files = {"data/all.parquet": parquet([row("acme/Lynx-8B"), row("acme/Fox-2B", cpu_match="N")])}
    store = Store(Settings())
    store.refresh()
    assert title in client(store).post("http://testserver/ui/check", content=names).text
