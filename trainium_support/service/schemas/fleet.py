"""A fleet: a list of questions, and the instances that hold their answers. Every way in gives this."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import Field

from trainium_support.domain import limits
from trainium_support.domain.dataset import Stack, StackChoice, Stacks
from trainium_support.domain.dataset.results import PASS, UNTESTED
from trainium_support.domain.dataset.speed import Speed, speed_of
from trainium_support.domain.dataset.stacks import StackId
from trainium_support.domain.errors import BadInput, TooLarge, unknown_value
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.hardware import Instance
from trainium_support.domain.estimates.packing import Rented, pack
from trainium_support.domain.estimates.plan import NEVER_TESTED, never_tested_on
from trainium_support.domain.estimates.planner import Deploy
from trainium_support.domain.outcomes import placing
from trainium_support.domain.readers.model_list.report import Entry
from trainium_support.domain.values import Value
from trainium_support.domain.words import join_words, lowered, plural, shorten, some
from trainium_support.domain.workload import SHORT_PROMPT
from trainium_support.service.answers import Checklist
from trainium_support.service.answers.list_report import NOT_FOUND, UNREADABLE, Checked
from trainium_support.service.schemas.models import Sourced

INVENTED = "This is the sample, in which every result is invented."
_ESTIMATE = "This is an estimate from memory alone, and says nothing about how much load it can take."
_TWO_CHIPS = (
    "A replica of 8 cores needs two chips, but AWS lists only groups of 1, 4, 8 and 16 chips as supported. "
    "It is safer to leave the two chips beside it idle"
)
_SPLIT = "A row runs as more replicas (copies of the model) than you asked for where sharing its batch saves cores."


@dataclass(frozen=True)
class Terms:
    """What may be rented, and at what price."""

    stack: Stack
    chip: str | None
    """Set for one that has no results."""
    allowed: list[Instance]
    prices: dict[str, float]

    @classmethod
    def parse(cls, stacks: Stacks, choice: StackChoice, instance: str = "", prices: Iterable[str] = ()) -> Self:
        only = _instance(instance) if instance.strip() else None
        choice = replace(choice, target=choice.target or (only.target if only and not choice.stack else ""))
        choice, chip = hardware.untested_chip(stacks, choice)
        stack = stacks.choose(choice)
        allowed = [each for each in hardware.instances_of(chip or stack.target) if only in (None, each)]
        if not allowed:
            which = f"A {only.name} has no" if only else "No instance is known to have"
            raise BadInput(f"{which} {chip or stack.target} chips, which are the ones that you asked about.")
        known: dict[str, float] = {}
        for name, amount in map(_price, prices):
            if known.setdefault(name, amount) != amount:
                raise BadInput(f"A {name} was given two prices. Give it one.")
        return cls(stack, chip, allowed, known)


def _instance(text: str) -> Instance:
    name = text.strip().lower()
    if name not in hardware.BY_NAME:
        raise unknown_value("instance", shorten(text, 40), hardware.BY_NAME)
    return hardware.BY_NAME[name]


def _price(text: str) -> tuple[str, float]:
    name, _, amount = text.partition("=")
    try:
        price = float(amount)
    except ValueError:
        price = math.nan
    if not 0 <= price < 1e9:
        raise BadInput(
            f"Give a price as an instance type and its cost for an hour, NAME=AMOUNT, not “{shorten(text, 60)}”."
        )
    return _instance(name).name, price


class Service(Value):
    """One row of the list."""

    model_id: str
    context: int
    batch: int = Field(description="For each of the `replicas` that were asked for.")
    replicas: int
    status: str = Field(description="A test result in capitals, or else an estimate, as in `models`.")
    evidence: str | None = Field(default=None, description="What says that it runs.")
    speed: Speed | None = None
    deploy: Deploy | None = Field(default=None, description="Its `replicas` are the total. Null if it is not placed.")
    blocker: str | None = Field(default=None, description="Why it is not placed, and what to do.")

    @classmethod
    def of(cls, checked: Checked, terms: Terms) -> Self:
        asked: dict[str, Any] = {
            "model_id": checked.model_id,
            **checked.workload._asdict(),
            "replicas": checked.replicas,
        }
        outcome, most = checked.outcome, max(instance.cores for instance in terms.allowed)
        if outcome is None:
            fault = (checked.fault or "").removesuffix(checked.hint).rstrip()
            return cls(**asked, status=UNREADABLE if checked.unreadable else NOT_FOUND, blocker=fault)
        if terms.chip:
            outcome = replace(outcome, row=replace(outcome.row, chip=terms.chip))
        row, way = outcome.row, placing.place(outcome, most)
        asked["status"] = UNTESTED if terms.chip else (row.merged if row.merged and row.estimate else row).status.name
        if not isinstance(way, Deploy):
            return cls(**asked, blocker=placing.why_not(outcome, way, most))
        holder = next(instance.name for instance in terms.allowed if instance.cores >= way.cores)
        deploy = way.model_copy(update={"replicas": way.replicas * checked.replicas, "instance": holder})
        speed = None if terms.chip else speed_of(row.run)
        return cls(**asked, evidence=placing.evidence(outcome, way), speed=speed, deploy=deploy)

    @property
    def cells(self) -> list[str]:
        """Under `HEADINGS`."""
        context = f"{self.context // 1024}k" if self.context % 1024 == 0 else f"{self.context:,}"
        parts = [f"{context} tokens"] if self.context != SHORT_PROMPT.context else []
        parts += [f"batch {self.batch:,}"] if self.batch > 1 else []
        parts += [f"{self.replicas:,} replicas"] if self.replicas > 1 else []
        asked = ", ".join(parts) or "One short input"
        if (way := self.deploy) is None:
            return [self.model_id, asked, "Not placed", "", self.blocker or ""]
        how = f"{way.replicas:,} × {plural(way.cores, 'core')}, batch {way.batch:,}"
        return [self.model_id, asked, how, f"{way.all_cores:,}", self.evidence or ""]


HEADINGS = ["Model", "Asked for", "Run as", "Cores", "Evidence"]


class Fleet(Sourced):
    """An estimate, never a test result."""

    stack: StackId
    headline: str
    all_placed: bool = Field(description="Every row is placed, and nothing in the list was unreadable.")
    models: list[Service]
    instances: list[Rented]
    cores_used: int
    cores_rented: int
    per_hour: float | None = Field(description="At your prices. Null unless each type that is rented has one.")
    unreadable: list[Entry] = Field(description="What may have been meant as a model, and was not planned.")
    notes: list[str] = Field(description="Show these with the figures.")

    @classmethod
    def of(cls, report: Checklist, terms: Terms) -> Self:
        services = [Service.of(checked, terms) for checked in report.models]
        ways = [(service.model_id, service.deploy) for service in services if service.deploy]
        if (count := sum(way.replicas for _, way in ways)) > limits.FLEET_REPLICAS:
            raise TooLarge(
                f"This fleet needs {count:,} replicas; the limit is {limits.FLEET_REPLICAS:,}. Plan it in parts."
            )
        rented = pack([(name, way.cores) for name, way in ways for _ in range(way.replicas)], terms.allowed)
        used, cores = sum(way.all_cores for _, way in ways), sum(instance.cores for instance in rented)
        types = Counter(instance.instance for instance in rented)
        unpriced = [name for name in types if name not in terms.prices]
        cost = round(sum(terms.prices[name] * types[name] for name in types), 6) if types and not unpriced else None
        left_out = len(services) - len(ways) + len(report.wanted.unread)
        stack = terms.stack._replace(target=terms.chip or terms.stack.target)
        notes = [f"{_ESTIMATE} It is for {report.state.require().catalog.stacks.label(stack)}."]
        if report.state.is_invented:
            notes.insert(0, INVENTED)
        if terms.chip:
            notes.append(never_tested_on(stack))
        if terms.prices and unpriced:
            notes.append(f"There is no cost, because you gave no price for a {join_words(unpriced, 'or')}.")
        if any(service.deploy and service.deploy.batch < service.batch for service in services):
            notes.append(_SPLIT)
        if more := sum(way.all_cores for _, way in ways if hardware.chips_for(way.cores) == 2):
            lack = f"which takes {more - (cores - used):,} more cores than this plan rents"
            notes.append(f"{_TWO_CHIPS}, {'and this plan has room for that' if more <= cores - used else lack}.")
        if any(way.cores > hardware.DEGREES[-1] for _, way in ways):
            notes.append(NEVER_TESTED)
        notes += [each.caveat for each in terms.allowed if each.caveat and each.name in types]
        untried = list(dict.fromkeys(each.model_id for each in services if each.deploy and each.status != PASS))
        notes += _next_steps(services, untried, terms)
        return cls(
            source=report.state.source,
            stack=stack,
            headline=_headline(types, used, cores, cost, left_out, len(untried)),
            all_placed=not left_out,
            models=services,
            instances=rented,
            cores_used=used,
            cores_rented=cores,
            per_hour=cost,
            unreadable=list(report.wanted.unread),
            notes=notes,
        )


def _next_steps(services: list[Service], untried: list[str], terms: Terms) -> list[str]:
    steps = []
    if unplaced := list(dict.fromkeys(service.model_id for service in services if not service.deploy)):
        steps.append(f"Take the step that the table gives for {some(unplaced, 3)}, and plan again.")
    if untried:
        steps.append(f"Rehearse {some(untried, 3)} on your own machine, which needs no Trainium.")
    steps.append(
        f"`trainium-support script MODEL --stack {terms.stack.id}` gives a row's commands. "
        "Add its `--context` and `--batch`, and any `--sample`, `--data` or `--runs` that you gave here."
    )
    if terms.chip:
        steps.append(f"They are for {terms.stack.target}, so rent the instance and use the cores of this plan instead.")
    return [f"Next: {lowered(' '.join(steps))}"]


def _headline(types: Counter[str], used: int, rented: int, cost: float | None, left_out: int, untried: int) -> str:
    if not types:
        return "There is nothing to rent yet, because no row could be placed."
    whose = "its" if types.total() == 1 else "their"
    start = f"Do not rent yet: {plural(left_out, 'row')} could not be placed. The others need" if left_out else "Rent"
    text = f"{start} {join_words([f'{count:,} × {name}' for name, count in types.items()])}: "
    text += f"{used:,} of {whose} {rented:,} cores {'is' if used == 1 else 'are'} used."
    if cost is not None:
        text += f" At your {'price' if len(types) == 1 else 'prices'} that is {cost:,.2f} an hour."
    if untried and not left_out:
        text += f" But first rehearse {plural(untried, 'unproven model')} on your own machine."
    return text
