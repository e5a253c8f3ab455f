"""Where to go from an answer that is not a clean pass: another stack, or the model that it is made from."""

from typing import NamedTuple

from domain.dataset import Model, Stack, doubt_about
from domain.estimates.estimate import Estimate, Estimator
from domain.estimates.evidence import whose


class Lead(NamedTuple):
    """A sentence that ends in a link."""

    before: str
    label: str = ""
    model_id: str | None = None
    stack: Stack | None = None
    after: str = "."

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
            found.append(lead._replace(before="That original passes on "))
    return [lead for lead in found if lead]


def _own_pass(estimator: Estimator, model: Model, stack: Stack) -> Lead | None:
    here, stacks = model.run_on(stack), estimator.catalog.stacks
    passes = [row.stack for row in model.rows.values() if row.clean_pass]
    if not passes and not (here and here.passed):
        passes = [row.stack for row in model.rows.values() if row.passed]
    if not passes or stack in passes:
        return None
    best = stacks.nearest(stack, passes)
    own = whose(model.rows[best])
    if doubt := doubt_about(model.rows[best]):
        return Lead("It passes on ", stacks.label(best), model.id, best, f"{own}, but in doubt: {doubt}.")
    words = "It passes with no such doubt on " if here and here.passed else "It passed on another stack, "
    return Lead(words, stacks.label(best), model.id, best, f"{own and ','}{own}.")


def _better_stack(estimator: Estimator, model: Model, stack: Stack, estimate: Estimate) -> Lead | None:
    """The nearest stack where the check that stands in the way says yes."""
    stacks = estimator.catalog.stacks
    blocking = estimate.objection or (estimate.check("relatives") if estimate.verdict == "mixed" else None)
    if blocking is None or blocking.name in ("format", "size"):  # no version changes those
        return None
    judged = {other: estimator.judge(model, other) for other in stacks.on_upgrade_path(stack) if other != stack}
    # Versions that only the team has run are a way out only where its runs show it.
    judged = {s: found for s, found in judged.items() if found.verdict == "likely" or not stacks.is_own(s)}
    better = {s: found for s, found in judged.items() if found.check(blocking.name).state == "yes"}
    # A stack that trades one obstacle for another is no way out.
    better = {s: found for s, found in better.items() if not found.objection}
    if not better:
        return None
    clean = [other for other, found in better.items() if found.donor and found.donor.run.clean_pass]
    best = stacks.nearest(stack, clean if clean and blocking.name == "relatives" else list(better))
    if blocking.name != "relatives":
        words = "It can be loaded on " if blocking.name == "library" else "It can be sharded on "
    elif better[best].rule == "base":
        words = "Its base passes on "
    else:
        words = "The models nearest to it all pass on "
    is_own = blocking.name == "relatives" and any(relative.run.own for relative in better[best].evidence)
    return Lead(words, stacks.label(best), model.id, best, ", counting your own runs." if is_own else ".")


def _origin(estimator: Estimator, model: Model, stack: Stack) -> Lead | None:
    known = estimator.known
    facts = known.facts(model)
    if facts is None or facts.base is None:
        return None
    base = known.model(facts.base)
    if known.is_gone(facts.base) and not (base and base.was_run):
        return Lead(f"Its base, {facts.base}, is no longer on the Hub: it was deleted or made private")
    if facts.original is None:
        return None
    if base is None:
        return Lead("It is made from ", facts.base, facts.base, stack, ", which has not been looked up.")
    if run := base.run_on(stack):
        doubt = doubt_about(run)
        fate = ("passed" if run.passed else "did not pass here") + whose(run)
        fate += f", but in doubt: {doubt}" if doubt else ""
    else:
        theirs = estimator.judge(base, stack)
        fate = f"was not run here (estimate: {theirs.verdict.replace('_', ' ')}; {theirs.basis})"
    return Lead("It is made from ", base.id, base.id, stack, f", which {fate}.")
