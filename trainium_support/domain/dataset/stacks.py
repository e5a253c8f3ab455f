"""Stacks: their order, the default, and choosing one from partial versions."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, NamedTuple

from packaging.version import InvalidVersion, Version
from pydantic import Field, PlainSerializer

from trainium_support.domain.dataset.sdk import RELEASES, Release, release_numbered, release_of
from trainium_support.domain.errors import BadInput
from trainium_support.domain.words import join_words

DEFAULT_TARGET = "trn2"
DEFAULT_LIBRARY = "transformers"
PARTS = ("target", "compiler", "library", "library_version")
_LIBRARY_NAMES = {"transformers": "Transformers", "diffusers": "Diffusers"}
_OLDER_CHIP = re.compile(r"(?:inf(?:erentia)?[12]|trn1n?|trainium1)\b")

VersionKey = tuple[bool, Version, str]


@lru_cache(maxsize=4096)
def version_key(text: str) -> VersionKey:
    """Sorts oldest first, with unparsable versions before all others."""
    try:
        return True, Version(text), text
    except (InvalidVersion, ValueError):  # ValueError: more digits than int() takes
        return False, Version("0"), text


def without_build(version: str) -> str:
    return version.partition("+")[0]


def library_name(library: str) -> str:
    return _LIBRARY_NAMES.get(library, library)


class Stack(NamedTuple):
    target: str
    compiler: str
    library: str
    library_version: str

    @property
    def id(self) -> str:
        return "/".join(self)

    @property
    def sdk(self) -> str | None:
        release = release_of(self.compiler)
        return release.number if release else None

    @property
    def upgrade_path(self) -> tuple[str, str]:
        """Its target and library. Stacks that share them are upgrades of each other."""
        return self.target, self.library

    @property
    def library_label(self) -> str:
        return f"{library_name(self.library)} {self.library_version}"


def with_builds(stacks: set[Stack]) -> dict[Stack, Stack]:
    """A compiler written without its `+build` is the same as the one written with it, if there is just one."""
    builds: dict[str, set[str]] = {}
    for stack in stacks:
        if "+" in stack.compiler:
            builds.setdefault(without_build(stack.compiler), set()).add(stack.compiler)
    only = {version: min(found) for version, found in builds.items() if len(found) == 1}
    return {stack: stack._replace(compiler=only.get(stack.compiler, stack.compiler)) for stack in stacks}


StackId = Annotated[
    Stack,
    PlainSerializer(lambda stack: stack.id, return_type=str),
    Field(description="A set of versions, written target/compiler/library/library_version."),
]


@dataclass(frozen=True)
class StackChoice:
    """What a user asked for. An empty part follows the default rule."""

    target: str = ""
    compiler: str = ""
    library: str = ""
    library_version: str = ""
    sdk: str = ""
    stack: str = ""
    """An id, or whatever else `Stacks.named` takes. The other parts must then agree with it."""


class Stacks:
    """The stacks of a dataset, newest first."""

    def __init__(self, ran_something: dict[Stack, bool], own: Iterable[Stack] = ()) -> None:
        """`own` are those of a team's own runs. One that the dataset lacks is used only where it is asked for."""
        self._ran = ran_something
        self.all = sorted({*ran_something, *own}, key=_newness, reverse=True)
        self._places = {stack: place for place, stack in enumerate(self.all)}
        self.default = self._preferred(self.all)
        self._compilers = _short_names({stack.compiler for stack in self.all})
        self._compiler_places = {compiler: place for place, compiler in enumerate(self._compilers)}
        self._several_targets = len({stack.target for stack in self.all}) > 1

    def _preferred(self, stacks: Sequence[Stack]) -> Stack:
        def merit(stack: Stack) -> tuple[bool, ...]:
            parsable = version_key(stack.compiler)[0] and version_key(stack.library_version)[0]
            usual = stack.library == DEFAULT_LIBRARY, stack.target == DEFAULT_TARGET
            return stack in self._ran, self._ran.get(stack, False), parsable, *usual

        return max(stacks, key=merit)  # the first of equals is the newest

    def choose(self, choice: StackChoice) -> Stack:
        """The stack asked for. Never another one: a value that does not exist is an error."""
        stacks = self.all
        chosen: list[str] = []
        if name := choice.stack.strip():
            stacks = [self.named(name, choice)]
            chosen.append(f"the versions {name}")
        if sdk := choice.sdk.strip():
            of_sdk = set(self._of_sdk(sdk, choice.compiler.strip()))
            if of_sdk.isdisjoint(stacks):
                raise _untested("SDK", sdk, (stack.sdk for stack in stacks if stack.sdk), chosen)
            stacks = [stack for stack in stacks if stack in of_sdk]
            chosen.append(f"SDK {sdk}")
        for part in ("target", "library", "compiler", "library_version"):
            if not (wanted := getattr(choice, part).strip()):
                continue
            name, known = part.replace("_", " "), [getattr(stack, part) for stack in stacks]
            if part in ("target", "library"):
                matching = {wanted.lower()} & set(known)
            else:
                matching = _matching_versions(wanted, known)
                known.sort(key=version_key, reverse=True)
            if not matching:
                if part == "compiler":
                    self._refuse_sdk_as_compiler(wanted)
                if part == "target":
                    refuse_older_chip(wanted)
                raise _untested(name, wanted, known, chosen)
            stacks = [stack for stack in stacks if getattr(stack, part) in matching]
            chosen.append(f"{name} {wanted}")
        return self._preferred(stacks)

    def _of_sdk(self, sdk: str, compiler: str) -> list[Stack]:
        release = release_numbered(sdk)
        if release is None:
            error = _untested("SDK", sdk, (stack.sdk for stack in self.all if stack.sdk))
            meant = next((other for other in RELEASES if _matching_versions(sdk, [other.compiler])), None)
            hint = f" {sdk} is a version of the compiler: {_pairing(meant)}." if meant else ""
            raise BadInput(f"{error}{hint}")
        stacks = [stack for stack in self.all if stack.sdk == release.number]
        if not stacks:
            tested = join_words(list(reversed(self._compilers.values())), "or")
            raise BadInput(f"{_pairing(release)}, for which there are no results. Use compiler {tested}.")
        if compiler and not _matching_versions(compiler, [stack.compiler for stack in stacks]):
            self._refuse_sdk_as_compiler(compiler)
            raise BadInput(f"{_pairing(release)}, not “{compiler}”. Give either the SDK or the compiler.")
        return stacks

    def _refuse_sdk_as_compiler(self, compiler: str) -> None:
        """Unless a compiler has that version too, as one day one will."""
        release = release_numbered(compiler)
        if release and not _matching_versions(compiler, self._compilers):
            raise BadInput(
                f"“{compiler}” is the number of a Neuron SDK, not of a compiler. {_pairing(release)}. "
                f"Ask for that compiler, or use sdk={release.number} (--sdk {release.number} on the command line)."
            )

    def by_id(self, text: str) -> Stack:
        for stack in self.all:
            if stack.id == text:
                return stack
        parts = text.split("/")
        try:
            if len(parts) == len(PARTS) and all(parts):
                return self.choose(StackChoice(*parts))
        except BadInput:
            refuse_older_chip(parts[PARTS.index("target")])
            self._refuse_sdk_as_compiler(parts[PARTS.index("compiler")])
        raise _untested("the versions", text, (stack.id for stack in self.all))

    def named(self, text: str, choice: StackChoice) -> Stack:
        """By its id, its compiler's version or its SDK's number. `choice` gives whatever that leaves open."""
        if not text:
            return self.choose(choice)
        is_compiler = _matching_versions(text, self._compilers)
        if release_numbered(text) and not is_compiler:
            return self.choose(replace(choice, compiler="", sdk=text, stack=""))
        if is_compiler or (text[0].isdigit() and "/" not in text):
            return self.choose(replace(choice, compiler=text, sdk="", stack=""))
        return self.by_id(text)

    def in_full(self, stack: Stack) -> Stack:
        """What versions typed by hand, such as `2.29` and `5.24`, mean. Whole ones that match nothing here stay.

        Raises BadInput where that is not clear.
        """
        if stack in self._places:
            return stack
        compilers = sorted(_matching_versions(stack.compiler, self._compilers))
        if not compilers and (release := release_numbered(stack.compiler)):
            raise BadInput(f"{stack.compiler} is the number of a Neuron SDK. {_pairing(release)}, so write that.")
        if not compilers and stack.compiler.count(".") < 2:
            raise BadInput(f"No published compiler is {stack.compiler}. Write its version in full, as `pip list` does.")
        known = {other.library_version for other in self.all if other.library == stack.library}
        versions = sorted(_matching_versions(stack.library_version, known))
        if stack.library_version.count(".") == 1 and _matching_versions(f"{stack.library_version}0", known):
            raise BadInput(f"A spreadsheet may have shortened {stack.library_version}0. Write the version in full.")
        meant = [
            stack._replace(compiler=compiler, library_version=version)
            for compiler in compilers or [stack.compiler]
            for version in versions or [stack.library_version]
        ]
        one, *others = [each for each in meant if each in self._places] or meant
        if others:
            raise BadInput(f"They could mean {one.id} or {others[0].id}. Write the versions in full.")
        return one

    def on_upgrade_path(self, stack: Stack) -> list[Stack]:
        return [other for other in self.all if other.upgrade_path == stack.upgrade_path]

    def newest_upgrade(self, stack: Stack) -> Stack:
        """What a link with this library and target, and no versions, opens."""
        return self._preferred(self.on_upgrade_path(stack))

    def before(self, stack: Stack) -> Stack | None:
        path = self.on_upgrade_path(stack)
        return next((other for other in path[path.index(stack) + 1 :] if other in self._ran), None)

    def nearest(self, stack: Stack, among: Sequence[Stack]) -> Stack:
        """Same library and target first, then the fewest versions away, then the newer."""
        compilers = self._compiler_places

        def distance(other: Stack) -> tuple[bool, bool, int, bool, int, int]:
            away = self._places[other] - self._places[stack]
            compilers_away = abs(compilers[other.compiler] - compilers[stack.compiler])
            other_version = other.library_version != stack.library_version
            elsewhere = other.library != stack.library, other.target != stack.target
            if other.library != stack.library:  # its versions have no distance from ours, so the newest wins
                return *elsewhere, 0, False, 0, away
            return *elsewhere, compilers_away, other_version, abs(away), away

        return min(among, key=distance)

    def options(self, current: Stack, part: str) -> dict[str, Stack]:
        """A picker's values, each with the existing stack that it leads to."""
        depth = PARTS.index(part)
        reachable: dict[str, list[Stack]] = {}
        for stack in self.all:
            if stack[:depth] == current[:depth]:
                reachable.setdefault(stack[depth], []).append(stack)
        values = sorted(reachable)
        if part in ("compiler", "library_version"):
            values.sort(key=version_key, reverse=True)
        options = {}
        for value in values:
            stacks = reachable[value]
            for later in range(depth + 1, len(PARTS)):
                stacks = [stack for stack in stacks if stack[later] == current[later]] or stacks
            options[value] = self._preferred(stacks)
        return options

    def compiler_name(self, compiler: str) -> str:
        """The shortest form that no other loaded compiler shares, such as `2.29`."""
        return self._compilers[compiler]

    def compiler_label(self, compiler: str) -> str:
        """For a picker, such as `2.29 · SDK 2.34`."""
        release = release_of(compiler)
        return self.compiler_name(compiler) + (f" · SDK {release.number}" if release else "")

    def is_own(self, stack: Stack) -> bool:
        """Whether only the team has run it."""
        return stack not in self._ran

    def tested(self) -> list[Stack]:
        """Those on which the dataset ran some model, newest first."""
        return [stack for stack in self.all if self._ran.get(stack)]

    def brief(self, stack: Stack, beside: Stack) -> str:
        """For tight places; the target is named only where it differs from that of `beside`."""
        target = "" if stack.target == beside.target else f" · {stack.target}"
        own = " (own runs)" if self.is_own(stack) else ""
        return f"{self.compiler_name(stack.compiler)} · {stack.library_label}{target}{own}"

    def label(self, stack: Stack) -> str:
        target = f" on {stack.target}" if self._several_targets or stack.target != DEFAULT_TARGET else ""
        return f"neuronx-cc {self.compiler_name(stack.compiler)} and {stack.library_label}{target}"


def refuse_older_chip(name: str) -> None:
    """`name` is a target or an instance type."""
    if older := _OLDER_CHIP.match(name.lower()):
        raise BadInput(
            f"There are no results for {older[0].capitalize()}. These results are for TorchNeuron, AWS's PyTorch "
            "backend, which runs only on Trn2 and Trn3, so they say nothing about older chips."
        )


def _untested(name: str, wanted: str, known: Iterable[str], chosen: Sequence[str] = ()) -> BadInput:
    """The version may well exist, so it is not called unknown."""
    beside = f" with {join_words(chosen)}" if chosen else ""
    choices = join_words(list(dict.fromkeys(known)), "or")
    advice = f"Use {choices}." if choices else "Choose by compiler instead."
    return BadInput(f"There are no results for {name} “{wanted}”{beside}. {advice}")


def _pairing(release: Release) -> str:
    return f"SDK {release.number} comes with neuronx-cc {release.compiler}"


def _newness(stack: Stack) -> tuple[VersionKey, bool, VersionKey, bool, Stack]:
    usual_library, usual_target = stack.library == DEFAULT_LIBRARY, stack.target == DEFAULT_TARGET
    return version_key(stack.compiler), usual_library, version_key(stack.library_version), usual_target, stack


def _matching_versions(wanted: str, known: Collection[str]) -> set[str]:
    # A `+` that was not escaped in a URL arrives as a space.
    spelled = wanted.replace(" ", "+")
    exact = {wanted, spelled} & set(known)
    return exact or {version for version in known if version.startswith((f"{spelled}.", f"{spelled}+"))}


def _short_names(compilers: set[str]) -> dict[str, str]:
    def forms(compiler: str) -> list[str]:
        return [".".join(without_build(compiler).split(".")[:2]), without_build(compiler)]

    users = Counter(form for compiler in compilers for form in set(forms(compiler)))
    return {
        compiler: next((form for form in forms(compiler) if form and users[form] == 1), compiler)
        for compiler in sorted(compilers, key=version_key)
    }
