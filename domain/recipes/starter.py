"""Our own script, for a model that has no recorded one. Its source is scripts/starter.py, which is never imported."""

import json
import re
from functools import cache
from importlib.resources import files

from domain import limits
from domain.dataset.stacks import DEFAULT_TARGET
from domain.estimates import hardware
from domain.estimates.releases import Sharding
from domain.estimates.workload import Workload

LABEL = "This starter script has never been run on Trainium. It follows the published recipe, and was tested on a CPU."
REHEARSAL = (
    "A rehearsal proves that the model loads, splits across the ranks, takes its prompt and generates text. "
    "It cannot show that the model compiles, fits in a core's memory, or gives the right output on Trainium."
)
DRY_RUN = (
    "A dry run shows that the model splits across the ranks, and what its weights and cache take on one core. "
    "It cannot show that the weights load, that the model compiles, or how much more memory a run takes on Trainium."
)
_MOST_RANKS = 1024


def script_for(
    model: str,
    cores: int,
    *,
    images: bool,
    sharding: Sharding,
    target: str = DEFAULT_TARGET,
    workload: Workload | None = None,
) -> str:
    """The text of run.py. `model` is a Hub id or an absolute folder path, and stays text whatever it holds."""
    context, batch = workload or Workload()
    values = {
        "MODEL": _literal(model),
        "CORES": cores,
        "IMAGES": images,
        "SHARDING": _literal(sharding),
        "CONTEXT": context,
        "BATCH": batch,
        "CORE_BYTES": hardware.core_bytes(target),
        "USABLE_SHARE": hardware.USABLE_SHARE,
        "LARGEST": json.dumps({"ranks": _MOST_RANKS, "context": limits.CONTEXT_TOKENS, "batch": limits.BATCH_PROMPTS}),
    }
    return re.sub(rf"(?m)^({'|'.join(values)}) = \S+", lambda found: f"{found[1]} = {values[found[1]]}", _source())


def _literal(text: str) -> str:
    """In double quotes where it can be, like the rest of the script."""
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'


@cache
def _source() -> str:
    return (
        (files("domain.recipes") / "scripts" / "starter.py").read_text("utf-8").replace("# mypy: ignore-errors\n", "")
    )
