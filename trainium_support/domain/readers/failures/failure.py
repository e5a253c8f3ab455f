"""One failure, and when two failures are the same."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from trainium_support.domain.readers.failures import log
from trainium_support.domain.readers.failures.kinds import KIND_OF_CODE, KINDS, Kind

LINE_CHARS = 500
_CODE_PAGE = "https://awsdocs-neuron.readthedocs-hosted.com/en/latest/compiler/error-codes/{}.html"
# These kinds hold many unrelated errors, so without a code two failures are alike only if their words agree.
_BROAD = (
    *("other", "compile_failed", "model_loading", "installation"),
    *("operator_unsupported", "runtime", "launch", "sharding"),
)
_STATUS = re.compile(r"\bNRT_[A-Z_]+|\bstatus=\d+")
# Python adds these when it prints a traceback, so a recorded message lacks them.
_SUGGESTION = re.compile(r"\. Did you (?:mean|forget to import)\b.*")
_CLASS = re.compile(r"^(?:[\w.]*(?:Error|Exception): )+")
# Fewer words than this, such as "is not supported", are shared by unrelated errors.
_TELLING_WORDS = 4
NO_ERROR = KINDS["other"]._replace(
    label="No error found",
    explanation="This app recognizes no error in this log, so its last line is shown. "
    "If errors are missing from it, add `2>&1` to your command.",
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
        if self.kind.name == "runtime" and (status := _STATUS.search(self.cause)):
            return self.kind.name, status[0]
        # A traceback gives the exception's module, and a one-line report does not.
        cause = re.sub(r"^(?:\w+\.)+(?=\w+:)", "", _SUGGESTION.sub("", self.cause))
        words = " ".join(word for word in cause.split() if "/" not in word) or cause
        # A pasted traceback does not say whether the model was still loading.
        name = "other" if self.kind.name == "model_loading" else self.kind.name
        return name, re.sub(r"0x[0-9a-f]+|[\d.]+", "", words)[: LINE_CHARS // 2]

    @cached_property
    def key(self) -> str:
        """The signature as a short word for a URL."""
        return hashlib.sha256(ascii(self.signature).encode()).hexdigest()[:12]

    @property
    def is_known(self) -> bool:
        """If not, others of its kind have nothing in common with it."""
        return self.kind.name not in ("other", "compile_failed")

    def resembles(self, recorded: "Failure") -> bool:
        """People often paste a message without its code or class, or inside a sentence of their own."""
        if self.signature == recorded.signature:
            return True
        if self.code and recorded.code:
            return False
        shorter, longer = sorted((self._words, recorded._words), key=len)
        return sum(word != "0" for word in shorter.split()) >= _TELLING_WORDS and shorter in longer

    def in_light_of(self, recorded: Sequence["Failure"]) -> "Failure":
        """A message that is not known by itself takes the kind of the code that it was recorded with."""
        if self.is_known or not recorded:
            return self
        if all(other.code and other.kind is recorded[0].kind for other in recorded):
            return replace(self, kind=recorded[0].kind)
        return replace(self, kind=KINDS["other"]) if self.kind is NO_ERROR else self

    @cached_property
    def _words(self) -> str:
        """The message alone, with a space around each word and 0 for each number."""
        message = _CLASS.sub("", _SUGGESTION.sub("", self.cause)).replace("COMPILATION FAILED", "")
        message = re.sub(r"\[(?:NCC_\w+|INTERNAL_ERROR)\]|\S*/\S*", " ", message)
        words = re.findall(r"\w+", re.sub(r"0x[0-9a-f]+|\b\d[\d.]*", "0 ", message.lower()))
        return f" {' '.join(words)} "
