"""Where results come from: a Hub dataset with its last good copy, or local files."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

import data_loader
from data_loader import BadFile, NoResults, Results
from domain import limits
from domain.stacks import Stack, Stacks
from hub import Hub, RemoteFile
from service.last_good import Damaged, LastGood, Manifest, SavedFile
from service.threads import each

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Loaded:
    results: Results
    revision: str | None
    checked_at: float
    """When the source last confirmed that these are its results."""
    whole: bool = True
    save_error: OSError | None = None


class HubSource:
    def __init__(self, dataset: str, hub: Hub, copy: LastGood) -> None:
        self.dataset = dataset
        self._hub = hub
        self._copy = copy

    def at_start(self) -> Loaded | None:
        saved = self._copy.results()
        if saved is None:
            return None
        manifest, contents = saved
        try:
            results = _load(manifest, contents)
        except NoResults:
            raise Damaged("results") from None
        whole = all(file.path in contents for file in manifest.files if file.sha256)
        return Loaded(results, manifest.revision, manifest.checked_at, whole)

    def refresh(self, held: Loaded | None, progress: Progress) -> Loaded:
        """All of the newest revision or nothing of it. Files that the copy has whole are not fetched again."""
        revision = self._hub.revision(self.dataset)
        saved = None
        with suppress(Damaged):
            saved = self._copy.manifest()
        remote = self._hub.parquet_files(self.dataset, revision)
        if len(remote) > limits.DATASET_FILES:
            raise NoResults(f"it has {len(remote):,} files, and the limit is {limits.DATASET_FILES:,}")
        wanted = [file for file in remote if file.size <= limits.FILE_BYTES]
        if sum(file.size for file in wanted) > limits.DATASET_BYTES:
            raise NoResults(f"it is larger than the limit of {limits.DATASET_BYTES:,} bytes")
        known = {file.oid: file for file in saved.files} if saved else {}

        def fetch(file: RemoteFile) -> bytes:
            content = self._copy.content(known[file.oid]) if file.oid in known else None
            return self._hub.download(self.dataset, revision, file) if content is None else content

        contents = {}
        for number, (file, content) in enumerate(zip(wanted, each(fetch, wanted), strict=True), 1):
            progress(f"Reading results, file {number} of {len(wanted)}")
            contents[file.path] = content
        digests = {path: hashlib.sha256(content).hexdigest() for path, content in contents.items()}
        files = tuple(SavedFile(file.path, file.oid, digests.get(file.path), file.size) for file in remote)
        manifest = Manifest(revision, time.time(), files)
        results = held.results if held and held.whole and held.revision == revision else _load(manifest, contents)
        if held and results.skipped_files and (default := _default_stack(held.results)) not in _stacks(results):
            # Taking it would quietly answer from an older stack, and overwrite the copy that has this one.
            raise NoResults(f"its newest revision has lost {default.id}. {results.problems[0]}")
        loaded = Loaded(results, revision, manifest.checked_at)
        try:
            self._copy.save_results(manifest, contents)
        except OSError as error:
            return replace(loaded, save_error=error)
        return loaded


def _stacks(results: Results) -> set[Stack]:
    return {run.stack for run in results.runs if run.ran} or {run.stack for run in results.runs}


def _default_stack(results: Results) -> Stack:
    return Stacks(dict.fromkeys(_stacks(results), True)).default


def _load(manifest: Manifest, contents: dict[str, bytes]) -> Results:
    def read(file: SavedFile) -> pa.Table:
        data_loader.check_size(file.size)
        if file.path not in contents:
            raise BadFile("is damaged in the saved copy, and will be fetched again")
        return data_loader.read_parquet(contents[file.path])

    return data_loader.load((file.path, partial(read, file)) for file in manifest.files)


class LocalSource:
    """One file, a folder of them, a checkout of the dataset, or a folder written by `save_to_disk`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: object = None

    def at_start(self) -> Loaded:
        return self.refresh(None, lambda _: None)

    def refresh(self, held: Loaded | None, progress: Progress) -> Loaded:
        try:
            sources, files = self._sources()
            seen = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
        except OSError as error:
            raise NoResults(f"it cannot be read ({error.strerror})") from None
        results = held.results if held and seen == self._seen else data_loader.load(sources)
        self._seen = seen
        return Loaded(results, None, time.time())

    def _sources(self) -> tuple[list[data_loader.Source], list[Path]]:
        """Names are relative, because visitors see them."""
        path = self._path
        if not path.exists():
            raise NoResults("there is no such file or folder")
        if not path.is_dir():
            return [(path.name, partial(_read_file, path))], [path]
        if (path / "state.json").exists() or (path / "dataset_dict.json").exists():
            splits = sorted(state.parent for state in path.rglob("state.json"))
            return [(split.name, partial(_read_saved, split)) for split in splits], sorted(path.rglob("*.arrow"))
        for folder in (path / "data", path):
            found = sorted(file for file in folder.rglob("*") if file.suffix.lower() == ".parquet")
            # Hidden files are editors' and macOS's leftovers; Spark names a folder *.parquet.
            files = [file for file in found if not file.name.startswith(".") and not file.is_dir()]
            if files:
                break
        return [(file.relative_to(path).as_posix(), partial(_read_file, file)) for file in files], files


def _read_file(path: Path) -> pa.Table:
    try:
        data_loader.check_size(path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise BadFile(f"cannot be read ({error.strerror})") from None
    return data_loader.read_parquet(content)


def _read_saved(folder: Path) -> pa.Table:
    from datasets import Dataset  # takes a second, and few need it

    data_loader.check_contents(0, sum(file.stat().st_size for file in folder.glob("*.arrow")))
    try:
        # In memory: a mapped file that is overwritten later would crash the server.
        table = Dataset.load_from_disk(str(folder), keep_in_memory=True).data.table
    except (KeyError, TypeError, IndexError, ValueError, OSError):
        raise BadFile("is not a whole save_to_disk folder") from None
    data_loader.check_contents(len(table), table.nbytes)
    return table
