"""What users paste: logs, package lists and lists of models."""

from domain.readers.failures import failure_in
from domain.readers.model_list import read_list

__all__ = ["failure_in", "read_list"]
