"""From a long error to the one line that names its cause, and the kind of that cause."""

import re
from dataclasses import replace

from trainium_support.domain.dataset import Run
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.failures import log
from trainium_support.domain.readers.failures.failure import LINE_CHARS, NO_ERROR, Failure
from trainium_support.domain.readers.failures.kinds import KIND_OF_CODE, KINDS, SPECIAL_CASES, Kind
from trainium_support.domain.readers.failures.log import Line
from trainium_support.domain.text import decode_log, plain
from trainium_support.domain.words import shorten

_CODE = re.compile(rf"\bNCC_([A-Z]{{3,5}}\d{{3}})\b|\b({'|'.join(KIND_OF_CODE)})\b")
_ONLY_A_CODE = re.compile(r"\[?(?:NCC_)?([EI][A-Z]{3}\d{3})\]?", re.IGNORECASE)
_FROM_RUNTIME = re.compile(r"\bERROR {1,9}(?:NRT|TDRV|NMGR|ENC|CCOM):")
# Trouble in the runtime, the compiler or another process surfaces as these. Any other class is a failure of its own.
_SURFACED = re.compile(r"RuntimeError|BackendCompilerFailed|Dist[A-Z]\w+Error|(?:EOF|BrokenPipe|FileNotFound)Error")
_RANK = re.compile(r"(?i:rank) ?\d|\[default\d|pid=")
_MESSAGE = "error message="
_PATTERNS = [(kind, re.compile(pattern)) for kind in KINDS.values() for pattern in (kind.signs, kind.hints) if pattern]
_WANTED = [_CODE.pattern, _MESSAGE, *(pattern.pattern for _, pattern in _PATTERNS)]
_WANTED += [case.signs for case in SPECIAL_CASES]
# Programs often log these and carry on.
_SURVIVABLE = ("installation", "hub_access", "model_loading", "compile_failed", "launch")
# A hint of these says at which stage the run failed, and another line says why.
_ANNOUNCED = ("model_loading", "compile_failed")
_SUCCESS = re.compile(r"OK on \d+ [\w ]{1,30}: ")
_SUCCEEDED = NO_ERROR._replace(
    explanation="The log's last line says that the starter script finished without an error."
)


def classify(error: str) -> Failure:
    return _most_likely(_lines_that_count(error))


def failure_of(run: Run) -> Failure | None:
    if not run.failed:
        return None
    return classify(run.text("error") or f"The result is {run.result}, and it came with no error message.")


def failure_in(content: bytes) -> Failure:
    """The failure in a user's log, which unlike a failed run's may hold none."""
    text = decode_log(content)
    if not text.strip():
        raise BadInput("The log is empty. Give the error, or all that the run printed (add `2>&1` to its command).")
    lines = _lines_that_count(text)
    failure = _most_likely(lines)
    for case in SPECIAL_CASES:
        shown = [line.text for line in lines if re.search(case.signs, line.text)]
        if shown and case.name == failure.kind.name:
            return _failure(case, shown[0], re.compile(case.signs))
    last = text.rstrip().rpartition("\n")[2]
    # A failed compile counts even then: what ran was not what was asked for.
    if _SUCCESS.match(last) and not failure.code and failure.kind.name != "compile_failed":
        return Failure(_SUCCEEDED, shorten(" ".join(plain(last).split()), LINE_CHARS))
    # One line is no log. It is the message that somebody wants explained, whatever its words.
    is_message = "\n" not in text.strip() and not any(line.quiet for line in lines)
    is_error = is_message or failure.kind.name != "other" or failure.code or any(line.alarming for line in lines)
    return failure if is_error or log.TRACEBACK in text else replace(failure, kind=NO_ERROR)


def _lines_that_count(error: str) -> list[Line]:
    """A warning counts only where nothing worse happened."""
    if code := _ONLY_A_CODE.fullmatch(error.strip()):
        error = f"NCC_{code[1].upper()}"
    lines = _without_survived(log.read(error, _WANTED))
    if any(line.raised or line.loud for line in lines if not line.quiet):
        return [line for line in lines if not line.quiet]
    return [line for line in lines if not line.quiet and _has_sign(line.text)] or lines


def _without_survived(lines: list[Line]) -> list[Line]:
    """Leaves out the errors that the program outlived, if it went on to fail in a way that explains itself."""
    errors = [place for place, line in enumerate(lines) if not (line.quiet or line.wrapper)]
    end = next((p for p in reversed(errors) if lines[p].raised or _has_sign(lines[p].text)), None)
    if end is None:
        return lines
    last = lines[end]
    is_own = last.raised and not _SURFACED.search(last.text)
    if not is_own and not _has_sign(last.text):
        return lines
    said = next((place + 1 for place in reversed(range(end)) if lines[place].goes_on), 0)
    before, rest = lines[said:end], lines[end:]
    if is_own and not _RANK.search(last.text):  # another rank's output does not show that this one went on
        ordinary = (
            place
            for place, line in reversed(list(enumerate(before)))
            if line.story < last.story and not (line.quiet or line.alarming or _has_sign(line.text))
        )
        went_on = next(ordinary, 0)
        # The runtime and the compiler report in lines of their own, well before Python notices.
        reports = [line for line in before[:went_on] if not line.raised and (line.loud or _CODE.search(line.text))]
        before = reports + before[went_on:]
    return before + rest


def _has_sign(text: str) -> bool:
    return bool(_CODE.search(text)) or any(pattern.search(text) for _, pattern in _PATTERNS)


def _most_likely(lines: list[Line]) -> Failure:
    if not lines:
        return Failure(KINDS["other"], "The result came with no error message.")
    for line in lines:
        if code := next((code for code in _codes(line.text) if code in KIND_OF_CODE), None):
            return _failure(KIND_OF_CODE[code], line.text, re.compile(code))
    telling = _most_telling(lines)
    raised = [line for line in lines if line.raised and not line.wrapper]
    own = [line for line in raised if not _SURFACED.search(line.text)]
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
        only_announces = pattern.pattern == kind.hints and (line.wrapper or kind.name in _ANNOUNCED)
        # A code that is new to us still names the cause better than a general sign.
        has_new_code = _CODE.search(telling.text) and not _CODE.search(line.text)
        if (only_announces and not telling.wrapper) or has_new_code:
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
