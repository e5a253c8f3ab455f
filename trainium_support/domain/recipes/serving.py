"""What AWS says about serving a model, which a pass in the tests does not show."""

from pydantic import Field

from trainium_support.domain.dataset import ModelFacts
from trainium_support.domain.dataset.sdk import NEURON_DOCS, RELEASES, Architecture, Release, Served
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
    recipes = [(release, served) for release in reversed(RELEASES) for served in release.served]
    for release, served in recipes:
        for checkpoint, targets in served.checkpoints.items():
            if key_of(checkpoint) in keys:
                return _serving(release, served, targets, validated=True)
    for release, served in recipes:
        if facts and _is_of(facts, served.architecture):
            anywhere = {target for targets in served.checkpoints.values() for target in targets}
            return _serving(release, served, tuple(sorted(anywhere)), validated=False)
    return None


def _is_of(facts: ModelFacts, architecture: Architecture) -> bool:
    """The type alone is not enough: classifiers and draft heads share it."""
    if facts.adapter or facts.other_format or facts.quantization not in (None, architecture.quantization):
        return False
    if facts.model_type != architecture.model_type or facts.task not in (None, *architecture.tasks):
        return False
    if facts.model_class:
        return facts.model_class == architecture.model_class
    return facts.task is not None and not facts.custom_code


def _serving(release: Release, served: Served, targets: tuple[str, ...], *, validated: bool) -> Serving:
    url = f"{NEURON_DOCS}/vllm-neuron/docs/model-recipes/{served.page}.html"
    return Serving(engine=ENGINE, validated=validated, targets=targets, sdk=release.number, url=url)
