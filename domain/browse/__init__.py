"""The table: its rows, its columns, and the query that picks from them."""

from domain.browse.columns import COLUMNS
from domain.browse.query import Query
from domain.browse.rows import Row
from domain.browse.status import Status

__all__ = ["COLUMNS", "Query", "Row", "Status"]
