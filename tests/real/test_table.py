"""The shipped table of releases, against the models that real Transformers builds."""

import json

import pytest

from tests.real.downloads import HERE, output_of
from trainium_support.domain.estimates import releases


@pytest.fixture(scope="module")
def library():
    return json.loads(output_of(HERE / "build_on_meta.py"))


def test_the_table_has_just_the_types_of_the_release(library):
    assert releases.covers(library["version"])
    assert {name for name in releases._table("types") if releases.support(library["version"], name)} == set(
        library["types"]
    )


def test_the_table_names_the_class_that_is_built(library):
    version = library["version"]
    assert len(library["built"]) > 50
    for model in library["built"]:
        assert model["class"] in getattr(releases.support(version, model["type"]), model["field"])
        assert releases.has_class(version, model["class"])


def test_the_table_has_the_plans_of_the_built_models(library):
    """The table is read from configurations. A built model's plan is put together from all of its parts."""
    stated, found = {}, {}
    for model in library["built"]:
        support = releases.support(library["version"], model["type"])
        if support.sharding != "unknown":
            layers = {key: style for key, style in model["tensor_plan"].items() if "*" in key}
            split = {key.rpartition(".")[2] for key, style in layers.items() if style == "colwise"}
            splits_keys, experts = bool(split & {"k_proj", "qkv_proj", "query_key_value"}), bool(model["expert_plan"])
            found[model["class"]] = ("tensor" if layers else "expert" if experts else "none", splits_keys, experts)
            stated[model["class"]] = (support.sharding, support.heads_must_divide, support.has_expert_plan)
    assert len(found) > 35
    assert stated == found


def test_two_ranks_need_a_plan(library, tiny):
    assert [releases.support(library["version"], name).sharding for name in ("gpt2", "llama")] == ["none", "tensor"]
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    gpt2, llama = json.loads(output_of(*torchrun, HERE / "load_on_ranks.py", tiny / "gpt2", tiny / "llama"))
    assert "has no `tp_plan`" in gpt2["error"]
    assert 0.5 <= llama["share"] < 0.6
