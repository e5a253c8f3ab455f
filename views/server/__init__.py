"""What every request goes through."""

from .middleware import Front

__all__ = ["Front"]
