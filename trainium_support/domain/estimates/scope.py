"""The format and library checks: is this a kind of model that the tests cover? Out of scope is not a failure."""

import re
from typing import NamedTuple

from trainium_support.domain import ids
from trainium_support.domain.dataset.facts import GENERATING_TASKS, ModelFacts
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, Stack, library_name
from trainium_support.domain.estimates import releases
from trainium_support.domain.estimates.case import ModelOnStack
from trainium_support.domain.estimates.findings import CheckName, Finding
from trainium_support.domain.estimates.relatives import Relative, generates_as
from trainium_support.domain.estimates.releases import Support

# For each limit: its check, a short sentence for a table, and a way round it. A `Limit` may have more exact words.
_LIMITS: dict[str, tuple[CheckName, str, str | None]] = {
    "adapter": (
        "format",
        "It is an adapter, not a whole model.",
        "Merge it into its base model with PEFT's `merge_and_unload()`, and run the merged model.",
    ),
    "format": (
        "format",
        "It is quantized or in another format.",
        "Find the original, unquantized model on its model card, and look that up instead.",
    ),
    "library": ("library", "It is made for another library.", None),
    "task": ("library", "The tests do not cover its task.", None),
    "release": ("library", "This version of Transformers cannot load it.", "Use another version of Transformers."),
    "custom_code": ("library", "It needs its own code (trust_remote_code).", None),
    "size": ("size", "It is too large for the tests.", None),
}
_OWN_CODE = "So it needs the code in its own repository (`trust_remote_code`), which our untested scripts never run."
# The dataset's wording of exclusions is not published, so these look for its key words.
_EXCLUSIONS = {
    "adapter": re.compile(r"\blora\b|\badapter\b", re.IGNORECASE),
    "format": re.compile(r"(?<!un)(?<!not )quantiz|\bgguf\b", re.IGNORECASE),
    "custom_code": re.compile(r"remote.code|custom.code", re.IGNORECASE),
    "size": re.compile(r"too (large|big)|not fit|n't fit", re.IGNORECASE),
}
# Other library names, such as vllm or sentence-transformers, often label ordinary Transformers weights.
_NOT_TRANSFORMERS = ("diffusers", "keras", "keras-hub", "nemo", "sklearn", "spacy", "timm", "ultralytics")
_MAY_GENERATE = ("Model", "ForCausalLM", "ForConditionalGeneration")


class Limit(NamedTuple):
    name: str
    reason: str
    brief: str = ""
    way_out: str = ""
    is_exclusion: bool = False

    @property
    def label(self) -> str:
        return self.brief or _LIMITS[self.name][1]

    @property
    def advice(self) -> str | None:
        return self.way_out or _LIMITS[self.name][2]

    @property
    def finding(self) -> Finding:
        return Finding(_LIMITS[self.name][0], "no", self.reason, self.label, self.advice, self.name, self.is_exclusion)


def check_format(case: ModelOnStack) -> Finding:
    if case.own_runs:
        return Finding("format", "yes", "These same weights have been tested before.")
    if limit := (case.facts and _format_limit(case.facts, case.stack)) or excluded_for(case, "adapter", "format"):
        return limit.finding
    if case.facts and case.facts.parameters:
        return Finding("format", "yes", "It is a whole model, and is not quantized.")
    return Finding("format", "unknown", "It is not marked as quantized, but the data type of its weights is not known.")


def check_library(case: ModelOnStack) -> Finding:
    facts, library = case.facts, case.stack.library_label
    if any(run.passed and run.stack.library_version == case.stack.library_version for run in case.own_runs):
        return Finding("library", "yes", f"{library} loaded it in a test.")
    if not case.own_runs and (limit := _other_library(case) or _untested_task(case)):
        return limit.finding
    if facts is None or facts.model_type is None or not case.covered:
        return _beyond_the_table(case)
    limit = _missing_from(case.support, facts, case.stack)
    if limit is None:
        return _native(case, facts)
    passes = _passes_despite_the_table(case, facts)
    # Its own recorded script is offered as it ran. A relative's is offered only with remote code off.
    needs_code = needs_remote_code(case)
    if proof := next((found for found in passes if found.model is case.model or not needs_code), None):
        how = ", using the code in its repository (`trust_remote_code`)" if needs_code else ""
        return Finding("library", "yes", f"{case.name_of(proof)} loaded in a test{how}.")
    if passes:
        other = passes[0].model.id
        way_out = f"Read that code, and then adapt the tested script of {other} (`trainium-support script {other}`)."
        ran = f"{case.name_of(passes[0])} passed with such code."
        return limit._replace(reason=f"{limit.reason} {ran}", way_out=way_out if ids.is_valid(other) else "").finding
    return limit.finding


def needs_remote_code(case: ModelOnStack) -> bool:
    """Whether the library lacks its classes, and no pass shows that it loads without its repository's own code."""
    facts = case.facts
    if facts is None or facts.model_type is None or case.stack.library != DEFAULT_LIBRARY:
        return False
    if case.covered:
        limit = _missing_from(case.support, facts, case.stack)
        is_lacking = bool(limit and limit.name != "task")
    else:
        is_lacking = facts.custom_code and not releases.releases_with(facts.model_type)
    return is_lacking and all(found.run.may_run_remote_code for found in _passes_despite_the_table(case, facts))


def remote_code_dispute(case: ModelOnStack) -> str | None:
    """Where the dataset asks for code that this release no longer needs."""
    facts = case.facts
    if not (facts and case.support and excluded_for(case, "custom_code")):
        return None
    if _missing_from(case.support, facts, case.stack):
        return None
    return (
        f"{case.stack.library_label} has its architecture ({facts.model_type}) built in, so it should load without "
        "the code in its repository (`trust_remote_code`), although the tests skipped it for that."
    )


def _passes_despite_the_table(case: ModelOnStack, facts: ModelFacts) -> list[Relative]:
    return list(case.passes_despite(lambda support: bool(_missing_from(support, facts, case.stack))))


def excluded_for(case: ModelOnStack, *names: str) -> Limit | None:
    limit = limit_in_exclusion(case.exclusion)
    return limit if limit and limit.name in names else None


def limit_in_exclusion(exclusion: str) -> Limit | None:
    name = next((name for name, pattern in _EXCLUSIONS.items() if pattern.search(exclusion)), None)
    return Limit(name, f"It was left out of the tests: {exclusion.rstrip('.')}.", is_exclusion=True) if name else None


def _format_limit(facts: ModelFacts, stack: Stack) -> Limit | None:
    if facts.adapter:
        return Limit("adapter", "It is an adapter for a base model, and the tests cover only whole models.")
    if facts.other_format:
        library, name = library_name(stack.library), facts.other_format.upper()
        reason = f"Its weights are in {name} format, and the tests cover only the usual {library} format."
        return Limit("format", reason, f"The tests do not cover the {name} format.")
    if facts.quantization:
        method = "" if facts.quantization == "quantized" else f" ({facts.quantization})"
        reason = f"It is quantized{method}, and the tests cover only 16-bit weights."
        return Limit("format", reason, "The tests do not cover quantized models.")
    return None


def _foreign(facts: ModelFacts, stack: Stack) -> Limit | None:
    may_differ = facts.library in _NOT_TRANSFORMERS or stack.library != DEFAULT_LIBRARY
    if facts.library and facts.library not in (stack.library, "peft") and may_differ:
        theirs, ours = library_name(facts.library), library_name(stack.library)
        return Limit("library", f"It is made for {theirs}, and these tests use {ours}.", f"It is made for {theirs}.")
    return None


def _other_library(case: ModelOnStack) -> Limit | None:
    rows = case.model.rows.values()
    if theirs := next((row.stack.library for row in rows if row.ran and row.stack.library != case.stack.library), None):
        reason = f"It was tested only with {library_name(theirs)}."
        limit: Limit | None = Limit("library", reason, reason)
    else:
        theirs, limit = (case.facts.library, _foreign(case.facts, case.stack)) if case.facts else (None, None)
    if limit and theirs and any(stack.library == theirs for stack in case.known.catalog.stacks.all):
        way_out = f"Choose {library_name(theirs)} as the library (in the command, `--library {theirs}`)."
        return limit._replace(way_out=way_out)
    return limit


def _untested_task(case: ModelOnStack) -> Limit | None:
    task = case.facts.task if case.facts else None
    if not task or task in GENERATING_TASKS or case.stack.library != DEFAULT_LIBRARY:
        return None
    if any(relative.model.task == task for relative in case.family):
        return None
    return Limit("task", f"The tests do not cover its task ({task}), only models that generate text.")


def _missing_from(support: Support | None, facts: ModelFacts, stack: Stack) -> Limit | None:
    """Why a release that the table covers cannot load it to generate text."""
    library, kind, name = stack.library_label, facts.model_type or "", facts.model_class
    if support is None:
        if having := releases.releases_with(kind):
            later = [version for version in having if version in releases.since(stack.library_version)[1:]]
            when, version = ("added in", later[0]) if later else ("removed after", having[-1])
            reason = f"{library} does not have its architecture ({kind}), which was {when} {version}."
            return Limit("release", reason, way_out=f"Use Transformers {version} to load it.")
        lack = f"No version of Transformers up to {releases.newest()} has its architecture ({kind}) built in."
        return Limit("custom_code", f"{lack} {_OWN_CODE}")
    if name and generates_as(support, kind, name):
        return None
    # Checkpoints from before Transformers adopted their type keep the class names of their own code.
    is_adopted = releases.releases_with(kind)[0] != releases.versions()[0] and (name or "").endswith(_MAY_GENERATE[1:])
    if name and not is_adopted and not releases.has_class(stack.library_version, name):
        return Limit("custom_code", f"{library} does not have its class, {name}. {_OWN_CODE}")
    may_generate = not name or (facts.task in GENERATING_TASKS and name.endswith(_MAY_GENERATE))
    if not (may_generate and (support.text_classes or support.image_text_classes)):
        return Limit("task", f"The tests do not cover its task: they load no {name or kind} models.")
    return None


def _native(case: ModelOnStack, facts: ModelFacts) -> Finding:
    """The release has its type, with a class that generates text."""
    assert case.support is not None
    library, name = case.stack.library_label, facts.model_class
    if not (generates_as(case.support, facts.model_type or "", name) if name else facts.task in GENERATING_TASKS):
        text = (
            f"{library} has its architecture ({facts.model_type}), but this model may not be one that generates text."
        )
        return Finding("library", "unknown", text)
    if dispute := remote_code_dispute(case):
        return Finding("library", "yes", dispute)
    unneeded = ", so the code in its repository is not needed" if facts.custom_code else ""
    return Finding("library", "yes", f"{library} can load its architecture ({facts.model_type}){unneeded}.")


def _beyond_the_table(case: ModelOnStack) -> Finding:
    library = case.stack.library_label
    if case.stack in case.model.rows and (limit := excluded_for(case, "custom_code")):
        return limit.finding
    text = f"This app does not know which architectures {library} can load."
    if case.model_type is None and case.stack.library == DEFAULT_LIBRARY:
        text = f"Whether {library} can load it depends on its architecture, which is not known."
    if case.facts and case.facts.custom_code:
        text += " It may need the code in its repository (`trust_remote_code`)."
    return Finding("library", "unknown", text)
