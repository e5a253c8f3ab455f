"""Model ids, in the forms that people paste."""

import re
import unicodedata
from typing import NewType
from urllib.parse import unquote

Key = NewType("Key", str)
"""An id in lower case: the Hub ignores case, so every index does too."""

_PART = r"\w(?:[\w.-]{0,94}\w)?"
_ID = re.compile(rf"(?:{_PART}/)?{_PART}", re.ASCII)
_HUB_URL = re.compile(r"(?:(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/|hf://)([^?#\s]*+)\S*+", re.IGNORECASE)
_CACHE_FOLDER = re.compile(r"(?:^|[/\\])models--([^/\\\s]+)")
_PAGES = {"tree", "blob", "resolve", "raw", "commit", "commits", "discussions", "settings"}
_NOT_MODELS = {"datasets", "spaces", "buckets", "collections", "docs", "blog", "papers"}
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‐‑‒–—―−﹘﹣", "-") | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
)


def key_of(model_id: str) -> Key:
    return Key(model_id.lower())


def is_valid(model_id: str) -> bool:
    """Whether the Hub could have this id. Only valid ids are ever put into a request."""
    return bool(_ID.fullmatch(model_id)) and "--" not in model_id and ".." not in model_id


def plain(text: str) -> str:
    """Undo typography: wide letters, long dashes, invisible characters."""
    if text.isascii():
        return text
    # In pieces, because normalising a long run of accents takes quadratic time.
    pieces = (unicodedata.normalize("NFKC", text[start : start + 300]) for start in range(0, len(text), 300))
    return "".join(piece.translate(_TYPOGRAPHY) for piece in pieces)


def unwrap(text: str) -> str:
    """Strip what surrounds a pasted id: quotes, a Hub URL, a cache path, typographic dashes."""
    text = plain(text).strip(" \t\r\n\"'`“”‘’«»<>")
    if url := _HUB_URL.fullmatch(text):
        parts = [part for part in unquote(url[1]).split("/") if part]
        if parts[:2] == ["api", "models"]:
            parts = parts[2:]
        elif parts[:1] == ["models"]:
            parts = parts[1:]
        if not parts or parts[0] in _NOT_MODELS:
            return text
        # Old ids have no owner: huggingface.co/gpt2/tree/main.
        ownerless = len(parts) > 2 and parts[1] in _PAGES and parts[2] not in _PAGES
        return "/".join(parts[: 1 if ownerless else 2]).removesuffix(".git")
    if folder := _CACHE_FOLDER.search(text):
        return folder[1].replace("--", "/")
    return text


def parse(text: str) -> str | None:
    """The model id in `text`, or None if it is not one."""
    model_id = unwrap(text).removesuffix("/")
    return model_id if is_valid(model_id) else None


def is_other_address(text: str) -> bool:
    """A URL that names no model, such as a dataset's. Its words would only find look-alikes."""
    bare = unwrap(text)
    return "://" in bare or bool(_HUB_URL.fullmatch(bare))


def pasted(text: str) -> str | None:
    """The id in a search that names one model outright: `owner/name`, a URL or a cache folder."""
    return parse(text) if "/" in text.strip().rstrip("/") or "models--" in text else None
