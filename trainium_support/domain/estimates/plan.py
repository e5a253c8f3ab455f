"""Will it fit? One core's memory for each core count. Any count that no run recorded is chosen here."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from trainium_support.domain.dataset import DEFAULT_LIBRARY
from trainium_support.domain.dataset.stacks import StackId
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.case import ModelOnStack
from trainium_support.domain.estimates.findings import CheckState
from trainium_support.domain.estimates.layout import (
    BY_EXPERT,
    ONLY_A_MINIMUM,
    Layout,
    Split,
    fewest_unpacked,
    layout_of,
)
from trainium_support.domain.estimates.passes import OneCore, layout_of_kind
from trainium_support.domain.estimates.recognise import kind_of
from trainium_support.domain.values import Value
from trainium_support.domain.words import byte_size, plural
from trainium_support.domain.workload import SHORT_PROMPT, Workload

Fits = Literal["yes", "tight", "no", "unknown"]
COUNTS = (*hardware.DEGREES, 32, 64)
COUNTED = (
    "This counts only the 16-bit weights and the key-value cache, as Transformers holds them, and says nothing about "
    "speed. A fifth of each core is kept free for activations and the compiler's working memory."
)
NOT_MODELLED = f"{COUNTED} The key-value cache is the model's memory of the text so far."
MEMORY_ONLY = "Fitting in memory does not mean that it runs."
NEVER_TESTED = f"No model was tested on more than {hardware.DEGREES[-1]} cores."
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


class Option(Value):
    cores: int
    splits: CheckState = Field(description="Whether this release of the library can split it across these cores.")
    weights_bytes: int | None = Field(description="The weights on one core. Null where it is not known.")
    cache_bytes: int | None = Field(
        description="The key-value cache on one core, or what a note says it stands for. Null where it is not known."
    )
    at_least: bool = Field(description="The figures are only a lower bound, so `fits` is `no` or `unknown`.")
    fits: Fits = Field(
        description="`yes` within 80% of a core's memory, `tight` up to 100%, `no` above that or if it cannot be split."
    )
    longest_context: int | None = Field(description="The longest that fits at this batch, up to `max_context`.")
    instance: str | None = Field(description="The smallest instance type with that many cores.")
    copies: int | None = Field(description="How many such groups of cores the instance has.")
    text: str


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


class Plan(Value):
    model_id: str
    stack: StackId
    context: int
    batch: int
    max_context: int | None = Field(description="The longest context that the model supports, in tokens.")
    options: list[Option] = Field(description="One for each core count, fewest first.")
    notes: list[str] = Field(description="Show these with the figures.")
    cores: int | None = Field(description="The fewest cores whose `fits` is `yes`.")
    deploy: Deploy | None = Field(description="The way with the fewest cores in all. Null if none is known to fit.")
    core_bytes: int | None = Field(description="All the memory of one core.")
    headline: str
    tokens: int | None = Field(exclude=True)
    """The context that the figures are for. None for a picture or a sound."""
    fault: str | None = Field(exclude=True)
    """What is wrong with its config.json. The figures are then only lower bounds, and are not shown."""

    @property
    def is_too_long(self) -> bool:
        return _is_too_long(self.context, self.max_context)

    @property
    def label(self) -> str:
        return _label(self.tokens, self.batch)

    @property
    def chosen(self) -> Option | None:
        return next((option for option in self.options if option.cores == self.cores), None)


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

    def likeliest(self) -> Fit | None:
        """For one short prompt, within the tests' core counts: the fewest cores that fit.

        So small a cache hardly matters. If no count is sure, it is the fewest that nothing known speaks against.
        """
        counts = (count for count in hardware.DEGREES if self.needed and count >= self.needed)
        hopeful = None
        for fit in (self.fit(count, SHORT_PROMPT) for count in counts):
            if fit.fits == "yes":
                return fit
            if hopeful is None and self._is_hopeful(fit):
                hopeful = fit
        return hopeful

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
        return _is_too_long(workload.context, self.layout.max_context)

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

    def plan(self, workload: Workload) -> Plan:
        options = [self._option(self.fit(cores, workload), workload) for cores in COUNTS]
        limit, deploy = self.layout.max_context, self.deploy(workload)
        tokens = self._tokens(workload.context)
        counted, where = NOT_MODELLED, "any number of cores"
        if isinstance(self.layout, OneCore):
            counted, where = self.layout.counted, "the one core that its script uses"
        outcome = f"With {_label(tokens, workload.batch)}, {_outcome(options, deploy, self.case.stack.target, where)}"
        if _is_too_long(workload.context, limit):
            outcome = f"A context of {workload.context:,} tokens is longer than the model's limit of {limit:,}."
            refusal = {"fits": "no", "text": "The context is longer than the model's limit."}
            options = [each if each.splits == "no" else each.model_copy(update=refusal) for each in options]
        best = next((option for option in options if option.fits == "yes"), None)
        return Plan(
            model_id=self.asked.model.id,
            stack=self.case.stack,
            context=workload.context,
            batch=workload.batch,
            max_context=limit,
            options=options,
            notes=[*self.notes, *self._remarks(workload, options), *self.layout.notes, counted],
            cores=best.cores if best else None,
            deploy=deploy,
            core_bytes=self.core_bytes,
            headline=outcome,
            tokens=tokens,
            fault=f"No plan can be made for {self.case.model.id}. {self.fault}" if self.fault else None,
        )

    def _tokens(self, context: int) -> int | None:
        if not isinstance(self.layout, OneCore) or _is_too_long(context, self.layout.max_context):
            return context
        return min(context, self.layout.max_context or context) if self.layout.kind.has_context else None

    def _option(self, fit: Fit, workload: Workload) -> Option:
        instance = hardware.smallest_instance(self.case.stack.target, fit.cores)
        copies = instance.cores // fit.cores if instance else None
        text = self._verdict(fit)
        if instance and fit.fits != "no":
            text += f" The smallest instance with enough cores is a {instance.name}."
            if copies != 1:
                enough = f", enough for {copies} copies of the model" if fit.fits == "yes" else ""
                text += f" You pay for all {instance.cores} of its cores{enough}."
        if fit.cores > hardware.DEGREES[-1] and fit.fits != "no":
            text += f" {NEVER_TESTED}"
        return Option(
            cores=fit.cores,
            splits=fit.split.state,
            weights_bytes=fit.weights_bytes,
            cache_bytes=fit.cache_bytes,
            at_least=fit.at_least,
            fits=fit.fits,
            longest_context=self._longest(fit, workload.batch),
            instance=instance.name if instance else None,
            copies=copies,
            text=text,
        )

    def _verdict(self, fit: Fit) -> str:
        if fit.split.state == "no":
            return fit.split.why
        if not (fit.total and self.core_bytes):
            unknown = f"The memory of a {self.case.stack.target} core" if fit.total else "Its size"
            return f"{unknown} is not known, so it may or may not fit."
        which = "A single core" if fit.cores == 1 else f"Each of {fit.cores} cores"
        needs = f"{which} would need {amount(fit.total, at_least=fit.at_least)}"
        doubt = "" if fit.fits == "no" else fit.split.why
        endings = {
            "yes": "so it fits.",
            "tight": "which leaves too little room to be sure.",
            "no": "so it does not fit.",
            "unknown": "so it may or may not fit." if fit.at_least else "if the model can be split.",
        }
        return f"{needs} and has {byte_size(self.core_bytes)}, {endings[fit.fits]} {doubt}".strip()

    def _longest(self, fit: Fit, batch: int) -> int | None:
        """0 if the weights alone leave no room."""
        weights = self.layout.weights(fit.cores)
        is_exact = weights.exact and self.layout.cache(fit.cores, 1, batch).exact
        if not (is_exact and fit.split.state == "yes" and self.core_bytes and self._tokens(1)):
            return None

        def is_over(context: int) -> bool:
            return not self.has_room((weights.bytes or 0) + (self.layout.cache(fit.cores, context, batch).bytes or 0))

        longest = bisect_right(range(1, (self.layout.max_context or _LONGEST_SOUGHT) + 1), False, key=is_over)
        return None if longest == _LONGEST_SOUGHT else longest

    def _remarks(self, workload: Workload, options: Sequence[Option]) -> list[str]:
        remarks, case = [], self.case
        if all(stack.target != case.stack.target for stack in case.known.catalog.stacks.all):
            remarks.append(f"Nothing was tested on {case.stack.target}, so this rests on the size of its memory alone.")
        if (run := case.model.run_on(case.stack)) and run.cores:
            where = f"{'passed' if run.passed else 'did not pass'} on {plural(run.cores, 'core')}"
            remarks.append(f"In its test, with {run.workload.phrase}, it {where}.")
            if not run.passed:
                remarks.append(MEMORY_ONLY)
            elif any(option.cores == run.cores and option.fits == "no" for option in options):
                short = self.fit(run.cores, run.workload)
                remarks += ["That test's script may split the model in another way."] if short.fits == "no" else []
        if self.kind and not self.kind.has_context and "context" in workload.unusual:
            remarks.append(f"The context was not used, because it does not apply to this {self.kind.noun}.")
        if self.layout.by_expert:
            remarks.append(BY_EXPERT)
        is_pipeline = self.kind and self.kind.runs == "denoises"  # which has no config.json
        if not (is_pipeline or any(map(case.known.config, case.config_sources()))):
            why = "The model is gated and its" if case.facts and case.facts.gated else "Its"
            remarks.append(f"{why} config.json could not be read, so {ONLY_A_MINIMUM}.")
        return remarks


def _is_too_long(context: int, limit: int | None) -> bool:
    """The default stands for a short prompt, which every model takes."""
    return bool(limit and context > limit and context != SHORT_PROMPT.context)


def _label(tokens: int | None, batch: int) -> str:
    return Workload(tokens, batch).label if tokens else f"a batch of {batch:,}"


def amount(count: int, *, at_least: bool) -> str:
    """In MB where `byte_size` would give "at least under 0.1 GB"."""
    size = f"{max(count // 10**6, 1)} MB" if count < 1e8 else byte_size(count)
    return f"at least {size}" if at_least else size


def _on(deploy: Deploy, target: str) -> str:
    if instance := hardware.smallest_instance(target, deploy.all_cores):
        return f"That takes {instance.share(deploy.all_cores)}."
    return f"That takes {deploy.all_cores:,} cores, on several instances."


def _outcome(options: Sequence[Option], deploy: Deploy | None, target: str, where: str) -> str:
    fewest = {option.fits: option.cores for option in reversed(options)}
    shared = deploy and deploy.replicas > 1 and deploy.phrase
    if cores := fewest.get("yes"):
        instance = hardware.smallest_instance(target, cores)
        fit = f"it should fit on {instance.share(cores) if instance else plural(cores, 'core')}."
        return f"{fit} It can also run as {shared}." if shared else fit
    if deploy and shared:
        return f"it should fit if the batch is shared among {shared}. {_on(deploy, target)}"
    if cores := fewest.get("tight"):
        return f"it might just fit on {plural(cores, 'core')}, with little room to spare."
    if cores := fewest.get("unknown"):
        return "it may or may not fit." + (f" It needs at least {cores} cores." if cores > 1 else "")
    shorter = " Try a shorter context." if any(option.longest_context for option in options) else ""
    return f"it does not fit on {where}.{shorter}"
