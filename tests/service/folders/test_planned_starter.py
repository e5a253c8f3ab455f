"""The starter that follows a plan, and the starter of a folder that has no weights yet."""

import pytest

from tests.domain.recipes.test_starter import constants_of
from tests.service.folders.test_local_model import FIRST, SECOND, SHARDED, WHOLE, write
from tests.support.dataset import NEW, model, parquet, row
from trainium_support.domain.dataset.stacks import StackChoice
from trainium_support.domain.errors import NotFound
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Lookup
from trainium_support.service.folders import OwnLookup, read_folder
from trainium_support.service.loading import Store
from trainium_support.settings import Settings

SHAPE = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "head_dim": 128, "vocab_size": 128256}
SHAPE |= {"max_position_embeddings": 131072, "num_key_value_heads": 8, "tie_word_embeddings": False}
EIGHT = SHAPE | {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32}
SEVENTY = SHAPE | {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80, "num_attention_heads": 64}
HUGE = SEVENTY | {"num_hidden_layers": 240, "num_key_value_heads": 32}


@pytest.fixture
def ask(hub, tmp_path):
    """About a Hub id, or about a folder with the given files."""
    hub.models = [each for each in hub.models if each["id"] != "acme/Lynx-8B"]
    hub.models.append(model("acme/Lynx-8B", billions=8.03, config_file=EIGHT))
    hub.models.append(model("someone/huge", billions=219.6, config_file=HUGE))
    known = NEW._replace(library_version="5.24.0")  # a release whose layouts are known
    hub.files = {
        "data/a.parquet": parquet([row("acme/Lynx-8B", stack=known), row("acme/Lynx-70B", stack=known, cores=8)])
    }
    store = Store(Settings())
    store.refresh()

    def answer(subject, workload=None):
        if isinstance(subject, str):
            return Lookup(store).answer(subject, StackChoice(), thorough=True, workload=workload)
        write(tmp_path / "m", subject)
        name = str(tmp_path / "m")
        return OwnLookup(store, {name: read_folder(name)}).answer(name, StackChoice(), workload=workload)

    yield answer
    store.stop()


def settings_of(answer):
    assert answer.offer == answer.starter() and answer.offer.recipe.script == answer.script(adapted=True)
    return [constants_of(answer.offer.recipe.script)[name] for name in ("CORES", "CONTEXT", "BATCH")]


def test_a_workload_outranks_a_recorded_pass(ask):
    assert ask("acme/Lynx-8B").recipe.kind == "recorded"
    answer = ask("acme/Lynx-8B", Workload(32768, 16))
    assert settings_of(answer) == [8, 32768, 16] and answer.script(adapted=False) == answer.recipe.script
    assert answer.recipe.instance.name == "trn2.48xlarge" and "8 copies" in answer.plan.chosen.text


def test_a_plan_may_use_more_cores_than_were_ever_tested(ask):
    assert ask("someone/huge").offer is None
    answer = ask("someone/huge", Workload(2048))
    assert settings_of(answer) == [32, 2048, 1] and "No model was tested on more than 16 cores" in answer.offer.note


def test_where_nothing_fits_the_refusal_names_a_context_that_does(ask):
    answer = ask({"config.json": SEVENTY}, Workload(131072, 8))
    longest = max(option.longest_context or 0 for option in answer.plan.options)
    with pytest.raises(NotFound, match=f"does not fit on any number.*longest that fits is {longest:,} tokens"):
        answer.script(adapted=False)
    assert answer.offer is None
    assert settings_of(ask({"config.json": SEVENTY}, Workload(longest, 8))) == [8, longest, 8]


def test_where_nothing_is_known_to_fit_the_refusal_offers_the_dry_run(ask):
    with pytest.raises(NotFound, match=r"may or may not fit.*--dry-run --ranks N --context 4096 --batch 2"):
        ask("acme/Lynx-70B", Workload(4096, 2)).starter()


@pytest.mark.parametrize(("config", "cores"), [(SEVENTY, 8), (HUGE, 1)])
def test_a_config_alone_gets_a_starter_that_begins_with_a_dry_run(ask, config, cores):
    answer = ask({"config.json": config})
    assert (answer.headline, answer.row.estimate.verdict) == ("It has no weights yet", "out_of_scope")
    assert "dry run" in answer.reasons[-1] and settings_of(answer) == [cores, 1024, 1]
    assert answer.offer.recipe.rehearse == "python3 run.py --dry-run"
    assert "Save the weights" in answer.offer.recipe.steps[-1].warning
    assert ("need more than the 16 cores" in answer.offer.note) == (config is HUGE)


@pytest.mark.parametrize(
    "files",
    [
        WHOLE | SHARDED | {SECOND: None},
        WHOLE | SHARDED | {FIRST: None, SECOND: None},
        {"config.json": EIGHT | {"quantization_config": {"quant_method": "awq", "bits": 4}}},
        {"config.json": b"\xef\xbb\xbf" + b'{"model_type": "llama", "architectures": ["LlamaForCausalLM"]}'},
    ],
)
def test_partly_missing_weights_or_a_config_that_will_not_load_get_none(ask, files):
    assert ask(files).offer is None


def test_the_dry_run_is_offered_where_a_rehearsal_would_not_fit(ask):
    assert ask(WHOLE).starter().recipe.rehearse == "python3 run.py --cpu"
    recipe = ask("acme/Lynx-70B").starter().recipe
    assert recipe.rehearse == "python3 run.py --dry-run"
    assert "--dry-run" in str(recipe.rehearsal) and "--cpu" in str(recipe.rehearsal)
