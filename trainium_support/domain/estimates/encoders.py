"""Embedding models, rerankers and text classifiers, which take one pass and generate nothing."""

from typing import Literal, NamedTuple

from trainium_support.domain.dataset import ModelFacts


class Encoder(NamedTuple):
    script: Literal["embedding", "classifier"]
    noun: str


_EMBEDDING = Encoder("embedding", "embedding model")
_BY_TASK = {
    "feature-extraction": _EMBEDDING,
    "sentence-similarity": _EMBEDDING,
    "text-ranking": Encoder("classifier", "reranker"),
    "text-classification": Encoder("classifier", "text classifier"),
}


def encoder_of(facts: ModelFacts | None) -> Encoder | None:
    """The class outranks the task: some rerankers are chat models, with no head that gives a score."""
    if facts is None:
        return None
    by_task = _BY_TASK.get(facts.task or "")
    if (facts.model_class or "").endswith("ForSequenceClassification"):
        return by_task if by_task and by_task.script == "classifier" else _BY_TASK["text-classification"]
    return None if facts.model_class and by_task is not _EMBEDDING else by_task
