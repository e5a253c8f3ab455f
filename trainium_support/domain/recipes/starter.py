"""Our own script, for a model that has no recorded one. It is joined from the parts in scripts/."""

import json
import re

from trainium_support.domain import limits
from trainium_support.domain.dataset.kinds import Kind
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.releases import Sharding
from trainium_support.domain.recipes.joining import joined
from trainium_support.domain.recipes.scripts.settings import NEW_TOKENS
from trainium_support.domain.workload import Workload

LABEL = "This is our general starter script, which has never been run on Trainium."
_MOST_CORES = 1024
_WHOLE_ANSWER = 200
"""Tokens enough for a summary, or for 30 seconds of speech."""


def script_for(
    kind: Kind,
    *,
    model: str,
    cores: int,
    sharding: Sharding,
    target: str,
    workload: Workload,
    base: str | None = None,
    hub_id: str | None = None,
) -> str:
    """The text of run.py. `model` is a Hub id or an absolute folder path, and stays text whatever it holds.

    With `base`, which is one too, the model is a LoRA adapter of it. `hub_id` is where a folder's model came from.
    """
    runner, *parts = kind.script
    steps = {"DOWNLOAD": "download_pipeline" if kind.runs == "denoises" else "download_files"}
    if kind.runs == "generates":
        steps["DRY_RUN"] = "dry_run"
    if base:
        steps["MERGE"] = "merge_adapter"
    tokens = limits.CONTEXT_TOKENS
    values = steps | {
        "KIND": runner,
        "PARTS": f"[{', '.join(parts)}]",
        "MODEL": _literal(model),
        "BASE": _literal(base or ""),
        "HUB_ID": _literal(hub_id or ""),
        "LIBRARY": _literal(kind.library),
        "LOADER": _literal(kind.loader),
        "TARGET": _literal(target),
        "CORES": cores,
        "SHARDING": _literal(sharding),
        "CONTEXT": workload.context,
        "BATCH": workload.batch,
        "NEW_TOKENS": _WHOLE_ANSWER if kind.runs == "encodes_then_generates" else NEW_TOKENS,
        "CORE_BYTES": hardware.core_bytes(target),
        "USABLE_SHARE": hardware.USABLE_SHARE,
        "LARGEST": json.dumps(
            {"ranks": _MOST_CORES, "context": tokens, "new-tokens": tokens, "batch": limits.BATCH_PROMPTS}
        ),
    }
    assignment = rf"(?m)^({'|'.join(values)})(?:: [^=]+)? = \S+"
    source = joined(*kind.script, *steps.values())
    return re.sub(assignment, lambda found: f"{found[1]} = {values[found[1]]}", source)


def _literal(text: str) -> str:
    """In double quotes where it can be, like the rest of the script."""
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'
