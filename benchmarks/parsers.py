"""How each parser's cost grows: its CPU time for an awkward input ten times as long. Linear is about 10, quadratic 100.

Run it with `python -m benchmarks.parsers`.
"""

import gc
import io
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook
from trainium_support.views.markup.highlight import highlight

from trainium_support import data_loader
from trainium_support.domain import ids
from trainium_support.domain.dataset import Catalog
from trainium_support.domain.dataset.facts import HubData, facts_from_json
from trainium_support.domain.dataset.sdk import release_numbered
from trainium_support.domain.dataset.search import SearchIndex
from trainium_support.domain.dataset.stacks import StackChoice
from trainium_support.domain.errors import Refusal
from trainium_support.domain.estimates.scope import limit_in_exclusion
from trainium_support.domain.readers import environment, failures
from trainium_support.domain.readers.model_list import read_list
from trainium_support.domain.recipes.adapt import adapt
from trainium_support.domain.recipes.install import packages_in_script
from trainium_support.domain.reports.changes import script_diff
from trainium_support.domain.text import decode
from trainium_support.service.loading.run_files import runs_in
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings

SIZE = 5_000
"""The characters in the smaller input."""
_SIZES = {"log": 60_000}  # a shorter log is read in another way
Shape = Callable[[int], Any]


def repeat(unit: str, before: str = "", after: str = "") -> Shape:
    return lambda size: before + unit * (size // len(unit)) + after


def numbered(unit: str, before: str = "", after: str = "") -> Shape:
    """`@` becomes a number that differs each time, so that no cache helps."""
    return lambda size: before + "".join(unit.replace("@", f"{n:05}") for n in range(size // (len(unit) + 4))) + after


def _wide_csv(size: int) -> str:
    return "model," + numbered("c@,")(size // 2) + "\n" + numbered("a/b,@\n")(size // 2)


def _workbook(size: int) -> bytes:
    """A diagonal, so that its area grows a hundredfold."""
    workbook, file = Workbook(), io.BytesIO()
    sheet = workbook.worksheets[0]
    for n in range(1, size // 20):
        sheet.cell(n, 1, "acme/chat-8b")
        sheet.cell(n, n + 1, f"note {n}")
    workbook.save(file)
    return file.getvalue()


def _parquet(**columns: list[str | None]) -> bytes:
    file, rows = io.BytesIO(), len(next(iter(columns.values())))
    usual = {"model_id": "a/b", "result": "PASS", "neuronx_cc": "2.29.1.0", "transformers": "5.24.0"}
    pq.write_table(pa.table({name: [value] * rows for name, value in usual.items()} | columns), file)
    return file.getvalue()


def _compilers(size: int) -> list[str | None]:
    return [f"2.{n}.1.0" for n in range(size // 25)]


_RUNS = "model_id,result,neuronx_cc,library_version,batch\n"
RUNS = {
    "many compilers": numbered("a/b,PASS,3.@.0,5.24,\n", _RUNS),
    "one model": numbered("a/b,FAIL,2.29,5.24,1\na/b,PASS,2.29,5.24,2\n", _RUNS),
    "stray quotes": repeat('a","b\n', _RUNS),
    "a JSON array": numbered(
        '{"model_id":"a/b@","result":"PASS","neuronx_cc":"2.29","transformers":"5.24"},\n', "[", "]"
    ),
}
PARQUET: dict[str, Shape] = {
    "many compilers": lambda size: _parquet(neuronx_cc=_compilers(size)),
    "half-given versions": lambda size: _parquet(neuronx_cc=_compilers(size), transformers=[None] * (size // 25)),
    "one shared text": lambda size: _parquet(error=["x" * size * 20] * (size // 500)),
}
IDS = {
    "a long URL": repeat("a", "hf.co/", " x"),
    "a line of URLs": repeat("https://huggingface.co/acme/chat-8b,", after=" acme/other"),
    "hosts": repeat("hf.co/"),
    "cache folders": repeat("/models--"),
    "accents": lambda size: "a" + "\u0301" * (size // 2) + "\u0316" * (size // 2),
}
LISTS = IDS | {
    "a wide CSV": _wide_csv,
    "many model columns": lambda size: repeat("model,")(size // 2) + "\n" + numbered("a/b,@\n")(size // 2),
    "a long CSV": numbered("team @,acme/chat-8b,corp/app@\n", "team,model,repo\n"),
    "many tables": numbered("model,c@\na/b,x\n"),
    "comments": numbered("# acme/old-@\n", "a/b\n"),
    "an open quote": repeat("a/b,x\n", 'model,note\na/b,"'),
    "bullets": repeat("- ", after="x y"),
    "brackets": repeat("[a](", "a/b "),
    "spaces": repeat(" ", "a/b", "x"),
    "one word": repeat("a-1"),
    "Markdown": numbered("| @ | a/b |\n", "| n | model |\n|-|-|\n"),
    "JSON keys": numbered('"k@": "a/b", ', "{", '"x": 1}'),
    "JSON Lines": numbered('{"model": "a/b", "n": "@"}\n'),
    "nested JSON": repeat("["),
    "blank JSON": repeat(" \n", "{}"),
    "YAML aliases": numbered("k@: [*a, *a]\n", "a: &a [a/b]\n"),
    "an aliased text": lambda size: (
        numbered("w@ ", "a: &a ")(size // 2) + repeat("*a, ", "\nmodels: [", "]")(size // 2)
    ),
    "a catalogue": numbered("  k@: {url: hf://a/b}\n", "all:\n"),
    "remarks": numbered("a/b for w@, "),
    "a wide row with no header": lambda size: (numbered("a/b,w@,")(size // 2) + "\n") * 2,
    "a sparse workbook": _workbook,
}
LOGS = {
    "one word": repeat("a"),
    "dotted names": repeat("a.", after="Error"),
    "prefixes": repeat("[rank0]: "),
    "escapes": repeat("\x1b]"),
    "spaces": repeat(" ", "Error:", "x"),
    "errors": numbered("RuntimeError: no @\n"),
    "frames": numbered('  File "@.py", line 1\n    x\n', "Traceback (most recent call last):\n"),
    "near misses": repeat("out of not Killed NCC_ No module "),
}
LISTINGS = {
    "versions": numbered("neuronx-cc==2.@\n"),
    "digits": repeat("1.", "neuronx-cc "),
    "names": repeat("torch "),
    "braces": repeat('{"name":'),
    "spaces": repeat(" ", "torch", "x"),
}
_SCRIPT = 'MODEL_ID = "a/b"\nTP = 1\n'
SCRIPTS = {
    "lines": numbered("x@ = f(trust_remote_code=True)\n", _SCRIPT),
    "one line": repeat("f(trust_remote_code=True);", _SCRIPT),
    "every other line": numbered("a@\nb\n", _SCRIPT),
    "spaces": repeat(" ", "# pip install", "\n"),
    "packages": numbered(" p@", "# pip install"),
    "one package": repeat("a", "# pip install "),
    "quotes": repeat('"\\', _SCRIPT),
}
FACTS = {"tags": numbered('"base_model:merge:a/b@", ', '{"id": "a/b", "tags": [', '"x"]}')}
WORDS = {
    "letters": repeat("a"),
    "digits": repeat("1"),
    "numbers": repeat("1."),
    "spaces": repeat(" ", "neuron", "x"),
    "near misses": repeat("too not remote custom requires "),
}


def _parsers() -> Iterator[tuple[str, Callable[[Any], object], dict[str, Shape]]]:
    catalog = Store(Settings(sample=True)).state.require().catalog
    run = next(run for model in catalog.models for run in model.rows.values() if run.passed and run.cores == 1)

    def with_script(script: str) -> Any:
        return replace(run, model_id="a/b", record={"run_py": script})

    def as_bytes(text: str | bytes) -> bytes:
        return text if isinstance(text, bytes) else text.encode()

    def own_runs(text: str) -> Catalog:
        runs = [replace(own, stack=catalog.stacks.in_full(own.stack)) for own in runs_in(text.encode())]
        return Catalog(runs, HubData(), catalog)

    def dataset(content: bytes) -> Catalog | None:
        parts = data_loader.read_parts([("file", partial(data_loader.read_parquet, content))])
        return Catalog(data_loader.combine(parts).runs, HubData()) if any(parts[0].stacks) else None

    yield "runs", own_runs, RUNS
    yield "Parquet", dataset, PARQUET
    yield "id", ids.parse, IDS
    yield "text", lambda text: decode(text.encode("utf-16"), "list"), {"line ends": repeat("a\r")}
    yield "list", lambda text: read_list(as_bytes(text), lambda word: catalog.find(word) is not None), LISTS
    yield "log", lambda text: failures.failure_in(text.encode()).key, LOGS
    yield "listing", lambda text: environment.match(text.encode(), catalog), LISTINGS
    yield "search", lambda text: SearchIndex(["acme/chat-8b", text]).find(text), WORDS
    yield "stack", lambda text: catalog.stacks.choose(StackChoice(compiler=text)), WORDS
    yield "SDK", release_numbered, WORDS
    yield "exclusion", limit_in_exclusion, WORDS
    yield "Hub facts", lambda text: facts_from_json(json.loads(text), 0), FACTS
    yield "pip line", packages_in_script, SCRIPTS
    yield "adapt", lambda text: adapt(with_script(f"{text}# {time.monotonic_ns()}"), "c/d", 1), SCRIPTS  # it caches
    yield "script diff", lambda text: script_diff(with_script(text), with_script(text.replace("b\n", "c\n"))), SCRIPTS
    yield "highlight", lambda text: highlight(f"{text}# {time.monotonic_ns()}"), SCRIPTS  # it keeps its results


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three timings, each long enough for the clock."""
    timings = []
    while len(timings) < 3 and sum(timings) < 1:
        gc.collect(0)
        runs, started = 0, time.thread_time()
        while not runs or time.thread_time() - started < 0.003:
            with suppress(Refusal):
                work()
            runs += 1
        timings.append((time.thread_time() - started) / runs)
    return min(timings)


def scaling() -> dict[str, float]:
    """By `parser: shape`. Well under 10 means that a limit stops the work, or that a fixed cost outweighs it."""
    ratios = {}
    for name, parse, shapes in _parsers():
        for label, shape in shapes.items():
            size = _SIZES.get(name, SIZE)
            small, large = (cpu_seconds(partial(parse, shape(times * size))) for times in (1, 10))
            ratios[f"{name}: {label}"] = large / small
    return ratios


if __name__ == "__main__":
    for case, ratio in scaling().items():
        print(f"{case:<36}{ratio:6.1f}×")
