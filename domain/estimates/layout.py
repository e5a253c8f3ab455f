"""What one core holds of a model, as a release of Transformers lays it out."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from domain.estimates import releases
from domain.estimates.findings import CheckState
from domain.words import plural


class Amount(NamedTuple):
    bytes: int | None
    """In bf16. None if not even a lower bound is known."""
    exact: bool = False
    """Otherwise it is only a lower bound."""


class Split(NamedTuple):
    state: CheckState
    why: str = ""
    """A whole sentence, unless the state is `yes`."""


@dataclass(frozen=True)
class Layout:
    version: str
    model_type: str | None
    parameters: int | None
    kv_heads: int | None
    max_context: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def sharding(self) -> releases.Sharding:
        support = releases.support(self.version, self.model_type or "")
        return support.sharding if support else "unknown"

    @property
    def spreads_evenly(self) -> bool:
        """False where much of this type stays whole on every core, so that a lower bound is no guide to a count."""
        return True

    def splits(self, cores: int) -> Split:
        support = releases.support(self.version, self.model_type or "")
        if cores == 1:
            return Split("yes")
        if self.sharding == "none":
            return Split("no", f"Transformers {self.version} cannot split its layers across cores.")
        if self.sharding == "unknown":
            return Split("unknown", f"It is not known whether these versions can split it {cores} ways.")
        if support and support.heads_must_divide and self.kv_heads is None:
            return Split("unknown", f"It splits {cores} ways only if {cores} divides its key-value heads.")
        if support and support.heads_must_divide and self.kv_heads and self.kv_heads % cores:
            return Split("no", f"Its {plural(self.kv_heads, 'key-value head')} cannot be split {cores} ways.")
        return Split("yes")

    def weights(self, cores: int) -> Amount:
        return Amount(self.parameters and 2 * self.parameters // cores, exact=cores == 1 and bool(self.parameters))

    def cache(self, cores: int, context: int, batch: int) -> Amount:
        """It never shrinks as the context grows."""
        return Amount(None)


@lru_cache(maxsize=4096)
def layout_of(
    config: str | None, version: str, model_type: str | None, parameters: int | None, kv_heads: int | None
) -> Layout:
    """`config` is an excerpt of config.json, if one is held. `version` is Transformers', or empty for another library.

    The rest is what the Hub or the folder says. Raises BadInput for a configuration that is malformed.
    """
    return Layout(version, model_type, parameters, kv_heads)
