"""Prints, as JSON Lines, a rule of domain/estimates/shapes.py for each type of the installed Transformers.

    learn_layouts.py FOLDER [TYPE ...]

The folder keeps what was learned, so that another release is measured again only where it differs.
"""

import hashlib
import itertools
import json
import pickle
import sys
from collections import Counter
from pathlib import Path

import measure
import numpy as np
import transformers
from learn_shapes import TOLERANCE, ShapeLearner, best_counts
from learn_towers import learn_towers
from subject import Subject, attempt, fields_of, shapes, source_of

MANY = 32  # on this many cores, what stays whole matters most
LIBRARY = Path(transformers.__file__).parent
SHARED_CODE = [file.read_bytes() for file in sorted([*LIBRARY.glob("distributed/*.py"), LIBRARY / "cache_utils.py"])]


def remembered(folder, key, work):
    file = Path(folder, hashlib.sha256(repr(key).encode()).hexdigest())
    if not file.exists():
        try:
            result = work()
        except Exception as error:
            result = f"{type(error).__name__}: {error}"[:200]
        file.write_bytes(pickle.dumps(result))
    return pickle.loads(file.read_bytes())


def on_one_rank(learner):
    subject, base = learner.subject, learner.learn().base
    layers = {}
    if subject.section:
        hidden = learner.rule.fields["hidden_size"][0]
        towers, layers = attempt(learn_towers, subject, base, learner.key("hidden_size"), hidden) or ({}, {})
        learner.rule = learner.rule._replace(text_type=subject.text_class.model_type, **towers)
        flat = attempt(measure.configured, {"model_type": subject.type, "hidden_size": 2 * hidden})
        is_flat = flat and flat.get_text_config().hidden_size == 2 * hidden
        learner.rule.traits.extend(["towers"] * bool(towers) + ["flat"] * bool(is_flat) + ["chooses"] * subject.chooses)
    return learner.rule, learner.samples, layers


def ties_of(subject, base):
    ways = ({}, {"tie_word_embeddings": True}, {"tie_word_embeddings": False})
    if subject.section:
        tied = [subject.weights(base | inside, outside).tied for outside in ways for inside in ways]
        tied.append(getattr(subject.resolved(base), "tie_word_embeddings", False))
    else:
        tied = [one for way in ways for one in [subject.weights(base | way).tied] * 3]
    return "".join(str(int(bool(one))) for one in tied)


def on_two_ranks(learner, rule, samples, tower_layers):
    subject, base, learner.rule = learner.subject, learner.base, rule
    config = measure.configured(subject.config(base))
    sharding = measure.sharding_of(config)
    rule.traits.append(sharding)
    if sharding == "tensor" and measure.splits_by_expert(config):
        rule.traits.append("expert")
    sizes, vocab = shapes.sizes_in(base, rule), learner.key("vocab_size")
    even = sizes["vocab_size"] + sizes["vocab_size"] % 2
    halved, seen, working, cache = set(), set(), None, None
    if width := sizes.get("moe_intermediate_size"):  # torch's grouped product takes only multiples of 8
        learner.suited = {learner.key("moe_intermediate_size"): width - width % 16}
    if "expert" in rule.traits and (experts := sizes.get("num_experts") or 0) % 2:
        learner.suited |= {learner.key("num_experts"): experts + 1}
    if sharding != "none" and "cache" in rule.traits and (without := part_in_the_way(learner, samples)):
        learner.suited |= without
        rule = learner.rule = rule._replace(splits_if={learner.names[key]: value for key, value in without.items()})
    base = base | learner.suited

    def note(weights, whole):
        seen.update(weights.body)
        halved.update(name for name in weights.body if weights.body[name] < 0.75 * whole.body[name])

    # Some releases split the embedding by what the language model's own section says of tying.
    for tied, mixed in itertools.product((False, True), ("", "_mixed") if subject.section else ("",)):
        name, tie = ("tied" if tied else "untied") + mixed, {"tie_word_embeddings": tied}
        inside = {"tie_word_embeddings": tied != bool(mixed)}
        for words, traits in ((even + 1, [name, f"{name}_odd"]), (even, [name])):
            model = attempt(measure.build, subject.config(base | inside | {vocab: words}, tie), 2)
            if not model or (weights := subject.weigh(model)).tied != tied:
                continue
            note(weights, samples[0].weights)
            rule.split.update(split_towers(samples[0].weights.rest, weights.rest, tower_layers))
            parts = {"tied": weights.embedding} if tied else {"embedding": weights.embedding, "head": weights.head}
            rule.split.update(
                {part + mixed: 1 for part, size in parts.items() if size < 0.75 * words * sizes["hidden_size"]}
            )
            if tied and words != even and name not in rule.split:
                continue  # a whole head whose output is gathered passes by accident with an odd vocabulary
            if ran := attempt(measure.run, model):
                rule.traits.extend(traits)
                working, cache = working or (None if mixed else tie), ran
                break
    halves = Counter({(heads / 2, width): n for (heads, width), n in learner.shape(base).caches.items()})
    splits_cache = bool(cache and halves and cache.layers == halves)
    rule.traits.extend(["cache_splits"] * splits_cache)
    # The shapes may have been learned in another release, with the same weights but another cache.
    cache = cache or subject.cache(base)
    if "cache" in rule.traits and not (splits_cache or (cache and cache.layers == learner.shape(base).caches)):
        rule.traits.remove("cache")
    if cache and cache.grows_elsewhere:
        rule.traits.append("more_cache")
    learner.try_grouped_heads()
    if sharding != "none" and seen:
        for sample in samples:  # a switch can bring parts of its own, which the plan may not suit
            if set(sample.weights.body) - seen and learner.covers(sample.changes):
                if model := attempt(measure.build, subject.config(learner.base | sample.changes), 2):
                    note(subject.weigh(model), sample.weights)
                text = base | sample.changes | (working or {})
                model = working and attempt(measure.build, subject.config(text | learner.suited, working), 2)
                if sample.changes and working and not (model and attempt(measure.run, model)) and subject.cache(text):
                    for key in learner.blame(sample.changes)[:1]:
                        learner.restrict(key, sample.changes)
        fit_split(learner, samples, halved, seen)
    if working:
        rule.traits.extend(what_must_divide(learner, sizes, working, splits_cache))
    if sharding != "none" and any(
        rule.counts.get(term) and not rule.split.get(term) for term in ("recurrent", "experts")
    ):
        rule.traits.append("uneven")
    return rule._replace(ties=ties_of(subject, base))


def split_towers(whole, half, layers):
    """The percentage of each tower's layers that is split; `rest` if something else beside the language model is."""
    halved = {name for name in whole if half[name] < 0.75 * whole[name]}
    found = {name: round(100 * sum(one[part] for part in halved) / one.total()) for name, one in layers.items() if one}
    others = sum(whole[part] for part in halved if not any(part in one for one in layers.values()))
    return {name: share for name, share in (found | {"rest": int(others > 0.05 * whole.total())}).items() if share}


def part_in_the_way(learner, samples):
    """If the default model does not run on two ranks, the change that takes away the part at fault."""
    usual = set(samples[0].weights.body)
    fewer = [s.changes for s in samples if set(s.weights.body) < usual and set(s.changes) <= set(learner.names)]
    tried = ({}, *fewer) if fewer else ()
    return next((one for one in tried if learner.subject.cache(learner.base | learner.suited | one, 2)), None)


def fit_split(learner, samples, halved, seen):
    rule = learner.rule
    samples = [sample for sample in samples if learner.covers(sample.changes) and set(sample.weights.body) <= seen]
    found = [learner.shape(learner.base | sample.changes) for sample in samples]
    split = np.array([sum(sample.weights.body[name] for name in halved) for sample in samples], dtype=float)
    truth = np.array([sample.weights.body.total() for sample in samples]) - split + split / MANY
    whole = np.array([shapes.share(shape, rule, 1) for shape in found], dtype=float)
    options = {
        term: range(n + 1) if term in ("layer_inputs", "square") else sorted({0, n}) for term, n in rule.counts.items()
    }
    rows = [shape.terms for shape in found]
    best = best_counts(options, rows, lambda x: abs((whole - x + x / MANY) / truth - 1))
    rule.split.update({term: count for term, count in best.items() if count})
    for sample, shape, real in zip(samples, found, truth, strict=True):
        if abs(shapes.share(shape, rule, MANY) / real - 1) > 3 * TOLERANCE and learner.covers(sample.changes):
            if not sample.changes:
                return
            learner.restrict(learner.blame(sample.changes)[0], sample.changes)
    rule.traits.append("shares")


def what_must_divide(learner, sizes, tie, splits_cache):
    def verdict(name, changes):
        text = learner.base | learner.suited | tie
        text |= {learner.key(key): value for key, value in changes.items() if key in sizes}
        if learner.subject.cache(text, 2, tie):
            return [f"any_{name}"]
        return [f"whole_{name}"] if learner.subject.cache(text, 1, tie) else []

    traits = []
    if "expert" in learner.rule.traits and "experts" in learner.shape(learner.base).terms:
        traits += verdict("experts", {"num_experts": sizes["num_experts"] | 1})
    if (heads := sizes.get("num_attention_heads")) and not splits_cache:
        odd = {"num_attention_heads": 3, "num_key_value_heads": 3, "hidden_size": sizes["hidden_size"] // heads * 3}
        traits += verdict("heads", odd)
    return traits


def unruled(subject):
    """All that can be said of a type that the formula misses."""
    config = subject.config({})
    if measure.sharding_of(subject.default) == "none":
        return []
    whole, part = (subject.weigh(measure.build(config, ranks)).body.total() for ranks in (1, 2))
    return ["uneven"] if part > 0.6 * whole else []


def rule_for(model_type, folder):
    subject = attempt(Subject, model_type)
    if not subject or subject.default.is_encoder_decoder:
        return "it has no default configuration, or has an encoder too", []
    classes = [subject.outer_class, subject.text_class, *subject.towers.values()]
    code = [model_type, SHARED_CODE, *map(source_of, classes)]

    def work():
        learner = ShapeLearner(subject)
        first = learner.first
        looks = [model_type, *map(fields_of, classes), learner.rule, learner.base, first]
        found = remembered(folder, looks, lambda: on_one_rank(learner))
        return found if isinstance(found, str) else on_two_ranks(learner, *found)

    rule = remembered(folder, code, work)
    if not isinstance(rule, str):
        return rule, rule.traits
    traits = remembered(folder, [code, "unruled"], lambda: unruled(subject))
    return rule, traits if isinstance(traits, list) else []


if __name__ == "__main__":
    folder, *wanted = sys.argv[1:]
    for model_type in wanted or measure.TYPES:
        rule, traits = rule_for(model_type, folder)
        if isinstance(rule, str):
            print(f"{model_type} has no rule: {rule}", file=sys.stderr)
            rule = shapes.Rule({}, [], {}, {}, traits, {}, {}, "") if traits else None
        print(json.dumps([model_type, rule], default=str), flush=True)
