"""Finding a table's header, and the columns that hold its models, by their names and by what is in them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache

from domain import ids
from domain.errors import BadInput
from domain.model_list.cells import Judge, Look, Row, Table
from domain.model_list.report import SHOWN, place
from domain.words import listing, shorten


class Role(IntEnum):
    """What a column's name says that it holds, the likeliest to be the models first."""

    MODEL_ID = 0
    MODEL = 1
    REPO = 2
    NAME = 3
    UNKNOWN = 4
    OWNER = 5
    OTHER = 6
    BASE = 7


_HUB = "(hf|hub|huggingface|huggingfacehub)"
# The first that matches a name's letters decides.
_NAMES = {
    Role.BASE: r"(base|parent|teacher|tokenizer|original|finetunedfrom)(model|llm)?s?(id|name|nameorpath|path|url)?",
    Role.MODEL_ID: rf"({_HUB}(model)?|model|repo|repository)(id|repo)s?|model(nameor)?path",
    Role.MODEL: rf".*(model|llm|checkpoint)s?(id|name|nameorpath|path|url|link|repo)?s?|{_HUB}(name|path|url|link)?s?"
    "|primary|fallbacks?|backups?",
    Role.REPO: r"(repo|repository|repositorie)s?(name|url|link)?",
    Role.NAME: r"(id|name|url|link)s?",
    Role.OWNER: r"org|organi[sz]ation|owner|author|namespace|publisher|provider|vendor|creator",
    Role.OTHER: r".*(team|group|department|project|service|application|ticket|branch|image|dataset|region|license"
    r"|github|gitlab|code|folder|file)s?(name|repo|repository|url|path)?|app|git(repo)?|env|environment|refs"
    "|apiversion",
}
_ROLES = {role: re.compile(pattern) for role, pattern in _NAMES.items()}
_TOTAL = re.compile(r"(?i)(grand |sub-? ?)?totals?(:? [^/]*)?|sum|average|summe|gesamt|\(?\d+ (rows?|models?)\)?")
_PLACEHOLDER = re.compile(r"tb[acd]|to ?do|n/?a|none|null|unknown|pending|not (yet|decided)|[-–—?.…~*]*", re.IGNORECASE)
_CAPTION = re.compile(
    r"[^/\d]*:|(models (for|in|to|we)|(last )?updated|exported)\b.*|(note|source)s?: .*"
    r"|prod(uction)?|staging|dev(elopment)?|experiment(s|al)",
    re.IGNORECASE,
)
_TITLE_ROWS = 50


def role_of(name: str) -> Role:
    return _role_of(name) if len(name) <= 60 else Role.UNKNOWN


@lru_cache(1_000)
def _role_of(name: str) -> Role:
    letters = re.sub(r"[^a-z0-9/]", "", re.sub(r"\([^()/]*\)|[\s#_]\d$", "", name.lower()))
    # “Org/Model” is a name, but acme/llm and my-model are ids.
    letters = re.sub("^(org|owner|model)/(?=(model|checkpoint|name|id|url)$)", "model", letters)
    if "/" in letters or re.fullmatch(r"[a-z]+(-[a-z]+)*-(model|llm)", name):
        return Role.UNKNOWN
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(letters)), Role.UNKNOWN)


def has_known_name(row: Row) -> bool:
    return any(role_of(cell) < Role.UNKNOWN for cell in row.cells.values())


def is_model_header(cell: str) -> bool:
    """Beyond doubt, wherever it stands."""
    return bool(re.fullmatch(r"(?i)(hf.)?model(s|.?id|.?name)?", cell))


def is_total(cell: str) -> bool:
    return len(cell) <= 40 and bool(_TOTAL.fullmatch(cell.strip("*_: ")))


def is_placeholder(cell: str) -> bool:
    return len(cell) <= 40 and bool(_PLACEHOLDER.fullmatch(cell.strip("()<>[] ")))


def is_caption(cell: str) -> bool:
    """A heading among the rows, or a footnote under them."""
    return len(cell) <= SHOWN and bool(_CAPTION.fullmatch(cell.strip("*")))


def _is_filler(cell: str) -> bool:
    return is_total(cell) or is_placeholder(cell)


@dataclass
class Section:
    """The rows under one header."""

    table: Table
    titles: list[Row]
    header: Row
    rows: list[Row]

    @cached_property
    def roles(self) -> dict[int, Role]:
        return {column: role_of(name) for column, name in self.header.cells.items()}

    def role(self, column: int) -> Role:
        return self.roles.get(column, Role.UNKNOWN)

    def name(self, column: int) -> str:
        name = self.header.cells.get(column)
        return f"“{shorten(name, 40)}”" if name else str(column + 1)


def sections(table: Table, judge: Judge) -> Iterator[Section]:
    """A sheet may hold one table under another, each with its own header."""
    if table.keys is not None:
        yield Section(table, [], Row(0, table.keys), table.rows)
        return
    top = header_place(table.rows, judge)
    section = Section(table, [], Row(0, {}), [])
    if top is not None:
        section = Section(table, table.rows[:top], table.rows[top], [])
    for row in table.rows[0 if top is None else top + 1 :]:
        if row.cells == section.header.cells:
            continue
        if _is_later_header(row, judge):
            yield section
            section = Section(table, [], row, [])
        else:
            section.rows.append(row)
    yield section


def _is_later_header(row: Row, judge: Judge) -> bool:
    cells = row.cells.values()
    return len(cells) > 1 and any(map(is_model_header, cells)) and not any(map(judge.mentions, cells))


def header_place(rows: list[Row], judge: Judge) -> int | None:
    """The header is above the first model: the row that names its column, else the nearest that could be one."""
    rows = rows[: _TITLE_ROWS * 2]
    weights: Counter[int] = Counter()
    for row in rows:
        weights.update({column: look for column, cell in row.cells.items() if (look := judge.look(cell))})
    main = max(weights, key=weights.__getitem__, default=0)
    is_wide = any(len(row.cells) > 1 for row in rows)

    above: list[Row] = []
    for row in rows[:_TITLE_ROWS]:
        may_be_title = is_wide and len(row.cells) == 1  # as “Research/Platform” may
        cell = row.cells.get(main, "")
        if (judge.look(cell) or 0) > (Look.WORDS if may_be_title or role_of(cell) < Role.UNKNOWN else Look.EVERYDAY):
            break
        if any(judge.look(cell) == Look.MODEL for cell in row.cells.values()):
            break
        above.append(row)

    def fit(index: int) -> tuple[bool, bool, int]:
        cells = above[index].cells
        return len(cells) > 1, role_of(cells.get(main, "")) < Role.UNKNOWN, len(cells) if is_wide else index

    named = [index for index, row in enumerate(above) if has_known_name(row)]
    wide = [index for index, row in enumerate(above) if len(row.cells) > 1]
    best = max(named, key=fit, default=None)
    if wide and weights and (best is None or len(above[best].cells) == 1):
        name = above[wide[-1]].cells.get(main, "")
        if name and not re.search(r"[\d/#]", name) and not is_placeholder(name):
            return wide[-1]
    return best


def join_owners(section: Section, judge: Judge) -> None:
    """Where the owner and the name are in two cells, put the whole id in the name's."""
    roles = section.roles
    owners = next((column for column, role in roles.items() if role == Role.OWNER), None)
    names = min(roles, key=roles.__getitem__, default=None)
    # An “owner” is often a person. But if nothing else in the table is an id, it is the Hub's owner.
    is_split = names is not None and roles[names] < Role.UNKNOWN
    is_split = is_split and not any(
        "/" in cell and judge.look(cell) for row in section.rows for cell in row.cells.values()
    )
    for row in section.rows:
        for column, name in row.cells.items() if len(row.cells) > 1 else ():
            for beside in (owners, column - 1):
                owner = row.cells.get(beside, "") if beside is not None and beside != column else ""
                if not (0 < len(owner) < 100 and len(name) < 100 and ids.is_valid(joined := f"{owner}/{name}")):
                    continue
                is_meant = is_split and (beside, column) == (owners, names) and not judge.is_known(name)
                if judge.is_known(joined) or (is_meant and not any(map(_is_filler, (owner, name)))):
                    row.cells[column] = joined
                    break


def has_ids(section: Section, judge: Judge) -> bool:
    return any(judge.mentions(cell) for row in section.rows for cell in row.cells.values())


def model_columns(section: Section, judge: Judge, *, is_aside: bool) -> list[int]:
    """`is_aside` marks a table without ids in a file that has some, such as a sheet of people's names."""
    if section.table.is_list:
        return [0]
    if is_aside:
        return [column for column, name in section.header.cells.items() if _is_about_models(name)]
    looks: dict[int, list[Look | None]] = defaultdict(list)
    for row in section.rows:
        for column, cell in row.cells.items():
            if not _is_filler(cell):
                looks[column].append(judge.look(cell))
    with_ids = [column for column in sorted(looks) if any(looks[column]) and section.role(column) != Role.BASE]
    mostly = [column for column in with_ids if 2 * sum(map(bool, looks[column])) >= len(looks[column])]
    named = [column for column in with_ids if section.role(column) <= Role.MODEL]
    named = [column for column in mostly if section.role(column) <= Role.MODEL] or named
    with_models = [column for column in mostly or with_ids if Look.MODEL in looks[column]]

    if section.table.keys is not None and not named:  # a key such as “chat” or “prod” only says what a model is for
        with_models = sorted({*with_models, *(column for column in mostly if section.role(column) == Role.UNKNOWN)})
    if with_models or any(Look.MODEL in looks[column] for column in named):
        return named or with_models
    # What is in the columns does not tell, so their names must.
    headed = [column for column in section.header.cells if section.role(column) < Role.UNKNOWN]
    likely = [column for column in with_ids if section.role(column) <= Role.UNKNOWN]
    bases = [column for column in sorted(looks) if any(looks[column])]
    return _best_named(section, named + likely or headed or bases, judge)


def _is_about_models(name: str) -> bool:
    return role_of(name) <= Role.MODEL and len(name.split()) <= 3


def _best_named(section: Section, columns: list[int], judge: Judge) -> list[int]:
    ranks = {column: Role.MODEL if section.role(column) == Role.REPO else section.role(column) for column in columns}
    best = min(ranks.values(), default=None)
    tied = {column for column, rank in ranks.items() if rank == best}
    if section.table.keys is not None or not section.header.cells:
        return sorted(tied)
    for row in section.rows:
        if len({judge.ids_in(cell) for column, cell in row.cells.items() if column in tied and judge.look(cell)}) > 1:
            names = listing([section.name(column) for column in sorted(tied)[:5]])
            where = place(section.header.line, section.table.sheet)
            raise BadInput(f"{where}: the columns {names} could each hold the models. Name the right one model_id.")
    return sorted(tied)
