import pytest

from trainium_support.domain.dataset.facts import ModelFacts
from trainium_support.domain.recipes.serving import serving_for

BOTH = ("trn2", "trn3")
QWEN = ModelFacts("someone/tune", "text-generation", model_type="qwen3", model_class="Qwen3ForCausalLM")


@pytest.mark.parametrize(
    ("model_id", "page", "targets"),
    [
        ("meta-llama/Llama-3.2-1B-Instruct", "llama-3", BOTH),
        ("META-LLAMA/llama-3.1-8b-instruct", "llama-3", ("trn2",)),
        ("nvidia/Llama-3.3-70B-Instruct-FP8", "llama-3", BOTH),
        ("openai/gpt-oss-120b", "gpt-oss", ("trn3",)),
        ("Qwen/Qwen3-Embedding-8B", "qwen3-embedding-8b", BOTH),
    ],
)
def test_a_validated_checkpoint_needs_no_facts(model_id, page, targets):
    found = serving_for(model_id, None)
    assert (found.engine, found.validated, found.targets, found.sdk) == ("vLLM Neuron", True, targets, "2.34")
    assert found.url.endswith(f"/vllm-neuron/docs/model-recipes/{page}.html")


def test_a_renamed_checkpoint_is_known_by_its_present_name():
    found = serving_for("old/name", QWEN._replace(id="Qwen/Qwen3-32B"))
    assert found.sentence == "AWS has validated this model for serving with vLLM Neuron on Trn2 (SDK 2.34)."


@pytest.mark.parametrize(
    ("changes", "page", "targets"),
    [
        ({}, "qwen3-32b", ("trn2",)),
        ({"task": None}, "qwen3-32b", ("trn2",)),
        ({"model_class": None}, "qwen3-32b", ("trn2",)),
        ({"task": "feature-extraction"}, "qwen3-embedding-8b", BOTH),
        ({"model_type": "gpt_oss", "model_class": "GptOssForCausalLM", "quantization": "mxfp4"}, "gpt-oss", BOTH),
    ],
)
def test_a_model_of_the_same_architecture_is_not_called_validated(changes, page, targets):
    found = serving_for(QWEN.id, QWEN._replace(**changes))
    assert (found.validated, found.targets) == (False, targets) and found.url.endswith(f"/{page}.html")
    assert "but not this one" in found.sentence


@pytest.mark.parametrize(
    "changes",
    [
        {"model_class": "Qwen3ForSequenceClassification", "task": None},
        {"task": "text-ranking"},
        {"model_type": "llama", "model_class": "LlamaForCausalLMEagle3"},
        {"model_type": "qwen3_moe", "model_class": None},
        {"model_class": None, "task": None},
        {"model_class": None, "custom_code": True},
        {"adapter": True},
        {"other_format": "gguf"},
        {"quantization": "awq"},
        {"id": "sample/Qwen3-32B"},
    ],
)
def test_nothing_is_said_of_other_models(changes):
    facts = QWEN._replace(**changes)
    assert serving_for(facts.id, facts) is None and serving_for(facts.id, None) is None
