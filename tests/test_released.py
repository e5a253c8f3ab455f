"""Everything that was released is still there: Python names, routes, fields, CSV columns, tools and flags."""

import inspect
import pkgutil

import pytest

from tests.support import interface
from tests.support.python_names import PINNED, members_of
from views.schemas import ModelDetail, ModelRow


def pinned(name):
    return (PINNED / name).read_text().splitlines()


def bind_old_calls(function, parameters):
    """Raises TypeError unless each argument still reaches its parameter: by place, by name, and with the fewest."""
    names = [parameter.strip("*=") for parameter in parameters]
    by_place = [parameter.rstrip("=") for parameter in parameters if not parameter.startswith("*")]
    required = [parameter.lstrip("*") for parameter in parameters if not parameter.endswith("=")]
    signature = inspect.signature(function)
    only_by_place = [name for name, p in signature.parameters.items() if p.kind is p.POSITIONAL_ONLY]
    for placed, given in ((by_place, names), (only_by_place, names), (only_by_place, required)):
        bound = signature.bind(*placed, **{name: name for name in given if name not in placed})
        if any(bound.arguments.get(name) != name for name in placed):
            raise TypeError("its parameters have moved")


def fault_of(line):
    path, *parameters = line.split()
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        owner, _, name = path.rpartition(".")
        kind = None if fault_of(owner) else pkgutil.resolve_name(owner)
        is_field = inspect.isclass(kind) and any(name in members_of(base) for base in kind.__mro__)
        return None if is_field and not parameters else f"gone: {path}"
    try:
        return bind_old_calls(found, parameters) if parameters else None
    except TypeError as error:
        return f"changed: {line} ({error})"


def test_released_python_names_import_and_take_the_same_calls():
    assert not list(filter(None, map(fault_of, pinned("python.txt"))))


@pytest.mark.parametrize(
    "changed",
    [lambda c, *, b=1: 0, lambda a: 0, lambda a, c, *, b=1: 0, lambda c=1, a=1, *, b=1: 0, lambda a, *, b: 0],
)
def test_the_rule_for_calls_tells_a_break_from_an_addition(changed):
    bind_old_calls(lambda a, c=1, *, b=1: 0, ["a", "*b="])
    with pytest.raises(TypeError):
        bind_old_calls(changed, ["a", "*b="])


def test_a_name_that_is_gone_is_noticed():
    for path in ("domain.nothing", "filters.nothing", "filters.Query.nothing", "views.schemas.ModelRow.nothing"):
        assert fault_of(path) == f"gone: {path}"


def test_rows_and_details_are_built_from_the_first_releases_fields():
    row = dict.fromkeys(("cores", "wall_s", "hbm_peak_gb", "exclusion", "rank", "downloads", "task"))
    row |= {"model_id": "sample/a", "result": "PASS", "estimate_verdict": None}
    assert ModelRow(**row).license is None
    detail = dict.fromkeys(("error", "failure", "estimate", "tested_at", "gated"))
    detail |= {"source": "sample", "stack": "s", "versions": {}, "recipe": {}, "history": [], "checks": [], "extra": {}}
    assert ModelDetail(**row, **detail).doubt is None


def test_released_routes_fields_columns_tools_and_flags_are_still_there(sample_server):
    now = {*interface.web_names(sample_server), *interface.command_names()}
    assert not set(pinned("web-and-command.txt")) - now
