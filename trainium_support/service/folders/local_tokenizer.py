"""Whether a model's folder holds what turns a prompt into the model's input."""

from fnmatch import fnmatch
from pathlib import Path

from trainium_support.service.folders.local_files import Unreadable, json_in, start_of

_VOCABULARIES = ("vocab*.json", "vocab*.txt", "tekken.json", "*.model", "*.spm", "*.tiktoken")
_NEED_NO_FILE = ("ByT5Tokenizer", "CanineTokenizer", "DiaTokenizer", "PerceiverTokenizer")  # they read bytes
_LACKING = "The folder has no {}, which a run needs. Save one there with save_pretrained."


def tokenizer_faults(folder: Path, names: list[str], *, is_needed: bool, generates: bool) -> list[str]:
    """Only the files that Transformers would read count: with a tokenizer.json, it ignores other vocabularies."""
    used = [name for name in names if any(fnmatch(name, pattern) for pattern in _VOCABULARIES)]
    if "tokenizer.json" in names:
        used = ["tokenizer.json"]
    elif used == ["vocab.json"] and (generates or "merges.txt" in names):
        used.append("merges.txt")
    try:
        settings = json_in(folder / "tokenizer_config.json") if "tokenizer_config.json" in names else {}
        older = [] if "added_tokens_decoder" in settings else ["special_tokens_map.json", "added_tokens.json"]
        for name in (*used, *(name for name in older if name in names)):
            _read(folder / name)
    except Unreadable as fault:
        return [f"The tokenizer cannot be used: {fault}"]
    if is_needed and not used and settings.get("tokenizer_class") not in _NEED_NO_FILE:
        return [_LACKING.format("tokenizer")]
    return []


def processor_faults(folder: Path, names: list[str]) -> list[str]:
    """For a model that takes pictures."""
    used = [name for name in names if name in ("preprocessor_config.json", "processor_config.json")]
    try:
        for name in used:
            json_in(folder / name)
    except Unreadable as fault:
        return [f"The image processor cannot be used: {fault}"]
    return [] if used else [_LACKING.format("image processor")]


def _read(file: Path) -> None:
    if file.suffix == ".json":
        json_in(file)
        return
    content = start_of(file)
    is_sentencepiece = file.suffix in (".model", ".spm") and content.startswith(b"\n")
    if not content or (is_sentencepiece and not _is_whole_sentencepiece(content)):
        raise Unreadable(f"{file.name} is {'cut short' if content else 'empty'}. Copy or download it again.")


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
