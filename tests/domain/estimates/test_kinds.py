"""Each kind of model gets its own script, and no verdict that the tests do not support."""

import pytest

from tests.support.dataset import NEW, estimator, model, row
from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import ModelFacts, kinds
from trainium_support.domain.estimates.recognise import kind_of
from trainium_support.domain.outcomes import decide

STACK = NEW._replace(library_version="5.24.0")
CASES = [
    ("translation", "t5", "T5ForConditionalGeneration", kinds.TEXT_TO_TEXT),
    (None, "t5", "T5ForConditionalGeneration", kinds.TEXT_TO_TEXT),
    ("text-generation", "mt5", "MT5ForConditionalGeneration", kinds.TEXT_TO_TEXT),
    ("summarization", "bart", "BartForConditionalGeneration", kinds.TEXT_TO_TEXT),
    ("summarization", "led", "LEDForConditionalGeneration", kinds.TEXT_TO_TEXT),
    ("automatic-speech-recognition", "whisper", "WhisperForConditionalGeneration", kinds.SPEECH),
    ("automatic-speech-recognition", "wav2vec2", "Wav2Vec2ForCTC", kinds.CTC_SPEECH),
    ("token-classification", "bert", "BertForTokenClassification", kinds.TOKEN_CLASSIFIER),
    ("question-answering", "distilbert", "DistilBertForQuestionAnswering", kinds.QUESTION_ANSWERING),
    ("fill-mask", "roberta", "RobertaForMaskedLM", kinds.FILL_MASK),
    ("fill-mask", "bert", "BertForPreTraining", kinds.FILL_MASK),
    ("zero-shot-classification", "bart", "BartForSequenceClassification", kinds.TEXT_CLASSIFIER),
    ("text-ranking", "bert", "BertForSequenceClassification", kinds.RERANKER),
    ("sentence-similarity", "mpnet", "MPNetForMaskedLM", kinds.EMBEDDING),
    ("feature-extraction", "qwen3", "Qwen3ForCausalLM", kinds.EMBEDDING),
    ("image-classification", "vit", "ViTForImageClassification", kinds.IMAGE_CLASSIFIER),
    ("image-feature-extraction", "dinov2", "Dinov2Model", kinds.IMAGE_FEATURES),
    ("feature-extraction", "wavlm", "WavLMModel", kinds.AUDIO_FEATURES),
    (None, "wav2vec2", "Wav2Vec2ForPreTraining", kinds.AUDIO_FEATURES),
    ("object-detection", "detr", "DetrForObjectDetection", None),
    ("text-ranking", "qwen3", "Qwen3ForCausalLM", None),
    ("text-classification", "bert", "BertModel", None),
    ("text-to-speech", "speecht5", "SpeechT5ForTextToSpeech", None),
]


@pytest.mark.parametrize(("task", "model_type", "name", "kind"), CASES)
def test_a_kind_that_was_never_tested_gets_a_script_and_is_not_likely(task, model_type, name, kind):
    item = model("x/m", model_type, billions=0.1) | {"pipeline_tag": task}
    item["config"]["architectures"] = [name]
    world = estimator([row("a/b", stack=STACK)], [model("a/b", "qwen3"), item])
    outcome = decide(Row(world, world.known.model("x/m"), STACK))
    assert (outcome.row.kind, outcome.untested_kind, outcome.trust) == (kind, kind, "none")
    assert (outcome.way and outcome.way.cores) == (kind and 1)


@pytest.mark.parametrize(("task", "kind"), [("text-to-image", kinds.TEXT_TO_IMAGE), ("text-to-video", None)])
def test_only_a_pipeline_that_makes_pictures_from_text_has_a_script(task, kind):
    assert kind_of(ModelFacts("x/m", task, "diffusers"), "5.24.0") is kind
