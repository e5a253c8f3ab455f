"""Estimates for models with no run on a stack: five checks, and the verdict that follows from them all.

docs/estimates.md gives the rules and their limits.
"""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from trainium_support.domain import ids
from trainium_support.domain.dataset import Catalog, Model, ModelFacts, Run, Stack
from trainium_support.domain.dataset.known import MAX_CHAIN, KnownModels, LearnedFacts
from trainium_support.domain.dataset.results import why_in_doubt
from trainium_support.domain.dataset.search import Indexes
from trainium_support.domain.estimates import evidence, hardware, scope, sizing
from trainium_support.domain.estimates.case import ModelOnStack
from trainium_support.domain.estimates.findings import CheckName, Finding
from trainium_support.domain.estimates.planner import Planner
from trainium_support.domain.estimates.relatives import Peers, Relative
from trainium_support.domain.ids import Key, key_of
from trainium_support.domain.memo import Memo

Verdict = Literal["likely", "mixed", "unlikely", "out_of_scope", "unknown"]
Rule = Literal["own_run", "scope", "sharding", "base", "architecture", "none"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
_KEPT_VALUES = 4_000_000


@dataclass(frozen=True, kw_only=True)
class Estimate:
    verdict: Verdict
    rule: Rule
    reason: str
    evidence: Sequence[Relative] = ()
    cautions: Sequence[str] = ()
    advice: str | None = None
    basis: str = ""
    """The reason in a short sentence (one for each limit that it meets), for a table."""
    instead: str | None = None
    """For an adapter or a quantized copy, the id of the model that it is made from."""
    checks: Sequence[Finding] = ()
    cores: int | None = None
    """For one short prompt: a recorded pass's count, or the plan's."""
    needed: int | None = None
    """The cores whose memory the weights take, beyond 16 too. It may be no usable count, so no sentence has it."""
    needs_remote_code: bool = False
    other_library_pass: Run | None = None
    """Its pass with another library, where it was never run with this one."""
    deciding: Sequence[CheckName] = ()
    """The checks whose sentences are its reason."""
    dispute: str | None = None
    """The library check's sentence, where that contradicts the dataset."""

    def check(self, name: CheckName) -> Finding:
        return next(finding for finding in self.checks if finding.name == name)

    def overruled_by(self, finding: Finding) -> "Estimate":
        """With one check made by other means, such as reading a folder's files."""
        checks = [finding if check.name == finding.name else check for check in self.checks]
        if finding.state != "no":
            return replace(self, checks=checks, reason=finding.text if self.deciding == [finding.name] else self.reason)
        return Estimate(
            verdict="out_of_scope",
            rule="scope",
            reason=finding.text,
            advice=finding.advice,
            deciding=[finding.name],
            checks=checks,
            needed=self.needed,
        )

    @property
    def objection(self) -> Finding | None:
        """The first check that says no."""
        return next((finding for finding in self.checks if finding.state == "no"), None)

    @property
    def quotes_exclusion(self) -> bool:
        return any(self.check(name).quotes_exclusion for name in self.deciding)

    @property
    def warnings(self) -> list[str]:
        """The cautions, and any pass among the evidence whose own output check did not agree."""
        return [*self.cautions, *filter(None, [self.dispute]), *self.doubts]

    @property
    def doubts(self) -> list[str]:
        doubts = ((relative.model.id, why_in_doubt(relative.run)) for relative in self.evidence)
        return [f"{name} passed, but {why}." for name, why in doubts if why]

    @property
    def donors(self) -> list[Relative]:
        """The relatives whose recipe a likely model could borrow: clean passes first, then the nearest."""
        passing = self.evidence if self.verdict == "likely" else ()
        return sorted(passing, key=lambda relative: not relative.run.clean_pass)

    @property
    def donor(self) -> Relative | None:
        return next(iter(self.donors), None)


def _way_out(case: ModelOnStack, last_limit: Finding, checks: Sequence[Finding]) -> str | None:
    """Nobody is sent to original weights that would not load, fit, split or pass either."""
    if last_limit.name == "format" and case.original:
        others = (*checks[1:], scope.check_library(case.about(case.original)))
        if last_limit.limit == "format" or any(check.state == "no" for check in others):  # a lead names the original
            return None
    return last_limit.advice


def _conclude(case: ModelOnStack) -> Estimate:
    found = evidence.gather(case)
    sized = sizing.measure(case, found.relatives)
    checks = (scope.check_format(case), scope.check_library(case), sized.size, sized.sharding, found.finding)
    limits = [check for check in checks[:3] if check.state == "no"]
    verdict: Verdict
    rule: Rule
    needs_code = scope.needs_remote_code(case)
    elsewhere = next((run for _, run in found.relatives if run.passed and found.source == "none"), None)
    if elsewhere:
        verdict, rule, deciding = "unknown", "none", found.finding
        sized = sized._replace(cores=None)
    elif limits:
        text, brief = " ".join(check.text for check in limits), " ".join(check.brief for check in limits)
        deciding = replace(limits[-1], text=text, brief=brief, advice=_way_out(case, limits[-1], checks))
        verdict, rule = "out_of_scope", "scope"
        sized = sized._replace(cores=None)
    elif sized.sharding.state == "no":
        verdict, rule, deciding = "unlikely", "sharding", sized.sharding
    elif found.outcome in ("likely", "unknown") and sized.needed and sized.size.state == "unknown":
        verdict, rule, deciding = "unknown", "sharding", sized.size
    elif found.outcome == "likely" and sized.needed and not sized.cores:
        verdict, rule = "unknown", "sharding"
        deciding = replace(sized.sharding, brief="No number of cores is known to work.")
    elif found.outcome == "likely" and needs_code and not case.own_runs:
        verdict, rule = "unknown", "none"
        deciding = replace(checks[1], brief="It may need its own code (trust_remote_code).")
    else:
        verdict, rule, deciding = found.outcome, found.source, found.finding
    return Estimate(
        verdict=verdict,
        rule=rule,
        reason=deciding.text,
        evidence=found.relatives,
        cautions=[*(found.cautions if rule == found.source else ()), *sized.cautions],
        advice=deciding.advice,
        basis=deciding.brief,
        instead=case.facts.original if case.facts and not case.own_runs else None,
        checks=checks,
        cores=sized.cores,
        needed=sized.needed,
        needs_remote_code=needs_code,
        other_library_pass=elsewhere,
        deciding=[check.name for check in limits] if rule == "scope" else [deciding.name],
        dispute=None if rule == "scope" else scope.remote_code_dispute(case),  # beside a real obstacle, it misleads
    )


class Estimator:
    """Judges models by what is known. The table, panel and API all ask this, so they agree."""

    def __init__(self, catalog: Catalog, learned: LearnedFacts, earlier: "Estimator | None" = None) -> None:
        self.known = KnownModels(catalog, learned)
        self.catalog = catalog
        self.learned = learned
        self.memo = Memo(20_000)
        """For what others derive from it, such as rendered rows."""
        self._peers = Memo(len(catalog.counts) + 1)
        self._kept = Memo(max(_KEPT_VALUES // len(catalog.models), 16))
        self._judged = Memo(256)
        """A list may ask about one model at many workloads."""
        self._lock = threading.Lock()
        if earlier and earlier.catalog is catalog:
            self._peers, self._lock = earlier._peers, earlier._lock  # the two may share arrays
            stale = self._listed_models_touched_by(learned.changed_since(earlier.learned))
            with self._lock:
                for name, (values, is_set) in earlier._kept.items():
                    values, is_set = self._kept[name] = (values.copy(), is_set.copy()) if stale else (values, is_set)
                    is_set[stale] = False

    def knowing(self, learned: LearnedFacts) -> "Estimator":
        return self if learned is self.learned else Estimator(self.catalog, learned, self)

    def judge(self, model: Model, stack: Stack) -> Estimate:
        return self._judged((model, stack), lambda: _conclude(self._case(model, stack)))

    def merged(self, adapter: Model) -> Model | None:
        """An adapter once it is merged: a fine-tune of the whole model that its base is, or is a copy of."""
        ours, (*_, (_, base)) = self.known.facts(adapter), [("", None), *self._originals(adapter)]
        theirs = self.known.facts(base) if base else None
        if not (ours and ours.adapter and not ours.other_format and base and theirs and theirs.is_whole):
            return None
        facts = theirs._replace(id=adapter.id, task=ours.task or theirs.task, gated=ours.gated or theirs.gated)
        return Model(adapter.id, facts._replace(base=base.id, relation="finetune"))

    def _originals(self, model: Model) -> Iterator[tuple[str, Model | None]]:
        """What a copy is made from, and what that is made from if it is a quantized copy too."""
        facts = self.known.facts(model)
        for _ in range(MAX_CHAIN):
            if not (facts and facts.original):
                return
            base = self.known.model(facts.original)
            yield facts.original, base
            facts = self.known.facts(base) if base else None
            facts = None if facts and facts.adapter else facts

    def planner(self, model: Model, stack: Stack) -> Planner:
        return Planner(self._case(model, stack))

    def by_relatives(self, model: Model, stack: Stack) -> Estimate:
        """As if the model had never been run, so that the estimate can be tested against its runs."""
        case = self._case(model, stack)
        case.own_runs = []
        found = evidence.from_others(case)
        cores = sizing.measure(case, found.relatives).cores
        return Estimate(verdict=found.outcome, rule=found.source, reason=found.text, cores=cores)

    def values_for(self, name: Hashable, indexes: Indexes, value_of: Callable[[int], Any], kind: type) -> NDArray[Any]:
        """A value for each of these listed models, worked out once and kept until the model's facts change."""
        count = len(self.catalog.models)
        with self._lock:
            values, is_set = self._kept(name, lambda: (np.zeros(count, np.dtype(kind)), np.zeros(count, bool)))
            lacking = indexes[~is_set[indexes]]
        found: NDArray[Any] = np.fromiter(map(value_of, lacking.tolist()), kind, len(lacking))
        with self._lock:  # or a copy could take a value as set before it is written
            values[lacking], is_set[lacking] = found, True
            return values[indexes]

    def shape_matters(self, model: Model) -> bool:
        """Whether config.json could change its estimate. One core holds a small model whatever its shape."""
        facts = self.known.facts(model) or ModelFacts(model.id)
        return hardware.heads_matter(facts.weight_bytes) if facts.parameters else bool(facts.base)

    def lacking_config(self, model: Model, stack: Stack) -> Model | None:
        """Whose config.json to ask the Hub for next, if its plan has none yet."""
        sources = self.planner(model, stack).case.config_sources()
        for source in sources:
            if self.known.config(source):
                break
            facts = self.known.facts(source)
            if ids.is_valid(source.id) and not (self.known.asked_for_config(source) or (facts and facts.gated)):
                return source
        return None

    def lacking_base(self, model: Model, stack: Stack) -> str | None:
        """The ancestor whose facts would let the lineage be followed further."""
        for base_id, base in [*self._originals(model)] or self.known.ancestors(model):
            if base is None or self.known.facts(base) is None:
                return None if self.known.is_gone(base_id) else base_id
            if base.run_on(stack):
                break
        return None

    def _case(self, model: Model, stack: Stack) -> ModelOnStack:
        peers = self._peers(stack, lambda: Peers(self.catalog.runs_on(stack)))
        return ModelOnStack(self.known, peers, model, stack)

    def _listed_models_touched_by(self, changed: set[Key]) -> list[int]:
        if not changed:
            return []
        bases = self.catalog.bases | {key_of(facts.base) for facts in self.learned.facts.values() if facts.base}
        touched = {index for key in changed if (index := self.catalog.index_of(key)) is not None}
        if not changed.isdisjoint(bases):
            touched |= {n for n, model in enumerate(self.catalog.models) if model.facts is None or model.facts.base}
        if touched:  # a gated model, and so its copies, may borrow the configuration of any listed one
            touched |= self.catalog.remember("borrowers", partial(_may_borrow, self.catalog))
        return list(touched)


def _may_borrow(catalog: Catalog) -> set[int]:
    gated = {model.key for model in catalog.models if model.facts and model.facts.gated}
    lineage = ((model.key, key_of((model.facts and model.facts.base) or "")) for model in catalog.models)
    return {index for index, keys in enumerate(lineage) if not gated.isdisjoint(keys)}
