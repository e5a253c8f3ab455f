"""The tools for MCP and gradio_client. Their docstrings are what an assistant reads.

Each returns JSON text: Gradio would hand a dict to an MCP client as Python's repr.
"""

import json
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import ParamSpec

from anyio import to_thread

from domain.errors import Refusal
from domain.stacks import StackChoice
from filters import Query, select
from service import reports
from service.lookup import Lookup
from views import schemas
from views.waiting import answer_for

P = ParamSpec("P")


def tools(lookup: Lookup) -> list[Callable[..., Awaitable[str]]]:
    store = lookup.store

    def refusals_as_json(tool: Callable[P, Awaitable[str]]) -> Callable[P, Awaitable[str]]:
        @wraps(tool)
        async def guarded(*args: P.args, **kwargs: P.kwargs) -> str:
            try:
                return await tool(*args, **kwargs)
            except Refusal as refusal:
                return json.dumps({"source": store.state.source, "detail": str(refusal)})

        return guarded

    async def search_models(query: str, view: str = "all", stack: str = "", limit: int = 10) -> str:
        """Find Hugging Face models by part of a name, with their results on AWS Trainium. Only the result PASS is a recorded pass; estimate_verdict is a guess. If source is "sample", every result is invented.

        Args:
            query: Words of the model's name, its id or its URL. Empty lists the view.
            view: all, selected (models that were run), trending or downloads.
            stack: A stack id from list_stacks. Empty means the newest.
            limit: How many rows to return, at most 1000.
        """  # noqa: E501 - Gradio takes the description from the first line
        state = store.state
        params = {"q": query, "view": view, "limit": limit} | vars(_choice(lookup, stack))
        return schemas.ModelPage.of(state, select(state.require(), Query.parse(params))).model_dump_json()

    async def look_up_model(model: str, stack: str = "", include_script: bool = False) -> str:
        """Say whether one Hugging Face model runs on AWS Trainium, with the instance and the commands to run it. A model that was not run gets an estimate, which must never be reported as a test result.

        Args:
            model: The model's id (owner/name) or URL.
            stack: A stack id from list_stacks. Empty means the newest.
            include_script: Also return the text of run.py (about 12 kB): as run_py if recorded, as adapted_run_py if untested.
        """  # noqa: E501
        answer = await answer_for(lookup, model, _choice(lookup, stack))
        detail = schemas.ModelDetail.of(answer).model_dump(mode="json")
        if include_script:
            detail["run_py"] = answer.recipe and answer.recipe.script
            detail["adapted_run_py"] = answer.adapted and answer.adapted.script
        return json.dumps(detail)

    async def compare_stacks(from_stack: str = "", to_stack: str = "") -> str:
        """List the models that broke, were fixed, added or dropped between two Trainium software stacks.

        Args:
            from_stack: A stack id from list_stacks. Empty means the one before to_stack.
            to_stack: A stack id from list_stacks. Empty means the newest.
        """
        state = store.state
        catalog = state.require().catalog
        pair = reports.stacks_to_compare(catalog, from_stack, to_stack, StackChoice())
        comparison = await to_thread.run_sync(reports.comparison, catalog, *pair)
        return schemas.StackChanges.of(state, comparison).model_dump_json()

    async def list_stacks() -> str:
        """List the tested combinations of Trainium chip, neuronx-cc compiler and library version, newest first."""
        return schemas.StackList.of(store.state).model_dump_json()

    return [
        refusals_as_json(search_models),
        refusals_as_json(look_up_model),
        refusals_as_json(compare_stacks),
        refusals_as_json(list_stacks),
    ]


def _choice(lookup: Lookup, stack: str) -> StackChoice:
    return StackChoice(*reports.stack_or_choice(lookup.store.state.require().catalog, stack, StackChoice()))
