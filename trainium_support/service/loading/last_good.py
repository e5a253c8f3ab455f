"""The last good copy on disk. docs/data.md describes its format.

Files are named by their content and written before the manifest that lists them, each by an atomic rename, so a
kill at any moment leaves the old copy or the new one. A copy in format 1 is read until this release has saved its own,
and is never changed, because an older release may still use it.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from huggingface_hub import constants
from pydantic import TypeAdapter

from trainium_support.domain.dataset.facts import CacheFolders, HubData, ModelFacts, Ranking
from trainium_support.domain.ids import Key, key_of
from trainium_support.hub import parse_json

FORMAT = 2
_LOCK_SECONDS = 5
T = TypeVar("T")

Contents = dict[str | None, bytes | None]
"""Files by their SHA-256. None for one that is gone or damaged."""


class Damaged(Exception):
    pass


@dataclass(frozen=True)
class SavedFile:
    path: str
    oid: str
    sha256: str | None
    """None for a file that was too large to fetch."""
    size: int


@dataclass(frozen=True)
class SavedRows:
    """Stale rows, which the file `origin` once gave."""

    file: SavedFile
    origin: str
    good_at: float
    successors: tuple[str, ...]


@dataclass(frozen=True)
class Manifest:
    revision: str
    checked_at: float
    files: tuple[SavedFile, ...]
    stale: tuple[SavedRows, ...] = ()


@dataclass(frozen=True)
class _SavedHub:
    facts: list[ModelFacts]
    rankings: list[tuple[str, str, Ranking]]
    renamed: dict[Key, Key]
    missing: dict[Key, float]
    kv_heads: dict[Key, int | None]
    neff_folders: tuple[str, ...]
    configs: dict[Key, str | None] = field(default_factory=dict)


class LastGood:
    def __init__(self, name: str) -> None:
        # The format is in the path too, so that releases which share a cache never overwrite each other.
        root, name = Path(constants.HF_HOME, "trainium-support"), name.replace("/", "--")
        endpoint = digest(constants.ENDPOINT.encode())[:12]  # the address may hold a password
        self.folder = root / f"v{FORMAT}" / f"{name}@{endpoint}"
        self._folders = {FORMAT: self.folder, 1: root / "v1" / name}

    def manifest(self) -> Manifest | None:
        return self._read("results", Manifest)[0]

    def content(self, sha256: str | None) -> bytes | None:
        """None if it is gone or damaged."""
        for folder in self._folders.values():
            if (content := _content(folder, sha256)) is not None:
                return content
        return None

    def keep(self, name: str, content: bytes) -> None:
        """Until a revision is saved, so that a refresh which is cut short is not in vain."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._kept_path(name).write_bytes(content)

    def kept(self, name: str) -> bytes:
        """What `keep` wrote, or the start of it."""
        with suppress(OSError):
            return self._kept_path(name).read_bytes()
        return b""

    def results(self) -> tuple[Manifest | None, Contents]:
        with ExitStack() as held:
            with suppress(OSError):  # a read-only cache cannot be locked, and nobody is writing to it
                held.enter_context(self._locked())
            manifest = self.manifest()
            files = (*manifest.files, *(rows.file for rows in manifest.stale)) if manifest else ()
            return manifest, {file.sha256: self.content(file.sha256) for file in files if file.sha256}

    def save_results(self, manifest: Manifest, contents: Contents) -> None:
        with self._locked():
            for sha256, content in contents.items():
                if content is not None and _content(self.folder, sha256) is None:
                    self._replace(f"{sha256}.parquet", content)
            self._write("results", manifest)
            for path in self.folder.iterdir():
                if path.suffix in (".partial", ".fetched") or (path.suffix == ".parquet" and path.stem not in contents):
                    path.unlink(missing_ok=True)

    def hub_data(self) -> HubData:
        saved, version = self._read("hub", _SavedHub)
        if saved is None:
            return HubData()
        facts = {key_of(facts.id): facts for facts in saved.facts}
        if version == 1:  # they were read by wrong rules
            facts = {key: old._replace(fetched_at=0.0) for key, old in facts.items()}
        rankings = {(view, task): ranking for view, task, ranking in saved.rankings}
        folders = CacheFolders(saved.neff_folders)
        return HubData(facts, rankings, saved.renamed, saved.missing, saved.kv_heads, folders, saved.configs)

    def save_hub_data(self, data: HubData) -> None:
        saved = vars(data) | {
            "facts": [facts._asdict() for facts in data.facts.values()],
            "rankings": [[*name, ranking] for name, ranking in data.rankings.items()],
            "neff_folders": data.neff_cache.folders,
        }
        del saved["neff_cache"]
        with self._locked():
            self._write("hub", saved)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock", timeout=_LOCK_SECONDS):
            yield

    def _kept_path(self, name: str) -> Path:
        return self.folder / f"{digest(name.encode())}.fetched"

    def _read(self, name: str, shape: type[T]) -> tuple[T | None, int]:
        """From the file or its spare, in the newest format that has one, with that format. None if none has."""
        for version, folder in self._folders.items():
            paths = [folder / f"{name}.json", folder / f"{name}.spare.json"]
            for path in paths:
                with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
                    saved = parse_json(path.read_bytes())
                    if saved["format"] == version:
                        return TypeAdapter(shape).validate_python(saved["data"]), version
            if any(os.path.lexists(path) for path in paths):
                raise Damaged(name)
        return None, FORMAT

    def _write(self, name: str, data: object) -> None:
        content = json.dumps({"format": FORMAT, "data": data}, default=vars).encode()
        self._replace(f"{name}.json", content)
        self._replace(f"{name}.spare.json", content)

    def _replace(self, name: str, content: bytes) -> None:
        partial = self.folder / f"{name}.partial"  # one name is enough: the lock admits one writer
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.folder / name)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _content(folder: Path, sha256: str | None) -> bytes | None:
    with suppress(OSError):
        content = (folder / f"{sha256}.parquet").read_bytes()
        if digest(content) == sha256:
            return content
    return None
