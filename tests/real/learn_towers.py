"""Learns the size of what lies beside a type's language model, such as its vision tower."""

from subject import fields_of, noting_reads, other_values, shapes
from transformers import AutoConfig

TOLERANCE = 0.15


def learn_towers(subject, text, hidden_key, hidden):
    """The fields of a rule for them, and the weights of one layer of each. Raises if a tower cannot be built."""
    reads = set()
    with noting_reads(reads):
        usual = subject.weights(text).rest

    def rest(name, changes):
        weights = subject.weights(text, {name: subject.short_towers[name] | changes} if name else changes)
        return weights and weights.rest

    narrow = subject.weights(text | {hidden_key: hidden // 2})
    beside = max(0, 2 * (usual.total() - narrow.rest.total()) // hidden) if narrow else 0
    towers, layers, repeats, left = {}, {}, {}, usual.total() - beside * hidden
    for name, kind in subject.towers.items():
        keys, resolved = subject.tower_keys(name), kind()
        width, depth, inner = defaults = [getattr(resolved, key) if key else 1 for key in keys]
        layers[name] = added = rest(name, {keys[1]: 3}) - usual if keys[1] else usual - usual
        repeats |= dict.fromkeys(added, depth / 2)
        wider = rest(name, {keys[2]: 2 * inner}) if keys[2] and added else usual
        feed = sum(wider[part] - usual[part] for part in added) / 2
        optional = getattr(subject.default, name, None) is None
        once = usual.total() - subject.weights(text, {name: None}).rest.total() - 2 * added.total() if optional else 0
        left -= once + 2 * added.total()
        factors = [once / width, (added.total() - feed) / width**2, feed / width / inner]
        chosen = kind.model_type if subject.outer_class.sub_configs[name] is AutoConfig else ""
        towers[name] = shapes.Tower(chosen, optional, keys, defaults, factors, {})
    if first := next((tower for tower in towers.values() if not tower.optional), None):
        first.factors[0] += left / first.defaults[0]
    else:
        beside += left // hidden
    for tower in towers.values():
        tower.factors[:] = [round(factor, 2) for factor in tower.factors]

    def agrees(name, changes):
        real = rest(name, changes)
        ours = beside * hidden + sum(sum(t.parameters(changes if n == name else {})) for n, t in towers.items())
        return real and abs(ours / sum(size * repeats.get(part, 1) for part, size in real.items()) - 1) < TOLERANCE

    outer_only = {}
    for name, kind in (subject.towers | {"": subject.outer_class}).items():
        only = towers[name].only if name else outer_only
        for key, value in fields_of(kind).items():
            if key in reads and not (name and key == towers[name].keys[1]):
                others = [value * 3 // 2] if type(value) is int and value > 1 else other_values(kind, key, value)[-1:]
                if any(agrees(name, {key: other}) is False for other in others):
                    only[key] = [value]
    if usual and not agrees("", {}):
        raise ValueError("the formula misses its towers")
    return {"towers": towers, "outer_only": outer_only, "beside": beside}, layers
