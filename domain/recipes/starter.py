"""Our own script, for a model that has no recorded one. Its source is scripts/starter.py, which is never imported."""

import re
from functools import cache
from importlib.resources import files

from domain.estimates.releases import Sharding

LABEL = "This starter script has never been run on Trainium. It follows the published recipe, and was tested on a CPU."
REHEARSAL = (
    "A rehearsal proves that the model loads, splits across the ranks, takes its prompt and generates text. "
    "It cannot show that the model compiles, fits in a core's memory, or gives the right output on Trainium."
)

_SETTING = re.compile(r"^(MODEL|CORES|IMAGES|SHARDING) = \S+", re.MULTILINE)


def script_for(model: str, cores: int, *, images: bool, sharding: Sharding) -> str:
    """The text of run.py. `model` is a Hub id or an absolute folder path, and stays text whatever it holds."""
    values = {"MODEL": _literal(model), "CORES": cores, "IMAGES": images, "SHARDING": _literal(sharding)}
    return _SETTING.sub(lambda setting: f"{setting[1]} = {values[setting[1]]}", _source())


def _literal(text: str) -> str:
    """In double quotes where it can be, like the rest of the script."""
    return repr(text) if '"' in text else f'"{repr(text)[1:-1]}"'


@cache
def _source() -> str:
    return (
        (files("domain.recipes") / "scripts" / "starter.py").read_text("utf-8").replace("# mypy: ignore-errors\n", "")
    )
