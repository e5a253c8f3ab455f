"""Every network call, each one attempt with a deadline.

The calls go through huggingface_hub's session, headers and error classes, but not its listing and download
functions: those have no timeout and sleep through a rate limit five times over.
"""

import json
import logging
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import httpx2
from huggingface_hub import constants, errors, get_session, hf_hub_url
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
    parse_ratelimit_headers,
)

from domain import ids, limits
from domain.facts import ModelFacts, facts_from_json, kv_heads_from_config
from domain.recipe import NEFF_BUCKET

SILENCE_SECONDS = 10.0
RANKING_LENGTH = 1000
_ANSWER_SECONDS = 300.0  # a reply that trickles in is never silent, so it needs an end too
_JSON_BYTES = 64_000_000
_MAX_PAGES = 40
_FIELDS = ["downloads", "pipeline_tag", "library_name", "tags", "gated", "private", "config", "safetensors"]
_SORTS = {"trending": "trendingScore", "downloads": "downloads"}
_MISSING = (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError, errors.DisabledRepoError)

log = logging.getLogger(__name__)


class HubError(Exception):
    """The message is a clause for visitors: it never holds an address, a path or a token."""


class Unreachable(HubError):
    """No answer at all, so further calls would only wait as long."""


class RateLimited(Unreachable):
    pass


class Missing(HubError):
    """The Hub answered that there is no such thing, or none that we may see."""


class RemoteFile(NamedTuple):
    path: str
    size: int
    oid: str


class Hub:
    def __init__(self, silence: float = SILENCE_SECONDS) -> None:
        self._silence = silence
        self._limited_until = 0.0

    @property
    def rate_limited_for(self) -> float:
        """Seconds until the window of the last 429 ends."""
        return max(self._limited_until - time.monotonic(), 0.0)

    def revision(self, dataset: str) -> str:
        info = self._json(f"{constants.ENDPOINT}/api/datasets/{dataset}")
        sha = info.get("sha") if isinstance(info, dict) else None
        if not isinstance(sha, str) or not sha.isalnum():
            raise HubError("the Hub named no revision")
        return sha

    def parquet_files(self, dataset: str, revision: str) -> list[RemoteFile]:
        entries = self._pages(f"/api/datasets/{dataset}/tree/{revision}/data", {"recursive": "true"})
        try:
            files = [RemoteFile(e["path"], int(e["size"]), str(e["oid"])) for e in entries if e["type"] == "file"]
            return sorted(file for file in files if file.path.lower().endswith(".parquet"))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise HubError("the Hub's list of files was malformed") from None

    def download(self, dataset: str, revision: str, file: RemoteFile) -> bytes:
        url = hf_hub_url(dataset, file.path, repo_type="dataset", revision=revision)
        content, _ = self._get(url, None, limits.FILE_BYTES)
        if len(content) != file.size:
            raise HubError(f"{file.path} arrived with {len(content):,} of its {file.size:,} bytes")
        return content

    def ranking(self, view: str, task: str) -> list[ModelFacts]:
        return self._models({"pipeline_tag": task, "sort": _SORTS[view]}, RANKING_LENGTH)

    def search(self, text: str, limit: int) -> list[ModelFacts]:
        return self._models({"search": text, "sort": "downloads"}, limit)

    def model(self, model_id: str) -> ModelFacts | None:
        """A public model's facts under its present name, or None if there is no such public model."""
        if not ids.is_valid(model_id):
            return None
        try:
            item = self._json(f"{constants.ENDPOINT}/api/models/{model_id}", {"expand": _FIELDS})
        except Missing:
            return None
        if not _is_model(item):
            raise HubError("the Hub's answer was not a model")
        return facts_from_json(item, time.time()) if _is_public(item, _has_token()) else None

    def kv_heads(self, model_id: str) -> int | None:
        """None where config.json is gated, absent or does not say."""
        if not ids.is_valid(model_id):
            return None
        try:
            content, _ = self._get(hf_hub_url(model_id, "config.json"), None, _JSON_BYTES)
            return kv_heads_from_config(json.loads(content))
        except (Missing, ValueError, RecursionError):
            return None

    def cache_folders(self) -> tuple[str, ...]:
        entries = list(self._pages(f"/api/buckets/{NEFF_BUCKET}/tree", {"recursive": "false"}))
        if not all(isinstance(entry, dict) and isinstance(entry.get("path"), str) for entry in entries):
            raise HubError("the Hub's list of folders was malformed")
        return tuple(entry["path"].strip("/") for entry in entries if entry.get("type") == "directory")

    def _models(self, params: Mapping[str, Any], limit: int) -> list[ModelFacts]:
        found, malformed, now, has_token = [], False, time.time(), _has_token()
        for item in self._pages("/api/models", {**params, "limit": limit, "expand": _FIELDS}):
            if not _is_model(item):
                malformed = True
            elif _is_public(item, has_token):
                found.append(facts_from_json(item, now))
            if len(found) == limit:
                break
        if malformed and not found:
            raise HubError("the Hub's list of models was malformed")
        return found

    def _pages(self, path: str, params: Mapping[str, Any]) -> Iterator[Any]:
        url = httpx2.URL(constants.ENDPOINT + path, params=params)
        for _ in range(_MAX_PAGES):
            content, following = self._get(str(url), None, _JSON_BYTES)
            page = _parse(content)
            if not isinstance(page, list):
                raise HubError("the Hub's answer was not a list")
            yield from page
            if not following:
                return
            # Only the cursor is taken from the link, so that the token never goes to another host.
            url = url.copy_with(query=httpx2.URL(following).query)
        raise HubError("the Hub's list did not end")

    def _json(self, url: str, params: Mapping[str, Any] | None = None) -> Any:
        return _parse(self._get(url, params, _JSON_BYTES)[0])

    def _get(self, url: str, params: Mapping[str, Any] | None, most_bytes: int) -> tuple[bytes, str | None]:
        """The body, and the address of the next page."""
        if wait := self.rate_limited_for:
            raise _rate_limited(wait)
        deadline = time.monotonic() + _ANSWER_SECONDS
        try:
            with get_session().stream("GET", url, params=params, headers=_headers(), timeout=self._silence) as reply:
                self._check(reply)
                content = bytearray()
                for chunk in reply.iter_bytes():
                    content += chunk
                    if len(content) > most_bytes or time.monotonic() > deadline:
                        raise HubError("the Hub's answer was too large or too slow")
                return bytes(content), reply.links.get("next", {}).get("url")
        except errors.OfflineModeIsEnabled:
            raise Unreachable("offline mode is on (HF_HUB_OFFLINE)") from None
        except httpx2.TimeoutException:
            raise Unreachable(f"the Hub did not answer within {self._silence:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            log.debug("GET %s failed: %r", url, error)
            raise Unreachable("the Hub could not be reached") from None

    def _check(self, reply: httpx2.Response) -> None:
        if reply.status_code == 429:
            window, after = parse_ratelimit_headers(reply.headers), reply.headers.get("Retry-After", "")
            wait = min(window.reset_in_seconds if window else int(after) if after.isdecimal() else 60, 3600)
            self._limited_until = time.monotonic() + wait
            raise _rate_limited(wait)
        if reply.is_success:
            return
        reply.read()
        try:
            hf_raise_for_status(reply)
        except _MISSING:
            raise Missing("the Hub has no such public repository or file") from None
        except errors.HfHubHTTPError:
            pass
        raise HubError(f"the Hub answered with HTTP {reply.status_code}")


def _headers() -> dict[str, str]:
    return build_hf_headers(library_name="trainium-support")


def _has_token() -> bool:
    return "authorization" in _headers()


def _rate_limited(seconds: float) -> RateLimited:
    until = datetime.now(UTC) + timedelta(seconds=seconds)
    return RateLimited(f"the Hub's rate limit (HTTP 429) was reached, and lasts until {until:%H:%M:%S} UTC")


def _parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise HubError("the Hub's answer was not JSON") from None


def _is_model(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("id"), str) and bool(item["id"].strip())


def _is_public(item: Mapping[str, Any], has_token: bool) -> bool:
    """A token also shows its owner's private models, so with one, a model must say that it is public."""
    return item.get("private", has_token) is False
