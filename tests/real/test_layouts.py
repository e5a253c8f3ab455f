"""One core's memory as the app computes it, against what real Transformers holds on 1 to 16 ranks."""

import json
import random
from pathlib import Path

from tests.real.compare_layouts import compare
from tests.real.downloads import HERE, Downloads, output_of
from trainium_support.domain.estimates import releases

ALWAYS = ["llama", "qwen3_moe", "deepseek_v3", "gpt_oss", "gemma4", "qwen3_5", "nemotron_h", "llava", "phi3"]
"""One of each kind of layer and of split. `make releases` compares every type."""
ON_THE_HUB = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "distilbert/distilgpt2"]


def compared(*names):
    found = json.loads(output_of(HERE / "measure_cases.py", "sample", *names))
    return compare(found["version"], found["cases"])


def test_a_sample_of_types_on_configurations_that_were_not_learned_from():
    version = releases.versions()[0]
    supports = {name: releases.support(version, name) for name in sorted(releases._table("types"))}
    generating = [name for name, has in supports.items() if has and (has.text_classes or has.image_text_classes)]
    faults, tally = compared(*ALWAYS, *random.Random(0).sample(generating, 15))
    assert faults == []
    assert tally["that run"] > 15
    assert tally["definite"] > 0.6 * tally["counts"]


def test_real_configurations():
    files = [Path(model["folder"], "config.json") for model in Downloads(ON_THE_HUB).had.values()]
    faults, tally = compared(*files)
    assert faults == []
    assert tally["exact on one core"] == len(files)
