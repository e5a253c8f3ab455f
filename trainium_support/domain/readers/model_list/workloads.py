"""The context, batch and replicas that a row asks for."""

import re
from functools import lru_cache

from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import Row, Table
from trainium_support.domain.readers.model_list.report import SHOWN, place
from trainium_support.domain.words import shorten
from trainium_support.domain.workload import read_count

_FILLER = "(?:max|maximum|n|no|num|number|of|count|size|len|length|window|in|tokens|perreplica){0,4}"
_NAME = re.compile(
    f"{_FILLER}(?:(?P<context>context|ctx|(?:model|seq|sequence)len(?:gth)?)"
    f"|(?P<batch>batch|numseqs)|(?P<replicas>replicas?|copies)){_FILLER}"
)
ALIKE = re.compile("context|ctx|batch|concurren|replica", re.IGNORECASE)
"""In the name of a column that may have been meant as one of the three."""
_THOUSANDS = re.compile(r"(?<![^,])\d{1,3},\d{3}(?![^,])")
_GAP = re.compile(r"[-\u2010-\u2015\u2212~]*|null|none|n/?a|nan", re.IGNORECASE)


@lru_cache(1024)
def part_named(header: str) -> str | None:
    """“context”, “batch” or “replicas”. Only a header's letters and digits count."""
    found = _NAME.fullmatch(re.sub(r"[\W_]", "", header.lower()))
    return found.lastgroup if found else None


def counts_in(row: Row, table: Table) -> dict[str, int]:
    """By part, without the gaps. A guess would size the wrong hardware, so any doubt refuses the list."""
    where, counts, first = place(row.line, table.sheet), dict[str, int](), dict[str, str]()
    for cell in row.cells:
        part, text = part_named(cell.name), cell.text.strip("*`' ")
        if not part or _GAP.fullmatch(text):
            continue
        try:
            count = read_count(part, text)
        except BadInput as error:
            raise BadInput(
                f"{where}: {error} Correct it, or rename “{cell.name}” if it means something else."
            ) from None
        said = f"“{shorten(cell.text, SHOWN)}” under “{cell.name}”"
        if counts.setdefault(part, count) != count:
            raise BadInput(f"{where} gives the {part} twice: {first[part]} and {said}. Remove or rename one of them.")
        first[part] = said
    if counts and not row.cells[-1].keys and (split := _THOUSANDS.search(",".join(row.texts))):
        raise BadInput(f"{where} has more cells than the header. If “{split[0]}” is one number, remove its comma.")
    if table.is_aligned and 1 < len(row.cells) < len(table.header) and any(part_named(c.name) for c in table.header):
        raise BadInput(f"{where}: “{shorten(row.text, SHOWN)}” has fewer cells than the header. Write - in empty ones.")
    return counts
