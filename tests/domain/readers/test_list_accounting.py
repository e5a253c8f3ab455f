"""No listed model is dropped: each is checked, or named with the reason, and a doubt is never only a note."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainium_support.domain.errors import BadInput, TooLarge
from trainium_support.domain.readers.model_list import read_list

GOOD, BAD, PLAIN = "acme/Lynx-8B", "acme/Fox-2B", "acme/wolf"
KNOWN = {GOOD.lower(), BAD.lower(), PLAIN, "solo"}


def is_known(word):
    return word.lower() in KNOWN


def read(text, *columns):
    content = text.replace("GOOD", GOOD).replace("BAD", BAD).encode()
    return read_list(content, is_known, is_name=lambda word: f"acme/{word.lower()}" in KNOWN, columns=columns)


BOTH = {
    **{f"first cell {cell}": f"team,model\nx,GOOD\n{cell},BAD" for cell in ("-", "*", "#N/A", "#1 pick", "# ml", "//")},
    **{f"no header, {cell}": f"x,GOOD\n{cell},BAD" for cell in ("-", "*", "#N/A", "#1 pick", "# ml", "review")},
    "an unusual header": "Label,Weights\nchat,GOOD\nreview,BAD",
    "labels under model": "Model,Repo\nLynx 8B,GOOD\nFox 2B,BAD",
    "labels that repeat the name": "Model,Hub path\nLynx-8B,GOOD\nFox-2B,BAD",
    "code beside the model": "App,Repo,Uses\nchat,corp/chat-api,GOOD\nbot,corp/review-bot,BAD",
    "owner and name": "Publisher,Cost,Model\nacme,1,Lynx-8B\nacme,2,Fox-2B\nTotal,3,2",
    "owner and name, no header": "acme,Lynx-8B\nacme,Fox-2B",
    "a title with a slash": "Research/Platform,\nmodel,team\nGOOD,x\nBAD,y",
    "totals and spare rows": "model,cost\n,$\nGOOD,1\n-,0\nBAD,2\nGrand total,3\n,Total",
    "a fallback column": "model,fallback\nGOOD,BAD\nGOOD,-",
    "numbered columns": "Team,Model #1,Model #2\nx,GOOD,BAD",
    "two in a cell": 'team,model\nx,"GOOD\nBAD"',
    "two tables": "team,model\nx,GOOD\n\nmodel,team,cost\nBAD,y,1",
    "lined up": "TEAM     MODEL\nchat     GOOD\nreview   BAD",
    "everyday slashes": "model,note\nGOOD,CI/CD and/or 24/7\nBAD,90 tokens/s since 3/4/2026",
    "markdown": "# Ours\n\nWe run these, mostly.\n\n| Team | Model |\n|--|--|\n| - | GOOD |\n\n## Next\n- _BAD_",
    "markdown without a table": "# Ours\n\nWe run these, mostly.\n\n- GOOD.\n- [Fox](https://hf.co/BAD)",
    "json records": '[{"team": "a/b", "model": "GOOD"},\n\t{"model": "BAD", "note": "\\ud83d\\ude00"}]',
    "json escapes": '["acme\\/Lynx-8B", "acme\\u002fFox-2B"]',
    "json keys": '{"GOOD": {"cores": 1}, "BAD": null}',
    "json duplicate keys": '{"model": "GOOD", "model": "BAD"}',
    "json from a page": '```json\n// ours\n{"models": ["GOOD",\u00a0"BAD",]}\n```',
    "json lines": '{"id": "GOOD"}\n\n{"id": "BAD"}\n',
    "yaml": "models:\n  - name: GOOD  # big\n    env:\n      - name: DEBUG\n  - name: BAD",
    "yaml by use": "chat: GOOD\nreview: BAD",
    "yaml duplicate keys": "models: [GOOD]\nmodels: [BAD]",
    "yaml documents": "---\nmodel: GOOD\n---\nmodel: !custom BAD",
    "yaml alias": "base: &big GOOD\nmodels: [*big, BAD]",
    "a title in words": "Models for Q3\n1. GOOD\n2) BAD",
    "headings and footnotes": "model,team\nProduction,\nGOOD,x\nStaging,\nBAD,y\n2 models,\n,Last updated by Ann",
    "from a database": " team | model\n------+------\n x | GOOD\n y | BAD\n(2 rows)",
    "labelled bullets": "# Ours\n\n- **Chat**: GOOD\n- **Code review:** `BAD`",
    "labelled lines": 'chat - GOOD\nREVIEW_MODEL="BAD"',
    "a readme": "# Ours\nThese are what we run\n> Ask.\n\n**Live**\n- GOOD\n  - owner: Ann\n  - for chat\n- BAD",
    "hosts as keys": "apiVersion: apps/v1\nuris: [hf://GOOD, hf://BAD]\nlimits:\n  aws.amazon.com/neuron: 1",
    "a base that is the model": "App,Base model,Reranker model\nbot,GOOD,BAD",
    "a base beside nicknames": "name,base_model\nhelp-bot,GOOD\nmail-bot,BAD",
    "an empty fallback": "model,fallback\nGOOD,none\nBAD,N/A",
    "links to cards and code": "model,link\nGOOD,https://hf.co/GOOD\nBAD,https://example.com/a/b/c",
    "a server's settings": "model: GOOD\nserved-model-name: chat\ndtype: bfloat16\nspeculative: {model: BAD, n: 5}",
    "a trainer's settings": "base_model: GOOD\noptimizer: {name: adamw}\ntags: [a, b]\neval: {weights: BAD, on: cpu}",
    "a router's settings": "model_list:\n- model_name: chat\n  params: {model: GOOD}\n"
    "- model_name: b\n  params: {model: BAD}",
    "named entries": "models:\n- {name: chat, source: hf://GOOD}\n- {name: review, source: hf://BAD}",
    "a catalogue": "catalog:\n  chat: {url: hf://GOOD, team: search}\n  review: {url: hf://BAD, team: web}",
    "a deployment": "kind: Pod\ncontainers:\n- name: vllm\n  image: vllm/vllm-openai\n"
    "  args: [--model, GOOD, --dtype, auto]\n"
    "  env:\n  - {name: MODEL_ID, value: BAD}\n  - {name: LOG, value: debug}",
    "a sidecar and a secret": "containers:\n- image: vllm/vllm-openai\n  args: [--model, GOOD]\n  env:\n"
    "  - {name: DRAFT_MODEL, value: BAD}\n  - {name: TOKEN, valueFrom: {key: hf}}\n"
    "- {image: envoyproxy/envoy, args: [--log, info]}",
    "containers": "a:\n  image: vllm/vllm-openai\n  command: --model=GOOD --port 80\nb:\n  command: vllm serve BAD\n"
    "db:\n  command: postgres -c fsync",
    "rows as lists": '[["team", "model"], ["chat", "GOOD"], ["review", "BAD"]]',
    "words after the id": "GOOD live\nBAD@v2",
    "names as link texts": "- [Lynx-8B](https://hf.co/GOOD)\n- [Fox-2B](https://hf.co/BAD)",
    "columns as keys": '{"model": {"0": "GOOD", "1": "BAD"}, "team": {"0": "ml/core", "1": "web"}}',
    "json with remarks": '["GOOD", // live\n"https://hf.co/BAD" // next\n]',
    "yaml keys": "GOOD:\n  team: ml/core\nBAD:\n  replicas: 1",
    "a title with a colon": "Models:\nGOOD\nBAD",
}


@pytest.mark.parametrize("form", BOTH)
def test_both_models_are_read(form):
    found = read(BOTH[form])
    assert (found.ids, found.unread) == ([GOOD, BAD], [])


@pytest.mark.parametrize(
    "text",
    [
        "GOOD: fallback BAD.",
        "GOOD\n#ml-team BAD",
        "GOOD\n## BAD",
        "GOOD\n~~BAD~~",
        "model,cost\nGOOD,1\n# BAD,2",
        "model,note\nGOOD,fallback BAD.",
        "model,candidate\nGOOD,BAD",
        "model,team\nGOOD,BAD",
        "model,path\nGOOD,s3://bucket/BAD/",
        'model,team,cost\nGOOD,"open,1\nBAD\nx",2',
        "BAD first,\nteam,model\nx,GOOD",
        "# Ours\n\nWe also run BAD.\n\n- GOOD",
        "model: GOOD\ncommand: serve --model=BAD",
        "model,base_model\nGOOD,\nTBD,BAD",
        "models:\n  - model: GOOD\n  - base_model: BAD",
        "# Ours\n- GOOD\n  - else BAD",
        "GOOD\nNote: we also run BAD",
        "model,team,cost\nGOOD,x,1\n,Note: see,BAD",
        "base: &all [BAD]\nmodel: GOOD\nmodels: *all",
    ],
)
def test_a_known_model_is_checked_wherever_it_stands(text):
    assert set(read(text).ids) == {GOOD, BAD}


@pytest.mark.parametrize(
    "text", ["GOOD\nFox-2B", "GOOD, Fox-2B", "model,note\nGOOD,fallback is Fox-2B", "Model,Owner\nGOOD,Bo\nFox-2B,Ana"]
)
def test_a_name_without_its_owner_is_reported_as_it_stands(text):
    found = read(text)
    assert (found.ids, found.maybe) == ([GOOD, "Fox-2B"], [])


@pytest.mark.parametrize(
    "text",
    [
        '[{"model": "GOOD"},\n{"model": null}]',
        '[{"team": "a", "model": "GOOD"},\n{"team": "b"}]',
        '{"model": "GOOD"}\n{"model": ""}',
        '["GOOD",\nnull]',
        '[{"model": "GOOD"},\n{}]',
        '{"GOOD": {"team": "a"},\n"": {"team": "b"}}',
        '{"models": {"chat": "GOOD",\n"review": null}}',
        '{"data": [{"id": "GOOD"},\n{"id": null}]}',
        '[["chat", "GOOD"],\n["review", null]]',
        "team,model\nTotal Rewards,TBD\nchat,GOOD",
        '{"model": {"0": "GOOD",\n"1": null}}',
        "chat: {model: GOOD}\nreview: {model: }",
        "- {app: chat, llm: GOOD}\n- {app: review, llm: TBD}",
        "team,model\nreview,TBD\nchat,GOOD",
        "GOOD\nSearch",
    ],
)
def test_a_row_with_no_model_is_unclear_in_every_format(text):
    found = read(text)
    assert (found.ids, [entry.line for entry in found.unread]) == ([GOOD], [2])


@pytest.mark.parametrize(
    "text",
    [
        "Model,Runs on\nBAD,GOOD\nTotal,1",
        '[{"model": "BAD", "runs on": "GOOD"}, {"runs on": "GOOD"}]',
        "model: BAD\nRuns on:\n  - GOOD",
    ],
)
def test_a_chosen_column_is_all_that_is_read(text):
    found = read(text, "runs on")
    assert (found.ids, found.unread, found.maybe) == ([GOOD], [], [])


def test_a_chosen_column_named_model_is_no_label():
    assert read("team,model\nx,GOOD", "model").ids == [GOOD]


def test_a_chosen_column_must_exist_and_be_filled():
    assert read("model,base\nGOOD,BAD", "base").ids == [BAD]
    assert [(entry.line, entry.text) for entry in read("now,next\nGOOD,BAD\nGOOD,", "next").unread] == [(3, GOOD)]
    assert [(entry.line, entry.text) for entry in read('[{"next": "BAD"},\n{"now": "GOOD"}]', "next").unread] == [
        (2, GOOD)
    ]
    with pytest.raises(BadInput, match=r"no column or key “nxt”\. It has “now” and “next”"):
        read("now,next\nGOOD,BAD", "nxt")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("GOOD\n# BAD", "it is commented out"),
        ("GOOD\n#BAD", "it is commented out"),
        ("GOOD  # was BAD", "it is commented out"),
        ("GOOD\n<!-- BAD -->", "it is commented out"),
        ("team,model\nx,GOOD\n# BAD", "it is commented out"),
        ("models:\n  - GOOD\n  # - BAD", "it is commented out"),
        ("model,base_model\nGOOD,BAD", "it is the “base_model” of a listed model"),
    ],
)
def test_what_is_plainly_not_meant_gets_a_note(text, reason):
    found = read(text)
    assert (found.ids, found.unread) == ([GOOD], [])
    assert [(entry.text, entry.reason) for entry in found.skipped] == [(BAD, reason)]
    assert any(BAD in note and reason in note for note in found.notes)


@pytest.mark.parametrize(
    "cell",
    [
        *("prod/chat-api", "us-east-1/prod-a", "configs/chat.yaml", "p50/p99.9", "OPS-12/OPS-13", "en-US/de-DE"),
        *("on-prem/self-hosted; see docs/setup.md", "s3://ours/models/lynx-8b/", "/mnt/models/Lynx-8B"),
    ],
)
def test_an_ordinary_slash_beside_a_model_is_no_model(cell):
    found = read(f"model_id,details\nGOOD,{cell}")
    assert (found.ids, found.unread) == ([GOOD], [])


@pytest.mark.parametrize("cell", ["corp/bot", "falls over, so try corp/bot"])
def test_the_hub_decides_on_an_id_beside_a_model(cell):
    found = read(f'model_id,details\nGOOD,"{cell}"')
    assert (found.ids, [(entry.line, entry.text) for entry in found.maybe]) == ([GOOD], [(2, "corp/bot")])


@pytest.mark.parametrize(
    "text",
    [
        "GOOD or corp/bot",
        "model,details\nGOOD,https://hf.co/corp/bot",
        "model: GOOD\nmore: {anything: see hf://corp/bot}",
        "model: GOOD\ntokenizer: hf://corp/bot",
        "models:\n  chat: {id: GOOD}\n  review: {id: corp/bot}",
        "model,note\nGOOD,\n,see corp/bot",
        "chat: GOOD\nreview: corp/bot",
        "Ours:\n  GOOD\n  corp/bot",
        "Chat: GOOD\nhttps://hf.co/corp/bot",
        '{"GOOD": "live", "corp/bot": "planned"}',
    ],
)
def test_a_model_that_we_do_not_know_is_read_beside_one_that_we_do(text):
    found = read(text)
    assert (found.ids, found.unread) == ([GOOD, "corp/bot"], [])


def test_a_row_without_its_model_is_no_heading():
    found = read("env,service,model\nprod,chat,GOOD\nprod,review,")
    assert [(entry.line, entry.text) for entry in found.unread] == [(3, "prod, review")]


def test_a_formula_is_named():
    (entry,) = read("GOOD\n=A1").unread
    assert "formula" in entry.reason


def test_totals_and_spare_rows_are_named():
    notes = " ".join(read("model,cost\nGOOD,1\nACME/lynx-8b,1\n-,0\nTotal,2").notes)
    for words in ("“-, 0” (line 4)", "“Total, 2” (line 5)"):
        assert words in notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('model,note,cost\nGOOD,"open\nBAD', "Line 2 opens a quote"),
        ('[{"model": "GOOD"},\n{"model": "BA', "looks like JSON, but line 2"),
        ("models:\n  - name: GOOD\n   also: BAD", "looks like YAML, but line 3"),
        ("model: !%C0%80 a/b", "looks like YAML"),
        ("model: &a [*a]", "nested more than"),
        ("[" * 100 + "]" * 100, "nested more than"),
    ],
)
def test_a_broken_file_names_its_format_or_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "l0: &l0 [GOOD]" + "".join(f"\nl{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(40)),
        f"long: &a {'a/b ' * 5_000}\nmodels: [{'*a, ' * 2_000}]",
        "a\n" * 100_002,
    ],
    ids=["aliases of aliases", "one long text", "lines"],
)
def test_a_list_is_limited_by_what_it_expands_to(text):
    with pytest.raises(TooLarge, match="100,000 lines, cells or values"):
        read(text)


WHERE_A_MODEL_STANDS = [
    *("GOOD, X, BAD", "X; GOOD", "GOOD\tX", "GOOD and X", "X or GOOD", "GOOD, X\nBAD, GOOD", "GOOD, X\nBAD"),
    *("X\nGOOD", "# Ours\n- GOOD\n- X", "model\nGOOD, X", 'team,model\na,"GOOD, X"', "| model |\n|-|\n| GOOD, X |"),
    *("model,notes\nGOOD,\nX,replaced BAD", "model,base model\nX,GOOD", "model,fallback\nGOOD,X"),
    *("model,repo\nGOOD,\nX,BAD", "now,next\nGOOD,BAD\nGOOD,X", '["GOOD", "X"]', '[["GOOD", "X"]]'),
    *('[{"model": "X", "base": "GOOD"}]', '{"model": "GOOD", "draft_model": "X"}', '{"GOOD": 1, "X": 2}'),
    *("chat: GOOD\nreview: X", "prod: [GOOD]\nnext: [X]", "models:\n  a: {id: GOOD}\n  X: {replicas: 2}"),
    *("all:\n  a: {url: hf://GOOD}\n  b: {url: X}", "models:\n- name: X\n  base_model: GOOD", "- a: GOOD\n- b: X"),
    *("old: &a [X]\nmodel: GOOD\nmodels: *a", "model: GOOD\nargs: [--model, X]", "model: GOOD\nllm: {name: X}"),
    *("model: GOOD\nenv:\n- {name: MODEL, value: X}", "models: [GOOD, {engine: X}]"),
]


@pytest.mark.parametrize("text", WHERE_A_MODEL_STANDS)
def test_what_stands_where_a_model_stands_is_checked_or_unclear(text):
    for name in ("Llama 3.1 70B", "mistral", "gpt-4o", "corp/bot"):
        found = read(text.replace("X", name))
        assert any(name in each for each in [*found.ids, *(entry.text for entry in found.unread)])


@pytest.mark.parametrize(
    "text", ["GOOD X", "GOOD/X", "GOOD (else X)", "GOOD,X\nBAD,X", "# Ours\n- GOOD\n  - X", "X,b\nGOOD,BAD"]
)
def test_a_name_with_a_version_is_no_remark(text):
    for name in ("Llama 3.1 70B", "gpt-4o", "llama3"):
        assert name in outcome(text.replace("X", name))[0]


EDGES = ["", " ", ",", ";", "\t", "|", ": ", " - ", '"', "'", "(", ")", "[", "]", "{", "}", "`", "**", "=", ". ", "\n"]
WORDS = ["model", "team", "name", "repo", "note", "Total", "TBD", "-", "*", "|--|", "#1 pick", "#N/A", "x/y", GOOD, "7"]
NOISE = st.lists(st.sampled_from(EDGES[1:] + WORDS + ["\n"] * 6 + [","] * 6), max_size=14).map("".join)
TARGETS = st.sampled_from([BAD, PLAIN, "solo", "new/upload-v2"])


def outcome(text):
    """What stops a pass (ids, unread entries, a refusal), and the notes."""
    try:
        found = read(text)
    except BadInput:
        return None, None
    return " ".join([*found.ids, *(entry.text for entry in found.unread + found.maybe)]), " ".join(found.notes)


@settings(max_examples=600)
@given(NOISE, st.sampled_from(EDGES[1:]), TARGETS, st.sampled_from(EDGES), NOISE, st.sampled_from(["", "# ", "// "]))
def test_an_id_anywhere_is_checked_or_named(before, left, target, right, after, comment):
    text = f"{before}{comment}{left}{target}{right}{after if right else ''}"
    stops, notes = outcome(text)
    if stops is not None:
        assert target in stops + notes
        # Only a comment mark on its own line can make a known model a mere note.
        line = next(line for line in text.split("\n") if target in line)
        assert target in stops or not is_known(target) or "#" in line or "//" in line


@settings(max_examples=200)
@given(
    st.lists(st.lists(st.sampled_from([*WORDS, "", "# old", '"open', "a b"]), min_size=2, max_size=3), max_size=4),
    st.sampled_from(",;\t|"),
    st.data(),
)
def test_a_row_of_a_table_is_never_a_comment(rows, delimiter, data):
    row = data.draw(st.permutations([BAD, data.draw(st.sampled_from([*WORDS, "# old", "#ml", "//"]))]))
    rows.insert(data.draw(st.integers(0, len(rows))), row)
    stops, _ = outcome("\n".join(map(delimiter.join, [["team", "model"], ["x", GOOD], *rows])))
    assert stops is None or BAD in stops


@given(
    st.recursive(
        st.sampled_from([*WORDS, BAD, f"or\n{BAD}.", None]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*WORDS, BAD]), inner, max_size=3),
    ),
    st.sampled_from([None, 1]),
)
def test_a_model_anywhere_in_json_stops_a_pass(value, indent):
    text = json.dumps({"model": GOOD, "more": value}, indent=indent)
    assert (BAD in outcome(text)[0]) == (BAD in text)
