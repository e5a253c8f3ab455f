import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dataset import MID, NEW, NEXT, OLD, SORT_ERROR, estimator, model, row
from trainium_support.domain.reports.changes import Comparison, script_diff
from trainium_support.domain.reports.history import grids
from trainium_support.domain.reports.overview import causes, failures_on

OUTCOMES = st.sampled_from(["PASS", "FAIL", "TIMEOUT", "EXCLUDED", None])
USE, ONLY = "Use neuronx-cc 2.28 and Transformers 5.10.0.", "tested only with Transformers"


def names(changes):
    return [change.model.id for change in changes]


def catalog_of(pairs):
    rows = [
        row(f"m/{n}", word, stack)
        for n, pair in enumerate(pairs)
        for word, stack in zip(pair, (MID, NEW), strict=True)
        if word
    ]
    return estimator([row("z/z", stack=MID), row("z/z"), *rows]).catalog


@given(st.lists(st.tuples(OUTCOMES, OUTCOMES), max_size=12))
def test_swapping_the_stacks_swaps_the_lists(pairs):
    catalog = catalog_of(pairs)
    there, back, same = Comparison(catalog, MID, NEW), Comparison(catalog, NEW, MID), Comparison(catalog, NEW, NEW)
    assert (names(there.broken), names(there.fixed)) == (names(back.fixed), names(back.broken))
    assert (names(there.added), names(there.dropped)) == (names(back.dropped), names(back.added))
    assert not any([same.broken, same.fixed, same.added, same.dropped, same.shifts, same.packages])
    assert len(there.broken) == sum(a == "PASS" and b in ("FAIL", "TIMEOUT") for a, b in pairs)


def test_absent_or_excluded_is_neither_broken_nor_fixed():
    result = Comparison(catalog_of([("PASS", None), ("PASS", "EXCLUDED"), ("EXCLUDED", "PASS")]), MID, NEW)
    assert (result.broken, result.fixed, names(result.dropped), names(result.added)) == (
        [],
        [],
        ["m/0", "m/1"],
        ["m/2"],
    )


def test_only_large_changes_and_differing_packages_are_listed():
    rows = [row("a/b", stack=MID), row("a/b", cores=2, wall_s=400, hbm_peak_gb=10.5)]
    result = Comparison(estimator(rows).catalog, MID, NEW)
    assert [shift[1:] for shift in result.shifts] == [("cores", 1, 2), ("wall_s", 100, 400)]
    assert [change.package for change in result.packages] == ["neuronx_cc", "transformers"]


@pytest.mark.parametrize(
    ("results", "sentence"),
    [
        ("PPPP", "It passes with neuronx-cc 2.28 and 2.29."),
        ("PPFF", f"It passes with neuronx-cc 2.28. It fails with neuronx-cc 2.29. {USE}"),
        ("PPF-", f"It passes with neuronx-cc 2.28. It fails with neuronx-cc 2.29 ({ONLY} 5.11.0). {USE}"),
        ("FFPP", "It passes with neuronx-cc 2.29. It fails with neuronx-cc 2.28."),
        ("P--E", f"It passes with neuronx-cc 2.28 ({ONLY} 5.9.0)."),
        ("FFTT", "It does not pass with neuronx-cc 2.28 and 2.29."),
        ("FFFF", "It fails with neuronx-cc 2.28 and 2.29."),
        ("--FP", "With neuronx-cc 2.29, it passes with Transformers 5.12.0 but fails with Transformers 5.11.0."),
        ("--E-", "It was not tested with any of these versions."),
    ],
)
def test_the_history_sentence_claims_nothing_about_untested_versions(results, sentence):
    words, stacks = {"P": "PASS", "F": "FAIL", "E": "EXCLUDED", "T": "TIMEOUT"}, (OLD, MID, NEW, NEXT)
    rows = [row("a/b", words[letter], stack) for letter, stack in zip(results, stacks, strict=True) if letter in words]
    catalog = estimator([*rows, *(row("z/z", stack=stack) for stack in stacks)]).catalog
    (grid,) = grids(catalog.find("a/b"), catalog.stacks, NEW)
    assert grid.sentence + (f" Use {catalog.stacks.label(grid.advised)}." if grid.advised else "") == sentence


def test_causes_are_ordered_by_the_downloads_that_they_block():
    rows = [
        row("a/1", "FAIL", error=SORT_ERROR),
        row("a/2", "FAIL", error=SORT_ERROR),
        row("a/3", "FAIL", error="Neuron OOM"),
    ]
    catalog = estimator(rows, [model("a/1"), model("a/2"), model("a/3", downloads=21)]).catalog
    found = causes(failures_on(catalog, NEW))
    assert [(cause.kind.name, cause.downloads) for cause in found] == [
        ("out_of_memory", 21),
        ("operator_unsupported", 20),
    ]


def test_a_pass_in_doubt_is_marked_and_never_advised():
    rows = [row("a/b", stack=OLD), row("a/b", stack=MID, cpu_match="N"), row("a/b", "FAIL")]
    catalog = estimator(rows).catalog
    (grid,) = grids(catalog.find("a/b"), catalog.stacks, NEW)
    assert grid.advised == OLD and "doubt with neuronx-cc 2.28 and Transformers 5.10.0." in grid.sentence
    assert [change.cause for change in Comparison(catalog, OLD, MID).doubted] == [
        "It is in doubt now: output differed from CPU."
    ]


def test_scripts_too_long_to_compare_quickly_are_said_to_be():
    rows = [row("a/b", stack=stack, run_py=f"{stack.id}\n" * 1001) for stack in (MID, NEW)]
    before, after = estimator(rows).catalog.find("a/b").rows.values()
    assert "too long" in script_diff(before, after)[0] and script_diff(before, before) == []


def test_a_comparison_says_when_the_library_moved_too_and_names_a_pair_where_it_did_not():
    held = NEW._replace(library_version=MID.library_version)
    catalog = estimator([row("a/b", stack=stack) for stack in (OLD, MID, held, NEW)]).catalog
    both = Comparison(catalog, OLD, NEW)
    assert "from Transformers 5.9.0 to Transformers 5.11.0" in both.caution and both.compiler_alone == (MID, held)
    assert [Comparison(catalog, *pair).caution for pair in ((MID, held), (held, NEW))] == [None, None]
