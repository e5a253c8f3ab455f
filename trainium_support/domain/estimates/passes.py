"""What one core holds of a model whose script runs on one core: its weights, and bounds on its working memory."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from trainium_support.domain.dataset import kinds
from trainium_support.domain.dataset.kinds import Kind
from trainium_support.domain.estimates import reading, shapes
from trainium_support.domain.estimates.layout import BF16, ONLY_A_MINIMUM, Amount, Layout, Split
from trainium_support.domain.estimates.reading import size_in
from trainium_support.domain.estimates.shapes import SPELLINGS, Config

_FP32 = 4
# How many tensors of each size a layer can hold at once. tests/real/test_passes.py holds them against real peaks.
_STATES, _INNER_STATES, _SCORES, _FEATURE_MAPS = 16, 5, 4, 12
_USUAL_SIDE = 224
_SECONDS, _SAMPLE_RATE = 30, 16_000
_ANSWER = 448  # Whisper's limit, and more than the scripts generate by default
_ATTENTION = ("full_attention", *shapes.WINDOWS)
_WIDTHS = (*SPELLINGS["hidden_size"], "dim")
_HEADS = (*SPELLINGS["num_attention_heads"], "encoder_attention_heads", "decoder_attention_heads")
_INNER = (*SPELLINGS["intermediate_size"], "hidden_dim", "d_inner", "encoder_ffn_dim", "decoder_ffn_dim")


class _Layers(NamedTuple):
    """The largest of each size, where an encoder and a decoder differ."""

    width: int
    heads: int
    attended: int
    """The width of all its heads together."""
    inner: int
    depth: int
    decoder_depth: int
    words: int

    @property
    def cached(self) -> int:
        """The decoder's keys and values for one token."""
        return 2 * self.decoder_depth * self.attended

    def most(self, tokens: int, number_bytes: int) -> int:
        """One input's tensors in one layer, with every attention score and the masks held at once in 32 bits."""
        states = _STATES * max(self.width, self.attended) + _INNER_STATES * self.inner
        return number_bytes * tokens * states + _FP32 * _SCORES * (self.heads + 1) * tokens**2

    def most_parameters(self, positions: int) -> int:
        """As if every feed-forward part were gated and no table shared, with a spare layer for the small parts."""
        attention, feed_forward = 4 * self.attended * self.width, 3 * self.inner * self.width
        layers = (self.depth + 1) * (attention + feed_forward) + self.decoder_depth * (2 * attention + feed_forward)
        return layers + (3 if self.decoder_depth else 2) * (self.words + positions) * self.width


class _Input(NamedTuple):
    """One picture or sound."""

    phrase: str
    tokens: int
    numbers: int
    """The most that its convolutions hold."""


@dataclass(frozen=True, kw_only=True)
class OneCore(Layout):
    """Its exact amounts are upper bounds. They can show that it fits, but only the least can show that it does not."""

    kind: Kind
    layers: _Layers | None = None
    media: _Input | None = None

    @property
    def _number_bytes(self) -> int:
        return _FP32 if self.kind is kinds.SPEECH else BF16

    @property
    def counted(self) -> str:
        """What its figures stand for."""
        inputs = self.media.phrase if self.media else "texts that fill the context"
        held = f"the working memory of one pass over {inputs}"
        if self.kind.runs == "encodes_then_generates":
            held = f"the decoder's caches of its input and its answer, and the encoder's pass over {inputs}"
        text = (
            f"This counts the {8 * self._number_bytes}-bit weights that its script holds, and says nothing about speed."
        )
        if not (self.layers or self.media):
            return text
        return f"{text} The cache stands for {held}. It is an upper bound, unless it is marked as a minimum."

    def splits(self, cores: int) -> Split:
        return Split("yes") if cores == 1 else Split("no", "The script for this kind of model uses only one core.")

    def weights(self, cores: int) -> Amount:
        if self.layers and not self.parameters:
            positions = self.media.tokens if self.media else self.max_context or 0
            return Amount(self._number_bytes * self.layers.most_parameters(positions), exact=True)
        # A pipeline's count is that of one of its parts.
        return Amount(self.least_weights, exact=bool(self.parameters) and self.kind.runs != "denoises")

    def cache(self, cores: int, context: int, batch: int) -> Amount:
        layers, size, tokens = self.layers, self._number_bytes, self._tokens(context)
        if not (layers or self.media):
            return Amount(None)
        most = size * self.media.numbers if self.media else 0
        if layers:
            most += layers.most(tokens, size)
        if layers and self.kind in (kinds.FILL_MASK, kinds.CTC_SPEECH):  # a score for each word, at each token
            most += 2 * size * tokens * layers.words
        if layers and self.kind.runs == "encodes_then_generates":
            answer = _ANSWER if self.media else max(tokens, _ANSWER)
            most += size * layers.cached * (tokens + answer) + _FP32 * _SCORES * layers.words
        return Amount(batch * most, exact=True)

    @property
    def least_weights(self) -> int | None:
        return self._number_bytes * (self.parameters or self.fewest_parameters) or None

    def least_cache(self, context: int, batch: int) -> int | None:
        """None for one pass over a picture or a sound, which may be smaller than the one that `cache` counts."""
        numbers = 0
        if self.layers and self.kind.runs == "encodes_then_generates":
            numbers = self.layers.cached
        elif self.layers and self.kind.has_context:
            numbers = self.layers.width + self.layers.inner
        return self._number_bytes * batch * self._tokens(context) * numbers or None

    def _tokens(self, context: int) -> int:
        return self.media.tokens if self.media else min(context, self.max_context or context)


@lru_cache(maxsize=4096)
def layout_of_kind(kind: Kind, config: str | None, parameters: int | None, fewest_parameters: int) -> OneCore:
    """For a kind that does not generate from a prompt. Raises BadInput if config.json holds no JSON object."""
    stated = reading.parsed(config) if config else {}
    fewest = max(fewest_parameters, reading.fewest_parameters(stated))
    layout = OneCore("", None, parameters, None, fewest_parameters=fewest, kind=kind)
    layers, media = _layers_in(stated), None
    if kind.has_context:
        layout = replace(layout, max_context=_limit_in(stated))
    elif kind.runs != "denoises":
        media = _picture_in(stated, layers) if "pillow" in kind.packages else _sound_in(stated, layers)
    if kind.runs == "encodes_then_generates" and not (layers and layers.decoder_depth):
        layers = media = None
    if not (layers if kind.has_context else media):
        gap = f"The calculation does not cover this {kind.noun}'s working memory, so {ONLY_A_MINIMUM}."
        return replace(layout, notes=(gap,) if config or kind.runs == "denoises" else ())
    uncounted = "Its parameter count is not known, so the size of its weights is a bound too, from its config.json."
    return replace(layout, layers=layers, media=media, notes=(uncounted,) if layers and not parameters else ())


def _layers_in(config: Config) -> _Layers | None:
    """None unless it is a plain transformer whose sizes are stated."""
    width, heads = size_in(config, *_WIDTHS), size_in(config, *_HEADS)
    depth = size_in(config, *SPELLINGS["num_hidden_layers"], "encoder_layers")
    listed = config.get("layer_types") or []
    only_attends = isinstance(listed, list) and all(each in _ATTENTION for each in listed)
    has_other_parts = size_in(config, *SPELLINGS["num_experts"], *SPELLINGS["state_size"], "kv_lora_rank")
    if not (width and heads and depth and only_attends) or has_other_parts:
        return None
    attended = heads * size_in(config, *SPELLINGS["head_dim"], "d_kv") or width
    inner = size_in(config, *_INNER) or width * max(size_in(config, "mlp_ratio"), 4)
    decoder_depth = size_in(config, "decoder_layers", "num_decoder_layers")
    if config.get("is_encoder_decoder") or "d_kv" in config:
        decoder_depth = decoder_depth or depth
    return _Layers(width, heads, attended, inner, depth, decoder_depth, size_in(config, "vocab_size"))


def _limit_in(config: Config) -> int | None:
    """As the scripts read it. T5 states `n_positions`, but has no table of them, and so no limit."""
    limit = size_in(config, "max_encoder_position_embeddings") or size_in(config, "max_position_embeddings")
    if "n_embd" in config:
        limit = limit or size_in(config, "n_positions")
    return (limit - 2 if limit % 64 == 2 else limit) or None  # RoBERTa and its kin keep two for padding


def _picture_in(config: Config, layers: _Layers | None) -> _Input | None:
    side, patch = size_in(config, "image_size") or _USUAL_SIDE, size_in(config, "patch_size")
    phrase, stages = f"pictures of {side} × {side} pixels", _sizes_in(config, "hidden_sizes")
    pixels = 2 * max(size_in(config, "num_channels"), 3) * side**2
    if layers and patch and "depths" not in config:  # one with stages, such as Swin, changes its sizes on the way
        return _Input(phrase, (side // patch) ** 2 + 2 + size_in(config, "num_register_tokens"), pixels)
    if stages and config.get("model_type") in ("resnet", "convnext", "convnextv2"):
        maps = [width * (side // 2**halvings + 1) ** 2 for halvings, width in enumerate(stages, 2)]
        stem = size_in(config, "embedding_size") * (side // 2 + 1) ** 2
        return _Input(phrase, 0, pixels + 2 * _FEATURE_MAPS * max(stem, *maps))
    return None


def _sound_in(config: Config, layers: _Layers | None) -> _Input | None:
    phrase, samples = f"sounds of {_SECONDS} seconds", _SECONDS * _SAMPLE_RATE
    widths, strides = _sizes_in(config, "conv_dim"), _sizes_in(config, "conv_stride")
    if layers and config.get("model_type") == "whisper" and (tokens := size_in(config, "max_source_positions")):
        return _Input(phrase, tokens, 2 * tokens * _INNER_STATES * layers.width)
    if layers and widths and strides:
        return _Input(phrase, samples // prod(strides) + 1, _INNER_STATES * max(widths) * samples // strides[0])
    return None


def _sizes_in(config: Config, key: str) -> list[int]:
    listed = config.get(key)
    return listed if isinstance(listed, list) and len(listed) < 20 and all(map(reading.is_size, listed)) else []
