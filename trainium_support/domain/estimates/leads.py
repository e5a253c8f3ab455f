"""Where to go from an answer that is not a clean pass: another stack, or the model that it is made from."""

from pydantic import Field, computed_field

from trainium_support.domain import limits
from trainium_support.domain.dataset import Model, Run, Stack
from trainium_support.domain.dataset.results import why_in_doubt
from trainium_support.domain.dataset.stacks import StackId
from trainium_support.domain.estimates.estimate import Estimate, Estimator
from trainium_support.domain.estimates.evidence import whose
from trainium_support.domain.values import Value

_UNTESTED = {
    "likely": "is untested but likely to run",
    "mixed": "is untested, with mixed evidence",
    "unlikely": "is untested and unlikely to run",
    "out_of_scope": "these tests do not cover either",
    "unknown": "was not tested with these versions",
}


class Lead(Value):
    """Other versions, or another model, to try."""

    model_id: str | None = None
    stack: StackId | None = None
    before: str = Field(exclude=True)
    label: str = Field(default="", exclude=True)
    """The part of the sentence that is a link."""
    after: str = Field(default=".", exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        return f"{self.before}{self.label}{self.after}"


def leads_for(estimator: Estimator, model: Model, stack: Stack, estimate: Estimate | None) -> list[Lead]:
    """`estimate` is None for a model that was run on this stack."""
    found = [_own_pass(estimator, model, stack)]
    if estimate:
        found = [found[0] or _better_stack(estimator, model, stack, estimate), _origin(estimator, model, stack)]
        original = estimator.known.model(estimate.instead) if estimate.instead else None
        if original and (lead := _own_pass(estimator, original, stack)):
            found.append(lead.model_copy(update={"before": "Use that model with the versions that it passed with: "}))
            if found[1] and not original.run_on(stack):  # that it has no result here would only confuse
                found[1] = found[1].model_copy(update={"after": "."})
    return [lead for lead in found if lead]


def _nearest_pass(estimator: Estimator, model: Model, stack: Stack) -> Run | None:
    """Its pass on another stack, where that is better than what it has on this one."""
    here = model.run_on(stack)
    passes = [row.stack for row in model.rows.values() if row.clean_pass]
    if not passes and not (here and here.passed):
        passes = [row.stack for row in model.rows.values() if row.passed]
    return model.rows[estimator.catalog.stacks.nearest(stack, passes)] if passes and stack not in passes else None


def _own_pass(estimator: Estimator, model: Model, stack: Stack) -> Lead | None:
    if (run := _nearest_pass(estimator, model, stack)) is None:
        return None
    here, doubt = model.run_on(stack), why_in_doubt(run)
    after = f"{whose(run)}, but {doubt}." if doubt else f"{whose(run)}."
    words = "It passed with no such doubt using " if here and here.passed else "It passed with "
    return Lead(
        before=words, label=estimator.catalog.stacks.label(run.stack), after=after, model_id=model.id, stack=run.stack
    )


def _better_stack(estimator: Estimator, model: Model, stack: Stack, estimate: Estimate) -> Lead | None:
    """The nearest stack where the check that stands in the way says yes."""
    stacks = estimator.catalog.stacks
    blocking = estimate.objection or (estimate.check("relatives") if estimate.verdict == "mixed" else None)
    if blocking is None or blocking.name in ("format", "size"):  # no version changes those
        return None
    others = sorted(stacks.on_upgrade_path(stack), key=stacks.is_own)[: limits.VERSIONS_SEARCHED]
    judged = {other: estimator.judge(model, other) for other in others if other != stack}
    # Versions that only the team has run are a way out only where its runs show it.
    judged = {s: found for s, found in judged.items() if found.verdict == "likely" or not stacks.is_own(s)}
    better = {s: found for s, found in judged.items() if found.check(blocking.name).state == "yes"}
    # A stack that trades one obstacle for another is no way out.
    better = {s: found for s, found in better.items() if not found.objection}
    if not better:
        return None
    clean = [other for other, found in better.items() if found.donor and found.donor.run.clean_pass]
    best = stacks.nearest(stack, clean if clean and blocking.name == "relatives" else list(better))
    is_own = blocking.name == "relatives" and any(relative.run.own for relative in better[best].evidence)
    gains = {"library": "which can load it", "sharding": "which can split it across cores"}
    who = "its base model" if better[best].rule == "base" else "the most similar models all"
    gain = gains.get(blocking.name, f"with which {who} passed") + (" (counting your own runs)" if is_own else "")
    words = "It is likely to run with " if better[best].verdict == "likely" else "It has a better chance with "
    return Lead(before=words, label=stacks.label(best), after=f", {gain}.", model_id=model.id, stack=best)


def _origin(estimator: Estimator, model: Model, stack: Stack) -> Lead | None:
    known = estimator.known
    facts = known.facts(model)
    if facts is None or facts.base is None:
        return None
    base = known.model(facts.base)
    if known.is_gone(facts.base) and not (base and base.was_run):
        return Lead(before=f"Its base model, {facts.base}, was deleted from the Hub or made private")
    if facts.original is None:
        return None
    name = base.id if base else facts.base
    if base is None:
        after = ", so check that model next."
    elif run := base.run_on(stack):
        doubt = why_in_doubt(run)
        fate = ("passed" if run.passed else "did not pass with these versions") + whose(run)
        after = f", which {fate}, but {doubt}." if doubt else f", which {fate}."
    else:
        after = f", which {_UNTESTED[estimator.judge(base, stack).verdict]}."
    return Lead(before="It is made from ", label=name, after=after, model_id=name, stack=stack)
