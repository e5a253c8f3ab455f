"""Plans for the kinds that run on one core, and the lower bounds that need no rule. The ids are invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dataset import NEW, estimator, model, row
from trainium_support.domain.browse import Row
from trainium_support.domain.outcomes import decide
from trainium_support.domain.workload import Workload

STACK = NEW._replace(library_version="5.24.0")
LAYERS = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072}
BERT = "bert", "BertForTokenClassification", LAYERS | {"vocab_size": 28996, "max_position_embeddings": 512}
VIT = "vit", "ViTForImageClassification", LAYERS | {"image_size": 224, "patch_size": 16}
T5 = "t5", "T5ForConditionalGeneration", {"d_model": 768, "d_kv": 64, "num_layers": 12, "num_heads": 12}
WHISPER_SIZES = {"d_model": 1280, "encoder_layers": 32, "decoder_layers": 32, "encoder_attention_heads": 20}
WHISPER = "whisper", "WhisperForConditionalGeneration", WHISPER_SIZES | {"max_source_positions": 1500}
COUNT = 100_000_000


def asked(architecture, *workload, count=COUNT, changes=(), **fields):
    kind, name, sizes = architecture
    config = {"model_type": kind, **sizes, **dict(changes)}
    item = model("x/m", kind, safetensors={"total": count}, config_file=config, pipeline_tag=None, **fields)
    item["config"]["architectures"] = [name]
    world = estimator([row("a/b", stack=STACK)], [item])
    return Row(world, world.known.model("x/m"), STACK, workload=Workload(*workload))


@pytest.mark.parametrize(("architecture", "number_bytes"), [(BERT, 2), (VIT, 2), (T5, 2), (WHISPER, 4)])
def test_a_small_model_fits_one_core_and_no_other_count_and_is_not_likely(architecture, number_bytes):
    found = asked(architecture)
    assert [option.fits for option in found.plan.options] == ["yes", *["no"] * 6]
    assert found.plan.options[0].weights_bytes == number_bytes * COUNT
    assert (found.cores, found.instance.name, decide(found).trust) == (1, "trn2.3xlarge", "none")


@pytest.mark.parametrize(
    ("batch", "fits", "has_script"), [(64, "yes", True), (1024, "unknown", True), (4096, "no", False)]
)
def test_only_a_lower_bound_rules_a_workload_out(batch, fits, has_script):
    wide = {"intermediate_size": 8192}
    found = asked(BERT, 512, batch, changes=wide)
    assert (found.plan.options[0].fits, found.plan.options[0].at_least) == (fits, fits != "yes")
    assert (decide(found).way is not None, found.cores) == (has_script, 1 if fits == "yes" else None)
    assert asked(BERT, 512, found.plan.deploy.batch, changes=wide).cores == found.plan.deploy.cores == 1


@pytest.mark.parametrize(("positions", "context", "cores"), [(512, 512, 1), (512, 513, None), (514, 513, None)])
def test_a_context_past_the_limit_does_not_fit(positions, context, cores):
    found = asked(BERT, context, changes={"max_position_embeddings": positions})
    assert (found.cores, decide(found).way is not None) == (cores, bool(cores))


def test_the_default_context_is_the_models_limit_where_that_is_smaller():
    assert (asked(BERT).plan.tokens, asked(BERT).plan.options) == (512, asked(BERT, 512).plan.options)


def test_a_picture_has_no_context_and_the_plan_says_so_if_one_is_given():
    plain, long = asked(VIT).plan, asked(VIT, 32768).plan
    assert (long.options, long.tokens, long.options[0].longest_context) == (plain.options, None, None)
    assert len(long.notes) == len(plain.notes) + 1


def test_the_cache_of_the_input_is_counted():
    option = asked(WHISPER, 1024, 64).plan.options[0]
    assert (option.fits, option.cache_bytes) == ("no", 64 * 32 * 2 * 1500 * 1280 * 4)


@pytest.mark.parametrize("changes", [{"hidden_size": None}, {"num_experts": 8}, {"layer_types": ["conv"]}])
def test_what_is_not_covered_gets_its_weights_and_a_script_but_no_count(changes):
    found = asked(BERT, changes=changes)
    option = found.plan.options[0]
    assert (option.fits, option.weights_bytes, found.cores, decide(found).way.cores) == ("unknown", 2 * COUNT, None, 1)


def test_without_a_count_the_weights_are_bounded_from_the_configuration():
    option = asked(BERT, count=None).plan.options[0]
    assert option.fits == "yes" and 215e6 < option.weights_bytes < 2 * 215e6


@given(st.sampled_from([BERT, VIT, T5, WHISPER]), st.data())
def test_no_value_in_a_configuration_breaks_a_plan(architecture, data):
    keys = st.sampled_from([*architecture[2], "layer_types", "hidden_sizes", "text_config"])
    values = st.none() | st.integers() | st.floats() | st.text(max_size=2) | st.lists(st.integers(), max_size=2)
    plan = asked(architecture, count=None, changes=data.draw(st.dictionaries(keys, values))).plan
    assert plan.cores in (1, None) and (plan.options[0].cache_bytes or 0) >= 0


def test_a_quantized_model_with_no_original_gets_a_lower_bound():
    plan = asked(("new", "NewForCausalLM", {}), count=300 * 10**9, tags=["fp8"]).plan
    assert (plan.options[0].weights_bytes, plan.options[0].at_least) == (540 * 10**9, True)
    assert [option.fits for option in plan.options] == [*["no"] * 5, "unknown", "unknown"]


def test_a_configuration_that_no_rule_covers_gets_a_lower_bound():
    sizes = LAYERS | {"vocab_size": 1000, "n_routed_experts": 64, "moe_intermediate_size": 512}
    option = asked(("new", "NewForCausalLM", {"text_config": sizes}), count=None).plan.options[1]
    assert (option.weights_bytes, option.fits) == (768 * (1000 + 12 * 64 * 512), "unknown")
