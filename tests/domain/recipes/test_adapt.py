"""When one model's recorded script suits another."""

import pytest

from tests.support.dataset import load, parquet, row, script
from trainium_support.domain.dataset.facts import ModelFacts
from trainium_support.domain.recipes.adapt import adapt, suits

DONOR = ModelFacts("acme/chat", "text-generation", model_type="lynx", model_class="LynxForCausalLM", chat=True)
PLAIN = script(DONOR.id)
CHAT = PLAIN + "tokenizer.apply_chat_template(messages)\n"


def is_suited(donor=DONOR, needs=1, columns=(), **changes):
    run = load(parquet([row(DONOR.id, run_py=CHAT) | dict(columns)])).runs[0]
    return suits(run, donor, DONOR._replace(**{"id": "someone/tune"} | changes), needs)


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
    ],
)
def test_sound(case):
    assert is_suited(**case)


@pytest.mark.parametrize(
    "case",
    [
        {"chat": False},
        {"chat": None},
        {"chat": False, "columns": {"run_py": PLAIN}},
        {"donor": DONOR._replace(chat=False), "columns": {"run_py": PLAIN}},
        {"needs": 2},
        {"columns": {"neuron_cores": 4}},
        {"columns": {"neuron_cores": None}},
        {"task": "image-text-to-text"},
        {"donor": None, "columns": {"runner": "run_multimodal"}},
        {"donor": None, "columns": {"run_py": CHAT + 'RUNNER = "run_multimodal"\n'}},
        {"task": None, "model_class": "LynxForSequenceClassification"},
        {"model_class": None, "model_type": "owl"},
        {"donor": None},
    ],
)
def test_not_sound(case):
    assert not is_suited(**case)


def test_a_script_with_an_odd_escape_is_adapted_without_a_warning(recwarn):
    run = load(parquet([row(DONOR.id, run_py=PLAIN + r"DIGIT = '\d'")])).runs[0]
    assert 'MODEL_ID = "c/d"' in adapt(run, "c/d", 1)
    assert not recwarn


@pytest.mark.parametrize(
    ("more", "becomes"),
    [
        ("# It needed trust_remote_code=True.\n", "# It needed trust_remote_code=True.\n"),
        ('"""With trust_remote_code=True."""\n', '"""With trust_remote_code=True."""\n'),
        ("f(trust_remote_code = True)", "f(trust_remote_code = False)"),
        ('f("#", trust_remote_code=True)', None),
        ("f(trust_remote_code=False or 1)", None),
        ("f(trust_remote_code=True if a else b)", None),
        ('run("--trust-remote-code")', None),
        ('WORKER = """\nTP = 1\n"""', None),
    ],
)
def test_only_code_is_changed_and_remote_code_is_never_left_on(more, becomes):
    text = adapt(load(parquet([row(DONOR.id, run_py=PLAIN + more)])).runs[0], "c/d", 2)
    assert text.endswith(becomes) if becomes else text is None
