"""Every question to the Hub. `transport` carries them."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from httpx2 import URL, QueryParams
from huggingface_hub import constants, hf_hub_url
from pydantic import AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from trainium_support.domain import ids, limits
from trainium_support.domain.dataset.config import MALFORMED, excerpt_of
from trainium_support.domain.dataset.facts import ModelFacts, facts_from_json
from trainium_support.domain.recipes.recipe import NEFF_BUCKET
from trainium_support.hub.transport import (
    SILENCE_SECONDS,
    Forbidden,
    HubError,
    Missing,
    RateLimited,
    Transport,
    Unreachable,
    parse_json,
)

__all__ = ["SILENCE_SECONDS", "Head", "Hub", "HubError", "RateLimited", "RemoteFile", "Unreachable", "parse_json"]

_RANKING_LENGTH = 1000
_MAX_PAGES = 40
_FIELDS = ["downloads", "pipeline_tag", "library_name", "tags", "gated", "private", "config", "safetensors"]
_SORTS = {"trending": "trendingScore", "downloads": "downloads"}
T = TypeVar("T")


class _Entry(BaseModel, defer_build=True):
    """A file or folder in one of the Hub's listings."""

    path: str
    type: str


class RemoteFile(BaseModel, validate_by_name=True):
    path: str
    size: int
    oid: str
    """Git's SHA-1 of the file. For a file in LFS, that of its pointer."""
    lfs_oid: str | None = Field(None, validation_alias=AliasPath("lfs", "oid"))
    """The SHA-256 of a file in LFS."""

    def matches(self, content: bytes) -> bool:
        if len(content) != self.size:
            return False
        if self.lfs_oid:
            return hashlib.sha256(content).hexdigest() == self.lfs_oid
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()
        return blob == self.oid or len(self.oid) != len(blob)  # a mirror may give no hash


class Head(NamedTuple):
    revision: str
    paths: set[str] | None
    """Its Parquet files under data/, if the Hub named them."""


class _Dataset(BaseModel, defer_build=True):
    sha: str = Field(pattern="^[A-Za-z0-9]+$")


class Hub(Transport):
    def __init__(self, silence: float = SILENCE_SECONDS, private: bool = False) -> None:
        """With `private`, look-ups also find the private models that the token may see. Never use it for visitors."""
        super().__init__(silence)
        self._private = private

    def head(self, dataset: str) -> Head:
        reply, _ = self.get_json(_api(f"datasets/{dataset}"))
        info = _valid(_Dataset, reply, "the Hub did not say which revision is the newest")
        try:
            paths = [sibling["rfilename"] for sibling in reply["siblings"]]
            return Head(info.sha, {path for path in paths if path.startswith("data/") and _is_parquet(path)})
        except (KeyError, TypeError, AttributeError):
            return Head(info.sha, None)

    def parquet_files(self, dataset: str, revision: str) -> list[RemoteFile]:
        listed = self._tree(_api(f"datasets/{dataset}/tree/{revision}/data", recursive=True), "file")
        files = [listed[path] for path in sorted(listed) if _is_parquet(path)]
        return _valid(list[RemoteFile], files, "the Hub's list of files was malformed")

    def has_file(self, dataset: str, revision: str, path: str) -> bool:
        """False too if the Hub cannot say."""
        try:
            self.get(hf_hub_url(dataset, path, repo_type="dataset", revision=revision), limits.FILE_BYTES)
        except HubError:
            return False
        return True

    def download(self, dataset: str, revision: str, file: RemoteFile) -> bytes:
        content, _ = self.get(hf_hub_url(dataset, file.path, repo_type="dataset", revision=revision), limits.FILE_BYTES)
        if len(content) != file.size:
            raise HubError(f"{file.path} arrived with {len(content):,} of its {file.size:,} bytes")
        if not file.matches(content):
            raise HubError(f"{file.path} arrived damaged (it does not match the Hub's hash)")
        return content

    def ranking(self, view: str, task: str) -> list[ModelFacts]:
        return self._models(_RANKING_LENGTH, pipeline_tag=task, sort=_SORTS[view])

    def search(self, text: str, limit: int) -> list[ModelFacts]:
        return self._models(limit, search=text, sort="downloads")

    def model(self, model_id: str) -> ModelFacts | None:
        """A model's facts under its present name, or None if there is no such model that may be shown."""
        if not ids.is_valid(model_id):
            return None
        try:
            item, _ = self.get_json(_api(f"models/{model_id}", expand=_FIELDS))
        except Missing:
            return None
        if not _is_model(item):
            raise HubError("the Hub's answer did not describe a model")
        return facts_from_json(item, time.time()) if self._may_show(item) else None

    def config(self, model_id: str) -> str | None:
        """An excerpt of its config.json. None where that is gated or absent."""
        if not ids.is_valid(model_id):
            return None
        try:
            return excerpt_of(parse_json(self.get(hf_hub_url(model_id, "config.json"))[0]))
        except (Missing, Forbidden):
            return None
        except (ValueError, RecursionError):
            return MALFORMED

    def cache_folders(self) -> tuple[str, ...]:
        folders = self._tree(_api(f"buckets/{NEFF_BUCKET}/tree", recursive=False), "directory")
        return tuple(path.strip("/") for path in folders)

    def _tree(self, url: str, kind: str) -> dict[str, Any]:
        """The entries of one kind, by their paths."""
        items = list(self._pages(url))
        entries = _valid(list[_Entry], items, "the Hub's list of files and folders was malformed")
        return {entry.path: item for entry, item in zip(entries, items, strict=True) if entry.type == kind}

    def _models(self, limit: int, **params: str) -> list[ModelFacts]:
        found, malformed = [], False
        for item in self._pages(_api("models", **params, limit=limit, expand=_FIELDS)):
            if not _is_model(item):
                malformed = True
            elif self._may_show(item):
                found.append(facts_from_json(item, time.time()))
            if len(found) == limit:
                break
        if malformed and not found:
            raise HubError("the Hub's list of models was malformed")
        return found

    def _may_show(self, item: Mapping[str, Any]) -> bool:
        """A token also shows its owner's private models, so with one, a model must say that it is public."""
        return self._private or item.get("private", self.sent_token) is False

    def _pages(self, url: str) -> Iterator[Any]:
        for _ in range(_MAX_PAGES):
            items, following = self.get_json(url)
            yield from _valid(list[Any], items, "the Hub's answer was not a list")
            if not following:
                return
            # Only the cursor is taken from the link, so that the token never goes to another host.
            url = str(URL(url, query=URL(following).query))
        raise HubError("the Hub's list did not end")


def _api(path: str, **params: Any) -> str:
    return f"{constants.ENDPOINT}/api/{path}?{QueryParams(params)}".removesuffix("?")


def _valid(shape: type[T], reply: object, fault: str) -> T:
    try:
        return TypeAdapter(shape).validate_python(reply)
    except ValidationError:
        raise HubError(fault) from None


def _is_parquet(path: str) -> bool:
    return path.lower().endswith(".parquet")


def _is_model(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("id"), str) and bool(item["id"].strip())
