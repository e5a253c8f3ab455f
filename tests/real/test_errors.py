"""The kinds of failure, on the text that real torch and Transformers raise."""

import json
import textwrap

import pytest

from tests.real.downloads import HERE, output_of
from tests.support.scripts import script_of
from trainium_support.domain.readers.failures import failure_in


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    script = tmp_path_factory.mktemp("script") / "run.py"
    script.write_text(script_of("a/b"), "utf-8")
    printed = output_of(HERE / "raise_errors.py", tmp_path_factory.mktemp("errors"), script)
    return json.loads(printed.splitlines()[-1])


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        ("no torchrun", "launch", "RANK"),
        ("no process group", "launch", "process group"),
        ("split without torchrun", "launch", "RANK"),
        ("port in use", "launch", "EADDRINUSE"),
        ("two process groups", "launch", "twice"),
        ("too few ranks", "launch", "world_size"),
        ("device_map", "sharding", "device_map"),
        ("experts", "sharding", "ep_size"),
        ("half a head", "other", "is invalid"),
        ("two devices", "wrong_device", "device"),
        ("failed compile", "compile_failed", "gave up"),
        ("no weights", "model_loading", "no file named"),
        ("misspelt", "other", "hiden_size"),
        ("starter, no tokenizer", "model_loading", "tokenizer"),
        ("starter, no folder", "model_loading", "no folder"),
    ],
)
@pytest.mark.parametrize("is_joined", [False, True], ids=["whole", "on one line"])
def test_a_real_error(logs, mistake, kind, words, is_joined):
    log = " ".join(logs[mistake].split()) if is_joined else logs[mistake]
    failure = failure_in(log.encode())
    assert failure.kind.name == kind and words in failure.line and 'File "' not in failure.line, log


def test_half_a_head_on_a_rank_comes_from_the_split(logs):
    assert failure_in(textwrap.indent(logs["half a head"], "[rank3]: ").encode()).kind.name == "sharding"
