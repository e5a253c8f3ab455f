"""The size and sharding checks: how many cores the weights need, and whether they can be split that many ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trainium_support.domain.dataset import DEFAULT_LIBRARY, Catalog, Model
from trainium_support.domain.estimates import evidence, hardware, releases, scope
from trainium_support.domain.estimates.case import ModelOnStack
from trainium_support.domain.estimates.findings import CheckState, Finding
from trainium_support.domain.estimates.plan import Fit, Planner, amount
from trainium_support.domain.estimates.relatives import Relative, same_architecture, same_size
from trainium_support.domain.words import byte_size, plural
from trainium_support.domain.workload import Workload

_MOST = hardware.DEGREES[-1]
_TRY_SMALLER = "Try a smaller model of the same architecture."
_BEYOND = f"need more than the {_MOST} cores that the tests use"


@dataclass(frozen=True)
class Size:
    cores: int | None
    """A count that both holds the weights and splits them."""
    reason: str
    needed: int | None = None
    """The cores whose memory the weights take, beyond 16 too. It may be no usable count, so no sentence has it."""


class Sizing(NamedTuple):
    size: Finding
    sharding: Finding
    cores: int | None = None
    needed: int | None = None
    cautions: Sequence[str] = ()

    def as_size(self) -> Size:
        reason = f"{self.size.text} {self.sharding.text}" if (self.needed or 0) > 1 else self.size.text
        return Size(self.cores, reason, self.cores or self.needed)


def measure(case: ModelOnStack, relatives: Sequence[Relative]) -> Sizing:
    """Every figure is the plan's, for the short prompt of a recorded test."""
    if case.facts and not case.facts.is_whole and not case.own_runs:
        return _as_its_original(case)
    planner = Planner(case)
    weights, cautions = _weights(case)
    if planner.layout.weights(1).exact:
        weights = planner.layout.weights(1).bytes
    cautions += [str(planner.fault)] if planner.fault else []
    needed = hardware.cores_to_hold(weights, case.stack.target) if weights else None
    fits = [planner.fit(count, Workload()) for count in hardware.DEGREES if needed and count >= needed]
    roomy = [fit for fit in fits if planner.has_room(fit.total)]
    sure = next((fit.cores for fit in roomy if fit.fits == "yes"), None)
    proof = _pass_of_its_size(case, relatives, weights, planner.heads)
    if proof and _outranks_the_plan(planner, proof, sure):
        needed = proof.run.cores or 1
        passed = f"passed on {plural(needed, 'core')}{evidence.whose(proof.run)}"
        who = "It" if proof.model is case.model else f"It should fit: {proof.model.id} has the same size and"
        size = Finding("size", "yes", f"{who} {passed}.")
        if needed > 1 and proof.run.stack.library_version == case.stack.library_version:
            text = f"{case.stack.library_label} split {'it' if proof.model is case.model else proof.model.id}"
            sharding = Finding("sharding", "yes", f"{text} across {needed} cores in a test.")
            return Sizing(size, sharding, needed, needed, cautions)
        cores, sharding = _split(planner, [planner.fit(needed, Workload())], has_passed=True)
        return Sizing(size, sharding, cores, needed, cautions)
    possible = [fit for fit in fits if fit.split.state != "no"]
    if not roomy and possible and possible[-1].cores > 1 and (planner.layout.sharding != "none" or planner.witness):
        cores, sharding = None, _stays_whole(planner, possible[-1])
    else:
        cores, sharding = _split(
            planner, [fit for fit in roomy if sure in (None, fit.cores)] or [f for f in fits if f.cores > 1]
        )
    size = _by_memory(case, weights, needed, cores, can_split=sharding.state != "no")
    # No count is named for a model that the tests themselves could not place.
    return Sizing(size, sharding, None if scope.excluded_for(case, "size") else cores, needed, cautions)


def _outranks_the_plan(planner: Planner, proof: Relative, sure: int | None) -> bool:
    """Its own pass does. Another model's only fills in what the plan does not know."""
    if proof.model is planner.case.model:
        return True
    return proof.run.cores == sure if sure else planner.fit(proof.run.cores or 1, Workload()).fits != "no"


def heads_of(case: ModelOnStack) -> int | None:
    """A fine-tune has its base's."""
    models = (case.model, *(base for base, _ in case.bases))
    return next(filter(None, map(case.known.kv_heads, models)), None)


def _weights(case: ModelOnStack) -> tuple[int | None, list[str]]:
    if case.facts and case.facts.weight_bytes:
        return case.facts.weight_bytes, []
    for base, theirs in case.bases:
        if theirs.weight_bytes:
            return theirs.weight_bytes, [
                f"Its size is not known, so this assumes the size of its base model, {base.id}."
            ]
    return None, []


def _as_its_original(case: ModelOnStack) -> Sizing:
    """An adapter or a quantized copy would run as whole bf16 weights, so those are what must fit."""
    assert case.facts is not None
    theirs = case.known.facts(case.original) if case.original else None
    # Packing hides parameters, so a quantized copy's own count gives only the least that it can need.
    least = 0 if case.facts.adapter else 2 * (case.facts.parameters or 0)
    needed = hardware.cores_to_hold(least, case.stack.target) or 0
    whole = (theirs.weight_bytes if theirs else None) or 0
    if case.original and whole and (needed <= _MOST or whole >= least or same_size(whole, least)):
        found = measure(case.about(case.original), ())
        size = found.size._replace(text=f"What must fit is its original, {case.original.id}. {found.size.text}")
        return Sizing(size, found.sharding)
    if needed > _MOST:  # no instance is named, since the true size may be several times this
        text = f"Unquantized, its weights would take at least {byte_size(least)}, so they {_BEYOND}."
        size = scope.Limit("size", text).finding
    else:
        size = Finding("size", "unknown", "The size of the original, unquantized model is not known.")
    return Sizing(size, _split(Planner(case), [])[1])


def _pass_of_its_size(
    case: ModelOnStack, relatives: Sequence[Relative], weights: int | None, heads: int | None
) -> Relative | None:
    for relative in relatives:
        other, run = relative
        if not (run.passed and run.cores and run.stack.upgrade_path == case.stack.upgrade_path):
            continue
        suits_heads = not heads or heads % run.cores == 0 or heads == case.known.kv_heads(other)
        if other is case.model or (suits_heads and same_size(weights, 2 * (relative.parameters or 0))):
            return relative
    return None


def _by_memory(
    case: ModelOnStack, weights: int | None, needed: int | None, cores: int | None, *, can_split: bool
) -> Finding:
    excluded = scope.excluded_for(case, "size")
    if not (weights and needed):
        unknown = f"The memory of a {case.stack.target} core" if weights else "The size of its weights"
        return excluded.finding if excluded else Finding("size", "unknown", f"{unknown} is not known.")
    if needed > _MOST:
        return scope.Limit("size", _beyond_the_tests(case, weights, needed)).finding
    fewest = cores or next(count for count in hardware.DEGREES if count >= needed)
    fit = f"16-bit weights ({byte_size(weights)}) fit on {plural(fewest, 'core')}"
    fit += "" if cores or fewest == 1 else " if they can be split evenly"
    limit = excluded or _relative_left_out(case, weights, needed)
    if limit is None or not can_split:  # that it cannot be split explains such an exclusion
        return Finding("size", "yes", f"Its {fit}.")
    if fewest == _MOST:
        most = f"{_MOST} cores ({hardware.chips_for(_MOST)} chips)"
        text = f"{limit.reason} Its 16-bit weights ({byte_size(weights)}) leave too little room in the tests' {most}."
        return limit._replace(reason=text).finding
    # So far below the limit, an exclusion is a doubt, and no proof that the model is too large.
    text = f"{limit.reason} But this model's {fit}, so the trouble may be in splitting it across cores."
    return Finding("size", "unknown", text, "Splitting it across cores may not work.")


def _beyond_the_tests(case: ModelOnStack, weights: int, needed: int) -> str:
    text = f"Its 16-bit weights ({byte_size(weights)}) {_BEYOND}."
    holders = (i for i in hardware.INSTANCES if i.cores >= (hardware.cores_to_hold(weights, i.target) or 0))
    if instance := hardware.smallest_instance(case.stack.target, needed):
        return f"{text} A {instance.name} has enough memory for them."
    if instance := next(holders, None):
        return f"{text} No {case.stack.target} instance has enough memory for them, but a {instance.name} has."
    return f"{text} No single instance has enough memory for them."


def _relative_left_out(case: ModelOnStack, weights: int, needed: int) -> scope.Limit | None:
    """A model of its architecture and size that the tests found too large. Near the limit, a smaller one counts too."""
    if case.facts is None or needed == 1 or case.own_runs:
        return None
    catalog, heads = case.known.catalog, heads_of(case)
    for other in catalog.remember(
        ("too large", case.stack.upgrade_path), lambda: _left_out_for_size(catalog, case.stack.upgrade_path)
    ):
        assert other.facts is not None
        theirs, their_heads = other.facts.weight_bytes or 0, catalog.hub.kv_heads.get(other.key)
        as_large = same_size(weights, theirs) or (needed > _MOST // 2 and weights / 2 < theirs < weights)
        splits_alike = not (heads and their_heads) or heads == their_heads
        if as_large and splits_alike and same_architecture(case.facts, other.facts):
            return scope.Limit("size", f"A similar model, {other.id}, was left out of the tests for its size.")
    return None


def _left_out_for_size(catalog: Catalog, path: tuple[str, str]) -> list[Model]:
    large = (model for model in catalog.models if model.facts and hardware.heads_matter(model.facts.weight_bytes))
    rows = ((model, row) for model in large if (row := catalog.latest_row(model)) and not row.ran)
    limits = ((m, scope.limit_in_exclusion(row.why_excluded)) for m, row in rows if row.stack.upgrade_path == path)
    return [model for model, limit in limits if limit and limit.name == "size"]


def _split(planner: Planner, fits: Sequence[Fit], *, has_passed: bool = False) -> tuple[int | None, Finding]:
    """The first of these counts that the model can be split across."""
    case, heads, way = planner.case, planner.heads, planner.layout.sharding
    library = case.stack.library_label
    if not fits:
        has = {"tensor": "can", "expert": "can", "none": "cannot"}.get(way)
        about = f" In general, {library} {has} split its architecture across cores." if has else ""
        return None, Finding(
            "sharding", "unknown", f"This was not checked, as no number of cores could be chosen.{about}"
        )
    if fits[0].cores == 1:
        return 1, Finding("sharding", "yes", "It needs only 1 core, so it does not have to be split.")
    if way == "none" and fits[0].fits == "yes":
        text = f"{library} splits only its embedding, but that is enough to fit it on {fits[0].cores} cores."
        return fits[0].cores, Finding("sharding", "yes", text)
    if way == "none" and not planner.witness:
        finding = _no_plan(case, fits[0].cores)
        if planner.fit(1, Workload()).fits == "tight":
            return None, Finding("sharding", "unknown", f"{finding.text} It might just fit on 1 core.")
        return None, finding
    # Where the way is not known, tensor parallelism's usual rule is the safer guess.
    guesses = way not in ("tensor", "expert") and case.stack.library == DEFAULT_LIBRARY and not has_passed
    usable = (fit for fit in fits if fit.split.state != "no" and not (guesses and heads and heads % fit.cores))
    fit = next(usable, None)
    if fit is None:
        return None, _no_count_works(planner, fits)
    if fit.at_least and not planner.layout.spreads_evenly and not has_passed:
        text = f"{library} cannot split all of this architecture, so every core holds a copy of some of it."
        text += " The number of cores that it needs cannot be worked out without its full config.json."
        return None, Finding("sharding", "unknown", text)
    if case.model_type is None and not has_passed:
        return None, Finding(
            "sharding", "unknown", "Whether it can be split depends on its architecture, which is not known."
        )
    if fit.split.state == "yes":
        return fit.cores, Finding("sharding", "yes", f"{library} can split it across {fit.cores} cores.")
    unchecked = (
        f" Check that `num_key_value_heads` in its config.json is a multiple of {fit.cores}."
        if guesses and not heads
        else ""
    )
    state: CheckState = "yes" if planner.witness and not unchecked else "unknown"
    return fit.cores, Finding("sharding", state, fit.split.why + unchecked)


def _stays_whole(planner: Planner, fit: Fit) -> Finding:
    """Together the cores have room, but one core's part is too large."""
    share = f"{amount(fit.total, at_least=fit.at_least)}, and a core has {byte_size(planner.core_bytes or 0)}"
    library = planner.case.stack.library_label
    text = f"{library} copies much of it to every core. Even on {fit.cores} cores, each would need {share}."
    if fit.fits == "no":
        return Finding("sharding", "no", text, "Even when split, it does not fit.", _TRY_SMALLER)
    return Finding("sharding", "unknown", f"{text} That leaves too little room to be sure.")


def _no_plan(case: ModelOnStack, cores: int) -> Finding:
    kind, versions = case.model_type or "", releases.versions()
    later = ((v, releases.support(v, kind)) for v in versions[versions.index(case.stack.library_version) + 1 :])
    first = next((version for version, support in later if support and support.sharding in ("tensor", "expert")), None)
    text = (
        f"It needs {cores} cores, but {case.stack.library_label} cannot split its architecture ({kind}) across cores."
    )
    advice = f"No version up to {versions[-1]} can split it, so try a smaller model that fits on 1 core."
    advice = f"Use Transformers {first}, which can split it." if first else advice
    return Finding("sharding", "no", text, "It needs several cores, but cannot be split.", advice)


def _no_count_works(planner: Planner, fits: Sequence[Fit]) -> Finding:
    first, support = fits[0], planner.case.support
    if first.split.state != "no":
        why = (
            f"The usual way of splitting cannot share its {plural(planner.heads or 0, 'key-value head')} among so many."
        )
    else:
        why = first.split.why
    text = f"Its weights need at least {first.cores} cores. {why}"
    fewer = planner.fit(first.cores // 2, Workload())
    if fewer.fits == "tight":
        return Finding("sharding", "unknown", f"{text} It might just fit on {plural(fewer.cores, 'core')}.")
    if first.split.state == "no":
        by_expert = " Transformers' expert parallelism may also work, in a script of your own."
        advice = _TRY_SMALLER + (by_expert if support and support.has_expert_plan else "")
        return Finding("sharding", "no", text, "It cannot be split across enough cores.", advice)
    return Finding("sharding", "unknown", f"{text} Another way, such as expert parallelism, may work.")
