"""Which script a model gets: its recorded one, else a relative's adapted, else our own starter."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from trainium_support.domain import ids
from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import DEFAULT_LIBRARY, Run
from trainium_support.domain.dataset.facts import DEFAULT_TASK, GENERATING_TASKS, ModelFacts
from trainium_support.domain.errors import NotFound
from trainium_support.domain.estimates import Estimate, hardware, releases
from trainium_support.domain.estimates.encoders import Encoder, encoder_of
from trainium_support.domain.estimates.findings import CheckName
from trainium_support.domain.estimates.plan import NEVER_TESTED, Plan
from trainium_support.domain.estimates.relatives import Relative, generates_as
from trainium_support.domain.estimates.releases import Support
from trainium_support.domain.recipes import starter
from trainium_support.domain.recipes.adapt import adapt, obstacle
from trainium_support.domain.recipes.install import installs_torchvision
from trainium_support.domain.recipes.recipe import RUN_COMMAND, Recipe, ScriptKind, recipe_for
from trainium_support.domain.workload import Workload

_SIZING: tuple[CheckName, ...] = ("size", "sharding")
_TRY = "How to try it"


class Offer(NamedTuple):
    recipe: Recipe
    run: Run
    """The run whose stack the steps set up."""
    title: str
    note: str | None = None
    """What sets these steps apart from a run of this model on this stack."""


def recorded(row: Row) -> Offer | None:
    if row.run is None:
        return None
    title = "How to run it" if row.run.passed else "How to reproduce the failure"
    return Offer(_recipe(row, row.run, row.run.cores, row.run.script, "recorded"), row.run, title)


def borrowed(row: Row) -> Offer | None:
    """For a likely model: its own pass on another stack, or a relative's where adapting that is sound."""
    if row.estimate and (passed := row.estimate.other_library_pass) and encoder_of(row.facts):
        return elsewhere(row, passed)  # with sentence-transformers, say, which outranks a starter that nobody has run
    donors = row.estimate.donors if row.estimate else []
    offers = (elsewhere(row, d.run) if d.model is row.model else _adapted(row, d) for d in donors)
    return next(filter(None, offers), None)


def from_starter(row: Row, folder: str | None = None, *, plan: Plan | None = None, weightless: bool = False) -> Offer:
    """Raises NotFound, with the reason, where our own script could not work.

    A plan decides the core count, the context and the batch. `weightless` is a folder that has no weights yet.
    """
    name, base, has_run = row.model.id, row.base, row.run is not None
    row = row.merged or row
    estimate = (None if weightless else row.estimate) or row.estimator.judge(row.model, row.stack)
    if base is None and (encoder := encoder_of(row.facts)):
        return _for_encoder(row, estimate, encoder, folder, plan)
    is_retry = any(run.own and model is row.model for model, run in estimate.evidence)  # its own run failed
    # A plan has its own word on size and sharding. With no weights there is only the dry run, which costs nothing.
    doubt = _why_no_starter(row, estimate, _SIZING if plan else ())
    # A model that failed gets one too, with that warning, since only a starter can be rehearsed or given other shapes.
    waived: list[CheckName] = ["relatives"] if weightless or has_run or (is_retry and not plan) else []
    why_not = _why_no_starter(row, estimate, [*waived, *(_SIZING if plan or weightless else ())])
    if why_not is None and plan and not plan.cores:
        why_not = f"{plan.headline} {_way_to_fit(plan, weightless or not _why_no_starter(row, estimate))}"
    if why_not:
        raise NotFound(f"There is no starter script for {name}. {why_not}")
    assert row.facts is not None
    support, cores = _support(row), plan.cores if plan else estimate.size.cores
    images, sharding = _takes_images(row.facts, support), support.sharding if support else "unknown"
    workload = Workload(plan.context, plan.batch) if plan else None
    script = starter.script_for(
        folder or name,
        cores or 1,
        images=images,
        sharding=sharding,
        target=row.stack.target,
        workload=workload,
        base=base,
    )
    run = (_pass_with_torchvision(row) if images else None) or row.run or row.estimator.catalog.any_row(row.stack)
    recipe = _recipe(row, run, cores, script, "starter", images=images, folder=folder, base=base)
    recipe = replace(recipe, weightless=weightless, rehearsal_bytes=_bytes_in_all(row.facts, plan))
    about = workload and f"It is set to {workload.label}."
    beyond = NEVER_TESTED if (cores or 0) > hardware.DEGREES[-1] else None
    return Offer(recipe, run, _TRY, " ".join(filter(None, [recipe.origin, about, beyond, None if has_run else doubt])))


def how_to_measure(model_id: str) -> str:
    """A folder that has only config.json gets a starter with a dry run, whatever its size."""
    fetch = f"run `hf download {model_id} config.json --local-dir only-config`"
    first = fetch if ids.is_valid(model_id) else "copy its config.json to a new folder, only-config"
    return f"To measure it on your own machine, {first}. Then run `trainium-support script ./only-config`."


def _for_encoder(row: Row, estimate: Estimate, encoder: Encoder, folder: str | None, plan: Plan | None) -> Offer:
    faults = [check.text for check in estimate.checks[:3] if check.state == "no" and check.limit != "task"]
    if estimate.needs_remote_code or row.stack.library != DEFAULT_LIBRARY:
        faults.append(_why_no_starter(row, estimate, ("format", "library", *_SIZING, "relatives")) or "")
    if (estimate.size.needed or 1) > 1:
        faults.append("It needs more than one core, and the script for this kind of model uses only one.")
    if faults:
        raise NotFound(f"There is no starter script for {row.model.id}. {faults[0]}")
    workload, target = Workload(plan.context, plan.batch) if plan else None, row.stack.target
    script = starter.script_for(
        folder or row.model.id,
        1,
        images=False,
        sharding="none",
        target=target,
        workload=workload,
        encoder=encoder.script,
    )
    run = row.run or row.estimator.catalog.any_row(row.stack)
    recipe = _recipe(row, run, 1, script, "starter", folder=folder)
    return Offer(recipe, run, _TRY, recipe.origin)


def _why_no_starter(row: Row, estimate: Estimate, waived: Sequence[CheckName] = ()) -> str | None:
    if objection := next(
        (check for check in estimate.checks if check.state == "no" and check.name not in waived), None
    ):
        return objection.text
    if estimate.needs_remote_code:
        return "It needs the code in its own repository, which the starter script never runs."
    if row.stack.library != DEFAULT_LIBRARY:
        return f"The starter script is written for Transformers, and you chose {row.stack.library_label}."
    if row.facts is None or not _generates_text(row.facts, _support(row), estimate.evidence):
        return "It is not known to be a model that generates text."
    if estimate.size.needed and not estimate.size.cores and "sharding" not in waived:
        return f"{estimate.check('sharding').text} {how_to_measure(row.model.id)}"
    return None


def _way_to_fit(plan: Plan, has_plain_starter: bool) -> str:
    if longest := max(option.longest_context or 0 for option in plan.options):
        return f"The longest that fits is {longest:,} tokens{', or more with a smaller batch' * (plan.batch > 1)}."
    if not has_plain_starter:
        return how_to_measure(plan.model_id)
    dry_run = f"{RUN_COMMAND} --dry-run --ranks N --context {plan.context} --batch {plan.batch}"
    return f"Ask for the starter script with no context or batch. Then `{dry_run}` measures it on N cores."


def _bytes_in_all(facts: ModelFacts, plan: Plan | None) -> int:
    """What a rehearsal would hold, since all its ranks share one machine."""
    if option := plan.chosen if plan else None:
        return option.cores * ((option.weights_bytes or 0) + (option.cache_bytes or 0))
    return facts.weight_bytes or 0


def _support(row: Row) -> Support | None:
    return releases.support(row.stack.library_version, row.facts.model_type or "") if row.facts else None


def _pass_with_torchvision(row: Row) -> Run | None:
    """Many image processors need torchvision, and only a pass shows a way to install it that suits the stack."""
    catalog = row.estimator.catalog

    def find() -> list[Run]:
        runs = (run for model, run in catalog.runs_on(row.stack) if run.passed and model.task != DEFAULT_TASK)
        return list(islice(filter(installs_torchvision, runs), 1))

    return next(iter(catalog.remember(("torchvision", row.stack), find)), None)


def elsewhere(row: Row, run: Run) -> Offer | None:
    """The steps of the model's own pass on another stack."""
    if run.stack.target != row.stack.target or not run.script:
        return None
    title = "How to run it with the versions that passed"
    note = f"These steps set up {row.estimator.catalog.stacks.label(run.stack)}."
    return Offer(_recipe(row, run, run.cores, run.script, "recorded"), run, title, note)


def _adapted(row: Row, donor: Relative) -> Offer | None:
    estimate, facts = row.estimate, row.facts
    if not (estimate and facts and (cores := estimate.size.cores)):
        return None
    may_need_own_code = facts.custom_code and estimate.check("library").state != "yes"
    if may_need_own_code or obstacle(donor.run, donor.model.facts, facts, cores):
        return None
    script = adapt(donor.run, row.model.id, cores, heads_known=bool(row.estimator.known.kv_heads(row.model)))
    if script is None:
        return None
    recipe = _recipe(row, donor.run, cores, script, "adapted")
    return Offer(recipe, donor.run, _TRY, recipe.origin)


def _recipe(row: Row, run: Run, cores: int | None, script: str | None, kind: ScriptKind, **options: Any) -> Recipe:
    facts, folders = row.facts or ModelFacts(row.model.id), row.estimator.catalog.hub.neff_cache
    gated, weights = facts.gated, facts.weight_bytes
    return recipe_for(run, folders, gated=gated, cores=cores, script=script, kind=kind, weight_bytes=weights, **options)


def _generates_text(facts: ModelFacts, support: Support | None, relatives: Sequence[Relative]) -> bool:
    if facts.task:
        return facts.task in GENERATING_TASKS
    if name := facts.model_class:
        return name.endswith("ForCausalLM") or bool(support and generates_as(support, facts.model_type or "", name))
    return any(relative.model.task in GENERATING_TASKS for relative in relatives)


def _takes_images(facts: ModelFacts, support: Support | None) -> bool:
    """The classes decide where they can, since a task is only a label that the author chose."""
    if support:
        text, image = (facts.model_class in classes for classes in (support.text_classes, support.image_text_classes))
        if text == image:
            text, image = bool(support.text_classes), bool(support.image_text_classes)
        if text != image:
            return image
    return facts.task not in (None, DEFAULT_TASK)
