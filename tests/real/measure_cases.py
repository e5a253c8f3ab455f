"""Prints, as JSON, what 1 to 16 ranks really hold of some models. Runs beside a real Transformers.

    measure_cases.py SEED NAME ...

A name is a config.json, or a type, for which a configuration is drawn that its rule was not learned on.
"""

import json
import random
import sys
from pathlib import Path

import measure
import transformers
from subject import Subject, attempt, shapes

RANKS = (1, 2, 4, 8, 16)


def drawn(model_type, chance):
    subject = Subject(model_type)
    usual = {key: attempt(getattr, subject.default.get_text_config(decoder=True), key) for key in subject.fields}
    text, outer = {}, {}

    def change(name, values):
        keys = (subject.text_class.attribute_map.get(key, key) for key in shapes.SPELLINGS[name])
        if key := next((key for key in keys if type(usual.get(key)) is int), None):
            return {key: chance.choice(values(usual[key]))}
        return {}

    heads = chance.choice((8, 12, 16, 24, 32, 40))
    was = max([*change("num_attention_heads", lambda n: [n]).values(), 1])
    steps = [
        change("num_hidden_layers", lambda _: [3, 5, 7]),
        change("hidden_size", lambda n: [n]),
        change("hidden_size", lambda n: [n // was * heads if was > 1 else 3 * n // 2])
        | change("num_attention_heads", lambda _: [heads])
        | change("num_key_value_heads", lambda _: [heads, heads // 2, heads // 4, 1]),
        change("vocab_size", lambda n: [n + 3, n + 1024, n + 6400]),
        change("intermediate_size", lambda _: [1536, 5632, 9728, 10944]),
        change("moe_intermediate_size", lambda _: [384, 896, 1408]),
        change("num_experts", lambda n: [3 * n, n + 8]),
    ]
    others = [key for key, value in usual.items() if type(value) in (int, bool) and not any(key in s for s in steps)]
    for key in chance.sample(others, min(3, len(others))):
        steps.append({key: not usual[key] if isinstance(usual[key], bool) else usual[key] * 3 // 2 + 1})
    if subject.chooses and chance.random() < 0.6:
        other = Subject(chance.choice(("llama", "mistral", "qwen2", "qwen3", "gemma2", "phi3")))
        sizes = {"hidden_size": 2048, "num_hidden_layers": 3, "num_attention_heads": 16, "num_key_value_heads": 4}
        steps = [sizes | {"model_type": other.type}]
    if chance.random() < 0.5:
        outer["tie_word_embeddings"] = chance.random() < 0.5
    for step in filter(None, steps):
        if attempt(measure.build, subject.config(text | step, outer)):
            text |= step
    config = subject.config(text, outer)
    # Half are as Transformers saves them, with every field; half leave out all that they can.
    return json.loads(measure.configured(config).to_json_string()) if chance.random() < 0.5 else config


def truth(config, ranks):
    if not (model := attempt(measure.build, config, ranks)):
        return {"runs": False}
    found = {"weights": 2 * sum(map(measure.held, model.parameters()))}
    if not (cache := attempt(measure.run, model)):
        return found | {"runs": False}
    return found | {"runs": True, "token": 2 * sum(n * heads * width for (heads, width), n in cache.layers.items())}


if __name__ == "__main__":
    seed, *names = sys.argv[1:]
    cases = [
        {"model": name, "config": config, "cores": {}}
        for name in names
        if (
            config := json.loads(Path(name).read_text("utf-8"))
            if name.endswith(".json")
            else attempt(drawn, name, random.Random(seed + name))
        )
    ]
    for count in RANKS:
        for case in cases:
            if count == 1 or "weights" in case["cores"].get(min(2, count // 2), ()):
                case["cores"][count] = truth(case["config"], count)
    json.dump({"version": transformers.__version__, "cases": cases}, sys.stdout)
