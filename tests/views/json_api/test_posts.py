"""The POST routes."""

import gzip
import json

import pytest

from tests.support.dataset import MID, NEW
from trainium_support.commands import main as cli
from trainium_support.domain import limits
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings

TRACEBACK = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    go()\nKeyError: 'x'\n"
LISTING = f"neuronx-cc=={MID.compiler}\ntransformers=={MID.library_version}\n"


def test_explain_gives_the_failure_of_the_model_route_and_the_models_that_share_it(api):
    found = api.post("explain", content="evrf029").json()
    assert (found["stack"], sorted(found["models"])) == (NEW.id, ["acme/Fox-2B", "acme/Owl-MoE"])
    recorded = api.get("model", params={"model": "acme/Fox-2B"}).json()
    again = api.post("explain", content=recorded["error"]).json()["failure"]
    assert recorded["failure"].items() <= again.items() and "replace the operation" in again["explanation"]


@pytest.mark.parametrize(("pin", "models"), [({}, []), ({"sdk": "2.33"}, ["acme/Elk-3B"])])
def test_explain_reads_a_long_log_from_windows_on_the_chosen_stack(api, pin, models):
    log = (("step " * 20 + "\n") * 25_000 + TRACEBACK).replace("\n", "\r\n").encode("utf-16")
    found = api.post("explain", content=log, params=pin).json()
    assert (found["failure"]["line"], found["models"]) == ("KeyError: 'x'", models)


def test_only_explain_answers_with_no_results(client):
    empty = client(Store(Settings()))
    found = empty.post("explain", content="Killed").json()
    assert (found["failure"]["kind"], found["stack"], found["models"]) == ("host_memory", None, [])
    assert [empty.post(route, content="a/b").status_code for route in ("match", "check")] == [503, 503]


def test_match(api):
    found = api.post("match", content=LISTING.encode("utf-16")).json()
    assert (found["stack"], found["exact"], found["differences"]) == (MID.id, True, [])
    found = api.post("match", content=f"neuronx-cc {NEW.compiler}\ntransformers 9.0").json()
    assert (found["stack"], found["exact"]) == (NEW.id, False)
    assert found["differences"] == [{"package": "transformers", "yours": "9.0", "tested": NEW.library_version}]


def test_check_gives_what_the_command_prints(api, tmp_path, capsys):
    text = "acme/Lynx-8B\nacme/Fox-2B\nsomeone/tune\nno/such\nthe other one"
    (tmp_path / "list").write_text(text)
    assert cli.main(["check", "--file", str(tmp_path / "list"), "--json", "--sdk", "2.33"]) == 2
    found = api.post("check", content=text, params={"sdk": "2.33"}).json()
    assert found == json.loads(capsys.readouterr().out) | {"source": found["source"]}
    assert (found["all_pass"], found["stack"], found["newer_stack"]) == (False, MID.id, NEW.id)


def test_check_reads_no_folder_and_no_private_model(api, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "lynx"}')
    found = api.post("check", content=f"someone/secret\n{tmp_path}\n").json()
    assert [(model["model_id"], model["result"]) for model in found["models"]] == [("someone/secret", "NOT_FOUND")]
    assert [line["line"] for line in found["unreadable"]] == [2]


@pytest.mark.parametrize(
    ("route", "content", "words"),
    [
        ("explain", b"", "empty"),
        ("explain", gzip.compress(b"Killed", mtime=0), "gzip"),
        ("explain?compiler=9", b"Killed", "no results for compiler “9”"),
        ("explain?library-version=5", b"Killed", "Did you mean library_version"),
        ("match", b"requests==2.0", "no installed version"),
        ("check", b"", "No model"),
        ("check?compiler=2.33", b"acme/Lynx-8B", "number of a Neuron SDK"),
    ],
)
def test_bad_input(api, route, content, words):
    reply = api.post(route, content=content)
    assert reply.status_code == 400 and words in reply.json()["detail"]


@pytest.mark.parametrize(
    ("route", "most"), [("explain", limits.LOG_BYTES), ("match", limits.LIST_BYTES), ("check", limits.LIST_BYTES)]
)
def test_a_body_is_limited_plain_typed_and_open_to_other_sites(api, route, most):
    for content in (b"x" * (most + 1), iter([b"x" * most, b"x"])):
        reply = api.post(route, content=content)
        assert reply.status_code == 413 and "limit" in reply.json()["detail"]
    assert "--data-binary" in api.post(route, files={"file": b"acme/Lynx-8B"}).json()["detail"]
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type"}
    assert api.options(route, headers=asked | {"Origin": "https://example.org"}).status_code == 200
    operation = api.get("openapi.json").json()["paths"][f"/api/v1/{route}"]["post"]
    assert "text/plain" in operation["requestBody"]["content"]
    assert all(
        "$ref" in operation["responses"][code]["content"]["application/json"]["schema"] for code in ("200", "4XX")
    )
