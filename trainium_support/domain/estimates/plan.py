"""Will it fit? What the planner found for one workload, with its sentences."""

from collections import Counter
from collections.abc import Sequence

from pydantic import Field

from trainium_support.domain.dataset.stacks import Stack, StackId, library_name
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.findings import CheckState
from trainium_support.domain.estimates.layout import BY_EXPERT, ONLY_A_MINIMUM
from trainium_support.domain.estimates.packing import to_rent
from trainium_support.domain.estimates.passes import OneCore
from trainium_support.domain.estimates.planner import COUNTS, Deploy, Fit, Fits, Planner
from trainium_support.domain.values import Value
from trainium_support.domain.words import amount, byte_size, join_words, plural
from trainium_support.domain.workload import Workload

_COUNTED = (
    "This counts only the 16-bit weights and the key-value cache (the model's memory of the text so far), and says "
    "nothing about speed. A fifth of each core is kept free for activations and the compiler's working memory."
)
MEMORY_ONLY = "Fitting in memory does not mean that it runs."
NEVER_TESTED = f"No model was tested on more than {hardware.DEGREES[-1]} cores."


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
    counted: str = Field(exclude=True)
    """The method, which is the same for many models."""
    is_too_long: bool = Field(exclude=True)
    fault: str | None = Field(exclude=True)
    """What is wrong with its config.json. The figures are then only lower bounds, and are not shown."""

    @property
    def label(self) -> str:
        return _label(self.tokens, self.batch)

    @property
    def chosen(self) -> Option | None:
        return next((option for option in self.options if option.cores == self.cores), None)


def plan_for(planner: Planner, workload: Workload) -> Plan:
    options = [_option(planner, planner.fit(cores, workload), workload) for cores in COUNTS]
    limit, deploy = planner.layout.max_context, planner.deploy(workload)
    tokens = planner.tokens(workload)
    counted = planner.layout.counted if isinstance(planner.layout, OneCore) else _COUNTED
    outcome = f"With {_label(tokens, workload.batch)}, {_outcome(planner, workload, options, deploy)}"
    if planner.is_too_long(workload):
        outcome = f"A context of {workload.context:,} tokens is longer than the model's limit of {limit:,}."
        refusal = {"fits": "no", "text": "The context is longer than the model's limit."}
        options = [each if each.splits == "no" else each.model_copy(update=refusal) for each in options]
    best = next((option for option in options if option.fits == "yes"), None)
    if deploy and deploy.cores > hardware.DEGREES[-1]:
        outcome += f" {NEVER_TESTED}"
    return Plan(
        model_id=planner.asked.model.id,
        stack=planner.case.stack,
        context=workload.context,
        batch=workload.batch,
        max_context=limit,
        options=options,
        notes=[*planner.notes, *_remarks(planner, workload, options), *planner.layout.notes],
        counted=counted,
        cores=best.cores if best else None,
        deploy=deploy,
        core_bytes=planner.core_bytes,
        headline=outcome,
        tokens=tokens,
        is_too_long=planner.is_too_long(workload),
        fault=f"No plan can be made for {planner.case.model.id}. {planner.fault}" if planner.fault else None,
    )


def _option(planner: Planner, fit: Fit, workload: Workload) -> Option:
    instance = hardware.smallest_instance(planner.case.stack.target, fit.cores)
    copies = instance.cores // fit.cores if instance else None
    text = _verdict(planner, fit)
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
        longest_context=planner.longest_context(fit, workload.batch),
        instance=instance.name if instance else None,
        copies=copies,
        text=text,
    )


def _verdict(planner: Planner, fit: Fit) -> str:
    if fit.split.state == "no":
        return fit.split.why
    if not (fit.total and planner.core_bytes):
        unknown = f"The memory of a {planner.case.stack.target} core" if fit.total else "Its size"
        return f"{unknown} is not known."
    which = "A single core" if fit.cores == 1 else f"Each of {fit.cores} cores"
    needs = f"{which} would need {amount(fit.total, at_least=fit.at_least)}"
    doubt = "" if fit.fits == "no" else fit.split.why
    endings = {
        "yes": "so it fits.",
        "tight": "which leaves too little room to be sure.",
        "no": "so it does not fit.",
        "unknown": "but the real need may be larger." if fit.at_least else "if the model can be split.",
    }
    return f"{needs} and has {byte_size(planner.core_bytes)}, {endings[fit.fits]} {doubt}".strip()


def _remarks(planner: Planner, workload: Workload, options: Sequence[Option]) -> list[str]:
    remarks, case = [], planner.case
    if all(stack.upgrade_path != case.stack.upgrade_path for stack in case.known.catalog.stacks.all):
        remarks.append(f"{never_tested_on(case.stack)} This rests on the size of its memory alone.")
    if (run := case.model.run_on(case.stack)) and run.cores:
        where = f"{'passed' if run.passed else 'did not pass'} on {plural(run.cores, 'core')}"
        remarks.append(
            f"In {'your own run' if run.own else 'its test'}, with {run.workload.phrase}, {case.model.id} {where}."
        )
        if not run.passed:
            remarks.append(MEMORY_ONLY)
        elif any(option.cores == run.cores and option.fits == "no" for option in options):
            short = planner.fit(run.cores, run.workload)
            remarks += ["That test's script may split the model in another way."] if short.fits == "no" else []
    if planner.kind and not planner.kind.has_context and "context" in workload.unusual:
        remarks.append(f"The context was not used, because it does not apply to this {planner.kind.noun}.")
    if planner.layout.by_expert:
        remarks.append(BY_EXPERT)
    is_pipeline = planner.kind and planner.kind.runs == "denoises"  # which has no config.json
    if not (is_pipeline or any(map(case.known.config, case.config_sources()))):
        why = "The model is gated and its" if case.facts and case.facts.gated else "Its"
        remarks.append(f"{why} config.json could not be read, so {ONLY_A_MINIMUM}.")
    return remarks


def never_tested_on(stack: Stack) -> str:
    return f"Nothing was tested on {stack.target} with {library_name(stack.library)}."


def _label(tokens: int | None, batch: int) -> str:
    return Workload(tokens, batch).label if tokens else f"a batch of {batch:,}"


def _shared(deploy: Deploy, target: str) -> str:
    rented = to_rent(Counter({deploy.cores: deploy.replicas}), hardware.instances_of(target))
    return f"{deploy.phrase}, on {join_words([f'{count:,} × {each.name}' for each, count in rented.items()])}"


def _outcome(planner: Planner, workload: Workload, options: Sequence[Option], deploy: Deploy | None) -> str:
    target = planner.case.stack.target
    fewest = {option.fits: option.cores for option in reversed(options)}
    shared = deploy and deploy.replicas > 1 and _shared(deploy, target)
    if cores := fewest.get("yes"):
        instance = hardware.smallest_instance(target, cores)
        fit = f"it should fit on {instance.share(cores) if instance else plural(cores, 'core')}."
        return f"{fit} It can also run as {shared}." if shared else fit
    if shared:
        return f"it should fit if the batch is shared among {shared}."
    if cores := fewest.get("tight"):
        return f"it might just fit on {plural(cores, 'core')}, with little room to spare."
    if cores := fewest.get("unknown"):
        return f"it is not known whether it fits. {_gap(planner.fit(cores, workload))}"
    where = "the one core that its script uses" if isinstance(planner.layout, OneCore) else "any number of cores"
    return f"it does not fit on {where}."


def _gap(fit: Fit) -> str:
    """What is known of the fewest cores that may do, and what is not."""
    if not fit.weights_bytes:
        return "The size of its weights is not known."
    needs = f"It needs at least {plural(fit.cores, 'core')}"
    if not fit.at_least:
        return f"{needs}, and may not split across so many."
    if fit.cache_bytes is None:
        return f"{needs}, and we cannot work out how much its inputs add."
    return f"{needs}, but we can work out only a part of its memory."
