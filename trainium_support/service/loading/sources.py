"""Where results come from: a Hub dataset with its last good copy, or local files."""

import io
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from trainium_support import data_loader
from trainium_support.data_loader import BadFile, Results
from trainium_support.domain import limits
from trainium_support.domain.dataset.normalise import Part
from trainium_support.domain.errors import NoResults
from trainium_support.hub import Head, Hub, HubError, RemoteFile, Unreachable
from trainium_support.hub.threads import in_parallel
from trainium_support.service.loading.last_good import (
    Contents,
    Damaged,
    LastGood,
    Manifest,
    SavedFile,
    SavedRows,
    digest,
)
from trainium_support.service.loading.stale import GoodRows, still_needed, with_stale

Progress = Callable[[str], None]
_LISTING = TypeAdapter(list[RemoteFile])


@dataclass(frozen=True)
class Loaded:
    results: Results
    revision: str | None
    checked_at: float
    """When the source last confirmed that these are its results."""
    parts: Sequence[Part] = ()
    stale: Sequence[GoodRows] = ()
    """Rows in `results` that the source's present files no longer give."""
    files: tuple[SavedFile, ...] = ()
    whole: bool = True
    save_error: OSError | None = None


def _after(held: Loaded | None, parts: list[Part], revision: str | None, files: tuple[SavedFile, ...] = ()) -> Loaded:
    """The new files' results, and those of `held` that would otherwise be lost."""
    stale = still_needed(held.stale, held.parts, held.checked_at, parts) if held else []
    return Loaded(with_stale(parts, stale), revision, time.time(), parts, stale, files)


class HubSource:
    def __init__(self, dataset: str, hub: Hub, copy: LastGood) -> None:
        self._dataset = dataset
        self._hub = hub
        self._copy = copy

    def at_start(self) -> Loaded | None:
        manifest, contents = self._copy.results()
        if manifest is None:
            return None
        parts = _parts(manifest.files, contents)
        stale = [
            GoodRows(part._replace(name=rows.origin), rows.good_at, rows.successors)
            for rows in manifest.stale
            for part in _parts((rows.file,), contents)
            if any(part.stacks)
        ]
        try:
            results = with_stale(parts, stale)
        except NoResults:
            raise Damaged("results") from None
        if len(stale) < len(manifest.stale):
            results.problems.append("Some older results are missing, because the saved copy of them is damaged.")
        whole = None not in contents.values()
        return Loaded(results, manifest.revision, manifest.checked_at, parts, stale, manifest.files, whole)

    def refresh(self, held: Loaded | None, progress: Progress) -> Loaded:
        """All of the newest revision or nothing of it. Files that the copy has whole are not fetched again."""
        head = self._hub.head(self._dataset)
        saved = None
        with suppress(Damaged):
            saved = self._copy.manifest()
            # Another process may have saved answers that this one has never seen.
            if saved and (not held or (saved.checked_at > held.checked_at and saved.revision != held.revision)):
                held = self.at_start() or held
        remote = self._list(head, held)
        try:
            files, contents = self._fetch(head.revision, remote, saved, progress)
        except Unreachable:  # on a slow Hub, listing the files again may leave no time to fetch one
            self._copy.keep(f"listing {head.revision}", _LISTING.dump_json(remote))
            raise
        if held and held.whole and (held.revision, held.files) == (head.revision, files):
            loaded = replace(held, checked_at=time.time(), save_error=None)
        else:
            before = dict(zip(held.files, held.parts, strict=True)) if held else {}
            loaded = _after(held, _parts(files, contents, filter(None, map(before.get, files))), head.revision, files)
        try:
            self._save(head.revision, loaded, contents)
        except OSError as error:
            return replace(loaded, save_error=error)
        return loaded

    def _list(self, head: Head, held: Loaded | None) -> list[RemoteFile]:
        """The revision's files. A list that is short would read as stacks that the dataset has dropped."""
        known = {file.path for file in held.files} if held else set()
        expected = known if head.paths is None else head.paths
        remote = self._take_listing(head.revision) or self._hub.parquet_files(self._dataset, head.revision)
        if absent := expected - {file.path for file in remote}:
            left_out = {path for path in absent if head.paths or self._hub.has_file(self._dataset, head.revision, path)}
            remote = self._hub.parquet_files(self._dataset, head.revision)
            if left_out := left_out - {file.path for file in remote}:
                raise HubError(f"the Hub's list of files was incomplete (it left out {min(left_out)})")
        return remote

    def _take_listing(self, revision: str) -> list[RemoteFile]:
        """That of an unfinished refresh, once, so that a wrong one cannot last."""
        with suppress(ValueError):
            files = _LISTING.validate_json(self._copy.kept(f"listing {revision}"))
            self._copy.keep(f"listing {revision}", b"")
            return files
        return []

    def _fetch(
        self, revision: str, remote: list[RemoteFile], saved: Manifest | None, progress: Progress
    ) -> tuple[tuple[SavedFile, ...], Contents]:
        if len(remote) > limits.DATASET_FILES:
            raise NoResults(f"it has {len(remote):,} files, and the limit is {limits.DATASET_FILES:,}")
        wanted = [file for file in remote if file.size <= limits.FILE_BYTES]
        if sum(file.size for file in wanted) > limits.DATASET_BYTES:
            raise NoResults(f"it is larger than the limit of {limits.DATASET_BYTES:,} bytes")
        known = {file.oid: file.sha256 for file in saved.files} if saved else {}

        def fetch(file: RemoteFile) -> bytes:
            content = self._copy.content(known.get(file.oid)) or b""
            if not file.matches(content) and not file.matches(content := self._copy.kept(file.oid)):
                content = self._hub.download(self._dataset, revision, file)
                self._copy.keep(file.oid, content)
            return content

        contents: Contents = {}
        digests = {}
        arriving = in_parallel(fetch, wanted)
        for number, file in enumerate(wanted, 1):
            progress(f"Reading results, file {number} of {len(wanted)}")
            content = next(arriving)
            digests[file.path] = sha256 = digest(content)
            contents[sha256] = content
        return tuple(SavedFile(file.path, file.oid, digests.get(file.path), file.size) for file in remote), contents

    def _save(self, revision: str, loaded: Loaded, contents: Contents) -> None:
        stale = []
        for number, rows in enumerate(loaded.stale):
            sink = io.BytesIO()
            pq.write_table(rows.part.table, sink)
            file = SavedFile(f"stale/{number}", "", digest(sink.getvalue()), sink.tell())
            contents[file.sha256] = sink.getvalue()
            stale.append(SavedRows(file, rows.part.name, rows.good_at, rows.successors))
        self._copy.save_results(Manifest(revision, loaded.checked_at, loaded.files, tuple(stale)), contents)


def _parts(files: tuple[SavedFile, ...], contents: Contents, unchanged: Iterable[Part] = ()) -> list[Part]:
    def read(file: SavedFile) -> pa.Table:
        data_loader.check_size(file.size)
        if (content := contents[file.sha256]) is None:
            raise BadFile("is damaged in the saved copy, and will be fetched again")
        return data_loader.read_parquet(content)

    return data_loader.read_parts([(file.path, partial(read, file)) for file in files], unchanged)


class LocalSource:
    """One file, a folder of them, a checkout of the dataset, or a folder written by `save_to_disk`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: object = None

    def at_start(self) -> Loaded:
        return self.refresh(None, lambda _: None)

    def refresh(self, held: Loaded | None, progress: Progress) -> Loaded:
        sources, files = data_loader.local_sources(self._path)
        seen = signature(files)
        if held and seen == self._seen:
            return replace(held, checked_at=time.time())
        loaded = _after(held, data_loader.read_parts(sources), None)
        self._seen = seen
        return loaded


def signature(files: Iterable[Path]) -> dict[Path, tuple[int, ...]]:
    """It changes when any of them does."""
    found: dict[Path, tuple[int, ...]] = {}
    for file in files:
        with suppress(OSError):  # reading it will say why
            state = file.stat()
            found[file] = state.st_size, state.st_mtime_ns, state.st_ctime_ns
    return found
