"""Fits the formula of domain/estimates/shapes.py to one type on one rank, by changing each field in turn."""

import itertools
import random
from typing import NamedTuple

import measure
import numpy as np
from subject import Weights, attempt, noting_reads, other_values, shapes

TOLERANCE = 0.02
# The likelier count comes first. A term that is not here counts once.
COUNTS = {"query": (1, 2), "output": (1, 2), "indexer": (1, 0), "dense": (3, 2, 0), "experts": (3, 2)}
COUNTS |= {"shared_alone": (0, 3), "shared": (3, 2, 0), "shared_experts": (0, 3, 2), "dense_beside": (0, 3, 2)}
COUNTS |= {"layer_inputs": (3,), "positions": (0, 1), "square": (0, 1, 2)}
LISTED = ("layer_types", "mlp_layer_types")


class Sample(NamedTuple):
    changes: dict
    weights: Weights
    cached_layers: int | None
    """At the type's usual depth, where the pattern of layers shows."""


def best_counts(options, rows, loss):
    """The counts, one for each term, with the least loss. Each row has the terms' sizes in one sample."""
    terms = sorted(options)
    choices = np.array(list(itertools.product(*(options[term] for term in terms))), dtype=float)
    totals = choices @ np.array([[row[term] for row in rows] for term in terms], dtype=float)
    best = choices[np.minimum(loss(totals), 2 * TOLERANCE).sum(axis=1).round(6).argmin()]  # a wild miss counts no more
    return {term: int(count) for term, count in zip(terms, best, strict=True)}


def fields_for(subject):
    fields, renamed = {}, subject.text_class.attribute_map
    alone, within = subject.text_class(), subject.resolved({})
    for name, spellings in shapes.SPELLINGS.items():
        spellings = [*spellings, *(renamed[key] for key in spellings if key in renamed)]
        own = [key for key in dict.fromkeys(spellings) if key in subject.fields]
        if name == "num_hidden_layers":
            own = own[:1] if "num_layers" in own[1:] else own
        if own:
            own.sort(key=lambda key: hasattr(subject.text_class, key))  # an old name, if given, overrides the field
            usual, by_wrapper = subject.fields[own[-1]], attempt(getattr, within, own[-1])
            usual = by_wrapper if by_wrapper != attempt(getattr, alone, own[-1]) and name not in LISTED else usual
            keys = list(
                dict.fromkeys(
                    [*(a for pair in renamed.items() if set(pair) & set(own) for a in pair if a not in own), *own]
                )
            )
            fields[name] = [None if usual == "auto" else usual, *([] if keys == [name] else keys)]
    if (kinds := getattr(within, "mlp_layer_types", None)) and "first_k_dense_replace" not in fields:
        fields["first_k_dense_replace"] = [[*kinds, "sparse"].index("sparse"), ""]
    fields.setdefault("num_hidden_layers", [within.num_hidden_layers, ""])
    return fields


class ShapeLearner:
    def __init__(self, subject):
        self.subject, self.samples = subject, []
        self.rule = shapes.Rule(fields_for(subject), [], {}, {}, [], {}, {}, "", subject.section)
        self.names = {key: name for name, (_, *keys) in self.rule.fields.items() for key in keys or [name] if key}
        self.filled, self.suited, self.reads = {}, {}, set()
        self._learn_kinds()
        self.base = self._smallest()
        with noting_reads(self.reads):
            self.first = self.sample({})

    def key(self, name):
        return [name, *self.rule.fields.get(name, [None])[1:]][-1]

    def shape(self, text):
        return attempt(lambda: shapes.shape_of(shapes.sizes_in(text, self.rule), self.rule))

    def _learn_kinds(self):
        kinds = list(getattr(self.subject.resolved({}), "layer_types", None) or [])
        if len(set(kinds)) > 1:
            alike = attempt(self.subject.resolved, {"layer_types": kinds[:1] * len(kinds)})
            if alike and alike.layer_types[-1] != kinds[0]:
                self.rule.traits.append("ends_full")
                kinds.pop()
        period = next((n for n in range(1, len(kinds) + 1) if kinds[n:] == kinds[: len(kinds) - n]), 0)
        self.rule.kinds.extend(kinds[:period])

    def _smallest(self):
        """The fewest layers that show every kind of layer."""
        unset = [key for key, name in self.names.items() if self.rule.fields[name][0] is None]
        usual = {"head_dim": 128, "num_key_value_heads": 2, "num_experts": 8, "moe_intermediate_size": 512}
        usual |= {"n_shared_experts": 1, "num_global_key_value_heads": 2, "sliding_window": 512}
        self.fillers = {key: usual[self.names[key]] for key in unset if self.names[key] in usual}
        self.fillers |= {k: 2 for k, v in self.subject.fields.items() if v is None and ("top_k" in k or "per_tok" in k)}
        depth = self.key("num_hidden_layers")
        # Not every type's defaults make a model that runs.
        starts = [{}, {key: value for key, value in self.fillers.items() if key not in self.names}]
        if width := self.rule.fields.get("moe_intermediate_size", [0])[0]:
            starts[1] |= {self.key("moe_intermediate_size"): width - width % 16}
        starts += [{k: v for k, v in self.fillers.items() if k != "sliding_window"}, {"partial_rotary_factor": 0.5}]
        options = [
            (start, start | layers)
            for start in starts
            for layers in [*({depth: n} for n in (2, 4, 6, 8) if depth), {}]
            if self._outline(start) and self._outline(start | layers) == self._outline(start)
        ]
        # A hybrid's default can have no attention layer, or no list of layers at all.
        lists = [{"layer_types": [kind, "full_attention"]} for kind in ("linear_attention", "conv")]
        lists = [one for one in [{"attn_layer_indices": [1]}, *lists] if self.shape(one | {depth: 2})]
        if (dense := self.key("first_k_dense_replace")) in self.names:  # so that one of the two layers has experts
            lists = [one | {dense: 1} for one in lists]
        hybrids = [(one | {depth: 2}, one | {depth: 2}) for one in lists if set(one) <= set(self.names)]
        firsts = [next((option for option in options if option[0] is start), None) for start in starts]
        ordered = [*filter(None, firsts), *hybrids, *options[-1:]]
        for works in (self.subject.cache, self.subject.weights):
            for option in ordered:
                if works(option[1]):
                    self.rule.traits.extend(["needs_kinds"] * (option in hybrids))
                    self.filled, base = option
                    return base
        raise ValueError("no model that the formula can read")

    def _outline(self, text):
        shape = self.shape(text)
        return shape and (set(shape.terms), shape.kinds)

    def sample(self, changes):
        weights = self.subject.weights(self.base | changes)
        layers = weights and attempt(lambda: measure.cached_layers(self.subject.resolved(self._deep(changes))))
        return weights and Sample(changes, weights, layers)

    def _deep(self, changes):
        return (self.base if any(isinstance(value, list) for value in changes.values()) else self.filled) | changes

    def agrees(self, sample):
        text = self.base | sample.changes
        shape, deep = self.shape(text), self.shape(self._deep(sample.changes))
        if not shape or sample.cached_layers not in (None, deep.caches.total() if deep else -1):
            return False
        sizes, real = shapes.sizes_in(text, self.rule), sample.weights
        table = sizes["vocab_size"] * sizes["hidden_size"]
        pairs = (shapes.share(shape, self.rule, 1), real.body.total()), (table, real.embedding), (table, real.head)
        return all(abs(ours - theirs) <= TOLERANCE * theirs for ours, theirs in pairs)

    def caches_agree(self, changes):
        return self._cache_agrees(self.base | changes)

    def _cache_agrees(self, text):
        """None if it does not run."""
        real, shape = self.subject.cache(text), self.shape(text)
        return real and bool(shape) and real.layers == shape.caches and real.state_bytes <= 6 * shape.state

    def _probes(self):
        resolved = self.subject.resolved(self.base)
        for key, usual in self.subject.fields.items():
            undeclared = not hasattr(self.subject.text_class, key)
            if key == self.key("num_hidden_layers") or not (key in self.reads or key in self.names or undeclared):
                continue
            value = attempt(getattr, resolved, key)
            value = usual if value is None else list(value) if isinstance(value, tuple) else value
            others = other_values(self.subject.text_class, key, value)
            if key in self.names:
                others = [self.fillers[key]] if value is None and key in self.fillers else others[:2]
                others += [None] * (usual is not None) + [0] * (type(usual) is int and key not in shapes.ESSENTIAL)
            tried = [self._probe(key, other) for other in others]
            if type(value) is int and not any(tried):
                tried = [self._probe(key, other) for other in (value + 1, value // 2)]
            if not any(tried) and key not in self.names and key in self.reads and (others or isinstance(value, dict)):
                self.restrict(key)
            yield from ((key, sample) for sample in tried if sample)

    def _probe(self, key, value):
        return self.sample({key: value}) or (isinstance(value, bool) and self.sample(self.fillers | {key: value}))

    def restrict(self, key, changes=()):
        """The formula is not to be trusted when this key changes."""
        value = dict(changes).get(key, ...)
        if value is None or isinstance(value, str) or (type(value) is int and value == 0):
            self.rule.never.setdefault(key, []).append(value)
            return
        usual, made = self.subject.fields.get(key), attempt(getattr, self.subject.resolved(self.filled), key)
        values = [usual, list(made) if isinstance(made, tuple) else made] + [False] * (usual is None and value is True)
        others = [other for other, name in self.subject.text_class.attribute_map.items() if name == key]
        for name in (key, *others):
            self.rule.only[name] = [v for i, v in enumerate(values) if v not in values[:i] and not callable(v)]

    def covers(self, changes):
        return not shapes.uncovered(changes, self.rule.only, self.rule.never)

    def learn(self):
        probes = list(self._probes())
        self._drop_unread(probes)
        deep = self.subject.weights(self.filled)
        known = [self.first, *(sample for key, sample in probes if key in self.names)]
        known = [(shape, sample) for sample in known if (shape := self.shape(self.base | sample.changes))]
        truth = np.array([sample.weights.body.total() for _, sample in known], dtype=float)
        options = {term: COUNTS.get(term, (1,)) for shape, _ in known for term in shape.terms}
        self.rule.counts.update(best_counts(options, [s.terms for s, _ in known], lambda x: abs(x / truth - 1)))
        if not self.agrees(self.first):
            raise ValueError("the formula misses its weights or cached layers")
        if abs(shapes.share(self.shape(self.filled), self.rule, 1) / deep.body.total() - 1) > TOLERANCE:
            raise ValueError("the formula misses its pattern of layers")
        runs = self.caches_agree({}) and self._cache_agrees(self.filled) is not False
        self.rule.traits.extend(["cache"] if runs else [])
        usual = self.shape(self.base).caches
        for key, sample in probes:
            shape = self.shape(self.base | sample.changes)
            moved = shape and set(shape.caches) != set(usual)
            suspect = moved or (key not in self.names and sample.weights.body != self.first.weights.body)
            if not self.agrees(sample) or (runs and suspect and self.caches_agree(sample.changes) is False):
                self.restrict(key, sample.changes)
        self.samples = [self.first, *(sample for _, sample in probes if self.covers(sample.changes))]
        self._try_together()
        self._try_depths()
        return self

    def _drop_unread(self, probes):
        """A name that the code mentions, but that changes nothing, such as one of its vision tower's."""
        for key in {key for key, _ in probes if key in self.names and not hasattr(self.subject.text_class, key)}:
            own = [sample for other, sample in probes if other == key]
            same = all(sample[1:] == self.first[1:] for sample in own)
            if same and any(self.shape(self.base | sample.changes) != self.shape(self.base) for sample in own):
                usual, *keys = self.rule.fields.pop(name := self.names.pop(key))
                if others := [other for other in keys if other != key]:
                    self.rule.fields[name] = [usual, *others]

    def _try_together(self):
        """Some fields count only once another is set."""
        chance = random.Random(self.subject.type)
        singles = [sample.changes for sample in self.samples[1:] if None not in sample.changes.values()]
        switches = [changes for changes in singles if any(value is True for value in changes.values())]
        unread = [
            {key: others[-1]}
            for key, value in self.subject.fields.items()
            if key not in self.reads and type(value) in (int, bool) and key not in self.names
            if (others := other_values(self.subject.text_class, key, value))
        ]
        for share in (0.0, 0.4, 0.4, 0.4):
            picked = [changes for changes in singles + unread if changes in switches or chance.random() < share]
            picked = picked if share == 0 else [c for c in picked if c not in switches or chance.random() < 0.6]
            changes = {key: value for one in picked for key, value in one.items() if self.covers({key: value})}
            while changes and (sample := self.sample(changes)):
                if self.agrees(sample):
                    self.samples.append(sample)
                    break
                without = (
                    (key, self.sample({k: v for k, v in changes.items() if k != key})) for key in self.blame(changes)
                )
                culprit = next((key for key, other in without if other and self.agrees(other)), None)
                culprit = culprit or self.blame(changes)[0]
                self.restrict(culprit, changes)
                del changes[culprit]

    def try_grouped_heads(self):
        """A switch can change the cache only once the heads are grouped, as Falcon's does."""
        sizes = shapes.sizes_in(self.base, self.rule)
        if not (sizes.get("num_attention_heads") and "num_key_value_heads" in sizes):
            return
        grouped = {self.key(name): 2 * sizes[name] for name in ("num_attention_heads", "hidden_size")}
        grouped[self.key("num_key_value_heads")] = sizes["num_attention_heads"]
        for key in self.names:
            if (
                isinstance(usual := self.subject.fields.get(key), bool)
                and self.caches_agree(grouped | {key: not usual}) is False
            ):
                self.restrict(key, {key: not usual})

    def blame(self, changes):
        """The keys that real models change least come first."""
        return sorted(changes, key=lambda key: (self.names.get(key) in shapes.ESSENTIAL, key in self.names, key))

    def _try_depths(self):
        depth, usual = self.key("num_hidden_layers"), self.rule.fields["num_hidden_layers"][0]
        for text in [self.filled | {depth: usual + more} for more in (1, 3) if depth]:
            real = attempt(lambda text=text: measure.cached_layers(self.subject.resolved(text)))
            shape = self.shape(text)
            # Where the layers differ in their heads, only a run shows which is which.
            is_mixed_up = shape and len(shape.caches) > 1 and self._cache_agrees(text) is False
            if is_mixed_up or real not in (None, shape.caches.total() if shape else -1):
                self.rule.traits.append("lists_kinds")
                return
