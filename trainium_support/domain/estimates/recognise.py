"""Which kind of model this is. Its class decides where it can, since a task is only a label that its author chose."""

import re

from trainium_support.domain.dataset import ModelFacts, kinds
from trainium_support.domain.dataset.facts import GENERATING_TASKS
from trainium_support.domain.dataset.kinds import KINDS, Kind
from trainium_support.domain.estimates import releases
from trainium_support.domain.estimates.relatives import generates_as
from trainium_support.domain.estimates.releases import Support

_HEADLESS = re.compile(r"(\w+?)(?:Model|ForPreTraining)")


def kind_of(facts: ModelFacts | None, version: str) -> Kind | None:
    """None where we have no script for it. `version` is that of Transformers, and may be one that we do not know."""
    if facts is None:
        return None
    if facts.library == kinds.TEXT_TO_IMAGE.library:
        return kinds.TEXT_TO_IMAGE if facts.task in kinds.TEXT_TO_IMAGE.tasks else None
    version = version if releases.covers(version) else releases.newest()
    name, support = facts.model_class or "", releases.support(version, facts.model_type)
    by_task = [kind for kind in KINDS if facts.task in kind.tasks and kind is not kinds.TEXT_TO_IMAGE]
    by_class = [kind for kind in KINDS if name.endswith(kind.endings)]
    if by_task == [kinds.EMBEDDING] and kinds.TEXT_CLASSIFIER not in by_class:  # these are made from any model
        return _features(name, version) or kinds.EMBEDDING
    if by_class and kinds.TEXT not in by_class:
        return next((kind for kind in by_class if kind in by_task), by_class[0])
    if facts.task in GENERATING_TASKS:
        return _generating(facts, support)
    if by_class or (support and generates_as(support, facts.model_type or "", name)):
        return _generating(facts, support) if by_task == [kinds.TEXT_TO_TEXT] or not facts.task else None
    if not facts.task:
        return _features(name, version)
    if name.endswith("ForPreTraining") and by_task == [kinds.FILL_MASK]:
        return kinds.FILL_MASK
    if name.endswith("ForConditionalGeneration") and by_task == [kinds.TEXT_TO_TEXT]:
        return kinds.TEXT_TO_TEXT
    return next((kind for kind in by_task if not (name and kind.endings)), None)


def _generating(facts: ModelFacts, support: Support | None) -> Kind:
    if support:
        text, image = (facts.model_class in each for each in (support.text_classes, support.image_text_classes))
        if text == image:
            text, image = bool(support.text_classes), bool(support.image_text_classes)
        if text != image:
            return kinds.IMAGE_AND_TEXT if image else kinds.TEXT
    return kinds.IMAGE_AND_TEXT if facts.task in kinds.IMAGE_AND_TEXT.tasks else kinds.TEXT


def _features(name: str, version: str) -> Kind | None:
    """A model with no head takes the input of the heads that Transformers has for it."""
    found = _HEADLESS.fullmatch(name)
    heads = {
        "ForCTC": kinds.AUDIO_FEATURES,
        "ForAudioClassification": kinds.AUDIO_FEATURES,
        "ForImageClassification": kinds.IMAGE_FEATURES,
    }
    return next((kind for head, kind in heads.items() if found and releases.has_class(version, found[1] + head)), None)
