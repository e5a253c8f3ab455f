"""Turning one model's recorded script into an untested one for its relative."""

import ast
import re
import warnings
from functools import lru_cache

from trainium_support.domain import ids
from trainium_support.domain.dataset import ModelFacts, Run

_FILE_NAME = "<recorded script>"
_MODEL, _CORES = "_ADAPTED_MODEL_", "_ADAPTED_CORES_"
_PROSE_OR_SWITCH = re.compile(r'''(#.*|"""[\s\S]*?""")|(trust_remote_code["']?\s*[=:]\s*)True''')
_REMOTE_CODE_NOT_OFF = re.compile(r"trust[-_]remote[-_]code(?!(=|': )False[,)}])", re.IGNORECASE)
_COMMIT = re.compile(r"'[0-9a-f]{40}'")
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
    template = _template(run.script or "", run.model_id, run.cores)
    if template is None or not ids.is_valid(model_id):
        return None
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
    script = template.replace(_CORES, str(cores)).replace(_MODEL, f'"{model_id}"')
    start = script.find("\n") + 1 if script.startswith("#!") else 0
    return script[:start] + header + script[start:]


@lru_cache(maxsize=256)  # one script serves many relatives, and parsing it takes milliseconds
def _template(script: str, model_id: str, cores: int | None) -> str | None:
    """With blanks for its model and cores. The text is edited, which keeps its comments, and then checked as code."""
    if _MODEL in script or _CORES in script:
        return None
    script = _PROSE_OR_SWITCH.sub(lambda found: found[1] or f"{found[2]}False", script.removeprefix("\ufeff"))
    script = re.sub(rf"""(?m)^(MODEL_ID(?:: *\w+)? *= *)["'](?i:{re.escape(model_id)})["']""", rf"\1{_MODEL}", script)
    script = re.sub(rf"(?m)^(TP(?:: *\w+)? *= *){cores}\b", rf"\1{_CORES}", script)
    try:
        code, assigned = _code_of(script)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    for name, blank in (("MODEL_ID", _MODEL), ("TP", _CORES)):
        is_set = re.search(rf"(?m)^{name}(: \w+)? = {blank}$", code)
        if not is_set or assigned.count(name) > 1 or code.count(blank) > 1:
            return None
    if "trust_remote_code" in assigned or _REMOTE_CODE_NOT_OFF.search(code):
        return None
    return None if model_id.lower() in code.lower() or _COMMIT.search(code) else script  # it is tied to its model


def _code_of(script: str) -> tuple[str, list[str]]:
    """The script in Python's own spelling, without comments and docstrings, and each name that it binds."""
    # An odd escape in a script is not ours to warn of. This filter matches nothing else, so it is never taken back.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    tree, assigned = ast.parse(script, _FILE_NAME), []
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Constant() as docstring):
                docstring.value = None
            case ast.Name(name, ast.Store()) | ast.arg(name):
                assigned.append(name)
    return ast.unparse(tree), assigned
