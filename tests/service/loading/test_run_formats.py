"""Runs that a release has recorded with `run.py --record`. Every later one must open them."""

from tests.support.server import ROOT
from trainium_support.service.loading.run_files import read_runs


def test_format_1_opens_whole():
    """Tiny models with random weights, on the stand-in backend. Only the notes give the context and the batch."""
    runs = read_runs(ROOT / "tests/stored/runs-1.jsonl")
    assert {run.stack for run in runs} == {("trn2", "2.29.16866.0", "transformers", "5.24.0")}
    assert {run.model_id: (run.result, run.cores, run.text("cpu_match")) for run in runs} == {
        "example-team/tiny-chat": ("PASS", 1, "Y"),
        "example-team/tiny-long": ("PASS", 1, "Y"),
        "example-team/tiny-broken": ("FAIL", 1, None),
        "example-team/tiny-split": ("PASS", 2, None),
        "example-team/tiny-embedder": ("PASS", 1, "Y"),
        "/models/tiny-tuned": ("PASS", 1, "Y"),
    }
    named = {run.model_id: run for run in runs}
    assert [tuple(run.workload) for run in runs] == [(1024, 1), (2048, 3), (4096, 2), (1024, 1), (1024, 1), (64, 2)]
    assert [run.model_id for run in runs if run.passed and not run.clean_pass] == ["example-team/tiny-split"]
    broken, folder = named["example-team/tiny-broken"], named["/models/tiny-tuned"]
    assert "[NCC_EBVF030]" in broken.text("error") and "context 4096, batch 2" in broken.text("notes")
    assert folder.text("weights_sha256").startswith("f7ab92996f285b82")
