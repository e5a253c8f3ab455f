import ast

import pytest

from tests.support.dataset import MID, NEW, NEXT, OLD, estimator, load, model, parquet, row, script
from trainium_support.domain.browse.query import Query
from trainium_support.domain.dataset.facts import facts_from_json
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.backtest import backtest
from trainium_support.domain.estimates.estimate import Estimator
from trainium_support.domain.recipes.adapt import adapt
from trainium_support.filters import select

TESTED = [row("a/base"), row("a/bad", "FAIL"), row("a/owl", "FAIL")]
FACTS = [model("a/base"), model("a/bad", billions=30), model("a/owl", "owl")]


def judge(*models, rows=(), heads=None):
    """The last model's verdict, evidence and cores."""
    world = estimator([*TESTED, *rows], [*FACTS, *models], heads)
    subject = world.known.model(models[-1]["id"])
    estimate = world.judge(subject, NEW)
    return estimate.verdict, [r.model.id for r in estimate.evidence], estimate.cores


def test_its_own_run_on_the_nearest_stack_comes_first():
    rows = [row("x/m", "PASS", OLD), row("x/m", "FAIL", MID), row("x/m", "EXCLUDED", exclusion="quantized")]
    assert judge(model("x/m", base="finetune:a/base"), rows=rows)[:2] == ("unlikely", ["x/m"])


@pytest.mark.parametrize(
    "fields",
    [
        {"tags": ["fp8"]},
        {"tags": ["gguf"], "billions": None},
        {"tags": ["mlx"]},
        {"config": {"model_type": "llama", "quantization_config": {"bits": 4}}},
        {"safetensors": {"parameters": {"U8": 9, "BF16": 1}}},
        {"library_name": "peft"},
        {"library_name": "diffusers"},
        {"billions": 400},
    ],
)
def test_the_sweeps_limits_come_before_a_passing_base(fields):
    assert judge(model("x/m", base="finetune:a/base", **fields))[::2] == ("out_of_scope", None)


@pytest.mark.parametrize("relation", ["quantized", "adapter"])
def test_out_of_scope_points_to_the_original(relation):
    assert judge(model("x/m", base=f"{relation}:a/base"))[:2] == ("out_of_scope", ["a/base"])


def test_a_run_with_another_library_is_linked_but_makes_nothing_likely():
    images = NEW._replace(library="diffusers", library_version="0.4")
    world = estimator([row("a/b", "FAIL", NEW), row("a/b", "PASS", NEXT), row("c/d", stack=images)])
    estimate = world.judge(world.known.model("a/b"), images)
    assert (estimate.verdict, estimate.evidence[0].run.stack) == ("unknown", NEXT)


def test_an_exclusion_is_evidence_of_a_limit_only_if_it_names_one():
    for reason, verdict in [("needs trust_remote_code", "out_of_scope"), ("not prioritized", "mixed")]:
        assert judge(model("x/m"), rows=[row("x/m", "EXCLUDED", exclusion=reason)])[0] == verdict


def test_a_spare_copy_in_another_format_is_no_limit():
    assert judge(model("x/m", base="finetune:a/base", tags=["gguf", "onnx"]))[0] == "likely"


def test_a_chain_of_fine_tunes_is_followed():
    chain = [model("x/one", base="finetune:A/Base"), model("x/two", base="finetune:x/one")]
    assert judge(*chain) == ("likely", ["a/base"], 1)


@pytest.mark.parametrize(
    "models",
    [
        [model("x/m", base="finetune:a/base", billions=12)],
        [model("x/m", base="finetune:a/owl")],
        [model("x/m", base="merge:a/base")],
        [model("x/m", base="finetune:no/where")],
        [model("x/m", base="finetune:x/m")],
        [model("x/n", base="finetune:x/m"), model("x/m", base="finetune:x/n")],
    ],
    ids=["another size", "another architecture", "a merge", "dangling", "itself", "circular"],
)
def test_doubtful_lineage_falls_back_to_the_architecture(models):
    assert judge(*models)[:2] == ("mixed", ["a/base", "a/bad"])


def test_five_peers_nearest_in_size_and_how_many_there_are():
    sizes = [1, 2, 3, 4, 5, 6, 7, 70]
    peers = [model(f"p/{size}b", "cat", size) for size in sizes]
    world = estimator(
        [row(p["id"], "FAIL" if "70" in p["id"] else "PASS") for p in peers], [*peers, model("x/m", "cat", 5)]
    )
    estimate = world.judge(world.known.model("x/m"), NEW)
    assert [peer.model.id for peer in estimate.evidence] == ["p/5b", "p/6b", "p/4b", "p/7b", "p/3b"]
    assert estimate.verdict == "likely" and estimate.reason == (
        "8 models of the same architecture (cat) were tested with these versions. Of the 5 nearest in size, all passed."
    )


def test_a_name_is_no_evidence():
    assert judge(model("a/base-v2", None))[:2] == ("unknown", [])
    assert judge(model("a/base-v2", "new_kind"))[:2] == ("unknown", [])


def test_a_pass_in_doubt_and_a_much_larger_size_are_pointed_out():
    world = estimator([row("a/b", cpu_match="N")], [model("a/b", billions=1), model("x/m")])
    warnings = " ".join(world.judge(world.known.model("x/m"), NEW).warnings)
    assert "much larger" in warnings and "a/b passed, but its output differed" in warnings


@pytest.mark.parametrize(
    ("gigabytes", "heads", "target", "cores"),
    [
        (1.5, 8, "trn2", 1),  # the first three are the published points
        (16.4, 8, "trn2", 1),
        (29.5, 8, "trn2", 2),
        (29.5, 8, "trn3", 1),
        (65, 2, "trn2", None),
        (65, None, "trn2", 4),
        (500, 16, "trn2", None),
        (1, 8, "trn9", None),
    ],
)
def test_the_size_rule(gigabytes, heads, target, cores):
    assert hardware.cores_for(int(gigabytes * 1e9), heads, target) == cores


def test_a_relative_of_the_same_size_beats_the_size_rule():
    pair = [model("y/big", "cat", 8), model("x/m", "cat", 8.1)]
    assert judge(*pair, rows=[row("y/big", cores=4)])[2] == 4
    assert judge(*pair, rows=[row("y/big", cores=4)], heads={"x/m": 2})[2] == 1


def test_heads_that_no_degree_divides_are_no_reason_to_call_a_model_too_large():
    assert judge(model("x/m", billions=34), heads={"x/m": 2})[::2] == ("mixed", None)


def test_a_head_count_learned_later_changes_the_counts_with_the_row():
    rows = [row("a/huge", cores=16), row("a/twin", "EXCLUDED")]
    before = estimator(rows, [model("a/huge", billions=170), model("a/twin", billions=170)])
    after = Estimator(before.catalog, LearnedFacts(configs={"a/twin": '{"num_key_value_heads":8}'}), before)
    for world, verdict in ((before, "likely"), (after, "out_of_scope")):
        listing = select(world, Query(view="all", result="EXCLUDED"))
        assert (listing.page[0].estimate.verdict, listing.count_statuses()[listing.page[0].status]) == (verdict, 1)


def test_the_backtest_leaves_out_all_of_a_models_own_runs():
    rows = [row("c/1"), row("c/2"), row("c/3", "FAIL"), row("d/1", cores=2), row("d/1", stack=MID)]
    score = backtest(estimator(rows, [model(name, name[0]) for name in ("c/1", "c/2", "c/3", "d/1")]), NEW)
    assert score.judged == {"mixed": 2, "likely": 1, "unknown": 1}
    assert (score.right, score.calls, score.right_by_guessing_pass) == (0, 1, 0)
    assert (score.sized, score.size_exact, score.size_too_low) == (3, 2, 1)


def test_facts_of_the_wrong_type_are_missing_facts():
    odd = dict.fromkeys(["downloads", "tags", "config", "pipeline_tag"], 1.5) | {"safetensors": {"parameters": [1]}}
    assert facts_from_json({"id": "a/b"} | odd, 0) == facts_from_json({"id": "a/b"}, 0)


def adapted(text):
    return adapt(load(parquet([row("a/base", run_py=text)])).runs[0], "x/m", 2)


def test_an_adapted_script_changes_three_things_and_says_so():
    text = adapted(script("a/base") + 'MORE = {"é": 1, "trust_remote_code": True}\n')
    assert text.startswith("#!/usr/bin/env python3\n# ADAPTED AND UNTESTED")
    names = {}
    exec(compile(ast.parse(text), "run.py", "exec"), names)
    assert (names["MODEL_ID"], names["TP"]) == ("x/m", 2)
    assert (names["OPTIONS"], names["MORE"]) == ({"trust_remote_code": False}, {"é": 1, "trust_remote_code": False})


@pytest.mark.parametrize(
    "text",
    [
        "print('no constants')",
        script("a/other"),
        script("a/base", cores=4),
        *(
            script("a/base") + extra
            for extra in (
                "def broken(",
                "TP = 4",
                "TOKENIZER = 'a/base'",
                f"REVISION = '{'a' * 40}'",
                "load(trust_remote_code=FLAG)",
                "OPTIONS['trust_remote_code'] = True",
                "trust_remote_code = True",
                "def load(trust_remote_code=True): pass",
            )
        ),
    ],
)
def test_a_script_is_adapted_with_certainty_or_not_at_all(text):
    assert adapted(text) is None
