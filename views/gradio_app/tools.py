"""The tools for MCP and gradio_client. Their docstrings are what an assistant reads.

Each returns JSON text: Gradio would hand a dict to an MCP client as Python's repr.
"""

import inspect
import json
from collections.abc import Awaitable, Callable
from functools import wraps
from inspect import Parameter
from typing import Any, ParamSpec

from mcp.server.lowlevel.server import request_ctx

from trainium_support.domain.browse.query import FILTERS, PARAMETERS, Query, bounded
from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.errors import BadInput, Refusal
from trainium_support.domain.outcomes import Question, steps
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Lookup
from trainium_support.service.loading import State
from trainium_support.service.schemas import models as schemas

from ..json_api import answers, posts
from ..json_api.parameters import CheckParams, FleetParams
from ..server.waiting import answer_for

P = ParamSpec("P")
_NARROWING = ("task", *FILTERS, *Workload._fields, "sort")
_KINDS = {"gated": str | bool, "chat": str | bool, "context": str | int, "batch": str | int}
"""What a caller may give in place of text."""


class _ToolError(Exception):
    """The MCP server sends an exception's text as the tool's result, marked as an error."""


def tools(lookup: Lookup) -> list[Callable[..., Awaitable[str]]]:
    @_with_filters
    async def search_models(
        state: State, query: str, view: str = "all", stack: str = "", limit: int = 10, *filters: object
    ) -> str:
        """Find Hugging Face models by part of a name, with their results on AWS Trainium. Only the status PASS means that a model passed the test with no doubt about its output; estimate_verdict is an estimate, not a test result. With context or batch, instance is an estimate from memory alone, and unknown_fit counts the models that the instance filter left out because their need is not known. If source is "sample", every result is invented.

        Args:
            query: Words of the model's name, its id or its URL. Empty lists the view.
            view: all, selected (models that were tested), trending or downloads.
            stack: The versions to use, as an id from list_stacks. Empty means the newest.
            limit: How many rows to return, at most 1000.
        """  # noqa: E501 - Gradio takes the description from the first line
        params = {"q": query, "view": view, "stack": stack, "limit": limit}
        return await answers.page_of(state, Query.parse(params | dict(zip(_NARROWING, filters, strict=False))))

    async def look_up_model(
        state: State,
        model: str,
        stack: str = "",
        include_script: bool = False,
        context: str | int = "",
        batch: str | int = "",
    ) -> str:
        """Say whether one Hugging Face model runs on AWS Trainium, with the instance and the commands to run it. A model that was not tested gets an estimate, which must never be reported as a test result.

        Args:
            model: The model's id (owner/name) or URL.
            stack: The versions to use, as an id from list_stacks. Empty means the newest.
            include_script: Also return the text of run.py (about 12 kB): as run_py if it was tested, as adapted_run_py if not.
            context: Tokens in a prompt with its reply, such as 32k. With this or batch, the instance and commands are estimated for that workload.
            batch: How many prompts are run at once.
        """  # noqa: E501
        outcome = await answer_for(lookup, state, Question(model, _choice(stack), Workload.parse(context, batch)))
        detail = schemas.ModelDetail.of(state, outcome).model_dump(mode="json")
        if include_script:
            detail |= {"run_py": None, "adapted_run_py": None}
            if way := outcome.here:
                detail["run_py" if outcome.row.run and way.kind == "recorded" else "adapted_run_py"] = steps.script_of(
                    way
                )
        return json.dumps(detail)

    async def compare_stacks(state: State, from_stack: str = "", to_stack: str = "") -> str:
        """List the models that broke, or were fixed, added or dropped, between two sets of Trainium software versions.

        Args:
            from_stack: The earlier versions, written like to_stack. Empty means the set before to_stack.
            to_stack: An id from list_stacks, a compiler version or a Neuron SDK number. Empty means the newest.
        """
        return await answers.changes_between(state, from_stack, to_stack, StackChoice())

    async def list_stacks(state: State) -> str:
        """List the tested sets of versions, newest first. Each is a Trainium chip, a compiler (neuronx-cc), a library and its version. Other tools take its id as `stack`."""  # noqa: E501
        return schemas.StackList.of(state).model_dump_json()

    async def explain_error(state: State, log: str, stack: str = "") -> str:
        """Name the cause of a failed run on AWS Trainium from its log, say what to do next, and list the models that failed the same way in the tests. If source is "sample", that list is invented.

        Args:
            log: The error, a compiler code such as NCC_EOOM001, or the log. Of a long log, send the last few hundred lines.
            stack: The versions to use, as an id from list_stacks. Empty means the newest.
        """  # noqa: E501
        return (await posts.explain_log(state, _bytes(log, "log"), _choice(stack))).model_dump_json()

    async def check_models(
        state: State, models: str, stack: str = "", context: str | int = "", batch: str | int = ""
    ) -> str:
        """Check a list of Hugging Face models against the test results for one set of Trainium software versions. all_pass is true only if every model passed the test; an estimate or a pass in doubt never counts. If source is "sample", every result is invented.

        Args:
            models: Model ids or URLs, one a line, or the text of a CSV, JSON or YAML list.
            stack: The versions to use, as an id from list_stacks or match_environment. Empty means the newest.
            context: Tokens in a prompt with its reply, such as 32k. With this or batch, each model gets a plan as from plan_memory, and all_fit says whether all are estimated to fit.
            batch: How many prompts are run at once.
        """  # noqa: E501
        params = CheckParams(**_texts(stack=stack, context=context, batch=batch))
        report = await posts.begin_list(lookup, state, _bytes(models, "models"), params)
        return json.dumps(await posts.check_list(lookup, report))

    async def match_environment(state: State, packages: str) -> str:
        """Find the tested Trainium software versions nearest to someone's installed packages, and what differs.

        Args:
            packages: The output of pip list, pip freeze, pip show or conda list.
        """
        return (await posts.match_packages(state, _bytes(packages, "packages"))).model_dump_json()

    async def plan_memory(
        state: State, model: str, context: str | int = "", batch: str | int = "", stack: str = ""
    ) -> str:
        """Estimate whether a Hugging Face model fits in AWS Trainium's memory at a context length and batch, on how many cores, and on which instance. A test used only one short prompt, so ask this before naming an instance for more. It is never a test result; at_least marks a lower bound, and unknown does not mean no. If pending is true, ask again.

        Args:
            model: The model's id (owner/name) or URL.
            context: Tokens in a prompt with its reply, such as 32768 or 32k. Empty means 1024.
            batch: How many prompts are run at once. Empty means 1.
            stack: The versions to use, as an id from list_stacks. Empty means the newest.
        """  # noqa: E501
        plan = await answers.plan_for(lookup, state, Question(model, _choice(stack), Workload.parse(context, batch)))
        return plan.model_dump_json()

    async def plan_fleet(
        state: State,
        models: str,
        stack: str = "",
        context: str | int = "",
        batch: str | int = "",
        instance: str = "",
        price: str = "",
    ) -> str:
        """Plan which AWS Trainium instances to rent for a list of Hugging Face models, each with its own context, batch and replicas. It is an estimate from memory alone, and says nothing about load. A row with a blocker is not in the count.

        Args:
            models: The text of a CSV, JSON or YAML list with the columns model, context, batch and replicas, or model ids, one a line.
            stack: The versions to use, as an id from list_stacks. Empty means the newest.
            context: Tokens in a prompt with its reply, such as 32k, for the rows that give none.
            batch: How many prompts are run at once, for the rows that give none.
            instance: Rent only this instance type, such as trn2.48xlarge.
            price: What instance types cost for an hour, as NAME=AMOUNT with commas between.
        """  # noqa: E501
        texts = _texts(stack=stack, context=context, batch=batch, instance=instance, price=price)
        prices = list(filter(str.strip, texts.pop("price").split(",", 49)))
        params = FleetParams(**texts, price=prices)
        return await posts.plan_fleet(lookup, state, _bytes(models, "models"), params)

    offered = search_models, look_up_model, compare_stacks, list_stacks, explain_error, check_models, match_environment
    return [_served(lookup, tool) for tool in (*offered, plan_memory, plan_fleet)]


def _served(lookup: Lookup, tool: Callable[..., Awaitable[str]]) -> Callable[..., Awaitable[str]]:
    """Gives a tool the state as its first argument, which callers do not see, and turns its refusals into JSON."""

    @wraps(tool)
    async def served(*args: object, **kwargs: object) -> str:
        state = lookup.store.state
        try:
            return await tool(state, *args, **kwargs)
        except Refusal as refusal:
            text = json.dumps({"source": state.source, "detail": str(refusal)})
        if request_ctx.get(None):  # set only during a call through MCP
            raise _ToolError(text)
        return text

    signature = inspect.signature(tool)
    vars(served)["__signature__"] = signature.replace(parameters=list(signature.parameters.values())[1:])
    return served


def _texts(**arguments: object) -> dict[str, Any]:
    return {name: bounded(name, value) for name, value in arguments.items()}


def _bytes(text: object, name: str) -> bytes:
    """Gradio does not check an argument's type."""
    if not isinstance(text, str):
        raise BadInput(f"{name} must be text.")
    return text.encode(errors="replace")


def _with_filters(tool: Callable[P, Awaitable[str]]) -> Callable[P, Awaitable[str]]:
    """Names and describes a tool's `*filters`, which Gradio passes by position."""
    signature = inspect.signature(tool)
    *own, _ = signature.parameters.values()
    kinds = {name: _KINDS.get(name, str) for name in _NARROWING}
    added = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default="", annotation=kinds[name]) for name in kinds]
    vars(tool)["__signature__"] = signature.replace(parameters=[*own, *added])
    tool.__annotations__ |= kinds
    lines = (f"    {name}: {PARAMETERS[name].metadata['description']}" for name in _NARROWING)
    tool.__doc__ = "\n".join([inspect.getdoc(tool) or "", *lines])
    return tool


def _choice(stack: str) -> StackChoice:
    return StackChoice(stack=bounded("stack", stack))
