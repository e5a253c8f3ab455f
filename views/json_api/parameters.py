"""The API's parameters, from the fields of Query."""

from collections.abc import Collection, Iterable
from typing import Any, get_origin

from fastapi import Request
from pydantic import Field, create_model
from rapidfuzz import fuzz

from trainium_support.domain import limits
from trainium_support.domain.browse.query import PAGE_SIZE, PARAMETERS, STACK_PARAMETERS, VIEW_PARAMETERS, Query
from trainium_support.domain.errors import BadInput
from trainium_support.domain.outcomes import Question
from trainium_support.domain.words import join_words, shorten
from trainium_support.domain.workload import Workload


def _declared(names: Iterable[str]) -> dict[str, Any]:
    fields = (PARAMETERS[name] for name in names)
    return {f.name: (str, Field(f.default, description=f.metadata["description"])) for f in fields}


_WITHIN = 75


class StackParams(create_model("Versions", **_declared(STACK_PARAMETERS))):  # type: ignore[misc]
    def query(self) -> Query:
        return Query.parse(self.model_dump())


class ViewParams(create_model("View", **_declared(VIEW_PARAMETERS)), StackParams):  # type: ignore[misc]
    pass


class PageParams(ViewParams):
    offset: int = Field(0, ge=0, description="How many rows to skip.")
    limit: int = Field(PAGE_SIZE, ge=0, le=limits.PAGE_ROWS, description="How many rows to give.")


class WorkloadParams(create_model("Workload", **_declared(Workload._fields)), StackParams):  # type: ignore[misc]
    def workload(self) -> Workload:
        return Workload.parse(self.context, self.batch)

    @property
    def names_workload(self) -> bool:
        return bool(self.context.strip() or self.batch.strip())


class CheckParams(WorkloadParams):
    column: list[str] = Field([], max_length=50, description="Read only this column or key. It can be repeated.")


class FleetParams(CheckParams):
    instance: str = Field("", description="Rent only this instance type.")
    price: list[str] = Field(
        [], max_length=50, description="An instance type's cost for an hour, as `NAME=AMOUNT`. It can be repeated."
    )


class ModelParams(StackParams):
    model: str = Field(description="A model id or URL.")


class PlanParams(WorkloadParams, ModelParams):
    def question(self) -> Question:
        return Question(self.model, self.query().versions, self.workload())


class RankedModelParams(PlanParams):
    view: str = Field("selected", description="With `trending` or `downloads`, `rank` is its place in that list.")
    task: str = Field("", description="The Hub task of that list.")


class ScriptParams(PlanParams):
    adapted: bool = Field(False, description="Give the script that `estimate.adapted_recipe` describes.")
    starter: bool = Field(False, description="Give our own general script, which has never been run on Trainium.")
    measure: bool = Field(
        False, description="The starter script, even if no core count is known to fit. Its dry run can measure one."
    )


class CompareParams(StackParams):
    source: str = Field(
        "", alias="from", description="The earlier versions, written like `to`. By default the set before `to`."
    )
    to: str = Field(
        "", description="An `id` from `stacks`, a compiler version or an SDK number. By default the chosen versions."
    )


async def refuse_unused(request: Request) -> None:
    """An answer that passed over a parameter would be the answer to another question."""
    models = (field.field_info.annotation for field in request.scope["route"].dependant.query_params)
    taken = {field.alias or name: field for model in models for name, field in model.model_fields.items()}
    for name in request.query_params:
        if name not in taken:
            raise unused_parameter(name, taken)
        if len(set(request.query_params.getlist(name))) > 1 and get_origin(taken[name].annotation) is not list:
            raise BadInput(f"The parameter “{name}” was given twice, with different values. Give it once.")


def unused_parameter(name: str, taken: Collection[str]) -> BadInput:
    refusal = f"The parameter “{shorten(name, 60)}” is not used here."
    if not taken:
        return BadInput(f"{refusal} Ask without parameters.")
    typed = name.lower()

    def nearness(other: str) -> float:
        """Only a slip outranks a name within the other: q is for query, and context for max_context."""
        is_within = typed.startswith(other) or typed.endswith(f"_{other}") or typed in other
        return max(fuzz.ratio(typed, other), _WITHIN if is_within else 0)

    return BadInput(f"{refusal} Did you mean {max(taken, key=nearness)}? You can give {join_words(list(taken))}.")
