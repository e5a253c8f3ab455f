"""Turning one model's recorded script into an untested one for its relative."""

import ast
import re
import warnings
from collections.abc import Iterator

from trainium_support.domain import ids
from trainium_support.domain.dataset import ModelFacts, Run
from trainium_support.domain.words import plural

_FILE_NAME = "<recorded script>"
_REMOTE_CODE = "trust_remote_code"
_COMMIT = re.compile(r"[0-9a-f]{40}")
_RUNNER = re.compile(r"""^RUNNER *= *["'](\w+)["']""", re.MULTILINE)
_RUNNER_TASKS = {"run_dense": "text-generation", "run_multimodal": "image-text-to-text"}


def obstacle(run: Run, donor: ModelFacts | None, facts: ModelFacts, cores: int) -> str | None:
    """Why the script of `run`, whose model is `donor`, would not suit this model on `cores`. None if it would."""
    script = f"The script recorded for {run.model_id}"
    if run.cores is None:
        return f"{script} does not come with a core count."
    # A one-core script loads the whole model a second time, on the CPU, and has no sharding to turn on.
    if (run.cores == 1) != (cores == 1):
        return f"{script} is for {plural(run.cores, 'core')}, and this model needs {plural(cores, 'core')}."
    if run.passed and ids.key_of(facts.id) in (ids.key_of(run.model_id), donor and ids.key_of(donor.id)):
        return None  # it already ran this very model
    donor = donor or ModelFacts(run.model_id)
    mismatch = _other_kind(run, donor, facts) or _other_prompt(run, donor, facts)
    return f"{script} {mismatch}." if mismatch else None


def _other_kind(run: Run, donor: ModelFacts, facts: ModelFacts) -> str | None:
    """Each script has one load class, which follows its runner."""
    declared = _RUNNER.search(run.script or "")
    runner_task = _RUNNER_TASKS.get(declared[1] if declared else run.text("runner") or "")
    pairs = (
        ("task", runner_task, facts.task),
        ("task", donor.task, facts.task),
        ("class", donor.model_class, facts.model_class),
        ("type", donor.model_type, facts.model_type),
    )
    for what, theirs, ours in pairs:
        if theirs and ours and theirs != ours:
            return f"is for the {what} {theirs}, and this model's is {ours}"
    if not any(theirs and ours for _, theirs, ours in pairs):
        return "loads one kind of model, and it is not known whether this one is of that kind"
    return None


def _other_prompt(run: Run, donor: ModelFacts, facts: ModelFacts) -> str | None:
    if "apply_chat_template" in (run.script or "") and not facts.chat:
        ours = "it is not known whether this model has one" if facts.chat is None else "this model has none"
        return f"needs a chat template, and {ours}"
    if donor.chat and facts.chat is False:
        return "is for a model with a chat template, and this model has none"
    if donor.chat is False and facts.chat:
        return "is for a model with no chat template, and this model has one"
    return None


def adapt(run: Run, model_id: str, cores: int, *, heads_known: bool = True) -> str | None:
    """The script with its model id and core count changed and remote code off; None unless that is certain."""
    source = (run.script or "").removeprefix("\ufeff")
    # An odd escape in a script is not ours to warn of. This filter matches nothing else, so it is never taken back.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    try:
        tree = ast.parse(source, _FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    name, degree = _only_constant(tree, "MODEL_ID"), _only_constant(tree, "TP")
    switches = _remote_code_switches(tree)
    if name is None or degree is None or switches is None or not ids.is_valid(model_id):
        return None
    if str(name.value).lower() != run.model_id.lower() or degree.value != run.cores or _tied_to_model(tree, name):
        return None

    edits = [(name, f'"{model_id}"'), (degree, str(cores)), *((switch, "False") for switch in switches)]
    lines = source.encode().splitlines(keepends=True)  # ast counts columns in bytes
    for node, text in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        if node.end_lineno != node.lineno:
            return None
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + text.encode() + line[node.end_col_offset :]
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
