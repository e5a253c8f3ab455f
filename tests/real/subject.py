"""One model type of the installed Transformers: its fields, and models of it built with some of them changed."""

import ast
import contextlib
import dataclasses
import functools
import inspect
import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import measure
from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

sys.path.append(str(Path(__file__).parents[2] / "trainium_support/domain/estimates"))
import shapes  # by itself: the rest of the project needs packages that are not here

READ_BY_THE_CACHE = {"layer_types": None, "sliding_window": None, "attention_chunk_size": None}
_COMMON = {field.name for field in dataclasses.fields(PreTrainedConfig)} | {"tie_word_embeddings", "use_cache"}
_NO_SIZE = re.compile(r"token_(id|index)|dropout|pdrop|_eps|epsilon|initializer|^_|^rope_|_coef$")
_UNDECLARED = re.compile(
    r'(?:kwargs\.(?:pop|get)\(|(?:get|has)attr\((?:self|[\w.]*config), )\s*"(\w+)"(?:, ([\w.]+)\))?'
)


class Weights(NamedTuple):
    """In parameters."""

    body: Counter
    """The language model without its embedding and head, by name with `*` for a layer's number."""
    embedding: int
    head: int
    tied: bool
    rest: Counter


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception:  # a configuration that makes no model fails in any way at all
        return None


@functools.cache
def source_of(config_class):
    folder = Path(inspect.getfile(config_class)).parent
    return "".join(
        file.read_text("utf-8") for file in sorted([*folder.glob("configuration_*"), *folder.glob("modeling_*")])
    )


@functools.cache
def fields_of(config_class):
    """With their defaults: those that it declares, and those that its code looks for all the same."""
    found = {}
    for name, default in _UNDECLARED.findall(source_of(config_class)):
        is_read = not hasattr(config_class, name) or f'kwargs.pop("{name}"' in source_of(config_class)
        if is_read and name not in config_class.attribute_map and found.get(name) is None:
            found[name] = attempt(ast.literal_eval, default)
    for field in dataclasses.fields(config_class):
        made = field.default_factory() if callable(field.default_factory) else field.default
        found[field.name] = list(made) if isinstance(made, tuple) else None if made is dataclasses.MISSING else made
    skipped = _COMMON | set(config_class.sub_configs)
    return {name: value for name, value in found.items() if name not in skipped and not _NO_SIZE.search(name)}


def other_values(config_class, name, value):
    """Values to try in place of this one."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [2, 256] if value <= 0 else [value // 2 if "value_heads" in name and value % 2 == 0 else 2 * value]
    if isinstance(value, float):
        return [2 * value]
    if isinstance(value, list):
        return [other for other in (value[::-1], value[:1] * len(value), [1]) if other != value][:2]
    declared = str(next((field.type for field in dataclasses.fields(config_class) if field.name == name), "int bool"))
    words = re.findall(rf"\b{name} (?:==|!=|in|not in) ([^:\n]*)", source_of(config_class))
    others = sorted({word for line in words for word in re.findall(r'"(\w+)"', line)} - {value})
    if value is None:
        kinds = {"int": [2, 256], "bool": [True], "float": [2.0], "list": [[1]]}
        others += [
            other for kind, values in kinds.items() if re.search(rf"(?<!\[)\b{kind}\b", declared) for other in values
        ]
    return others


@contextlib.contextmanager
def noting_reads(names):
    usual = PreTrainedConfig.__getattribute__

    def noting(config, name):
        names.add(name)
        return usual(config, name)

    PreTrainedConfig.__getattribute__ = noting
    try:
        yield
    finally:
        PreTrainedConfig.__getattribute__ = usual


class Subject:
    def __init__(self, model_type):
        self.type, self.outer_class = model_type, CONFIG_MAPPING[model_type]
        self.default = self.outer_class()
        text, parts = self.default.get_text_config(decoder=True), self.outer_class.sub_configs
        self.section = next((name for name in parts if getattr(self.default, name, None) is text), "")
        self.text_class = type(text)
        self.chooses = parts.get(self.section) is AutoConfig
        self.fields = READ_BY_THE_CACHE | fields_of(self.text_class)
        self.towers = {}
        for name, declared in parts.items() if self.section else ():
            part = getattr(self.default, name, None)
            if name != self.section and (part is not None or declared is not AutoConfig):
                self.towers[name] = declared if part is None else type(part)
        # Two layers show all that a tower's layers do.
        self.short_towers = {
            name: {"model_type": kind.model_type} | {key: 2 for key in self.tower_keys(name)[1:2] if key}
            for name, kind in self.towers.items()
        }

    def tower_keys(self, name):
        fields = fields_of(self.towers[name])
        return [next((key for key in keys if type(fields.get(key)) is int), "") for keys in shapes.TOWER_SPELLINGS]

    def config(self, text, outer=()):
        if not self.section:
            return {"model_type": self.type} | text | dict(outer)
        inner = {"model_type": self.text_class.model_type} | text
        return {"model_type": self.type, self.section: inner} | self.short_towers | dict(outer)

    def resolved(self, text, outer=()):
        return measure.configured(self.config(text, outer)).get_text_config(decoder=True)

    def weigh(self, model):
        embedding, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        inside = {id(weight) for weight in (model.get_decoder() if self.section else model).parameters()}
        body, rest = Counter(), Counter()
        for name, weight in model.named_parameters():
            if weight is not embedding and weight is not head:
                (body if id(weight) in inside else rest)[measure.general(name)] += measure.held(weight)
        return Weights(body, measure.held(embedding), measure.held(head), embedding is head, rest)

    def weights(self, text, outer=()):
        return attempt(lambda: self.weigh(measure.build(self.config(text, outer))))

    def cache(self, text, ranks=1, outer=()):
        return attempt(lambda: measure.run(measure.build(self.config(text, outer), ranks)))
