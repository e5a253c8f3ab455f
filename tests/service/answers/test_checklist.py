import os
import subprocess
import sys
import threading

import pytest

from tests.support.dataset import MID, NEW, OLD, parquet, row
from trainium_support.domain import browse
from trainium_support.domain.readers.model_list import ModelList, read_list
from trainium_support.service.answers import Checklist, checklist
from trainium_support.service.answers.list_report import COLUMNS
from trainium_support.service.answers.lookup import Lookup
from trainium_support.service.loading.store import Store
from trainium_support.service.schemas.posts import CheckReport
from trainium_support.settings import Settings


def checked(store, text, **options):
    lookup = Lookup(store)
    wanted = checklist.read_models(store.state, text.encode())
    report = Checklist(store.state, store.state.require().catalog.stacks.default, wanted)
    checklist.begin(lookup, report)
    steps = list(range(1, len(report.to_look_up) + 1))
    assert list(checklist.fill(lookup, report, **options)) == steps
    return report


def test_every_entry_has_a_row_that_names_the_stack(store):
    rows = checked(store, "no/such\nacme/Lynx-8B\nthe big one").as_dicts()
    assert [(row["model_id"], row["result"], row["stack"]) for row in rows] == [
        ("no/such", "NOT_FOUND", NEW.id),
        ("acme/Lynx-8B", "PASS", NEW.id),
        (None, "UNREADABLE", NEW.id),
    ]
    assert all(set(row) == set(COLUMNS) for row in rows)


def test_released_columns_keep_their_places_and_every_field_has_one():
    released = "model_id result cores wall_s hbm_peak_gb exclusion downloads task estimate_verdict estimate_cores"
    assert COLUMNS[:12] == (*released.split(), "instance", "note")
    assert len(set(COLUMNS)) == len(COLUMNS)
    assert browse.COLUMNS.keys() - set(COLUMNS) == {"rank"}


def test_the_summary_says_what_was_left_out_and_merged(store):
    summary = CheckReport.of(checked(store, "old-timer\ncommunity/old-timer\n# acme/Fox-2B\nthe big one")).as_json()
    assert (len(summary["models"]), summary["all_pass"]) == (1, False)
    assert summary["unreadable"] == [{"line": 4, "text": "the big one"}]
    assert summary["left_out"] == [
        {"line": 4, "text": "the big one", "reason": "no model id can be read from it", "sheet": "", "unclear": True},
        {"line": 3, "text": "acme/Fox-2B", "reason": "it is commented out", "sheet": "", "unclear": False},
    ]
    assert "old-timer and community/old-timer are the same model, so it was checked once." in summary["notes"]


@pytest.mark.parametrize(
    ("text", "results", "skipped"),
    [
        ("model,note\nacme/Lynx-8B,or someone/tune for ml/core", ["PASS", "UNTESTED"], ["ml/core"]),
        ("app,repo,llm\nchat,corp/api,acme/Lynx-8B\nmail,corp/bot,", ["PASS", "NOT_FOUND"], ["corp/api"]),
        ("repo,uses\ncorp/api,someone/tune", ["NOT_FOUND", "UNTESTED"], []),
        ("repo,uses\ncorp/api,no/such", ["NOT_FOUND", "NOT_FOUND"], []),
        ("org,model\nsomeone,gated-tune", ["UNTESTED"], []),
    ],
)
def test_the_hub_decides_on_ids_outside_the_models_column(store, text, results, skipped):
    report = checked(store, text)
    assert [row["result"] for row in report.as_dicts()] == results
    assert [entry.text for entry in report.wanted.skipped] == skipped


def test_an_id_that_could_not_be_looked_up_is_never_passed_over(hub, store):
    hub.fail("drop")
    report = checked(store, "model,note\nacme/Lynx-8B,or someone/tune")
    assert not report.all_pass and "--column" in report.wanted.unread[0].message


def test_a_name_without_its_owner_gets_a_suggestion(store):
    (model,) = checked(store, "Model,Owner\nLynx-8B,Ana").models
    assert (model.model_id, model.outcome) == ("Lynx-8B", None) and "Did you mean acme/Lynx-8B?" in model.note


def test_what_is_left_out_is_bounded_and_counted(store):
    summary = CheckReport.of(
        checked(store, "acme/Lynx-8B\n" + "".join(f"# old/m{n}\n" for n in range(5_000)))
    ).as_json()
    assert (len(summary["left_out"]), summary["left_out_count"]) == (100, 5_000)
    assert summary["notes"][0].endswith("(line 11) and 4,990 more.")


def test_the_cores_of_a_failed_run_are_not_denied(store):
    assert "the cores that the model was given, not what it needs" in checked(store, "acme/Fox-2B").need_sentence


@pytest.mark.parametrize(
    ("old", "middle", "newest", "best"),
    [
        ("---", "PP-", "PPF", MID),  # as many passes, and no failure
        ("---", "P--", "PPF", NEW),  # an untested model is no better than one that passed
        ("PFF", "PF-", "F--", MID),
        ("PP-", "PP-", "PP-", NEW),
        ("PP-", "PP-", "P--", MID),
        ("P--", "DD-", "DDD", OLD),
        ("---", "DF-", "---", MID),
        ("F--", "---", "F--", None),
    ],
)
def test_the_best_versions_pass_the_most_and_then_fail_the_fewest(hub, old, middle, newest, best):
    kinds = {"P": {}, "F": {"result": "FAIL"}, "D": {"cpu_match": "N"}}
    rows = [row("z/z", stack=stack) for stack in (OLD, MID, NEW)]
    for stack, letters in {OLD: old, MID: middle, NEW: newest}.items():
        rows += [row(f"m/m{n}", stack=stack, **kinds[each]) for n, each in enumerate(letters) if each in kinds]
    hub.files = {"data/all.parquet": parquet(rows)}
    store = Store(Settings())
    store.refresh()
    report = checked(store, "m/m0\nm/m1\nm/m2")
    assert report.best == best and best in (None, report.scores[0].stack)


@pytest.mark.parametrize(
    ("names", "outcome"),
    [
        ("acme/Fox-2B", "the model failed"),
        ("someone/tune", "the model was not tested"),
        ("no/such", "the model was not found"),
        ("acme/Lynx-8B acme/Slow-1B", "1 of 2 models passed and 1 failed"),
        (
            "someone/tune acme/Lynx-13B no/such",
            "0 of 3 models passed, none failed, 2 were not tested and 1 was not found",
        ),
    ],
)
def test_the_outcome_accounts_for_every_model(store, names, outcome):
    assert checked(store, names.replace(" ", "\n")).tally(NEW) == outcome


def test_lists_add_up_without_losing_anything():
    one = read_list(b"a/b\n# c/d\nno id", lambda word: False)
    assert one + one == ModelList(one.rows * 2, one.unread * 2, one.notes * 2, one.skipped * 2)


def test_a_silent_hub_is_waited_for_once_however_long_the_list_is(hub, store, monkeypatch):
    monkeypatch.setattr(checklist, "SILENCE_SECONDS", 0.2)
    hub.fail("hang")
    report = checked(store, "acme/Lynx-8B\n" + "\n".join(f"no/such-{n}" for n in range(200)))
    assert report.models[0].outcome.trust == "pass"
    assert all("did not answer in time" in model.note for model in report.models[1:])
    assert hub.count("/no/") <= 4  # each further wait would have asked about another


def test_a_slow_hub_is_asked_about_every_model(hub, store, monkeypatch):
    """All the waiting together is longer than the silence that ends it."""
    monkeypatch.setattr(checklist, "SILENCE_SECONDS", 1.0)
    reply = hub.reply
    monkeypatch.setattr(hub, "reply", lambda *asked: threading.Event().wait(0.2) or reply(*asked))
    report = checked(store, "\n".join(f"no/such-{n}" for n in range(32)))
    assert [row["result"] for row in report.as_dicts()] == ["NOT_FOUND"] * 32


def test_one_model_that_hangs_holds_up_no_other(hub, store, monkeypatch):
    monkeypatch.setattr(checklist, "SILENCE_SECONDS", 1.0)
    hub.fail("hang", "no/slow")
    report = checked(store, "\n".join(["no/slow", *(f"no/such-{n}" for n in range(8))]))
    assert [row["result"] for row in report.as_dicts()] == ["UNTESTED", *["NOT_FOUND"] * 8]


@pytest.mark.parametrize("form", ["human", "agent", "json", "quiet"])
def test_what_hf_cache_ls_prints_is_a_list(tmp_path, form):
    for name in ("models--acme--Lynx-8B", "models--solo", "datasets--acme--corpus", "spaces--acme--demo"):
        (tmp_path / name / "snapshots" / ("a" * 40)).mkdir(parents=True)
        (tmp_path / name / "snapshots" / ("a" * 40) / "config.json").write_text("{}")
    command = [sys.executable, "-m", "huggingface_hub.cli.hf", "cache", "ls", "--cache-dir", tmp_path, "--format", form]
    variables = os.environ | {"HF_HOME": str(tmp_path / "home"), "COLUMNS": "200"}
    found = read_list(subprocess.run(command, env=variables, capture_output=True, check=True).stdout, "solo".__eq__)
    assert (found.ids, found.unread) == (["acme/Lynx-8B", "solo"], [])
    assert [entry.reason for entry in found.skipped] == ["it is a dataset", "it is a space"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [("ID          SIZE\n----------- ----\nmodel/ac...  3.0", "--no-truncate"), ("a1" * 20, "leave out --revisions")],
)
def test_a_cache_listing_without_whole_ids_says_what_to_do(text, advice):
    found = read_list(text.encode(), lambda word: False)
    assert not found.ids and advice in found.unread[0].message
