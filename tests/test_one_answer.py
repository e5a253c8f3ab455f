"""One question has one answer, on the page and in the API, the CSV, the MCP tools and the command."""

import csv
import html
import io
import json
import random
import re
from collections import Counter
from itertools import groupby, product
from urllib.parse import parse_qsl

import pytest

from tests.support import dataset, planned
from tests.support.dataset import MID, NEW, model, parquet, row
from tests.support.fake_hub import FakeHub
from tests.support.server import Server, environment, until
from tests.views.gradio_app.test_server import over_mcp
from trainium_support.commands import main as cli
from trainium_support.domain.browse.status import status_named

PAINT = NEW._replace(library="diffusers", library_version="0.41.0")
MODELS = [
    *(each for each in dataset.MODELS if not re.fullmatch(r"filler/Filler-\d\d", each["id"])),
    model("acme/Unsure-1B", downloads=9500, billions=1),
    model("acme/Quick-Fail", "fox", 1, downloads=8500),
    model("acme/Whale-400B", billions=400, downloads=1400),
    model("acme/Left-Out-30B", "moth", 30, downloads=1300),
    model("acme/Spare-8B", downloads=1200, base="finetune:acme/Lynx-8B"),
    model("acme/Fox-R1", "fox", 2, downloads=1100),
    model("acme/Fox-R1-Mini", "fox", 1, downloads=1050),
    model("acme/Paint-XL", None, 3, downloads=950, pipeline_tag="text-to-image", library_name="diffusers"),
    model("acme/Served-8B", downloads=940, config={"model_type": "llama", "architectures": ["LlamaForCausalLM"]}),
]
ROWS = [
    row("acme/Unsure-1B", cpu_match="N", wall_s=5),
    row("acme/Quick-Fail", "FAIL", cores=2, wall_s=1, error="KeyError: 'x'"),
    row("acme/Left-Out-30B", "EXCLUDED", exclusion="too large for 16 cores"),
    row("acme/Spare-8B", "EXCLUDED", exclusion="not prioritized"),
    row("acme/Fox-R1-Mini"),
    row("acme/Paint-XL", stack=PAINT),
]
SINGLES = [
    *("acme/Lynx-8B", "acme/Lynx-70B", "acme/Unsure-1B", "acme/Fox-2B", "acme/Slow-1B", "acme/Lynx-8B-AWQ"),
    *("acme/Whale-400B", "acme/Left-Out-30B", "acme/Narrow-34B", "acme/Spare-8B", "acme/Paint-XL", "acme/Served-8B"),
    *("community/old-timer", "someone/tune-of-tune", "someone/narrow"),
]


@pytest.fixture(scope="module")
def world():
    hub = FakeHub(dataset.files() | {"data/more.parquet": parquet(ROWS)}, MODELS)
    yield hub
    hub.close()


@pytest.fixture(scope="module")
def site(world, tmp_path_factory):
    with Server(environment(tmp_path_factory.mktemp("home"), world)) as server:
        yield server.settled()


@pytest.fixture
def command(use_hub, capsys):
    def run(hub, *arguments):
        use_hub(hub)
        cli.main(list(arguments))
        out, err = capsys.readouterr()
        assert out, err
        return json.loads(out)

    return run


def api(site, route, **params):
    reply = site.http.get(f"/api/v1/{route}", params=params)
    assert reply.is_success, reply.text
    return reply.json()


def tools(site, name, calls):
    return [json.loads(reply.content[0].text) for reply in over_mcp(site, [(name, call) for call in calls])[1]]


def page(site, **params):
    reply = site.http.get("/ui/page", params=params).json()
    assert reply["show"] != "message", reply["parts"]["message"]
    return reply["parts"]


def text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def shown(markup):
    """Each row's model, with the word on its chip."""
    found = re.findall(r'<tr data-model="([^"]*)".*?class="chip [^>]*>(?:<span.*?</span>)?. ([^<]*)', markup, re.DOTALL)
    return [(html.unescape(name), html.unescape(word)) for name, word in found]


def listed(rows):
    return [(each["model_id"], status_named(each["status"]).word) for each in rows]


def pressed(markup, label):
    """The parameters that a control sets."""
    (href,) = re.findall(rf'data-set="\?([^"]*)"[^>]*>{label}</button>', markup)
    return {name.removesuffix(".add"): value for name, value in parse_qsl(html.unescape(href))}


def agreed(site, **params):
    """The table's rows, once its count, its CSV link and the API are seen to give the same."""
    parts, answer = page(site, limit=1000, **params), api(site, "models", limit=1000, **params)
    rows = shown(parts["rows"])
    assert rows == listed(answer["rows"]), params
    if rows:
        assert f"of {answer['total']:,} model" in parts["pager"], params
        link = html.unescape(re.search(r'<a href="([^"]*)" data-key="csv"', parts["pager"])[1])
        sheet = list(csv.DictReader(io.StringIO(site.http.get(f"/{link}").text)))
        assert listed(sheet)[:1000] == rows and len(sheet) == answer["total"], params
    return rows


@pytest.mark.parametrize("view", ["selected", "trending", "downloads", "all"])
def test_the_table_its_count_its_csv_and_the_api_agree(site, view):
    sorts = ("", "cores", "-wall_s", "status,wall_s", "result", "-status", "-parameters", "model_id")
    searches = ("", "fox r1", "lynx 8b", "acme/Lynx-8B-AWQ", "lnyx", "paint")
    stacks = ({}, {"sdk": "2.33"}, {"library": "diffusers"})
    narrowed = [{"result": "PASS"}, {"result": "UNTESTED"}, {"estimate": "likely"}, {"status": "FAIL,EXCLUDED"}]
    narrowed += [{"instance": "trn2.3xlarge"}, {"max_parameters": "4b", "gated": "false"}, {"task": "text-generation"}]
    questions = [{"sort": sort, "q": q} for sort, q in product(sorts, searches)]
    questions += [stack | each | {"q": q} for stack, each, q in product(stacks, [{}, *narrowed], searches[:3])]
    questions = random.Random(view).sample(questions, 40)
    assert sum(bool(agreed(site, view=view, **question)) for question in questions) > len(questions) / 2


def test_the_search_tool_gives_the_same_rows(site):
    narrowed = ({}, {"status": "pass_in_doubt,likely"}, {"instance": "trn2.3xlarge"})
    asked = list(product(("selected", "trending"), ("", "fox r1"), (NEW, PAINT), narrowed))
    calls = [{"view": view, "query": q, "stack": stack.id, "limit": 50} | each for view, q, stack, each in asked]
    for (view, q, stack, each), answer in zip(asked, tools(site, "search_models", calls), strict=True):
        assert answer == api(site, "models", view=view, q=q, **stack._asdict(), **each)


def test_pages_add_up_to_the_whole(site):
    asked = {"view": "trending", "q": "8b lynx"}
    whole = agreed(site, **asked)
    assert whole[0] == ("acme/Lynx-8B", "Pass") and len(whole) > 1
    assert [shown(page(site, **asked, limit=1, offset=n)["rows"]) for n in range(len(whole))] == [[r] for r in whole]


def test_a_named_model_outside_the_view_is_shown_apart_from_it(site):
    assert agreed(site, q="fox r1") == [("acme/Fox-R1-Mini", "Pass")]
    assert [name for name, _ in shown(page(site, q="fox r1")["named"])] == ["acme/Fox-R1"]


def test_a_ranking_is_for_the_librarys_task(site):
    assert agreed(site, view="trending", library="diffusers") == [("acme/Paint-XL", "Pass")]
    assert api(site, "model", model="acme/Paint-XL", view="trending", library="diffusers")["rank"] == 1


def test_a_pass_with_another_library_is_not_out_of_scope(site):
    assert "? Unknown It passed with Diffusers 0.41.0" in text(page(site, q="paint xl")["named"])


def test_result_sorts_and_filters_by_the_word_on_screen(site):
    parts, everything = page(site, view="all"), agreed(site, view="all")
    in_order = [word for word, _ in groupby(w for _, w in agreed(site, view="all", **pressed(parts["head"], "Result")))]
    assert in_order[:5] == ["Pass", "Pass in doubt", "Fail", "TIMEOUT", "Likely"] and in_order[-1] == "Excluded"
    assert len(in_order) == len(set(in_order))
    for word in in_order:
        kept = agreed(site, view="all", **pressed(parts["filters"], word))
        assert kept == [each for each in everything if each[1] == word]


def test_the_summary_counts_the_rows_that_each_of_its_parts_shows(site):
    bar, counts = page(site, view="all")["summary"], Counter(word for _, word in agreed(site, view="all"))
    labels = re.findall(r">([^<>]*)</button>", bar)
    assert labels[:2] == [f"✓ {counts['Pass']} pass", "! 1 pass in doubt"]
    numbers = [int(label.split()[1]) for label in labels]
    assert [len(agreed(site, view="all", **pressed(bar, label))) for label in labels] == numbers
    assert sum(numbers) == counts.total()


def test_the_overview_counts_a_pass_in_doubt_apart(site):
    overview = text(page(site, tab="overview")["overview"])
    assert "54% 7 of 13, and 1 in doubt" in overview and "llama 2 of 3 pass, and 1 in doubt" in overview


def test_result_and_estimate_still_go_by_the_dataset_and_the_verdict(site):
    assert ("acme/Unsure-1B", "Pass in doubt") in agreed(site, result="PASS")
    assert ("acme/Spare-8B", "Likely") in agreed(site, view="all", result="EXCLUDED")
    assert ("acme/Lynx-8B-AWQ", "Excluded") in agreed(site, view="all", estimate="out_of_scope")
    assert agreed(site, sort="wall_s")[0] == ("acme/Quick-Fail", "Fail")


@pytest.mark.parametrize("label", ["Cores", "Test time", "Memory"])
def test_a_figures_header_puts_the_rows_that_show_it_first(site, label):
    up = pressed(page(site)["head"], label)
    down = pressed(page(site, **up)["head"], label)
    assert up != down and pressed(page(site, **down)["head"], label) == {}
    for sort in (up, down):
        assert [word == "Pass" for _, word in agreed(site, **sort)] == [True] * 7 + [False] * 6


def test_only_a_model_with_a_core_count_that_works_fits_an_instance(site):
    rows = {each["model_id"]: each["instance"] for each in api(site, "models", view="all", limit=1000)["rows"]}
    misfits = ("acme/Whale-400B", "acme/Left-Out-30B", "acme/Narrow-34B", "acme/Fox-2B")
    assert [api(site, "model", model=name)["instance"] for name in misfits] == [None] * 4
    assert (rows["acme/Spare-8B"], rows["acme/Lynx-70B"]) == ("trn2.3xlarge", "trn2.48xlarge")
    for instances in (["trn2.3xlarge"], ["trn2.3xlarge", "trn2.48xlarge"]):
        rows = api(site, "models", view="all", limit=1000)["rows"]
        fitting = [each for each in rows if each["instance"] in instances]
        assert agreed(site, view="all", instance=instances[-1]) == listed(fitting)


@pytest.mark.parametrize("stack", [NEW, MID, PAINT], ids=lambda stack: stack.id)
def test_each_model_has_one_answer(site, world, command, stack):
    chosen, body = stack._asdict(), "\n".join(SINGLES)

    def settled(name):
        answer = api(site, "model", model=name, **chosen)
        return None if answer["estimate"] and answer["estimate"]["pending"] else answer

    posted = site.http.post("/api/v1/check", params=chosen, content=body).json()
    details = [until(lambda name=name: settled(name)) for name in SINGLES]
    assert tools(site, "look_up_model", [{"model": name, "stack": stack.id} for name in SINGLES]) == details
    assert tools(site, "check_models", [{"models": body, "stack": stack.id}]) == [posted]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
    assert command(world, "check", "--json", *SINGLES, *flags) == posted

    events = site.http.post("/ui/check", params=chosen, content=body).text.split("data: ")
    on_page = json.loads(events[-1])
    assert shown(on_page["html"]) == listed(details) == listed(csv.DictReader(io.StringIO(on_page["csv"])))
    table = {each["model_id"]: each for each in api(site, "models", view="all", limit=1000, **chosen)["rows"]}
    assert any(detail["serving"] for detail in details)
    for detail, checked in zip(details, posted["models"], strict=True):
        name = detail["model_id"]
        assert table.get(name, {}).items() <= detail.items()
        shared = (checked.keys() & detail.keys()) - {"checks"}
        assert shared >= {"result", "status", "cores", "instance", "estimate_verdict", "serving"}
        assert {key: checked[key] for key in shared} == {key: detail[key] for key in shared}
        assert checked["checks"] == (detail["estimate"]["checks"] if detail["estimate"] else [])
        assert detail["headline"] in text(site.http.get("/ui/detail", params={"model": name} | chosen).json()["html"])


def test_a_plan_has_one_answer(hub, command, tmp_path):
    asked = {"context": "32k", "batch": 8}
    planned.publish(hub)
    names, flags = (
        ["acme/Heron-32B", "someone/heron-tune", "acme/Lynx-70B", "acme/Lynx-8B-AWQ"],
        ["--context=32k", "--batch=8"],
    )
    body = "\n".join(names)

    with Server(environment(tmp_path, hub)) as server:
        posted = server.settled().http.post("/api/v1/check", params=asked, content=body).json()
        plans = [api(server, "plan", model=name, **asked) for name in names]
        assert [checked["plan"] for checked in posted["models"]] == plans
        assert tools(server, "plan_memory", [{"model": name} | asked for name in names]) == plans
        assert tools(server, "check_models", [{"models": body} | asked]) == [posted]
        assert [command(hub, "plan", "--json", name, *flags) for name in names] == plans
        assert command(hub, "check", "--json", *names, *flags) == posted


def test_a_list_of_models_that_are_new_to_the_server_has_one_answer(world, command, tmp_path):
    """Each way in gets a server of its own, so that none gains from what another looked up."""
    names = ["someone/tune-of-tune", "someone/narrow", "acme/Narrow-34B", *(f"no/such-{n}" for n in range(100))]
    expected = command(world, "check", "--json", *names)["models"]
    with Server(environment(tmp_path / "one", world)) as one, Server(environment(tmp_path / "other", world)) as other:
        posted = one.settled().http.post("/api/v1/check", content="\n".join(names)).json()["models"]
        on_page = json.loads(other.settled().http.post("/ui/check", content="\n".join(names)).text.split("data: ")[-1])
    assert posted == expected
    for line, checked in zip(csv.DictReader(io.StringIO(on_page["csv"])), expected, strict=True):
        for name in ("model_id", "result", "status", "estimate_cores", "instance"):
            assert line[name] == str(checked[name] or "")


@pytest.mark.parametrize(("before", "after"), [(MID.id, NEW.id), ("2.33", "2.34"), ("2.28", "2.29")])
def test_two_stacks_have_one_comparison(site, world, command, before, after):
    answer = api(site, "compare", **{"from": before, "to": after})
    assert (answer["from"], answer["to"]) == (MID.id, NEW.id)
    assert tools(site, "compare_stacks", [{"from_stack": before, "to_stack": after}]) == [answer]
    assert command(world, "compare", "--json", before, after) == answer
    on_page = page(site, tab="compare", **{"from": before, "to": after})["compare"]
    for group in ("broken", "fixed"):
        rows = shown(on_page.partition(f'id="{group}"')[2].partition("</table>")[0])
        assert [name for name, _ in rows] == [change["model_id"] for change in answer[group]] != []
