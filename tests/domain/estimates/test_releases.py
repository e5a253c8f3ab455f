"""The shipped table of Transformers releases. `make test-real` holds it against the library itself."""

import pytest
from packaging.version import Version

from tests.real.make_releases import class_lines, type_lines
from trainium_support.domain.estimates import releases
from trainium_support.domain.estimates.releases import Support


def test_releases_are_in_order_from_the_first_swept():
    versions = releases.versions()
    assert list(versions) == sorted(set(versions), key=Version)
    assert versions[0] == "5.20.2"
    assert {"5.22.2", "5.24.0", "5.24.1", "5.27.1"} <= set(versions)


@pytest.mark.parametrize("version", ["5.24.0.dev0", "5.24", "5.24.0+local", "5.20.1", "4.57.6", "99.0.0", ""])
def test_only_an_exact_release_is_covered(version):
    assert not releases.covers(version)
    assert releases.support(version, "llama") is None
    assert not releases.has_class(version, "LlamaForCausalLM")


def test_every_release_knows_llama():
    for version in releases.versions():
        assert releases.covers(version)
        assert releases.support(version, "llama") == Support(("LlamaForCausalLM",), (), "tensor", True, False)


@pytest.mark.parametrize(
    ("version", "model_type", "sharding"),
    [
        *(("5.24.0", name, "none") for name in ("gpt2", "opt", "bloom", "falcon", "gpt_bigcode", "mllama")),
        ("5.24.0", "qwen3_vl", "none"),  # its plan covers only the embedding
        ("5.24.0", "gpt_oss", "expert"),
        ("5.24.0", "qwen3_moe", "tensor"),
        ("5.24.0", "gemma3", "tensor"),  # by its text configuration
        ("5.22.2", "gptj", "none"),
        ("5.24.0", "gptj", "tensor"),
        ("5.20.2", "jamba", "none"),
        ("5.22.2", "jamba", "tensor"),
        ("5.24.0", "musicgen", "unknown"),
        ("5.24.0", "llava", "unknown"),
        ("5.24.0", "blip-2", "unknown"),
    ],
)
def test_sharding(version, model_type, sharding):
    assert releases.support(version, model_type).sharding == sharding


def test_heads_must_divide_only_where_the_keys_are_split():
    found = {name: releases.support("5.24.0", name) for name in ("qwen3_moe", "deepseek_v3", "gpt_oss", "gpt2")}
    assert {name for name in found if found[name].heads_must_divide} == {"qwen3_moe"}
    assert {name for name in found if found[name].has_expert_plan} == {"qwen3_moe", "deepseek_v3", "gpt_oss"}


def test_load_classes():
    assert releases.support("5.24.0", "t5")[:2] == ((), ())
    assert releases.support("5.24.0", "qwen3_vl")[:2] == ((), ("Qwen3VLForConditionalGeneration",))


def test_a_type_arrives_with_a_release():
    assert releases.support("5.22.2", "exaone") is None
    assert "5.24.0" in releases.releases_with("exaone")
    assert "5.22.2" not in releases.releases_with("exaone")
    assert releases.releases_with("llama") == releases.versions()
    assert releases.releases_with("internlm2") == releases.releases_with("qwen") == ()


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("LlamaForSequenceClassification", True),
        ("LLaMAForCausalLM", True),
        ("GPT2LMHeadModel", True),
        ("BertModel", True),
        ("KimiK25ForConditionalGeneration", True),
        ("xLSTMForCausalLM", True),
        ("LlamaForCausalLMEagle3", False),
        ("LlamaConfig", False),
        ("Llama", False),
        ("", False),
    ],
)
def test_has_class(name, known):
    assert releases.has_class("5.24.0", name) is known


def test_the_generator_keeps_gaps_and_leaves_the_last_run_open():
    has = {"types": {"a": "none"}, "classes": [["AForCausalLM", "AModel"], ["B"]]}
    described = [has | {"version": "1"}, {"version": "2", "types": {}, "classes": [["B"]]}, has | {"version": "3"}]
    assert list(type_lines(described)) == ["1 2 3", "a 1..1 none", "a 3.. none"]
    assert class_lines(described) == ["A 1..1 ForCausalLM Model", "A 3.. ForCausalLM Model", "B 1.. -"]
