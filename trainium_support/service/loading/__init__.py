"""Getting the data, and keeping it."""

from trainium_support.service.loading.store import State, Store

__all__ = ["State", "Store"]
