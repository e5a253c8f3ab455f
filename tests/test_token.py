"""A token that the Hub refuses takes no public answer away, is warned of once, and is never shown."""

import json

import pytest

from tests.support.dataset import model
from tests.support.fake_hub import EXPIRED, NO_GATED
from trainium_support.commands import main as cli
from trainium_support.hub import Hub, HubError
from trainium_support.service.loading.store import Store
from trainium_support.settings import DATASET, Settings

WARNING = "token has expired or is not valid"


@pytest.mark.parametrize("token", [EXPIRED, "hf_“pasted”", "hf_two words"])
def test_the_page_and_the_api_go_on_without_a_bad_token_and_warn(hub, client, monkeypatch, caplog, token):
    monkeypatch.setenv("HF_TOKEN", token)
    caplog.set_level("DEBUG", "trainium_support.hub")
    caplog.set_level("DEBUG", "trainium_support.service")
    store = Store(Settings())
    store.refresh()
    api = client(store)
    status, page = api.get("status"), api.get("http://testserver/ui/page")
    assert (store.state.source, store.state.faults) == ("hub", {})
    assert api.get("model?model=someone/tune").status_code == 200
    assert status.text.count(WARNING) == page.json()["parts"]["banner"].count(WARNING) == 1
    assert caplog.text.count(WARNING) == 1 and "hf_" not in status.text + caplog.text + page.json()["parts"]["banner"]
    assert sum(map(bool, hub.tokens)) <= 1

    monkeypatch.setenv("HF_TOKEN", "hf_new")
    store.refresh()
    assert WARNING not in api.get("status").text and hub.tokens[-1] == "hf_new"


def test_the_command_goes_on_and_warns(hub, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", EXPIRED)
    assert cli.main(["check", "acme/Lynx-8B"]) == 0
    out, err = capsys.readouterr()
    assert err.count(WARNING) == 1 and EXPIRED not in out + err
    assert cli.main(["check", "--json", "someone/tune", "no/such"]) == 1
    assert [each["result"] for each in json.loads(capsys.readouterr().out)["models"]] == ["UNTESTED", "NOT_FOUND"]


def test_a_dataset_that_only_the_token_could_read_names_the_token(hub, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", EXPIRED)
    assert cli.main(["check", "acme/Lynx-8B", "--data", "someone/private"]) == 2
    assert capsys.readouterr().err.count(WARNING) == 1


def test_a_token_file_that_cannot_be_read(hub, home):
    home.mkdir()
    (home / "token").write_bytes("hf_mine".encode("utf-16"))
    client = Hub()
    assert client.head(DATASET).revision == hub.revision and client.token_is_bad


def test_a_missing_model_is_not_blamed_on_a_good_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_good")
    client = Hub()
    assert client.model("no/such") is None and not client.token_is_bad


def test_a_token_that_may_not_read_gated_repositories_is_no_fault(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", NO_GATED)
    hub.models.append(model("big/gated", billions=70, gated="manual"))
    client = Hub()
    for refusal in ((401, b"", {"X-Error-Code": "GatedRepo"}), (403, b"", {"X-Error-Message": "Not for this token"})):
        hub.fail(refusal, "config.json")
        assert client.model("big/gated").gated and client.config("big/gated") is None and not client.token_is_bad
    hub.fail((403, b"Blocked by a proxy"), "config.json")
    with pytest.raises(HubError, match="HTTP 403"):
        client.config("big/gated")
