"""“Which versions are mine?”: the tested stack nearest to a listing of someone's packages."""

import re
from collections import Counter
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from pydantic import Field

from trainium_support.domain.dataset import Catalog
from trainium_support.domain.dataset.sdk import release_numbered
from trainium_support.domain.dataset.stacks import (
    DEFAULT_LIBRARY,
    DEFAULT_TARGET,
    Stack,
    StackId,
    library_name,
    version_key,
    without_build,
)
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.package_list import COMPILER, DRIVER, PYTHON, versions_in
from trainium_support.domain.text import decode
from trainium_support.domain.values import Value
from trainium_support.domain.words import join_words

_BACKEND = "torch-neuronx"
_FIRST_NATIVE = (2, 13)
_NATIVE = f"{_BACKEND} {_FIRST_NATIVE[0]}.{_FIRST_NATIVE[1]} or later"
_XLA_PACKAGES = ("torch-xla", "libneuronxla")
_COLUMNS = {
    "transformers": "transformers",
    "accelerate": "accelerate",
    _BACKEND: "torch_neuronx",
    "torch": "torch",
    "nki": "nki",
    PYTHON: "python",
    DRIVER: "neuron_driver",
}
_SDK = re.compile(r"\b(?:sdk|neuron)(?: version| release)?[ :]{0,3}v?(\d{1,3}\.\d{1,3})(?:\.\d{1,2})?+(?!\.?\d)", re.I)
_INSTANCE = re.compile(r"\b((?:trn|inf)\d)[a-z]{0,3}\.\d{0,2}xlarge\b", re.IGNORECASE)
# Of 2.14.3.1.16493+0992ca3, the fifth number only counts the builds of the source that the hash names.
_COUNTER = re.compile(r"^(\d+(?:\.\d+){3})\.\d+(?=\+)")
_WHAT_TO_DO = "Give the output of `pip list` from the environment that runs your model."
_PLACES, _PLACE = 8, 10**12


@dataclass(frozen=True)
class Difference:
    package: str
    yours: str
    tested: str


class Match(Value):
    stack: StackId = Field(description="The nearest tested set of versions.")
    exact: bool = Field(description="You have that compiler and library version, and no other chip or backend.")
    differences: list[Difference] = Field(description="The listed packages of which another version was tested.")
    note: str


def match(content: bytes, catalog: Catalog) -> Match:
    """Raises BadInput if the listing gives neither a compiler nor a library that was tested."""
    text = decode(content, "package list")
    stacks = catalog.stacks.tested() or catalog.stacks.all
    libraries = sorted({_library(stack) for stack in stacks})
    found = versions_in(text, {COMPILER, *libraries, *_COLUMNS, *_XLA_PACKAGES})
    yours = {package: versions[-1] for package, versions in found.items()}
    release = next(filter(None, map(release_numbered, _SDK.findall(text))), None)
    mistaken = release_numbered(yours.get(COMPILER, ""))
    if mistaken:
        release = mistaken
        del yours[COMPILER], found[COMPILER]
    compiler = yours.get(COMPILER) or (release.compiler if release else None)
    if not compiler and not yours.keys() & set(libraries):
        raise BadInput(_nothing_to_match(text, list(yours), libraries))
    targets = {name.lower() for name in _INSTANCE.findall(text)}

    def has_versions(stack: Stack) -> bool:
        return _same(yours.get(COMPILER), stack.compiler) and _same(yours.get(_library(stack)), stack.library_version)

    def remoteness(stack: Stack) -> tuple[int, ...]:
        version = yours.get(_library(stack))
        return (
            version is None,
            stack.target not in targets,
            stack.library != DEFAULT_LIBRARY,
            not has_versions(stack),
            *_distance(compiler, stack.compiler),
            *_distance(version, stack.library_version),
            stack.target != DEFAULT_TARGET,
        )

    stack = min(stacks, key=remoteness)  # the first of equals is the newest
    differences = [
        Difference(package, yours[package], versions[0])
        for package, versions in _tested(catalog, stack).items()
        if package in yours and not any(_same(yours[package], version) for version in versions)
    ]
    label = catalog.stacks.label(stack) + (f" (Neuron SDK {stack.sdk})" if stack.sdk else "")
    xla = _sign_of_xla(yours)
    is_other_chip = bool(targets) and stack.target not in targets
    # A few lines picked from a listing may leave the backend out, but not while they give torch or a part of XLA.
    lacks_backend = _BACKEND not in yours and not yours.keys().isdisjoint(["torch", *_XLA_PACKAGES])
    is_exact = has_versions(stack) and not (xla or is_other_chip or lacks_backend)
    is_tested = is_exact and _BACKEND in yours
    sentences = [f"Your versions were tested: {label}." if is_tested else f"The nearest tested versions are {label}."]
    if xla:
        sentences.append(
            f"Their results say nothing about your setup: {xla} belongs to AWS's older PyTorch backend (XLA), and "
            f"the tests use its successor, TorchNeuron. To get that, install {_NATIVE} in a new environment."
        )
    elif _BACKEND not in yours:
        sentences.append(f"The results hold only with {_NATIVE}. Your list has no version of it, so check yours.")
    if mistaken:
        sentences.append(
            f"{mistaken.number} is the number of a Neuron SDK, not of a compiler, so that SDK's compiler was assumed."
        )
    if differences and not xla:
        other_versions = "other versions" if differences[1:] else "another version"
        packages = join_words([difference.package for difference in differences])
        sentences.append(f"Your results may differ, because you have {other_versions} of {packages}.")
    if missing := [package for package in (COMPILER, _library(stack)) if package not in yours]:
        sentences.append(f"Your list has no version of {' or '.join(missing)}.")
    if several := [name for name, versions in found.items() if not all(_same(yours[name], v) for v in versions)]:
        sentences.append(f"Your list has several versions of {join_words(several)}, and the last was used.")
    if is_other_chip:
        chips = join_words(sorted(targets))
        sentences.append(f"These results are for the {stack.target} chip, and say nothing about {chips}.")
    for library in sorted(yours.keys() & set(libraries) - {_library(stack)}):
        other = min((each for each in stacks if _library(each) == library), key=remoteness)
        sentences.append(f"For {library_name(library)} models, the nearest are {catalog.stacks.label(other)}.")
    return Match(stack=stack, exact=is_exact, differences=differences, note=" ".join(sentences))


def _sign_of_xla(yours: dict[str, str]) -> str | None:
    """Only the backend's own version tells, because vLLM Neuron installs torch-xla beside the native one."""
    if _BACKEND in yours and version_key(yours[_BACKEND])[1].release < _FIRST_NATIVE:
        return f"{_BACKEND} {yours[_BACKEND]}"
    return None


def _library(stack: Stack) -> str:
    return canonicalize_name(stack.library)


def _tested(catalog: Catalog, stack: Stack) -> dict[str, list[str]]:
    """Each package's versions in the stack's runs, commonest first."""

    def collect() -> dict[str, list[str]]:
        runs = [run for _, run in catalog.runs_on(stack)]
        tested = {COMPILER: [stack.compiler], _library(stack): [stack.library_version]}
        for package, column in _COLUMNS.items():
            if counts := Counter(filter(None, (run.text(column) for run in runs))):
                tested.setdefault(package, [version for version, _ in counts.most_common()])
        return tested

    return catalog.remember(("package versions", stack), collect)


def _same(yours: str | None, tested: str) -> bool:
    """A `+build` counts only where both have one, since listings and rows often leave it out."""
    if yours is None:
        return False
    if "+" not in yours or "+" not in tested:
        yours, tested = without_build(yours), without_build(tested)
    one, other = (version_key(_COUNTER.sub(r"\1", version)) for version in (yours, tested))
    return one[0] and one[:2] == other[:2]


def _distance(yours: str | None, tested: str) -> tuple[bool, int, bool]:
    """Reads a version as one number, so that 4.57 is nearer to 5.20 than to 5.24."""

    def number(version: str) -> int:
        parts = enumerate(version_key(version)[1].release[:_PLACES], 1)
        return sum(part * int(_PLACE ** (_PLACES - place)) for place, part in parts)

    unreadable = not version_key(tested)[0]
    if yours is None:
        return unreadable, 0, False
    return unreadable, abs(number(yours) - number(tested)), not _same(yours, tested)


def _nothing_to_match(text: str, found: list[str], libraries: list[str]) -> str:
    if not text.strip():
        return f"The package list is empty. {_WHAT_TO_DO}"
    if release := release_numbered(text):
        return (
            f"That is the number of a Neuron SDK, not a list of packages. Choose SDK {release.number} as the version, "
            "or give the output of `pip list`."
        )
    wanted = " or ".join([COMPILER, *map(library_name, libraries)])
    others = f", only of {join_words(found)}" if found else ""
    return f"The package list has no installed version of {wanted}{others}. {_WHAT_TO_DO}"
