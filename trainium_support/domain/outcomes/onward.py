"""The one thing to do after an answer. The terminal adds a command to it, and the page a link."""

import math
from typing import Literal, NamedTuple

from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import Stack
from trainium_support.domain.estimates import hardware
from trainium_support.domain.outcomes.outcome import Outcome
from trainium_support.domain.workload import Workload

Action = Literal["wait", "run", "add_cores", "repeat", "ask_less", "measure", "look_up", "serve", "follow", "replace"]


class Next(NamedTuple):
    """An action, and the question that it leads to."""

    action: Action
    model: str
    stack: Stack
    workload: Workload

    @property
    def filters(self) -> dict[str, str]:
        """For `replace`: the parameters of the table of models that passed and fit, largest first."""
        instances = hardware.instances_of(self.stack.target)
        return {"status": "PASS", "sort": "-parameters"} | ({"instance": instances[-1].name} if instances else {})


def next_after(outcome: Outcome) -> Next:
    row, way = outcome.row, outcome.way
    asked = Next("replace", row.model.id, row.stack, row.workload)
    leads = [lead for lead in outcome.leads if lead.model_id and lead.stack]
    # Its own better versions come first. Of those about its original, the last has the versions that passed.
    lead = next((lead for lead in leads if lead.model_id == row.model.id), leads[-1] if leads else None)
    if outcome.hub_problem:
        return asked._replace(action="wait")
    if lead and lead.stack and outcome.trust == "none" and _passed_on_other_chip(row, lead.model_id, lead.stack):
        return asked._replace(action="run", stack=lead.stack)
    if way and not (way.row.run and way.row.run.failed):
        return asked._replace(action="run", stack=way.run.stack if way.kind == "recorded" else way.row.stack)
    if way and row.run and row.run.own and (way.cores or 0) > (row.run.cores or math.inf):
        return asked._replace(action="add_cores")
    if outcome.has_own_script:
        return asked._replace(action="repeat")
    if outcome.pending:
        return asked._replace(action="wait")
    if _is_broken(row):
        return asked._replace(action="follow")
    less = None if row.outlook and row.outlook.check("size").state == "no" else _smaller_workload(outcome)
    if less:
        return asked._replace(action="ask_less", workload=less)
    if outcome.serving and outcome.serving.validated and not outcome.trial:
        return asked._replace(action="serve")
    if _is_too_large(row) and not (lead and lead.model_id == row.model.id):
        return asked
    if outcome.trial:
        return asked._replace(action="measure")
    if lead and lead.model_id and lead.stack:
        return asked._replace(action="look_up", model=lead.model_id, stack=lead.stack)
    return asked._replace(action="follow") if row.outlook and row.outlook.advice else asked


def _is_broken(row: Row) -> bool:
    """Its own files, or its base's."""
    folders = filter(None, [row.folder, (row.merged or row).folder])
    is_damaged = any(folder.is_damaged and not folder.weightless for folder in folders)
    return is_damaged or bool(row.sized_by == "plan" and row.plan.fault)


def _passed_on_other_chip(row: Row, model_id: str | None, stack: Stack) -> bool:
    return model_id == row.model.id and stack.target != row.stack.target and row.model.run_on(stack) is not None


def _smaller_workload(outcome: Outcome) -> Workload | None:
    """A replica's share of the batch, else the longest context that fits, else what is known to run."""
    row, asked = outcome.row, outcome.row.workload
    if outcome.blocker and outcome.blocker.cause == "fit" and not row.failure:
        if row.plan.deploy:
            return asked._replace(batch=row.plan.deploy.batch)
        if outcome.trial:
            return None
        if longest := max(option.longest_context or 0 for option in row.plan.options):
            return asked._replace(context=longest)
        return asked._replace(batch=1) if row.uses_one_core and asked.batch > 1 else None
    passed = row.smaller_pass or (row.run if row.run and row.run.passed else None)
    return passed.workload if passed and passed.workload != asked else None


def _is_too_large(row: Row) -> bool:
    """To run as asked, with these versions."""
    if row.sized_by == "plan" and not row.plan.is_too_long and all(each.fits == "no" for each in row.plan.options):
        return True
    return bool(row.outlook and "no" in (row.outlook.check("size").state, row.outlook.check("sharding").state))
