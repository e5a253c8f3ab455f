"""Everything that was released is still there: Python names, routes, fields, CSV columns, tools and flags."""

import griffe

from tests.support import interface


def pinned(name):
    return (interface.PINNED / name).read_text().splitlines()


def takes_the_same_calls(old, new):
    bare = [name.rstrip("=") for name in new]
    positional = [name.rstrip("=") for name in old if not name.startswith("*")]
    by_keyword = {name.strip("*=") for name in old} <= {name.lstrip("*") for name in bare}
    required = [{name.lstrip("*") for name in names if not name.endswith("=")} for names in (old, new)]
    return bare[: len(positional)] == positional and by_keyword and required[1] <= required[0]


def test_released_python_names_take_the_same_calls():
    modules, broken = interface.modules(), []
    for line in pinned("python.txt"):
        path, *old = line.split()
        try:
            member = modules[path]
            if old and not takes_the_same_calls(old, interface.parameters_of(member)):
                broken.append(f"changed: {line}")
        except (KeyError, AttributeError, griffe.AliasResolutionError):
            broken.append(f"gone: {line}")
    assert not broken


def test_the_rule_for_calls_tells_a_break_from_an_addition():
    assert takes_the_same_calls(["a", "*b="], ["a", "c=", "*b="])
    for changed in (["b", "*b="], ["a"], ["a", "c", "*b="], ["c=", "a", "*b="], ["a", "*b"]):
        assert not takes_the_same_calls(["a", "*b="], changed)


def test_released_routes_fields_columns_tools_and_flags_are_still_there(sample_server):
    now = {*interface.web_names(sample_server), *interface.command_names()}
    assert not set(pinned("web-and-command.txt")) - now
