"""What one core holds of a model, as a release of Transformers lays it out. docs/memory.md has the method."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from trainium_support.domain.estimates import reading, releases, shapes
from trainium_support.domain.estimates.findings import CheckState
from trainium_support.domain.estimates.reading import Reading
from trainium_support.domain.words import plural

BF16 = 2
_ALIGNMENT = 8  # torch's grouped product, which runs the experts, takes only such widths
_MOST_STATE = 2_500_000_000  # half of what a plan keeps free on a trn2 core
ONLY_A_MINIMUM = "we can work out only the least memory that it needs"
BY_EXPERT = (
    "On several cores, this architecture is split by expert. In the published tests, only 1 of the 6 models that "
    "were split that way passed."
)
FULL_WINDOWS = (
    "Some of its layers look at only a window of the text. The starter script holds the whole context in them too, "
    "so that they are not compiled again for each token, and the figures count that."
)
_NO_SIZES = "Its config.json leaves some sizes of its layers to their defaults"
_SAME = 0.002  # a count this near to that of a type's defaults shows that the model has them
_SLACK = 0.1
"""How far a checkpoint's count may be from the computed one: it can have heads that are never loaded."""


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
    """Lower bounds, from a model's type, size and heads alone."""

    version: str
    model_type: str | None
    """Its language model's, where the checkpoint chooses that."""
    parameters: int | None
    kv_heads: int | None
    max_context: int | None = None
    notes: tuple[str, ...] = ()
    is_unusual: bool = False
    """Its configuration has something that the splits of its type were not tried with."""
    fewest_parameters: int = 0
    """A lower bound, for where `parameters` is not known."""

    @property
    def sharding(self) -> releases.Sharding:
        support = releases.support(self.version, self.model_type)
        return support.sharding if support else "unknown"

    @property
    def spreads_evenly(self) -> bool:
        """False where much of this type stays whole on every core, so that a lower bound is no guide to a count."""
        rule = releases.rule(self.version, self.model_type)
        return not (rule and "uneven" in rule.traits)

    @property
    def by_expert(self) -> bool:
        """Whether splitting it gives each core some of its experts, whole."""
        return releases.splits_by_expert(self.version, self.model_type)

    def splits(self, cores: int) -> Split:
        if cores == 1:
            return Split("yes")
        if self.sharding == "none":
            return Split("no", f"Transformers {self.version} cannot split its layers across cores.")
        support = releases.support(self.version, self.model_type)
        if not support or support.sharding == "unknown":
            return _not_known(cores)
        if support.heads_must_divide:
            if self.kv_heads is None:
                why = f"It can be split only if its number of key-value heads is a multiple of {cores}."
                return Split("unknown", why)
            if self.kv_heads % cores:
                return _indivisible(self.kv_heads, "key-value head", cores)
        if self.by_expert:
            return Split("unknown", f"It can be split only if any experts that it has divide among {cores} cores.")
        rule = releases.rule(self.version, self.model_type)
        # Where layers differ in their heads, one count of them does not settle it.
        if not rule or rule.splits_if or self.is_unusual or "global_head_dim" in rule.fields:
            return _not_known(cores)
        return Split("yes") if _ran_split(rule) else _not_known(cores)

    def weights(self, cores: int) -> Amount:
        exact = cores == 1 and bool(self.parameters)
        return Amount(BF16 * (self.parameters or self.fewest_parameters) // cores or None, exact)

    def cache(self, cores: int, context: int, batch: int) -> Amount:
        """It never shrinks as the context grows."""
        return Amount(None)


@dataclass(frozen=True, kw_only=True)
class _Computed(Layout):
    """From a configuration that its type's rule covers."""

    model: Reading

    @property
    def sharding(self) -> releases.Sharding:
        return "tensor" if self._has("tensor") else "expert" if self._has("expert") else "none"

    @property
    def by_expert(self) -> bool:
        return self._has("expert") and "experts" in self.model.shape.terms

    def _has(self, trait: str) -> bool:
        return trait in self.model.rule.traits

    def splits(self, cores: int) -> Split:
        # A plan can cover only the embedding and head. That runs, though it saves little.
        if cores == 1 or (self.sharding == "none" and not self.model.rule.split):
            return super().splits(cores)
        rule, sizes, shape = self.model.rule, self.model.sizes, self.model.shape
        counts = [(heads, "key-value head") for heads, _ in shape.caches if self._has("cache_splits")]
        if self._has("whole_heads"):
            counts.append((sizes.get("num_attention_heads") or 0, "attention head"))
        if self.by_expert and self._has("whole_experts"):
            counts.append((sizes["num_experts"], "expert"))
        for count, noun in counts:
            if count % cores:
                return _indivisible(count, noun, cores)
        widths = {width for term in rule.split for width in shape.widths.get(term, ())} | {*self.model.towers.heads}
        if "experts" in rule.split and "experts" in shape.terms:
            each = [width // _ALIGNMENT if width % _ALIGNMENT == 0 else 1 for width in shape.widths["experts"]]
            widths.update([sizes["num_experts"]] if self.by_expert else each)
        if not self._has("any_heads") and "query" in rule.split:
            widths.update(filter(None, map(sizes.get, ("num_attention_heads", "num_key_value_heads"))))
        tables = ("tied" if self.model.tied else "untied") + self.model.mixed
        if not self._has(f"{tables}_odd"):
            widths.add(sizes["vocab_size"])
        was_run = self._has(tables) and all(sizes.get(name) == value for name, value in rule.splits_if.items())
        return Split("yes") if was_run and not any(width % cores for width in widths) else _not_known(cores)

    def weights(self, cores: int) -> Amount:
        if cores > 1 and not (self._has("shares") or (self._has("none") and _ran_split(self.model.rule))):
            return Amount(BF16 * self.model.language_model(1) // cores)
        towers, split, _ = self.model.towers
        exact = towers is not None and (cores == 1 or split is not None)
        beside, split = towers or 0, split if towers and split is not None else towers or 0
        return Amount(BF16 * (self.model.language_model(cores) + beside - split + split // cores), exact)

    def cache(self, cores: int, context: int, batch: int) -> Amount:
        if not self._has("cache"):
            return Amount(None)
        shape = self.model.shape
        was_seen = cores == 1 or self._has("none") or _ran_split(self.model.rule)
        ways = cores if self._has("cache_splits") or not was_seen else 1
        numbers = context * sum(layers * heads * width for (heads, width), layers in shape.caches.items())
        is_all = not self._has("more_cache") and 4 * shape.state * batch <= _MOST_STATE
        return Amount(int(BF16 * batch * numbers // ways), was_seen and is_all)


def _ran_split(rule: shapes.Rule) -> bool:
    return "tied" in rule.traits or "untied" in rule.traits


def _not_known(cores: int) -> Split:
    return Split("unknown", f"It is not known whether these versions can split it across {cores} cores.")


def _indivisible(count: int, noun: str, cores: int) -> Split:
    parts = f"single {noun}" if count == 1 else plural(count, noun)
    return Split("no", f"Its {parts} cannot be split across {cores} cores.")


def fewest_unpacked(count: int | None) -> int:
    """From a quantized model's count, which packing lowers, but its scales and unused heads raise a little."""
    return int((count or 0) * (1 - _SLACK))


@lru_cache(maxsize=4096)
def layout_of(
    config: str | None,
    version: str,
    model_type: str | None,
    parameters: int | None,
    kv_heads: int | None,
    fewest_parameters: int = 0,
) -> Layout:
    """`config` is an excerpt of config.json, if one is held. `version` is Transformers', or empty for another library.

    The rest is what the Hub or the folder says. Raises BadInput for a configuration that is malformed.
    """
    bounds = Layout(version, model_type, parameters, kv_heads, fewest_parameters=fewest_parameters)
    if config is None:
        return bounds
    whole = reading.parsed(config)
    rule, support = releases.rule(version, model_type), releases.support(version, model_type)
    if support and not (support.text_classes or support.image_text_classes):
        return bounds  # its fields may mean anything
    text = reading.text_section(whole, rule)
    reading.check(text, rule)
    fewest = max(fewest_parameters, reading.fewest_parameters(whole))
    bounds = replace(bounds, max_context=reading.limit_in(text), fewest_parameters=fewest)
    if text is not whole and bounds.sharding == "unknown" and support and isinstance(text.get("model_type"), str):
        bounds = replace(bounds, model_type=text["model_type"])
    if not (rule and rule.fields):
        gap = "its architecture" if releases.covers(version) else "these versions"
        return _only_bounds(bounds, f"The calculation does not cover {gap}")
    is_stated = reading.states_sizes(whole, rule)
    try:
        model = reading.read(whole, version, rule)
    except reading.UncoveredError as odd:
        reason = f"The calculation does not cover {odd}" if is_stated else _NO_SIZES
        return _only_bounds(replace(bounds, is_unusual=is_stated), reason)
    return _checked(bounds, model, is_stated=is_stated)


def _only_bounds(bounds: Layout, reason: str) -> Layout:
    return replace(bounds, notes=(f"{reason}, so {ONLY_A_MINIMUM}.",))


def _checked(bounds: Layout, model: Reading, *, is_stated: bool) -> Layout:
    """Holds what was computed against the count of the checkpoint's parameters, which also fills in for the towers."""
    count, own, towers = bounds.parameters, model.language_model(1), model.towers.parameters
    total = own + (towers or 0)
    if not is_stated and not (count and abs(count / total - 1) < _SAME):  # it all rests on the type's defaults
        return _only_bounds(bounds, _NO_SIZES)
    if count:
        spare = model.sizes["vocab_size"] * model.sizes["hidden_size"] * model.tied  # a tied head can be saved too
        if towers is None and own < count < 2 * own:
            towers = count - own
        elif not total * (1 - _SLACK) <= count <= total * (1 + _SLACK) + spare:
            return _only_bounds(bounds, "Its config.json does not match the size of its weights")
    notes = []
    if towers is None:
        notes.append("The size of its parts for images or audio is not known, so the weights may be larger than shown.")
    if model.shape.kinds & shapes.WINDOWS:
        notes.append(FULL_WINDOWS)
    if model.shape.state:
        notes.append(
            "Its recurrent layers also use a fixed amount of memory for each prompt, which is not counted. "
            "With a batch large enough for that to matter, the figures are marked as a minimum."
        )
    limit = bounds.max_context or (reading.limit_in(model.sizes) if is_stated else None)
    model = model._replace(towers=model.towers._replace(parameters=towers))
    return _Computed(bounds.version, bounds.model_type, count, bounds.kv_heads, limit, tuple(notes), model=model)
