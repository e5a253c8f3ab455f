"""When one model's recorded script suits another."""

import pytest

from tests.support.dataset import load, parquet, row, script
from trainium_support.domain.dataset.facts import ModelFacts
from trainium_support.domain.recipes.adapt import adapt, obstacle

DONOR = ModelFacts("acme/chat", "text-generation", model_type="lynx", model_class="LynxForCausalLM", chat=True)
PLAIN = script(DONOR.id)
CHAT = PLAIN + "tokenizer.apply_chat_template(messages)\n"


def obstacle_for(donor=DONOR, needs=1, columns=(), **changes):
    run = load(parquet([row(DONOR.id, run_py=CHAT) | dict(columns)])).runs[0]
    return obstacle(run, donor, DONOR._replace(**{"id": "someone/tune"} | changes), needs)


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"task": None},
        {"task": None, "model_class": None},
        {"needs": 8, "columns": {"neuron_cores": 2}},
        {"donor": None, "columns": {"runner": "run_dense"}},
        {"donor": DONOR._replace(chat=None)},
        {"chat": None, "columns": {"run_py": PLAIN}},
        {"chat": False, "donor": DONOR._replace(chat=False), "columns": {"run_py": PLAIN}},
        {"chat": None, "id": "ACME/chat"},
    ],
)
def test_sound(case):
    assert obstacle_for(**case) is None


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"chat": False}, "needs a chat template, and this model has none"),
        ({"chat": None}, "not known whether this model has one"),
        ({"chat": False, "columns": {"run_py": PLAIN}}, "for a model with a chat template"),
        ({"donor": DONOR._replace(chat=False), "columns": {"run_py": PLAIN}}, "for a model with no chat template"),
        ({"needs": 2}, "is for 1 core, and this model needs 2 cores"),
        ({"columns": {"neuron_cores": 4}}, "is for 4 cores, and this model needs 1 core"),
        ({"columns": {"neuron_cores": None}}, "core count"),
        ({"task": "image-text-to-text"}, "task text-generation, and this model's is image-text-to-text"),
        ({"donor": None, "columns": {"runner": "run_multimodal"}}, "task image-text-to-text"),
        ({"donor": None, "columns": {"run_py": CHAT + 'RUNNER = "run_multimodal"\n'}}, "task image-text-to-text"),
        ({"task": None, "model_class": "LynxForSequenceClassification"}, "class LynxForCausalLM"),
        ({"model_class": None, "model_type": "owl"}, "type lynx"),
        ({"donor": None}, "not known whether this one is of that kind"),
    ],
)
def test_not_sound(case, words):
    found = obstacle_for(**case)
    assert found.startswith("The script recorded for acme/chat ") and words in found


def test_a_script_with_an_odd_escape_is_adapted_without_a_warning(recwarn):
    run = load(parquet([row(DONOR.id, run_py=PLAIN + r"DIGIT = '\d'")])).runs[0]
    assert 'MODEL_ID = "c/d"' in adapt(run, "c/d", 1)
    assert not recwarn
