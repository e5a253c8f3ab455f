"""The starter that follows a plan, and the starter of a folder that has no weights yet."""

import pytest

from tests.domain.recipes.test_starter import constants_of
from tests.service.folders.test_local_model import FIRST, SECOND, SHARDED, WHOLE, write
from tests.support.dataset import NEW, model, parquet, row
from trainium_support.domain.errors import NotFound
from trainium_support.domain.outcomes import Question, steps
from trainium_support.domain.workload import SHORT_PROMPT, Workload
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

    def answer(subject, workload=SHORT_PROMPT):
        if isinstance(subject, str):
            return Lookup(store).answer(store.state, Question(subject, workload=workload))
        write(tmp_path / "m", subject)
        name = str(tmp_path / "m")
        return OwnLookup(store, {name: read_folder(name)}).answer(store.state, Question(name, workload=workload))

    yield answer
    store.stop()


def settings_of(outcome):
    assert outcome.way is outcome.starter
    return [constants_of(steps.script_of(outcome.way))[name] for name in ("CORES", "CONTEXT", "BATCH")]


def test_a_larger_workload_outranks_a_recorded_pass(ask):
    assert ask("acme/Lynx-8B").way.kind == ask("acme/Lynx-8B", Workload(1024, 1)).way.kind == "recorded"
    outcome = ask("acme/Lynx-8B", Workload(32768, 16))
    assert settings_of(outcome) == [8, 32768, 16]
    assert steps.recipe_of(outcome.way).machine.instance.name == outcome.row.instance.name == "trn2.48xlarge"


def test_a_smaller_workload_keeps_the_cores_of_the_pass_and_is_still_run_as_asked(ask):
    outcome = ask("acme/Lynx-70B", Workload(512))
    assert (outcome.row.sized_by, settings_of(outcome)) == ("run", [8, 512, 1])


def test_a_plan_may_use_more_cores_than_were_ever_tested(ask):
    assert ask("someone/huge").blocker.finding.name == "size"
    assert settings_of(ask("someone/huge", Workload(2048))) == [32, 2048, 1]


def test_where_nothing_fits_the_refusal_names_a_context_that_does(ask):
    outcome = ask({"config.json": SEVENTY}, Workload(131072, 8))
    longest = max(option.longest_context or 0 for option in outcome.row.plan.options)
    with pytest.raises(NotFound, match=f"{longest:,} tokens"):
        steps.starter_of(outcome)
    assert (outcome.way, outcome.blocker.cause) == (None, "fit")
    assert settings_of(ask({"config.json": SEVENTY}, Workload(longest, 8))) == [8, longest, 8]


def test_where_nothing_is_known_to_fit_there_is_no_script(ask):
    assert ask("acme/Lynx-70B", Workload(4096, 2)).blocker.cause == "fit"


@pytest.mark.parametrize(("config", "cores"), [(SEVENTY, 8), (HUGE, 1)])
def test_a_config_alone_gets_a_starter_that_begins_with_a_dry_run(ask, config, cores):
    outcome = ask({"config.json": config})
    assert (outcome.trust, settings_of(outcome)) == ("none", [cores, 1024, 1])
    assert steps.recipe_of(outcome.way).rehearse == "python3 run.py --dry-run"
    assert bool(outcome.way.despite) == (config is HUGE)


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
    assert ask(files).way is None


def test_the_dry_run_is_offered_where_a_rehearsal_would_not_fit(ask):
    assert steps.recipe_of(ask(WHOLE).starter).rehearse == "python3 run.py --cpu"
    recipe = steps.recipe_of(ask("acme/Lynx-70B").starter)
    assert recipe.rehearse == "python3 run.py --dry-run"
    assert "--dry-run" in str(recipe.rehearsal) and "--cpu" in str(recipe.rehearsal)
