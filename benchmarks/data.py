"""Generated datasets. The names are made of syllables, so no result sits on a real model."""

import json
import random
from itertools import product
from urllib.parse import quote

from tests.support.dataset import NEW, SORT_ERROR, model, parquet, row, script
from trainium_support.domain import limits

SYLLABLES = ["ka", "lo", "mi", "ren", "tor", "vel", "zu", "qua", "nex", "bri", "sol", "fen"]
SIZES = [0.5, 1, 3, 7, 8, 14, 32, 70]
VARIANTS = ["", "-Instruct", "-Chat", "-Base", "-Coder", "-VL-Instruct", "-Reasoning", "-Instruct-v0.2"]
FIRST = "aaa/Ox-1B"
"""The top row. It has none of the letters that are typed, so every keystroke changes the top row."""
LETTERS = "ernt"
_BODY = "".join(
    f"def step_{n}(x: int) -> str:  # part {n}\n    return f'{{x * {n * 7919}}} — ok'\n" for n in range(165)
)


def names(count: int) -> list[str]:
    chance = random.Random(1)
    words = ["".join(parts) for parts in product(SYLLABLES, repeat=3)]
    families = chance.sample(words, 120)
    found = {FIRST: None}
    while len(found) < count:
        name = (
            f"{chance.choice(families).title()}{chance.randint(1, 4)}-{chance.choice(SIZES)}B{chance.choice(VARIANTS)}"
        )
        found[f"{chance.choice(words)}-lab/{name}"] = None
    return list(found)


def hub_models(ids: list[str]) -> list[dict]:
    """The first 2,000 fill the rankings of the two standing tasks."""
    tasks = ["text-generation", "image-text-to-text"]
    return [
        model(name, f"kind{n % 40}", downloads=10**7 - n, pipeline_tag=tasks[n % 2])
        for n, name in enumerate(ids[:2000])
    ]


def configured_models() -> list[dict]:
    """Each has a whole config.json: grouped attention, sliding windows, and experts."""
    shape = {
        "num_hidden_layers": 64,
        "hidden_size": 5120,
        "intermediate_size": 25600,
        "num_attention_heads": 64,
        "num_key_value_heads": 16,
        "head_dim": 128,
        "vocab_size": 128_000,
        "max_position_embeddings": 131_072,
        "tie_word_embeddings": False,
    }
    windows = {"sliding_window": 4096, "layer_types": ["sliding_attention", "full_attention"] * 32}
    experts = {"num_local_experts": 8, "num_experts_per_tok": 2, "intermediate_size": 3200}
    kinds = {"llama": {}, "gemma2": windows, "mixtral": experts}
    return [
        model(f"aaa/{kind}-33B", kind, 33.2, config_file={"model_type": kind} | shape | more)
        for kind, more in kinds.items()
    ]


def _run(number: int, name: str, stack=NEW) -> dict:
    failure = {"error": SORT_ERROR} if number % 11 == 10 else {}
    text = script(name, version=stack.library_version) + _BODY
    return row(name, "FAIL" if failure else "PASS", stack, wall_s=60 + number % 900, run_py=text, **failure)


def one_stack(ids: list[str]) -> dict[str, bytes]:
    """Every model is run, and has a 12 kB script. A file holds 10,000."""
    return {
        f"data/{start}.parquet": parquet([_run(n, name) for n, name in enumerate(ids[start : start + 10_000])])
        for start in range(0, len(ids), 10_000)
    }


def thirty_stacks(ids: list[str]) -> dict[str, bytes]:
    """25,020 rows: on each stack, 100 runs with a 12 kB script and 734 exclusions."""
    files = {}
    for number in range(30):
        stack = NEW._replace(compiler=f"2.{20 + number // 3}.0", library_version=f"5.{number}.0")
        left_out = [row(name, "EXCLUDED", stack, exclusion="not prioritized") for name in ids[100:834]]
        files[f"data/{number}.parquet"] = parquet(
            [*(_run(n, name, stack) for n, name in enumerate(ids[:100])), *left_out]
        )
    return files


def queries(ids: list[str], count: int) -> list[str]:
    """In equal parts: a name as far as it is typed, two words, a whole id, and a name with a typo."""
    chance, found = random.Random(2), []
    for number in range(count):
        full = chance.choice(ids[1:])
        name = full.split("/")[1].lower()
        family, size, *_ = name.split("-")
        typo = family[:2] + family[3] + family[2] + family[4:]
        found.append([name[: chance.randint(1, 12)], f"{family} {size}", full, f"{typo} {size}"][number % 4])
    return found


def costly_requests(ids: list[str]) -> dict[str, tuple[str, bytes | None]]:
    """For each route, the costliest request that we know to be allowed. `@` differs each time, to defeat caches."""

    def filled(unit: str, size: int) -> bytes:
        return (unit * (size // len(unit))).encode()

    typos = quote(" ".join(f"{name.split('/')[0][:7]}x@" for name in ids[1:17]))
    urls = " ".join(f"https://huggingface.co/{name}" for name in ids[:200])
    trace = '[rank0]: Traceback (most recent call last):\n[rank0]:   File "a", line 1\n[rank0]: KeyError: x\n'
    wide = ",".join(["model", *(f"c{n}" for n in range(6000))]) + "\n" + f"{ids[1]},1\n" * 3000
    return {
        "the page with a model": (f"/?model={ids[10]}&view=all&limit=1000", None),
        "a search of 16 typos": (f"/ui/page?q={typos}", None),
        "a short search of typos": ("/ui/page?q=" + "+".join(["kalo@"] * 5), None),
        "the overview": ("/ui/page?tab=overview", None),
        "a panel": (f"/ui/detail?model={ids[10]}", None),
        "50 panels ahead": ("/ui/details?context=32k&" + "&".join(f"model={name}" for name in ids[:50]), None),
        "a model": (f"/api/v1/model?model={ids[10]}&view=downloads", None),
        "1,000 sorted rows": ("/api/v1/models?view=all&limit=1000&sort=-cause", None),
        "the CSV": ("/api/v1/models.csv?view=all", None),
        "the Parquet export": ("/api/v1/results.parquet", None),
        "a log": ("/api/v1/explain", filled(trace, limits.LOG_BYTES)),
        "a log, to a tool": (
            "/gradio_api/run/explain_error",
            json.dumps({"data": [filled(trace, limits.REQUEST_BYTES * 9 // 10).decode()]}).encode(),
        ),
        "a listing": ("/api/v1/match", filled("neuronx-cc==2.28.1\n", limits.LIST_BYTES)),
        "1,000 models": ("/ui/check", "\n".join(ids[:1000]).encode()),
        "lines of 200 URLs": ("/api/v1/check", filled(f"{urls}, {ids[1]}\n", limits.LIST_BYTES)),
        "one long address": ("/ui/check", b"hf.co/" + filled("a", limits.LIST_BYTES - 10) + b" x"),
        "a wide CSV": ("/api/v1/check", wide.encode()),
        "a million cells": ("/api/v1/check", filled("a,b;", limits.LIST_BYTES)),
    }
