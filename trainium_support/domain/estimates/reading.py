"""Reads a config.json by its type's learned rule."""

import json
from typing import NamedTuple, TypeGuard

from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import releases, shapes
from trainium_support.domain.estimates.shapes import Config, Rule

_WIDTH_KEYS = (*shapes.SPELLINGS["hidden_size"], *shapes.TOWER_SPELLINGS[0])
_DEPTH_KEYS = (*shapes.SPELLINGS["num_hidden_layers"], *shapes.TOWER_SPELLINGS[1], "layers_block_type")
_UNLIKE_LAYERS = ("hybrid_override_pattern", "layers_block_type", "block_configs", "num_hidden_groups")
"""With these, layers may lack a feed-forward part, or share one."""
_NONSENSE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Towers(NamedTuple):
    """All that lies beside the language model."""

    parameters: int | None = 0
    """None if the rule does not cover them."""
    split: int | None = 0
    """How many of those are split. None if some are, but not how many."""
    heads: tuple[int, ...] = ()
    """Of those that are split."""


class Reading(NamedTuple):
    rule: Rule
    """The language model's, with what its wrapper decides."""
    sizes: Config
    shape: shapes.Shape
    tied: bool
    mixed: str
    """`_mixed` if the language model's own section says otherwise, which some releases split differently."""
    towers: Towers

    def language_model(self, cores: int) -> int:
        """One core's parameters."""
        words, hidden = self.sizes["vocab_size"], self.sizes["hidden_size"]
        tables = ("tied",) if self.tied else ("embedding", "head")
        rows = sum(-(-words // cores) if table + self.mixed in self.rule.split else words for table in tables)
        return shapes.share(self.shape, self.rule, cores) + int(rows * hidden)


class UncoveredError(Exception):
    """Its argument says what the formula was not shown to be right for."""


def parsed(excerpt: str) -> Config:
    try:
        config = json.loads(excerpt)
    except (ValueError, RecursionError):
        config = None
    if not isinstance(config, dict):
        raise BadInput("Its config.json does not hold a JSON object.")
    return config


def text_section(config: Config, rule: Rule | None) -> Config:
    name, may_be_flat = (rule.text, "flat" in rule.traits) if rule and rule.fields else ("text_config", True)
    section = config.get(name) if name else config
    if section is None:
        return config if may_be_flat else {}
    if not isinstance(section, dict):
        raise _malformed(name, section, "a JSON object")
    return section


def check(text: Config, rule: Rule | None) -> None:
    """Raises BadInput for a size that no model has."""
    try:
        if rule:
            shapes.sizes_in(text, rule)
        for key in ("hidden_size", "num_hidden_layers", "num_attention_heads", "vocab_size"):
            if key in text and shapes.checked(key, key, text[key]) is None and rule and key in rule.fields:
                raise shapes.Malformed(key, None)
    except shapes.Malformed as fault:
        raise _malformed(*fault.args) from None
    if text.get("max_position_embeddings") == 0:
        raise _malformed("max_position_embeddings", 0)


def limit_in(text: Config) -> int | None:
    """The longest context that the file states, by itself or as a multiple of the one that it was trained with."""
    limit = next(filter(_is_length, map(text.get, shapes.SPELLINGS["max_position_embeddings"])), None)
    rope = text.get("rope_parameters") or text.get("rope_scaling")
    if limit and isinstance(rope, dict) and rope.get("rope_type", rope.get("type")) == "yarn":
        trained, factor = rope.get("original_max_position_embeddings"), rope.get("factor")
        if _is_length(trained) and _is_length(factor):
            limit = max(limit, trained * factor)
    return int(limit) if limit else None


def _is_length(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 1 < value < 2**40


def is_size(value: object) -> TypeGuard[int]:
    return type(value) is int and 0 < value <= shapes.ESSENTIAL["vocab_size"]


def size_in(section: Config, *keys: str) -> int:
    """The largest that these keys state, or 0."""
    return max(filter(is_size, map(section.get, keys)), default=0)


def fewest_parameters(config: Config) -> int:
    """A lower bound that needs no rule: the embedding, and the feed-forward layers or a part of the experts."""
    inner = map(config.get, ("text_config", "llm_config", "language_config"))
    text = next((section for section in inner if isinstance(section, dict)), config)
    sizes = {name: size_in(text, *keys) for name, keys in shapes.SPELLINGS.items()}
    width = sizes["hidden_size"]
    embedding = sizes["vocab_size"] * (size_in(text, "embedding_size") or width)
    if any(map(text.get, _UNLIKE_LAYERS)):
        return embedding
    # One of an expert's three matrices, since files have many ways to say that only some layers have experts.
    expert_width = size_in(text, "moe_latent_size", "routed_expert_hidden_size") or width
    experts = sizes["num_experts"] * sizes["moe_intermediate_size"] * expert_width
    layers = max(sizes["num_hidden_layers"] - sizes["first_k_dense_replace"], 0) // (sizes["decoder_sparse_step"] or 1)
    return embedding + layers * (experts or 2 * width * sizes["intermediate_size"])


def states_sizes(config: Config, rule: Rule) -> bool:
    """A wrapper's file leaves out what its language model's type has by default, but then its tower has sizes."""
    text = text_section(config, rule)
    return any(map(_has_sizes, [text, *(config.get(name) for name in rule.towers if text.get("model_type"))]))


def read(config: Config, version: str, outer: Rule) -> Reading:
    """Raises UncoveredError, or BadInput."""
    text = text_section(config, outer)
    rule, inside = outer, text.get("tie_word_embeddings") if text is not config else None
    if "chooses" in outer.traits and (chosen := str(text.get("model_type", outer.text_type))) != outer.text_type:
        own = releases.rule(version, chosen)
        if not own or not own.fields or own.text:
            raise UncoveredError("its language model")
        rule, inside = _wrapped(own, outer), own.ties[0] == "1" if inside is None else inside
        check(text, rule)
    try:
        sizes, per_layer = shapes.sizes_in(text, rule), text.get("per_layer_config")
        if odd := shapes.uncovered(text, rule.only, rule.never) or _odd_layers(sizes, per_layer, rule):
            raise UncoveredError(f"the {odd} in its config.json")
        if text.get("num_hidden_layers") not in (None, len(shapes.layer_kinds(sizes, rule.kinds))):
            raise UncoveredError("the num_hidden_layers in its config.json")
        shape = shapes.shape_of(sizes, rule, per_layer)
        first, second = (0 if tie is None else 1 if tie else 2 for tie in (config.get("tie_word_embeddings"), inside))
        tied = outer.ties[3 * first + second] == "1"
        mixed = "_mixed" if outer.text and tied != (outer.ties[-1] == "1" if inside is None else bool(inside)) else ""
        reading = Reading(rule, sizes, shape, tied, mixed, _towers(config, version, outer, sizes))
        reading.language_model(1)
    except _NONSENSE:
        raise UncoveredError("its arrangement of layers") from None
    if unseen := next((term for term in shape.terms if term not in rule.counts), None):
        raise UncoveredError(f"its {unseen.replace('_', ' ')} part")
    return reading


def _wrapped(own: Rule, outer: Rule) -> Rule:
    """The head is the wrapper's, and a split must have run in both."""
    split = {part: n for part, n in own.split.items() if part != "head" or part in outer.split}
    of_both = ("tied", "untied", "tied_odd", "untied_odd", "cache", "shares")
    traits = [trait for trait in own.traits if trait not in of_both or trait in outer.traits]
    split |= {part: n for part, n in outer.split.items() if "_mixed" in part and own.split}
    traits += [trait for trait in outer.traits if "_mixed" in trait and "untied" in traits]
    return own._replace(split=split, traits=traits)


def _has_sizes(section: object) -> bool:
    return isinstance(section, dict) and all(any(map(section.get, keys)) for keys in (_WIDTH_KEYS, _DEPTH_KEYS))


def _odd_layers(sizes: Config, per_layer: Config | None, rule: Rule) -> str | None:
    for layer in (per_layer or {}).values():
        for key, value in layer.items():
            if "global_head_dim" not in sizes or key not in ("head_dim", "num_key_value_heads"):
                return "per_layer_config"
            shapes.checked(key, key, value)
    heads = sizes.get("num_attention_heads") or 1
    if heads % (sizes.get("num_key_value_heads") or 1) or (not sizes.get("head_dim") and sizes["hidden_size"] % heads):
        return "uneven heads"
    is_usual = sizes["num_hidden_layers"] == rule.fields["num_hidden_layers"][0]
    must_list = "needs_kinds" in rule.traits or ("lists_kinds" in rule.traits and not is_usual)
    return (
        "unlisted layers" if must_list and not (sizes.get("layer_types") or sizes.get("attn_layer_indices")) else None
    )


def _towers(config: Config, version: str, rule: Rule, sizes: Config) -> Towers:
    if not rule.text:
        return Towers()
    is_covered = "towers" in rule.traits and not shapes.uncovered(config, rule.outer_only, {})
    total, split, heads, has_other_plan = rule.beside * sizes["hidden_size"], 0, [], "rest" in rule.split
    for name, learned in rule.towers.items():
        tower, given = shapes.Tower(*learned), config.get(name)
        if given is None and tower.optional:
            continue
        section = given if isinstance(given, dict) else {}
        is_covered &= section is given and not shapes.uncovered(section, tower.only, {})
        if tower.model_type and (kind := str(section.get("model_type", tower.model_type))) != tower.model_type:
            support = releases.support(version, kind)
            is_covered, has_other_plan = False, has_other_plan or not support or support.sharding != "none"
            continue
        for key in filter(section.get, tower.keys):
            if type(section[key]) is not int or not 0 < section[key] <= shapes.ESSENTIAL["hidden_size"]:
                raise _malformed(f"{name}.{key}", section[key])
        outside, layers = tower.parameters(section)
        total += outside + layers
        split += layers * rule.split.get(name, 0) // 100
        if name in rule.split:
            stated = map(section.get, ("num_attention_heads", "num_heads", "num_key_value_heads"))
            heads += [count for count in stated if type(count) is int] or [2]
    is_known = not has_other_plan and (is_covered or not rule.split.keys() & rule.towers.keys())
    return Towers(max(int(total), 0) if is_covered else None, split if is_known else None, tuple(heads))


def _malformed(key: str, value: object, wanted: str = "") -> BadInput:
    for name, most in shapes.ESSENTIAL.items():
        if key in shapes.SPELLINGS[name]:
            wanted = f"a whole number from 1 to {most:,}"
    shown = json.dumps(value)
    shown = shown if len(shown) <= 40 else f"{shown[:40]}…"
    why = f"but it must be {wanted}" if wanted else "which is not a valid value"
    return BadInput(f"Its config.json gives {key} as {shown}, {why}.")
