"""The starter's Trainium path, with real torch and Transformers on a stand-in backend."""

import pytest

from tests.real.neuron import run_on_neuron, script_for_folder
from tests.support import dataset
from trainium_support.domain.recipes.machine import Machine

PROMPT, TOKEN = [1, 512], [1, 1]


def graphs(outcome):
    return [graph["shapes"]["input_ids"] for graph in outcome.seen("graph") if graph["rank"] == 0]


@pytest.mark.parametrize(
    ("name", "compiled"), [("llama", [PROMPT, TOKEN]), ("falcon", [TOKEN]), ("mamba", [TOKEN]), ("pictures", [TOKEN])]
)
def test_a_model_runs_on_one_core_and_says_if_its_prompt_is_not_compiled(tiny, name, compiled):
    outcome = run_on_neuron(script_for_folder(tiny / name, 1))
    assert outcome.code == 0 and outcome.lines[-1].startswith("OK on 1 Trainium core: generated 'w")
    assert graphs(outcome) == compiled
    assert outcome.lines[-2].startswith("The output matches the CPU's")
    assert any("not compiled" in line for line in outcome.lines) == (PROMPT not in compiled)
    assert [(call["backend"], call["dynamic"]) for call in outcome.seen("compile")] == [("neuron", False)]


def test_the_backend_refuses_pixels_that_are_left_on_the_host(tiny):
    script = script_for_folder(tiny / "pictures", 1).replace(".to(model.device)", "")
    refusal = "RuntimeError: Non-scalar tensor arg0 is on cpu device, expected neuron"
    assert run_on_neuron(script).lines[-1] == f"FAILED on 1 Trainium core: {refusal}"


@pytest.mark.parametrize(("name", "cores", "graph"), [("llama", 1, 1), ("llama", 2, 2), ("falcon", 1, 1)])
def test_a_failed_compile_is_a_failure(tiny, name, cores, graph):
    script = script_for_folder(tiny / name, cores)
    outcome = run_on_neuron(script, failing_graph=graph, variables={"TORCHDYNAMO_SUPPRESS_ERRORS": "1"})
    assert outcome.code == 1
    assert outcome.lines[-1].startswith(f"FAILED on {cores} Trainium core") and "[NCC_EBVF030]" in outcome.lines[-1]


def test_each_rank_is_set_up_as_in_the_published_recipe(tiny):
    outcome = run_on_neuron(script_for_folder(tiny / "llama", 2))
    assert outcome.code == 0 and outcome.lines[-1].startswith("OK on 2 Trainium cores: generated 'w")
    assert outcome.lines[-2].startswith("The output was not checked")
    wanted = {"NEURON_LOGICAL_NC_CONFIG": "2", "HF_DEACTIVATE_ASYNC_LOAD": "1"}
    assert [start["environment"] for start in outcome.seen("start")] == [wanted, wanted]
    assert [group["name"] for group in outcome.seen("init_process_group")] == ["neuron", "neuron"]
    assert graphs(outcome) == [PROMPT, TOKEN]


def test_compiling_without_a_chip_claims_no_run(tiny):
    run = dataset.load(dataset.parquet([dataset.row("acme/m")])).runs[0]
    variables = dict(word.split("=") for word in Machine(run, 1).without_chip.split())
    outcome = run_on_neuron(script_for_folder(tiny / "llama", 1), variables=variables)
    assert (outcome.code, outcome.lines[-1]) == (0, "OK on 1 simulated core: it compiled, but nothing ran on a chip.")
    assert graphs(outcome) == [PROMPT, TOKEN]


@pytest.mark.parametrize(
    ("name", "cores", "context", "tokens", "prompt"),
    [("llama", 2, "2k", 2048, [[3, 512]]), ("llama", 1, "100", 100, [[3, 50]]), ("pictures", 1, "2k", 2048, [])],
)
def test_the_context_and_batch_are_the_shapes_that_run(tiny, name, cores, context, tokens, prompt):
    outcome = run_on_neuron(script_for_folder(tiny / name, cores), "--context", context, "--batch", "3")
    assert outcome.code == 0 and graphs(outcome) == [*prompt, [3, 1]]
    assert {tuple(graph["cache"]) for graph in outcome.seen("graph")} == {(3, 2 // cores, tokens, 16)}
