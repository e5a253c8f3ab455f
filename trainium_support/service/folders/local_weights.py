"""The headers of a folder's weights. No weight is ever read."""

import math
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import parse_local_safetensors_file_metadata

from trainium_support.domain.lenient import Lenient
from trainium_support.service.folders.local_files import Unreadable, json_in, start_of

_START = 100  # enough to tell what a file is
_OLD_TORCH_START = re.compile(rb"\x80.{1,10}\x8a\x0a\x6c\xfc\x9c\x46", re.DOTALL)  # its magic number, pickled


Shape = tuple[int, ...]


class Tensor(NamedTuple):
    dtype: str
    shape: Shape


Tensors = dict[str, Tensor]


class Weights(NamedTuple):
    kind: str = ""
    """`pytorch`, `mlx`, `gguf` or `onnx`, unless they are plain safetensors."""
    tensors: Tensors = {}  # noqa: RUF012 (never changed)
    """Empty unless every header was read, as a part would pass for a smaller model."""
    faults: Sequence[str] = ()
    """Why they will not load."""
    note: str = ""

    @property
    def parameters(self) -> dict[str, int]:
        """By number format."""
        counts: Counter[str] = Counter()
        for tensor in self.tensors.values():
            counts[tensor.dtype] += math.prod(tensor.shape)
        return counts


class _Index(Lenient):
    weight_map: dict[str, str] | None = None


def read_weights(entry: Path) -> Weights:
    """`entry` is the one file of weights, or the index that lists several."""
    if entry.suffix.lower() in (".gguf", ".onnx"):
        return Weights(entry.suffix.lower()[1:])
    try:
        files = _listed_in(entry) if entry.suffix == ".json" else [entry]
    except Unreadable as fault:
        return Weights(faults=[str(fault)])
    each = []
    for file in files:
        try:
            each.append(_bin(file) if ".bin" in entry.name else _safetensors(file))
        except Unreadable as fault:
            each.append(Weights(faults=[str(fault)]))
    weights = joined(each)
    if len(weights.faults) > 1:
        in_all = f"In all, {len(weights.faults)} of its {len(files)} weight files cannot be used."
        return weights._replace(faults=[weights.faults[0], in_all])
    return weights


def joined(parts: Sequence[Weights]) -> Weights:
    kinds, headers, faults, notes = zip(*parts, strict=True)
    tensors = {name: tensor for header in headers for name, tensor in header.items()}
    return Weights(max(kinds), tensors if all(headers) else {}, [fault for own in faults for fault in own], max(notes))


def _listed_in(index: Path) -> list[Path]:
    places = _Index.model_validate(json_in(index)).weight_map
    if not places:
        raise Unreadable(f"{index.name} is damaged: it lists no weight files. Copy or download it again.")
    return [index.parent / name for name in sorted(set(places.values()))]


def _bin(file: Path) -> Weights:
    start = start_of(file, _START)
    if _OLD_TORCH_START.match(start):
        note = f"{file.name} is in torch's oldest format, so it was not inspected and may be incomplete."
        return Weights("pytorch", note=note)
    if not zipfile.is_zipfile(file):  # its list of contents is at its end, so one that is cut short has none
        raise Unreadable(f"{file.name} is {'cut short or damaged' if start else 'empty'}. Copy or download it again.")
    return Weights("pytorch")


def _safetensors(file: Path) -> Weights:
    """The file is 8 bytes of length, a header of that length, and then the tensors."""
    start = 8 + int.from_bytes(start_of(file, _START)[:8], "little")
    try:
        header, tensors = parse_local_safetensors_file_metadata(file), {}
        # The library skips bytes that are not UTF-8, and takes any value for a number.
        start_of(file, start)[8:].decode()
        for name, tensor in header.tensors.items():
            numbers = [*tensor.shape, *tensor.data_offsets]
            is_sound = len(numbers) <= 64 and all(type(number) is int and 0 <= number < 2**62 for number in numbers)
            if not (is_sound and len(name) <= 1000 and (name + tensor.dtype).isprintable()):  # messages show them
                raise ValueError(name)
            tensors[name] = Tensor(tensor.dtype.upper(), tuple(tensor.shape))
        whole = start + max((tensor.data_offsets[1] for tensor in header.tensors.values()), default=0)
        kind = "mlx" if (header.metadata or {}).get("format") == "mlx" else ""
    except Exception:  # a header of the wrong form can raise any kind
        raise Unreadable(f"{file.name} has a damaged safetensors header. Copy or download it again.") from None
    if not tensors:
        raise Unreadable(f"{file.name} holds no tensors. Gather the weights from all ranks, and save them again.")
    size = file.stat().st_size
    state = f"{'cut short' if size < whole else 'damaged'}: it has {size:,} bytes, and its header says {whole:,}"
    return Weights(kind, tensors, [] if size == whole else [f"{file.name} is {state}. Copy or download it again."])
