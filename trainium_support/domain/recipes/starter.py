"""Our own script, for a model that has no recorded one. It is joined from the parts in scripts/."""

import ast
import json
import re
from functools import cache
from importlib.resources import files
from typing import Literal

from trainium_support.domain import limits
from trainium_support.domain.dataset.stacks import DEFAULT_TARGET
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.releases import Sharding
from trainium_support.domain.workload import SHORT_PROMPT, Workload

LABEL = "This is our general starter script, which has never been run on Trainium."
_MOST_RANKS = 1024


def script_for(
    model: str,
    cores: int,
    *,
    images: bool,
    sharding: Sharding,
    target: str = DEFAULT_TARGET,
    workload: Workload = SHORT_PROMPT,
    base: str | None = None,
    encoder: Literal["embedding", "classifier"] | None = None,
) -> str:
    """The text of run.py. `model` is a Hub id or an absolute folder path, and stays text whatever it holds.

    With `base`, which is one too, the model is a LoRA adapter of it. With `encoder`, it generates no text.
    """
    context, batch = workload
    values = {
        "MODEL": _literal(model),
        "BASE": _literal(base or ""),
        "ENCODER": _literal(encoder or ""),
        "TARGET": _literal(target),
        "CORES": cores,
        "IMAGES": images,
        "SHARDING": _literal(sharding),
        "CONTEXT": context,
        "BATCH": batch,
        "CORE_BYTES": hardware.core_bytes(target),
        "USABLE_SHARE": hardware.USABLE_SHARE,
        "LARGEST": json.dumps({"ranks": _MOST_RANKS, "context": limits.CONTEXT_TOKENS, "batch": limits.BATCH_PROMPTS}),
    }
    kind = ["encoder"] if encoder else ["text", "dry_run"]
    source = _joined("frame", "record", "fingerprint", *kind, *(["adapter"] if base else []))
    return re.sub(rf"(?m)^({'|'.join(values)}) = \S+", lambda found: f"{found[1]} = {values[found[1]]}", source)


def _literal(text: str) -> str:
    """In double quotes where it can be, like the rest of the script."""
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'


@cache
def _joined(*parts: str) -> str:
    """One file from several, by the rules in scripts/__init__.py."""
    about, imports, constants = [], set(), []
    functions: dict[str, str] = {}
    for part in parts:
        source = (files("trainium_support.domain.recipes") / "scripts" / f"{part}.py").read_text("utf-8")
        head, *blocks = source.strip().split("\n\n\n")
        tree = ast.parse(head)
        about.append(ast.get_docstring(tree))
        lines = [ast.unparse(node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        imports |= {line for line in lines if not line.startswith("from trainium_support")}
        if first := next((node.lineno for node in tree.body if isinstance(node, ast.Assign)), None):
            constants.append("\n".join(head.splitlines()[first - 1 :]))
        functions |= {block.partition("(")[0]: block for block in blocks}
    docstring = "\n".join(filter(None, about))
    ordered = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    head = "\n\n".join([f'#!/usr/bin/env python3\n"""{docstring}\n"""', ordered, *constants])
    return "\n\n\n".join([head, *sorted(functions.values(), key=lambda block: block.startswith("if "))]) + "\n"
