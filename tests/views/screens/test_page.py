"""What the page says, where that needs no browser."""

import html
import json
import re
from urllib.parse import parse_qsl

import pytest
from starlette.responses import HTMLResponse
from starlette.testclient import TestClient
from trainium_support.views.gradio_app.document import FirstPaint
from trainium_support.views.screens import panel, tabs

from tests.support.dataset import HOSTILE
from trainium_support.domain.browse.query import FILTERS
from trainium_support.domain.dataset.stacks import StackChoice
from trainium_support.domain.outcomes import Question
from trainium_support.service.answers import export
from trainium_support.service.answers.lookup import Lookup
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings


def text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def models_in(markup):
    return re.findall(r'<tr data-model="([^"]*)"', markup)


def meta(page, name):
    (content,) = re.findall(rf'<meta (?:name|property)="{name}" content="([^"]*)"', page)
    return html.unescape(content)


@pytest.fixture(scope="module")
def sample():
    return Store(Settings(sample=True))


def parts(store, **params):
    return tabs.page(store.state, params)["parts"]


def panel_of(store, model_id, **choice):
    return panel.panel(
        store.state, Lookup(store).answer(store.state, Question(model_id, StackChoice(**choice)), wait=0)
    )


def test_the_first_html_has_the_rows_and_starts_gradio(sample_server):
    page = sample_server.http.get("/?q=qwen3&view=trending").text
    listed = sample_server.http.get("/api/v1/models?q=qwen3&view=trending").json()["rows"]
    assert models_in(page) == [row["model_id"] for row in listed] != []
    assert "<title>Does it run on Trainium?</title>" in page and "<gradio-app" in page


def test_a_models_link_has_its_answer_and_previews_well(sample_server):
    page = sample_server.http.get("/?model=sample/Qwen3-8B").text
    title = "Does sample/Qwen3-8B run on Trainium?"
    assert f"<title>{title}</title>" in page and meta(page, "og:title") == title
    assert meta(page, "description").startswith("Invented sample. Ran on 1 core (a trn2.3xlarge has 4).")
    assert "✓ Ran on 1 core" in page and 'data-copy="run.py"' in page
    estimate = sample_server.http.get("/?model=sample/support-bot-8b").text
    assert "Estimate, not a test result" in meta(estimate, "og:description")


def test_hostile_text_stays_text_in_the_first_html(store):
    first = TestClient(FirstPaint(HTMLResponse(""), Lookup(store)))
    page = first.get("/", params={"model": HOSTILE, "q": HOSTILE}).text
    assert meta(page, "og:title") == f"Does {HOSTILE} run on Trainium?" and "<img src=x" not in page
    for name in ("q", "model", "compiler", "tab", "license", "__theme"):
        page = first.get("/", params={name: f'"></script></title>{HOSTILE}'}).text
        assert "<img src=x" not in page
        assert json.loads(re.search(r'id="first">(.*?)</script>', page)[1])["page"]["show"]


def test_the_mcp_address_without_its_slash_answers_without_a_redirect(sample_server):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {"Accept": "application/json, text/event-stream", "X-Forwarded-Proto": "https"}
    reply = sample_server.http.post("/gradio_api/mcp", json=request, headers=headers)
    assert reply.status_code == 200 and '"tools"' in reply.text


def test_a_whole_id_never_opens_another_owners_model(sample):
    reply = tabs.page(sample.state, {"q": "Qwen/Qwen3-8B"})
    assert reply["best"] == {"model": "Qwen/Qwen3-8B", "sure": True}


def test_the_date_is_the_chosen_stacks(sample):
    dates = [text(parts(sample, **choice)["date"]) for choice in ({}, {"compiler": "2.28"})]
    assert dates == ["Invented results of 15 Dec 2026", "Invented results of 3 Nov 2026"]


def test_a_page_of_no_rows_counts_none(sample):
    shown = parts(sample, limit="0")
    assert ">35 models, none of them on this page<" in shown["pager"] and not shown["rows"]


@pytest.mark.parametrize("sort", ["wall_s", "-wall_s"])
def test_a_sort_by_figures_that_some_rows_hide_says_so(sample, sort):
    plain, by_header = (parts(sample, sort=keys) for keys in (sort, f"status,{sort}"))
    assert "sorted too" in plain["notice"] and not by_header["notice"]
    assert plain["head"] == by_header["head"] and "aria-sort" in plain["head"]


def buttons_in(markup):
    """Each button's words, with the parameters that it changes."""
    found = re.findall(r'data-set="\?([^"]*)">([^<]*)</button>', markup)
    return {label: dict(parse_qsl(html.unescape(href), keep_blank_values=True)) for href, label in found}


@pytest.mark.parametrize(
    ("asked", "place"),
    [
        ({"q": "support-bot"}, "in All"),
        ({"q": "support-bot", "chat": "true"}, "in Trending"),
        ({"status": "likely", "max_parameters": "14.99b"}, "in Downloads"),
        ({"q": "paint"}, "tested with Diffusers on trn3"),
        ({"q": "qwen3", "task": "text-to-image"}, "in Selected, for all tasks"),
        ({"q": "paint", "view": "trending", "sort": "rank"}, "in All"),
    ],
)
def test_an_empty_table_leads_to_the_matches_and_keeps_the_search_and_filters(sample, asked, place):
    shown = parts(sample, **asked)
    ways = {label: change for label, change in buttons_in(shown["pager"]).items() if label.startswith("Show")}
    assert not shown["rows"] and place in [label.split(" ", 2)[2] for label in ways]
    assert not re.search("Nothing|No model|not in the test results", shown["pager"])
    for label, change in ways.items():
        assert not change.keys() & {"q", *FILTERS}
        assert len(models_in(parts(sample, **asked | change)["rows"])) == int(label.split()[1]) > 0


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"q": "support-bot", "license": "none"}, "The filters hide the 3 models that your search found."),
        ({"license": "none"}, "No model is known to fit all of these filters."),
    ],
)
def test_filters_that_match_nowhere_can_be_cleared(sample, asked, said):
    pager = parts(sample, **asked)["pager"]
    assert said in pager and buttons_in(pager) == {"Clear the filters": dict.fromkeys(FILTERS, "")}


def test_an_export_of_the_sample_is_labelled_as_invented(sample, tmp_path):
    (tmp_path / "x.parquet").write_bytes(export.to_parquet(sample.state))
    exported = Store(Settings(data=str(tmp_path / "x.parquet")))
    assert "every model and result here is invented" in parts(exported)["banner"]
    assert "Invented sample" in panel_of(exported, "sample/Qwen3-8B")


def test_a_doubtful_pass_is_marked_in_its_row_its_history_and_the_comparison(sample):
    assert "! Pass in doubt Its output differed" in text(parts(sample, q="finch-medium")["rows"])
    assert "5.24.0 ! Pass in doubt" in text(panel_of(sample, "sample/finch-medium", compiler="2.28"))
    doubted = parts(sample, tab="compare")["compare"].partition('id="doubted"')[2].partition("</table>")[0]
    assert models_in(doubted) == ["sample/finch-medium"] and "✓ Pass → ! Pass in doubt" in text(doubted)


def test_the_overview_says_why_estimates_cannot_be_measured(hub):
    hub.fail((500, b""), "/api/models")
    store = Store(Settings())
    store.refresh()
    store.stop()
    assert re.search("cannot be measured yet.*HTTP 500", text(parts(store, tab="estimates")["estimates"]))


def test_versions_with_none_before_them_have_nothing_chosen_to_compare_from(sample):
    reply = tabs.page(sample.state, {"tab": "compare", "library": "diffusers"})
    chosen = re.findall(r'<option value="([^"]*)"[^>]* selected', reply["parts"]["compare_pickers"])
    assert reply["show"] == "compare" and chosen[0] == "" and "/diffusers/" in chosen[1]
    assert models_in(reply["parts"]["compare"]) == []
