"""JSON, JSON Lines and YAML as cells: a mapping is a row, and its keys are the columns.

All three go through YAML's parser as a stream of events. That gives line numbers, keeps duplicate keys, expands no
alias and needs no recursion.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from domain.errors import BadInput
from domain.model_list.cells import Document, Judge, Passage, Row, Table, passages
from domain.model_list.columns import Role, role_of

_DEEPEST = 50
_TOP = "models"
"""The column of the ids that stand under no key, or are keys themselves."""
_JSON = re.compile(r"""\{|\[\s*+["'{\[]|\[\s*+\]?$""")
_YAML = re.compile(r"""---|%YAML|(?:- ++)?["']?[\w -]{1,60}+["']?:(?:\s|$)""")
_NESTED_KEY = re.compile(r"\s[\s-]*+\w++:(?:\s|$)")
_NEXT_RECORD = re.compile(r"[}\]](?= *+\n\s*+[{\[])")
# YAML refuses or misreads these, and no id has them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\xa0\u2028\u2029\ufffe\uffff]|\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(/)|[nrt\\])")
_COMMENT = re.compile(r"(?:^|\s)#|^\s*+//")


def read(text: str, judge: Judge) -> Document | None:
    """None if the text is neither JSON nor YAML."""
    lines = passages(text)
    starts = [start for line in lines if (start := line.text.strip()) and not start.startswith(("#", "//", "```"))][:20]
    is_json = bool(starts and _JSON.match(starts[0]))
    is_yaml = any(map(_YAML.match, starts if starts and starts[0].startswith("- ") else starts[:1]))
    if not is_json and not is_yaml:
        return None
    import yaml

    source = "\n".join(map(_for_yaml, text.split("\n")))
    if is_json:
        source = "[" + _NEXT_RECORD.sub(r"\g<0>,", source.replace("\t", " ")) + "\n]"
    try:
        table = _table(yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), judge)
    except yaml.MarkedYAMLError as error:
        if not is_json and not any(_NESTED_KEY.match(line.text) for line in lines):
            return None  # a title with a colon, above an ordinary list
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, lines[-1].line)
        name = "JSON" if is_json else "YAML"
        raise BadInput(
            f"The list looks like {name}, but line {line} is broken or cut short: {error.problem}."
        ) from None
    if table is None:
        return None
    whole = [line._replace(text=_ESCAPE.sub(_unescaped, line.text)) for line in lines]
    comments = [Passage(at, line[found.start() :]) for at, line, _ in whole if (found := _COMMENT.search(line))]
    return Document([table], whole, comments)


def _for_yaml(line: str) -> str:
    """Without what a copy from a page or an editor adds: a code fence, a // comment, odd spaces."""
    return "" if line.lstrip().startswith(("//", "```")) else _UNPRINTABLE.sub(" ", line)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else escape[2] or " "


@dataclass
class _Open:
    """A mapping or a sequence that has not ended yet."""

    name: str
    is_mapping: bool
    key: str | None = None
    row: Row = field(default_factory=lambda: Row(0, {}))


def _table(events: Iterable[Any], judge: Judge) -> Table | None:
    """None for plain text that only happens to be valid YAML."""
    import yaml

    rows: list[Row] = []
    columns: dict[tuple[str, int], int] = {}
    anchors: dict[str, str] = {}
    stack = [_Open("", is_mapping=False)]

    def add(name: str, text: str, line: int) -> None:
        column, top = columns.setdefault((name, len(stack)), len(columns)), stack[-1]
        if not top.row.cells or column in top.row.cells:  # a list's next item, or a duplicate key, starts another row
            top.row = Row(line, {})
            rows.append(top.row)
        top.row.cells[column] = text

    for event in events:
        top, line = stack[-1], event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > _DEEPEST:
                raise BadInput(f"Line {line} is nested more than {_DEEPEST} deep. Save the models as a flat list.")
            stack.append(_Open(top.key or top.name, isinstance(event, yaml.MappingStartEvent)))
            top.key = None
        elif isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
            text = event.value.strip() if isinstance(event, yaml.ScalarEvent) else anchors.get(event.anchor or "", "")
            if isinstance(event, yaml.ScalarEvent):
                runs_on = not event.style and event.end_mark and event.end_mark.line >= line
                if runs_on and len(stack) <= 2 and "/" in text:
                    return None  # lines of a list, which YAML would run together
                if event.anchor and len(text) <= 300:
                    anchors[event.anchor] = text
            if top.is_mapping and top.key is None:
                top.key = text[:60]
                if any(judge.mentions(text).values()):
                    add(_TOP if judge.look(text) else "keys", text, line)
                continue
            if text:
                add(_column_name(top), text, line)
            top.key = None
    return Table(rows, keys={column: name for (name, _), column in columns.items()})


def _column_name(inside: _Open) -> str:
    """The `name` or `id` of an entry under `models` is a model's."""
    if inside.key and role_of(inside.key) == Role.NAME and role_of(inside.name) == Role.MODEL:
        return f"{inside.name}.{inside.key}"
    return (inside.name or _TOP) if inside.key is None else inside.key
