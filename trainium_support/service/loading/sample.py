"""The built-in sample. Every result is invented, so every id is under `sample/`."""

import csv
import time
import tomllib
import zlib
from functools import partial
from importlib.resources import files
from string import Template
from typing import Any

import pyarrow as pa

from trainium_support import data_loader
from trainium_support.data_loader import Results
from trainium_support.domain.dataset.config import excerpt_of
from trainium_support.domain.dataset.facts import CacheFolders, HubData, ModelFacts, Ranking
from trainium_support.domain.ids import Key, key_of

SAMPLE_OWNER = "sample"


def load_sample() -> tuple[Results, HubData]:
    folder = files("trainium_support.sample")
    models, shapes = (
        list(csv.DictReader((folder / name).read_text("utf-8").splitlines())) for name in ("models.csv", "shapes.csv")
    )
    plan = tomllib.loads((folder / "sweeps.toml").read_text("utf-8"))
    script = Template((folder / "run.py.txt").read_text("utf-8"))
    sources = []
    for name, sweep in plan["sweeps"].items():
        columns = plan["common"] | sweep
        rows = [_row(model, columns | plan["outcomes"][model[name]], script) for model in models if model[name]]
        table = {column: [row.get(column) for row in rows] for column in dict.fromkeys(c for row in rows for c in row)}
        sources.append((name, partial(pa.table, table)))
    return data_loader.load(sources), _hub_data(models, shapes, plan["neff_cache"])


def is_sample_id(model_id: str) -> bool:
    return model_id.lower().startswith(f"{SAMPLE_OWNER}/")


def _id(name: str) -> str:
    return f"{SAMPLE_OWNER}/{name}"


def _row(model: dict[str, str], columns: dict[str, Any], script: Template) -> dict[str, Any]:
    row: dict[str, Any] = columns | {"model_id": _id(model["name"])}
    if row["result"] == "EXCLUDED":
        return row
    cores, billions = int(model["cores"]), float(model["billions"])
    jitter = zlib.crc32(f"{model['name']}{row['tested_at']}".encode()) % 40
    row |= {"neuron_cores": cores, "wall_s": round((110 + 14 * billions + jitter) * row.pop("slowdown", 1))}
    if row["result"] == "PASS":
        row["hbm_peak_gb"] = None if row.pop("no_peak", False) else round(2 * billions / cores + 1.2, 1)
        if row["library"] == "transformers":
            row.setdefault("cpu_match" if cores == 1 else "english", "Y")
    return row | {"run_py": script.substitute(row)}


def _hub_data(models: list[dict[str, str]], shapes: list[dict[str, str]], neff_cache: list[str]) -> HubData:
    now = time.time()
    facts = [_facts(model, now) for model in models]
    trending = {_id(model["name"]): int(model["trending"] or 0) for model in models}
    rankings = {}
    for task in dict.fromkeys(model.task for model in facts if model.task):
        ranked = sorted((model for model in facts if model.task == task), key=lambda model: -(model.downloads or 0))
        rankings["downloads", task] = Ranking(tuple(model.id for model in ranked), now)
        ranked.sort(key=lambda model: -trending[model.id])
        rankings["trending", task] = Ranking(tuple(model.id for model in ranked), now)
    heads: dict[Key, int | None] = {
        key_of(_id(model["name"])): int(model["kv_heads"]) for model in models if model["kv_heads"]
    }
    by_key = {key_of(model.id): model for model in facts}
    configs: dict[Key, str | None] = {}
    for shape in shapes:
        key = key_of(_id(shape.pop("name")))
        sizes = {name: int(size) for name, size in shape.items()} | {"num_key_value_heads": heads[key]}
        configs[key] = excerpt_of({"model_type": by_key[key].model_type, "sliding_window": None, **sizes})
    folders = CacheFolders(tuple(neff_cache), current=True)
    return HubData(by_key, rankings, kv_heads=heads, neff_cache=folders, configs=configs)


def _facts(model: dict[str, str], now: float) -> ModelFacts:
    flags = model["flags"].split()
    relation, _, base = model["lineage"].partition(":")
    return ModelFacts(
        id=_id(model["name"]),
        task=model["task"] or None,
        library="diffusers" if model["task"] == "text-to-image" else "transformers",
        downloads=int(model["downloads"]) if model["downloads"] else None,
        gated="gated" in flags,
        model_type=model["model_type"] or None,
        parameters=int(float(model["billions"]) * 1e9) if model["billions"] else None,
        quantization=next((flag for flag in flags if flag in ("awq", "fp8")), None),
        other_format="gguf" if "gguf" in flags else None,
        adapter=relation == "adapter",
        custom_code="custom_code" in flags,
        base=_id(base) if base else None,
        relation=relation or None,
        fetched_at=now,
        license=model["license"] or None,
        chat="base" not in flags,
    )
