"""Models on this machine. For the commands only, never the server."""

from trainium_support.service.folders.local_model import LocalModel, read_folder
from trainium_support.service.folders.own_models import OwnLookup

__all__ = ["LocalModel", "OwnLookup", "read_folder"]
