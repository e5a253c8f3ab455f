"""What one core holds. The figures were measured with Transformers 5.24.0, by tests/real/measure_cases.py."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainium_support.domain.dataset.config import excerpt_of, heads_in
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import releases
from trainium_support.domain.estimates.layout import FULL_WINDOWS, Amount, layout_of

SIZES = {"vocab_size": 50000, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 6}
SIZES |= {"num_attention_heads": 16, "num_key_value_heads": 4}
TOWER = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16}
TOWER |= {"patch_size": 14, "image_size": 336}
GROUPED = SIZES | {"model_type": "llama"}
TIED = SIZES | {"model_type": "qwen3", "head_dim": 64, "tie_word_embeddings": True}
WINDOW = SIZES | {"model_type": "mistral", "sliding_window": 2000}
MULTI_QUERY = {"model_type": "gpt_bigcode", "n_embd": 2048, "n_layer": 6, "n_head": 16, "multi_query": True}
LATENT = SIZES | {"model_type": "deepseek_v3", "num_key_value_heads": 16, "kv_lora_rank": 256, "q_lora_rank": None}
LATENT |= {"n_routed_experts": 32, "moe_intermediate_size": 512, "first_k_dense_replace": 1}
BY_EXPERT = SIZES | {"model_type": "gpt_oss", "num_local_experts": 12, "intermediate_size": 1024}
MAMBA = SIZES | {"model_type": "nemotron_h", "hybrid_override_pattern": "M-M*M-", "mamba_num_heads": 64}
GLOBAL_HEADS = {"num_key_value_heads": 8, "num_global_key_value_heads": 2, "attention_k_eq_v": True}
TWO_KINDS = {
    "model_type": "gemma4",
    "text_config": SIZES | GLOBAL_HEADS | {"hidden_size_per_layer_input": 0},
    "vision_config": {"hidden_size": 768, "num_hidden_layers": 16},
}
CHOSEN = {"model_type": "llava", "text_config": SIZES | {"model_type": "phi3"}, "vision_config": TOWER}
QWEN3_30B = {"model_type": "qwen3_moe", "hidden_size": 2048, "num_hidden_layers": 48, "head_dim": 128}
QWEN3_30B |= {"num_attention_heads": 32, "num_key_value_heads": 4, "num_experts": 128, "moe_intermediate_size": 768}
MEASURED = {
    "grouped heads": (GROUPED, 4, 247_156_736, 805_306_368),
    "a tied head": (TIED, 2, 360_404_480, 805_306_368),
    "a window": (WINDOW, 2, 494_260_224, 1_610_612_736),
    "one key-value head": (MULTI_QUERY, 1, 719_936_512, 805_306_368),
    "latent attention": (LATENT, 16, 242_187_264, 1_006_632_960),
    "split by expert": (BY_EXPERT, 4, 392_345_936, 1_610_612_736),
    "Mamba layers": (MAMBA, 8, 529_220_736, 536_870_912),
    "layers of two kinds, and a split tower": (TWO_KINDS, 2, 677_362_688, 5_905_580_032),
    "a chosen language model, and a whole tower": (CHOSEN, 16, 681_435_136, 3_221_225_472),
}


def layout(config, parameters=None, version="5.24.0"):
    excerpt = excerpt_of(config)
    return layout_of(excerpt, version, config["model_type"], parameters, heads_in(excerpt))


@pytest.mark.parametrize(("config", "cores", "weights", "cache"), MEASURED.values(), ids=MEASURED)
def test_one_core_holds_what_was_measured(config, cores, weights, cache):
    found = layout(config)
    assert found.splits(cores).state == "yes"
    assert found.weights(cores) == (pytest.approx(weights, rel=0.03), True)
    assert found.cache(cores, 32768, 8) == (cache, True)


@pytest.mark.parametrize(
    ("config", "cores", "why"),
    [
        (GROUPED, 8, "Its 4 key-value heads cannot be split across 8 cores."),
        (TWO_KINDS, 4, "Its 2 key-value heads cannot be split across 4 cores."),
        (BY_EXPERT, 8, "Its 12 experts cannot be split across 8 cores."),
        (MULTI_QUERY, 2, "Transformers 5.24.0 cannot split its layers across cores."),
    ],
)
def test_a_split_that_fails_says_why(config, cores, why):
    assert layout(config).splits(cores) == ("no", why)


def test_only_a_model_with_windows_is_said_to_hold_them_whole():
    unused = TIED | {"sliding_window": 2000, "use_sliding_window": False}
    assert [FULL_WINDOWS in layout(config).notes for config in (WINDOW, BY_EXPERT, unused)] == [True, True, False]


@pytest.mark.parametrize("version", releases.versions())
def test_experts_are_split_in_every_release(version):
    found, is_late = layout(QWEN3_30B, version=version), version >= "5.25"
    assert (found.splits(4).state, found.by_expert) == ("yes", is_late)
    assert found.weights(4) == (pytest.approx(15_285_252_096, rel=0.04), True)
    assert layout(QWEN3_30B | {"num_experts": 126}, version=version).splits(4).state == ("no" if is_late else "yes")


def test_the_experts_of_a_model_that_has_none_need_not_divide():
    found = layout(MAMBA | {"n_routed_experts": 3}, version="5.27.1")
    assert (found.splits(4).state, found.by_expert) == ("yes", False)


def test_without_a_configuration_a_split_by_expert_is_left_open():
    states = [layout_of(None, version, "qwen3_moe", 30 * 10**9, 4).splits(4).state for version in ("5.24.0", "5.27.1")]
    assert states == ["yes", "unknown"]


def test_a_wrapper_splits_as_the_language_model_that_it_chose():
    assert layout(CHOSEN).sharding == "tensor"
    assert layout(CHOSEN | {"text_config": SIZES | {"model_type": "stablelm"}}).sharding == "none"
    assert layout_of(None, "5.24.0", "llava", 10**9, 4).sharding == "unknown"


def test_defaults_stand_in_for_missing_sizes_only_if_the_count_agrees():
    bare = {"model_type": "llama", "num_key_value_heads": 32}
    assert layout(bare).weights(1) == Amount(None)
    assert layout(bare, 7_000_000_000).cache(1, 1024, 1) == Amount(None)
    assert layout(bare, 6_738_415_616).cache(1, 1024, 1) == (536_870_912, True)


def test_heads_that_are_never_loaded_do_not_count_but_another_size_is_a_doubt():
    assert layout(GROUPED, 520_000_000).weights(2) == layout(GROUPED).weights(2)
    other = layout(GROUPED, 900_000_000)
    assert other.weights(2) == (900_000_000, False)
    assert "does not match" in other.notes[0]


def test_the_count_fills_in_for_a_tower_of_another_kind():
    config = CHOSEN | {"vision_config": TOWER | {"model_type": "siglip_vision_model"}}
    assert not layout(config).weights(1).exact
    assert layout(config, 800_000_000).weights(1) == (1_600_000_000, True)


@pytest.mark.parametrize(
    "config",
    [
        MULTI_QUERY | {"add_cross_attention": True},
        GROUPED | {"per_layer_config": {"0": {"intermediate_size": 65536}}},
        GROUPED | {"layer_types": ["new_attention"] * 6},
        GROUPED | {"num_key_value_heads": 3},
        GROUPED | {"model_type": "not_yet_invented"},
    ],
)
def test_what_the_formula_misses_is_a_lower_bound(config):
    found = layout(config, 10**9)
    assert (found.weights(2), found.cache(1, 1024, 1)) == ((10**9, False), Amount(None))
    assert "does not cover" in found.notes[0]


def test_a_release_that_the_table_lacks_gives_lower_bounds():
    found = layout(GROUPED, 10**9, version="9.0.0")
    assert (found.splits(2).state, found.weights(2)) == ("unknown", (10**9, False))


def test_a_large_batch_of_recurrent_state_makes_the_cache_a_lower_bound():
    assert not layout(MAMBA).cache(1, 1024, 1024).exact


def test_a_type_that_stays_mostly_whole_is_known_without_its_configuration():
    spreads = {name: layout_of(None, "5.24.0", name, 10**9, 8).spreads_evenly for name in ("llama", "nemotron_h")}
    assert spreads == {"llama": True, "nemotron_h": False}


@pytest.mark.parametrize("value", [0, -1, "many", 10**12, 1.5, True, {}])
@pytest.mark.parametrize("field", SIZES)
def test_a_malformed_size_is_named(field, value):
    for config in (GROUPED | {field: value}, CHOSEN | {"text_config": GROUPED | {field: value}}):
        with pytest.raises(BadInput, match=f"gives {field} as .*whole number"):
            layout(config)


def test_a_file_with_no_object_is_malformed():
    with pytest.raises(BadInput, match="JSON object"):
        layout_of("null", "5.24.0", "llama", None, None)


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.integers(0, 9) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.sampled_from(["0", "head_dim", *TOWER]), inner),
    max_leaves=4,
)


@settings(max_examples=400, deadline=None)
@given(st.data(), st.sampled_from([config for config, *_ in MEASURED.values()]), st.none() | st.integers(0, 10**10))
def test_nothing_but_bad_input_is_raised(data, config, parameters):
    rule, config = releases.rule("5.24.0", kind := config["model_type"]), json.loads(json.dumps(config))
    section = data.draw(st.sampled_from([config, *(part for part in config.values() if isinstance(part, dict))]))
    keys = st.sampled_from([*section, *rule.fields, "per_layer_config", "tie_word_embeddings"])
    section |= data.draw(st.dictionaries(keys, ANYTHING, max_size=2))
    try:
        found = layout_of(excerpt_of(config), "5.24.0", kind, parameters, None)
    except BadInput as fault:
        assert str(fault).startswith("Its config.json")
        return
    for cores in (1, 2, 64):
        assert found.splits(cores).state in ("yes", "no", "unknown")
        amounts = found.weights(cores), found.cache(cores, 1, 1), found.cache(cores, 10**6, 8)
        assert all(amount.bytes is None or (type(amount.bytes) is int and amount.bytes >= 0) for amount in amounts)


def test_without_a_configuration_heads_that_differ_by_layer_leave_a_split_open():
    states = [layout_of(None, "5.24.0", name, 26 * 10**9, 8).splits(4).state for name in ("gemma4", "llama")]
    assert states == ["unknown", "yes"]


def test_a_switch_that_changes_the_cache_only_with_grouped_heads_is_not_missed():
    falcon = {"model_type": "falcon", "hidden_size": 2048, "num_hidden_layers": 6, "num_attention_heads": 16}
    assert layout(falcon).cache(1, 1024, 1).exact
    assert not layout(falcon | {"num_kv_heads": 4, "new_decoder_architecture": True}).cache(1, 1024, 1).exact
