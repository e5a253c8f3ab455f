"""Why a run failed, from its log or its recorded error."""

from domain.readers.failures.cause import classify, failure_in, failure_of
from domain.readers.failures.failure import LINE_CHARS, Failure
from domain.readers.failures.kinds import KINDS, Kind
from domain.text import plain

__all__ = ["KINDS", "LINE_CHARS", "Failure", "Kind", "classify", "failure_in", "failure_of", "plain"]
