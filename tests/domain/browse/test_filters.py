"""Choosing models by what matters, through the API and the CSV."""

import csv
import io
import re

import pytest

from tests.support.dataset import NEW, SORT_ERROR, estimator, model, parquet, row
from trainium_support.domain.browse.columns import COLUMNS
from trainium_support.domain.browse.query import FILTERS
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings

CHAT = ["conversational"]
MODELS = [
    model("a/small-chat", billions=0.5, downloads=9, tags=[*CHAT, "license:mit"]),
    model("a/gated-chat", downloads=8, tags=[*CHAT, "license:apache-2.0"], gated="auto"),
    model("a/big-base", billions=70, downloads=7, tags=["license:apache-2.0"]),
    model("a/broken", "owl", 3, downloads=6, tags=["license:other"]),
    model("a/untested", billions=13, downloads=5, tags=[*CHAT, "license:apache-2.0"]),
    model("a/packed", billions=4, downloads=4, tags=["awq"]),
]
ROWS = [
    *(row("a/small-chat"), row("a/gated-chat", cpu_match="N"), row("a/big-base", cores=8), row("a/no-facts")),
    row("a/broken", "FAIL", error=SORT_ERROR),
]


@pytest.fixture
def api(hub, client):
    hub.models, hub.files = MODELS, {"data/a.parquet": parquet(ROWS)}
    store = Store(Settings())
    store.refresh()
    return client(store)


def names(api, query):
    return " ".join(found["model_id"][2:] for found in api.get(f"models?view=all&{query}").json()["rows"])


def test_each_filter_keeps_only_models_known_to_match(api):
    key = api.get("model?model=a/broken").json()["failure_key"]
    cases = {
        "max_parameters=500m": "small-chat",
        "max_parameters=8e9": "small-chat gated-chat broken",
        "max_parameters=14 B": "small-chat gated-chat broken untested",
        "license=MIT, apache-2.0": "small-chat gated-chat big-base untested",
        "gated=true": "gated-chat",
        "gated=False": "small-chat big-base broken untested packed",
        "chat=false": "big-base broken packed",
        "instance=trn2.3xlarge": "small-chat gated-chat untested no-facts",
        "instance=trn2.48xlarge": "small-chat gated-chat big-base untested no-facts",
        "instance=trn3.48xlarge": "",
        "estimate=likely,out_of_scope": "untested packed",
        "architecture=owl": "broken",
        "failure=operator_unsupported": "broken",
        f"error={key}": "broken",
        "status=pass": "small-chat big-base no-facts",
        "status=PASS_IN_DOUBT, fail,likely": "gated-chat broken untested",
        "result=pass&chat=true&max_parameters=14B&license=apache-2.0,mit&gated=false": "small-chat",
    }
    assert {query: names(api, query) for query in cases} == cases
    assert {query.partition("=")[0] for query in cases} == set(FILTERS)


def test_each_size_on_the_page_includes_the_models_sold_as_it_and_a_number_stays_exact(hub, client):
    sold = {"1B": 1.24, "4B": 4.66, "9B": 9.65, "14B": 14.8, "35B": 35.95, "75B": 75.4}
    hub.models = [model(f"a/{name}", billions=billions) for name, billions in (sold | {"15B": 15}).items()]
    hub.files = {"data/a.parquet": parquet([row("a/1B")])}
    store = Store(Settings())
    store.refresh()
    api, size = client(store), FILTERS["max_parameters"]
    offered = {size.words(text): text for text in size.offer(None, None)}
    assert list(offered) == [f"Under {bound}B" for bound in (2, 5, 10, 15, 36, 76)]
    for name, (label, text) in zip(sold, offered.items(), strict=True):
        rows = api.get(f"models?view=all&max_parameters={text}").json()["rows"]
        assert max(found["parameters"] for found in rows) < int(label.removeprefix("Under ").removesuffix("B")) * 1e9
        assert name in names(api, f"max_parameters={text}").split()
        assert name not in names(api, f"max_parameters={name}").split()
    assert [size.words(text) for text in ("14.94b", "5e8")] == ["At most 14.94B", "At most 500M"]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("max_parameters=75.99b", 2),
        ("max_parameters=75.99b&q=packed", 1),
        ("max_parameters=75.99b&status=PASS", 1),
        ("max_parameters=75.99b&chat=true", 1),  # the packed one is known to have no chat template
        ("max_parameters=75.99b&license=mit", 2),  # each is counted once
        ("license=mit,other", 2),
        ("gated=false", 1),
        ("architecture=owl", 1),
        ("task=text-generation", 1),
        ("license=mit&q=chat", 0),
        ("status=FAIL", 0),
    ],
)
def test_the_models_left_out_for_want_of_a_value_are_counted(api, query, count):
    note = api.get(f"models?view=all&{query}").json()["note"]
    assert re.findall(r"\d+", note or "") == ([str(count)] if count else [])


def test_every_licence_is_offered():
    licences = [f"licence-{number}" for number in range(12)]
    catalog = estimator(
        [row(f"a/{name}") for name in licences], [model(f"a/{name}", tags=[f"license:{name}"]) for name in licences]
    ).catalog
    assert set(FILTERS["license"].offer(catalog, NEW)) == set(licences)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        *((f"max_parameters={text}", "such as 14B") for text in ("big", "-1", "nan", "1e999", "9" * 200)),
        ("gated=maybe", "true or false"),
        ("instance=p5", "trn2.3xlarge"),
        ("estimate=likely,sure", "out_of_scope"),
        ("status=PASS,sure", "PASS_IN_DOUBT"),
        ("sort=status,", "wall_s"),
        ("licence=mit", "Did you mean license?"),
    ],
)
def test_a_bad_value_names_the_cause(api, query, words):
    reply = api.get(f"models?{query}")
    assert reply.status_code == 400 and words in reply.json()["detail"]


def test_every_column_is_in_the_json_and_the_csv_and_sorts(api):
    rows = {found["model_id"]: found for found in api.get("models?view=all").json()["rows"]}
    reply = api.get("models.csv?view=all")
    sheet = {line["model_id"]: line for line in csv.DictReader(io.StringIO(reply.text))}
    assert list(rows["a/broken"]) == [name for name in sheet["a/broken"] if name in COLUMNS] == list(COLUMNS)
    assert list(sheet["a/broken"])[17:24] == ["doubt", "stack", *NEW._fields, "status"]
    wanted = ("parameters", "license", "gated", "chat", "instance", "doubt")
    assert [rows["a/gated-chat"][name] for name in wanted] == [
        *(8_000_000_000, "apache-2.0", True, True, "trn2.3xlarge", "output differed from CPU")
    ]
    assert [rows["a/no-facts"][name] for name in wanted[:4]] == [None] * 4
    assert (rows["a/packed"]["parameters"], rows["a/packed"]["instance"]) == (None, None)
    broken = sheet["a/broken"]
    assert (broken["cause"], broken["stack"]) == ("[NCC_EVRF029] sort is unsupported", NEW.id)
    assert f"{NEW.compiler}-transformers-5.11.0.csv" in reply.headers["content-disposition"]
    for name in COLUMNS:
        values = [found[name] for found in api.get(f"models?view=downloads&sort=-{name}").json()["rows"]]
        known = [value for value in values if value is not None]
        assert values[: len(known)] == known and (COLUMNS[name].order or known == sorted(known, reverse=True)), name
