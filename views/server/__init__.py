"""What every request goes through."""

from views.server.middleware import Front

__all__ = ["Front"]
