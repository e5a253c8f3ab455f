"""`search`: the page's search."""

import argparse
from dataclasses import asdict

from trainium_support.commands import ALL_PASS, NOT_ALL_PASS, console, flags, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain import ids
from trainium_support.domain.browse import Query, Row
from trainium_support.domain.errors import BadInput
from trainium_support.domain.words import compact
from trainium_support.filters import select
from trainium_support.service.schemas.models import ModelPage
from trainium_support.settings import Settings

_LONG = 100


def run(settings: Settings, options: argparse.Namespace) -> int:
    asked = {
        "view": "all",
        "q": " ".join(options.operands),
        "limit": options.limit or (None if options.json else flags.SEARCH_ROWS),
    }
    query = Query.parse(asdict(shared.stack_choice(options)) | asked)
    if not query.q:
        raise BadInput("Give the WORDS to search for, such as qwen 8b.")
    state = shared.open_store(settings, with_hub_facts=True).state
    listing = select(state.require(), query)
    rows, total = listing.page, len(listing.matched)
    if options.json:
        console.show_json(ModelPage.of(state, listing).model_dump(mode="json"))
        return ALL_PASS if total else NOT_ALL_PASS
    lines, stacks = [listing.note] if listing.note else [], state.require().catalog.stacks
    check = (
        f"    {Advice(settings, options, stacks, listing.stack).command('check', 'OWNER/NAME', versions=listing.stack)}"
    )
    if total:
        table = console.table([["MODEL", "RESULT", "PARAMETERS", "TASK"], *map(_cells, rows)])
        lines += [f"These results are for the compiler {stacks.label(listing.stack)}.", "", *table, ""]
        if len(rows) < total:
            lines += [f"This shows {len(rows):,} of {total:,} matches. For more, add `--limit {min(total, _LONG)}`."]
    else:
        lines += [f"No listed model matches “{query.q}”."]
    if not total or (ids.pasted(query.q) and listing.exact is None):
        lines += ["Only tested and popular models are listed. For any other model on the Hub, run:"]
    else:
        lines += ["For a model's whole answer, run:"]
    console.show(*lines, check)
    return ALL_PASS if total else NOT_ALL_PASS


def _cells(row: Row) -> list[str]:
    size = row.facts and row.facts.true_parameters
    return [row.model.id, shared.status_word(row), compact(size) if size else "-", row.model.task or "-"]
