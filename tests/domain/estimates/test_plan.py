"""Plans, and the estimates that follow from them. The ids are invented, and the types are real."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.domain.estimates.test_layout import QWEN3_30B
from tests.support.dataset import NEW, estimator, model, row
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates.layout import BY_EXPERT
from trainium_support.domain.estimates.plan import plan_for
from trainium_support.domain.workload import Workload

STACK = NEW._replace(library_version="5.24.0")
ANCHOR = row("z/anchor", stack=STACK)
LONG = Workload(32768, 8)


def dense(model_id, layers=64, kv_heads=8, kind="llama", **fields):
    """With 64 layers it has about 32 billion parameters."""
    hidden, inner, vocabulary = 5120, 25600, 150_000
    config = {"model_type": kind, "hidden_size": hidden, "intermediate_size": inner, "vocab_size": vocabulary}
    config |= {"num_hidden_layers": layers, "num_attention_heads": 64, "num_key_value_heads": kv_heads}
    config |= {"head_dim": 128, "max_position_embeddings": 40960, "tie_word_embeddings": False}
    count = 2 * vocabulary * hidden + layers * hidden * (2 * 128 * (64 + kv_heads) + 3 * inner + 2) + hidden
    return model(model_id, kind, safetensors={"total": count}, **{"config_file": config} | fields)


def without_config(item):
    return {name: value for name, value in item.items() if name != "config_file"}


def planned(*models, rows=(), workload=LONG):
    world = estimator([ANCHOR, *rows], models)
    subject = world.known.model(models[-1]["id"])
    return plan_for(world.planner(subject, STACK), workload), world.judge(subject, STACK)


def test_a_long_context_needs_more_cores_than_the_recorded_pass():
    plan, _ = planned(dense("x/m"), rows=[row("x/m", stack=STACK, cores=4)])
    four, eight, sixteen = (option for option in plan.options if option.cores in (4, 8, 16))
    assert (four.fits, four.cache_bytes) == ("no", 64 * 2 * 2 * 128 * 2 * 32768 * 8)
    assert (plan.cores, eight.instance, eight.copies, eight.longest_context) == (8, "trn2.48xlarge", 8, 40960)
    assert (sixteen.splits, sixteen.fits, sixteen.longest_context) == ("no", "no", None)
    assert any("4 cores" in note for note in plan.notes)


def test_a_shorter_context_is_named_only_where_it_would_help():
    for layers, helps in ((150, True), (330, False)):
        plan = planned(dense("x/m", layers=layers), workload=Workload(40960, 512))[0]
        assert (plan.cores, any(option.longest_context for option in plan.options)) == (None, helps)


def test_the_longest_context_is_the_last_that_fits():
    longest = planned(dense("x/m"))[0].options[2].longest_context
    at, past = (planned(dense("x/m"), workload=Workload(n, 8))[0].options[2].fits for n in (longest, longest + 1))
    assert (at, past) == ("yes", "tight")


def test_a_context_past_the_models_limit_has_figures_but_fits_nowhere():
    plan, _ = planned(dense("x/m"), workload=Workload(65536, 1))
    assert plan.cores is None and all(option.fits == "no" and option.cache_bytes for option in plan.options)


def test_without_a_configuration_nothing_is_said_to_fit():
    plan, estimate = planned(without_config(dense("x/m")), workload=Workload())
    assert [option.fits for option in plan.options[:3]] == ["no", "no", "unknown"]
    assert plan.cores is None and all(option.at_least for option in plan.options) and estimate.cores == 4


def test_a_gated_model_borrows_from_a_public_one_of_the_same_type_and_count_and_says_so():
    gated, rows = without_config(dense("x/m", gated="manual")), [row("a/open", "EXCLUDED", STACK)]
    plan, _ = planned(dense("a/open"), gated, rows=rows)
    assert plan.cores == 8 and "It is gated, so this uses the config.json of a/open" in plan.notes[0]
    for other in (dense("a/open", layers=63), dense("a/open", kind="mistral")):
        assert planned(other, gated, rows=rows)[0].cores is None


@pytest.mark.parametrize("copy", [{"tags": ["awq"], "base": "quantized:a/b"}, {"base": "adapter:a/b"}])
def test_a_copy_is_planned_as_its_original(copy):
    plan, _ = planned(dense("a/b"), model("x/m", billions=5, **copy))
    assert (plan.model_id, plan.options) == ("x/m", planned(dense("a/b"))[0].options) and "a/b" in plan.notes[0]


def test_a_relatives_count_gives_way_to_a_plan_that_rules_it_out():
    rows = [row("a/b", stack=STACK, cores=2)]
    plan, estimate = planned(dense("a/b"), dense("x/m", base="finetune:a/b"), rows=rows, workload=Workload())
    assert (estimate.verdict, estimate.cores, plan.cores) == ("likely", 4, 4)


@given(
    st.integers(1, 330),
    st.sampled_from([1, 2, 4, 8, 16, 64]),
    st.sampled_from(["llama", "mistral", "gpt2", "own_kind"]),
    st.booleans(),
)
def test_the_estimate_never_disagrees_with_the_plan(layers, kv_heads, kind, has_config):
    subject = dense("x/m", layers, kv_heads, kind)
    plan, estimate = planned(subject if has_config else without_config(subject), workload=Workload())
    named = next((option for option in plan.options if option.cores == estimate.cores), None)
    assert named is None or named.fits in ("yes", "unknown")
    if plan.cores and plan.cores <= 16 and kind != "own_kind":
        assert estimate.cores == plan.cores
        assert "no" not in (estimate.check("size").state, estimate.check("sharding").state)


@pytest.mark.parametrize("config", [[1], dense("x/m")["config_file"] | {"num_hidden_layers": -3}])
def test_a_malformed_configuration_is_an_error_for_a_plan_and_a_caution_for_an_estimate(config):
    world = estimator([ANCHOR], [dense("x/m", config_file=config)])
    assert "config.json" in plan_for(world.planner(world.known.model("x/m"), STACK), LONG).fault
    assert any("config.json" in caution for caution in world.judge(world.known.model("x/m"), STACK).cautions)


@pytest.mark.parametrize(
    ("text", "tokens"), [("32k", 32768), ("32K", 32768), (" 32,768 ", 32768), (7, 7), ("1m", 2**20)]
)
def test_a_context_as_people_write_it(text, tokens):
    assert (Workload.parse(text, ""), Workload.parse(None, "")) == (Workload(tokens, 1), Workload())


@pytest.mark.parametrize("text", [0, "-1", "1.5", "1e9", "9" * 5000, "many", "٣", "3,2", "999m", True])
def test_an_absurd_context_or_batch_is_refused_by_name(text):
    for name, values in (("context", (text, "")), ("batch", ("", text))):
        with pytest.raises(BadInput, match=f"The {name} must be a whole number from 1 to"):
            Workload.parse(*values)


@pytest.mark.parametrize(("version", "warnings"), [("5.24.0", 0), ("5.27.1", 1)])
def test_experts_need_as_many_cores_in_a_later_release_but_with_a_warning(version, warnings):
    stack = NEW._replace(library_version=version)
    item = model("x/m", "qwen3_moe", safetensors={"total": 30_532_122_624}, config_file=QWEN3_30B)
    world = estimator([row("z/anchor", stack=stack)], [item])
    subject = world.known.model("x/m")
    plan, estimate = plan_for(world.planner(subject, stack), Workload()), world.judge(subject, stack)
    assert (plan.cores, estimate.cores) == (4, 4)
    assert plan.notes.count(BY_EXPERT) == estimate.cautions.count(BY_EXPERT) == warnings
