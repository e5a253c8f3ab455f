"""The pip command that adds a run's packages to AWS's image. Only valid requirements reach it."""

import re
import shlex
from functools import lru_cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from trainium_support.domain.dataset import Run
from trainium_support.domain.dataset.kinds import IMAGE_AND_TEXT, Kind

# Holds torch, the Neuron packages and the NumPy that they were built for. Holding everything, as the recorded
# scripts do, fails on an image that has another version of accelerate, or of anything that Transformers needs.
_KEEP_NEURON = "-c <(pip list --format=freeze | grep -iE '^torch|neuron|^nki|^nrtpy|^numpy')"
_KEEP_EVERYTHING = "-c <(pip list --format=freeze)"
_PIP_LINE = re.compile(r"^[ \t]*#[ \t$]*(?:python3? -m )?pip3? install +(.+)$", re.MULTILINE)
_LONGEST_LINE = 2_000  # shlex takes quadratic time over one long word


def pip_command(packages: list[str] | None) -> str | None:
    if not packages:
        return None
    # The sync needs the `hf` command.
    return f"pip install {_KEEP_NEURON} {shlex.join(_with(packages, ['huggingface_hub']))}"


def rehearsal_command(packages: list[str] | None, kind: Kind) -> str:
    """For a machine with no Neuron packages, where pip is free to choose a torch and a torchvision that match."""
    named = packages or ["transformers", "accelerate", *kind.packages]
    pinned = [package for package in named if _name(package) != "torchvision"]
    return f"pip install {shlex.join(['torch', *pinned, *(['torchvision'] if kind is IMAGE_AND_TEXT else [])])}"


def recorded_packages(run: Run) -> list[str] | None:
    return packages_in_script(run.script or "") or _packages_in_columns(run)


def starter_packages(run: Run, kind: Kind, *, adapter: bool = False) -> list[str] | None:
    """The versions of `run`'s stack, without what only its own model needs."""
    # torchvision only if the sweep installed it so: pip's usual build cannot be imported beside a torch without CUDA.
    needed = {"transformers", "accelerate", *kind.packages} | ({"torchvision"} if kind is IMAGE_AND_TEXT else set())
    needed |= {"peft"} if adapter else set()
    recorded = [package for package in packages_in_script(run.script or "") or [] if _name(package) in needed]
    packages = _packages_in_columns(run)
    return _with(packages, [*recorded, *sorted(needed - {"torchvision"})]) if packages else None


def installs_torchvision(run: Run) -> bool:
    script = run.script or ""  # few scripts have the word, and parsing them all takes seconds
    return "torchvision" in script.lower() and "torchvision" in map(_name, packages_in_script(script) or [])


def packages_in_script(script: str) -> list[str] | None:
    lines = _PIP_LINE.findall(re.sub(r"\\\r?\n[ \t]*#", " ", script))
    line = next((line for line in lines if _KEEP_EVERYTHING in line), lines[0] if len(lines) == 1 else "")
    if len(line) > _LONGEST_LINE:
        return None
    try:
        packages = shlex.split(line.replace(_KEEP_EVERYTHING, " "), comments=True)
    except ValueError:
        return None
    # One odd word discredits the line: in `pip install x && rm y`, "rm" is a valid requirement too.
    return packages if all(map(_is_requirement, packages)) else None


def _packages_in_columns(run: Run) -> list[str] | None:
    library = f"{run.stack.library}=={run.stack.library_version}"
    others = [name for name in ("transformers", "accelerate") if name != run.stack.library and run.text(name)]
    pins = [f"{name}=={run.text(name)}" for name in others]
    return [library, *filter(_is_requirement, pins)] if _is_requirement(library) else None


def _with(packages: list[str], more: list[str]) -> list[str]:
    """Adds those that are not named yet."""
    for package in more:
        if _name(package) not in map(_name, packages):
            packages = [*packages, package]
    return packages


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


@lru_cache(maxsize=1024)  # the same few packages are in every script, and reading one is slow
def _is_requirement(text: str) -> bool:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return False
    is_file = requirement.name.endswith((".whl", ".zip", ".gz", ".tgz", ".tar"))
    return requirement.url is None and not is_file and text.isprintable()
