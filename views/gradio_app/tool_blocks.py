"""A Gradio app whose tools can gain optional arguments without breaking their callers."""

import inspect
from typing import Any

import gradio as gr
from gradio.block_function import BlockFunction


class ToolBlocks(gr.Blocks):
    async def preprocess_data(self, block_fn: BlockFunction, inputs: list[Any], *args: Any, **kwargs: Any) -> Any:
        """A plain HTTP call gives its arguments as a list, which Gradio refuses unless it has them all."""
        left_out = list(inspect.signature(block_fn.fn).parameters.values())[len(inputs) :] if block_fn.fn else []
        defaults = [parameter.default for parameter in left_out if parameter.default is not parameter.empty]
        return await super().preprocess_data(block_fn, [*inputs, *defaults], *args, **kwargs)
