"""What shows only across models or stacks."""

from domain.reports.changes import compare

__all__ = ["compare"]
