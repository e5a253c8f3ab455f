"""Reading a list of models as people really save one.

A format (`plain`, `records`, `workbook`) turns a file into cells, and `pick` applies one rule to them.
"""

from collections.abc import Sequence

from domain import limits
from domain.errors import over_limit
from domain.readers.model_list import plain, records, workbook
from domain.readers.model_list.cells import IsKnown, Judge
from domain.readers.model_list.pick import pick
from domain.readers.model_list.report import ModelList, Unread, distinct
from domain.text import decode

__all__ = ["IsKnown", "ModelList", "Unread", "distinct", "read_list", "refuse_large"]


def refuse_large(size: int) -> None:
    if size > limits.LIST_BYTES:
        raise over_limit("list", limits.LIST_BYTES)


def read_list(
    content: bytes, is_known: IsKnown, *, is_name: IsKnown = lambda _: False, columns: Sequence[str] = ()
) -> ModelList:
    """`is_known` tells a model that has a result or a ranking from any other word, and `is_name` such a model's name
    without its owner. With `columns`, only those columns or keys are read.
    """
    refuse_large(len(content))
    judge = Judge(is_known, is_name, columns)
    if content.startswith(workbook.START):
        return pick(workbook.read(content, judge), judge)
    text = decode(content, "list")
    return pick(records.read(text, judge) or plain.read(text, judge), judge)
