"""The folder reader and run.py accept just those checkpoints that the real libraries load rightly."""

import json

import pytest

from tests.real.downloads import HERE, Downloads, output_of
from tests.support.scripts import script_of
from trainium_support.service.folders.local_model import read_folder

PUBLISHED = [
    "openai-community/gpt2",
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "dslim/bert-base-NER",
    "google-t5/t5-small",
    "openai/whisper-tiny",
    "sentence-transformers/all-MiniLM-L6-v2",
    "microsoft/resnet-50",
    "facebook/wav2vec2-base-960h",
]


def test_all_three_agree_on_what_trainers_leave(tmp_path):
    (tmp_path / "run.py").write_text(script_of("/model", base="/base"), "utf-8")
    found = json.loads(output_of(HERE / "checkpoints.py", tmp_path / "saved", tmp_path / "run.py").splitlines()[-1])
    right = {name for name, (is_same, _) in found.items() if is_same}
    assert len(right) >= 25 and len(found) - len(right) >= 35
    assert {name for name in found if not read_folder(str(tmp_path / "saved" / name)).fault} == right
    assert {name for name, (_, script_loads) in found.items() if script_loads} == right


@pytest.fixture(scope="module")
def published():
    return Downloads(PUBLISHED, with_weights=True)


@pytest.mark.parametrize("name", PUBLISHED)
def test_no_published_model_is_refused(published, name):
    model = read_folder(published[name]["folder"])
    assert model.tensors and model.fault is None
