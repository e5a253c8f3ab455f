"""Parsers answer any outside text, or refuse it. Logs, listings and searches are fuzzed in their own files."""

import ast
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from tests.support.dataset import NEW, OLD, script
from trainium_support.domain import ids
from trainium_support.domain.browse.query import Query
from trainium_support.domain.dataset.facts import facts_from_json, kv_heads_from_config
from trainium_support.domain.dataset.results import Run
from trainium_support.domain.dataset.stacks import StackChoice, Stacks, version_key
from trainium_support.domain.errors import Refusal
from trainium_support.domain.estimates.scope import limit_in_exclusion
from trainium_support.domain.readers import failure_in
from trainium_support.domain.readers.model_list import read_list
from trainium_support.domain.recipes.adapt import adapt
from trainium_support.domain.recipes.install import packages_in_script
from trainium_support.domain.reports.changes import script_diff
from trainium_support.domain.text import decode


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=25).map("".join)


def run_with(text):
    return Run("a/b", NEW, "PASS", 1, None, None, {"run_py": text})


LISTS = made_of(
    *'{}[]",:|\t\n#-?*&!\\ ',
    *(
        "a/b",
        "model",
        "model: ",
        "\n  - ",
        "---\n",
        "&a ",
        "*a",
        "\\ud800",
        "\\u0000",
        "\\U0000d800",
        "%YAML",
        *("!%C0%80 ", "!!", "%TAG ! %FF", "\\UFFFFFFFF", "<<: ", "? ", "models: ", "args: ", "[[", "0: ", "](", " - "),
        "hf.co/",
    ),
)
VERSIONS = made_of("2", "29", ".", "+", "sdk ", "v", "²", "9" * 5_000, "rc", "/", "trn2")
SCRIPTS = made_of(*"\n\r\f\0\\'\"#( ", "# pip install ", "x==1", "x[", "x;", "TP = 2", "f(trust_remote_code=True)")
KEYS = st.sampled_from(
    [
        *("tags", "config", "safetensors", "parameters", "total", "architectures", "model_type", "library_name"),
        *("quantization_config", "quant_method", "text_config", "num_key_value_heads", "downloads", "cardData"),
    ]
)
LEAVES = st.none() | st.integers() | st.floats() | st.booleans() | made_of("base_model:", "merge:", "license:", "a/b")
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)


@given(st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"\xef\xbb\xbf"]), st.binary(max_size=40))
def test_any_bytes_become_clean_text(start, rest):
    with suppress(Refusal):
        assert not set(decode(start + rest, "log")) & set("\0\r\ufeff")


@given(st.sampled_from([b"", b"\0", b"\0" * 9, b"\xff\xfe", b"\x1b[", b"Error:"]), st.binary(max_size=60))
def test_any_bytes_as_a_log_give_a_failure_that_can_be_sent(start, rest):
    with suppress(Refusal):
        failure = failure_in(start + rest)
        assert failure.line.encode() and failure.key


@settings(max_examples=600)
@given(st.sampled_from(["", "{", '["', "models:\n  - ", 'model: "', "---\n", "|-|-|\n", "team,model\n"]), LISTS)
def test_any_list_gives_valid_ids_and_messages_that_can_be_sent(start, rest):
    try:
        found = read_list((start + rest).encode(), "solo".__eq__)
    except Refusal as refusal:
        assert str(refusal).encode()
    else:
        assert all(map(ids.is_valid, found.ids))
        assert all(text.encode() for text in (*found.notes, *(entry.message for entry in found.unread)))


@given(made_of("hf.co/", "https://", "hf://", "models--", "api/models/", "/", "%2F", "%", "..", "a", "?", "–", "tree"))
def test_a_parsed_id_is_valid(text):
    if model_id := ids.parse(text):
        assert ids.is_valid(model_id)


@given(st.sampled_from(["target", "compiler", "library", "library_version", "sdk"]), VERSIONS)
def test_any_version_sorts_and_chooses_a_stack_that_exists(part, text):
    ordered = sorted([text, "2.100", "2.29"], key=version_key)
    assert ordered.index("2.29") < ordered.index("2.100")
    with suppress(Refusal):
        assert Stacks({OLD: True, NEW: True}).choose(StackChoice(**{part: text})) in (OLD, NEW)


@given(st.dictionaries(st.sampled_from(sorted(vars(Query()))), VERSIONS | made_of("-", "B", "1e9", "nan"), max_size=2))
def test_any_parameters_make_a_query(params):
    with suppress(Refusal):
        assert Query.parse(params).offset >= 0


@given(SCRIPTS)
def test_only_requirements_come_out_of_a_pip_line(text):
    assert all(Requirement(package).url is None for package in packages_in_script(f"# pip install {text}") or [])


@given(SCRIPTS, st.booleans())
def test_an_adapted_script_is_still_python(text, before):
    whole = text + "\n" + script("a/b") if before else script("a/b") + text
    if adapted := adapt(run_with(whole), "c/d", 1):
        assert "MODEL_ID = 'c/d'" in ast.unparse(ast.parse(adapted))


@given(SCRIPTS, SCRIPTS)
def test_scripts_differ_only_if_their_lines_do(old, new):
    assert bool(script_diff(run_with(old), run_with(new))) == (old.splitlines() != new.splitlines())


@given(st.dictionaries(KEYS, JSON))
def test_any_json_from_the_hub_gives_facts(item):
    facts = facts_from_json(item | {"id": "a/b"}, 0)
    assert facts.base is None or ids.is_valid(facts.base)
    assert (facts.parameters or 0) >= 0 and (kv_heads_from_config(item) or 0) >= 0


@given(made_of("lora", "un", "not ", "quantiz", "too large", ".", "\n"))
def test_any_exclusion_is_quoted_or_passed_over(text):
    limit = limit_in_exclusion(text)
    assert limit is None or text.rstrip(".") in limit.reason
