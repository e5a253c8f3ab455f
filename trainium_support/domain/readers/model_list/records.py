"""JSON, JSON Lines and YAML as tables: a mapping is a row, and its keys are the columns.

All three go through YAML's parser, which gives line numbers and keeps duplicate keys.
"""

import re
from collections.abc import Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import (
    ADDRESS,
    BASE,
    MODEL,
    Cell,
    Judge,
    Keys,
    Row,
    Table,
    names_models,
    refuse_many,
)
from trainium_support.domain.readers.model_list.workloads import part_named

_COMMANDS = ("args", "command", "cmd", "entrypoint")
_JSON = re.compile(r"""\{|\[\s*+["'{\[]|\[\s*+\]?$""")
_YAML = re.compile(r"""---|%YAML|(?:- ++\{?)?["']?[\w -]{1,60}+["']?:(?:\s|$)|["']?[\w./-]{1,200}+["']?:$""")
_NESTED_KEY = re.compile(r"\s[\s-]*+\w++:(?:\s|$)")
_NEXT_RECORD = re.compile(r"[}\]](?= *+\n\s*+[{\[])")
# YAML refuses or misreads these, and no id has them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\xa0\u2028\u2029\ufffe\uffff]|\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_CODE = re.compile(r'```\w*+|((?:"(?:[^"\\]|\\.)*+"?|[^"/]|(?<=[^\s,\[{])/|/(?!/))*+)')
"""A line up to its // comment, or a code fence."""
_COMMENT = re.compile(r"(?:^|\s)#.*")


def read(text: str, judge: Judge) -> list[Table] | None:
    """None if the text is neither JSON nor YAML."""
    lines = text.split("\n")
    starts = [start for line in lines if (start := line.strip()) and not start.startswith(("#", "//", "```"))][:20]
    is_json = bool(starts and _JSON.match(starts[0]))
    if not is_json and not any(map(_YAML.match, starts if starts and starts[0].startswith("- ") else starts[:1])):
        return None
    import yaml

    code = [(found and found[1]) or "" for found in map(_CODE.match, lines)]
    source = _UNPRINTABLE.sub(" ", "\n".join(code))
    if is_json:
        source = "[" + _NEXT_RECORD.sub(r"\g<0>,", source.replace("\t", " ")) + "\n]"
    loader, name = getattr(yaml, "CSafeLoader", yaml.SafeLoader), "JSON" if is_json else "YAML"
    try:
        depth = 0
        event: Any
        for at, event in enumerate(yaml.parse(source, loader)):  # first without recursion, which could overflow
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            refuse_many(at // 2, depth=depth)
            is_bare = isinstance(event, yaml.ScalarEvent) and not event.style and depth <= 1
            if is_bare and "/" in event.value and event.end_mark.line > event.start_mark.line:
                return None  # lines of a list, which YAML would run together
        roots: list[Any] = list(yaml.compose_all(source, loader))
    except yaml.MarkedYAMLError as error:
        if not is_json and not any(map(_NESTED_KEY.match, lines)):
            return None  # a title with a colon, above an ordinary list
        at = min(error.problem_mark.line + 1 if error.problem_mark else 1, text.rstrip().count("\n") + 1)
        raise BadInput(f"The list looks like {name}, but line {at} is broken or cut short: {error.problem}.") from None
    except (yaml.YAMLError, UnicodeError):
        raise BadInput(f"The list looks like {name}, but a tag or an escape in it is not text. Remove that.") from None
    if is_json and len(roots[0].value) == 1:
        roots = roots[0].value
    walker = _Walker(judge, source)
    for value in [walker.value_of(root, root) for root in roots if root.value]:
        walker.walk(value, ())
    rests = ([line[len(kept) :], *_COMMENT.findall(kept)] for line, kept in zip(lines, code, strict=True))
    comments = [(at, rest) for at, found in enumerate(rests, 1) for rest in found]
    return [*walker.tables.values(), Table(comments=comments)]


class _Value(NamedTuple):
    line: int
    key: str
    """Empty for an item of a list."""
    kind: str
    """“scalar”, “sequence” or “mapping”."""
    tag: str
    text: str
    parts: list["_Value"]

    @property
    def is_flat(self) -> bool:
        return self.kind != "mapping" and all(part.kind == "scalar" and not part.key for part in self.parts)

    @property
    def is_record(self) -> bool:
        """A group of plain settings, which can be a part of the row around it."""
        is_plain = all(part.kind == "scalar" and part.key and "/" not in part.key for part in self.parts)
        return is_plain and self.kind == "mapping" and self.key not in _COMMANDS

    @property
    def texts(self) -> list[str]:
        """Its text, or those of its items."""
        return [part.text for part in self.parts if self.kind == "sequence" and not part.key] or [self.text]


class _Walker:
    """A column whose keys end in "model" is one where the shape of the file shows that models stand."""

    def __init__(self, judge: Judge, source: str) -> None:
        self.judge, self.source = judge, source
        self.tables: dict[object, Table] = {}
        self.has_places = False
        """A key or a known model shows where the models are. If none does, any id shows it."""
        self.words = count()

    def value_of(self, start: Any, node: Any, depth: int = 0) -> _Value:
        """Writes out the aliases, up to the limits. `start` is the node's key, or else the node itself."""
        key = "" if start is node else start.value or "null"
        if not isinstance(key, str):
            key = self.source[start.start_mark.index : start.end_mark.index]
        text, parts = node.value.strip() if node.id == "scalar" else "", []
        self.judge.spend(key + text, depth)
        for cell in Cell(self.judge, key), Cell(self.judge, text):
            self.has_places = self.has_places or names_models(cell.text) or cell.has_model or cell.is_model
        if node.id != "scalar":
            pairs = node.value if node.id == "mapping" else zip(node.value, node.value, strict=True)
            parts = [self.value_of(name, part, depth + 1) for name, part in pairs]
        if not key and [part.key for part in parts] == ["name", "value"] and parts[0].text and depth:
            return parts[1]._replace(key=parts[0].text)  # a key and its value, as Kubernetes writes them
        if all(part.key.isdigit() for part in parts):  # as pandas numbers its rows
            parts = [part._replace(key="") for part in parts]
        value = _Value(start.start_mark.line + 1, key, node.id, node.tag.rpartition(":")[2], text, parts)
        if key not in _COMMANDS or not value.is_flat:
            return value
        words = [word for text in value.texts for word in (text.replace("=", " ").split() if "--" in text else [text])]
        parts = [  # each flag is the key of the word after it
            _Value(value.line, flag if flag[:2] == "--" else f"word {next(self.words)}", "scalar", "word", word, [])
            for flag, word in pairwise(["", *words])
        ]
        return value._replace(kind="mapping", parts=parts)

    def walk(self, value: _Value, path: Keys, *, is_item: bool = False, label: Sequence[Cell] = ()) -> bool:
        """Whether there is an id anywhere in it. `label` is the key that it stands under, as a part of its row."""
        judge, parts = self.judge, value.parts
        if all(not part.key and part.parts and part.is_flat for part in parts):  # a table, as a list of its rows
            rows = [
                Row(part.line, [Cell(judge, text or "null", at=at) for at, text in enumerate(part.texts)])
                for part in parts
            ]
            if any(judge.mentions(row.text) for row in rows):
                self.tables[object()] = Table(rows, is_settings=True)
                return True
        # Its own key counts as a column, so that whatever is listed under `models` must have one.
        table = self.tables.setdefault((path, is_item), Table(header=[Cell(judge, "", path)], is_settings=True))
        is_models = names_models(table.header[0].name)
        keyed = {part.kind for part in parts if self._is_model(part.key) or (is_models and "/" in part.key)}
        labelled = set() if is_item else self._labelled(parts, is_models and path[-1].endswith("s"))
        cells, inside = list(label), False
        if value.kind == "scalar":
            cells.append(Cell(judge, value.text, path or ("model",)))
        for part in parts:
            key, keys = part.key, (*path, part.key[:200])
            if part.kind not in keyed and judge.mentions(key):
                cells.append(Cell(judge, key, (*keys, "key")))
            if not key:
                inside |= self.walk(part, path, is_item=True)
            elif part_named(keys[-1]) and part.is_flat and not any(Cell(judge, text).lists_id for text in part.texts):
                cells.append(Cell(judge, " or ".join(part.texts), keys))
            elif part.kind in keyed:  # beside a key that is a model, every key with a like value is one
                about = part.parts if part.kind == "mapping" else [part._replace(key="value")]
                entry, model = part._replace(kind="mapping", parts=about), Cell(judge, key, (*path, "key", "model"))
                inside |= self.walk(entry, (*path, "key"), is_item=True, label=[model])
            elif part.kind in labelled and part.kind == "mapping":
                inside |= self.walk(part, path, is_item=True, label=[Cell(judge, key, (*path, "key"))])
            elif part.kind in labelled and part.tag not in ("int", "float", "bool", "word"):
                inside |= self.walk(part, (*keys, "model"))
            elif part.kind == "scalar":
                cells.append(self._cell(part, path))
            elif is_item and part.is_record:
                cells += (self._cell(each, keys) for each in part.parts)
            else:
                inside |= self.walk(part, keys)
        if cells or is_item:
            is_entry = (is_item and value.tag != "null") or any(MODEL.fullmatch(cell.name) for cell in cells)
            table.header += cells
            table.rows.append(Row(value.line, [cell for cell in cells if cell.text], is_entry and not inside))
        return inside or any(cell.mentions for cell in cells)

    def _is_model(self, text: str) -> bool:
        cell = Cell(self.judge, text)
        return cell.is_model if self.has_places else cell.lists_id

    def _labelled(self, parts: list[_Value], is_catalogue: bool) -> set[str]:
        """The kinds of value that are models under a mere label, as in `chat: owner/name`."""
        holding = [part for part in parts if any(map(self._is_model, part.texts))]
        if any(names_models(part.key) or ADDRESS.fullmatch(part.key) or BASE.fullmatch(part.key) for part in holding):
            return set()
        if is_catalogue and not any(part.key in ("name", "id") for part in parts):
            return {"scalar", "sequence", "mapping"}
        has_own = any(MODEL.fullmatch(part.key) and part.kind == "scalar" for part in parts)
        return {part.kind for part in holding if not has_own}

    def _cell(self, value: _Value, path: Keys) -> Cell:
        """The `name` or `id` of what stands under `models` is a model's."""
        keys = (*path, value.key[:200])
        if value.key in ("name", "id") and path and names_models(path[-1]):
            keys += (f"model {value.key}",)
        return Cell(self.judge, value.text, keys)
