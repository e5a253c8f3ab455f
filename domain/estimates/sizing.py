"""The size and sharding checks: how many cores the weights need, and whether they can be split that many ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from domain.dataset import DEFAULT_LIBRARY, Catalog, Model
from domain.estimates import evidence, hardware, releases, scope
from domain.estimates.case import ModelOnStack
from domain.estimates.findings import CheckState, Finding
from domain.estimates.plan import Fit, Planner
from domain.estimates.relatives import Relative, same_architecture, same_size
from domain.estimates.workload import Workload
from domain.words import byte_size, join_words, plural

_MOST = hardware.DEGREES[-1]


@dataclass(frozen=True)
class Size:
    cores: int | None
    """A count that both holds the weights and splits them."""
    reason: str
    needed: int | None = None
    """The cores whose memory the weights take, beyond the sweep's too."""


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
        whose = "its own run" if proof.model is case.model else f"{proof.model.id}, of the same size,"
        size = Finding(
            "size",
            "yes",
            f"It fits on {plural(needed, 'core')}, which is what {whose} used{evidence.whose(proof.run)}.",
        )
        if needed > 1 and proof.run.stack.library_version == case.stack.library_version:
            sharding = Finding(
                "sharding",
                "yes",
                f"{case.name_of(proof)} was split {needed} ways and passed{evidence.whose(proof.run)}.",
            )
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
            return theirs.weight_bytes, [f"Its own size is not known, so that of its base, {base.id}, is assumed."]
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
        text = found.size.text[0].lower() + found.size.text[1:]
        size = found.size._replace(text=f"As for {case.original.id}, which it is made from: {text}")
        return Sizing(size, found.sharding)
    if needed > _MOST:  # no instance is named, since the true size may be several times this
        text = (
            f"Unquantized, it has at least {byte_size(least)} of bf16 weights: too large for the sweep's {_MOST} cores."
        )
        size = scope.Limit("size", text).finding
    else:
        size = Finding("size", "unknown", "The size of its whole, unquantized weights is not known.")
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
        return scope.Limit("size", _beyond_the_sweep(case, weights, needed)).finding
    fewest = cores or next(count for count in hardware.DEGREES if count >= needed)
    fit = f"bf16 weights ({byte_size(weights)}) fit on {plural(fewest, 'core')}"
    fit += "" if cores or fewest == 1 else " if they can be spread evenly"
    limit = excluded or _relative_left_out(case, weights, needed)
    if limit is None or not can_split:  # that it cannot be split explains such an exclusion
        return Finding("size", "yes", f"Its {fit}.")
    if fewest == _MOST:
        text = f"{limit.reason} Its bf16 weights ({byte_size(weights)}) would fill most of the {_MOST} cores used."
        return limit._replace(reason=text).finding
    # So far below the limit, an exclusion is a doubt, and no proof that the model is too large.
    text = f"{limit.reason} Yet by memory alone its {fit}, so the obstacle may be in splitting them."
    return Finding("size", "unknown", text, "may not split across cores")


def _beyond_the_sweep(case: ModelOnStack, weights: int, needed: int) -> str:
    text = f"Its bf16 weights ({byte_size(weights)}) need about {needed:,} cores: too large for the sweep's {_MOST}."
    holders = (i for i in hardware.INSTANCES if i.cores >= (hardware.cores_to_hold(weights, i.target) or 0))
    if instance := hardware.smallest_instance(case.stack.target, needed):
        return f"{text} A {instance.name} has the memory for them."
    if instance := next(holders, None):
        return f"{text} No {case.stack.target} instance holds them; a {instance.name} has the memory."
    return f"{text} No single instance holds them."


def _relative_left_out(case: ModelOnStack, weights: int, needed: int) -> scope.Limit | None:
    """A model of its architecture and size that the sweep found too large. Near the limit, a smaller one counts too."""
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
            return scope.Limit("size", f"The sweep left out {other.id}, a model like it, for its size.")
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
        about = f" {library} {has} split its architecture." if has else ""
        return None, Finding("sharding", "unknown", f"There is no core count to check.{about}")
    if fits[0].cores == 1:
        return 1, Finding("sharding", "yes", "On one core, nothing has to be split.")
    if way == "none" and fits[0].fits == "yes":
        text = f"{library} splits only its embedding, which is enough on {fits[0].cores} cores."
        return fits[0].cores, Finding("sharding", "yes", text)
    if way == "none" and not planner.witness:
        finding = _no_plan(case, fits[0].cores)
        if planner.fit(1, Workload()).fits == "tight":
            return None, Finding("sharding", "unknown", f"{finding.text} On one core it would be a tight fit.")
        return None, finding
    # Where the way is not known, tensor parallelism's usual rule is the safer guess.
    guesses = way not in ("tensor", "expert") and case.stack.library == DEFAULT_LIBRARY and not has_passed
    usable = (fit for fit in fits if fit.split.state != "no" and not (guesses and heads and heads % fit.cores))
    fit = next(usable, None)
    if fit is None:
        return None, _no_count_works(planner, fits)
    if fit.at_least and not planner.layout.spreads_evenly and not has_passed:
        text = f"{library} leaves much of this type whole on every core, so only its config.json can tell a count."
        return None, Finding("sharding", "unknown", text)
    if case.model_type is None and not has_passed:
        return None, Finding("sharding", "unknown", "Without its architecture, it is not known how it would be split.")
    if fit.split.state == "yes":
        return fit.cores, Finding("sharding", "yes", f"{library} can split it {fit.cores} ways, by {way} parallelism.")
    unchecked = f" Check that {fit.cores} divides its key-value heads." if guesses and not heads else ""
    state: CheckState = "yes" if planner.witness and not unchecked else "unknown"
    return fit.cores, Finding("sharding", state, fit.split.why + unchecked)


def _stays_whole(planner: Planner, fit: Fit) -> Finding:
    """Together the cores have room, but one core's part is too large."""
    share = f"{'at least ' if fit.at_least else ''}{byte_size(fit.total)} of its {byte_size(planner.core_bytes or 0)}"
    library = planner.case.stack.library_label
    text = f"{library} leaves so much of it whole on every core that, on {fit.cores} cores, each would hold {share}."
    if fit.fits == "no":
        return Finding("sharding", "no", text, "does not split enough", "A smaller model of its kind may fit.")
    return Finding("sharding", "unknown", f"{text} That leaves too little room to be sure.")


def _no_plan(case: ModelOnStack, cores: int) -> Finding:
    kind, versions = case.model_type or "", releases.versions()
    later = ((v, releases.support(v, kind)) for v in versions[versions.index(case.stack.library_version) + 1 :])
    first = next((version for version, support in later if support and support.sharding in ("tensor", "expert")), None)
    text = f"It needs {cores} cores, but {case.stack.library_label} has no plan for sharding its layers ({kind})."
    advice = (
        f"No release up to {versions[-1]} can shard it, so only a model of its kind that fits on one core would run."
    )
    return Finding(
        "sharding", "no", text, "cannot be sharded", f"Transformers {first} can shard it." if first else advice
    )


def _no_count_works(planner: Planner, fits: Sequence[Fit]) -> Finding:
    first, support = fits[0], planner.case.support
    if first.split.state != "no":
        why = f"Tensor parallelism cannot split {plural(planner.heads or 0, 'key-value head')} that way."
    else:
        why = first.split.why
    text = f"It needs {join_words([str(fit.cores) for fit in fits], 'or')} cores. {why}"
    fewer = planner.fit(first.cores // 2, Workload())
    if fewer.fits == "tight":
        return Finding("sharding", "unknown", f"{text} On {plural(fewer.cores, 'core')} it would be a tight fit.")
    if first.split.state == "no":
        way_out = "splitting it by expert" if support and support.has_expert_plan else "a smaller model of its kind"
        return Finding("sharding", "no", text, "no core count works", f"You could try {way_out}.")
    return Finding("sharding", "unknown", f"{text} Another way of sharding, such as by expert, may work.")
