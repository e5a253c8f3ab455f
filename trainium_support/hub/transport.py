"""Every network call, each one attempt with a deadline.

The calls go through huggingface_hub's session and error classes, but not its listing and download functions. Its
listings have no timeout, its downloads time out only on silence, and both sleep through a rate limit five times over.
"""

import json
import logging
import math
import re
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
from huggingface_hub import __version__ as client_version
from huggingface_hub import constants, errors, get_session
from huggingface_hub.utils import get_token_to_send, hf_raise_for_status, parse_ratelimit_headers

from trainium_support.hub.threads import in_background

SILENCE_SECONDS = 10.0
_ANSWER_SECONDS = 300.0
_SLOWEST_BYTES_A_SECOND = 1000
_JSON_BYTES = 64_000_000
_MISSING = (errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError, errors.DisabledRepoError)
_MAYBE_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]|\x00")  # escaped, raw, or in UTF-16
_SURROGATE = re.compile(r"[\ud800-\udfff]")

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


class Forbidden(HubError):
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


class _Call:
    """One GET, which another thread can watch and end."""

    def __init__(self) -> None:
        self.content = bytearray()
        self._connection: Any = None
        self._given_up = False

    def get(self, url: str, credentials: dict[str, str], silence: float, most_bytes: int) -> httpx2.Response:
        # The client's build_hf_headers makes a request of its own, which has no deadline.
        headers = {"user-agent": f"trainium-support; hf_hub/{client_version}"} | credentials
        with get_session().stream(
            "GET", url, headers=headers, timeout=silence, extensions={"trace": self._trace}
        ) as reply:
            self._connection = reply.extensions.get("network_stream")
            if reply.is_success:  # an error's status and headers say all that is needed
                for chunk in reply.iter_bytes():
                    self.content += chunk
                    if len(self.content) > most_bytes or self._given_up:
                        raise HubError("the Hub's answer was too large")
        return reply

    def hang_up(self) -> None:
        """Ends the read, so that slow answers cannot use up the client's connections."""
        self._given_up = True
        if self._connection:
            with suppress(OSError):
                self._connection.get_extra_info("socket").shutdown(2)  # in both directions

    def _trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._connection = info["return_value"]


class Transport:
    def __init__(self, silence: float) -> None:
        self.sent_token = False
        self._silence = silence
        self._token = _Token()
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

    def get_json(self, url: str) -> tuple[Any, str | None]:
        content, following = self.get(url)
        try:
            return parse_json(content), following
        except (ValueError, RecursionError):
            raise HubError("the Hub's answer was not JSON") from None

    def get(self, url: str, most_bytes: int = _JSON_BYTES) -> tuple[bytes, str | None]:
        """The body, and the address of the next page."""
        reply, content = self._call(url, most_bytes, with_token=True)
        if reply.status_code in (401, 403) and "authorization" in reply.request.headers:
            refusal = reply.status_code, reply.headers.get("X-Error-Message")
            reply, content = self._call(url, most_bytes, with_token=False)
            # A missing repository can be a 401 too, but the same one with or without a token.
            if refusal[0] == 401 and refusal != (reply.status_code, reply.headers.get("X-Error-Message")):
                self._token.is_bad = True
        if not reply.is_success:
            raise _error_for(reply)
        return content, reply.links.get("next", {}).get("url")

    def _call(self, url: str, most_bytes: int, *, with_token: bool) -> tuple[httpx2.Response, bytes]:
        """On a thread of its own: the client's timeouts count only silence, and a drip is never silent."""
        call, started = _Call(), time.monotonic()
        if started >= self._deadline:
            raise Unreachable("the Hub did not answer in time")
        sending = in_background(lambda: self._send(call, url, most_bytes, with_token))
        while not sending.done():
            # It gets twice the silence, and more time for as long as its body keeps coming at some speed.
            allowed = min(2 * self._silence + len(call.content) / _SLOWEST_BYTES_A_SECOND, _ANSWER_SECONDS)
            if (left := min(started + allowed, self._deadline) - time.monotonic()) <= 0:
                call.hang_up()
                raise Unreachable("the Hub did not answer in time")
            wait([sending], left)
        return sending.result(), bytes(call.content)

    def _send(self, call: _Call, url: str, most_bytes: int, with_token: bool) -> httpx2.Response:
        credentials = self._token.header() if with_token else {}  # within the deadline, since this may renew it
        self.sent_token |= bool(credentials)
        is_api = url.startswith(f"{constants.ENDPOINT}/api/")
        allowance = is_api, bool(credentials)
        if (seconds := self._limited_until.get(allowance, 0.0) - time.monotonic()) > 0:
            raise RateLimited(seconds, is_api)
        try:
            reply = call.get(url, credentials, self._silence, most_bytes)
        except errors.OfflineModeIsEnabled:
            raise Unreachable("offline mode is on (HF_HUB_OFFLINE)") from None
        except httpx2.TimeoutException:
            raise Unreachable(f"the Hub did not answer within {self._silence:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            log.debug("GET %s failed: %r", url, error)
            raise Unreachable("the Hub could not be reached") from None
        if reply.status_code == 429:
            seconds = min(max(_asked_wait(reply.headers), 0), 3600)
            self._limited_until[allowance] = time.monotonic() + seconds
            raise RateLimited(seconds, is_api)
        return reply


def _error_for(reply: httpx2.Response) -> HubError:
    try:
        hf_raise_for_status(httpx2.Response(reply.status_code, headers=reply.headers, request=reply.request))
    except _MISSING:
        return Missing("the Hub has no such public repository or file")
    except errors.HfHubHTTPError:
        pass
    is_forbidden = reply.status_code == 403 and "X-Error-Message" in reply.headers
    return (Forbidden if is_forbidden else HubError)(f"the Hub answered with HTTP {reply.status_code}")


def parse_json(content: bytes) -> Any:
    """As json.loads, but half a surrogate pair becomes U+FFFD: JSON allows one, and no page or file can hold it."""
    value = json.loads(content)
    if _MAYBE_SURROGATE.search(content):
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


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
