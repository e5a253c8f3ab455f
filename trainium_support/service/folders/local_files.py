"""The files of a model's folder: its JSON, its card, and the headers of its weights. No weight is ever read."""

import json
import math
import re
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import parse_local_safetensors_file_metadata
from huggingface_hub.repocard import REGEX_YAML_BLOCK, RepoCard
from pydantic import OnErrorOmit

from trainium_support.domain.errors import BadInput
from trainium_support.domain.lenient import Lenient

_LARGEST_TEXT = 100_000_000
_LARGEST_CARD = 200_000
_LFS_POINTER = b"version https://git-lfs"
_SHARD = re.compile(r"model-\d+-of-\d+\.safetensors")
_INDEX = "model.safetensors.index.json"
_OLD_TORCH_START = re.compile(rb"\x80.{1,10}\x8a\x0a\x6c\xfc\x9c\x46", re.DOTALL)  # its magic number, pickled


class Unreadable(BadInput):
    """A file is not what its name says."""


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


Tensors = dict[str, Tensor]


class Weights(NamedTuple):
    kind: str | None
    """`safetensors`, `pytorch`, `mlx`, `gguf` or `onnx`; None if there are none."""
    tensors: Tensors
    """Empty unless every header was read, as a part would pass for a smaller model."""
    faults: list[str]
    """Why they will not load."""
    absent: bool = False
    """Not even a part of them is there."""
    note: str | None = None

    @property
    def parameters(self) -> dict[str, int]:
        """By number format."""
        counts: Counter[str] = Counter()
        for tensor in self.tensors.values():
            counts[tensor.dtype] += math.prod(tensor.shape)
        return dict(counts)


class Card(Lenient):
    license: str | None = None
    pipeline_tag: str | None = None
    base_model: str | list[OnErrorOmit[str]] = ""


class _Index(Lenient):
    weight_map: dict[str, str] | None = None


def start_of(file: Path, count: int = _LARGEST_TEXT) -> bytes:
    try:
        if not file.is_file():
            if file.is_symlink():
                advice = "Copy or download it again. A folder from the Hub's cache must be copied with `cp -rL`."
                raise Unreadable(f"{file.name} is a link to a file that is gone. {advice}")
            raise Unreadable(f"{file.name} is missing. Copy or download it again.")
        with file.open("rb") as stream:
            start = stream.read(count)
    except OSError as error:
        raise Unreadable(f"{file.name} cannot be read: {error.strerror}.") from None
    if start.startswith(_LFS_POINTER):
        raise Unreadable(f"{file.name} is a Git LFS pointer, not the file itself. Run `git lfs pull` in the folder.")
    return start


def json_in(file: Path) -> dict[str, Any]:
    content = start_of(file)
    if not content:
        raise Unreadable(f"{file.name} is empty. Copy or download it again.")
    try:
        found = json.loads(content)
    except json.JSONDecodeError as error:
        raise Unreadable(f"{file.name} is not valid JSON (line {error.lineno}). Fix it, or copy it again.") from None
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise Unreadable(f"{file.name} does not hold a JSON object. Fix it, or copy it again.")
    return found


def card_in(folder: Path) -> Card:
    """The README's front matter. A model works without it, so a faulty one counts as none."""
    with suppress(Exception):  # for a value that does not suit its tag, PyYAML lets any kind of error through
        text = start_of(folder / "README.md", _LARGEST_CARD).decode("utf-8-sig", "replace")
        if REGEX_YAML_BLOCK.match(text):  # RepoCard warns if there is none
            return Card.model_validate(vars(RepoCard(text).data))
    return Card()


def weights_in(folder: Path, names: list[str]) -> Weights:
    """The weights that Transformers would choose among the folder's files, else whichever there are."""
    if "model.safetensors" in names or _INDEX in names:
        try:
            return _safetensors(_files_of("model.safetensors", folder, names))
        except Unreadable as fault:
            return Weights("safetensors", {}, [str(fault)])
    if any(map(_SHARD.fullmatch, names)):
        return Weights(
            "safetensors", {}, [f"{_INDEX}, which lists the weight files, is missing. Copy or download it again."]
        )
    if any(name.startswith("pytorch_model") and name.endswith((".bin", ".bin.index.json")) for name in names):
        return _bin(folder, names, "pytorch_model.bin")
    for kind in ("gguf", "onnx"):
        if any(name.lower().endswith(f".{kind}") for name in names):
            return Weights(kind, {}, [])
    others = [name for name in names if name.endswith((".safetensors", ".bin", ".pt", ".pth", ".h5", ".msgpack"))]
    unused = f" It does not load {others[0]}." if others else ""
    lack = f"The folder has no weights that Transformers loads, such as model.safetensors.{unused}"
    return Weights(None, {}, [lack], absent=not others)


def adapter_weights(folder: Path, names: list[str]) -> Weights:
    if "adapter_model.bin" in names and "adapter_model.safetensors" not in names:
        return _bin(folder, names, "adapter_model.bin")
    return _one_safetensors(folder / "adapter_model.safetensors")


def part_weights(folder: Path, names: list[str]) -> Weights:
    """Of one part of a Diffusers pipeline. It may hold several copies, in 16 and 32 bits, and only one counts."""
    for variant in ("", ".bf16", ".fp16"):
        for stem in ("diffusion_pytorch_model", "model"):
            whole, index = f"{stem}{variant}.safetensors", f"{stem}.safetensors.index{variant}.json"
            if whole in names or index in names:
                return _safetensors(_files_of(whole, folder, names, index))
    for whole in ("diffusion_pytorch_model.bin", "pytorch_model.bin"):
        if whole in names or f"{whole}.index.json" in names:
            return _bin(folder, names, whole)
    raise Unreadable("its weights, or the index that lists their files, are missing. Copy or download them again.")


def _files_of(whole: str, folder: Path, names: list[str], index_name: str = "") -> list[Path]:
    """The one file of that name, else the shards that its index lists."""
    if whole in names:
        return [folder / whole]
    index = folder / (index_name or f"{whole}.index.json")
    places = _Index.model_validate(json_in(index)).weight_map
    if not places:
        raise Unreadable(f"{index.name} is damaged: it lists no weight files. Copy or download it again.")
    return [folder / name for name in sorted(set(places.values()))]


def _bin(folder: Path, names: list[str], whole: str) -> Weights:
    note = None
    try:
        for file in _files_of(whole, folder, names):
            start = start_of(file, len(_LFS_POINTER))
            if _OLD_TORCH_START.match(start):
                note = f"{file.name} is in torch's oldest format, so it was not inspected and may be incomplete."
            elif not zipfile.is_zipfile(file):  # its list of contents is at its end, so one that is cut short has none
                state = "cut short or damaged" if start else "empty"
                raise Unreadable(f"{file.name} is {state}. Copy or download it again.")
    except Unreadable as fault:
        return Weights("pytorch", {}, [str(fault)])
    return Weights("pytorch", {}, [], note=note)


def _safetensors(files: list[Path]) -> Weights:
    each = [_one_safetensors(file) for file in files]
    faults = [fault for weights in each for fault in weights.faults]
    if len(faults) > 1:
        faults[1:] = [f"In all, {len(faults)} of its {len(files)} weight files cannot be used."]
    tensors = {name: tensor for weights in each for name, tensor in weights.tensors.items()}
    kind = "mlx" if any(weights.kind == "mlx" for weights in each) else "safetensors"
    return Weights(kind, tensors if all(weights.tensors for weights in each) else {}, faults)


def _one_safetensors(file: Path) -> Weights:
    """The file is 8 bytes of length, a header of that length, and then the tensors."""
    try:
        start = 8 + int.from_bytes(start_of(file, len(_LFS_POINTER))[:8], "little")
        header = parse_local_safetensors_file_metadata(file)
        # The library skips bytes that are not UTF-8, and takes any value for a number.
        start_of(file, start)[8:].decode()
        if not header.tensors:
            raise Unreadable(f"{file.name} holds no tensors. Gather the weights from all ranks, and save them again.")
        tensors = {}
        for name, tensor in header.tensors.items():
            numbers = [*tensor.shape, *tensor.data_offsets]
            if len(numbers) > 64 or not all(type(number) is int and 0 <= number < 2**62 for number in numbers):
                raise ValueError(numbers)
            if len(name) > 1000 or not (name + tensor.dtype).isprintable():  # messages show them
                raise ValueError(name)
            tensors[name] = Tensor(tensor.dtype.upper(), tuple(tensor.shape))
        whole = start + max(tensor.data_offsets[1] for tensor in header.tensors.values())
        kind = "mlx" if (header.metadata or {}).get("format") == "mlx" else "safetensors"
    except Unreadable as fault:
        return Weights(None, {}, [str(fault)])
    except Exception:  # a header of the wrong form can raise any kind
        return Weights(None, {}, [f"{file.name} has a damaged safetensors header. Copy or download it again."])
    size = file.stat().st_size
    state = f"{'cut short' if size < whole else 'damaged'}: it has {size:,} bytes, and its header says {whole:,}"
    return Weights(kind, tensors, [] if size == whole else [f"{file.name} is {state}. Copy or download it again."])
