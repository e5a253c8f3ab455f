"""Package versions in what people paste: the output of pip, conda, apt, dpkg or rpm, often inside a bug report."""

import re
from collections.abc import Collection, Iterator

from packaging.utils import canonicalize_name

from trainium_support.domain.text import plain

COMPILER, DRIVER, PYTHON = "neuronx-cc", "aws-neuronx-dkms", "python"
_OTHER_NAMES = {"pytorch": "torch", "neuronx-compiler": COMPILER, "neuronxcc": COMPILER}

# Every repeat is possessive or bounded, so that reading takes linear time.
_VERSION = (
    r"v?(\d{1,9}(?:\.\d{1,12}){1,7}+(?:\.?(?:a|b|rc|dev|post)\d{1,14}){0,3}+(?:\+\w{1,40}+(?:\.\w{1,40}+){0,4}+)?+)"
)
_WHOLE = r"(?!\.?[\d*]|\.x\b)"  # `2.14.*` is a range, not what is installed
_GAP = r"[ \t`*|│\"']*+"
_BETWEEN = rf"""(?:
    -                                        # a wheel or an rpm
    | (?:/[\w,.-]{{1,80}}+                   # apt's origin
      | \[[\w,-]{{1,80}}+\]                  # extras
      | [.:](?:noarch|x86_64|aarch64|all|amd64|arm64))?+
      {_GAP} (?:version\b{_GAP})?+ (?:(?:={{1,3}}+|[:(]){_GAP})?+ (?<!\w)
)"""
_MARGIN = re.compile(r"\A[\s>|│*`•+-]*+")
_FIELD = re.compile(r"(name|package|version)\s*+[:=]\s*+\"?+([^\s\"]++)", re.IGNORECASE)
_JSON_OBJECT = re.compile(r"\{[^{}]*+\}")
_JSON_FIELD = re.compile(r'"(name|version)"\s*+:\s*+"([^"]*+)"')
_EDITABLE = re.compile(r"# Editable [^(]*+")
# Comments, removed packages, and lines about what is wanted or was there before.
_NOT_INSTALLED = re.compile(
    r"^(?:#|(?:rc|un)\s|collecting\b|downloading\b|using cached\b)"
    r"|\b(?:(?:pip3?|conda|mamba|apt|apt-get|yum|dnf) install|requires|uninstall\w*+|existing installation)\b",
    re.IGNORECASE,
)
_UPGRADABLE = re.compile(r"\[upgradable from: ([^\s\]]{1,80}+)\]")


def versions_in(text: str, packages: Collection[str]) -> dict[str, list[str]]:
    """The versions given for each of `packages` (named as pip does), in the order of the text."""
    spellings = {name: name for name in packages} | _OTHER_NAMES
    names = "|".join(r"[-_.\ ]".join(map(re.escape, name.split("-"))) for name in spellings)
    entry = re.compile(rf"(?<![\w.-])(?<!sentence\ )({names}){_BETWEEN}{_VERSION}{_WHOLE}", re.I | re.X | re.ASCII)
    listed: dict[str, list[str]] = {}
    mentioned: dict[str, list[str]] = {}
    for line in _lines(text):
        for found in entry.finditer(line):
            name = spellings.get(canonicalize_name(found[1].replace(" ", "-")), "")
            # Python's version is also in paths, classifiers and licences.
            if name in packages and (name != PYTHON or found.start() == 0):
                (mentioned if found.start() else listed).setdefault(name, []).append(found[2])
    return mentioned | listed  # a line of its own outranks a mention in a sentence


def _lines(text: str) -> Iterator[str]:
    """The lines without their margins. A record, from JSON, TOML or `pip show`, becomes the line `name version`."""
    text = _JSON_OBJECT.sub(_json_line, plain(text).replace("%2B", "+").replace("\xa0", " "))
    name = None
    for whole in text.splitlines():
        line = _EDITABLE.sub("", _MARGIN.sub("", whole, count=1), count=1)
        if field := _FIELD.match(line):
            is_version = field[1].lower() == "version"
            if is_version and name:
                yield f"{name} {field[2]}"
            name = None if is_version else field[2]
        elif old := _UPGRADABLE.search(line):
            yield f"{line.partition('/')[0]} {old[1]}"
        elif not _NOT_INSTALLED.search(line):
            yield line


def _json_line(record: re.Match[str]) -> str:
    fields = dict(_JSON_FIELD.findall(record[0]))
    return f"\n{fields['name']} {fields['version']}\n" if len(fields) == 2 else record[0]
