"""`search`: the page's search."""

import argparse
from dataclasses import asdict

from domain import ids
from domain.browse import Query, Row
from domain.browse.status import dataset_says
from domain.errors import BadInput
from domain.words import compact
from filters import select
from settings import Settings
from views.terminal import ALL_PASS, NOT_ALL_PASS, console, shared

HELP = "find models by name"
_SHORT = 15


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if a model matches, 1 if none does, and 2 if it could not search."
    parser.add_argument("operands", nargs="*", metavar="WORDS", help="parts of a name, such as qwen 8b")
    parser.add_argument("--limit", metavar="ROWS", help=f"how many to print ({_SHORT}, or {Query.limit} in JSON)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    shared.add_stack_options(parser)


def run(settings: Settings, options: argparse.Namespace) -> int:
    asked = {
        "view": "all",
        "q": " ".join(options.operands),
        "limit": options.limit or (None if options.json else _SHORT),
    }
    query = Query.parse(asdict(shared.stack_choice(options)) | asked)
    if not query.q:
        raise BadInput("Give the WORDS to search for, such as qwen 8b.")
    state = shared.open_store(settings, with_hub_facts=True).state
    listing = select(state.require(), query)
    rows, total = listing.page, len(listing.matched)
    if options.json:
        from views.json_api.schemas import ModelPage  # only JSON needs pydantic

        console.show_json(ModelPage.of(state, listing).model_dump(mode="json"))
        return ALL_PASS if total else NOT_ALL_PASS
    lines = [listing.note] if listing.note else []
    if total:
        table = console.table([["MODEL", "RESULT", "PARAMETERS", "TASK"], *map(_cells, rows)])
        more = " For more, add --limit." * (len(rows) < total)
        lines += [f"Stack: {listing.stack.id}", "", *table, "", f"Matches shown: {len(rows):,} of {total:,}.{more}"]
    else:
        lines += [f"No listed model matches “{query.q}”."]
    if not total or (ids.pasted(query.q) and listing.exact is None):
        lines += ["Only tested and popular models are listed. For any other, run trainium-support check OWNER/NAME."]
    console.show(*lines)
    return ALL_PASS if total else NOT_ALL_PASS


def _cells(row: Row) -> list[str]:
    status = row.merged.status if row.merged and row.estimate else row.status
    label = "Estimate, once merged" if row.merged else "Estimate"
    result = f"{label}: {status.word.lower()}" if status.is_estimate else status.word
    result += f" ({hidden})" if (hidden := dataset_says(row.run)) else ""
    size = row.facts and row.facts.true_parameters
    return [row.model.id, result, compact(size) if size else "-", row.model.task or "-"]
