"""Running a kind of model in one core's process: the warm-up, the timing and the comparison with a CPU."""

import os
import re
import statistics
from collections.abc import Callable
from typing import Any

from trainium_support.domain.recipes.scripts.fingerprint import weight_files
from trainium_support.domain.recipes.scripts.interface import Batch, Job, Match, Output, Runner

GRAPHS: list[None] = []  # one entry for each graph that was compiled


def counting_backend(device: str) -> Callable[..., Any]:
    """A backend for torch.compile that counts its graphs. On a CPU it runs them as they are."""
    import torch._dynamo

    torch._dynamo.config.fail_on_recompile_limit_hit = True  # or the model would go on uncompiled, and slowly

    def counted(graph: Any, inputs: Any) -> Any:
        GRAPHS.append(None)
        return graph.forward if device == "cpu" else torch._dynamo.lookup_backend(device)(graph, inputs)

    return counted


def timed_runs(runner: Runner, batches: list[Batch], job: Job) -> tuple[list[Output], dict[str, Any]]:
    """Each batch's output, and the figures. The first run is a warm-up, and so is any other that compiles."""
    import torch

    outputs: list[Output] = []
    seconds, waits = 0.0, []
    try:
        runner.run(batches[0])
        while len(outputs) < len(batches):
            graphs, started = len(GRAPHS), job.clock()
            output = runner.run(batches[len(outputs)])
            if len(GRAPHS) == graphs:
                seconds += job.clock() - started
                outputs.append(output)
                if output.first_token_at:
                    waits.append(output.first_token_at - started)
    except torch._dynamo.exc.FailOnRecompileLimitHit as error:
        raise RuntimeError(
            f"The model was compiled again and again, up to Dynamo's recompile limit ({len(GRAPHS)} graphs in all), "
            "and would now run uncompiled. A shape or a Python value changes between calls; the warning above names it."
        ) from error
    taken = sum(output.input_tokens or 0 for output in outputs)
    made = sum(output.output_tokens or 0 for output in outputs)
    figures: dict[str, Any] = {"graphs": len(GRAPHS), "input_tokens": taken or None, "output_tokens": made or None}
    if outputs[0].context:
        figures["context"] = outputs[0].context
    if outputs[0].item:
        figures["item"] = outputs[0].item
    times = {"tokens_per_s": made / seconds} if made else {"items_per_s": len(batches) * job.batch / seconds}
    if waits:
        times["first_token_s"] = statistics.median(waits)
    return outputs, figures | {name: float(f"{value:.4g}") for name, value in times.items()}


def ask_chip(question: Callable[[], Any]) -> Any:
    """None if torch-neuronx, which is in beta, cannot say. That is no fault of the model's."""
    try:
        return question()
    except Exception as error:
        print(f"torch-neuronx could not give one of its figures ({type(error).__name__}: {error}).")
        return None


def chip_name() -> str:
    from torch_neuronx.utils import get_platform_target

    return re.sub(r"^(trn\d+).*", r"\1", get_platform_target().lower())


def chip_figures() -> dict[str, Any]:
    import torch

    def compile_seconds() -> float:
        graphs = [graph if isinstance(graph, dict) else vars(graph) for graph in torch.neuron.get_dynamo_metrics()]
        return round(float(sum(graph["torch_neuronx_compile_us"] for graph in graphs)) / 1e6, 3)

    peak = ask_chip(lambda: float(f"{torch.neuron.max_memory_allocated() / 1e9:.4g}"))
    return {"compile_s": ask_chip(compile_seconds), "hbm_peak_gb": peak}


def compare_with_cpu(make: Callable[[Job], Runner], job: Job, batches: list[Batch], outputs: list[Output]) -> Match:
    """With the whole model loaded again, on the host and uncompiled. The worst batch decides."""
    import psutil  # accelerate brings it
    import torch

    weights = (job.folder / name for name in weight_files(job.folder))
    if 1.5 * sum(file.stat().st_size for file in weights) > psutil.virtual_memory().available:
        return Match("?", "the model is too large for this host's free memory")
    if job.cores > 1:  # torchrun gave each core's process one thread
        torch.set_num_threads(max((os.cpu_count() or 1) // 2, 1))
    try:
        runner = make(job._replace(device="cpu", cores=1, backend=None))
        runner.load()
        matches = [runner.compare(batch, output) for batch, output in zip(batches, outputs, strict=True)]
    except Exception as error:  # no fault of the chip's
        return Match("?", f"the CPU run failed ({type(error).__name__}: {error})")
    number, worst = max(enumerate(matches, 1), key=lambda pair: "Y~?N".index(pair[1].mark))
    return worst._replace(why=f"in batch {number}, {worst.why}") if worst.why and len(batches) > 1 else worst


def print_figures(figures: dict[str, Any], is_chip: bool) -> None:
    print(f"Graphs compiled: {figures['graphs']}")
    if not figures["graphs"]:
        print("Nothing was compiled: the library does not compile this model, or the answer ended at its first token.")
    phrases = {
        "input_tokens": "{:,} tokens in",
        "output_tokens": "{:,} tokens out",
        "first_token_s": "{:g} s to the first token",
        "tokens_per_s": "{:g} tokens a second",
        "items_per_s": "{:g} items a second",
        "compile_s": "{:g} s of compiling",
        "hbm_peak_gb": "{:g} GB of a core's memory at the peak",
    }
    found = ", ".join(phrase.format(figures[name]) for name, phrase in phrases.items() if figures.get(name))
    where = "on Trainium" if is_chip else "on this CPU, which says nothing about Trainium's speed"
    print(f"Measured after a warm-up, {where}: {found}.")
