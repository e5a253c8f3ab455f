"""Invented rows and models, under owners that stand for nobody, and the one awkward world that most tests share."""

import io
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from trainium_support import data_loader
from trainium_support.domain.dataset.catalog import Catalog
from trainium_support.domain.dataset.config import excerpt_of, heads_in
from trainium_support.domain.dataset.facts import HubData, facts_from_json
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.dataset.stacks import Stack
from trainium_support.domain.estimates.estimate import Estimator
from trainium_support.domain.ids import key_of

OLD_CC, NEW_CC = "2.28.7631.0+8f7b0cf5", "2.29.16866.0+abc123"
OLD = Stack("trn2", OLD_CC, "transformers", "5.9.0")
MID = Stack("trn2", OLD_CC, "transformers", "5.10.0")
NEW = Stack("trn2", NEW_CC, "transformers", "5.11.0")
NEXT = NEW._replace(library_version="5.12.0")
HOSTILE = "<img src=x onerror=window.hacked=1> ${7*7} {{7*7}} $(touch hacked) `touch hacked` =1+1"
SORT_ERROR = 'RuntimeError: no graph;\nerror message="\x1b[31m[NCC_EVRF029] sort is unsupported\x1b[0m"\nmore'


def script(model_id, cores=1, version="5.11.0"):
    return (
        "#!/usr/bin/env python3\n"
        f"#   pip install -c <(pip list --format=freeze) transformers=={version} accelerate==1.15.0 huggingface_hub\n"
        f'"""Test of {model_id} — é <b>&amp; ${{7*7}}"""\n'
        f'MODEL_ID = "{model_id}"\nTP = {cores}\nOPTIONS = dict(trust_remote_code=True)\n'
    )


def row(model_id, result="PASS", stack=NEW, cores=1, **columns):
    values = {
        "model_id": model_id,
        "result": result,
        "target": stack.target,
        "neuronx_cc": stack.compiler,
        "library": stack.library,
        "library_version": stack.library_version,
        "torch_neuronx": "2.14.3.0.1+b1b6c66",
        "tested_at": datetime(2026, 12, 1, tzinfo=UTC),
    }
    if result != "EXCLUDED":
        values |= {"neuron_cores": cores, "wall_s": 100, "hbm_capacity_gb": 24.0}
        values["run_py"] = script(model_id, cores, stack.library_version)
    if result == "PASS":
        values |= {"hbm_peak_gb": 10.0, "cpu_match" if cores == 1 else "english": "Y"}
    return values | columns


def table(rows, without=()):
    names = [name for name in dict.fromkeys(name for values in rows for name in values) if name not in without]
    return pa.table({name: [values.get(name) for values in rows] for name in names})


def parquet(rows, without=()):
    buffer = io.BytesIO()
    pq.write_table(rows if isinstance(rows, pa.Table) else table(rows, without), buffer)
    return buffer.getvalue()


def load(*contents):
    files = ((f"f{number}.parquet", partial(data_loader.read_parquet, c)) for number, c in enumerate(contents))
    return data_loader.load(files)


def model(model_id, kind="llama", billions=8.0, downloads=10, base=None, tags=(), **fields):
    """As the Hub's API gives it. `base` is such as `finetune:acme/Base`, and `config_file` is its config.json."""
    return {
        "id": model_id,
        "private": False,
        "downloads": downloads,
        "pipeline_tag": "text-generation",
        "library_name": "transformers",
        "tags": [*tags, *([f"base_model:{base}"] if base else [])],
        "config": {"model_type": kind},
        "safetensors": {"total": billions and int(billions * 1e9)},
    } | fields


def estimator(rows, models=(), kv_heads=None):
    """Without a Hub. Models with no row are held as if looked up."""
    facts = {key_of(item["id"]): facts_from_json(item, 0) for item in models}
    configs = {key_of(item["id"]): excerpt_of(item["config_file"]) for item in models if "config_file" in item}
    heads = {key: heads_in(config) for key, config in configs.items()}
    heads |= {key_of(name): count for name, count in (kv_heads or {}).items()}
    catalog = Catalog(load(parquet(rows)).runs, HubData(facts, kv_heads=heads, configs=configs))
    return Estimator(catalog, LearnedFacts({key: value for key, value in facts.items() if not catalog.find(key)}))


CRLF_SCRIPT = "\n  # starts and ends with space\r\nprint('\ttab')\r\n\n  "

MODELS = [
    model("acme/Lynx-8B", downloads=9000, kv_heads=8),
    model("acme/Lynx-70B", billions=70, downloads=8000, gated="manual"),
    model("acme/Owl-MoE", "owl_moe", 20, downloads=7000),
    model("acme/Fox-2B", "fox", 2, downloads=6000),
    model("acme/Elk-3B", "elk", 3, downloads=5000),
    model("community/old-timer", "timer", 0.1, downloads=4000),
    model("acme/Slow-1B", "slow", 1, downloads=3000),
    model("acme/Lynx-8B-AWQ", downloads=2000, base="quantized:acme/Lynx-8B", tags=["awq"]),
    model("acme/Lynx-13B", billions=13, downloads=1500, kv_heads=8),
    model("acme/Dropped-1B", "drop", 1, downloads=1000),
    model("acme/Eye-VL", "eye", 2, downloads=900, pipeline_tag="image-text-to-text"),
    model("acme/Ear", "ear", 1, downloads=800, pipeline_tag="automatic-speech-recognition"),
    model("acme/Narrow-34B", billions=34, downloads=700, kv_heads=2),
    *(model(f"filler/Filler-{n}", "filler", 1, downloads=600 - n) for n in range(60)),
    # With no task, these are in no ranking.
    model("someone/tune", base="finetune:acme/Lynx-8B", pipeline_tag=None),
    model("someone/tune-of-tune", base="finetune:someone/tune", pipeline_tag=None),
    model("someone/gated-tune", base="finetune:acme/Lynx-8B", pipeline_tag=None, gated="auto"),
    model("someone/narrow", billions=34, kv_heads=2, pipeline_tag=None),
    model("someone/secret", downloads=99999, private=True),
]


def files():
    first_layout = [
        row("acme/Lynx-8B", stack=OLD, tp=1),
        row("acme/Fox-2B", stack=OLD, tp=1),
        row("acme/Lynx-70B", stack=OLD, tp=8, cores=8),
    ]
    middle = [
        row("acme/Lynx-8B", stack=MID),
        row("acme/Lynx-70B", stack=MID, cores=8),
        row("acme/Fox-2B", stack=MID),
        row("acme/Elk-3B", "FAIL", MID, error="LOAD FAILED after 1s: KeyError: 'x'"),
        row("acme/Dropped-1B", stack=MID),
    ]
    newest = [
        row("ACME/lynx-8b", wall_s=120, hbm_peak_gb=9.0, kernel="fused"),
        row("acme/Lynx-70B", cores=8, wall_s=900),
        row("acme/Owl-MoE", "FAIL", cores=4, error=SORT_ERROR, wall_s=None),
        row("acme/Fox-2B", "FAIL", error=SORT_ERROR),
        row("acme/Elk-3B", wall_s=59, hbm_peak_gb=0.9, run_py=CRLF_SCRIPT),
        row("old-timer", hbm_peak_gb=None),
        row("acme/Slow-1B", "TIMEOUT"),
        row("acme/Ear"),
        row("gone/no-facts"),
        row(HOSTILE, "FAIL", error=HOSTILE, notes=HOSTILE, runner=HOSTILE, kernel=HOSTILE, accelerate=HOSTILE),
        row("acme/Lynx-8B-AWQ", "EXCLUDED", exclusion=f"=cmd {HOSTILE}"),
        row("acme/Dropped-1B", "EXCLUDED", exclusion="not prioritized", neuronx_cc=None, library_version=None),
    ]
    return {
        "README.md": b"not data",
        "data/a.parquet": parquet(first_layout, without=("neuron_cores", "target")),
        "data/b.parquet": parquet(middle),
        "data/deep/c.parquet": parquet(newest),
    }


def next_sweep():
    return {"data/next.parquet": parquet([row("acme/Lynx-8B", "FAIL", NEXT, error=SORT_ERROR)])}
