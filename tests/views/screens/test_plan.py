"""The plan's HTML, where that needs no browser."""

from trainium_support.views.screens import controls, panel, plan

from tests.support.dataset import NEW, SORT_ERROR, estimator, model, row
from tests.views.screens.test_page import text
from trainium_support.domain.browse import Row
from trainium_support.domain.outcomes import decide
from trainium_support.domain.workload import Workload
from trainium_support.service.loading import State

STATE = State("local", None)


def answer(name, stack=NEW, context=1024, **fields):
    rows = [row("a/passed", stack=stack), row("a/failed", "FAIL", stack, error=SORT_ERROR), row("a/bare", stack=stack)]
    held = estimator(rows, [model("a/passed"), model("a/failed")])
    return decide(Row(held, held.known.model(name), stack, workload=Workload(context)), **fields)


def test_room_in_memory_never_comes_before_a_failure():
    passed, failed = (text(panel.panel(STATE, answer(name, context=2048))) for name in ("a/passed", "a/failed"))
    assert passed.index("With 2,048 tokens") < passed.index("Ran on 1 core")
    assert failed.index("Failed on 1 core") < failed.index("With 2,048 tokens")


def test_there_is_no_verdict_on_memory_and_nothing_to_copy_until_the_configuration_has_come():
    html = panel.panel(STATE, answer("a/passed", context=2048, pending=True))
    assert "Working out whether it fits" in html and "Copy run.py" not in html and "no steps" not in html


def test_an_unknown_size_or_chip_draws_no_bar():
    sizeless = plan.body(answer("a/bare"))
    assert sizeless.count("gauge blank") == 7 and "Its size is not known" in sizeless
    new_chip = plan.body(answer("a/passed", NEW._replace(target="trn9")))
    assert "% full" not in new_chip and "at least 16.0 GB" in new_chip and "Fits" not in new_chip


def test_each_bad_value_is_named():
    assert list(controls.workload_faults({"context": "-1", "batch": "many"})) == ["context", "batch"]
    assert controls.usable({"q": "a", "context": "32k", "batch": "0"}) == {"q": "a", "context": "", "batch": ""}
    assert controls.usable({"batch": "8"}) == {"batch": "8"}
