"""The bounds for the kinds that run on one core, against what Transformers holds for real configurations."""

import json

import pytest

from tests.real.downloads import HERE, Downloads, output_of
from trainium_support.domain.dataset import kinds
from trainium_support.domain.dataset.config import excerpt_of
from trainium_support.domain.estimates.passes import layout_of_kind

TEXTS = (2, 512)
CASES = {  # the kind, the shape of a batch, and the lengths of the caches of the answer and the input
    "google-bert/bert-base-uncased": (kinds.FILL_MASK, TEXTS, None),
    "distilbert/distilbert-base-uncased": (kinds.TOKEN_CLASSIFIER, (2, 16), None),
    "FacebookAI/roberta-base": (kinds.TEXT_CLASSIFIER, TEXTS, None),
    "sentence-transformers/all-mpnet-base-v2": (kinds.EMBEDDING, TEXTS, None),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (kinds.EMBEDDING, (2, 8192), None),
    "google/flan-t5-small": (kinds.TEXT_TO_TEXT, (2, 4096), (200, 4096)),
    "facebook/bart-large-cnn": (kinds.TEXT_TO_TEXT, (2, 64), (200, 64)),
    "openai/whisper-tiny": (kinds.SPEECH, (2, 80, 3000), (448, 1500)),
    "facebook/wav2vec2-base-960h": (kinds.CTC_SPEECH, (2, 480_000), None),
    "google/vit-base-patch16-224": (kinds.IMAGE_CLASSIFIER, (2, 3, 224, 224), None),
    "microsoft/resnet-50": (kinds.IMAGE_CLASSIFIER, (2, 3, 224, 224), None),
    "facebook/dinov2-small": (kinds.IMAGE_FEATURES, (2, 3, 518, 518), None),
}


@pytest.fixture(scope="module")
def real():
    return Downloads(CASES)


@pytest.fixture(scope="module")
def measured(real):
    configs = {name: json.loads(excerpt_of(model["config"])) for name, model in real.had.items()}
    cases = [(config, CASES[name][0].loader, *CASES[name][1:]) for name, config in configs.items()]
    return dict(zip(configs, json.loads(output_of(HERE / "measure_passes.py", json.dumps(cases))), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_what_is_held_lies_between_the_bounds(real, measured, name):
    config, (kind, shape, _), truth = excerpt_of(real[name]["config"]), CASES[name], measured[name]
    layout = layout_of_kind(kind, config, truth["parameters"], 0)
    cache = layout.cache(1, shape[1], shape[0])
    assert layout.weights(1).bytes == truth["weights"]
    assert (layout.least_cache(shape[1], shape[0]) or 0) <= truth["peak"] <= cache.bytes < 12 * truth["peak"]
    uncounted = layout_of_kind(kind, config, None, 0)
    assert (uncounted.least_weights or 0) <= truth["weights"]
    assert not uncounted.weights(1).exact or truth["weights"] <= uncounted.weights(1).bytes
