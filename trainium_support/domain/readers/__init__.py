"""What users paste: logs, package lists and lists of models."""

from trainium_support.domain.readers.environment import Match
from trainium_support.domain.readers.failures import Failure, failure_in, failure_of
from trainium_support.domain.readers.model_list import ModelList

__all__ = ["Failure", "Match", "ModelList", "failure_in", "failure_of"]
