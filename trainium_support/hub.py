"""Every network call, each one attempt with a deadline.

The calls go through huggingface_hub's session and error classes, but not its listing and download functions. Its
listings have no timeout, its downloads time out only on silence, and both sleep through a rate limit five times over.
"""

import hashlib
import json
import logging
import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar

import httpx2
from huggingface_hub import __version__ as client_version
from huggingface_hub import constants, errors, get_session, hf_hub_url
from huggingface_hub.utils import get_token_to_send, hf_raise_for_status, parse_ratelimit_headers
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from trainium_support.domain import ids, limits
from trainium_support.domain.dataset.config import MALFORMED, excerpt_of
from trainium_support.domain.dataset.facts import ModelFacts, facts_from_json
from trainium_support.domain.recipes.recipe import NEFF_BUCKET

SILENCE_SECONDS = 10.0
RANKING_LENGTH = 1000
_ANSWER_SECONDS = 300.0
_SLOWEST_BYTES_A_SECOND = 1000
_JSON_BYTES = 64_000_000
_MAX_PAGES = 40
_FIELDS = ["downloads", "pipeline_tag", "library_name", "tags", "gated", "private", "config", "safetensors"]
_SORTS = {"trending": "trendingScore", "downloads": "downloads"}
_MISSING = (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError, errors.DisabledRepoError)
_MAYBE_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]|\x00")  # escaped, raw, or in UTF-16
_SURROGATE = re.compile(r"[\ud800-\udfff]")

T = TypeVar("T")
log = logging.getLogger(__name__)


class HubError(Exception):
    """The message is a clause for visitors: it never holds an address, a path or a token."""


class Unreachable(HubError):
    """No answer at all, so further calls would only wait as long."""


class RateLimited(Unreachable):
    def __init__(self, seconds: float, is_api: bool) -> None:
        until = datetime.now(UTC) + timedelta(seconds=seconds)
        super().__init__(f"the Hub's rate limit (HTTP 429) was reached, and lasts until {until:%H:%M:%S} UTC")
        self.is_api = is_api
        """If not, it is the limit on file requests, and API calls may go on."""


class Missing(HubError):
    """The Hub answered that there is no such thing, or none that we may see."""


class _Forbidden(HubError):
    """The Hub itself, not a proxy on the way, says that we may not read this."""


class _Token:
    """The user's token, unless it is known to be of no use. With a bad one, the Hub refuses even what is public."""

    def __init__(self) -> None:
        self.is_bad = False

    def header(self) -> dict[str, str]:
        try:
            token = None if self.is_bad else get_token_to_send(None)
        except (OSError, ValueError):  # its file cannot be read
            token, self.is_bad = None, True
        if token and not re.fullmatch(r"[!-~]+", token):  # the client would put it into an error
            token, self.is_bad = None, True
        return {"authorization": f"Bearer {token}"} if token else {}


class RemoteFile(NamedTuple):
    path: str
    size: int
    oid: str
    """Git's SHA-1 of the file. For a file in LFS, that of its pointer."""
    lfs_oid: str | None = None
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
    paths: frozenset[str] | None
    """Its Parquet files under data/, if the Hub named them."""


class _Dataset(BaseModel):
    sha: str = Field(pattern="^[A-Za-z0-9]+$")


class _Entry(BaseModel):
    path: str
    type: object = None


class Hub:
    def __init__(self, silence: float = SILENCE_SECONDS, private: bool = False) -> None:
        """With `private`, look-ups also find the private models that the token may see. Never use it for visitors."""
        self._silence = silence
        self._private = private
        self._token = _Token()
        self._sent_token = False
        self._limited_until: dict[tuple[bool, bool], float] = {}
        """By whether it is an API call, and whether it has a token: the Hub counts each of the four apart."""
        self._deadline = math.inf

    @property
    def token_is_bad(self) -> bool:
        """If so, calls go on without it."""
        return self._token.is_bad

    def try_token_again(self) -> None:
        self._token.is_bad = False

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Inside the block, the calls of every thread share this much time. After it they fail at once."""
        before = self._deadline
        self._deadline = min(before, time.monotonic() + seconds)
        try:
            yield
        finally:
            self._deadline = before

    @property
    def rate_limited_for(self) -> float:
        """Seconds until the longest wait that a 429 asked for ends."""
        return max(max(self._limited_until.copy().values(), default=0.0) - time.monotonic(), 0.0)

    def head(self, dataset: str) -> Head:
        reply = self._json(f"{constants.ENDPOINT}/api/datasets/{dataset}")
        info = _valid(_Dataset, reply, "the Hub did not say which revision is the newest")
        try:
            paths = [sibling["rfilename"] for sibling in reply["siblings"]]
            return Head(info.sha, frozenset(path for path in paths if path.startswith("data/") and _is_parquet(path)))
        except (KeyError, TypeError, AttributeError):
            return Head(info.sha, None)

    def parquet_files(self, dataset: str, revision: str) -> list[RemoteFile]:
        entries = self._pages(f"/api/datasets/{dataset}/tree/{revision}/data", {"recursive": "true"})
        try:
            files = {e["path"]: _remote_file(e) for e in entries if e["type"] == "file" and _is_parquet(e["path"])}
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            raise HubError("the Hub's list of files was malformed") from None
        return sorted(files.values())

    def has_file(self, dataset: str, revision: str, path: str) -> bool:
        try:
            self._get(hf_hub_url(dataset, path, repo_type="dataset", revision=revision), None, limits.FILE_BYTES)
        except Missing:
            return False
        return True

    def download(self, dataset: str, revision: str, file: RemoteFile) -> bytes:
        url = hf_hub_url(dataset, file.path, repo_type="dataset", revision=revision)
        content, _ = self._get(url, None, limits.FILE_BYTES)
        if len(content) != file.size:
            raise HubError(f"{file.path} arrived with {len(content):,} of its {file.size:,} bytes")
        if not file.matches(content):
            raise HubError(f"{file.path} arrived damaged (it does not match the Hub's hash)")
        return content

    def ranking(self, view: str, task: str) -> list[ModelFacts]:
        return self._models({"pipeline_tag": task, "sort": _SORTS[view]}, RANKING_LENGTH)

    def search(self, text: str, limit: int) -> list[ModelFacts]:
        return self._models({"search": text, "sort": "downloads"}, limit)

    def model(self, model_id: str) -> ModelFacts | None:
        """A model's facts under its present name, or None if there is no such model that may be shown."""
        if not ids.is_valid(model_id):
            return None
        try:
            item = self._json(f"{constants.ENDPOINT}/api/models/{model_id}", {"expand": _FIELDS})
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
            return excerpt_of(parse_json(self._get(hf_hub_url(model_id, "config.json"), None, _JSON_BYTES)[0]))
        except (Missing, _Forbidden):
            return None
        except (ValueError, RecursionError):
            return MALFORMED

    def cache_folders(self) -> tuple[str, ...]:
        reply = list(self._pages(f"/api/buckets/{NEFF_BUCKET}/tree", {"recursive": "false"}))
        entries = _valid(list[_Entry], reply, "the Hub's list of folders was malformed")
        return tuple(entry.path.strip("/") for entry in entries if entry.type == "directory")

    def _models(self, params: Mapping[str, Any], limit: int) -> list[ModelFacts]:
        found, malformed, now = [], False, time.time()
        for item in self._pages("/api/models", {**params, "limit": limit, "expand": _FIELDS}):
            if not _is_model(item):
                malformed = True
            elif self._may_show(item):
                found.append(facts_from_json(item, now))
            if len(found) == limit:
                break
        if malformed and not found:
            raise HubError("the Hub's list of models was malformed")
        return found

    def _may_show(self, item: Mapping[str, Any]) -> bool:
        """A token also shows its owner's private models, so with one, a model must say that it is public."""
        return self._private or item.get("private", self._sent_token) is False

    def _pages(self, path: str, params: Mapping[str, Any]) -> Iterator[Any]:
        url = httpx2.URL(constants.ENDPOINT + path, params=params)
        for _ in range(_MAX_PAGES):
            content, following = self._get(str(url), None, _JSON_BYTES)
            yield from _valid(list[Any], _parse(content), "the Hub's answer was not a list")
            if not following:
                return
            # Only the cursor is taken from the link, so that the token never goes to another host.
            url = url.copy_with(query=httpx2.URL(following).query)
        raise HubError("the Hub's list did not end")

    def _json(self, url: str, params: Mapping[str, Any] | None = None) -> Any:
        return _parse(self._get(url, params, _JSON_BYTES)[0])

    def _get(self, url: str, params: Mapping[str, Any] | None, most_bytes: int) -> tuple[bytes, str | None]:
        """The body, and the address of the next page."""
        reply, content = self._call(url, params, most_bytes, self._token.header)
        if reply.status_code in (401, 403) and "authorization" in reply.request.headers:
            with_token = reply
            reply, content = self._call(url, params, most_bytes, dict)
            # A missing repository can be a 401 too, but the same one with or without a token.
            if with_token.status_code == 401 and _verdict(with_token) != _verdict(reply):
                self._token.is_bad = True
        self._check(reply)
        return content, reply.links.get("next", {}).get("url")

    def _call(
        self, url: str, params: Mapping[str, Any] | None, most_bytes: int, credentials: Callable[[], dict[str, str]]
    ) -> tuple[httpx2.Response, bytes]:
        is_api = url.startswith(f"{constants.ENDPOINT}/api/")

        def unless_limited() -> dict[str, str]:
            header = credentials()
            if (seconds := self._limited_until.get((is_api, bool(header)), 0.0) - time.monotonic()) > 0:
                raise RateLimited(seconds, is_api)
            return header

        if time.monotonic() >= self._deadline:
            raise Unreachable("the Hub did not answer in time")
        try:
            reply, content = _Call(url, params, most_bytes, self._silence, unless_limited).answer(self._deadline)
        except errors.OfflineModeIsEnabled:
            raise Unreachable("offline mode is on (HF_HUB_OFFLINE)") from None
        except httpx2.TimeoutException:
            raise Unreachable(f"the Hub did not answer within {self._silence:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            log.debug("GET %s failed: %r", url, error)
            raise Unreachable("the Hub could not be reached") from None
        if has_token := "authorization" in [*reply.history, reply][0].request.headers:
            self._sent_token = True
        if reply.status_code == 429:
            seconds = min(max(_asked_wait(reply.headers), 0), 3600)
            self._limited_until[is_api, has_token] = time.monotonic() + seconds
            raise RateLimited(seconds, is_api)
        return reply, content

    def _check(self, reply: httpx2.Response) -> None:
        if reply.is_success:
            return
        try:
            hf_raise_for_status(httpx2.Response(reply.status_code, headers=reply.headers, request=reply.request))
        except _MISSING:
            raise Missing("the Hub has no such public repository or file") from None
        except errors.HfHubHTTPError:
            pass
        is_forbidden = reply.status_code == 403 and "X-Error-Message" in reply.headers
        raise (_Forbidden if is_forbidden else HubError)(f"the Hub answered with HTTP {reply.status_code}")


class _Call:
    """One GET, on a thread of its own: the client's timeouts count only silence, and a drip is never silent."""

    def __init__(
        self,
        url: str,
        params: Mapping[str, Any] | None,
        most_bytes: int,
        silence: float,
        credentials: Callable[[], dict[str, str]],
    ) -> None:
        self._silence = silence
        self._credentials = credentials  # called within the deadline, since getting a token may renew it
        self._content = bytearray()
        self._connection: Any = None
        self._given_up = False
        self._reply: Future[httpx2.Response] = Future()
        threading.Thread(target=self._run, args=(url, params, most_bytes), daemon=True, name="hub-call").start()

    def answer(self, deadline: float) -> tuple[httpx2.Response, bytes]:
        """It gets twice the silence, and more time for as long as its body keeps coming at some speed."""
        started = time.monotonic()
        while not self._reply.done():
            allowed = min(2 * self._silence + len(self._content) / _SLOWEST_BYTES_A_SECOND, _ANSWER_SECONDS)
            if (left := min(started + allowed, deadline) - time.monotonic()) <= 0:
                self._hang_up()
                raise Unreachable("the Hub did not answer in time")
            wait([self._reply], left)
        return self._reply.result(), bytes(self._content)

    def _run(self, url: str, params: Mapping[str, Any] | None, most_bytes: int) -> None:
        try:
            # The client's build_hf_headers makes a request of its own, which has no deadline.
            headers = {"user-agent": f"trainium-support; hf_hub/{client_version}"} | self._credentials()
            with get_session().stream(
                "GET", url, params=params, headers=headers, timeout=self._silence, extensions={"trace": self._trace}
            ) as reply:
                self._connection = reply.extensions.get("network_stream")
                if reply.is_success:  # an error's status and headers say all that is needed
                    for chunk in reply.iter_bytes():
                        self._content += chunk
                        if len(self._content) > most_bytes or self._given_up:
                            raise HubError("the Hub's answer was too large")
            self._reply.set_result(reply)
        except Exception as error:
            self._reply.set_exception(error)

    def _trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._connection = info["return_value"]

    def _hang_up(self) -> None:
        """Ends the thread's read, so that slow answers cannot use up the client's connections."""
        self._given_up = True
        if self._connection:
            with suppress(OSError):
                self._connection.get_extra_info("socket").shutdown(2)  # in both directions


def parse_json(content: bytes) -> Any:
    """As json.loads, but half a surrogate pair becomes U+FFFD: JSON allows one, and no page or file can hold it."""
    value = json.loads(content)
    if _MAYBE_SURROGATE.search(content):
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _verdict(reply: httpx2.Response) -> tuple[int, str | None]:
    return reply.status_code, reply.headers.get("X-Error-Message")


def _asked_wait(headers: httpx2.Headers) -> float:
    """The window of an allowance that is used up, else Retry-After in seconds or as a date, else a minute."""
    with suppress(ValueError):
        windows = (parse_ratelimit_headers({"RateLimit": part}) for part in headers.get("RateLimit", "").split(","))
        return max(window.reset_in_seconds for window in windows if window and window.remaining == 0)
    after = headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        if after.replace(".", "", 1).isdecimal():
            return float(after)
        return parsedate_to_datetime(after).timestamp() - time.time()
    return 60


def _parse(content: bytes) -> Any:
    try:
        return parse_json(content)
    except (ValueError, RecursionError):
        raise HubError("the Hub's answer was not JSON") from None


def _valid(shape: type[T], reply: object, fault: str) -> T:
    try:
        return TypeAdapter(shape).validate_python(reply)
    except ValidationError:
        raise HubError(fault) from None


def _is_parquet(path: str) -> bool:
    return path.lower().endswith(".parquet")


def _remote_file(entry: Mapping[str, Any]) -> RemoteFile:
    lfs_oid = (entry.get("lfs") or {}).get("oid")
    return RemoteFile(entry["path"], int(entry["size"]), str(entry["oid"]), lfs_oid and str(lfs_oid))


def _is_model(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("id"), str) and bool(item["id"].strip())
