"""The files of a model's folder: its JSON, its card, and the headers of its weights. No weight is ever read."""

import json
import math
import pickle
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from domain.errors import BadInput
from domain.text import decode

_LARGEST_TEXT = 100_000_000  # safetensors' own limit for a header
_LARGEST_CARD = 200_000
_LFS_POINTER = b"version https://git-lfs"
_SHARD = re.compile(r"model-\d+-of-\d+\.safetensors")
_INDEX = "model.safetensors.index.json"
_OLD_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_ITEM_BYTES = {"Double": 8, "Long": 8, "Float": 4, "Int": 4, "Half": 2, "BFloat16": 2, "Short": 2}


class Unreadable(BadInput):
    """A file is not what its name says."""


class Weights(NamedTuple):
    kind: str | None
    """`safetensors`, `pytorch`, `mlx`, `gguf` or `onnx`; None if there are none."""
    parameters: dict[str, int]
    """By number format. Empty unless every header was read, as a part would pass for a smaller model."""
    faults: list[str]
    """Why they will not load."""


def start_of(file: Path, count: int) -> bytes:
    try:
        if not file.is_file():
            state = "a link to a file that is gone" if file.is_symlink() else "missing"
            raise Unreadable(f"{file.name} is {state}. Copy or download it again.")
        with file.open("rb") as stream:
            start = stream.read(count)
    except OSError as error:
        raise Unreadable(f"{file.name} cannot be read: {error.strerror}.") from None
    if start.startswith(_LFS_POINTER):
        raise Unreadable(f"{file.name} is a Git LFS pointer, not the file itself. Run “git lfs pull” in the folder.")
    return start


def json_in(file: Path) -> dict[str, Any]:
    content = start_of(file, _LARGEST_TEXT)
    if not content:
        raise Unreadable(f"{file.name} is empty. Copy or download it again.")
    try:
        found = json.loads(decode(content, "file"))
    except json.JSONDecodeError as error:
        raise Unreadable(f"{file.name} is not valid JSON (line {error.lineno}). Mend it, or copy it again.") from None
    except (BadInput, ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise Unreadable(f"{file.name} does not hold a JSON object. Mend it, or copy it again.")
    return found


def card_in(folder: Path) -> dict[str, Any]:
    """The README's front matter. A model works without it, so a faulty one counts as none."""
    try:
        first, *lines = start_of(folder / "README.md", _LARGEST_CARD).decode("utf-8-sig", "replace").strip().split("\n")
        end = [line.rstrip() for line in lines].index("---")
        card = yaml.safe_load("\n".join(lines[:end])) if first.rstrip() == "---" else None
    except Exception:  # for a value that does not suit its tag, PyYAML lets any kind of error through
        return {}
    return card if isinstance(card, dict) else {}


def weights_in(folder: Path, names: list[str]) -> Weights:
    """The weights that Transformers would choose among the folder's files, else whichever there are."""
    if "model.safetensors" in names:
        return _safetensors([folder / "model.safetensors"])
    if _INDEX in names:
        try:
            return _safetensors(_shards(folder / _INDEX))
        except Unreadable as fault:
            return Weights("safetensors", {}, [str(fault)])
    if any(map(_SHARD.fullmatch, names)):
        return Weights("safetensors", {}, [f"{_INDEX}, which lists the shards, is missing. Copy or download it again."])
    if any(name.startswith("pytorch_model") and name.endswith((".bin", ".bin.index.json")) for name in names):
        return Weights("pytorch", {}, _faults_of_bin(folder, names))
    for kind in ("gguf", "onnx"):
        if any(name.lower().endswith(f".{kind}") for name in names):
            return Weights(kind, {}, [])
    others = [name for name in names if name.endswith((".safetensors", ".bin", ".pt", ".pth", ".h5", ".msgpack"))]
    unused = f" It does not load {others[0]}." if others else ""
    return Weights(None, {}, [f"The folder has no weights that Transformers loads, such as model.safetensors.{unused}"])


def _shards(index: Path) -> list[Path]:
    places = json_in(index).get("weight_map")
    if not (isinstance(places, dict) and places and all(isinstance(name, str) for name in places.values())):
        raise Unreadable(f"{index.name} is damaged: it lists no shards. Copy or download it again.")
    return [index.parent / name for name in sorted(set(places.values()))]


def _faults_of_bin(folder: Path, names: list[str]) -> list[str]:
    try:
        whole = "pytorch_model.bin" in names
        for file in [folder / "pytorch_model.bin"] if whole else _shards(folder / "pytorch_model.bin.index.json"):
            start = start_of(file, len(_LFS_POINTER))
            # A zip's list of contents is at its end, so one that is cut short has none.
            if not (zipfile.is_zipfile(file) if start.startswith(b"PK") else _is_whole_old_bin(file)):
                state = "cut short or damaged" if start else "empty"
                raise Unreadable(f"{file.name} is {state}. Copy or download it again.")
    except Unreadable as fault:
        return [str(fault)]
    return []


def _is_whole_old_bin(file: Path) -> bool:
    """Before 1.6, torch wrote five pickles, and then each storage as 8 bytes of length and its numbers."""
    sizes: dict[str, int] = {}

    class Inert(dict[Any, Any]):
        def __init__(self, *_: object) -> None:
            pass

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> type:
            """Nothing that the file names is imported or run."""
            return type(name, (Inert,), {})

        def persistent_load(self, storage: Any) -> None:
            _, kind, key, _, count, *_ = storage
            sizes[key] = 8 + count * _ITEM_BYTES.get(kind.__name__.removesuffix("Storage"), 1)

    try:
        with file.open("rb") as stream:
            magic, *_ = (Reader(stream, encoding="latin-1").load() for _ in range(5))
            return bool(magic == _OLD_TORCH_MAGIC and stream.tell() + sum(sizes.values()) <= file.stat().st_size)
    except Exception:  # a damaged pickle can raise any kind
        return False


def _safetensors(files: list[Path]) -> Weights:
    parameters: Counter[str] = Counter()
    kind, faults, counted = "safetensors", [], 0
    for file in files:
        try:
            header = _header(file)
        except Unreadable as fault:
            faults.append(str(fault))
            continue
        parameters += header.parameters
        counted += 1
        kind = "mlx" if header.is_mlx else kind
        if (size := file.stat().st_size) != header.file_size:
            state = "cut short" if size < header.file_size else "damaged"
            sizes = f"it has {size:,} bytes, and its header says {header.file_size:,}"
            faults.append(f"{file.name} is {state}: {sizes}. Copy or download it again.")
    if len(faults) > 1:
        faults[1:] = [f"In all, {len(faults)} of its {len(files)} weight files cannot be used."]
    return Weights(kind, dict(parameters) if counted == len(files) else {}, faults)


class _Header(NamedTuple):
    parameters: Counter[str]
    file_size: int
    is_mlx: bool


def _header(file: Path) -> _Header:
    """The file is 8 bytes of length, that much JSON, and then the tensors."""
    damaged = Unreadable(f"{file.name} has a damaged safetensors header. Copy or download it again.")
    length = int.from_bytes(start_of(file, len(_LFS_POINTER))[:8], "little")
    if length > _LARGEST_TEXT:
        raise damaged
    parameters: Counter[str] = Counter()
    end = 0
    try:
        tensors = json.loads(start_of(file, 8 + length)[8:])
        is_mlx = (tensors.pop("__metadata__", None) or {}).get("format") == "mlx"
        for tensor in tensors.values():
            numbers = [*tensor["shape"], *tensor["data_offsets"]]
            if len(numbers) > 64 or not all(type(number) is int and 0 <= number < 2**62 for number in numbers):
                raise damaged
            parameters[tensor["dtype"].upper()] += math.prod(tensor["shape"])
            end = max(end, tensor["data_offsets"][1])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise damaged from None
    if not parameters:
        raise damaged
    return _Header(parameters, 8 + length + end, is_mlx)
