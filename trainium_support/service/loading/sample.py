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
from pydantic import TypeAdapter

from trainium_support import data_loader
from trainium_support.data_loader import Results
from trainium_support.domain.dataset.config import excerpt_of
from trainium_support.domain.dataset.facts import CacheFolders, HubData, ModelFacts, Ranking
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY
from trainium_support.domain.ids import key_of

_FOLDER = files("trainium_support.sample")
_OWNER = "sample/"
_FACTS = TypeAdapter(ModelFacts)


def load_sample() -> tuple[Results, HubData]:
    models, shapes = _table("models.csv"), _table("shapes.csv")
    plan = tomllib.loads((_FOLDER / "sweeps.toml").read_text("utf-8"))
    script = Template((_FOLDER / "run.py.txt").read_text("utf-8"))
    sources = []
    for name, sweep in plan["sweeps"].items():
        columns = plan["common"] | sweep
        rows = [_row(model, columns | plan["outcomes"][model[name]], script) for model in models if name in model]
        sources.append((name, partial(pa.Table.from_struct_array, pa.array(rows))))
    return data_loader.load(sources), _hub_data(models, shapes, plan["neff_cache"])


def is_sample_id(model_id: str) -> bool:
    return model_id.lower().startswith(_OWNER)


def _table(name: str) -> list[dict[str, str]]:
    """Without the empty cells."""
    rows = csv.DictReader((_FOLDER / name).read_text("utf-8").splitlines())
    return [{column: cell for column, cell in row.items() if cell} | {"id": _OWNER + row["name"]} for row in rows]


def _row(model: dict[str, str], columns: dict[str, Any], script: Template) -> dict[str, Any]:
    row: dict[str, Any] = columns | {"model_id": model["id"]}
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
    data = HubData(neff_cache=CacheFolders(tuple(neff_cache), current=True))
    for model in models:
        data.facts[key_of(model["id"])] = _facts(model)
        if "kv_heads" in model:
            data.kv_heads[key_of(model["id"])] = int(model["kv_heads"])
    for view in ("downloads", "trending"):  # in this order, so that downloads settle a tie
        models = sorted(models, key=lambda model: -int(model.get(view, 0)))
        for task in {model["task"] for model in models if "task" in model}:
            data.rankings[view, task] = Ranking(tuple(m["id"] for m in models if m.get("task") == task), time.time())
    for shape in shapes:
        key = key_of(shape["id"])
        sizes = {name: int(size) for name, size in shape.items() if size.isdecimal()}
        config = {"model_type": data.facts[key].model_type, "sliding_window": None, **sizes}
        data.configs[key] = excerpt_of(config | {"num_key_value_heads": data.kv_heads[key]})
    return data


def _facts(model: dict[str, str]) -> ModelFacts:
    """A column with the name of a fact gives that fact."""
    facts = {"library": DEFAULT_LIBRARY, "chat": True, "fetched_at": time.time()}
    facts |= {name: cell for name, cell in model.items() if name in ModelFacts._fields}
    facts["adapter"] = model.get("relation") == "adapter"
    facts["parameters"] = int(float(model.get("billions", 0)) * 1e9) or None
    return _FACTS.validate_python(facts)
