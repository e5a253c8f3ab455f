from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st
from trainium_support.views.markup.links import url

from trainium_support.domain.browse.query import Query
from trainium_support.domain.dataset.stacks import PARTS, Stack, StackChoice, Stacks, version_key
from trainium_support.domain.errors import BadInput


def stack(compiler, version="5.9.0", library="transformers", target="trn2"):
    return Stack(target, compiler, library, version)


def stacks(*members):
    return Stacks(dict.fromkeys(members, True))


def test_version_order_with_the_unparsable_last_and_never_default():
    order = [stack("2.15.128.0+56dc5a86", "5.10.0"), stack("2.15.128.0+56dc5a86"), stack("2.15.9.0"), stack("2.9.0.40")]
    known = stacks(stack("nightly"), *reversed(order))
    assert known.all == [*order, stack("nightly")]
    assert known.default == order[0]
    assert stacks(stack("2.30", "main"), stack("2.29")).default == stack("2.29")


def test_default_is_trn2_transformers_that_ran_something():
    usual = stack("2.28")
    others = {stack("2.30", library="diffusers"): True, stack("2.30", target="trn3"): True, stack("2.31"): False}
    assert Stacks(others | {usual: True}).default == usual
    assert Stacks(others).default == stack("2.30", target="trn3")


KNOWN = stacks(
    stack("2.2.1"), stack("2.28.1+a", "1"), stack("2.28.1+a", "2"), stack("2.28.5", "1"), stack("2.29.0", "3")
)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"compiler": "2.2"}, stack("2.2.1")),
        ({"compiler": "2.28"}, stack("2.28.5", "1")),
        ({"compiler": "2.28.1 a"}, stack("2.28.1+a", "2")),
        ({"compiler": "2.28", "library_version": "2"}, stack("2.28.1+a", "2")),
        ({"library_version": "1"}, stack("2.28.5", "1")),
    ],
)
def test_choosing(choice, expected):
    assert KNOWN.choose(StackChoice(**choice)) == expected


def test_an_unknown_version_is_an_error_that_lists_the_known():
    with pytest.raises(BadInput, match=r"“2\.3”.*2\.29\.0, 2\.28\.5"):
        KNOWN.choose(StackChoice(compiler="2.3"))
    with pytest.raises(BadInput, match=r"with compiler 2\.29\. Use 3\."):
        KNOWN.choose(StackChoice(compiler="2.29", library_version="1"))


def test_compilers_get_the_shortest_name_that_is_theirs_alone():
    assert [KNOWN.compiler_name(c) for c in ("2.29.0", "2.28.5", "2.28.1+a")] == ["2.29", "2.28.5", "2.28.1"]


NUMBERS = st.lists(st.integers(0, 200), min_size=3, max_size=3)
VERSIONS = st.from_regex(r"[0-9]{1,2}(\.[0-9]{1,2}){0,2}(\+[a-z0-9]{1,3})?|[a-z&=%#]{1,4}", fullmatch=True)
STACKS = st.builds(stack, VERSIONS, VERSIONS, st.sampled_from(["transformers", "x"]), st.sampled_from(["trn2", "trn3"]))


@given(NUMBERS, NUMBERS)
def test_versions_compare_as_numbers(first, second):
    one, other = (version_key(".".join(map(str, numbers))) for numbers in (first, second))
    assert (one < other) == (first < second)


@given(st.lists(STACKS, min_size=1, max_size=8), st.text(max_size=40))
def test_a_link_leads_back_to_its_stack_and_search(members, text):
    known = stacks(*members)
    for member in members:
        query = Query.parse(dict(parse_qsl(url(member, q=text)[1:])))
        assert (known.choose(query.versions), query.q) == (member, text.strip())
        assert known.by_id(member.id) == member


@given(st.lists(STACKS, min_size=1, max_size=8), st.sampled_from(PARTS))
def test_pickers_offer_only_stacks_that_exist(members, part):
    options = stacks(*members).options(members[0], part)
    assert options[getattr(members[0], part)] == members[0]
    assert all(option in members and getattr(option, part) == value for value, option in options.items())


SDK_33, SDK_34 = "2.28.7631.0+8f7b0cf5", "2.29.16866.0"
RELEASED = stacks(stack(SDK_33, "1"), stack(SDK_33, "2"), stack(SDK_34, "3"), stack("2.30.1.0", "3"))


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        *(({"sdk": sdk}, stack(SDK_33, "2")) for sdk in ("2.33", "2.33.0", " 2.33.1 ", "v2.33", "SDK 2.33")),
        ({"sdk": "2.34.1"}, stack(SDK_34, "3")),
        ({"sdk": "2.33", "compiler": "2.28", "library_version": "1"}, stack(SDK_33, "1")),
    ],
)
def test_choosing_by_sdk(choice, expected):
    assert RELEASED.choose(StackChoice(**choice)) == expected


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        *(({"sdk": sdk}, r"no results for SDK .*Use 2\.34 or 2\.33\.$") for sdk in ("2.3", "2.330", "2.35", "new")),
        ({"sdk": "2.29"}, r"version of the compiler: SDK 2\.34 comes with neuronx-cc 2\.29"),
        ({"sdk": "2.33", "compiler": "2.29"}, r"SDK 2\.33 comes with neuronx-cc 2\.28\.7631\.0, not “2\.29”"),
        ({"sdk": "2.33", "library_version": "3"}, r"with SDK 2\.33\. Use 2 or 1\."),
        ({"compiler": "2.33"}, r"number of a Neuron SDK.*2\.28\.7631\.0.*sdk=2\.33"),
        ({"compiler": "2.34.1", "sdk": "2.34"}, r"number of a Neuron SDK.*--sdk 2\.34"),
    ],
)
def test_a_wrong_sdk_is_an_error_that_names_the_cause(choice, words):
    with pytest.raises(BadInput, match=words):
        RELEASED.choose(StackChoice(**choice))


def test_an_sdk_with_no_results_is_not_replaced_by_another():
    with pytest.raises(BadInput, match=r"SDK 2\.33 .* no results\. Use compiler 2\.29\."):
        stacks(stack(SDK_34)).choose(StackChoice(sdk="2.33"))


def test_an_sdks_number_is_a_compiler_only_where_one_has_that_version():
    assert stacks(stack(SDK_33), stack("2.33.5.0")).choose(StackChoice(compiler="2.33")) == stack("2.33.5.0")
    with pytest.raises(BadInput, match="number of a Neuron SDK"):
        RELEASED.by_id("trn2/2.33/transformers/1")


def test_a_pickers_label_names_the_sdk_where_it_is_known():
    assert [RELEASED.compiler_label(name) for name in (SDK_33, "2.30.1.0")] == ["2.28 · SDK 2.33", "2.30"]


@pytest.mark.parametrize("chip", ["inf2", "Trn1", "trn1n", "inf2.xlarge"])
def test_an_older_chip_gets_a_true_sentence(chip):
    stacks = Stacks({Stack("trn2", "2.29.1.0", "transformers", "5.24.0"): True})
    for ask in (lambda: stacks.choose(StackChoice(target=chip)), lambda: stacks.by_id(f"{chip}/2.29/transformers/5")):
        with pytest.raises(BadInput, match="runs only on Trn2 and Trn3"):
            ask()
