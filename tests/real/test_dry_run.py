"""The starter's dry run, on real Transformers with nothing but a config.json."""

import json
import re

import pytest

from tests.domain.estimates.test_layout import BY_EXPERT, TWO_KINDS, layout
from tests.real.downloads import Downloads
from tests.real.neuron import run_on_neuron, script_for_folder
from tests.support.scripts import script_of
from trainium_support.domain.readers.failures import classify
from trainium_support.domain.recipes.scripts.dry_run import DRY_RUN_SHOWS

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
WIDTH, INNER, WORDS, LAYERS, HEAD = 8192, 131072, 65536, 4, 128
LARGE = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "tie_word_embeddings": True}
LARGE |= {"hidden_size": WIDTH, "intermediate_size": INNER, "vocab_size": WORDS, "num_hidden_layers": LAYERS}
LARGE |= {"num_attention_heads": 64, "num_key_value_heads": 8, "head_dim": HEAD, "max_position_embeddings": 32768}


@pytest.fixture
def dry_run(tmp_path):
    """Gives the exit code, the figures in bytes and the last line."""

    def run(model, cores, *options, **how):
        if isinstance(model, dict):
            (tmp_path / "config.json").write_text(json.dumps(model))
            script = script_for_folder(tmp_path, cores)
        else:
            script = script_of(model, cores=cores, sharding="tensor")
        code, lines, _ = run_on_neuron(script, "--dry-run", *options, warm=not how, **how)
        assert (DRY_RUN_SHOWS in lines) == (code == 0)
        figures = [int(figure.replace(",", "")) for figure in re.findall(r"([\d,]+) bytes", "\n".join(lines))]
        return code, figures, lines[-1]

    return run


@pytest.mark.parametrize(
    ("batch", "code", "start"),
    [(8, 0, "OK on 2 cores of a dry run: "), (32, 1, "FAILED on 2 cores of a dry run: It is too tight")],
)
def test_one_cores_figures_are_exact_and_must_leave_room(dry_run, batch, code, start):
    shared = WIDTH * (WORDS + LAYERS * (3 * INNER + 2 * (64 + 8) * HEAD))
    weights = 2 * (shared // 2 + (2 * LAYERS + 1) * WIDTH)
    cache = 2 * 2 * LAYERS * 4 * HEAD * 32768 * batch
    outcome = dry_run(LARGE, 1, "--ranks", "2", "--context", "32k", "--batch", str(batch))
    assert outcome[:2] == (code, [weights, cache])
    assert outcome[2].startswith(start) and "Trainium" not in outcome[2]


@pytest.mark.parametrize(
    "config",
    [
        BY_EXPERT | {"architectures": ["GptOssForCausalLM"]},
        TWO_KINDS | {"architectures": ["Gemma4ForConditionalGeneration"]},
    ],
)
def test_the_plan_has_the_cache_of_a_model_with_windows_to_the_byte(dry_run, config):
    code, (weights, cache, *_), _ = dry_run(config, 2, "--context", "32k", "--batch", "3")
    assert (code, layout(config).cache(2, 32768, 3)) == (0, (cache, True))
    assert layout(config).weights(2) == (pytest.approx(weights, rel=0.03), True)


@pytest.mark.parametrize(("factor", "code"), [(2.0, 1), (4.0, 0)])
def test_a_context_past_the_models_limit_is_no_fit(dry_run, factor, code):
    rope = {"rope_type": "yarn", "factor": factor, "original_max_position_embeddings": 32768}
    assert dry_run(LARGE | {"rope_parameters": rope}, 2, "--context", "128k")[0] == code


def test_a_split_that_fails_only_in_the_forward_pass(dry_run):
    config = {"model_type": "gpt_neox", "architectures": ["GPTNeoXForCausalLM"], "num_hidden_layers": 1}
    code, _, line = dry_run(config | {"hidden_size": 64, "num_attention_heads": 2}, 4)
    assert code == 1 and "The forward pass failed" in line and "try fewer cores" in line
    assert classify(line).kind.name == "sharding"


def test_mambas_state_counts_though_it_has_no_key_value_cache(dry_run):
    config = {"model_type": "mamba", "architectures": ["MambaForCausalLM"], "num_hidden_layers": 2}
    code, (_, cache, state), line = dry_run(config | {"hidden_size": 8192, "state_size": 256}, 1, "--batch", "2048")
    assert (code, cache) == (1, 0) and state >= 2 * 2048 * 16384 * 256 * 2 and "It does not fit" in line


def test_only_config_json_is_downloaded(dry_run, tmp_path):
    parameters = sum(Downloads([CHAT])[CHAT]["record"]["safetensors"]["parameters"].values())
    code, figures, _ = dry_run(CHAT, 1, online=True, variables={"HF_HOME": str(tmp_path / "home")})
    assert (code, figures[0]) == (0, 2 * parameters)
    assert [file.name for file in tmp_path.glob("home/hub/*/snapshots/*/*")] == ["config.json"]
