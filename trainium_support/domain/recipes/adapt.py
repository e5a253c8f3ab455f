"""Turning one model's recorded script into an untested one for its relative."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, repeat

from trainium_support.domain import ids
from trainium_support.domain.dataset import ModelFacts, Run

_FILE_NAME = "<recorded script>"
_REMOTE_CODE = "trust_remote_code"
_COMMIT = re.compile(r"[0-9a-f]{40}")
_RUNNER = re.compile(r"""^RUNNER *= *["'](\w+)["']""", re.MULTILINE)
_RUNNER_TASKS = {"run_dense": "text-generation", "run_multimodal": "image-text-to-text"}


def suits(run: Run, donor: ModelFacts | None, facts: ModelFacts, cores: int) -> bool:
    """Whether the script of `run`, whose model is `donor`, would suit this model on `cores`."""
    # A one-core script loads the whole model a second time, on the CPU, and has no sharding to turn on.
    if run.cores is None or (run.cores == 1) != (cores == 1):
        return False
    donor = donor or ModelFacts(run.model_id)
    return _is_same_kind(run, donor, facts) and _takes_same_prompt(run, donor, facts)


def _is_same_kind(run: Run, donor: ModelFacts, facts: ModelFacts) -> bool:
    """Each script has one load class, which follows its runner."""
    declared = _RUNNER.search(run.script or "")
    pairs = (
        (_RUNNER_TASKS.get(declared[1] if declared else run.text("runner") or ""), facts.task),
        (donor.task, facts.task),
        (donor.model_class, facts.model_class),
        (donor.model_type, facts.model_type),
    )
    agreed = [theirs == ours for theirs, ours in pairs if theirs and ours]
    return bool(agreed) and all(agreed)


def _takes_same_prompt(run: Run, donor: ModelFacts, facts: ModelFacts) -> bool:
    if "apply_chat_template" in (run.script or "") and not facts.chat:
        return False
    return None in (donor.chat, facts.chat) or donor.chat == facts.chat


def adapt(run: Run, model_id: str, cores: int, *, heads_known: bool = True) -> str | None:
    """The script with its model id and core count changed and remote code off; None unless that is certain."""
    source = (run.script or "").removeprefix("\ufeff")
    places = _places(source, run.model_id, run.cores)
    if places is None or not ids.is_valid(model_id):
        return None
    texts = chain([f'"{model_id}"', str(cores)], repeat("False"))
    lines = source.encode().splitlines(keepends=True)  # ast counts columns in bytes
    for (number, start, end), text in sorted(zip(places, texts, strict=False), reverse=True):
        lines[number - 1] = lines[number - 1][:start] + text.encode() + lines[number - 1][end:]
    origin = ascii(f"{run.model_id} on {run.stack.id}")
    header = (
        f"# ADAPTED AND UNTESTED: nobody has run this script for {model_id}.\n"
        f"# It is the script recorded for {origin},\n"
        f"# with MODEL_ID set, TP estimated as {cores}, and remote code off. Comments below describe that run.\n"
    )
    if cores > 1 and not heads_known:
        header += (
            "# Check first that TP divides num_key_value_heads in the model's config.json: that is not known here.\n"
        )
    lines.insert(source.startswith("#!"), header.encode())
    return b"".join(lines).decode()


@lru_cache(maxsize=256)  # one script serves many relatives, and parsing it takes milliseconds
def _places(source: str, model_id: str, cores: int | None) -> list[tuple[int, int, int | None]] | None:
    """The line and columns of its model's id, its core count, and each switch for remote code."""
    # An odd escape in a script is not ours to warn of. This filter matches nothing else, so it is never taken back.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    try:
        tree = ast.parse(source, _FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    name, degree = _only_constant(tree, "MODEL_ID"), _only_constant(tree, "TP")
    switches = _remote_code_switches(tree)
    if name is None or degree is None or switches is None:
        return None
    if str(name.value).lower() != model_id.lower() or degree.value != cores or _tied_to_model(tree, name):
        return None
    nodes = [name, degree, *switches]
    if any(node.end_lineno != node.lineno for node in nodes):
        return None
    return [(node.lineno, node.col_offset, node.end_col_offset) for node in nodes]


def _only_constant(tree: ast.Module, name: str) -> ast.Constant | None:
    """The value of `name = <constant>`, if that is at the top level and nothing else assigns the name."""
    stores = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store)]
    for statement in tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and isinstance(statement.value, ast.Constant):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            if len(stores) == 1 and targets == stores:
                return statement.value
    return None


def _remote_code_switches(tree: ast.Module) -> list[ast.expr] | None:
    """Every value given to trust_remote_code, or None if it is also set in a way that cannot be followed."""
    values: list[ast.expr] = []
    keys = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == _REMOTE_CODE:
            values.append(node.value)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and key.value == _REMOTE_CODE:
                    keys.add(key)
                    values.append(value)
        elif any(_REMOTE_CODE in str(getattr(node, field, "")).lower() for field in ("id", "attr", "arg")):
            return None
    mentions = {node for node in _strings(tree) if _REMOTE_CODE in str(node.value).lower().replace("-", "_")}
    return values if mentions <= keys and all(isinstance(value, ast.Constant) for value in values) else None


def _tied_to_model(tree: ast.Module, name: ast.Constant) -> bool:
    """Whether the code names the old model a second time, or pins one of its commits."""
    others = (str(node.value) for node in _strings(tree) if node is not name)
    return any(str(name.value).lower() in text.lower() or _COMMIT.fullmatch(text) for text in others)


def _strings(tree: ast.Module) -> Iterator[ast.Constant]:
    """String constants that the code uses, which docstrings are not."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node
