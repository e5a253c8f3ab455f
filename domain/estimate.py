"""Estimates for models with no run on a stack. docs/estimates.md gives the rules and their limits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from domain import hardware, scope
from domain.catalog import Catalog, Model
from domain.facts import ModelFacts
from domain.ids import Key, key_of
from domain.relatives import Peers, Relative, same_architecture, same_size
from domain.results import doubt_about
from domain.search import Indexes
from domain.stacks import Stack
from domain.words import compact, gigabytes, plural

Verdict = Literal["likely", "mixed", "unlikely", "out_of_scope", "unknown"]
Rule = Literal["own_run", "scope", "base", "architecture", "none"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
MAX_CHAIN = 8


@dataclass(frozen=True)
class Estimate:
    verdict: Verdict
    rule: Rule
    reason: str
    evidence: Sequence[Relative] = ()
    cautions: Sequence[str] = ()
    advice: str | None = None
    basis: str = ""
    """The reason in two or three words, for a table."""
    instead: str | None = None
    """For a model that is out of scope, the id of its original or base."""

    @property
    def warnings(self) -> list[str]:
        """The cautions, and any pass among the evidence whose own output check did not agree."""
        doubts = ((relative.model.id, doubt_about(relative.run)) for relative in self.evidence)
        return [*self.cautions, *(f"The pass of {name} is in doubt: {doubt}." for name, doubt in doubts if doubt)]

    @property
    def donor(self) -> Relative | None:
        """The nearest passing relative, whose recipe a likely model can borrow."""
        return self.evidence[0] if self.verdict == "likely" else None


@dataclass(frozen=True)
class Size:
    cores: int | None
    reason: str


@dataclass(frozen=True)
class Learned:
    """What visitors' look-ups have added since the catalog was built."""

    facts: Mapping[Key, ModelFacts] = field(default_factory=dict)
    """Under the id that was asked for, which may be an old name."""
    kv_heads: Mapping[Key, int | None] = field(default_factory=dict)


class Estimator:
    """A catalog and the facts learned on top of it. The table, panel and API all ask this, so they agree."""

    def __init__(self, catalog: Catalog, learned: Learned, earlier: "Estimator | None" = None) -> None:
        self.catalog = catalog
        self.learned = learned
        self._peers: dict[Stack, Peers] = {}
        self._verdicts: dict[Stack, Indexes] = {}
        if earlier and earlier.catalog is catalog:
            self._peers = earlier._peers
            if not self._changes_listed_verdicts(earlier.learned):
                self._verdicts = earlier._verdicts

    def _changes_listed_verdicts(self, before: Learned) -> bool:
        now = self.learned.facts
        changed = {key for key in now.keys() | before.facts.keys() if now.get(key) != before.facts.get(key)}
        changed |= {key for key, _ in self.learned.kv_heads.items() ^ before.kv_heads.items()}
        bases = self.catalog.bases | {key_of(facts.base) for facts in now.values() if facts.base}
        return any(key in bases or self.catalog.find(key) for key in changed)

    def model(self, model_id: str) -> Model | None:
        """A listed model, or one that was looked up, under any of its names."""
        if listed := self.catalog.find(model_id):
            return listed
        facts = self.learned.facts.get(key_of(model_id))
        return (self.catalog.find(facts.id) or Model(facts.id, facts)) if facts else None

    def facts(self, model: Model) -> ModelFacts | None:
        return model.facts or self.learned.facts.get(model.key)

    def kv_heads(self, model: Model) -> int | None:
        return self.catalog.hub.kv_heads.get(model.key) or self.learned.kv_heads.get(model.key)

    def lacks_heads(self, model: Model) -> bool:
        facts = self.facts(model)
        asked = model.key in self.catalog.hub.kv_heads or model.key in self.learned.kv_heads
        return bool(facts and not asked and not facts.gated and hardware.heads_matter(facts.weight_bytes))

    def lacking_base(self, model: Model, stack: Stack) -> str | None:
        """The ancestor whose facts would let the lineage be followed further."""
        for base_id, base in self._ancestors(model):
            if base is None or self.facts(base) is None:
                return base_id
            if base.run_on(stack):
                break
        return None

    def verdict_codes(self, stack: Stack, indexes: Indexes) -> Indexes:
        """The verdicts of listed models with no run, as places in VERDICTS."""
        codes = self._verdicts.get(stack)
        if codes is None:
            codes = self._verdicts[stack] = np.full(len(self.catalog.models), -1, np.int8)
        for index in indexes[codes[indexes] < 0].tolist():
            codes[index] = VERDICTS.index(self.judge(self.catalog.models[index], stack).verdict)
        return codes[indexes]

    def judge(self, model: Model, stack: Stack) -> Estimate:
        """By the first rule that has evidence."""
        return self._by_own_run(model, stack) or self._by_scope(model, stack) or self.by_relatives(model, stack)

    def by_relatives(self, model: Model, stack: Stack) -> Estimate:
        """Never uses the model's own runs, so it can be tested against them."""
        facts = self.facts(model)
        if facts is None or facts.model_type is None:
            reason = "Its architecture is not known here, and a name alone is no evidence."
            return Estimate("unknown", "none", reason, basis="no facts")
        if base := self._tested_base(model, facts, stack):
            outcome = "passed" if base.run.passed else "did not pass"
            reason = f"It is fine-tuned from {base.model.id}, which has the same architecture and size and {outcome}."
            return _weigh("base", reason, [base], _cautions(facts, [base]))
        peers, total = self._peers_on(stack).nearest(model, facts)
        if not peers:
            kind = facts.model_class or facts.model_type
            reason = f"No other model of its architecture ({kind}) was run on this stack."
            return Estimate("unknown", "none", reason, basis="nothing alike was run")
        passed = sum(peer.run.passed for peer in peers)
        which = "nearest in size" if facts.parameters else "most downloaded"
        among = f"the {len(peers)} {which}" if total > len(peers) else str(total)
        ran = f"This stack ran {plural(total, 'model')} of its architecture ({facts.model_type})"
        return _weigh("architecture", f"{ran}; {passed} of {among} passed.", peers, _cautions(facts, peers))

    def size(self, model: Model, stack: Stack, estimate: Estimate) -> Size:
        facts = self.facts(model)
        if estimate.rule == "scope":
            return Size(None, "")
        heads = self.kv_heads(model)
        for other, run in estimate.evidence:
            if not (run.passed and run.cores and run.stack.target == stack.target):
                continue
            if other is model:
                return Size(run.cores, "That is what its own run used.")
            alike = facts and other.facts and same_size(facts.parameters, other.facts.parameters)
            if alike and (not heads or heads % run.cores == 0 or heads == self.kv_heads(other)):
                return Size(run.cores, f"That is what {other.id}, of the same size, used.")
        weights = facts.weight_bytes if facts else None
        if not weights:
            return Size(None, "The size of its weights is not known.")
        room = hardware.degrees_that_hold(weights, stack.target)
        amount = f"{gigabytes(weights / 1e9)} of bf16 weights"
        if not room:
            return Size(None, f"No core count that this app knows for {stack.target} holds {amount}.")
        cores = hardware.cores_for(weights, heads, stack.target)
        if cores is None:
            return Size(
                None,
                f"{amount} need at least {room[0]} cores, but no such count up to 16 divides its "
                f"{plural(heads or 0, 'key-value head')}, as tensor parallelism needs. "
                "Expert parallelism has no such rule.",
            )
        unchecked = " Its key-value heads are not known; the core count must divide them." * (cores > 1 and not heads)
        return Size(cores, f"That is the fewest with room for {amount}.{unchecked}")

    def _by_own_run(self, model: Model, stack: Stack) -> Estimate | None:
        elsewhere = [other for other, row in model.rows.items() if row.ran and other != stack]
        if not elsewhere:
            return None
        run = model.rows[self.catalog.stacks.nearest(stack, elsewhere)]
        outcome = "passed" if run.passed else "did not pass"
        where, evidence = self.catalog.stacks.label(run.stack), [Relative(model, run)]
        if run.stack.library != stack.library:
            # A pass with Diffusers is no sign that Transformers can load the model.
            limit = scope.Limit("library", f"It was run only with another library. It {outcome} on {where}.")
            return Estimate("out_of_scope", "scope", limit.reason, evidence, advice=limit.advice, basis=limit.label)
        cautions = ["That stack has another chip."] * (run.stack.target != stack.target)
        return _weigh("own_run", f"It {outcome} on the nearest stack that ran it: {where}.", evidence, cautions)

    def _by_scope(self, model: Model, stack: Stack) -> Estimate | None:
        facts = self.facts(model)
        limit = scope.limit_in_facts(facts, stack) if facts else None
        if limit and limit.name == "size" and self.size(model, stack, self.by_relatives(model, stack)).cores:
            limit = None  # a relative of the same size did fit
        if limit is None and model.rows:
            row = model.rows.get(stack) or self.catalog.latest_row(model)
            if row and row.stack.target == stack.target:
                limit = scope.limit_in_exclusion(row.text("exclusion") or "")
        if limit is None:
            return None
        instead = facts.base if facts and limit.name in ("adapter", "format") else None
        original = self.model(instead) if instead else None
        run = original.run_on(stack) if original else None
        evidence = [Relative(original, run)] if original and run else []
        return Estimate(
            "out_of_scope", "scope", limit.reason, evidence, advice=limit.advice, basis=limit.label, instead=instead
        )

    def _ancestors(self, model: Model) -> Iterator[tuple[str, Model | None]]:
        """Up a chain of fine-tunes, until it ends, dangles or meets itself."""
        seen = {model.key}
        facts = self.facts(model)
        while facts and facts.base and facts.relation == "finetune" and len(seen) <= MAX_CHAIN:
            base = self.model(facts.base)
            if base and base.key in seen:
                return
            yield facts.base, base
            if base is None:
                return
            seen.add(base.key)
            facts = self.facts(base)

    def _tested_base(self, model: Model, facts: ModelFacts, stack: Stack) -> Relative | None:
        for _, base in self._ancestors(model):
            if base and (run := base.run_on(stack)):
                # Lineage is self-declared, so it counts only where the models really agree.
                theirs = self.facts(base)
                if theirs and same_architecture(facts, theirs) and same_size(facts.parameters, theirs.parameters):
                    return Relative(base, run)
                return None
        return None

    def _peers_on(self, stack: Stack) -> Peers:
        if stack not in self._peers:
            self._peers[stack] = Peers(self.catalog.runs_on(stack))
        return self._peers[stack]


def _weigh(rule: Rule, reason: str, evidence: list[Relative], cautions: list[str]) -> Estimate:
    passed = [relative.run.passed for relative in evidence]
    verdict: Verdict = "likely" if all(passed) else "mixed" if any(passed) else "unlikely"
    basis = {"own_run": "by its own run", "base": "by its base model"}.get(
        rule, f"{sum(passed)} of {len(passed)} alike passed"
    )
    return Estimate(verdict, rule, reason, evidence, cautions, basis=basis)


def _cautions(facts: ModelFacts, relatives: list[Relative]) -> list[str]:
    cautions = []
    largest = max(relative.parameters or 0 for relative in relatives)
    if not facts.parameters:
        cautions.append("Its size is not known, so it may be far from theirs.")
    elif largest and facts.parameters > 2 * largest:
        cautions.append(f"At {compact(facts.parameters)} parameters it is much larger than any of them.")
    if facts.task and all(relative.model.task not in (None, facts.task) for relative in relatives):
        cautions.append(f"Its task is {facts.task}, which none of those runs tried.")
    return cautions
