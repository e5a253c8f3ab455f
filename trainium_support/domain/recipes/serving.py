"""What AWS says about serving a model, which a pass in the tests does not show."""

from pydantic import Field

from trainium_support.domain.dataset import ModelFacts
from trainium_support.domain.dataset.sdk import NEURON_DOCS, RELEASES, Architecture
from trainium_support.domain.ids import key_of
from trainium_support.domain.values import Value
from trainium_support.domain.words import join_words

ENGINE = "vLLM Neuron"


class Serving(Value):
    engine: str
    validated: bool = Field(description="True if AWS validated this very model, false if only its architecture.")
    targets: tuple[str, ...]
    sdk: str
    url: str

    @property
    def sentence(self) -> str:
        how = f"with {self.engine} on {join_words([target.title() for target in self.targets])} (SDK {self.sdk})"
        if self.validated:
            return f"AWS has validated this model for serving {how}."
        return f"AWS has validated similar models for serving {how}, but not this one."


def serving_for(model_id: str, facts: ModelFacts | None) -> Serving | None:
    """From the newest SDK that names the checkpoint, else its architecture. None means only that nothing is known."""
    keys = {key_of(model_id), key_of(facts.id if facts else model_id)}
    if any(key.startswith("sample/") for key in keys):  # invented models
        return None
    found = []
    for release in reversed(RELEASES):
        for served in release.served:
            named = [targets for checkpoint, targets in served.checkpoints.items() if key_of(checkpoint) in keys]
            if named or (facts and _is_of(facts, served.architecture)):
                targets = named[0] if named else tuple(sorted(set().union(*served.checkpoints.values())))
                sdk, url = release.number, f"{NEURON_DOCS}/vllm-neuron/docs/model-recipes/{served.page}.html"
                found.append(Serving(engine=ENGINE, validated=bool(named), targets=targets, sdk=sdk, url=url))
    return max(found, key=lambda serving: serving.validated, default=None)


def _is_of(facts: ModelFacts, architecture: Architecture) -> bool:
    """The type alone is not enough: classifiers and draft heads share it."""
    if facts.adapter or facts.other_format or facts.quantization not in (None, architecture.quantization):
        return False
    if facts.model_type != architecture.model_type or facts.task not in (None, *architecture.tasks):
        return False
    if facts.model_class:
        return facts.model_class == architecture.model_class
    return facts.task is not None and not facts.custom_code
