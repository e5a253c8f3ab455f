"""The starter's Trainium path, with real torch, Dynamo and Transformers on a stand-in backend."""

import pytest

from tests.real.neuron import run_on_neuron, script_for_folder
from tests.support import dataset
from trainium_support.domain.recipes.machine import Machine

PROMPT, TOKEN = [1, 16], [1, 1]
SHORT = ("--prompt", "w1 w2 w3 w4 w5 w6", "--new-tokens", "12")  # past the windows of 4, and Dynamo's limit of 8


def graphs(outcome):
    return [graph["shapes"]["input_ids"] for graph in outcome.seen("graph") if graph["rank"] == 0]


@pytest.mark.parametrize(
    ("name", "compiled"),
    [
        *((name, [PROMPT, TOKEN]) for name in ("gemma", "mistral", "experts")),
        *((name, [TOKEN]) for name in ("falcon", "mamba", "pictures")),
    ],
)
def test_a_model_runs_on_one_core_and_says_if_its_prompt_is_not_compiled(tiny, name, compiled):
    outcome = run_on_neuron(script_for_folder(tiny / name, 1), *SHORT, warm=True)
    assert outcome.code == 0 and outcome.lines[-1].startswith("OK on 1 Trainium core: generated 'w")
    assert graphs(outcome) == compiled and f"Graphs compiled: {len(compiled)}" in outcome.lines
    assert outcome.lines[-2].startswith("The output matches the CPU's")
    assert any("not compiled" in line for line in outcome.lines) == (PROMPT not in compiled)
    assert [call["dynamic"] for call in outcome.seen("compile")] == [False]


def test_the_backend_refuses_pixels_that_are_left_on_the_host(tiny):
    script = script_for_folder(tiny / "pictures", 1).replace(".to(self.model.device)", "")
    refusal = "RuntimeError: Non-scalar tensor arg0 is on cpu device, expected neuron"
    assert run_on_neuron(script, warm=True).lines[-1] == f"FAILED on 1 Trainium core: {refusal}"


@pytest.mark.parametrize("cores", [1, 2])
def test_a_failed_compile_is_a_failure(tiny, cores):
    script, hiding = script_for_folder(tiny / "llama", cores), {"TORCHDYNAMO_SUPPRESS_ERRORS": "1"}
    outcome = run_on_neuron(script, failing_graph=cores, variables=hiding, warm=cores > 1)
    assert outcome.code == 1
    assert outcome.lines[-1].startswith(f"FAILED on {cores} Trainium core") and "[NCC_EBVF030]" in outcome.lines[-1]


def test_each_core_is_set_up_as_in_the_published_recipe(tiny):
    script = script_for_folder(tiny / "experts", 2)
    outcome = run_on_neuron(script, *SHORT)
    assert 'SHARDING = "expert"' in script
    assert outcome.code == 0 and outcome.lines[-1].startswith("OK on 2 Trainium cores: generated 'w")
    assert outcome.lines[-2].startswith("The output matches the CPU's")
    wanted = {"NEURON_LOGICAL_NC_CONFIG": "2", "HF_DEACTIVATE_ASYNC_LOAD": "1"}
    assert [start["environment"] for start in outcome.seen("start")] == [wanted, wanted]
    assert [group["name"] for group in outcome.seen("init_process_group")] == ["neuron", "neuron"]
    assert graphs(outcome) == [PROMPT, TOKEN]


def test_compiling_without_a_chip_claims_no_run(tiny):
    run = dataset.load(dataset.parquet([dataset.row("acme/m")])).runs[0]
    variables = dict(word.split("=") for word in Machine(run, 1).without_chip.split())
    outcome = run_on_neuron(script_for_folder(tiny / "llama", 1), *SHORT, variables=variables, warm=True)
    assert (outcome.code, outcome.lines[1:]) == (0, ["OK on 1 simulated core: it compiled, but nothing ran on a chip."])
    assert graphs(outcome) == [PROMPT, TOKEN]


def test_prompts_of_any_length_run_whole_in_a_few_graphs(tiny, tmp_path):
    lengths = [3, 700, 40, 2, 1096]  # the last leaves no room to fill its chunk
    (tmp_path / "prompts").write_text("\n".join(f"w{length % 99} " * length for length in lengths))
    options = ["--input", tmp_path / "prompts", "--context", "1100", "--batch", "2", "--new-tokens", "4"]
    outcome = run_on_neuron(script_for_folder(tiny / "llama", 1), *options, warm=True)
    # A first chunk with no padding needs no mask, so it has a graph of its own.
    assert outcome.code == 0 and graphs(outcome) == [[2, 512], [2, 1], [2, 512], [2, 72]]
    assert {tuple(graph["cache"]) for graph in outcome.seen("graph")} == {(2, 2, 1100, 16)}
    assert [line[:12] for line in outcome.lines[1:6]] == [f"{number}: generated" for number in range(1, 6)]
    assert f"{sum(lengths) + lengths[-1]:,} tokens in, 24 tokens out" in outcome.lines[-3]
