"""The table: its rows, its columns, and the query that picks from them."""

from domain.browse.query import Query
from domain.browse.rows import Row

__all__ = ["Query", "Row"]
