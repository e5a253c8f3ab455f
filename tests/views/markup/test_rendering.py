import html
import re

from hypothesis import example, given
from hypothesis import strategies as st
from trainium_support.views.markup.highlight import highlight
from trainium_support.views.screens.table import table_parts

from tests.support.dataset import HOSTILE, MID, estimator, model, row
from trainium_support.domain.browse.query import Query
from trainium_support.filters import select
from trainium_support.service.loading.store import State


@given(st.text(st.characters(exclude_characters="\r\ufeff")))
@example(HOSTILE)
def test_colouring_keeps_the_text_and_adds_only_spans(script):
    bare = re.sub(r'<span class="\w+">|</span>', "", highlight(script))
    assert "<" not in bare and html.unescape(bare) == script


def world():
    rows = [row("a/one"), row("a/two", "FAIL"), row("a/three", "EXCLUDED"), row("a/one", "FAIL", MID)]
    return estimator(rows, [model(name) for name in ("a/one", "a/two", "a/three")])


USED = world()
CHOICES = {
    "view": ["selected", "all", "trending"],
    "task": ["", "text-generation"],
    "q": ["", "one", "t"],
    "result": ["", "PASS", "EXCLUDED"],
    "estimate": ["", "mixed"],
    "sort": ["", "cores", "-cores"],
    "compiler": ["", "2.28"],
}


@given(st.fixed_dictionaries({name: st.sampled_from(values) for name, values in CHOICES.items()}))
def test_kept_html_equals_fresh_html(params):
    kept, fresh = (table_parts(State("local", None), select(each, Query.parse(params))) for each in (USED, world()))
    assert kept == fresh
