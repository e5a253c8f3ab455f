"""The rules, from top to bottom: how far an answer can be trusted, and which script runs the model."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import DEFAULT_LIBRARY, Run, kinds
from trainium_support.domain.dataset.facts import DEFAULT_TASK
from trainium_support.domain.dataset.kinds import Kind
from trainium_support.domain.estimates import Estimate
from trainium_support.domain.estimates.findings import CheckName, Finding
from trainium_support.domain.estimates.leads import Lead, leads_for
from trainium_support.domain.estimates.relatives import Relative
from trainium_support.domain.outcomes.outcome import Blocker, Outcome, Trust, Way
from trainium_support.domain.recipes.adapt import adapt, suits
from trainium_support.domain.recipes.install import installs_torchvision
from trainium_support.domain.recipes.serving import serving_for


def decide(row: Row, *, pending: bool = False, hub_problem: str | None = None) -> Outcome:
    trust = trust_in(row)
    leads = leads_for(row.estimator, row.model, row.stack, row.estimate)
    starter = _starter(row)
    here = _way(row, starter)
    return Outcome(
        row=row,
        trust=trust,
        untested_kind=_untested_kind(row),
        leads=leads,
        serving=serving_for(row.model.id, row.facts),
        starter=starter,
        here=here,
        elsewhere=None if trust in ("pass", "likely") and here else _with_other_versions(row, leads),
        pending=pending,
        hub_problem=hub_problem,
    )


def trust_in(row: Row) -> Trust:
    if row.run and row.run.passed:
        return "doubt" if row.doubt else "pass"
    return "likely" if row.outlook and row.outlook.verdict == "likely" else "none"


def _way(row: Row, starter: Way | Blocker) -> Way | None:
    """Its own recorded script, else a relative's adapted, else our starter."""
    ours = starter if isinstance(starter, Way) else None
    if row.folder:  # the tests' scripts delete their weights folder
        return ours
    for model, run in _scripts_to_try(row):
        if run.workload != row.workload or run.stack.target != row.stack.target:  # they take no context or batch
            continue
        if model is row.model and (run.script or (run is row.run and not run.own)):
            return Way(row, "recorded", run, run.cores, rehearsal=ours if run.failed else None)
        if model is not row.model and _can_adapt(row, Relative(model, run)):
            return Way(row, "adapted", run, row.cores, rehearsal=ours)
    return ours


def _scripts_to_try(row: Row) -> list[Relative]:
    if row.estimate is None:
        return [Relative(row.model, row.run)] if row.run else []
    if (passed := row.estimate.other_library_pass) and row.uses_one_core:
        return [Relative(row.model, passed)]  # with sentence-transformers, say, which outranks a script nobody has run
    return row.estimate.donors


def _can_adapt(row: Row, donor: Relative) -> bool:
    estimate, facts = row.estimate, row.facts
    if not (estimate and facts and estimate.cores):
        return False
    if facts.custom_code and estimate.check("library").state != "yes":
        return False
    is_suited = suits(donor.run, donor.model.facts, facts, estimate.cores)
    return is_suited and adapt(donor.run, row.model.id, estimate.cores) is not None


def _with_other_versions(row: Row, leads: list[Lead]) -> Way | None:
    """On the same chip, where it passed or is likely to run."""
    for lead in leads:
        if lead.model_id == row.model.id and lead.stack and lead.stack.target == row.stack.target:
            other = replace(row, stack=lead.stack)
            way = _way(other, _starter(other)) if trust_in(other) != "none" else None
            if way and way.has_script:
                return way
    return None


def _starter(asked: Row) -> Way | Blocker:
    row = asked.merged or asked
    weightless = bool(asked.folder and asked.folder.weightless)
    estimate = (None if weightless else row.estimate) or row.estimator.judge(row.model, row.stack)
    run = asked.run or row.estimator.catalog.any_row(row.stack)
    if asked.kind and asked.uses_one_core and not asked.merged:
        return _against_other_kind(row, estimate, asked.kind) or Way(
            asked, "starter", _lender(asked, asked.kind) or run, 1
        )

    # A failed run, and a folder with no weights, have no cores of their own. The estimate's are for one short prompt.
    planned = asked.planner.fewest(asked.workload) if asked.needs_plan else None
    cores = asked.cores or planned or estimate.cores
    waived: list[CheckName] = []
    if weightless or asked.sized_by == "plan":  # a dry run costs nothing, and a plan has its own word on size
        waived += ["size", "sharding"]
    is_retry = any(theirs.own and model is row.model for model, theirs in estimate.evidence)
    if weightless or asked.run or is_retry:  # only a starter can be rehearsed, so a failure does not rule it out
        waived += ["relatives"]
    if asked.kind is kinds.IMAGE_AND_TEXT:
        run = _pass_with_torchvision(row) or run
    blocker = _against_text(asked, estimate, waived) or (Blocker("fit") if asked.lacks_room else None)
    if blocker:
        # Finding room would not mend a failure, or what the checks rule out.
        is_open = blocker.cause in ("cores", "fit") and not (asked.failure or estimate.objection)
        to_try = asked.planner.to_try(asked.workload) if is_open else None
        return blocker._replace(trial=Way(asked, "starter", run, to_try, is_trial=True) if to_try else None)
    sized: list[CheckName] = ["size", "sharding"] if asked.sized_by == "plan" else []
    return Way(asked, "starter", run, cores, despite=None if asked.run else _against_text(asked, estimate, sized))


def _against_text(row: Row, estimate: Estimate, waived: Collection[CheckName]) -> Blocker | None:
    for check in estimate.checks:
        if check.state == "no" and check.name not in waived:
            return Blocker("check", check)
    if estimate.needs_remote_code:
        return Blocker("remote_code")
    if row.stack.library != DEFAULT_LIBRARY:
        return Blocker("library")
    if row.kind is None or row.kind.runs != "generates":
        return Blocker("kind")
    if estimate.needed and not estimate.cores and "sharding" not in waived:
        return Blocker("cores", estimate.check("sharding"))
    return None


def _against_other_kind(row: Row, estimate: Estimate, kind: Kind) -> Blocker | None:
    """These run on one core. That the tests leave their kind out is no reason not to try."""
    for check in estimate.checks[:3]:
        if check.state == "no" and not _is_about_kind(check, kind):
            return Blocker("check", check)
    if estimate.needs_remote_code:
        return Blocker("remote_code")
    if row.stack.library not in (DEFAULT_LIBRARY, kind.library):
        return Blocker("library")
    if (estimate.needed or 1) > 1:
        return Blocker("one_core")
    return Blocker("fit") if row.sized_by != "run" and row.plan.options[0].fits == "no" else None


def _lender(row: Row, kind: Kind) -> Run | None:
    """A row of the newest tests with this kind's own library, whose version the steps can then pin."""
    catalog = row.estimator.catalog
    stacks = [each for each in catalog.stacks.tested() if each.upgrade_path == (row.stack.target, kind.library)]
    return catalog.any_row(stacks[0]) if stacks and kind.library != row.stack.library else None


def _is_about_kind(check: Finding, kind: Kind) -> bool:
    return check.limit == "task" or (check.limit == "library" and kind.library != DEFAULT_LIBRARY)


def _untested_kind(row: Row) -> Kind | None:
    kind, estimate = row.kind, row.estimate
    if kind is None or kind.runs == "generates" or estimate is None or estimate.other_library_pass or row.merged:
        return None
    objections = [check for check in estimate.checks if check.state == "no"]
    is_open = objections or estimate.verdict == "unknown"
    return kind if is_open and all(_is_about_kind(check, kind) for check in objections) else None


def _pass_with_torchvision(row: Row) -> Run | None:
    """Many image processors need torchvision, and only a pass shows a way to install it that suits the stack."""
    catalog = row.estimator.catalog

    def find() -> list[Run]:
        runs = (run for model, run in catalog.runs_on(row.stack) if run.passed and model.task != DEFAULT_TASK)
        return list(islice(filter(installs_torchvision, runs), 1))

    return next(iter(catalog.remember(("torchvision", row.stack), find)), None)
