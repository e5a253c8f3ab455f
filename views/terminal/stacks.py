"""`stacks`: the sets of versions that there are results for."""

import argparse

from domain.dataset.results import FAIL, PASS
from settings import Settings
from views.terminal import ALL_PASS, console, shared

HELP = "list the sets of versions that were tested"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(settings: Settings, options: argparse.Namespace) -> int:
    state = shared.open_store(settings, with_hub_facts=False).state
    if options.json:
        from views.json_api.schemas import StackList  # only JSON needs pydantic

        console.show_json(StackList.of(state).model_dump(mode="json"))
        return ALL_PASS
    catalog = state.require().catalog
    rows = [["STACK", "SDK", PASS, FAIL, "NOTE"]]
    for stack in catalog.stacks.all:
        counts = [f"{catalog.counts[stack][result]:,}" for result in (PASS, FAIL)]
        note = (
            "Only your own runs."
            if catalog.stacks.is_own(stack)
            else "The default." * (stack == catalog.stacks.default)
        )
        rows.append([stack.id, stack.sdk or "-", *counts, note])
    advice = "Choose one by its parts: --target, --compiler (or --sdk), --library and --library-version."
    console.show(*console.table(rows), "", *console.paragraphs(advice))
    return ALL_PASS
