"""Reading a list of models as people really save one.

A format (`plain`, `records`, `workbook`) turns a file into cells, and `pick` applies one rule to them.
"""

from trainium_support.domain.readers.model_list.cells import IsKnown
from trainium_support.domain.readers.model_list.pick import read_list
from trainium_support.domain.readers.model_list.report import Asked, ModelList, Unread

__all__ = ["Asked", "IsKnown", "ModelList", "Unread", "read_list"]
