"""What the frame and a kind of model know of each other."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol


class Job(NamedTuple):
    """What to run, and where."""

    folder: Path
    hub_id: str
    device: str  # "cpu" or "neuron"
    cores: int
    context: int
    batch: int
    new_tokens: int
    prompt: str | None
    input: str | None
    output: str | None
    prompt_name: str | None = None
    backend: Callable[..., Any] | None = None  # for torch.compile; the CPU's copy, for comparing, has none

    @property
    def has_inputs(self) -> bool:
        return self.prompt is not None or self.input is not None

    def compiled(self, function: Any) -> Any:
        import torch

        if not self.backend:
            return function
        return torch.compile(function, backend=self.backend, fullgraph=False, dynamic=False)

    def clock(self) -> float:
        """The time, once the device has finished all that it was given."""
        import torch

        if on_chip(self.device):
            torch.neuron.synchronize()
        return time.perf_counter()


class Batch(NamedTuple):
    items: list[Any]  # the inputs as they were given
    inputs: Any  # as the model takes them, on the host, and filled up with repeats


class Output(NamedTuple):
    """The counts are of the whole batch, with its repeats and without padding."""

    value: Any  # on the host
    input_tokens: int | None = None
    output_tokens: int | None = None  # without them, the speed is in items a second
    first_token_at: float | None = None  # by the job's clock
    context: int | None = None  # the one that was used, where the model's own limit can lower it
    item: str | None = None  # what else the speed depends on, such as a picture's size


class Match(NamedTuple):
    """How an output compares with the CPU's: the same, the same but for rounding, different, or not compared."""

    mark: Literal["Y", "~", "N", "?"]
    why: str = ""


class Runner(Protocol):
    """A kind of model. Its methods raise an error that says what is wrong, and the run then fails."""

    def __init__(self, job: Job, *parts: Any) -> None:
        """Loads no weights yet, so that a bad input is refused at once. `parts` are the script's PARTS."""

    @property
    def flags(self) -> tuple[str, ...]:
        """A class attribute: those of `arguments` that it can use."""

    def read(self) -> list[Batch]:
        """The user's inputs, whole, or else its own. Each new shape is compiled again."""

    def load(self) -> None:
        """Puts the model on the job's device, compiled as the job says."""

    def run(self, batch: Batch) -> Output:
        """Is timed, and called again after a warm-up. It leaves the batch as it is, and judges nothing."""

    def show(self, batch: Batch, output: Output) -> list[str]:
        """A line for each item, for a person to judge. The first also follows "OK on 1 Trainium core: "."""

    def compare(self, batch: Batch, output: Output) -> Match:
        """Is called on a copy that was loaded on the CPU, with the output from the device."""


def simulated(device: str) -> bool:
    """Whether torch-neuronx only compiles. That needs no chip, and the model's output is a placeholder."""
    return device != "cpu" and os.environ.get("TORCH_NEURONX_COMPILE_ONLY", "0").lower() in ("1", "true", "yes")


def on_chip(device: str) -> bool:
    return device != "cpu" and not simulated(device)


def moved(value: Any, device: str) -> Any:
    """With each tensor in it on that device."""
    import torch

    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), value)
