"""One general formula for a language model's weights and cache. A type's learned `Rule` says how it applies.

It imports nothing of the project, because `make releases` also runs it beside each real Transformers release.
"""

from collections import Counter
from math import ceil
from typing import Any, NamedTuple

Config = dict[str, Any]

# Each line is one quantity: its usual name, then the others that it goes by. A rule lists those that its type reads.
_SPELLINGS = """
vocab_size
hidden_size n_embd d_model n_embed
num_hidden_layers n_layer n_layers num_layers
num_attention_heads n_head n_heads num_heads
num_key_value_heads num_kv_heads
head_dim attention_head_dim
intermediate_size ffn_dim n_inner ffn_hidden_size d_ff block_ff_dim
max_position_embeddings n_positions max_seq_len
num_experts num_local_experts n_routed_experts moe_num_experts
moe_intermediate_size expert_ffn_hidden_size
intermediate_size_mlp dense_intermediate_size
shared_expert_intermediate_size shared_intermediate_size moe_shared_expert_intermediate_size
n_shared_experts num_shared_experts moe_num_shared_experts
first_k_dense_replace num_dense_layers moe_layer_start_index
decoder_sparse_step interleave_moe_layer_step moe_layer_interval
layer_types layers_block_type
sliding_window_pattern full_attention_interval global_attn_every_n_layers
attn_layer_indices full_attn_idxs
state_size ssm_state_size mamba_d_state
expand mamba_expand
mamba_num_heads mamba_n_heads
mamba_head_dim mamba_d_head
n_groups mamba_n_groups
time_step_rank mamba_dt_rank
"""
_SINGLES = """
multi_query new_decoder_architecture v_head_dim kv_lora_rank q_lora_rank qk_rope_head_dim qk_nope_head_dim
global_head_dim num_global_key_value_heads attention_k_eq_v num_kv_shared_layers use_double_wide_mlp
hidden_size_per_layer_input vocab_size_per_layer_input enable_moe_block mlp_only_layers mlp_layer_types moe_layers
expert_layer_period expert_layer_offset moe_latent_size sliding_window use_sliding_window max_window_layers
attention_chunk_size hybrid_override_pattern attn_layer_period attn_layer_offset mamba_d_ssm
linear_num_key_heads linear_num_value_heads linear_key_head_dim linear_value_head_dim
block_auto_adjust_ff_dim block_multiple_of block_ffn_dim_multiplier index_n_heads index_head_dim
"""
SPELLINGS = {names[0]: names for names in map(str.split, [*_SPELLINGS.strip().splitlines(), *_SINGLES.split()])}
TOWER_SPELLINGS = (
    ("embed_dim", "hidden_size", "d_model"),
    ("num_hidden_layers", "depth", "num_layers", "encoder_layers"),
    ("intermediate_size", "encoder_ffn_dim"),
)
ESSENTIAL = {
    "vocab_size": 10**8,
    "hidden_size": 10**6,
    "num_hidden_layers": 2000,
    "num_attention_heads": 10**5,
    "num_key_value_heads": 10**5,
    "head_dim": 10**6,
    "intermediate_size": 10**7,
}
"""Whole numbers from 1 up to these."""
_LARGEST = 10**10
_LISTS = {"layer_types", "hybrid_override_pattern", "attn_layer_indices", "mlp_only_layers", "mlp_layer_types"}
_LISTS |= {"moe_layers"}
_MAY_BE_WORDS = {"time_step_rank", "sliding_window_pattern"}  # "auto", and a summary of `layer_types`
_MAY_BE_UNSET = {"max_position_embeddings", "max_window_layers"}  # by -1
_VARIES = object()  # no arithmetic takes it
_LINEAR, _FULL, _SLIDING = "linear_attention", "full_attention", "sliding_attention"
_OLD_KINDS = {"mamba": _LINEAR, "M": _LINEAR, "attention": _FULL, "*": _FULL, "-": "mlp", "E": "moe"}
WINDOWS = {_SLIDING, "chunked_attention"}
_ATTENDS = {_FULL, *WINDOWS, "indexed_attention", "hybrid"}
_RECURS = {_LINEAR, "conv", "hybrid"}


class Malformed(ValueError):
    """Its arguments are a key and its value."""


class Tower(NamedTuple):
    """A part beside the language model, such as a vision encoder."""

    model_type: str
    """Empty unless the checkpoint chooses it."""
    optional: bool
    keys: list[str]
    """Its names for its width, depth and feed-forward width; empty where it has none."""
    defaults: list[int]
    factors: list[float]
    """Of width, depth * width², and depth * width * feed-forward width."""
    only: dict[str, list[Any]]

    def parameters(self, section: Config) -> tuple[int, int]:
        """Outside its layers, and in them."""
        width, depth, inner = (section.get(key) or usual for key, usual in zip(self.keys, self.defaults, strict=True))
        once, square, feed = self.factors
        return int(width * once), int(width * depth * (square * width + feed * inner))


class Rule(NamedTuple):
    """What `make releases` learned of one type in one release."""

    fields: dict[str, list[Any]]
    """For each quantity: its default, then the keys that set it, unless that is just its usual name."""
    kinds: list[str]
    """The layers' kinds where no field gives them, to be repeated."""
    counts: dict[str, int]
    """How many times the model has each of the formula's terms."""
    split: dict[str, int]
    """How many of those are split. `embedding`, `head` and `tied` (both as one) are here too, with the
    percentage of each tower's layers, and `rest` if anything else beside the language model is split."""
    traits: list[str]
    """What was seen:

    - `tensor`, `expert`, `none`: how the layers are split. A rule can have both of the first two. With `none`, the
      embedding and head may still be.
    - `cache`, `shares`, `towers`: the formula matched the cache, one process's weights, and the towers.
    - `tied`, `untied`: it ran in two processes with such a head. `_odd` adds an odd vocabulary, and `_mixed` a
      language model whose own section says the opposite about tying.
    - `cache_splits`: each process held half of the key-value heads, so the cores must divide them.
    - `whole_heads`, `whole_experts`, `any_heads`, `any_experts`: an odd number of them failed in two processes, or ran.
    - `more_cache`: something besides keys and values grows with the context, so the cache's figure is a minimum.
    - `uneven`: its experts or recurrent layers are copied to every core.
    - `chooses`: the checkpoint chooses its language model, whose own rule then applies.
    - `flat`: that model's fields may be at the top level.
    - `ends_full`: the last layer always has full attention.
    - `lists_kinds`, `needs_kinds`: the file must list its layers, at an unusual depth or always.
    """
    only: dict[str, list[Any]]
    """Keys that change the shapes in a way that the formula misses, with the values that it is right for."""
    never: dict[str, list[Any]]
    """Single values that it is wrong for."""
    ties: str
    """1 where the head is the embedding, for `tie_word_embeddings` absent, true and false, outside by inside.
    A wrapper's ends with the default inside."""
    text: str = ""
    """The section that holds the language model."""
    text_type: str = ""
    towers: dict[str, list[Any]] = {}  # noqa: RUF012 (never changed)
    outer_only: dict[str, list[Any]] = {}  # noqa: RUF012
    """As `only`, for the keys beside the sections."""
    beside: int = 0
    """Parameters that join the towers to the language model, for each unit of its width."""
    splits_if: Config = {}  # noqa: RUF012
    """The sizes without which it did not run on two cores."""


class Shape(NamedTuple):
    terms: Counter[str]
    """In parameters."""
    caches: Counter[tuple[int, int]]
    """How many layers have these key-value heads, and numbers for each head and token."""
    kinds: set[str]
    """Of its layers."""
    state: int
    """Numbers that the recurrent layers keep for one sequence, roughly."""
    widths: dict[str, set[int]]
    """For a term, the sizes that splitting it would divide."""


def sizes_in(section: Config, rule: Rule) -> Config:
    """By their usual names. Raises Malformed for a value that no size can have."""
    sizes = {}
    for name, (usual, *keys) in rule.fields.items():
        key = next((key for key in keys or [name] if key in section), None)
        sizes[name] = checked(name, key, section[key]) if key else usual
    return sizes


def checked(name: str, key: str, value: Any) -> Any:
    if value is None or (name in _LISTS and isinstance(value, list | str)):
        return value
    if isinstance(value, str) and name in _MAY_BE_WORDS:
        return None
    if isinstance(value, list) and value:  # one for each layer, which the formula takes only if they are alike
        each = [checked(name, key, item) for item in value]
        return each[0] if each.count(each[0]) == len(each) else _VARIES
    whole = type(value) is int or (name not in ESSENTIAL and type(value) in (bool, float))
    least, most = -1 if name in _MAY_BE_UNSET else int(name in ESSENTIAL), ESSENTIAL.get(name)
    if name in _LISTS or not (whole and least <= value <= (most or _LARGEST)):
        raise Malformed(key, value)
    return value


def uncovered(section: Config, only: dict[str, list[Any]], never: dict[str, list[Any]]) -> str | None:
    """The first key whose value the formula was not shown to be right for."""
    odd = [key for key, values in only.items() if key in section and section[key] not in values]
    return next(iter(odd + [key for key, values in never.items() if section.get(key, ...) in values]), None)


def layer_kinds(sizes: Config, usual: list[str]) -> list[str]:
    get = sizes.get
    if listed := get("layer_types") or get("hybrid_override_pattern"):
        return [_OLD_KINDS.get(kind, kind) for kind in listed]
    layers = range(sizes["num_hidden_layers"])
    other = next((kind for kind in usual if kind != _FULL), _SLIDING)
    if period := get("sliding_window_pattern"):
        return [other if (i + 1) % period else _FULL for i in layers]
    if period := get("attn_layer_period"):
        return [_FULL if i % period == get("attn_layer_offset") else other for i in layers]
    if indices := get("attn_layer_indices"):
        return [_FULL if i in indices else "conv" if "block_multiple_of" in sizes else _LINEAR for i in layers]
    if "use_sliding_window" in sizes:
        slides = get("use_sliding_window") and get("sliding_window")
        return [_SLIDING if slides and i >= (get("max_window_layers") or 0) else _FULL for i in layers]
    if usual:
        return [usual[i % len(usual)] for i in layers]
    every = _SLIDING if get("sliding_window") else "chunked_attention" if get("attention_chunk_size") else _FULL
    return [every] * len(layers)


def shape_of(sizes: Config, rule: Rule, per_layer: Config | None = None) -> Shape:
    """Values that make no sense raise ArithmeticError, LookupError, TypeError or ValueError."""
    shape, get, hidden = Shape(Counter(), Counter(), set(), 0, {}), sizes.get, sizes["hidden_size"]
    kinds = layer_kinds(sizes, rule.kinds)
    if "ends_full" in rule.traits:
        kinds[-1] = _FULL
    one_part_each = bool({"mlp", "moe"} & {*kinds, *rule.kinds})
    if not one_part_each and len(kinds) != sizes["num_hidden_layers"]:
        raise ValueError("The layers' kinds are not one for each layer.")
    own = {int(index): changes for index, changes in (per_layer or {}).items()}
    first_shared, state = len(kinds) - (get("num_kv_shared_layers") or 0), 0
    for index, kind in enumerate(kinds):
        if kind not in _ATTENDS | _RECURS | {"mlp", "moe"}:
            raise ValueError(f"The formula has no {kind} layer.")
        if kind in _ATTENDS:
            changes = own.get(index, {}) if per_layer is not None else _global_heads(sizes) if kind == _FULL else {}
            _attention(shape, sizes | changes, kind, shares=index >= first_shared)
        if kind in _RECURS:
            state += _recurrent(shape, sizes, kind)
        if not one_part_each or kind in ("mlp", "moe"):
            sparse = kind == "moe" if one_part_each else _has_experts(sizes, index)
            _feed_forward(shape, sizes, sparse, doubled=index >= first_shared and bool(get("use_double_wide_mlp")))
    each = len(kinds) * (get("hidden_size_per_layer_input") or 0)
    _add(shape, "layer_embedding", each, get("vocab_size_per_layer_input"))
    _add(shape, "layer_inputs", hidden, each)
    _add(shape, "positions", hidden, get("max_position_embeddings"))
    _add(shape, "square", hidden, hidden * len(kinds))
    return shape._replace(kinds={*kinds}, state=state)


def _add(shape: Shape, term: str, width: int | None, times: int | None) -> None:
    if width and times:
        shape.terms[term] += width * times
        shape.widths.setdefault(term, set()).add(width)


def _global_heads(sizes: Config) -> Config:
    heads = sizes.get("attention_k_eq_v", True) and sizes.get("num_global_key_value_heads")
    return {k: v for k, v in (("head_dim", sizes.get("global_head_dim")), ("num_key_value_heads", heads)) if v}


def _attention(shape: Shape, sizes: Config, kind: str, *, shares: bool) -> None:
    get, hidden, heads = sizes.get, sizes["hidden_size"], sizes["num_attention_heads"]
    if rank := get("kv_lora_rank"):
        rope, plain, value = sizes["qk_rope_head_dim"], sizes["qk_nope_head_dim"], sizes["v_head_dim"]
        _add(shape, "latent", hidden, rank + rope + (get("q_lora_rank") or 0))
        _add(shape, "query", heads * (rope + plain), get("q_lora_rank") or hidden)
        _add(shape, "key_value", heads * (plain + value), rank)
        _add(shape, "indexer", (get("index_n_heads") or 0) * (get("index_head_dim") or 0), get("q_lora_rank"))
        cached = 1, rank + rope
    else:
        key = get("head_dim") or hidden // heads
        value = get("v_head_dim") or key
        single = get("multi_query") and not get("new_decoder_architecture")
        kv_heads = 1 if single else get("num_key_value_heads") or heads
        one_matrix = kind == _FULL and get("attention_k_eq_v")
        _add(shape, "query", heads * key, hidden)
        _add(shape, "key_value", kv_heads * key, 0 if shares else hidden)
        _add(shape, "key_value", kv_heads * value, 0 if shares or one_matrix else hidden)
        cached = kv_heads, key + value
    _add(shape, "output", heads * value, hidden)
    if not shares:
        shape.caches[cached] += 1


def _recurrent(shape: Shape, sizes: Config, kind: str) -> int:
    """Returns the size of its state."""
    get, hidden = sizes.get, sizes["hidden_size"]
    if kind == "conv":
        _add(shape, "recurrent", hidden, 4 * hidden)
        return int(4 * hidden)
    if value_heads := get("linear_num_value_heads"):
        keys, values = (
            sizes["linear_num_key_heads"] * sizes["linear_key_head_dim"],
            value_heads * sizes["linear_value_head_dim"],
        )
        shape.terms["recurrent"] += hidden * (2 * keys + 3 * values + 2 * value_heads)
        shape.widths.setdefault("recurrent", set()).update((sizes["linear_num_key_heads"], value_heads))
        return int(values * sizes["linear_key_head_dim"] + 4 * (2 * keys + values))
    by_heads = (get("mamba_num_heads") or 0) * (get("mamba_head_dim") or 0)
    inner, state = get("mamba_d_ssm") or by_heads or int(sizes["expand"] * hidden), sizes["state_size"]
    if groups := get("n_groups"):
        _add(shape, "recurrent", inner, 3 * hidden)
        _add(shape, "recurrent", groups, 2 * state * hidden)
        _add(shape, "recurrent", get("mamba_num_heads"), hidden)
    else:
        _add(shape, "recurrent", inner, 3 * hidden + 3 * state + 2 * (get("time_step_rank") or ceil(hidden / 16)))
    return int(inner * (state + 4))


def _has_experts(sizes: Config, index: int) -> bool:
    get = sizes.get
    if not get("num_experts") or not get("enable_moe_block", True):
        return False
    if listed := get("mlp_layer_types"):
        return bool(listed[index] == "sparse")
    if get("moe_layers") is not None:
        return index in sizes["moe_layers"]
    if period := get("expert_layer_period"):
        return bool(index % period == get("expert_layer_offset") and sizes["num_experts"] > 1)
    is_dense = index < (get("first_k_dense_replace") or 0) or index in (get("mlp_only_layers") or ())
    return not is_dense and (index + 1) % (get("decoder_sparse_step") or 1) == 0


def _feed_forward(shape: Shape, sizes: Config, sparse: bool, *, doubled: bool) -> None:
    get, hidden = sizes.get, sizes["hidden_size"]
    inner = get("intermediate_size") or 4 * hidden
    if get("block_auto_adjust_ff_dim"):
        step = sizes["block_multiple_of"]
        inner = ceil(int(2 * inner // 3 * (get("block_ffn_dim_multiplier") or 1)) / step) * step
    dense, shared = (get("intermediate_size_mlp") or inner) * (1 + doubled), get("shared_expert_intermediate_size")
    if not sparse:
        _add(shape, "dense", dense, hidden)
        _add(shape, "shared_alone", shared, hidden)
        return
    expert, copies = get("moe_intermediate_size") or inner, get("n_shared_experts", 1) or 0
    _add(shape, "experts", expert, sizes["num_experts"] * (get("moe_latent_size") or hidden))
    _add(shape, "router", sizes["num_experts"] + 2 * (get("moe_latent_size") or 0), hidden)
    _add(shape, "shared", shared, hidden)
    _add(shape, "shared_experts", expert * copies, hidden)
    _add(shape, "dense_beside", dense, hidden)


def share(shape: Shape, rule: Rule, cores: int) -> int:
    """One core's parameters, without the embedding, the head and the towers."""
    split = sum(size * rule.split.get(term, 0) for term, size in shape.terms.items())
    return sum(size * rule.counts.get(term, 0) for term, size in shape.terms.items()) - split + split // cores
