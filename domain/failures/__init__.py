"""From a long error to the one line that names its cause, and the kind of that cause."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property

from domain.errors import BadInput
from domain.failures import log
from domain.failures.kinds import KIND_OF_CODE, KINDS, Kind
from domain.failures.log import Line, plain
from domain.results import Run
from domain.words import shorten

__all__ = ["KINDS", "LINE_CHARS", "Failure", "Kind", "classify", "failure_in", "failure_of", "plain"]

LINE_CHARS = 500
_CODE_PAGE = "https://awsdocs-neuron.readthedocs-hosted.com/en/latest/compiler/error-codes/{}.html"
_CODE = re.compile(rf"\bNCC_([A-Z]{{3,5}}\d{{3}})\b|\b({'|'.join(KIND_OF_CODE)})\b")
_ONLY_A_CODE = re.compile(r"\[?(?:NCC_)?([EI][A-Z]{3}\d{3})\]?", re.IGNORECASE)
_FROM_RUNTIME = re.compile(r"\bERROR {1,9}(?:NRT|TDRV|NMGR|ENC|CCOM):")
_MESSAGE = "error message="
_PATTERNS = [(kind, re.compile(pattern)) for kind in KINDS.values() for pattern in (kind.signs, kind.hints) if pattern]
_WANTED = [_CODE.pattern, _MESSAGE, *(pattern.pattern for _, pattern in _PATTERNS)]
# These kinds hold many unrelated errors, so without a code two failures are alike only if their words agree.
_BROAD = ("other", "model_loading", "installation", "operator_unsupported")
# Programs often log these and carry on.
_SURVIVABLE = ("installation", "hub_access", "model_loading")
_NO_ERROR = KINDS["other"]._replace(
    label="No error found",
    explanation="No line of this log looks like an error, so its last line is shown. "
    "Errors are written to standard error: add 2>&1 to the command to capture them.",
)


@dataclass(frozen=True)
class Failure:
    kind: Kind
    line: str
    code: str | None = None

    @property
    def url(self) -> str | None:
        bare = (self.code or "").removeprefix("NCC_")
        is_documented = bare in KIND_OF_CODE and bare in KIND_OF_CODE[bare].documented
        return _CODE_PAGE.format(bare) if is_documented else None

    @property
    def cause(self) -> str:
        """The line without its rank, time and other prefixes."""
        return log.without_prefixes(self.line).strip() or self.line

    @cached_property
    def signature(self) -> tuple[str, str | None]:
        """Equal for errors that fail the same way, whatever their ranks, times, sizes and paths."""
        if self.code or self.kind.name not in _BROAD:
            return self.kind.name, self.code
        # A traceback gives the exception's module, and a one-line report does not.
        cause = re.sub(r"^(?:\w+\.)+(?=\w+:)", "", self.cause)
        words = " ".join(word for word in cause.split() if "/" not in word) or cause
        # A pasted traceback does not say whether the model was still loading.
        name = "other" if self.kind.name == "model_loading" else self.kind.name
        return name, re.sub(r"0x[0-9a-f]+|[\d.]+", "", words)[: LINE_CHARS // 2]

    @cached_property
    def key(self) -> str:
        """The signature as a short word for a URL."""
        return hashlib.sha256(ascii(self.signature).encode()).hexdigest()[:12]


def classify(error: str) -> Failure:
    return _most_likely(_lines_that_count(error))


def failure_of(run: Run) -> Failure | None:
    if not run.failed:
        return None
    return classify(run.text("error") or f"Recorded as {run.result}, with no error text.")


def failure_in(content: bytes) -> Failure:
    """The failure in a user's log, which unlike a failed run's may hold none."""
    text = log.decode(content)
    if not text.strip():
        raise BadInput("The log is empty. Give the error, or all that the run printed (add 2>&1 to its command).")
    lines = _lines_that_count(text)
    failure = _most_likely(lines)
    is_error = failure.kind.name != "other" or failure.code or any(line.alarming for line in lines)
    return failure if is_error else replace(failure, kind=_NO_ERROR)


def _lines_that_count(error: str) -> list[Line]:
    """A warning counts only where nothing worse happened."""
    if code := _ONLY_A_CODE.fullmatch(error.strip()):
        error = f"NCC_{code[1].upper()}"
    lines = log.read(error, _WANTED)
    if any(line.raised or line.loud for line in lines if not line.quiet):
        return [line for line in lines if not line.quiet]
    return [line for line in lines if not line.quiet and _has_sign(line.text)] or lines


def _has_sign(text: str) -> bool:
    return bool(_CODE.search(text)) or any(pattern.search(text) for _, pattern in _PATTERNS)


def _most_likely(lines: list[Line]) -> Failure:
    if not lines:
        return Failure(KINDS["other"], "No error text was recorded.")
    for line in lines:
        if code := next((code for code in _codes(line.text) if code in KIND_OF_CODE), None):
            return _failure(KIND_OF_CODE[code], line.text, re.compile(code))
    telling = _most_telling(lines)
    raised = [line for line in lines if line.raised and not line.wrapper]
    # The runtime's errors surface as a RuntimeError. Any other class is a failure in its own right.
    own = [line for line in raised if "RuntimeError" not in line.text]
    ending = lines
    if raised:
        may_follow = raised[-1] not in own[-1:]
        ending = [line for line in lines if line.story >= raised[-1].story or (may_follow and line.loud)]
    for kind, pattern in _PATTERNS:
        is_survivable = kind.name in _SURVIVABLE and "LOAD FAILED" not in pattern.pattern
        matching = [line for line in (ending if is_survivable else lines) if pattern.search(line.text)]
        if not matching:
            continue
        line = next((line for line in matching if _CODE.search(line.text)), matching[0])
        if "NRT_TIMEOUT" in line.text and own and lines.index(own[0]) < lines.index(line):
            return _most_likely(lines[: lines.index(line)])  # the other ranks waited for one that had failed
        only_announces = pattern.pattern == kind.hints and (line.wrapper or kind.name == "model_loading")
        # A code that is new to us still names the cause better than a general sign.
        if (only_announces and not telling.wrapper) or (_CODE.search(telling.text) and not _CODE.search(line.text)):
            line = telling
        return _failure(kind, line.text, pattern)
    return _failure(KINDS["runtime" if _FROM_RUNTIME.search(telling.text) else "other"], telling.text, _CODE)


def _most_telling(lines: list[Line]) -> Line:
    causes = [line for line in lines if not line.wrapper]
    candidates = (
        [line for line in lines if _CODE.search(line.text)],
        [line for line in lines if _MESSAGE in line.text],
        [line for line in causes if line.raised],
        _starts_of_bursts(causes),
        [line for line in lines if line.raised],
        [line for line in lines if line.alarming],
        lines,
    )
    return next(found[-1] for found in candidates if found)


def _starts_of_bursts(lines: list[Line]) -> list[Line]:
    """Of several error lines in a row, the later ones follow from the first."""
    worded = [line for line in lines if any(map(str.isalpha, log.without_prefixes(line.text)))]
    return [line for place, line in enumerate(worded) if line.loud and not (place and worded[place - 1].loud)]


def _codes(text: str) -> list[str]:
    return [found[1] or found[2] for found in _CODE.finditer(text)]


def _failure(kind: Kind, line: str, pattern: re.Pattern[str]) -> Failure:
    message = line.partition(_MESSAGE)[2].strip('" ')
    if message and (pattern.search(message) or not pattern.search(line)):
        line = message
    codes = [f"NCC_{code}" for code in _codes(line)]
    code = next((code for code in codes if pattern.search(code)), next(iter(codes), None))
    if (sign := pattern.search(line)) and sign.end() > LINE_CHARS - 100:
        line = "…" + line[max(sign.start() - 40, 0) :]
    return Failure(kind, shorten(line, LINE_CHARS), code)
