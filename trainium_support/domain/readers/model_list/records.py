"""JSON, JSON Lines and YAML as cells: a mapping is a row, and its keys are the columns.

All three go through YAML's parser, which gives line numbers and keeps duplicate keys.
"""

import re
from typing import Any

from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import MODEL, NULL, Document, Judge, Row, Table, names_models

_DEEPEST = 50
_TOP = ("models",)
"""The column of the ids that stand under no key, or are keys themselves."""
_JSON = re.compile(r"""\{|\[\s*+["'{\[]|\[\s*+\]?$""")
_YAML = re.compile(r"""---|%YAML|(?:- ++)?["']?[\w -]{1,60}+["']?:(?:\s|$)|["']?[\w./-]{1,200}+["']?:$""")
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
    loader, depth, is_keyed = getattr(yaml, "CSafeLoader", yaml.SafeLoader), 0, False
    try:
        event: Any
        for event in yaml.parse(source, loader):  # first without recursion, which a deep file would overflow
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise BadInput(f"The list is nested more than {_DEEPEST} deep. Save the models as a flat list.")
            if isinstance(event, yaml.ScalarEvent):
                is_keyed = is_keyed or names_models(event.value)
                if not event.style and depth <= 1 and "/" in event.value and _runs_on(event):
                    return None  # lines of a list, which YAML would run together
        walker = _Walker(judge, is_keyed)
        for root in yaml.compose_all(source, loader):
            walker.walk(root, ())
    except yaml.MarkedYAMLError as error:
        if not is_json and not any(map(_NESTED_KEY.match, lines)):
            return None  # a title with a colon, above an ordinary list
        at = min(error.problem_mark.line + 1 if error.problem_mark else 1, text.rstrip().count("\n") + 1)
        name = "JSON" if is_json else "YAML"
        raise BadInput(f"The list looks like {name}, but line {at} is broken or cut short: {error.problem}.") from None
    rests = ([line[len(kept) :], *_COMMENT.findall(kept)] for line, kept in zip(lines, code, strict=True))
    comments = [Row(at, {0: rest}) for at, found in enumerate(rests, 1) for rest in found if rest]
    keys = {column: path for path, column in walker.columns.items()}
    return Document([Table(sorted(walker.rows, key=lambda row: row.line), keys=keys)], comments)


def _runs_on(event: Any) -> bool:
    return bool(event.end_mark.line > event.start_mark.line)


class _Walker:
    def __init__(self, judge: Judge, is_keyed: bool) -> None:
        """`is_keyed`: some key says where the models are. If none does, keys such as “chat” are only labels."""
        self.judge, self.is_keyed = judge, is_keyed
        self.rows: list[Row] = []
        self.columns: dict[tuple[str, ...], int] = {}
        self.seen: dict[Any, bool] = {}

    def walk(self, node: Any, path: tuple[str, ...], *, is_item: bool = False, is_entry: bool = False) -> bool:
        """Whether there is an id anywhere in it."""
        if node.id == "scalar":
            is_id = not self.is_keyed and bool(self.judge.listed(node.value))
            is_entry = is_id or not path or bool(MODEL.fullmatch(path[-1]))
            return self._add(node, [(path or _TOP, node.value)], is_entry=is_entry and bool(path or node.value))
        if node not in self.seen:  # an alias is read once
            self.seen[node] = False
            if node.id == "mapping":
                self.seen[node] = self._mapping(node, path, is_item=is_item, is_entry=is_entry)
            elif is_item and all(item.id == "scalar" for item in node.value):  # a row, as a list of its cells
                self.seen[node] = self._add(
                    node, [(path or _TOP, item.value) for item in node.value], is_entry=is_entry
                )
            else:
                keys = [key for item in node.value if item.id == "mapping" for key, _ in item.value]
                is_list = not path or any(map(names_models, [path[-1], *(k.value for k in keys if k.id == "scalar")]))
                is_item = bool(path) or len(node.value) > 1  # a whole JSON file was wrapped in a list of one
                found = [self.walk(item, path, is_item=is_item, is_entry=is_list and is_item) for item in node.value]
                self.seen[node] = any(found)
        return self.seen[node]

    def _mapping(self, node: Any, path: tuple[str, ...], *, is_item: bool, is_entry: bool) -> bool:
        judge, cells, inside = self.judge, [], []
        is_model = bool(path) and names_models(path[-1])
        for key, value in node.value:
            name = key.value[:200] if key.id == "scalar" else ""
            if key.id != "scalar" or judge.mentions(key.value):
                inside.append(
                    self.walk(key, _TOP if judge.listed(name) and (is_model or not path) else (*path, "keys"))
                )
            # As pandas numbers its rows, or as `models` gives each of its entries a label.
            is_label = is_model and path[-1].endswith("s") and (value.id == "mapping" or value.tag.endswith(":null"))
            if name.isdigit() or is_label:
                inside.append(self.walk(value, path, is_item=True, is_entry=is_model or not path))
            elif value.id != "scalar":
                inside.append(self.walk(value, (*path, name)))
            else:  # the `name` or `id` of an entry under `models` is a model's
                cells.append(((*path, name, "model") if is_model and name in ("name", "id") else (*path, name), value))
        is_keyed = any(names_models(keys[-1]) or keys[-1] in ("name", "id") for keys, _ in cells)
        if not is_item and not is_keyed and any(judge.has_model(value.value) for _, value in cells):
            for keys, value in cells:  # as in `chat: owner/name`, where each key is an entry
                self._add(value, [(keys, value.value)], is_entry=bool(judge.listed(value.value)))
            return True
        is_entry = (is_entry or any(MODEL.fullmatch(keys[-1]) for keys, _ in cells)) and not any(inside)
        return self._add(node, [(keys, value.value) for keys, value in cells], is_entry=is_entry) or any(inside)

    def _add(self, node: Any, cells: list[tuple[tuple[str, ...], str]], *, is_entry: bool) -> bool:
        row = Row(node.start_mark.line + 1, {}, is_entry)
        if is_entry and not cells:
            cells = [((*_TOP, ""), "")]
        for keys, text in cells:
            column = self.columns.setdefault(keys, len(self.columns))
            text = text.strip() or NULL
            row.cells[column] = f"{row.cells[column]}\n{text}" if column in row.cells else text  # a duplicate key
        if row.cells:
            self.rows.append(row)
        return any(map(self.judge.mentions, row.cells.values()))
