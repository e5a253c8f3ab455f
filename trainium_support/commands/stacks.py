"""`stacks`: the sets of versions that there are results for."""

import argparse

from trainium_support.commands import ALL_PASS, console, shared
from trainium_support.domain.browse.status import IN_DOUBT, counts_on
from trainium_support.domain.dataset.results import FAIL, PASS
from trainium_support.service.schemas.models import StackList
from trainium_support.settings import Settings

_ABOUT = (
    "A stack is a set of versions that models were tested with: the chip, the compiler (neuronx-cc), the library and "
    "its version. SDK is the release of Neuron, AWS's software for Trainium, that has that compiler."
)


def run(settings: Settings, options: argparse.Namespace) -> int:
    state = shared.open_store(settings, with_hub_facts=False).state
    if options.json:
        console.show_json(StackList.of(state).model_dump(mode="json"))
        return ALL_PASS
    catalog = state.require().catalog
    stacks, rows = catalog.stacks, [["STACK", "SDK", PASS, "IN DOUBT", FAIL, "TO CHOOSE IT"]]
    for stack in stacks.all:
        counts = [f"{counts_on(catalog, stack)[result]:,}" for result in (PASS, IN_DOUBT.name, FAIL)]
        own = " (only your own runs)" if stacks.is_own(stack) else ""
        if not own and counts_on(catalog, stack) != counts_on(catalog.dataset, stack):
            own = " (counting your own runs)"
        rows.append([stack.id, stack.sdk or "-", *counts, (shared.flags_for(stacks, stack) or "The default.") + own])
    console.show(*console.paragraphs(_ABOUT), "", *console.table(rows))
    return ALL_PASS
