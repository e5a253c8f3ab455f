"""All that is known about models: a catalog, and what look-ups have added to it."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from trainium_support.domain.dataset.catalog import Catalog, Model
from trainium_support.domain.dataset.config import heads_in
from trainium_support.domain.dataset.facts import ModelFacts
from trainium_support.domain.ids import Key, key_of

MAX_CHAIN = 8


@dataclass(frozen=True)
class LearnedFacts:
    """What visitors' look-ups have added since the catalog was built."""

    facts: Mapping[Key, ModelFacts] = field(default_factory=dict)
    """Under the id that was asked for, which may be an old name."""
    missing: frozenset[Key] = frozenset()
    configs: Mapping[Key, str | None] = field(default_factory=dict)
    token: str = field(default_factory=lambda: secrets.token_hex(8), compare=False)
    """Tells a page that something has been learned since it last asked."""

    def changed_since(self, before: "LearnedFacts") -> set[Key]:
        pairs = (*(self.facts.items() ^ before.facts.items()), *(self.configs.items() ^ before.configs.items()))
        return {key for key, _ in pairs}


@dataclass(frozen=True, eq=False)
class KnownModels:
    catalog: Catalog
    learned: LearnedFacts

    def model(self, model_id: str) -> Model | None:
        """A listed model, or one that was looked up, under any of its names."""
        if listed := self.catalog.find(model_id):
            return listed
        facts = self.learned.facts.get(key_of(model_id))
        return (self.catalog.find(facts.id) or Model(facts.id, facts)) if facts else None

    def facts(self, model: Model) -> ModelFacts | None:
        return model.facts or self.learned.facts.get(model.key)

    def kv_heads(self, model: Model) -> int | None:
        return self.catalog.hub.kv_heads.get(model.key) or heads_in(self.learned.configs.get(model.key))

    def config(self, model: Model) -> str | None:
        return self.learned.configs.get(model.key) or self.catalog.hub.configs.get(model.key)

    def asked_for_config(self, model: Model) -> bool:
        return model.key in self.catalog.hub.configs or model.key in self.learned.configs

    def is_gone(self, model_id: str) -> bool:
        """Whether the Hub has said that there is no such public model."""
        key = key_of(model_id)
        return key in self.catalog.hub.missing or key in self.learned.missing

    def ancestors(self, model: Model) -> Iterator[tuple[str, Model | None]]:
        """Up a chain of fine-tunes, until it ends, dangles or meets itself."""
        seen = {model.key}
        facts = self.facts(model)
        while facts and facts.base and facts.relation == "finetune" and len(seen) <= MAX_CHAIN:
            base = self.model(facts.base)
            if base and base.key in seen:
                return
            yield facts.base, base
            if base is None:
                return
            seen.add(base.key)
            facts = self.facts(base)
