"""A team's measured speed is shown beside its workload, and nowhere else."""

import json

import pytest

from tests.commands import test_commands

run = test_commands.run
RUN = {"model_id": "sample/Qwen3-8B", "result": "PASS", "neuronx_cc": "2.29", "library_version": "5.24"}
RUN |= {"neuron_cores": 2, "context": 4096, "batch": 2, "tokens_per_s": 41.5, "first_token_s": 0.25, "graphs": 2}


@pytest.fixture
def check(run, tmp_path):
    def command(flags, **changes):
        (tmp_path / "runs.jsonl").write_text(json.dumps(RUN | changes))
        return run(f"check --sample sample/Qwen3-8B --runs {tmp_path / 'runs.jsonl'} {flags}")[1]

    return command


def test_a_speed_comes_with_the_workload_that_it_was_measured_at(check):
    speed = json.loads(check("--json"))["models"][0]["speed"]
    assert [speed[name] for name in ("context", "batch", "cores", "tokens_per_s", "graphs")] == [4096, 2, 2, 41.5, 2]
    assert "41.5" in check("") and "4,096" in check("")


def test_a_pictures_speed_comes_with_its_size_and_steps(check):
    assert "512 x 512 pixels" in check("", tokens_per_s=None, items_per_s=0.5, item="512 x 512 pixels in 4 steps")


@pytest.mark.parametrize(
    ("flags", "changes"), [("--context 32k", {}), ("", {"result": "FAIL"}), ("", {"tokens_per_s": "fast"})]
)
def test_no_speed_is_carried_over_or_made_up(check, flags, changes):
    assert json.loads(check(f"--json {flags}", **changes))["models"][0]["speed"] is None
