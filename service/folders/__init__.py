"""Models on this machine. For the commands only, never the server."""

from service.folders.local_model import read_folder

__all__ = ["read_folder"]
