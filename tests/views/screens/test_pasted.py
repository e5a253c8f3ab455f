"""What a pasted error is told about the recorded ones, the summary of a pasted list, and where Compare starts."""

import html
import json
import re
from urllib.parse import parse_qsl

import pytest
from trainium_support.views.screens import pasted, tabs

from tests.support.dataset import MID, NEW, OLD, load, parquet, row
from trainium_support.domain.dataset.catalog import Catalog
from trainium_support.domain.dataset.facts import HubData
from trainium_support.domain.readers.failures import failure_in
from trainium_support.service.answers import reports
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings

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
        ("is not supported", "Other error", []),
        ("[NCC_EVRF001] Operation sort is not supported on trn2", "Operator not supported", []),
        (COMPILING.format("the scheduler found a cycle"), "Compilation failed", []),
        ("RuntimeError: shape '[4, 4]' is invalid for input of size 15", "Other error", []),
        ("RuntimeError: NRT_TIMEOUT", "Neuron runtime failed", ["acme/slow"]),
        ("RuntimeError: NRT_HW_ERROR", "Neuron runtime failed", []),
    ],
)
def test_pasted_words_find_the_runs_that_recorded_them(text, label, models):
    found = reports.explanation_on(CATALOG, NEW, failure_in(text.encode()))
    assert (found.failure.kind.label, [model.id for model in found.models]) == (label, models)


def test_the_page_links_to_an_error_recorded_with_other_versions():
    page = pasted.explained_log(b"The graph has 12 steps, over the limit", CATALOG, NEW)
    assert "Too large to compile" in page and f"1 model with {CATALOG.stacks.label(MID)}" in page


@pytest.mark.parametrize(
    ("log", "offered"), [(b"KeyError: 'y'", False), (b"COMPILATION FAILED: odd", False), (b"NCC_EOOM002", True)]
)
def test_unknown_errors_are_not_offered_as_one_kind(log, offered):
    assert ("other errors of this kind" in pasted.explained_log(log, CATALOG, NEW)) == offered


@pytest.mark.parametrize(
    ("names", "title"),
    [
        ("acme/Lynx-8B\nacme/Fox-2B", "1 of 2 models passed, none failed and 1 was in doubt<"),
        ("acme/Fox-2B", "The model was in doubt<"),
        ("acme/Lynx-8B", "The model passed<"),
    ],
)
def test_a_lists_title_counts_the_passes_in_doubt(hub, client, names, title):
    hub.files = {"data/all.parquet": parquet([row("acme/Lynx-8B"), row("acme/Fox-2B", cpu_match="N")])}
    store = Store(Settings())
    store.refresh()
    assert title in client(store).post("http://testserver/ui/check", content=names).text


def pressed(markup, label):
    (href,) = re.findall(rf'data-set="\?([^"]*)">{label}', markup)
    return dict(parse_qsl(html.unescape(href)))


def test_a_list_starts_with_its_best_versions_and_a_way_to_switch(api):
    def report(**params):
        reply = api.post("http://testserver/ui/check", params=params, content="acme/Lynx-8B\nacme/Fox-2B")
        return json.loads(reply.text.split("data: ")[-1])["html"]

    first = report().partition("</div>")[0]
    assert "neuronx-cc 2.28 and Transformers 5.10.0: 2 of 2 models passed." in first
    switched = report(**pressed(first, "Use those versions"))
    assert "<h2>2 of 2 models passed</h2>" in switched and "Use those versions" not in switched


def compared(store, **params):
    pickers = tabs.page(store.state, {"tab": "compare"} | params)["parts"]["compare_pickers"]
    return tuple(re.findall(r'<option[^>]*value="([^"]*)"[^>]* selected', pickers))


@pytest.mark.parametrize(
    ("params", "pair"),
    [
        ({}, (MID, NEW)),
        (OLD._asdict(), (OLD, NEW)),
        ({"sdk": "2.33"}, (MID, NEW)),
        ({"sdk": "2.33", "to": MID.id}, (OLD, MID)),
        ({"sdk": "2.33", "from": OLD.id}, (OLD, MID)),
    ],
)
def test_compare_looks_forward_from_older_versions_unless_a_side_is_named(store, params, pair):
    assert compared(store, **params) == tuple(stack.id for stack in pair)


def test_the_two_scripts_are_those_of_the_same_pair_and_the_api_still_looks_back(api):
    panel = api.get("http://testserver/ui/detail?tab=compare&model=acme/Fox-2B&sdk=2.33").json()["html"]
    assert "The error after" in panel
    assert [api.get("compare?sdk=2.33").json()[side] for side in ("from", "to")] == [OLD.id, MID.id]


def test_older_packages_lead_to_what_an_upgrade_changes(store):
    def matched(stack):
        listing = f"neuronx-cc=={stack.compiler}\ntransformers=={stack.library_version}"
        return pasted.matched_packages(listing.encode(), store.state.require().catalog)

    assert compared(store, **pressed(matched(OLD), "See what an upgrade")) == (OLD.id, NEW.id)
    assert "upgrade" not in matched(NEW)
