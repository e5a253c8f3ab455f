"""`search`: the page's search and filters."""

import argparse
import time

from trainium_support.commands import ALL_PASS, NOT_ALL_PASS, console, flags, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain import ids
from trainium_support.domain.browse import Query
from trainium_support.domain.errors import BadInput
from trainium_support.domain.words import compact
from trainium_support.domain.workload import SHORT_PROMPT, Workload
from trainium_support.filters import Listing, select
from trainium_support.service.answers.hub_lookups import seconds_until
from trainium_support.service.loading import Store
from trainium_support.service.schemas.models import ModelPage
from trainium_support.settings import Settings

_LONG = 100


def run(settings: Settings, options: argparse.Namespace) -> int:
    asked = {
        "view": options.view or "all",
        "q": " ".join(options.operands),
        "limit": options.limit or (None if options.json else flags.SEARCH_ROWS),
    }
    query = Query.parse(vars(options) | asked)
    if not (query.q or any(map(vars(options).get, (*flags.SEARCH_FILTERS, *Workload._fields)))):
        raise BadInput("Give the WORDS to search for, such as qwen 8b, or a filter, such as --status PASS.")
    deadline = time.monotonic() + shared.REFRESH_SECONDS + shared.LOOKUP_SECONDS
    store = shared.open_store(settings, with_hub_facts=True)
    if query.workload != SHORT_PROMPT:
        _fetch_configs(store, select(store.state.require(), query), deadline)
    state = store.state
    listing = select(state.require(), query)
    if options.json:
        console.show_json(ModelPage.of(state, listing).model_dump(mode="json"))
    else:
        advice = Advice(settings, options, listing.catalog.stacks, listing.stack)
        console.show(*_lines(listing), f"    {advice.command('check', 'OWNER/NAME', versions=listing.stack)}")
    return ALL_PASS if len(listing.matched) else NOT_ALL_PASS


def _fetch_configs(store: Store, listing: Listing, deadline: float) -> None:
    """For the rows to print, and those that might be among them once their need is known."""
    rows = [*listing.page, *listing.rows(listing.unknown_fit)]
    if "instance" in listing.query.sort_keys:
        rows += listing.rows(listing.matched)
    lacking = (listing.estimator.lacking_config((row.merged or row).model, row.stack) for row in rows)
    for problem in store.fetch_configs(filter(None, lacking), seconds_until(deadline)):
        console.say(f"warning: {problem} Search again to fetch the rest.")


def _lines(listing: Listing) -> list[str]:
    query, rows, total = listing.query, listing.page, len(listing.matched)
    lines = [listing.note] if listing.note else []
    if total:
        lines += [f"These results are for the compiler {listing.catalog.stacks.label(listing.stack)}."]
        is_sized = query.workload != SHORT_PROMPT
        if is_sized:
            lines += [f"NEEDS is an estimate from memory alone, for one copy with {query.workload.label}."]
        table = [["MODEL", "RESULT", "PARAMETERS", "NEEDS" if is_sized else "TASK"]]
        for row in rows:
            size, last = row.facts and row.facts.true_parameters, row.need if is_sized else row.model.task
            table.append([row.model.id, shared.status_word(row), compact(size) if size else "-", last or "-"])
        lines += ["", *console.table(table), ""]
        if len(rows) < total:
            lines += [f"This shows {len(rows):,} of {total:,} matches. For more, add `--limit {min(total, _LONG)}`."]
    else:
        wanted = f"“{query.q}”" if query.q and not (query.filters or len(listing.outside)) else "this search"
        lines += [f"No listed model matches {wanted}."]
    if listing.unknown_note:
        lines += [listing.unknown_note]
    if not total or (ids.pasted(query.q) and not listing.catalog.find(ids.unwrap(query.q))):
        return [*lines, "Only tested and popular models are listed. For any other model on the Hub, run:"]
    return [*lines, "For a model's whole answer, run:"]
