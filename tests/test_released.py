"""Everything that was released is still there: Python names, routes, fields, CSV columns, tools and flags."""

import subprocess
import sys

import pytest

from tests.support import interface
from tests.support.old_calls import bind_old_calls, fault_of, faults, pinned
from tests.support.server import ROOT
from views.json_api.schemas import ModelDetail, ModelRow


def test_released_python_names_import_and_take_the_same_calls():
    assert not faults()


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


@pytest.mark.parametrize(
    "program",
    [
        "from service.lookup import Answer, is_stopgap; from service import lookup; assert lookup.Answer is Answer",
        "import views.kept; views.kept.Kept",
        "from filters import Listing, Row; Row.as_dict",
        "from domain.words import *; assert listing(['a', 'b']) == 'a and b'",
        "import domain.rows as old, domain.browse.rows as new; assert old is new",
        "from domain.stacks import Stack; assert Stack(*'abcd').line == ('a', 'c')",
    ],
)
def test_an_old_name_works_as_a_programs_first_import(program):
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
