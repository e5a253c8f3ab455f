"""The table: its rows, its columns, and the query that picks from them."""

from trainium_support.domain.browse.columns import COLUMNS
from trainium_support.domain.browse.query import Query
from trainium_support.domain.browse.rows import Row
from trainium_support.domain.browse.status import Status

__all__ = ["COLUMNS", "Query", "Row", "Status"]
