"""What varies between kinds of model. Having a script for a kind says nothing about whether it runs on Trainium."""

from typing import Literal, NamedTuple

from trainium_support.domain.dataset.facts import DEFAULT_TASK
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY

Runs = Literal["generates", "encodes_then_generates", "one_pass", "denoises"]
"""How it runs, which also decides what it keeps in memory."""


class Kind(NamedTuple):
    noun: str
    runs: Runs
    tasks: tuple[str, ...]
    """The Hub's words for it."""
    endings: tuple[str, ...]
    """Of the names of its checkpoints' classes."""
    loader: str
    """The library's class that loads it."""
    script: tuple[str, ...]
    """The names in recipes/scripts that run it: its class, then how that reads its inputs and shows its output."""
    packages: tuple[str, ...] = ()
    """Beside torch, Transformers and accelerate."""
    library: str = DEFAULT_LIBRARY

    @property
    def has_context(self) -> bool:
        """A picture or a sound has no length in tokens that a user chooses."""
        return self.script[0] not in ("MediaPass", "Transcriber", "Painter")


TEXT = Kind(
    noun="text model",
    runs="generates",
    tasks=(DEFAULT_TASK,),
    endings=("ForCausalLM", "LMHeadModel"),
    loader="AutoModelForCausalLM",
    script=("Generator", "text_prompts"),
)
IMAGE_AND_TEXT = Kind(
    noun="image and text model",
    runs="generates",
    tasks=("image-text-to-text", "any-to-any"),
    endings=(),
    loader="AutoModelForImageTextToText",
    script=("Generator", "picture_prompts"),
    packages=("pillow",),
)
TEXT_TO_TEXT = Kind(
    noun="translation or summary model",
    runs="encodes_then_generates",
    tasks=("translation", "summarization", "text2text-generation"),
    endings=(*(f"{name}ForConditionalGeneration" for name in ("T5", "Bart", "Pegasus", "M2M100")), "MarianMTModel"),
    loader="AutoModelForSeq2SeqLM",
    script=("Translator",),
    packages=("sentencepiece",),
)
SPEECH = Kind(
    noun="speech-to-text model",
    runs="encodes_then_generates",
    tasks=("automatic-speech-recognition",),
    endings=("WhisperForConditionalGeneration",),
    loader="AutoModelForSpeechSeq2Seq",
    script=("Transcriber",),
)
CTC_SPEECH = Kind(
    noun="speech-to-text model",
    runs="one_pass",
    tasks=("automatic-speech-recognition",),
    endings=("ForCTC",),
    loader="AutoModelForCTC",
    script=("MediaPass", "read_sound", "show_transcript"),
)
EMBEDDING = Kind(
    noun="embedding model",
    runs="one_pass",
    tasks=("feature-extraction", "sentence-similarity"),
    endings=(),
    loader="AutoModel",
    script=("Embedder",),
)
TEXT_CLASSIFIER = Kind(
    noun="text classifier",
    runs="one_pass",
    tasks=("text-classification", "zero-shot-classification"),
    endings=("ForSequenceClassification",),
    loader="AutoModelForSequenceClassification",
    script=("TextPass", "read_texts_or_pairs", "show_labels"),
)
RERANKER = TEXT_CLASSIFIER._replace(noun="reranker", tasks=("text-ranking",))
TOKEN_CLASSIFIER = Kind(
    noun="token classifier",
    runs="one_pass",
    tasks=("token-classification",),
    endings=("ForTokenClassification",),
    loader="AutoModelForTokenClassification",
    script=("TextPass", "read_texts", "show_entities"),
)
QUESTION_ANSWERING = Kind(
    noun="question-answering model",
    runs="one_pass",
    tasks=("question-answering",),
    endings=("ForQuestionAnswering",),
    loader="AutoModelForQuestionAnswering",
    script=("TextPass", "read_questions", "show_answer"),
)
FILL_MASK = Kind(
    noun="fill-mask model",
    runs="one_pass",
    tasks=("fill-mask",),
    endings=("ForMaskedLM",),
    loader="AutoModelForMaskedLM",
    script=("TextPass", "read_masked", "show_best_words"),
)
IMAGE_CLASSIFIER = Kind(
    noun="image classifier",
    runs="one_pass",
    tasks=("image-classification",),
    endings=("ForImageClassification",),
    loader="AutoModelForImageClassification",
    script=("MediaPass", "read_picture", "show_labels"),
    packages=("pillow",),
)
IMAGE_FEATURES = Kind(
    noun="image feature model",
    runs="one_pass",
    tasks=("image-feature-extraction",),
    endings=(),
    loader="AutoModel",
    script=("MediaPass", "read_picture", "show_features"),
    packages=("pillow",),
)
AUDIO_FEATURES = Kind(
    noun="audio feature model",
    runs="one_pass",
    tasks=("audio-feature-extraction",),
    endings=(),
    loader="AutoModel",
    script=("MediaPass", "read_sound", "show_features"),
)
TEXT_TO_IMAGE = Kind(
    noun="text-to-image model",
    runs="denoises",
    tasks=("text-to-image",),
    endings=("Pipeline",),
    loader="DiffusionPipeline",
    script=("Painter",),
    library="diffusers",
    packages=("diffusers", "pillow"),
)
KINDS = [kind for kind in list(globals().values()) if isinstance(kind, Kind)]
