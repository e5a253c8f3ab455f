"""Does this Hugging Face model run on AWS Trainium, and how do I run it?"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trainium_support.data_loader import read_frame
    from trainium_support.domain.errors import NoResults

__all__ = ["NoResults", "read_frame"]

# The wheel has app, views, data_loader and filters in this folder. A checkout has them beside it, as a Space needs,
# and the .pyi files here show type checkers and editors the way.
if not Path(__file__).with_name("app.py").exists():
    __path__.append(str(Path(__file__).parents[1]))


def __getattr__(name: str) -> object:
    """Reading data needs Arrow, which `--help` should not wait for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.data_loader"), name)
