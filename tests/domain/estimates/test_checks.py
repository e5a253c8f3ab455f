"""The five checks, on releases that the table covers. The models are invented, and their types are real."""

import re
import threading

import numpy as np
import pytest

from tests.support.dataset import NEW, estimator, model, row
from trainium_support.domain.browse.rows import Row
from trainium_support.domain.dataset.facts import facts_from_json, kv_heads_from_config
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.estimate import Estimator
from trainium_support.domain.estimates.leads import leads_for
from trainium_support.domain.estimates.plan import plan_for
from trainium_support.domain.estimates.planner import COUNTS
from trainium_support.domain.outcomes import decide
from trainium_support.domain.outcomes.onward import next_after
from trainium_support.domain.workload import Workload

EARLY, LATE, FUTURE = (NEW._replace(library_version=version) for version in ("5.22.2", "5.24.0", "99.0.0"))
ANCHORS = [row("z/anchor", stack=stack) for stack in (EARLY, LATE, FUTURE)]


def of_class(model_id, kind, name, billions=8, **fields):
    return model(model_id, billions=billions, config={"model_type": kind, "architectures": [name]}, **fields)


class Judged:
    """The last model, on one stack."""

    def __init__(self, *models, rows=(), stack=LATE, heads=None, gone=()):
        world = estimator([*ANCHORS, *rows], models, heads)
        world = Estimator(world.catalog, LearnedFacts(world.learned.facts, missing=frozenset(gone)))
        subject = world.known.model(models[-1]["id"])
        self.row, self.estimate = Row(world, subject, stack), world.judge(subject, stack)
        self.verdict, self.reason, self.cores = self.estimate.verdict, self.estimate.reason, self.estimate.cores
        self.states = {check.name: check.state for check in self.estimate.checks}
        self.leads = leads_for(world, subject, stack, self.estimate)
        instance = hardware.smallest_instance(stack.target, self.estimate.needed)
        self.instance = instance and instance.name


def test_all_five_checks_are_made_and_one_no_hides_no_other():
    found = Judged(model("x/m", "own_kind", 700, tags=["fp8"]))
    assert list(found.states.items()) == [
        *(("format", "no"), ("library", "no"), ("size", "no")),
        *(("sharding", "unknown"), ("relatives", "unknown")),
    ]
    assert all(words in found.reason for words in ("quantized", "own_kind", "more than the 16 cores"))


@pytest.mark.parametrize("kind", ["bloom", "gpt2"])
def test_a_type_with_no_plan_is_unlikely_only_where_it_must_be_split(kind):
    small, rows = model("a/small", kind, 0.5), [row("a/small", stack=LATE)]
    found = Judged(small, model("x/m", kind, 30), rows=rows)
    assert (found.verdict, found.states["sharding"], found.cores) == ("unlikely", "no", None)
    assert Judged(small, model("x/m", kind, 3), rows=rows).verdict == "likely"


def test_a_recorded_run_outranks_the_table():
    sharded = Judged(model("a/b", "bloom", 15), model("x/m", "bloom", 30), rows=[row("a/b", stack=LATE, cores=2)])
    assert (sharded.verdict, sharded.cores) == ("likely", 4)
    plain = row("a/b", stack=LATE, run_py="load(trust_remote_code = False)")
    loaded = Judged(model("a/b", "own_kind"), model("x/m", "own_kind"), rows=[plain])
    assert (loaded.verdict, loaded.states["library"]) == ("likely", "yes")


def test_a_pass_on_a_later_release_does_not_outrank_what_an_earlier_one_lacks():
    rows = [row("x/m", stack=LATE, cores=2)]
    assert Judged(model("x/m", "exaone", 15), rows=rows, stack=EARLY).states["library"] == "no"
    found = Judged(model("x/m", "gptj", 15), rows=rows, stack=EARLY)
    assert (found.verdict, found.leads[0].stack) == ("unlikely", LATE) and "5.24.0" in found.reason


@pytest.mark.parametrize("kind", ["own_kind", "bloom"])
def test_a_release_newer_than_the_table_is_unknown_and_never_no(kind):
    found = Judged(model("x/m", kind, 30, tags=["custom_code"]), stack=FUTURE)
    assert (found.states["library"], found.states["sharding"], found.verdict) == ("unknown",) * 3


def test_custom_code_matters_only_where_transformers_lacks_the_architecture():
    rows = [row("a/b", stack=LATE), row("x/m", "EXCLUDED", LATE, exclusion="needs trust_remote_code")]
    native = Judged(model("a/b", "phi3"), model("x/m", "phi3", tags=["custom_code"]), rows=rows)
    assert (native.verdict, native.states["library"]) == ("likely", "yes")
    assert Judged(model("x/m", "internlm2", tags=["custom_code"])).verdict == "out_of_scope"


def test_with_nothing_alike_it_still_says_what_transformers_can_do():
    found = Judged(model("x/m", "olmo2", 32), heads={"x/m": 8})
    assert (found.verdict, found.cores, found.states["library"], found.states["sharding"]) == (
        "unknown",
        4,
        "yes",
        "yes",
    )


def test_a_type_that_came_later_leads_to_the_stack_that_has_it():
    exaone = of_class("x/m", "exaone", "ExaoneForCausalLM")
    found = Judged(exaone, stack=EARLY)
    assert "added in 5.24.0" in found.reason and [lead.stack for lead in found.leads] == [LATE]
    assert Judged(exaone).states["library"] == "yes"
    assert Judged(of_class("x/m", "exaone", "OwnNameForCausalLM")).states["library"] == "unknown"


@pytest.mark.parametrize(
    ("kind", "name", "task"),
    [
        ("bert", "BertForMaskedLM", "fill-mask"),
        ("bert", "BertModel", None),
        ("t5", "T5ForConditionalGeneration", None),
        ("whisper", "WhisperForConditionalGeneration", "automatic-speech-recognition"),
        ("qwen3", "Qwen3ForCausalLM", "feature-extraction"),
        ("llama", "LlamaForSequenceClassification", "text-generation"),
    ],
)
def test_another_task_is_not_tested_and_no_failure(kind, name, task):
    found = Judged(of_class("x/m", kind, name, 0.1, pipeline_tag=task))
    assert (found.verdict, found.states["format"]) == ("out_of_scope", "yes")
    assert "do not cover its task" in found.reason


@pytest.mark.parametrize(("stack", "verdict"), [(LATE, "out_of_scope"), (FUTURE, "unknown")])
def test_a_class_that_is_not_the_types_own_has_no_relatives_in_it(stack, verdict):
    peer, rows = model("a/b"), [row("a/b", stack=stack)]
    found = Judged(peer, of_class("x/m", "llama", "LlamaForCausalLMEagle3"), rows=rows, stack=stack)
    assert (found.verdict, list(found.estimate.evidence)) == (verdict, [])
    assert Judged(peer, of_class("x/m", "llama", "LLaMAForCausalLM"), rows=rows, stack=stack).verdict == "likely"


@pytest.mark.parametrize(("stack", "verdict"), [(LATE, "unlikely"), (FUTURE, "unknown")])
def test_a_model_that_no_core_count_suits_is_never_likely(stack, verdict):
    models, rows = [model("a/b", "qwen2"), model("x/m", "qwen2", 111)], [row("a/b", stack=stack)]
    found = Judged(*models, rows=rows, heads={"x/m": 8}, stack=stack)
    assert (found.verdict, found.cores, found.instance) == (verdict, None, "trn2.48xlarge")


def test_expert_parallelism_has_no_rule_about_heads():
    assert Judged(model("x/m", "gpt_oss", 117), heads={"x/m": 8}).cores == 16


def test_a_relatives_exclusion_for_size_is_evidence_for_its_size_only():
    left_out, rows = model("a/big", "qwen2", 110), [row("a/big", "EXCLUDED", LATE, exclusion="too large")]
    sizes = {b: Judged(left_out, model("x/m", "qwen2", b), rows=rows).states["size"] for b in (70, 111, 140)}
    assert sizes == {70: "yes", 111: "no", 140: "no"}
    assert Judged(left_out, model("x/m", "llama", 111), rows=rows).states["size"] == "yes"


@pytest.mark.parametrize(
    ("billions", "instance", "words"),
    [
        (405, "trn2.48xlarge", "A trn2.48xlarge has enough"),
        (685, None, "a trn3.48xlarge has"),
        (2780, None, "No single instance"),
    ],
)
def test_a_model_too_large_is_pointed_only_to_an_instance_that_holds_it(billions, instance, words):
    found = Judged(model("x/m", billions=billions))
    assert (found.verdict, found.cores, found.instance) == ("out_of_scope", None, instance) and words in found.reason


def test_a_quantized_copy_is_sent_to_its_original_only_if_that_fits():
    for billions, sent in ((8, True), (685, False)):
        copy = model("x/m", billions=4, tags=["nvfp4"], base="quantized:a/b")
        found = Judged(model("a/b", billions=billions), copy)
        step = next_after(decide(found.row))
        assert (step.model == "a/b", found.states["size"] == "yes") == (sent, sent)


@pytest.mark.parametrize(
    ("original", "rows"),
    [
        (model("a/b", pipeline_tag="feature-extraction"), []),
        (model("a/b", "bloom", 30), []),
        (model("a/b"), [row("a/b", "FAIL", LATE)]),
    ],
)
def test_a_copy_is_not_sent_to_an_original_that_would_not_run_either(original, rows):
    found = Judged(original, model("x/m", billions=4, tags=["awq"], base="quantized:a/b"), rows=rows)
    assert (found.verdict, found.estimate.advice, found.leads[-1].model_id) == ("out_of_scope", None, "a/b")


def test_a_packed_count_names_no_instance_but_the_originals_size_does():
    copy = model("x/m", billions=397, tags=["int4"], base="quantized:a/b")
    assert "at least 794.0 GB" in Judged(copy).reason and "trn2" not in Judged(copy).reason
    assert "its original, a/b" in Judged(model("a/b", billions=396), copy).reason


def test_a_relatives_exclusion_far_below_the_limit_is_a_doubt_and_not_too_large():
    models = [model("a/small"), model("a/left", billions=35), model("x/m", billions=35)]
    rows = [row("a/small", stack=LATE), row("a/left", "EXCLUDED", LATE, exclusion="too large")]
    found = Judged(*models, rows=rows)
    assert (found.verdict, found.states["size"], found.cores) == ("unknown", "unknown", 4) and "a/left" in found.reason
    assert Judged(*models, rows=rows, heads={"x/m": 2}).verdict == "unlikely"
    itself = Judged(*models[:2], rows=rows, heads={"a/left": 2})
    assert (itself.verdict, itself.cores, itself.states["sharding"]) == ("unlikely", None, "no")


@pytest.mark.parametrize("billions", [0.01, 8, 30, 111, 405, 685])
@pytest.mark.parametrize("fields", [{}, {"tags": ["awq"]}, {"base": "adapter:a/b"}, {"library_name": "timm"}])
@pytest.mark.parametrize("kind", ["llama", "bloom", "exaone", "own_kind", None])
def test_every_estimate_is_in_plain_sentences_with_only_usable_core_counts(billions, fields, kind):
    models = [model("a/b", kind, billions), model("x/m", kind, billions, **fields)]
    world = estimator([*ANCHORS, row("a/b", stack=LATE)], models, {"x/m": 8})
    shown = Row(world, world.known.model("x/m"), EARLY)
    found, plan = shown.estimate, plan_for(world.planner(shown.model, EARLY), Workload())
    texts = [shown.reason, found.basis, found.advice, *found.warnings, *(check.text for check in found.checks)]
    for text in filter(None, [*texts, plan.headline, *plan.notes, *(option.text for option in plan.options)]):
        assert text.endswith(".") and not re.search(r"sweep|stack|shard|bf16|·|at least under", text)
        assert {int(count) for count in re.findall(r"(\d+) cores?\b", text)} <= {*COUNTS}


def test_another_library_is_advised_only_where_it_was_tested():
    painter = row("a/b", stack=LATE._replace(library="diffusers", library_version="0.41.0"))
    subject = model("x/m", None, library_name="diffusers")
    assert "--library diffusers" in Judged(subject, rows=[painter]).estimate.advice
    assert Judged(subject).estimate.advice is None


def test_code_of_its_own_is_mentioned_where_the_architecture_is_not_known():
    assert "code in its repository" in Judged(model("x/m", None, tags=["custom_code"])).estimate.check("library").text


def test_the_smallest_trn3_instance():
    assert [hardware.smallest_instance("trn3", cores).name for cores in (16, 17)] == [
        "trn3en.24xlarge",
        "trn3.48xlarge",
    ]


def test_a_failing_base_leads_to_the_nearest_stack_where_it_passes_cleanly():
    earliest = NEW._replace(library_version="5.20.2")
    rows = [row("a/b", "FAIL", LATE), row("a/b", stack=EARLY), row("a/b", stack=earliest)]
    models = [model("a/b"), model("x/m", base="finetune:a/b")]
    assert [(lead.before, lead.stack) for lead in Judged(*models, rows=rows).leads] == [
        ("It is likely to run with ", EARLY)
    ]
    rows[1] = row("a/b", stack=EARLY, cpu_match="N")
    assert Judged(*models, rows=rows).leads[0].stack == earliest


def test_mixed_evidence_leads_to_a_stack_where_it_is_not():
    rows = [row("a/b", "FAIL", LATE), row("a/c", stack=LATE), row("a/b", stack=EARLY), row("a/c", stack=EARLY)]
    found = Judged(model("a/b"), model("a/c"), model("x/m"), rows=rows)
    assert (found.verdict, [lead.stack for lead in found.leads]) == ("mixed", [EARLY])


def test_with_no_parameter_count_its_base_is_used_with_a_caution():
    models = [model("a/b", billions=32), model("x/m", billions=None, base="finetune:a/b")]
    found = Judged(*models, rows=[row("a/b", stack=LATE, cores=4)])
    assert (found.verdict, found.estimate.rule, found.cores) == ("likely", "base", 4)
    assert found.estimate.warnings == ["Its size is not known, so this assumes the size of its base model, a/b."]


def test_a_deleted_base_reads_as_deleted():
    adapter = model("x/m", base="adapter:a/gone")
    assert "deleted" in Judged(adapter, gone=["a/gone"]).leads[0].text
    assert "check that model next" in Judged(adapter).leads[0].text


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"tags": ["onnx", "base_model:quantized:a/b"], "parameters": {"BF16": 9}}, (None, "finetune", 9)),
        ({"tags": ["base_model:quantized:a/b"], "parameters": {"F32": 900, "I64": 1}}, (None, "finetune", 901)),
        ({"tags": ["pytorch", "onnx", "base_model:quantized:a/b"]}, (None, "finetune", None)),
        ({"tags": ["base_model:quantized:a/b"], "parameters": {"BF16": 6, "U8": 4}}, ("quantized", "quantized", 10)),
        ({"tags": ["base_model:quantized:a/b"]}, ("quantized", "quantized", None)),
        ({"parameters": {"BF16": 70}, "total": 1}, (None, None, 70)),
        ({"parameters": {"F16": 14, "U8": 25}, "model_type": "gpt_neox"}, (None, None, 14)),
    ],
)
def test_the_weights_own_types_and_counts_are_believed(record, expected):
    facts = facts_from_json({"id": "x/m", "tags": record.get("tags"), "safetensors": record, "config": record}, 0)
    assert (facts.quantization, facts.relation, facts.parameters) == expected and facts.other_format is None


def test_the_licence_and_chat_template_are_kept():
    found = [facts_from_json(model("x/m", tags=tags), 0) for tags in (["license:MIT", "conversational"], ["en"], [])]
    assert [(facts.license, facts.chat) for facts in found] == [("mit", True), (None, False), (None, None)]


@pytest.mark.parametrize(
    ("config", "heads"),
    [
        ({"num_heads": 6}, 6),
        ({"n_head": 48, "multi_query": True}, 1),
        ({"num_attention_heads": 128, "num_kv_heads": 8, "multi_query": True, "new_decoder_architecture": True}, 8),
        ({"n_heads": 48, "attn_config": {"kv_n_heads": 8}}, 8),
        ({"num_attention_heads": 32, "multi_query_group_num": 2}, 2),
        ({"num_heads": 16, "thinker_config": {"text_config": {"num_key_value_heads": 4}}}, 4),
        ({"text_config": 3, "num_heads": "many"}, None),
    ],
)
def test_head_counts_under_their_many_names(config, heads):
    assert kv_heads_from_config(config) == heads


@pytest.mark.parametrize(
    ("exclusion", "reason"),
    [
        ("weights do not fit", "It was left out of the tests: weights do not fit."),
        ("needs remote code.", "It is too large for the tests. It was left out of the tests: needs remote code."),
    ],
)
def test_an_excluded_row_says_why_and_what_else_stands_in_the_way(exclusion, reason):
    world = estimator([row("x/m", "EXCLUDED", LATE, exclusion=exclusion)], [model("x/m", billions=685)])
    shown = Row(world, world.known.model("x/m"), LATE)
    assert (shown.status.word, shown.reason) == ("Excluded", reason)


def test_a_relative_that_ran_with_remote_code_on_proves_nothing_about_running_with_it_off():
    models, rows = [model("a/b", "own_kind"), model("x/m", "own_kind")], [row("a/b", stack=LATE)]
    for script in ({}, {"run_py": None}, {"run_py": "load(trust_remote_code=TRUST)"}):
        found = Judged(*models, rows=[rows[0] | script])
        assert (found.verdict, found.states["library"], found.estimate.donors) == ("out_of_scope", "no", [])
        assert "a/b" in found.reason and "script a/b" in found.estimate.advice
    tagged = model("x/m", "own_kind", tags=["custom_code"])
    assert Judged(models[0], tagged, rows=[row("a/b", stack=FUTURE)], stack=FUTURE).verdict == "unknown"


def test_a_model_that_passed_with_its_own_code_keeps_its_script_and_gets_no_starter():
    world = estimator([*ANCHORS, row("x/m", stack=EARLY)], [model("x/m", "own_kind")])
    later = Row(world, world.known.model("x/m"), LATE)
    assert later.estimate.verdict == "likely" and "trust_remote_code" in later.estimate.check("library").text
    assert decide(later).way.kind == "recorded"
    for stack in (EARLY, LATE):
        assert decide(Row(world, world.known.model("x/m"), stack)).starter.cause == "remote_code"


def test_the_dataset_and_the_release_are_said_to_disagree_about_remote_code():
    rows = [row("x/m", "EXCLUDED", LATE, exclusion="needs trust_remote_code")]
    found = Judged(model("x/m", "deepseek_v3", 7, tags=["custom_code"]), rows=rows)
    said = found.estimate.check("library").text
    assert found.states["library"] == "yes" and said in found.estimate.warnings


@pytest.mark.parametrize(
    ("billions", "heads", "verdict"), [(35, None, "unknown"), (35, 2, "unlikely"), (110, 8, "unlikely")]
)
def test_a_model_left_out_for_size_that_memory_holds_is_not_called_too_large(billions, heads, verdict):
    rows = [row("x/m", "EXCLUDED", LATE, exclusion="weights do not fit")]
    found = Judged(model("x/m", billions=billions), rows=rows, heads={"x/m": heads})
    assert (found.verdict, found.cores) == (verdict, None)
    assert found.states["size"] != "no" and "too large" not in found.estimate.basis


@pytest.mark.parametrize("tags", [["awq"], ["gguf"]])
def test_a_copy_leads_to_the_versions_where_its_original_passes(tags):
    rows = [row("a/b", "FAIL", LATE), row("a/b", stack=EARLY)]
    found = Judged(model("a/b"), model("x/m", billions=None, tags=tags, base="quantized:a/b"), rows=rows)
    assert [(lead.model_id, lead.stack) for lead in found.leads] == [("a/b", LATE), ("a/b", EARLY)]


def test_a_pass_with_another_library_is_not_out_of_scope():
    painter = LATE._replace(library="diffusers", library_version="0.41.0")
    found = Judged(model("x/m", None, library_name="diffusers"), rows=[row("x/m", stack=painter)])
    assert (found.verdict, found.estimate.basis) == ("unknown", "It passed with Diffusers 0.41.0.")
    assert found.leads[0].stack == painter


def test_a_copy_of_the_kept_verdicts_never_holds_one_that_was_not_yet_written():
    """Another thread works out the verdicts at the worst moment: between the copies of the two arrays."""
    world = estimator([row("a/b", "EXCLUDED", LATE), *ANCHORS], [model("a/b", billions=700)])
    wanted = np.array([world.catalog.index_of("a/b")])

    def verdicts(estimator, indexes):
        models = estimator.catalog.models
        return estimator.values_for(LATE, indexes, lambda at: estimator.judge(models[at], LATE).verdict, object)

    verdicts(world, wanted[:0])
    other = threading.Thread(target=verdicts, args=(world, wanted))

    class Interrupted(np.ndarray):
        def copy(self):
            copied = np.array(self)
            other.start()
            other.join(0.2)  # it ends only if nothing makes it wait
            return copied

    values, is_set = world._kept[LATE]
    world._kept[LATE] = values.view(Interrupted), is_set
    later = world.knowing(LearnedFacts(configs={"z/anchor": '{"num_key_value_heads":8}'}))
    other.join()
    assert verdicts(later, wanted)[0] == "out_of_scope"
