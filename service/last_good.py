"""The last good copy on disk. docs/data.md describes its format.

Files are named by their content and written before the manifest that lists them, each by an atomic rename, so a
kill at any moment leaves the old copy or the new one.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import constants
from pydantic import TypeAdapter

from domain.facts import CacheListing, HubData, ModelFacts, Ranking
from domain.ids import Key, key_of

FORMAT = 1
_LOCK_SECONDS = 5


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
class Manifest:
    revision: str
    checked_at: float
    files: tuple[SavedFile, ...]


@dataclass(frozen=True)
class _SavedHub:
    facts: list[ModelFacts]
    rankings: list[tuple[str, str, Ranking]]
    renamed: dict[Key, Key]
    missing: dict[Key, float]
    kv_heads: dict[Key, int | None]
    neff_folders: tuple[str, ...]


class LastGood:
    def __init__(self, name: str, home: Path | None = None) -> None:
        # The format is in the path too, so that releases which share a cache never overwrite each other.
        self.folder = Path(home or constants.HF_HOME, "trainium-support", f"v{FORMAT}", name.replace("/", "--"))

    def manifest(self) -> Manifest | None:
        return self._read("results", Manifest)  # type: ignore[no-any-return]

    def content(self, file: SavedFile) -> bytes | None:
        """None if it is gone or damaged."""
        with suppress(OSError):
            content = (self.folder / f"{file.sha256}.parquet").read_bytes()
            if hashlib.sha256(content).hexdigest() == file.sha256:
                return content
        return None

    def results(self) -> tuple[Manifest, dict[str, bytes]] | None:
        """The manifest, and those of its files that are whole."""
        with ExitStack() as held:
            with suppress(OSError):  # a read-only cache cannot be locked, and nobody is writing to it
                held.enter_context(self._locked())
            manifest = self.manifest()
            if manifest is None:
                return None
            contents = {file.path: self.content(file) for file in manifest.files}
        return manifest, {path: content for path, content in contents.items() if content is not None}

    def save_results(self, manifest: Manifest, contents: dict[str, bytes]) -> None:
        with self._locked():
            for file in manifest.files:
                if file.sha256 and self.content(file) is None:
                    self._replace(f"{file.sha256}.parquet", contents[file.path])
            self._write("results", asdict(manifest))
            wanted = {f"{file.sha256}.parquet" for file in manifest.files}
            for path in self.folder.iterdir():
                if path.suffix in (".parquet", ".partial") and path.name not in wanted:
                    path.unlink(missing_ok=True)

    def hub_data(self) -> HubData:
        saved: _SavedHub | None = self._read("hub", _SavedHub)
        if saved is None:
            return HubData()
        facts = {key_of(facts.id): facts for facts in saved.facts}
        rankings = {(view, task): ranking for view, task, ranking in saved.rankings}
        return HubData(facts, rankings, saved.renamed, saved.missing, saved.kv_heads, CacheListing(saved.neff_folders))

    def save_hub_data(self, data: HubData) -> None:
        saved = {
            "facts": [facts._asdict() for facts in data.facts.values()],
            "rankings": [[*name, asdict(ranking)] for name, ranking in data.rankings.items()],
            "renamed": data.renamed,
            "missing": data.missing,
            "kv_heads": data.kv_heads,
            "neff_folders": data.neff_cache.folders,
        }
        with self._locked():
            self._write("hub", saved)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock", timeout=_LOCK_SECONDS):
            yield

    def _read(self, name: str, shape: type) -> Any:
        """From the file or its spare. None if neither exists."""
        paths = [self.folder / f"{name}.json", self.folder / f"{name}.spare.json"]
        for path in paths:
            with suppress(OSError, ValueError, TypeError, KeyError):
                saved = json.loads(path.read_bytes())
                if saved["format"] == FORMAT:
                    return TypeAdapter(shape).validate_python(saved["data"])
        if any(os.path.lexists(path) for path in paths):
            raise Damaged(name)
        return None

    def _write(self, name: str, data: object) -> None:
        content = json.dumps({"format": FORMAT, "data": data}).encode()
        self._replace(f"{name}.json", content)
        self._replace(f"{name}.spare.json", content)

    def _replace(self, name: str, content: bytes) -> None:
        partial = self.folder / f"{name}.partial"  # one name is enough: the lock admits one writer
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.folder / name)
