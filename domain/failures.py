"""From a long error to the one line that names its cause, and the kind of that cause."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from domain.results import Run
from domain.words import shorten

_CODE_PAGE = "https://awsdocs-neuron.readthedocs-hosted.com/en/latest/compiler/error-codes/{}.html"
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|)")
_CODE = re.compile(r"\bNCC_([A-Z]{3,5}\d{3})\b")
_EXCEPTION = re.compile(r"(?:\[[^\]]{0,40}\]:? ?)*[\w.]*(?:Error|Exception|Interrupt|Exit)\b(?::|$)")
_WRAPPER = re.compile(r"ChildFailedError|ProcessRaisedException|ProcessExitedException|CalledProcessError")
_RANK = re.compile(r"^(?:\[[^\]]{0,40}\])+: ?")
_ALARM = re.compile(r"error|fail|fatal|killed|abort|timed? ?out|fault", re.IGNORECASE)
LINE_CHARS = 500


class Kind(NamedTuple):
    name: str
    label: str
    explanation: str
    documented: str = ""
    """The codes that AWS has a page for."""
    signs: str = ""


# In order of precedence: running out of memory, say, also makes loading fail and other ranks time out.
_KINDS = (
    Kind(
        "out_of_memory",
        "Out of device memory",
        "The weights and working buffers did not fit in the cores' memory; more cores may help.",
        "EOOM001 EOOM002 EVRF009 EXSP001",
        r"NRT_RESOURCE|Neuron OOM|neuron::alloc|Failed to allocate .{0,200}on DEVICE",
    ),
    Kind(
        "graph_too_large",
        "Graph too large",
        "The model compiles to more instructions than one graph may hold.",
        "EBVF030 EVRF007 EXTP004",
        r"(?i:too many instructions)",
    ),
    Kind(
        "operator_unsupported",
        "Operator not supported",
        "The model uses an operation that this compiler cannot run on Trainium.",
        "EUOC002 EVRF001 EHCA005 EVRF015 EVRF006 EVRF010 EVRF011 EVRF017 EVRF018 EVRF019",
        r"\bEVRF029|NCC_EVRF029",
    ),
    Kind(
        "dtype_unsupported",
        "Data type not supported",
        "The model uses a number format that this compiler or chip does not accept.",
        "ESPP004 ESPP047 EVRF004 EVRF005 EVRF051 EVRF052 ESFH002 EVRF062",
    ),
    Kind(
        "dynamic_shapes",
        "Dynamic shapes",
        "A tensor's shape depends on the data, and the compiler needs shapes that are fixed in advance.",
        "EMOD025",
        r"\bEMOD023|NCC_EMOD023",
    ),
    Kind(
        "core_mismatch",
        "Core setting mismatch",
        "The logical core setting does not suit this chip or one of the model's kernels.",
        "EARG001 ENKI003 EVRF066",
    ),
    Kind(
        "compiler_bug",
        "Compiler bug",
        "The compiler itself broke down on this model; another compiler version may not.",
        signs=r"NCC_I[A-Z]{2,4}\d{3}|INTERNAL_ERROR|Internal Compiler Error|terminated abnormally",
    ),
    Kind(
        "runtime",
        "Runtime or collectives",
        "The run failed on the device, or while the cores were exchanging data.",
        signs=r"NRT_TIMEOUT|NRT_EXEC_|NRT_HW_ERROR|[Ff]ailed .{0,200}to init a collective algorithm",
    ),
    Kind("model_loading", "Model loading", "The model could not be loaded, so it never ran.", signs=r"\bLOAD FAILED"),
    Kind("other", "Other error", "The error is of no shape that this app knows; its most telling line is shown."),
)
KINDS = {kind.name: kind for kind in _KINDS}
_DOCUMENTED = {code for kind in _KINDS for code in kind.documented.split()}
_PATTERNS = [
    (kind, re.compile("|".join(filter(None, [*(f"NCC_{code}" for code in kind.documented.split()), kind.signs]))))
    for kind in _KINDS[:-1]
]


@dataclass(frozen=True)
class Failure:
    kind: Kind
    line: str
    code: str | None = None

    @property
    def url(self) -> str | None:
        bare = (self.code or "").removeprefix("NCC_")
        return _CODE_PAGE.format(bare) if bare in _DOCUMENTED else None

    @property
    def signature(self) -> tuple[str, str | None]:
        """Equal for errors that fail the same way. The catch-all kinds say too little, so their words must agree."""
        if self.code or self.kind.name not in ("other", "model_loading"):
            return self.kind.name, self.code
        return self.kind.name, re.sub(r"[\d.]+", "", self.line)


def plain(text: str) -> str:
    """Without terminal colour codes."""
    return _TERMINAL_CODES.sub("", text)


def classify(error: str) -> Failure:
    lines, raised = _read(error)
    telling = _most_telling(lines, raised)
    for kind, pattern in _PATTERNS:
        if matching := [line for line in lines if pattern.search(line)]:
            line = next((line for line in matching if _CODE.search(line)), matching[0])
            if not _CODE.search(line) and _CODE.search(telling):
                line = telling  # a code that is new to us still names the cause better than a general sign
            elif kind.name == "model_loading" and ("error message=" in telling or raised or ": " not in line):
                line = telling  # the marker only announces the cause below it
            return _failure(kind, line, pattern)
    return _failure(KINDS["other"], telling, _CODE)


def failure_of(run: Run) -> Failure | None:
    if not run.failed:
        return None
    return classify(run.text("error") or f"Recorded as {run.result}, with no error text.")


def _read(error: str) -> tuple[list[str], list[str]]:
    """The lines without tracebacks' frames, whose source code may mention anything; and what the tracebacks raised."""
    lines, raised, frame_indent = [], [], None
    for full in plain(error).splitlines():
        line = _RANK.sub("", full)
        indent = len(line) - len(line.lstrip())
        if line.lstrip().startswith('File "'):
            frame_indent = indent
        elif line.strip() and (frame_indent is None or indent <= frame_indent):
            if frame_indent is not None and not _WRAPPER.search(line):
                raised.append(full.strip())
            lines.append(full.strip())
            frame_indent = None
    return lines, raised


def _most_telling(lines: list[str], raised: list[str]) -> str:
    candidates = (
        [line for line in lines if _CODE.search(line)],
        [line for line in lines if "error message=" in line],
        raised,
        [line for line in lines if _EXCEPTION.match(line) and not _WRAPPER.search(line)],
        [line for line in lines if _ALARM.search(line)],
        lines,
    )
    return next((found[-1] for found in candidates if found), "No error text was recorded.")


def _failure(kind: Kind, line: str, pattern: re.Pattern[str]) -> Failure:
    _, marker, message = line.partition("error message=")
    if marker and message.strip('" ') and (pattern.search(message) or not pattern.search(line)):
        line = message.strip('" ')
    codes = [found[0] for found in _CODE.finditer(line)]
    code = next((code for code in codes if pattern.search(code)), next(iter(codes), None))
    if (sign := pattern.search(line)) and sign.end() > LINE_CHARS - 100:
        line = "…" + line[max(sign.start() - 100, 0) :]
    return Failure(kind, shorten(line, LINE_CHARS), code)
