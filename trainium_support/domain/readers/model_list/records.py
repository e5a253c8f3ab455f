"""JSON, JSON Lines and YAML as tables: a mapping is a row, and its keys are the columns.

All three go through YAML's parser, which gives line numbers and keeps duplicate keys.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import (
    ADDRESS,
    BASE,
    MODEL,
    Document,
    Judge,
    Row,
    Table,
    names_models,
    refuse_many,
)
from trainium_support.domain.readers.model_list.workloads import part_named

Path = tuple[str, ...]
Cell = tuple[Path, str]
Pair = tuple[Any, str, Any]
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


def read(text: str, judge: Judge) -> Document | None:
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
        for count, event in enumerate(yaml.parse(source, loader)):  # first without recursion, which could overflow
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            refuse_many(count // 2, depth=depth)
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
    walker = _Walker(
        judge,
        any(names_models(text) or judge.has_model(text) or judge.is_model(text) for text in set(_written_out(roots))),
    )
    for root in roots:
        walker.walk(root.value[0] if is_json and len(root.value) == 1 else root, ())
    rests = ([line[len(kept) :], *_COMMENT.findall(kept)] for line, kept in zip(lines, code, strict=True))
    comments = [Row(at, {0: rest}) for at, found in enumerate(rests, 1) for rest in found if rest]
    return Document(list(walker.tables.values()), comments)


def _written_out(roots: list[Any]) -> Iterator[str]:
    """Every text, as often as aliases repeat it, up to the limits."""
    nodes, chars = [(root, 0) for root in roots], 0
    for node, depth in nodes:
        if node.id == "scalar":
            chars += len(node.value)
            yield node.value
        else:
            nodes += ((each, depth + 1) for each in (chain(*node.value) if node.id == "mapping" else node.value))
        refuse_many(len(nodes), chars, depth)


def _scalars(node: Any) -> list[str]:
    """Its text, or those of its items."""
    return [each.value for each in (node.value if node.id == "sequence" else [node]) if each.id == "scalar"]


def _is_flat(node: Any) -> bool:
    return node.id == "scalar" or (node.id == "sequence" and all(each.id == "scalar" for each in node.value))


def _pairs(mapping: Any) -> list[Pair]:
    """Each key, its text and its value."""
    return [(key, key.value if key.id == "scalar" else "", value) for key, value in mapping.value]


def _variable(node: Any) -> Pair | None:
    """`{name: PORT, value: 80}` is a key and its value, as Kubernetes writes them."""
    match _pairs(node) if node.id == "mapping" else None:
        case [(_, "name", key), (_, "value", value)] if key.id == "scalar":
            return key, key.value, value
    return None


class _Walker:
    """A column whose keys end in "model" is one where the shape of the file shows that models stand."""

    def __init__(self, judge: Judge, has_places: bool) -> None:
        """`has_places`: a key or a known model shows where the models are. If none does, any id shows it."""
        self.judge = judge
        self.is_model = judge.is_model if has_places else judge.lists_id
        self.tables: dict[object, Table] = {}
        self.columns: dict[Path, int] = {}

    def walk(self, node: Any, path: Path, *, is_item: bool = False) -> bool:
        """Whether there is an id anywhere in it."""
        if path and path[-1] in _COMMANDS and _is_flat(node):  # each flag is the key of the word after it
            words = [
                word for text in _scalars(node) for word in (text.replace("=", " ").split() if "--" in text else [text])
            ]
            flags = [
                word[:200] if word[:2] == "--" else f"word {len(self.columns) + at}"
                for at, word in enumerate(["", *words])
            ]
            return self._add(node, path, [((*path, flag), word) for flag, word in zip(flags, words, strict=False)])
        if node.id == "scalar":
            is_missing = node.tag.endswith(":null") and bool(path) and not MODEL.fullmatch(path[-1])
            cells = [(path or ("model",), node.value)] if is_item or node.value else []
            return self._add(node, path, cells, is_entry=not is_missing)
        if node.id == "sequence":
            return self._list(node, node.value, path)
        pairs = _pairs(node)
        if pairs and all(name.isdigit() for _, name, _ in pairs):  # as pandas numbers its rows
            return self._list(node, [value for _, _, value in pairs], path)
        return self._mapping(node, pairs, path, is_item)

    def _list(self, node: Any, items: list[Any], path: Path) -> bool:
        if items and all(item.id == "sequence" and _is_flat(item) for item in items):
            cells = [{at: word or "null" for at, word in enumerate(_scalars(item))} for item in items]
            rows = [Row(item.start_mark.line + 1, row) for item, row in zip(items, cells, strict=True) if row]
            if any(self.judge.mentions(row.text) for row in rows):  # a table, as a list of its rows
                self.tables[node] = Table(rows, is_settings=True)
                return True
        found = [self.walk(item, path, is_item=True) for item in items if not _variable(item)]
        if variables := list(filter(None, map(_variable, items))):
            found.append(self._mapping(node, variables, (*path, "value"), False))
        return any(found)

    def _mapping(self, node: Any, pairs: list[Pair], path: Path, is_item: bool, label: Sequence[Cell] = ()) -> bool:
        """`label` is the key that it stands under, as a part of its row."""
        self.tables.setdefault(path, Table([], is_settings=True))  # ahead of what is inside it
        is_models = bool(path) and names_models(path[-1])
        keyed = {value.id for _, name, value in pairs if self.is_model(name) or (is_models and "/" in name)}
        labelled = set() if is_item else self._labelled(pairs, is_models and path[-1].endswith("s"))
        cells, inside = list(label), []
        for key, whole_name, value in pairs:
            name, inner = whole_name[:200], _pairs(value) if value.id == "mapping" else [(key, "value", value)]
            if part_named(name) and _is_flat(value) and not any(map(self.judge.lists_id, _scalars(value))):
                cells.append(((*path, name), " or ".join(_scalars(value))))
                continue
            if value.id in keyed:  # beside a key that is a model, every key with a like value is one
                inside.append(self._mapping(key, inner, (*path, "key"), True, [((*path, "key", "model"), whole_name)]))
                continue
            if key.id != "scalar" or self.judge.mentions(whole_name):
                inside.append(self._add(key, (*path, "keys"), [((*path, name, "key"), " ".join(_scalars(key)))]))
            if value.id in labelled and value.id == "mapping":
                inside.append(self._mapping(key, inner, path, True, [((*path, "key"), name)]))
            elif name in _COMMANDS:
                inside.append(self.walk(value, (*path, name)))
            elif value.id in labelled and not value.tag.endswith((":int", ":float", ":bool")):
                inside.append(self.walk(value, (*path, name, "model"), is_item=True))
            elif value.id == "scalar":
                cells.append((_column(path, name), value.value))
            elif is_item and all(each.id == "scalar" and "/" not in word for _, word, each in inner):
                cells += [(_column((*path, name), word[:200]), each.value) for _, word, each in inner]
            else:
                inside.append(self.walk(value, (*path, name)))
        if is_item and is_models and not any(inside):
            cells.append(((*path, "model"), ""))  # so that it must have one
        is_entry = (is_item or any(MODEL.fullmatch(keys[-1]) for keys, _ in cells)) and not any(inside)
        return self._add(node, path, cells, is_entry=is_entry) or any(inside)

    def _labelled(self, pairs: list[Pair], is_catalogue: bool) -> set[str]:
        """The kinds of value that are models under a mere label, as in `chat: owner/name`."""
        holding = [(name, value.id) for _, name, value in pairs if any(map(self.is_model, _scalars(value)))]
        if any(names_models(name) or ADDRESS.fullmatch(name) or BASE.fullmatch(name) for name, _ in holding):
            return set()
        if is_catalogue and not any(name in ("name", "id") for _, name, _ in pairs):
            return {"scalar", "sequence", "mapping"}
        has_own = any(MODEL.fullmatch(name) and value.id == "scalar" for _, name, value in pairs)
        return {kind for name, kind in holding if not has_own and name not in _COMMANDS}

    def _add(self, node: Any, path: Path, cells: Sequence[Cell], *, is_entry: bool = False) -> bool:
        table = self.tables.setdefault(path, Table([], is_settings=True))
        texts: dict[int, list[str]] = {}
        for keys, text in cells:
            column = self.columns.setdefault(keys, len(self.columns))
            table.keys[column] = keys
            texts.setdefault(column, []).append(text.strip())  # a key may be there twice
        filled = {at: text for at, found in texts.items() if (text := "\n".join(found).strip())}
        if texts:
            table.rows.append(Row(node.start_mark.line + 1, filled or dict.fromkeys(texts, "null"), is_entry))
        return any(map(self.judge.mentions, filled.values()))


def _column(path: Path, key: str) -> Path:
    """The `name` or `id` of what stands under `models` is a model's."""
    if key in ("name", "id") and path and names_models(path[-1]):
        return *path, key, f"model {key}"
    return *path, key
