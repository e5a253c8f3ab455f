"""The size and sharding checks. They put into words what the plan, or a recorded pass, says of one short prompt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from trainium_support.domain.dataset import Catalog, Model, ModelFacts
from trainium_support.domain.estimates import evidence, hardware, releases, scope
from trainium_support.domain.estimates.case import ModelOnStack
from trainium_support.domain.estimates.findings import Finding
from trainium_support.domain.estimates.layout import BY_EXPERT
from trainium_support.domain.estimates.planner import Fit, Planner
from trainium_support.domain.estimates.relatives import Relative, same_architecture, same_size
from trainium_support.domain.words import amount, byte_size, plural
from trainium_support.domain.workload import SHORT_PROMPT

_MOST = hardware.DEGREES[-1]
_UNTRIED = "though nobody has shown that so many cores work."
_BEYOND = f"need more than the {_MOST} cores ({hardware.chips_for(_MOST)} chips) that the tests use"


class Sizing(NamedTuple):
    size: Finding
    sharding: Finding
    cores: int | None = None
    needed: int | None = None
    cautions: Sequence[str] = ()


def measure(case: ModelOnStack, relatives: Sequence[Relative]) -> Sizing:
    if case.facts and not case.facts.is_whole and not case.own_runs:
        return _as_its_original(case, case.facts)
    planner = Planner(case, as_tested=True)
    best = planner.best(SHORT_PROMPT, _MOST)
    if proof := _deciding_pass(planner, relatives, best):
        return _as_it_passed(planner, proof)
    sharding = _can_split(planner, best) if best else _why_no_count(planner)
    size = _by_memory(planner, best, can_split=sharding.state != "no")
    # No count is named for a model that the tests themselves could not place.
    cores = best.cores if best and not scope.excluded_for(case, "size") else None
    return Sizing(size, sharding, cores, cores or planner.needed, _cautions(planner, cores))


def _cautions(planner: Planner, cores: int | None) -> list[str]:
    if cores and cores > 1 and planner.layout.by_expert:
        return [*planner.cautions, BY_EXPERT]
    return planner.cautions


def _as_it_passed(planner: Planner, proof: Relative) -> Sizing:
    case, cores = planner.case, proof.run.cores or 1
    is_itself, fit = proof.model is case.model, planner.fit(cores, SHORT_PROMPT)
    who = "It" if is_itself else f"It should fit: {proof.model.id} has the same size and"
    size = Finding("size", "yes", f"{who} passed on {plural(cores, 'core')}{evidence.whose(proof.run)}.")
    if cores > 1 and proof.run.stack.library_version == case.stack.library_version:
        text = (
            f"{case.stack.library_label} split {'it' if is_itself else proof.model.id} across {cores} cores in a test."
        )
        return Sizing(size, Finding("sharding", "yes", text), cores, cores, planner.cautions)
    if planner.rules_out(fit):
        return Sizing(size, _cannot_split(planner, fit), None, cores, planner.cautions)
    return Sizing(size, _can_split(planner, fit, has_passed=True), cores, cores, _cautions(planner, cores))


def _as_its_original(case: ModelOnStack, facts: ModelFacts) -> Sizing:
    """An adapter or a quantized copy would run as whole bf16 weights, so those are what must fit."""
    theirs = case.known.facts(case.original) if case.original else None
    # Packing hides parameters, so a quantized copy's own count gives only the least that it can need.
    least = 0 if facts.adapter else 2 * (facts.parameters or 0)
    needed = hardware.cores_to_hold(least, case.stack.target) or 0
    whole = (theirs.weight_bytes if theirs else None) or 0
    if case.original and whole and (needed <= _MOST or whole >= least or same_size(whole, least)):
        run = case.original.run_on(case.stack)
        found = measure(case.about(case.original), [Relative(case.original, run)] if run else ())
        size = replace(
            found.size, text=f"What counts is the size of its original, {case.original.id}. {found.size.text}"
        )
        return Sizing(size, found.sharding)
    if needed > _MOST:  # no instance is named, since the true size may be several times this
        text = f"Unquantized, its weights would take at least {byte_size(least)}, so they {_BEYOND}."
        size = scope.Limit("size", text).finding
    else:
        size = Finding("size", "unknown", "The size of the original, unquantized model is not known.")
    return Sizing(size, _unchecked(Planner(case, as_tested=True)))


def _deciding_pass(planner: Planner, relatives: Sequence[Relative], best: Fit | None) -> Relative | None:
    """Its own pass outranks the plan. That of a model of its size only fills in what the plan does not know."""
    case, heads = planner.case, planner.heads
    for relative in relatives:
        other, run = relative
        if not (run.passed and run.cores and run.stack.upgrade_path == case.stack.upgrade_path):
            continue
        if other is case.model:
            return relative
        suits_heads = not heads or heads % run.cores == 0 or heads == case.known.kv_heads(other)
        if suits_heads and same_size(planner.weights, 2 * (relative.parameters or 0)):
            if best and best.fits == "yes":
                return relative if run.cores == best.cores else None
            return relative if planner.fit(run.cores, SHORT_PROMPT).fits != "no" else None
    return None


def _by_memory(planner: Planner, best: Fit | None, *, can_split: bool) -> Finding:
    case, weights, needed = planner.case, planner.weights, planner.needed
    excluded = scope.excluded_for(case, "size")
    if not (weights and needed):
        unknown = f"The memory of a {case.stack.target} core" if weights else "The size of its weights"
        return excluded.finding if excluded else Finding("size", "unknown", f"{unknown} is not known.")
    if needed > _MOST:
        return scope.Limit("size", _beyond_the_tests(case.stack.target, weights)).finding
    fewest = best.cores if best else next(count for count in hardware.DEGREES if count >= needed)
    fit = f"16-bit weights ({byte_size(weights)}) fit on {plural(fewest, 'core')}"
    fit += "" if best or fewest == 1 else " if they can be split evenly"
    limit = excluded or _relative_left_out(planner, weights, needed)
    if limit is None or not can_split:  # that it cannot be split explains such an exclusion
        return Finding("size", "yes", f"Its {fit}.")
    if fewest == _MOST:
        most = f"{_MOST} cores ({hardware.chips_for(_MOST)} chips)"
        text = f"{limit.reason} Its 16-bit weights ({byte_size(weights)}) leave too little room in the tests' {most}."
        return limit._replace(reason=text).finding
    # So far below the limit, an exclusion is a doubt, and no proof that the model is too large.
    text = f"{limit.reason} But this model's {fit}, so the trouble may be in splitting it across cores."
    return Finding(
        "size", "unknown", text, "Splitting it across cores may not work.", quotes_exclusion=limit.is_exclusion
    )


def _beyond_the_tests(target: str, weights: int) -> str:
    text = f"Its 16-bit weights ({byte_size(weights)}) {_BEYOND}."
    for instance in sorted(hardware.INSTANCES, key=lambda instance: instance.target != target):
        if instance.cores >= (hardware.cores_to_hold(weights, instance.target) or 0):
            if instance.target == target:
                return f"{text} A {instance.name} has enough memory for them, {_UNTRIED}"
            return f"{text} No {target} instance has enough memory for them, but a {instance.name} has, {_UNTRIED}"
    return f"{text} No single instance has enough memory for them."


def _relative_left_out(planner: Planner, weights: int, needed: int) -> scope.Limit | None:
    """A model of its architecture and size that the tests found too large. Near the limit, a smaller one counts too."""
    case = planner.case
    if case.facts is None or needed == 1 or case.own_runs:
        return None
    catalog, heads = case.known.catalog, planner.heads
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


def _can_split(planner: Planner, fit: Fit, *, has_passed: bool = False) -> Finding:
    library = planner.case.stack.library_label
    if fit.cores == 1:
        return Finding("sharding", "yes", "It needs only 1 core, so it does not have to be split.")
    if planner.layout.sharding == "none" and fit.fits == "yes":
        text = f"{library} splits only its embedding, but that is enough to fit it on {fit.cores} cores."
        return Finding("sharding", "yes", text)
    if fit.split.state == "yes":
        return Finding("sharding", "yes", f"{library} can split it across {fit.cores} cores.")
    if planner.assumes_tensor_split and not (planner.heads or has_passed):
        advice = f"Check that `num_key_value_heads` in its config.json is a multiple of {fit.cores}."
        return Finding("sharding", "unknown", f"{fit.split.why} {advice}")
    return Finding("sharding", "yes" if planner.witness else "unknown", fit.split.why)


def _why_no_count(planner: Planner) -> Finding:
    needed, library = planner.needed, planner.case.stack.library_label
    fits = [planner.fit(count, SHORT_PROMPT) for count in hardware.DEGREES if needed and count >= max(needed, 2)]
    roomy = [fit for fit in fits if planner.has_room(fit.total)]
    possible = [fit for fit in fits if not planner.rules_out(fit)]
    if not fits:
        return _unchecked(planner)
    if possible and not roomy:
        return _stays_whole(planner, possible[-1])
    if not any(fit in possible and planner.suits_heads(fit.cores) for fit in roomy):
        return _cannot_split(planner, (roomy or fits)[0])
    if planner.case.model_type is None:
        return Finding(
            "sharding", "unknown", "Whether it can be split depends on its architecture, which is not known."
        )
    text = f"{library} cannot split all of this architecture, so every core holds a copy of some of it."
    text += " The number of cores that it needs cannot be worked out without its full config.json."
    return Finding("sharding", "unknown", text)


def _unchecked(planner: Planner) -> Finding:
    can = {"tensor": "can", "expert": "can", "none": "cannot"}.get(planner.layout.sharding)
    about = f" In general, {planner.case.stack.library_label} {can} split its architecture across cores." if can else ""
    return Finding("sharding", "unknown", f"This was not checked, as no number of cores could be chosen.{about}")


def _cannot_split(planner: Planner, fit: Fit) -> Finding:
    """Across the fewest cores that have room."""
    case, fewer = planner.case, fit.cores // 2
    text, brief, more = f"Its weights need at least {fit.cores} cores.", "", ""
    if planner.layout.sharding == "none" and not planner.witness:
        lack = f"{case.stack.library_label} cannot split its architecture ({case.model_type}) across cores"
        text, fewer = f"It needs {fit.cores} cores, but {lack}.", 1
        brief, more = "It needs several cores, but cannot be split.", _version_that_splits(case)
    elif fit.split.state == "no":
        text, brief = f"{text} {fit.split.why}", "It cannot be split across enough cores."
        if case.support and case.support.has_expert_plan:
            more = "Splitting it by expert might work, but we have no script that does so."
    else:
        heads = plural(planner.heads or 0, "key-value head")
        text += f" The usual way of splitting cannot share its {heads} among so many."
    if planner.fit(fewer, SHORT_PROMPT).fits == "tight":
        return Finding("sharding", "unknown", f"{text} It might just fit on {plural(fewer, 'core')}.")
    if brief:
        return Finding("sharding", "no", f"{text} {more}".rstrip(), brief)
    return Finding("sharding", "unknown", f"{text} Another way, such as expert parallelism, may work.")


def _stays_whole(planner: Planner, fit: Fit) -> Finding:
    """Together the cores have room, but one core's part is too large."""
    share = f"{amount(fit.total, at_least=fit.at_least)}, and a core has {byte_size(planner.core_bytes or 0)}"
    library = planner.case.stack.library_label
    text = f"{library} copies much of it to every core. Even on {fit.cores} cores, each would need {share}."
    if fit.fits == "no":
        return Finding("sharding", "no", text, "Even when split, it does not fit.")
    return Finding("sharding", "unknown", f"{text} That leaves too little room to be sure.")


def _version_that_splits(case: ModelOnStack) -> str:
    later = releases.since(case.stack.library_version)[1:]
    for at, version in enumerate(later):
        support = releases.support(version, case.model_type)
        if support and support.sharding in ("tensor", "expert"):
            if any(stack.library_version in later[at:] for stack in case.known.catalog.stacks.all):
                return f"Transformers {version} can split it."
            return f"Transformers {version} can split it, but has not been tested on Trainium yet."
    return f"No version up to {releases.newest()} can split it."
