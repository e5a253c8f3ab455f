"""Getting the data, and keeping it."""

from service.loading.store import State, Store

__all__ = ["State", "Store"]
