"""A fleet as a file to send to a colleague."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from trainium_support.commands import console
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates.packing import Rented
from trainium_support.service.answers.export import to_csv
from trainium_support.service.schemas.fleet import HEADINGS, Fleet

_COLUMNS = (
    *("model_id", "context", "batch", "replicas", "status", "cores_each", "batch_each", "replicas_in_all", "cores"),
    *("evidence", "blocker", "whole_plan"),
)


def writer_for(name: str, *, force: bool) -> Callable[[Fleet], None]:
    path = Path(name)
    text_of = {".md": _markdown, ".markdown": _markdown, ".csv": _sheet}.get(path.suffix.lower())
    if text_of is None:
        raise BadInput(f"A plan cannot be written as “{name}”. Give -o a name that ends in .md or .csv.")

    def write(fleet: Fleet) -> None:
        content = text_of(fleet).encode()

        def is_earlier_plan(file: Path) -> bool:
            with file.open("rb") as earlier:
                return earlier.readline(1000).rstrip() == content.partition(b"\n")[0].rstrip()

        console.replace_own(path, content, is_earlier_plan, "an earlier plan", force=force)

    return write


def _contents(instance: Rented) -> str:
    counts = Counter((held.model_id, held.cores) for held in instance.holds)
    return ", ".join(f"{name} ({count} × {cores})" for (name, cores), count in counts.items())


def _markdown(fleet: Fleet) -> str:
    def table(*rows: list[str]) -> str:
        head, *lines = (f"| {' | '.join(map(_as_text, row))} |" for row in rows)
        return "\n".join([head, "|" + "---|" * len(rows[0]), *lines])

    held = ([f"{number}. {each.instance}", _contents(each)] for number, each in enumerate(fleet.instances, 1))
    blocks = [
        "<!-- Written by trainium-support plan -->\n# Trainium plan",
        f"**{_as_text(fleet.headline)}**",
        table(HEADINGS, *(service.cells for service in fleet.models)),
        table(["Instance", "Models (replicas × cores)"], *held),
        *(_as_text(f"Line {entry.line}, “{entry.text}”, could not be read.") for entry in fleet.unreadable),
        *map(_as_text, fleet.notes),
    ]
    return "\n\n".join(blocks) + "\n"


def _as_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def _sheet(fleet: Fleet) -> str:
    rows = []
    for service in fleet.models:
        row = dict.fromkeys(_COLUMNS) | dict(service)
        if way := service.deploy:
            row |= {"cores_each": way.cores, "batch_each": way.batch, "replicas_in_all": way.replicas}
            row["cores"] = way.all_cores
        rows.append(row)
    rows += [dict.fromkeys(_COLUMNS) | {"model_id": entry.text, "status": "UNREADABLE"} for entry in fleet.unreadable]
    rows[0]["whole_plan"] = " ".join([fleet.headline, *fleet.notes])
    return to_csv(_COLUMNS, rows)
