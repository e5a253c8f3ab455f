"""What each Transformers release can do, from three tables that `make releases` writes from the real releases.

A line is a name, a run of releases (`5.20.2..5.22.1`, or `5.22.2..` up to the newest) and words:

- release_types.txt, after a line of the releases: a model type; its sharding, then `heads` if they must divide,
  `experts` if it has an expert plan, and `text=CLASS` and `image=CLASS` for what loads it.
- release_classes.txt: the start of some model classes' names; their endings, with `-` for none.
- release_layouts.txt: a model type that generates text; its `shapes.Rule`, as JSON.
"""

import json
import re
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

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
    return tuple(_text("types").splitlines()[1].split())


def newest() -> str:
    return versions()[-1]


@cache
def since(first: str, last: str = "") -> tuple[str, ...]:
    """The releases from one to another, or to the newest."""
    known = versions()
    return known[known.index(first) : known.index(last or newest()) + 1]


def covers(version: str) -> bool:
    """Only an exact release is covered: a development build can differ from the releases on both sides of it."""
    return version in versions()


def support(version: str, model_type: str | None) -> Support | None:
    """None if that release lacks the type. Ask `covers` first: this is also None for a release that is not covered."""
    words = _table("types").get(model_type, {}).get(version)
    return _support(words) if words else None


def rule(version: str, model_type: str | None) -> Rule | None:
    """None where nothing was learned."""
    words = _table("layouts").get(model_type, {}).get(version)
    return _rule(words) if words else None


def splits_by_expert(version: str, model_type: str | None) -> bool:
    """As the starter script decides it. From 5.25 on, a tensor plan leaves the experts to the expert plan."""
    found = support(version, model_type)
    return bool(found and found.has_expert_plan and (found.sharding == "expert" or version in since("5.25.0")))


def releases_with(model_type: str) -> tuple[str, ...]:
    """Oldest first."""
    return tuple(_table("types").get(model_type, ()))


def has_class(version: str, name: str) -> bool:
    """Whether that release exports this model class.

    Case and underscores are ignored, as checkpoints say `LLaMAForCausalLM`, and `KimiK25…` for `Kimi_K25…`.
    A type can load under another class's name: `exaone` checkpoints say `ExaoneForCausalLM`, and load as Llama.
    """
    return covers(version) and spelled(name) in _classes(version)


def spelled(name: str) -> str:
    return name.lower().replace("_", "")


@cache
def _table(name: str) -> dict[str | None, dict[str, str]]:
    """The words for each name and release."""
    table: dict[str | None, dict[str, str]] = defaultdict(dict)
    for key, first, last, words in re.findall(r"(?m)^(\S+) (\S+)\.\.(\S*) (.+)", _text(name)):
        for version in since(first, last):
            table[key][version] = f"{table[key][version]} {words}" if version in table[key] else words
    return table


@cache
def _support(line: str) -> Support:
    words: list[Any] = line.split()
    text, image = (tuple(re.findall(rf"{use}=(\S+)", line)) for use in ("text", "image"))
    return Support(text, image, words[0], "heads" in words, "experts" in words)


@cache
def _rule(text: str) -> Rule:
    return Rule(*json.loads(text))


@cache
def _classes(version: str) -> set[str]:
    stems = ((stem, runs.get(version, "")) for stem, runs in _table("classes").items())
    return {spelled(f"{stem}{ending.removeprefix('-')}") for stem, endings in stems for ending in endings.split()}


def _text(table: str) -> str:
    return (files(__package__) / f"release_{table}.txt").read_text("utf-8")
