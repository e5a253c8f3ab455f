"""Finding the tested models that are most like an untested one."""

import math
from bisect import bisect_left
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from trainium_support.domain.dataset import Model, ModelFacts, Run
from trainium_support.domain.estimates import releases
from trainium_support.domain.estimates.releases import Support, spelled
from trainium_support.domain.memo import Memo

MAX_PEERS = 5
SAME_SIZE = 0.05


class Relative(NamedTuple):
    model: Model
    run: Run

    @property
    def parameters(self) -> int | None:
        return self.model.facts.parameters if self.model.facts else None


def same_size(first: int | None, second: int | None) -> bool:
    return bool(first and second and abs(first - second) <= SAME_SIZE * max(first, second))


def same_architecture(first: ModelFacts, second: ModelFacts) -> bool:
    """A classifier or a draft head on a language model's body is another architecture, where the class shows it."""
    if first.model_type is None or first.model_type != second.model_type:
        return False
    if first.model_class and second.model_class:
        return spelled(first.model_class) == spelled(second.model_class)
    return _is_usual(first.model_type, first.model_class or second.model_class)


@lru_cache(maxsize=4096)
def _is_usual(model_type: str, name: str | None) -> bool:
    """Whether a model of this type whose class is not known can be taken to have this one."""
    support = releases.support(releases.newest(), model_type)
    if not (name and support and (support.text_classes or support.image_text_classes)):
        return True
    return generates_as(support, model_type, name)


def generates_as(support: Support, model_type: str, name: str) -> bool:
    """Whether a checkpoint of this class is what the type generates text with."""
    classes = (*support.text_classes, *support.image_text_classes)
    # A type that was adopted late may load under another's class: exaone's ExaoneForCausalLM loads as Llama.
    usual = (*classes, f"{model_type}ForCausalLM") if classes else ()
    return spelled(name) in map(spelled, usual)


class Peers:
    """The runs of one stack, by architecture and size."""

    def __init__(self, runs: list[tuple[Model, Run]]) -> None:
        self._by_type: dict[str | None, list[Relative]] = defaultdict(list)
        for model, run in runs:
            if model.facts:
                self._by_type[model.facts.model_type].append(Relative(model, run))
        self._families = Memo(10_000)  # class names come from visitors' look-ups too

    def nearest(self, model: Model, facts: ModelFacts) -> tuple[list[Relative], int]:
        """The other models of this architecture that are nearest in size, and how many there are in all."""
        window = family = self.family(facts)
        if facts.parameters:
            at = bisect_left(family, facts.parameters, key=_size)
            window = family[max(at - MAX_PEERS - 1, 0) : at + MAX_PEERS + 1]

        def distance(peer: Relative) -> tuple[float, int]:
            gap = abs(math.log(_size(peer) / facts.parameters)) if facts.parameters and _size(peer) else math.inf
            return gap, -(peer.model.downloads or 0)

        peers = sorted((peer for peer in window if peer.model is not model), key=distance)
        is_member = bool(family and model.run_on(family[0].run.stack))
        return peers[:MAX_PEERS], len(family) - is_member

    def family(self, facts: ModelFacts) -> list[Relative]:
        """Smallest first."""
        return self._families((facts.model_type, facts.model_class), self._gather, facts)

    def _gather(self, facts: ModelFacts) -> list[Relative]:
        members = self._by_type.get(facts.model_type, ())
        return sorted(
            (peer for peer in members if peer.model.facts and same_architecture(facts, peer.model.facts)), key=_size
        )


def _size(peer: Relative) -> int:
    return peer.parameters or 0
