"""Reading a list of models as people really save one. An id is checked or named as left out, never dropped.

A format (`plain`, `records`, `workbook`) turns a file into cells. `columns` finds where the models are, and `pick`
takes them and accounts for everything else.
"""

from domain import limits
from domain.errors import over_limit
from domain.model_list import plain, records, workbook
from domain.model_list.cells import Document, IsKnown, Judge
from domain.model_list.pick import pick
from domain.model_list.report import ModelList, Unread, distinct
from domain.text import decode

__all__ = ["IsKnown", "ModelList", "Unread", "distinct", "read_list", "refuse_large"]


def refuse_large(size: int) -> None:
    if size > limits.LIST_BYTES:
        raise over_limit("list", limits.LIST_BYTES)


def read_list(content: bytes, is_known: IsKnown) -> ModelList:
    """`is_known` tells a model that has a result or a ranking, such as gpt2, from any other word."""
    refuse_large(len(content))
    judge = Judge(is_known)
    return pick(_document(content, judge), judge)


def _document(content: bytes, judge: Judge) -> Document:
    if content.startswith(workbook.START):
        return workbook.read(content, judge)
    text = decode(content, "list")
    return records.read(text, judge) or plain.read(text, judge)
