"""A log as lines: without colours, prefixes and tracebacks' frames, and each with its part in the story."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trainium_support.domain.text import TERMINAL_CODES, plain

_WIDTH, _OVERLAP = 2_000, 400
_READ_WHOLE = 50_000
_KEPT_MATCHES = 12

# Each prefix takes one space after it, so that a traceback keeps its indentation.
_PREFIXES = re.compile(
    r"""(?:\ {0,9}(?:
        [^|]{0,60}%\|[^|]{0,200}\|[^\]]{0,80}\]                     # a progress bar that never ended its line
      | \[(?!Errno|[A-Z_]{1,9}\d{3}\])[^\]]{0,60}\](?:<std\w{3}>)?:?  # [rank0]:, but not a code
      | \([\w\ ]{0,40}pid=[^)]{0,40}\) | [\w.-]{1,40}[-_]\d{1,3}\ {1,20}\| | (?i:rank)\ ?\d{1,4}:
      | [|>](?=\ ) | \d{1,4}:(?=\ ) | \#\d{1,3}\ [\d.]{1,9} | [\w.]{1,60}\ -(?=\ [A-Z]{4,8}\ -)
      | \w{3}\ [\d\ ]\d\ [\d:]{8}\ \S{1,80}\ \S{1,80}:                # syslog
      | [EFIW]\d{4}\ [\d:.]{8,20}\ [^\]]{0,120}\]                   # glog and torch
      | (?:\d{1,4}[-/]\w{2,3}(?:[-/]\d{2,4})?[T\ ])?\d\d:\d\d:\d\d[\d.,:+Z]{0,20}(?:\ [AP]M|\ -)?
        (?:\ {1,9}[\d:]{1,20}(?=\ ))?                               # a time, and a process id
      | (?:ERROR|FATAL|CRITICAL|WARNING|WARN|INFO|DEBUG)\b(?::[\w.]{1,80}:|:|\ -|\ \d{1,9}(?=\ \[))?
      | \|\|\w{1,40}\|\|: | (?:NRT|TDRV|NMGR|NEFF|ENC|HAL|CCOM):\w{1,60} | [\w.]{1,60}\.py:\d{1,6}\] | E(?=\ {3})
      | FAILED\ on\ [^:]{1,60}:                                     # the starter's last line
      | (?:LOAD|GENERATE|COMPILATION)\ FAILED[^:]{0,40}: | Failed\ compilation\ with\ \[[^\]]{0,400}\]:
      | …[^\[]{0,40}(?=\[)                                          # what is left of a shortened line's start
    )\ ?){0,12}""",
    re.VERBOSE,
)
_QUIET = (
    r"\b(?:WARN|WARNING|INFO|DEBUG)\b|[Ww]arn(?:ing)?[:\]]|^[Ww]arning |warnings\.warn\("
    r"|(?:^|[\[ :])[WI]\d{4} |\[W |\d: [WI] "
)
_LOUD = (
    r"\b(?:ERROR|FATAL|CRITICAL|FAILED)\b|(?i:\berror|\bfatal):|\d: [EF] |error message="
    r"|Segmentation fault|\(SIG[A-Z]{3,4}\)"
)
_RAISED = r"(?:Error|Exception|Interrupt|Exit)(?::|\s*$)"
_LEVEL = re.compile(f"(?P<quiet>{_QUIET})|{_LOUD}|{_RAISED}")
_EXCEPTION = re.compile(rf"[\w.]{{0,200}}{_RAISED}")
_ANY_CLASS = re.compile(r"(?:\w{1,60}\.){0,12}[A-Z]\w{1,80}(?:: |:?$)")
_FRAME = re.compile(r'File "|File \S{1,300}:\d|Cell In ?\[|<ipython-input-|\S{1,300}\.py in ')
_SOURCE = re.compile(r"-{1,9}> ?\d|raise ")
TRACEBACK = "Traceback (most recent call last)"
_CHAINED = ("The above exception was the direct cause", "During handling of the above exception")
_ALARM = (
    r"(?i:error|fail|fatal|killed|abort|timed? ?out|\bfault|exception|denied|not found|terminated|out of memory"
    r"|(?:not |un)supported|\binvalid|cannot|can't|could not|unable to|core dumped)"
)
# These only report that something else went wrong.
_WRAPPER = re.compile(
    r"ChildFailedError|Process(?:Raised|Exited)Exception|CalledProcessError|BrokenProcessPool|SignalException|SystemExit"
    r"|neuronx?-?cc failed with \d|Neuron [Rr]untime (?:could not|cannot) be initialized|failed \(exitcode|\.py FAILED"
    r"|(?i:see (?:the )?(?:root cause |errors? |logs? )?above)|Connection (?:closed|reset) by peer|nrt_infodump"
    r"|failed in the TorchScript interpreter|Process completed with exit code|KeyboardInterrupt"
    r"|A process stopped with code"
)
_GOES_ON = re.compile(r"(?i:\b(?:retrying|trying again|falling back|fell back|continuing|carrying on|recovered)\b)")
_JOINED = re.compile(r'Traceback \(most recent call last\):[^\n]{0,80}?File "[^\n]*')
_ROOT_CAUSE = "Root Cause (first observed failure)"
_HEADINGS = "|".join(map(re.escape, (TRACEBACK, *_CHAINED, "Failures:", _ROOT_CAUSE)))
_JOINT = re.compile(rf'(File "[^"]{{1,300}}", line \d|{_HEADINGS})')
_JOINED_EXCEPTION = re.compile(
    r"(?<!except)\s((?:\[rank\d+\]: +)?(?:\w{1,60}\.){0,12}\w{0,80}(?:Error|Exception|Interrupt|Failed)(?::|\s*$).*)"
)


class Line(NamedTuple):
    text: str
    quiet: bool
    """A warning or a note."""
    loud: bool
    """Marked as an error."""
    raised: bool
    wrapper: bool
    story: int
    """Goes up with each traceback that does not follow from the one before."""
    goes_on: bool
    """It says that the program did not stop here, so it is quiet too."""

    @property
    def alarming(self) -> bool:
        return self.raised or self.loud or bool(re.search(_ALARM, self.text))


def without_prefixes(line: str) -> str:
    """Without ranks, times, levels and the like at its start."""
    prefixes = _PREFIXES.match(line)
    return line[prefixes.end() :] if prefixes else line


def read(log: str, wanted: Iterable[str]) -> list[Line]:
    """The lines that may matter. Of a long log, those are its errors and the matches of the `wanted` patterns."""
    if f"{TRACEBACK}:\\n" in log or 'File \\"' in log:  # quoted in a JSON record
        log = log.replace("\\n", "\n").replace('\\"', '"')
    log = log.replace("\r\n", "\n").replace("\r", "\n").replace("#012", "\n")  # the last is syslog's line end
    log = "\n".join(_folded(_JOINED.sub(_unjoined, log)))
    log = _excerpt(log, wanted) if len(log) > _READ_WHOLE else plain(log)
    lines: list[Line] = []
    story, link, ignored = 0, "", False
    for text, message, after_frame in _without_frames(_without_bystanders(log.splitlines())):
        if message.startswith(_CHAINED):
            link = message
        elif message.startswith("Exception ignored"):  # while Python cleaned up, often after the real error
            ignored = True
        elif TRACEBACK in message:
            story += not link and not ignored
        elif lines and lines[-1].raised and lines[-1].text.endswith("Error:") and not _EXCEPTION.match(message):
            lines[-1] = lines[-1]._replace(text=f"{lines[-1].text} {message}")
        else:
            level = _LEVEL.search(text)
            raised = bool(_EXCEPTION.match(message) or (after_frame and _ANY_CLASS.match(message)))
            # `raise RuntimeError(…) from cause` passes an error on. Any other class says something of its own.
            passes_on = link.startswith(_CHAINED[0]) and message.startswith(("RuntimeError", "Exception"))
            goes_on = not raised and bool(_GOES_ON.search(text))
            quiet = goes_on or (ignored and raised) or bool(level and level["quiet"])
            wrapper = passes_on or bool(_WRAPPER.search(text))
            lines.append(Line(text, quiet, bool(level) and not quiet, raised, wrapper, story, goes_on))
            if raised:
                link, ignored = "", False
    return lines


def _unjoined(traceback: re.Match[str]) -> str:
    """Gives its lines back to a traceback that a job runner or a chat has put on one."""
    parts = _JOINT.split(plain(traceback[0]))
    lines = []
    for start, rest in zip(parts[1::2], parts[2::2], strict=True):
        if not start.startswith("File"):
            lines += [start, rest] if start in ("Failures:", _ROOT_CAUSE) else [start]
        elif exception := _JOINED_EXCEPTION.search(rest):
            lines.append(exception[1])
    if len(lines) == 1:  # it was cut short, or its exception has an unusual name
        lines.append(parts[-1].lstrip("0123456789, "))
    return "\n".join(["", *lines])


def _folded(log: str) -> Iterator[str]:
    """Cuts long lines into pieces that overlap, so that no pattern runs for long and no sign is cut in two."""
    start = 0
    while len(log) - start > _WIDTH:
        end = log.rfind("\n", start, start + _WIDTH)
        yield log[start : start + _WIDTH if end < 0 else end]
        start = start + _WIDTH - _OVERLAP if end < 0 else end + 1
    yield log[start:]


def _excerpt(log: str, wanted: Iterable[str]) -> str:
    """The first and last matches of each pattern, with the lines around them.

    Arrow searches with RE2, which is far faster than `re` and lets other threads run meanwhile.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    whole = pc.replace_substring_regex(pa.array([log.encode(errors="replace")]), TERMINAL_CODES.pattern, "")
    lines = pc.split_pattern(whole, "\n").flatten()
    lines = lines.filter(pc.match_substring_regex(lines, r"\S"))
    patterns = [*wanted, _LOUD, _RAISED, _ALARM, _GOES_ON.pattern, re.escape(TRACEBACK)]
    places = pc.indices_nonzero(pc.match_substring_regex(lines, "|".join(f"(?:{each})" for each in patterns)))
    found = lines.take(places)
    is_plain = pc.invert(pc.match_substring_regex(found, _QUIET))
    kept = set(range(len(lines) - 200, len(lines)))
    for pattern in patterns:
        matches = pc.match_substring_regex(found, pattern)
        for hits in (places.filter(matches), places.filter(pc.and_(matches, is_plain))):
            for place in hits[:_KEPT_MATCHES].to_pylist() + hits[-_KEPT_MATCHES:].to_pylist():
                kept.update(range(place - 3, place + 2))
    chosen = [lines[place].as_py() for place in sorted(kept) if 0 <= place < len(lines)]
    return b"\n".join(chosen).decode(errors="replace")


def _without_bystanders(lines: list[str]) -> Iterator[str]:
    """torchrun lists the ranks that it stopped itself, under "Failures:", before the one that failed first."""
    held: list[str] = []
    for line in lines:
        if _ROOT_CAUSE in line:
            held.clear()
        elif held or line.endswith("Failures:"):
            held.append(line)
        else:
            yield line
    yield from held


def _without_frames(lines: Iterable[str]) -> Iterator[tuple[str, str, bool]]:
    """A frame's source code may mention anything. Gives each other line, its message, and whether it ends frames."""
    frame_indent = None
    for line in lines:
        rest = without_prefixes(line)
        message = rest.strip()
        indent = len(rest) - len(rest.lstrip())
        if _FRAME.match(message):
            frame_indent = indent
        elif line.strip() and (frame_indent is None or (indent <= frame_indent and not _SOURCE.match(message))):
            yield line.strip(), message, frame_indent is not None
            frame_indent = None
