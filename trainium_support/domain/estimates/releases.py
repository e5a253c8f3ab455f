"""What each Transformers release can do, from three tables that `make releases` writes from the real releases.

A line is a name, a run of releases (`5.20.2..5.22.1`, or `5.22.2..` up to the newest) and words:

- release_types.txt, after a line of the releases: a model type; its sharding, then `heads` if they must divide,
  `experts` if it has an expert plan, and `text=CLASS` and `image=CLASS` for what loads it.
- release_classes.txt: the start of some model classes' names; their endings, with `-` for none.
- release_layouts.txt: a model type that generates text; its `shapes.Rule`, as JSON.
"""

import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple, cast

from trainium_support.domain.estimates.shapes import Rule

Sharding = Literal["tensor", "expert", "none", "unknown"]
"""`none` also where a plan covers only the embedding and head; `expert` only where no tensor plan splits the layers;
`unknown` where the type does not tell: each checkpoint chooses its language model (llava), or it has no defaults."""


class Support(NamedTuple):
    text_classes: tuple[str, ...]
    """What AutoModelForCausalLM maps the type to."""
    image_text_classes: tuple[str, ...]
    """What AutoModelForImageTextToText maps it to."""
    sharding: Sharding
    heads_must_divide: bool
    """Whether the ranks must divide the key-value heads. False where the sharding is unknown."""
    has_expert_plan: bool


@cache
def versions() -> tuple[str, ...]:
    """The releases that the tables cover, oldest first."""
    return tuple(_lines("release_types.txt")[0].split())


def covers(version: str) -> bool:
    """Only an exact release is covered: a development build can differ from the releases on both sides of it."""
    return version in versions()


def support(version: str, model_type: str) -> Support | None:
    """None if that release lacks the type. Ask `covers` first: this is also None for a release that is not covered."""
    return next((found for run, found in _types().get(model_type, ()) if version in run), None)


def rule(version: str, model_type: str) -> Rule | None:
    """None where nothing was learned."""
    return next((_rule(text) for run, text in _rules().get(model_type, ()) if version in run), None)


def splits_by_expert(version: str, model_type: str) -> bool:
    """As the starter script decides it. From 5.25 on, a tensor plan leaves the experts to the expert plan."""
    found = support(version, model_type)
    if not (found and found.has_expert_plan):
        return False
    return found.sharding == "expert" or version in _run("5.25.0..")


def releases_with(model_type: str) -> tuple[str, ...]:
    """Oldest first."""
    return tuple(version for run, _ in _types().get(model_type, ()) for version in run)


def has_class(version: str, name: str) -> bool:
    """Whether that release exports this model class.

    Case and underscores are ignored, as checkpoints say `LLaMAForCausalLM`, and `KimiK25…` for `Kimi_K25…`.
    A type can load under another class's name: `exaone` checkpoints say `ExaoneForCausalLM`, and load as Llama.
    """
    return version in _classes().get(spelled(name), ())


@cache
def _types() -> dict[str, list[tuple[tuple[str, ...], Support]]]:
    table: dict[str, list[tuple[tuple[str, ...], Support]]] = {}
    for name, span, sharding, *words in map(str.split, _lines("release_types.txt")[1:]):
        text, image = _after("text=", words), _after("image=", words)
        found = Support(text, image, cast(Sharding, sharding), "heads" in words, "experts" in words)
        table.setdefault(name, []).append((_run(span), found))
    return table


@cache
def _rules() -> dict[str, list[tuple[tuple[str, ...], str]]]:
    table: dict[str, list[tuple[tuple[str, ...], str]]] = {}
    for name, span, text in (line.split(maxsplit=2) for line in _lines("release_layouts.txt")):
        table.setdefault(name, []).append((_run(span), text))
    return table


@cache
def _rule(text: str) -> Rule:
    return Rule(*json.loads(text))


@cache
def _classes() -> dict[str, tuple[str, ...]]:
    table: dict[str, tuple[str, ...]] = {}
    for stem, span, *endings in map(str.split, _lines("release_classes.txt")):
        for ending in endings:
            name = spelled(stem + ending.removeprefix("-"))
            table[name] = table.get(name, ()) + _run(span)
    return table


@cache
def _run(span: str) -> tuple[str, ...]:
    first, last = span.split("..")
    known = versions()
    return known[known.index(first) : known.index(last or known[-1]) + 1]


def spelled(name: str) -> str:
    return name.lower().replace("_", "")


def _after(prefix: str, words: Iterable[str]) -> tuple[str, ...]:
    return tuple(word.removeprefix(prefix) for word in words if word.startswith(prefix))


def _lines(file: str) -> list[str]:
    return [line for line in (files(__package__) / file).read_text("utf-8").splitlines() if not line.startswith("#")]
