"""Parquet files -> one table in one schema, plus the problems found.

The dataset's files do not share a schema, so each is read and normalised by itself.
"""

import io
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from trainium_support.domain import limits
from trainium_support.domain.dataset import Catalog, Run
from trainium_support.domain.dataset.facts import HubData
from trainium_support.domain.dataset.normalise import (
    UNREADABLE,
    Part,
    agree_on_types,
    normalise,
    plain_name,
    value_of,
)
from trainium_support.domain.dataset.stacks import with_builds
from trainium_support.domain.errors import NoResults

if TYPE_CHECKING:
    import pandas as pd

EXPORT_FORMAT_KEY = b"trainium_support_format"
EXPORT_FORMAT = 1

Source = tuple[str, Callable[[], pa.Table]]
"""A file's name, and a function that reads it."""


class BadFile(Exception):
    """One file cannot be used. The message follows its name."""


class Record(Mapping[str, object]):
    """One row of the table, read a cell at a time, so that scripts and errors stay in Arrow's memory."""

    __slots__ = ("_columns", "row")

    def __init__(self, columns: dict[str, pa.ChunkedArray], row: int) -> None:
        self._columns = columns
        self.row = row

    def __getitem__(self, column: str) -> object:
        return value_of(self._columns[column][self.row])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


@dataclass(frozen=True, eq=False)
class Results:
    table: pa.Table
    """Every row that was read. Those that were rejected have no run."""
    runs: list[Run]
    problems: list[str]

    @cached_property
    def tested_until(self) -> datetime | None:
        latest: datetime | None = pc.max(self.table["tested_at"]).as_py()
        return latest

    def kept_rows(self, catalog: Catalog) -> pa.Table:
        """The one row for each model and stack that the catalog kept, with every column."""
        records = (run.record for model in catalog.models for run in model.rows.values())
        kept = sorted(record.row for record in records if isinstance(record, Record))
        return self.table if len(kept) == len(self.table) else self.table.take(kept)


def read_frame(source: str | os.PathLike[str]) -> "pd.DataFrame":
    """The dataset in a local folder, checkout or file, with the rows and columns of an export.

    Each bad file, row or value gives a warning, and is listed in `attrs["problems"]`. Raises NoResults if no row
    can be read.
    """
    import pandas as pd  # takes a while to import, and the app has no need of it

    try:
        results = load(local_sources(Path(os.path.expanduser(source)))[0])  # noqa: PTH111 - Path raises for ~nobody
    except NoResults as error:
        raise NoResults(f"Cannot read {source}: {error}.") from None
    for problem in results.problems:
        warnings.warn(problem, stacklevel=2)
    # By default, one gap would turn a column of whole numbers into decimals.
    nullable = {pa.bool_(): pd.BooleanDtype()} | {
        pa.type_for_alias(f"{kind.lower()}{bits}"): pd.api.types.pandas_dtype(f"{kind}{bits}")
        for kind in ("Int", "UInt")
        for bits in (8, 16, 32, 64)
    }
    table = results.kept_rows(Catalog(results.runs, HubData()))
    frame: pd.DataFrame = table.to_pandas(types_mapper=nullable.get, date_as_object=False)
    frame.attrs["problems"] = results.problems
    return frame


def load(sources: Iterable[Source]) -> Results:
    return combine(read_parts(sources))


def read_parts(sources: Iterable[Source], unchanged: Iterable[Part] = ()) -> list[Part]:
    """A file among `unchanged` is not read again, so that its rows are not in memory twice."""
    held = {part.name: part for part in unchanged if part.stacks}
    parts = []
    rows = size = 0
    for number, (name, read) in enumerate(sources, 1):
        try:
            if number > limits.DATASET_FILES:
                raise BadFile(f"is past the limit of {limits.DATASET_FILES:,} files")
            part = held.get(name) or normalise(name, _checked(read()))
            if rows + len(part.table) > limits.DATASET_ROWS or size + part.table.nbytes > limits.DATASET_BYTES:
                raise BadFile(
                    f"is past the limit of {limits.DATASET_ROWS:,} rows or {limits.DATASET_BYTES:,} bytes in all"
                )
        except BadFile as error:
            parts.append(Part(name, [f"{name} was skipped: it {error}."]))
        except UNREADABLE:
            parts.append(Part(name, [f"{name} was skipped: it is damaged, cut short or not Parquet."]))
        else:
            parts.append(part)
            rows += len(part.table)
            size += part.table.nbytes
    return parts


def combine(parts: Sequence[Part]) -> Results:
    tables = [part.table for part in parts if part.stacks]
    problems = [problem for part in parts for problem in part.problems]
    stacks = [stack for part in parts for stack in part.stacks]
    if not any(stacks):
        why = " ".join(["no file has a usable row.", *problems[:3]]) if problems else "it has no Parquet files"
        raise NoResults(why.rstrip("."))

    spelled = with_builds({stack for stack in stacks if stack})
    stacks = [spelled[stack] if stack else None for stack in stacks]
    table = pa.concat_tables(agree_on_types(tables), promote_options="default")
    columns = dict(zip(table.column_names, table.columns, strict=True))
    cells = (columns[name].to_pylist() for name in ("model_id", "result", "neuron_cores", "wall_s", "hbm_peak_gb"))
    runs = [
        Run(model_id, stack, result, cores or None, wall_s, peak, Record(columns, row))
        for row, (stack, model_id, result, cores, wall_s, peak) in enumerate(zip(stacks, *cells, strict=True))
        if stack
    ]
    pa.default_memory_pool().release_unused()
    return Results(table, runs, problems)


def check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise BadFile(f"is larger than the limit of {limits.FILE_BYTES:,} bytes")


def check_contents(rows: int, size: int) -> None:
    if rows > limits.FILE_ROWS:
        raise BadFile(f"has {rows:,} rows, and the limit is {limits.FILE_ROWS:,}")
    if size > limits.UNCOMPRESSED_BYTES:
        raise BadFile(f"is larger than the limit of {limits.UNCOMPRESSED_BYTES:,} bytes when uncompressed")


def read_parquet(content: bytes) -> pa.Table:
    if not content:
        raise BadFile("is empty")
    if content.startswith(b"version https://git-lfs"):
        raise BadFile("is a Git LFS pointer, not the data (run `git lfs pull`)")
    check_size(len(content))
    file = pq.ParquetFile(pa.BufferReader(content))
    about = file.metadata
    if int((about.metadata or {}).get(EXPORT_FORMAT_KEY, EXPORT_FORMAT)) > EXPORT_FORMAT:
        raise BadFile("was exported by a newer release of this app")
    _check_footer(content, about)
    size = 0
    for more in _sizes(content, file):
        size += more
        check_contents(about.num_rows, size)
        if size > max(limits.ANY_EXPANSION_BYTES, limits.EXPANSION * len(content)):
            raise BadFile(f"expands to more than the limit of {limits.EXPANSION:,} times its size")
    return pa.Table.from_batches(file.iter_batches(batch_size=512, use_threads=False), file.schema_arrow)


class _NotToBeRead(io.BytesIO):
    def read(self, size: int | None = -1) -> bytes:
        raise EOFError


def _check_footer(content: bytes, about: pq.FileMetaData) -> None:
    """Raises for a damaged description of a column. Asked for that directly, Arrow would abort the whole process.

    Planning a read goes through every description, and ends here before any data is expanded.
    """
    with _NotToBeRead(content) as source:
        file = pq.ParquetFile(source, metadata=about, pre_buffer=True)
        try:
            next(file.reader.iter_batches(1, range(about.num_row_groups), use_threads=False), None)
        except EOFError as end:
            end.__traceback__ = None  # Arrow never frees the error, which would keep all that the callers hold


def _sizes(content: bytes, file: pq.ParquetFile) -> Iterator[int]:
    """The bytes that reading will take, a part at a time, so that a file can be refused before it is expanded."""
    about, leaves = file.metadata, range(file.metadata.num_columns)
    chunks = [(g, leaf, about.row_group(g).column(leaf)) for g in range(about.num_row_groups) for leaf in leaves]
    for _, leaf, chunk in chunks:
        yield max(chunk.total_uncompressed_size, chunk.num_values * max(file.schema.column(leaf).length, 4))
    # The metadata counts a repeated text once. Read as a dictionary, it is held once too.
    texts = [leaf for leaf in leaves if file.schema.column(leaf).physical_type == "BYTE_ARRAY"]
    packed = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts, arrow_extensions_enabled=False)
    for group, leaf, chunk in chunks:
        stored = chunk.total_uncompressed_size
        if chunk.physical_type != "BYTE_ARRAY":
            continue
        if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each text may repeat the last, and none is longer than `stored`
            if file.schema.column(leaf).max_repetition_level:
                yield stored * chunk.num_values
                continue
            rows = max(limits.ANY_EXPANSION_BYTES // max(stored, 1), 1)
            yield from (batch.nbytes for batch in file.reader.iter_batches(rows, [group], [leaf], use_threads=False))
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            (column,) = packed.reader.read_row_group(group, [leaf], use_threads=False).columns
            yield max(sum(map(_expanded, column.chunks)) - stored, 0)


def _expanded(array: pa.Array) -> int:
    """Its bytes, with a value that is stored once counted wherever it is used."""
    if isinstance(array, pa.ExtensionArray):
        return _expanded(array.storage)
    if isinstance(array, pa.DictionaryArray) and not pa.types.is_primitive(array.type.value_type):
        lengths = pc.binary_length(array.dictionary.cast(pa.large_binary()))
        return int(pc.sum(lengths.take(array.indices), min_count=0).as_py())
    if isinstance(array, pa.StructArray):
        return sum(map(_expanded, array.flatten()))
    return _expanded(array.values) if pa.types.is_nested(array.type) and hasattr(array, "values") else int(array.nbytes)


def local_sources(path: Path) -> tuple[list[Source], list[Path]]:
    """What to read for one file, a folder of them, a checkout or a `save_to_disk` folder, and the files behind it."""
    try:
        return _sources_in(path)
    except OSError as error:
        raise NoResults(f"it cannot be opened ({error.strerror})") from None


def _sources_in(path: Path) -> tuple[list[Source], list[Path]]:
    def name(file: Path) -> str:
        """Relative, because visitors see it, and valid text whatever bytes the file's name has."""
        return os.fsencode(file.name if file == path else file.relative_to(path).as_posix()).decode(errors="replace")

    if not path.exists():
        raise NoResults("there is no such file or folder")
    if not path.is_dir():
        return [(name(path), partial(_read_file, path))], [path]
    if (path / "state.json").exists() or (path / "dataset_dict.json").exists():
        splits = sorted(state.parent for state in path.rglob("state.json"))
        return [(name(split), partial(_read_saved, split)) for split in splits], sorted(path.rglob("*.arrow"))
    for folder in (path / "data", path):
        found = sorted(file for file in folder.rglob("*") if file.suffix.lower() == ".parquet")
        # Hidden files are editors' and macOS's leftovers; Spark names a folder *.parquet.
        files = [file for file in found if not file.name.startswith(".") and not file.is_dir()]
        if files:
            break
    return [(name(file), partial(_read_file, file)) for file in files], files


def _read_file(path: Path) -> pa.Table:
    try:
        check_size(path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise BadFile(f"cannot be read ({error.strerror})") from None
    return read_parquet(content)


def _read_saved(folder: Path) -> pa.Table:
    from datasets import Dataset  # takes a second, and few need it

    check_contents(0, sum(file.stat().st_size for file in folder.glob("*.arrow")))
    try:
        # In memory: a mapped file that is overwritten later would crash the server.
        table = Dataset.load_from_disk(str(folder), keep_in_memory=True).data.table
    except (KeyError, TypeError, IndexError, ValueError, OSError):
        raise BadFile("is an incomplete or damaged save_to_disk folder") from None
    check_contents(len(table), sum(_expanded(chunk) for column in table.columns for chunk in column.chunks))
    return table


def _checked(table: pa.Table) -> pa.Table:
    if len(set(table.column_names)) < table.num_columns:
        raise BadFile("has two columns of the same name")
    for required in ("model_id", "result"):
        if required not in map(plain_name, table.column_names):
            raise BadFile(f"has no {required} column")
    if not len(table):
        raise BadFile("has no rows")
    table.validate(full=True)
    return table
