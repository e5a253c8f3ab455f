"""One core's memory for each core count. Any count that no run recorded is chosen here."""

import math
from bisect import bisect_right
from typing import Literal, NamedTuple

from pydantic import Field

from trainium_support.domain.dataset import DEFAULT_LIBRARY
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.case import ModelOnStack
from trainium_support.domain.estimates.layout import Layout, Split, fewest_unpacked, layout_of
from trainium_support.domain.estimates.passes import OneCore, layout_of_kind
from trainium_support.domain.estimates.recognise import kind_of
from trainium_support.domain.values import Value
from trainium_support.domain.words import plural
from trainium_support.domain.workload import SHORT_PROMPT, Workload

Fits = Literal["yes", "tight", "no", "unknown"]
COUNTS = (*hardware.DEGREES, 32, 64)
_LONGEST_SOUGHT = 2**40


class Fit(NamedTuple):
    """How one core count fares."""

    cores: int
    split: Split
    weights_bytes: int | None
    cache_bytes: int | None
    at_least: bool
    fits: Fits

    @property
    def total(self) -> int:
        return (self.weights_bytes or 0) + (self.cache_bytes or 0)


class Deploy(Value):
    """A way to serve a workload: so many replicas, each on its own cores with its own share of the batch."""

    cores: int = Field(description="For each replica.")
    batch: int = Field(description="For each replica.")
    replicas: int
    instance: str = Field(description="The smallest instance type that holds one replica.")

    @property
    def all_cores(self) -> int:
        return self.cores * self.replicas

    @property
    def phrase(self) -> str:
        return (
            f"{plural(self.replicas, 'replica')} of {plural(self.cores, 'core')}, each with a batch of {self.batch:,}"
        )


class Planner:
    def __init__(self, case: ModelOnStack, *, as_tested: bool = False) -> None:
        """`as_tested` is for the way that the tests run a model, whatever the script for its kind does."""
        self.asked = case
        self.notes: list[str] = []
        self.fault: BadInput | None = None
        """Why its config.json was of no use."""
        self.core_bytes = hardware.core_bytes(case.stack.target)
        is_copy = case.facts is not None and not case.facts.is_whole and not case.own_runs
        if is_copy and case.original and case.known.facts(case.original):
            self.notes.append(f"These figures are for {case.original.id}, the whole model that it is made from.")
            case = case.about(case.original)
        self.case = case
        whole = [facts for facts in (case.facts, *(theirs for _, theirs in case.bases)) if facts]
        parameters = next((facts.weight_bytes // 2 for facts in whole if facts.weight_bytes), None)
        lender = next((model for model in case.config_sources() if case.known.config(model)), None)
        if lender and lender is not case.model:
            why = "It is gated" if case.facts and case.facts.gated else "Its own config.json has not been read"
            self.notes.append(f"{why}, so this uses the config.json of {lender.id}, of the same architecture and size.")
        models = (case.model, *(base for base, _ in case.bases), *filter(None, [lender]))
        self.heads = next(filter(None, map(case.known.kv_heads, models)), None)
        version = case.stack.library_version if case.stack.library == DEFAULT_LIBRARY else ""
        fewest = fewest_unpacked(case.facts.parameters) if case.facts and not case.facts.adapter else 0
        self.kind = None if as_tested else kind_of(case.facts, case.stack.library_version)

        def laid_out(config: str | None) -> Layout:
            if self.kind and self.kind.runs != "generates":
                return layout_of_kind(self.kind, config, parameters, fewest)
            return layout_of(config, version, case.model_type, parameters, self.heads, fewest)

        try:
            self.layout = laid_out(case.known.config(lender) if lender else None)
        except BadInput as fault:
            self.layout, self.fault = laid_out(None), fault
        self.witness = None
        """A pass on several cores, though the release cannot split this type: its script brought a way of its own."""
        if self.layout.sharding == "none":
            self.witness = case.pass_despite(lambda other: other is None or other.sharding == "none", fewest_cores=2)
        whole_weights = self.layout.weights(1)
        self.weights = whole_weights.bytes if whole_weights.exact else parameters and 2 * parameters
        self.needed = hardware.cores_to_hold(self.weights, case.stack.target) if self.weights else None
        """The cores whose memory the weights take, which may be no count that it can be split across."""

    @property
    def cautions(self) -> list[str]:
        cautions = [str(self.fault)] if self.fault else []
        sized_base = next((base for base, theirs in self.case.bases if theirs.weight_bytes), None)
        if sized_base and not (self.case.facts and self.case.facts.weight_bytes):
            cautions.insert(0, f"Its size is not known, so this assumes the size of its base model, {sized_base.id}.")
        return cautions

    def best(self, workload: Workload, most_cores: int = COUNTS[-1]) -> Fit | None:
        """The fewest cores that fit. If no count is sure, the fewest that nothing known speaks against."""
        hopeful = None
        for cores in COUNTS:
            if not (self.needed and self.needed <= cores <= most_cores):
                continue
            fit = self.fit(cores, workload)
            if fit.fits == "yes":
                return fit
            if hopeful is None and self._is_hopeful(fit):
                hopeful = fit
        return hopeful

    def to_try(self, workload: Workload) -> int | None:
        """Where no count is known to fit: the one to measure first, if a measurement could tell more."""
        if self.fault or self.is_too_long(workload):
            return None
        fits = [self.best(workload), *(self.fit(cores, workload) for cores in COUNTS)]
        return next((fit.cores for fit in fits if fit and fit.fits == "unknown"), None)

    def _is_hopeful(self, fit: Fit) -> bool:
        if not self.has_room(fit.total) or self.rules_out(fit) or not self.suits_heads(fit.cores):
            return False
        is_a_guide = self.layout.spreads_evenly or not fit.at_least
        return fit.cores == 1 or (is_a_guide and self.case.model_type is not None)

    def rules_out(self, fit: Fit) -> bool:
        """Whether the model cannot be split across so many cores."""
        if fit.cores == 1 or fit.fits == "yes":
            return False
        return fit.split.state == "no" or (self.layout.sharding == "none" and not self.witness)

    @property
    def assumes_tensor_split(self) -> bool:
        """Where the way of splitting is not known, tensor parallelism's usual rule is the safer guess."""
        return self.layout.sharding not in ("tensor", "expert") and self.case.stack.library == DEFAULT_LIBRARY

    def suits_heads(self, cores: int) -> bool:
        return not (self.assumes_tensor_split and self.heads and self.heads % cores)

    def fit(self, cores: int, workload: Workload) -> Fit:
        split, weights, cache = (
            self.layout.splits(cores),
            self.layout.weights(cores),
            self.layout.cache(cores, *workload),
        )
        if self.witness and cores > 1:
            name, ways = self.case.name_of(self.witness), self.witness.run.cores
            how = f"{name} passed on {ways} cores, with a script that splits it in its own way."
            even_share = (self.layout.weights(1).bytes or 0) // cores
            return self._judged(cores, Split("unknown", how), even_share or None, None, at_least=True)
        is_over = (weights.bytes or 0) + (cache.bytes or 0) > (self.core_bytes or math.inf)
        if is_over and isinstance(self.layout, OneCore):
            least = self.layout.least_weights, self.layout.least_cache(*workload)
            return self._judged(cores, split, *least, at_least=True)
        return self._judged(cores, split, weights.bytes, cache.bytes, at_least=not (weights.exact and cache.exact))

    def _judged(self, cores: int, split: Split, weights: int | None, cache: int | None, *, at_least: bool) -> Fit:
        total = (weights or 0) + (cache or 0)
        fits: Fits
        if split.state == "no" or (self.core_bytes and total > self.core_bytes):
            fits = "no"
        elif at_least or split.state == "unknown" or not self.core_bytes:
            fits = "unknown"
        else:
            fits = "yes" if self.has_room(total) else "tight"
        return Fit(cores, split, weights, cache, at_least and total > 0, fits)

    def has_room(self, total: int) -> bool:
        return total <= (self.core_bytes or 0) * hardware.USABLE_SHARE

    def fewest(self, workload: Workload) -> int | None:
        """The plan's `cores`, without the rest of it."""
        return next((cores for cores in COUNTS if self._holds(cores, workload)), None)

    def is_too_long(self, workload: Workload) -> bool:
        """The default stands for a short prompt, which every model takes."""
        limit = self.layout.max_context
        return bool(limit and workload.context > limit and workload.context != SHORT_PROMPT.context)

    def _holds(self, cores: int, workload: Workload) -> bool:
        return not self.is_too_long(workload) and self.fit(cores, workload).fits == "yes"

    def deploy(self, workload: Workload, most_cores: int = COUNTS[-1]) -> Deploy | None:
        """The fewest cores in all; of equals the smaller instance, and then fewer replicas."""
        ways = []
        for cores in COUNTS:
            instance = hardware.smallest_instance(self.case.stack.target, cores)
            if instance and cores <= most_cores and (largest := self._largest_batch(cores, workload)):
                replicas = math.ceil(workload.batch / largest)
                ways.append((cores * replicas, instance.cores, replicas, cores, instance.name))
                if replicas == 1:  # more cores could only take more
                    break
        if not ways:
            return None
        *_, replicas, cores, name = min(ways)
        return Deploy(cores=cores, batch=math.ceil(workload.batch / replicas), replicas=replicas, instance=name)

    def _largest_batch(self, cores: int, workload: Workload) -> int:
        batches = range(1, workload.batch + 1)
        return bisect_right(batches, False, key=lambda batch: not self._holds(cores, workload._replace(batch=batch)))

    def tokens(self, workload: Workload) -> int | None:
        """The context that the figures are for. None for a picture or a sound."""
        context = workload.context
        if not isinstance(self.layout, OneCore) or self.is_too_long(workload):
            return context
        return min(context, self.layout.max_context or context) if self.layout.kind.has_context else None

    def longest_context(self, fit: Fit, batch: int) -> int | None:
        """0 if the weights alone leave no room."""
        weights = self.layout.weights(fit.cores)
        is_exact = weights.exact and self.layout.cache(fit.cores, 1, batch).exact
        if not (is_exact and fit.split.state == "yes" and self.core_bytes and self.tokens(Workload(1))):
            return None

        def is_over(context: int) -> bool:
            return not self.has_room((weights.bytes or 0) + (self.layout.cache(fit.cores, context, batch).bytes or 0))

        longest = bisect_right(range(1, (self.layout.max_context or _LONGEST_SOUGHT) + 1), False, key=is_over)
        return None if longest == _LONGEST_SOUGHT else longest
