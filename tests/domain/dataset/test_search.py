import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dataset import estimator, load, model, parquet, row
from trainium_support.domain import ids
from trainium_support.domain.browse.query import Query
from trainium_support.domain.dataset.catalog import Catalog
from trainium_support.domain.dataset.facts import HubData, Ranking, facts_from_json
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.dataset.search import SearchIndex
from trainium_support.domain.estimates.estimate import Estimator
from trainium_support.filters import select

NAMES = [  # most downloaded first
    "acme/Lynx3-48B",
    "acme/Lynx3-0.8B",
    "acme/Lynx3-VL-8B-Instruct",
    "acme/Lynx3-8B",
    "copy/Lynx3-8B",
    "acme/Lynx3-8B-AWQ",
    "big-cat/Panther-3.1-8B-Instruct",
    "big-cat/Panther-3x1",
    "big-cat/Panther-3-1B",
    "open/owl-oss-20b",
    "acme/Marmoset-7B-Instruct-v0.2",
    "acme/Lynxes",
    "acme/Tiny-Lynx-Chat-Extra-Long",
    "solo",
]
WORLD = estimator([row(n) for n in NAMES], [model(n, downloads=1000 - i) for i, n in enumerate(NAMES)])


def search(text, world=WORLD):
    listing = select(world, Query.parse({"q": text, "view": "all", "limit": 1000}))
    return [found.model.id for found in listing.page], listing.note


@pytest.mark.parametrize(
    ("query", "first"),
    [
        *(
            (query, "acme/Lynx3-8B")
            for query in (
                *(
                    "acme/Lynx3-8B",
                    "lynx3-8b",
                    "LYNX3 8B",
                    "8b lynx3",
                    "lynx3_8b",
                    "lynx 3 8b",
                    "lynx3–8b",
                    "ｌｙｎｘ3‑8b",
                ),
                ' "acme/Lynx3-8B" ',
                "https://huggingface.co/acme/Lynx3-8B/tree/main",
                "hf.co/acme/Lynx3-8B?library=transformers",
                "~/.cache/huggingface/hub/models--acme--Lynx3-8B/snapshots/abc",
            )
        ),
        ("COPY/lynx3-8b", "copy/Lynx3-8B"),
        ("8b", "acme/Lynx3-VL-8B-Instruct"),
        ("panther3.1 8b instruct", "big-cat/Panther-3.1-8B-Instruct"),
        ("panther-3.1-8b-ins", "big-cat/Panther-3.1-8B-Instruct"),
        ("panther8b", "big-cat/Panther-3.1-8B-Instruct"),
        ("panther318b", "big-cat/Panther-3.1-8B-Instruct"),
        ("owloss", "open/owl-oss-20b"),
        ("marmost 7b instruct", "acme/Marmoset-7B-Instruct-v0.2"),
        ("lnyx3 awq", "acme/Lynx3-8B-AWQ"),
        ("solo", "solo"),
    ],
)
def test_best_match_is_first(query, first):
    assert search(query)[0][0] == first


def test_whole_words_come_before_partial_ones_however_long_the_name():
    assert search("lynx")[0][-2:] == ["acme/Tiny-Lynx-Chat-Extra-Long", "acme/Lynxes"]
    assert set(search("8b")[0][-2:]) == {"acme/Lynx3-48B", "acme/Lynx3-0.8B"}


def test_a_dot_is_no_wildcard():
    assert search("3.1")[0] == ["big-cat/Panther-3.1-8B-Instruct"]


def test_run_comes_before_not_run_and_then_downloads():
    rows = [row("a/cat-x", "EXCLUDED"), row("b/cat-x", "FAIL"), row("c/cat-x")]
    world = estimator(rows, [model(r["model_id"], downloads=9 - n) for n, r in enumerate(rows)])
    assert search("cat", world)[0] == ["b/cat-x", "c/cat-x", "a/cat-x"]


def test_says_what_it_dropped_or_corrected():
    assert search("owl zzqx") == (
        ["open/owl-oss-20b"],
        "These are near matches: the search left out “zzqx”.",
    )
    assert "read “marmost” as “marmoset”" in search("marmost")[1]
    assert search("owl")[1] is None


def test_earlier_words_win_a_tie():
    assert search("owl marmoset")[0] == ["open/owl-oss-20b"]
    assert search("marmoset owl")[0] == ["acme/Marmoset-7B-Instruct-v0.2"]


def test_an_address_that_is_not_a_models_finds_no_look_alike():
    assert search("https://huggingface.co/datasets/acme/lynx") == ([], "That address is not a model's page on the Hub.")


def test_a_size_is_never_corrected():
    assert "left out “9b”" in search("marmoset 9b")[1]


@pytest.mark.parametrize("query", ["(", "[", "\\", "*", "%", "🦊", ".*", "zzqx", "zzqx3"])
def test_nonsense_matches_nothing(query):
    assert search(query) == ([], None)


@given(st.text(max_size=300))
def test_any_text_gives_distinct_known_models(text):
    found, _ = search(text)
    assert len(found) == len(set(found)) and set(found) <= set(NAMES)


@given(st.sampled_from(NAMES), st.data())
def test_any_piece_of_an_id_finds_it(name, data):
    start = data.draw(st.integers(0, len(name) - 1))
    piece = name[start : data.draw(st.integers(start + 1, len(name)))]
    assert name in search(piece)[0] or not any(map(str.isalnum, piece))


LETTERS = st.text("abé", min_size=1, max_size=6)


@given(st.lists(LETTERS, min_size=1), LETTERS)
def test_the_index_finds_what_a_scan_finds(names, word):
    scanned = [place for place, name in enumerate(names) if word in name]
    index = SearchIndex(names)
    for _ in range(2):  # the second answer is a kept one
        found = index.find(word)
        assert ([] if found.note else found.indexes.tolist()) == scanned


PART = st.from_regex(r"[A-Za-z0-9]{1,8}([._-][A-Za-z0-9]{1,6}){0,2}", fullmatch=True)
FORMS = ["{}", " `{}` ", "https://huggingface.co/{}", "hf.co/{}/blob/main/config.json#L1", "https://hf.co/{}.git"]


@given(PART, PART, st.sampled_from(FORMS))
def test_an_id_survives_every_way_of_pasting(owner, name, form):
    model_id = f"org{owner}/m{name}"
    assert ids.parse(form.format(model_id)) == model_id
    assert ids.parse(f"models--{model_id.replace('/', '--')}") == model_id


@given(st.text())
def test_a_parsed_id_is_safe_in_a_path(text):
    parsed = ids.parse(text)
    assert parsed is None or (parsed.isascii() and parsed.count("/") < 2 and not set(parsed) & set("?#% \n\\:@"))


@pytest.mark.parametrize(
    "text", ["a/b/c", "../x", "a/..", "a b", "https://elsewhere.invalid/a/b", "https://huggingface.co/datasets/a/b", ""]
)
def test_not_ids(text):
    assert ids.parse(text) is None


RANKED = [
    "o/owl-120b",
    "d/Fox-R1-Distill",
    "o/owl-1.7B",
    "o/owl-20b",
    "o/owl-7B",
    "d/Fox-R1",
    "q/Elk3-A-8",
    "q/Elk3-8B",
]


def listed(text, view, names=RANKED):
    facts = {name.lower(): facts_from_json(model(name, downloads=99 - n), 0) for n, name in enumerate(names)}
    hub = HubData(facts, {("trending", "text-generation"): Ranking(tuple(names), 0)})
    runs = load(parquet([row(name) for name in names if name != "d/Fox-R1"])).runs
    listing = select(Estimator(Catalog(runs, hub), LearnedFacts()), Query(q=text, view=view))
    named = None if listing.named is None else listing.estimator.catalog.models[listing.named].id
    return [found.model.id for found in listing.page], named


@pytest.mark.parametrize("view", ["all", "trending"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("owl-20b", (["o/owl-20b", "o/owl-120b"], "o/owl-20b")),
        ("fox-r1", (["d/Fox-R1", "d/Fox-R1-Distill"], "d/Fox-R1")),
        ("7b", (["o/owl-7B", "o/owl-1.7B"], None)),
        ("q/Elk3-8", (["q/Elk3-8B", "q/Elk3-A-8"], None)),
    ],
)
def test_what_was_named_comes_first_in_a_ranking_too(view, text, expected):
    assert listed(text, view) == expected


VERSIONED = [  # most downloaded first
    "m/Puma-3.1-8B-4bit",
    "m/Puma-3.1-8B-AWQ-INT4",
    "m/Puma-405B",
    "m/Puma-4B",
    "m/Puma-4.5B",
    "m/Puma-Nano-NVFP4",
    "m/Puma-4bit",
    "m/Puma-2-7B-2024-4",
    "m/Puma-Guard-4-12B",
    "m/Puma-4.1-9B",
    "m/Puma-4-Scout-17B",
    "m/Ibex-R1-Puma3-8B",
    "m/Ibex-V3-Base",
]


@pytest.mark.parametrize("view", ["all", "trending"])
@pytest.mark.parametrize("text", ["puma 4", "Puma-4", "puma4", "pumma 4"])
def test_a_version_outranks_a_size_a_bit_width_and_a_date(view, text):
    found = listed(text, view, VERSIONED)[0]
    # A ranking keeps the Hub's order within a version.
    assert found[:2] == sorted(["m/Puma-4-Scout-17B", "m/Puma-4.1-9B"], reverse=view == "trending")
    if text != "puma4":
        assert found[2] == "m/Puma-Guard-4-12B"
    assert "m/Puma-4B" in found


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("ibex 3", "m/Ibex-V3-Base"),
        ("puma 4b", "m/Puma-4B"),
        ("puma 40", "m/Puma-405B"),
        ("puma 4 9b", "m/Puma-4.1-9B"),
    ],
)
def test_a_version_may_have_a_v_and_a_size_is_still_found(text, first):
    assert listed(text, "all", VERSIONED)[0][0] == first


def test_a_list_knows_when_it_has_only_the_digits_of_a_version():
    world = estimator([row("m/Puma-3-4B"), row("m/Puma-4-Scout", "EXCLUDED")])
    asked = [Query(q="puma 4"), Query(q="puma 4", view="all"), Query(q="puma 3"), Query(q="puma 4b")]
    assert [select(world, query).lacks_version for query in asked] == [True, False, False, False]


def test_a_name_is_found_outside_the_view():
    assert listed("Fox-R1", "selected") == (["d/Fox-R1-Distill"], "d/Fox-R1")


def test_a_whole_id_names_no_other_owners_model():
    world = estimator([row("s/Elk3-8B-Big")])
    assert select(world, Query(q="Elk/Elk3-8B")).named is None


def test_an_id_with_no_words_is_found_by_itself():
    assert SearchIndex(["a/b", "___"]).find("___", 1).indexes.tolist() == [1]


def test_a_number_that_is_no_version_is_a_size_sooner_than_a_part_of_the_owner():
    found = SearchIndex(["team-7/Lynx3-35B", "acme/Lynx2-7B"]).find("lynx 7")
    assert found.indexes[found.closeness.argmin()] == 1
