from tests import live
from tests.support.dataset import parquet, row


def test_it_reports_columns_result_words_and_folders(hub, capsys):
    hub.folders = ["neuronxcc-2.29.16866.0", "by-model"]
    assert live.main() == 1
    report = capsys.readouterr().out
    for words in ("New column: kernel", "New result word: TIMEOUT", "compiler: by-model", "folder for neuronx-cc 2.28"):
        assert words in report


def test_it_passes_on_what_the_app_expects_and_fails_without_a_hub(hub):
    hub.files, hub.folders = {"data/a.parquet": parquet([row("acme/Lynx-8B")])}, ["neuronxcc-2.29.16866.0"]
    assert live.main() == 0
    hub.fail("drop")
    assert live.main() == 2
