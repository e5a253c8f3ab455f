"""What shows only across models or stacks."""

from trainium_support.domain.reports.changes import compare

__all__ = ["compare"]
