import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.failures import classify
from tests.support.dataset import SORT_ERROR

TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1\n    raise error\nValueError: bad shape\n'


@pytest.mark.parametrize(
    ("error", "kind", "code", "line", "has_page"),
    [
        (SORT_ERROR, "operator_unsupported", "NCC_EVRF029", "[NCC_EVRF029] sort is unsupported", False),
        ('x\nerror message="[NCC_EOOM001] 31GB"', "out_of_memory", "NCC_EOOM001", "[NCC_EOOM001] 31GB", True),
        ("[INTERNAL_ERROR] [NCC_IBTN006] x", "compiler_bug", "NCC_IBTN006", None, False),
        ("[INTERNAL_ERROR] [NCC_EBVF030] x", "graph_too_large", "NCC_EBVF030", None, True),
        ("[NCC_EVRF018] x", "operator_unsupported", "NCC_EVRF018", None, True),
        ("[NCC_ESPP004] x", "dtype_unsupported", "NCC_ESPP004", None, True),
        ("[NCC_EMOD023] x", "dynamic_shapes", "NCC_EMOD023", None, False),
        ("[NCC_EARG001] x", "core_mismatch", "NCC_EARG001", None, True),
        ("LOAD FAILED: RuntimeError: NRT_RESOURCE", "out_of_memory", None, None, False),
        ("rank 1: NRT_EXEC_BAD_STATE", "runtime", None, None, False),
        ("LOAD FAILED after 2s: KeyError: 'x'", "model_loading", None, None, False),
        (f"LOAD FAILED\n{TRACEBACK}", "model_loading", None, "ValueError: bad shape", False),
        ("noise\n[NCC_EZZZ999] new\nnoise", "other", "NCC_EZZZ999", "[NCC_EZZZ999] new", False),
        (
            'LOAD FAILED: Error: x;\nerror message="[NCC_EXYZ123] y"',
            "model_loading",
            "NCC_EXYZ123",
            "[NCC_EXYZ123] y",
            False,
        ),
        ("[NCC_EXYZ123] y\ncc terminated abnormally", "compiler_bug", "NCC_EXYZ123", "[NCC_EXYZ123] y", False),
        ("[rank0]: ValueError: x\nerrors.ChildFailedError:", "other", None, "[rank0]: ValueError: x", False),
        (TRACEBACK + TRACEBACK.replace("ValueError", "a.Timeout"), "other", None, "a.Timeout: bad shape", False),
        (TRACEBACK.replace("error", '"NRT_RESOURCE"'), "other", None, "ValueError: bad shape", False),
        ("NCC_INFO=1", "other", None, None, False),
        (f"{TRACEBACK}cleaning up\n", "other", None, "ValueError: bad shape", False),
    ],
)
def test_failures(error, kind, code, line, has_page):
    failure = classify(error)
    assert (failure.kind.name, failure.code, failure.line) == (kind, code, line or error)
    assert failure.url.endswith(f"/error-codes/{code[4:]}.html") if has_page else failure.url is None


@given(st.text())
def test_any_error_gives_one_clean_line(text):
    line = classify(text).line
    assert line and "\n" not in line and "\x1b" not in line
