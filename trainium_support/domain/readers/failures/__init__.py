"""Why a run failed, from its log or its recorded error."""

from trainium_support.domain.readers.failures.cause import classify, failure_in, failure_of
from trainium_support.domain.readers.failures.failure import LINE_CHARS, Failure
from trainium_support.domain.readers.failures.kinds import KINDS, Kind

__all__ = ["KINDS", "LINE_CHARS", "Failure", "Kind", "classify", "failure_in", "failure_of"]
