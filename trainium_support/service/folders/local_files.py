"""The files of a model's folder: its JSON, its card, and its tokenizer's."""

import fnmatch
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub.repocard import REGEX_YAML_BLOCK, RepoCard
from pydantic import OnErrorOmit

from trainium_support.domain.errors import BadInput
from trainium_support.domain.lenient import Lenient

Json = dict[str, Any]

_LARGEST_TEXT = 100_000_000
_LARGEST_CARD = 200_000
_LFS_POINTER = b"version https://git-lfs"
_VOCABULARIES = ("vocab*.json", "vocab*.txt", "tekken.json", "*.model", "*.spm", "*.tiktoken")
_NEED_NO_FILE = ("ByT5Tokenizer", "CanineTokenizer", "DiaTokenizer", "PerceiverTokenizer")  # they read bytes
_LACKING = "The folder has no {}, which a run needs. Save one there with save_pretrained."


class Unreadable(BadInput):
    """A file is not what its name says."""


class Card(Lenient):
    license: str | None = None
    pipeline_tag: str | None = None
    base_model: str | list[OnErrorOmit[str]] = ""


def named(folder: Path, *patterns: str) -> list[str]:
    """The names that match, in the patterns' order. Unlike `glob`, it finds a link to a file that is gone."""
    names = sorted(os.listdir(folder))  # noqa: PTH208
    return [name for pattern in patterns for name in fnmatch.filter(names, pattern)]


def start_of(file: Path, count: int = _LARGEST_TEXT) -> bytes:
    try:
        if not file.is_file():
            gone = "a link to a file that is gone. A folder from the Hub's cache must be copied with `cp -rL`"
            raise Unreadable(f"{file.name} is {gone if file.is_symlink() else 'missing'}. Copy or download it again.")
        with file.open("rb") as stream:
            start = stream.read(count)
    except OSError as error:
        raise Unreadable(f"{file.name} cannot be read: {error.strerror}.") from None
    if start.startswith(_LFS_POINTER):
        raise Unreadable(f"{file.name} is a Git LFS pointer, not the file itself. Run `git lfs pull` in the folder.")
    return start


def json_in(file: Path) -> Json:
    content = start_of(file)
    if not content:
        raise Unreadable(f"{file.name} is empty. Copy or download it again.")
    try:
        found = json.loads(content)
    except json.JSONDecodeError as error:
        raise Unreadable(f"{file.name} is not valid JSON (line {error.lineno}). Fix it, or copy it again.") from None
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise Unreadable(f"{file.name} does not hold a JSON object. Fix it, or copy it again.")
    return found


def settings_in(file: Path) -> Json:
    """Empty if the file is absent or faulty."""
    with suppress(Unreadable):
        return json_in(file)
    return {}


def card_in(folder: Path) -> Card:
    """The README's front matter. A model works without it, so a faulty one counts as none."""
    with suppress(Exception):  # for a value that does not suit its tag, PyYAML lets any kind of error through
        text = start_of(folder / "README.md", _LARGEST_CARD).decode("utf-8-sig", "replace")
        if REGEX_YAML_BLOCK.match(text):  # RepoCard warns if there is none
            return Card.model_validate(vars(RepoCard(text).data))
    return Card()


def tokenizer_fault(folder: Path, *, is_needed: bool, generates: bool) -> str | None:
    """Only the files that Transformers would read count: with a tokenizer.json, it ignores other vocabularies."""
    used = named(folder, "tokenizer.json") or named(folder, *_VOCABULARIES)
    if used == ["vocab.json"] and (generates or named(folder, "merges.txt")):
        used.append("merges.txt")
    settings = settings_in(folder / "tokenizer_config.json")
    older = [] if "added_tokens_decoder" in settings else ["special_tokens_map.json", "added_tokens.json"]
    fault = first_fault(folder, *named(folder, "tokenizer_config.json", *older), *used)
    if fault or used or not is_needed or settings.get("tokenizer_class") in _NEED_NO_FILE:
        return fault
    return _LACKING.format("tokenizer")


def processor_fault(folder: Path) -> str | None:
    """For a model that takes pictures."""
    used = named(folder, "preprocessor_config.json", "processor_config.json")
    return first_fault(folder, *used) if used else _LACKING.format("image processor")


def first_fault(folder: Path, *names: str) -> str | None:
    """Of these files of settings or vocabulary."""
    for name in names:
        try:
            content = start_of(folder / name)
            if name.endswith(".json"):
                json_in(folder / name)
        except Unreadable as fault:
            return str(fault)
        is_sentencepiece = name.endswith((".model", ".spm")) and content.startswith(b"\n")
        if not content or (is_sentencepiece and not _is_whole_sentencepiece(content)):
            return f"{name} is {'cut short' if content else 'empty'}. Copy or download it again."
    return None


def _is_whole_sentencepiece(content: bytes) -> bool:
    """It is a row of fields, each a tag, a length and that many bytes. The pieces come first, and then the settings."""
    at = tag = 0
    while at < len(content):
        tag, length = content[at], 0
        for place, byte in enumerate(content[at + 1 : at + 6]):  # seven bits in each; the eighth says that more follow
            length |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
        else:
            return False
        at += 2 + place + length
    return at == len(content) and tag != content[0]
