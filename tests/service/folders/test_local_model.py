"""Reading a model's folder. `make test-real` reads real ones."""

import io
import json
import math
import zipfile

import pytest

from trainium_support.domain.dataset.config import heads_in
from trainium_support.domain.errors import BadInput
from trainium_support.service.folders.local_model import is_folder, read_folder

LLAMA = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "num_key_value_heads": 3}
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"
FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"


def framed(header):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text


def tensors(*shape, dtype="BF16", name="w", **metadata):
    size = 2 * math.prod(shape)
    header = {"__metadata__": metadata, name: {"dtype": dtype, "shape": shape, "data_offsets": [0, size]}}
    return framed(header) + bytes(size)


def zipped():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("archive/data/0", bytes(40))
    return content.getvalue()


BIN = zipped()
OLD_BIN = bytes.fromhex("80028a0a6cfc9c46f9206aa850192e80024de9032e")  # how torch.save began before it wrote zips
PIECES = b"\n\x03\n\x01a" + b"\n\x83\x01" + bytes(131) + b"\x12\x02\x18\x01"  # SentencePiece: two, and settings
SLOW = {"tokenizer.json": None, "vocab.json": {"a": 0}, "merges.txt": "#version: 0.2\n"}
WHOLE = {"config.json": LLAMA, "model.safetensors": tensors(4, 5), "tokenizer.json": {}}
NO_WEIGHTS = {"model.safetensors": None}
SHARDED = NO_WEIGHTS | {INDEX: {"weight_map": {"a": FIRST, "b": SECOND, "c": SECOND}}}
SHARDED |= {FIRST: tensors(4, 5), SECOND: tensors(7, name="b")}


def write(folder, files):
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return str(folder)


@pytest.fixture
def read(tmp_path):
    """Reads a sound folder with some files changed; None leaves one out."""
    return lambda changes: read_folder(write(tmp_path, WHOLE | changes))


def test_a_folder_is_told_from_an_id_by_its_form():
    assert all(map(is_folder, [".", "..", "./m", "../m", "/m", "~", "~/m", ".\\m", "C:\\m"]))
    assert not any(map(is_folder, ["gpt2", "org/m", "tests", "", ".m", "~m", "https://huggingface.co/org/m", "...."]))


def test_a_sound_folder(tmp_path, monkeypatch):
    write(tmp_path / "it's mine", WHOLE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for given_as in ("./it's mine/", "~/it's mine"):
        facts = (model := read_folder(given_as)).facts
        assert (heads_in(model.config), model.path, model.notes, model.fault) == (3, tmp_path / "it's mine", (), None)
        assert (facts.id, facts.task, facts.model_type, facts.parameters) == (given_as, "text-generation", "llama", 20)
        assert (facts.chat, facts.base, facts.quantization, facts.other_format) == (False, None, None, None)


def test_only_the_listed_shards_are_counted(read):
    model = read(SHARDED | {"consolidated.safetensors": tensors(27), "pytorch_model.bin": b"PK", "m.gguf": b"GGUF"})
    assert (model.facts.parameters, model.facts.other_format, model.notes) == (27, None, ())


def test_a_snapshot_of_links(tmp_path):
    snapshot = tmp_path / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    for number, (name, content) in enumerate(WHOLE.items()):
        write(tmp_path, {f"blobs/{number}": content})
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    assert read_folder(str(snapshot)).facts.parameters == 20
    with pytest.raises(BadInput, match=r"no config\.json.*Did you mean .*/snapshots/abc\?"):
        read_folder(str(tmp_path))
    (tmp_path / "blobs" / "1").unlink()
    assert "link to a file that is gone" in read_folder(str(snapshot)).notes[0]


@pytest.mark.parametrize(
    ("changes", "cause", "parameters"),
    [
        ({"model.safetensors": POINTER}, "model.safetensors is a Git LFS pointer", None),
        ({"model.safetensors": b""}, "damaged safetensors header", None),
        ({"model.safetensors": b"\xff" * 99}, "damaged safetensors header", None),
        ({"model.safetensors": tensors(4, 5)[:20]}, "damaged safetensors header", None),
        ({"model.safetensors": tensors(41, 5).replace(b"41,", b"4\xff,")}, "damaged safetensors header", None),
        ({"model.safetensors": framed({})}, "holds no tensors", None),
        ({"model.safetensors": framed([])}, "damaged safetensors header", None),
        (
            {"model.safetensors": framed({"w": {"dtype": "F32", "shape": ["x", 9], "data_offsets": [0, 0]}})},
            "header",
            None,
        ),
        ({"model.safetensors": tensors(4, 5)[:-1]}, "model.safetensors is cut short", 20),
        (SHARDED | {SECOND: None}, f"{SECOND} is missing", None),
        (SHARDED | {FIRST: POINTER, SECOND: POINTER}, "2 of its 2 weight files", None),
        (SHARDED | {INDEX: None}, INDEX, None),
        (SHARDED | {INDEX: None, "adapter_config.json": {}}, INDEX, None),
        (SHARDED | {INDEX: "{"}, f"{INDEX} is not valid JSON", None),
        (SHARDED | {INDEX: {"weight_map": {"a": 1}}}, "lists no weight files", None),
        (SHARDED | {INDEX: {"weight_map": {"a": "\0"}}}, "is missing", None),
        (NO_WEIGHTS | {"pytorch_model.bin": POINTER}, "pytorch_model.bin is a Git LFS pointer", None),
        (NO_WEIGHTS | {"pytorch_model.bin": b""}, "pytorch_model.bin is empty", None),
        (NO_WEIGHTS | {"pytorch_model.bin": BIN[:-30]}, "pytorch_model.bin is cut short", None),
        (NO_WEIGHTS | {"pytorch_model.bin": "<html>Not found</html>"}, "or damaged", None),
        (NO_WEIGHTS | {"pytorch_model.bin.index.json": {"weight_map": {"a": "1.bin"}}, "1.bin": b""}, "is empty", None),
        (NO_WEIGHTS | {"weights.safetensors": tensors(3)}, "does not load weights.safetensors", None),
        (NO_WEIGHTS, "no weights", None),
    ],
)
def test_broken_weights_name_the_cause_and_never_give_a_partial_size(read, changes, cause, parameters):
    model = read(changes)
    assert cause in " ".join(model.notes)
    assert (bool(model.fault), model.facts.parameters, model.facts.model_type) == (True, parameters, "llama")


@pytest.mark.parametrize(
    ("changes", "note", "other_format"),
    [
        (NO_WEIGHTS | {"pytorch_model.bin": BIN}, "only in .bin files", None),
        (NO_WEIGHTS | {"m.Q4.gguf": b"GGUF"}, "GGUF files were converted from", "gguf"),
        (NO_WEIGHTS | {"m.Q4.gguf": b"GGUF", "config.json": None}, "GGUF files were converted from", "gguf"),
        ({"config.json": {}}, "no model_type", None),
        ({"adapter_config.json": {}}, "about the full model", None),
    ],
)
def test_notes_on_sound_weights(read, changes, note, other_format):
    model = read(changes)
    assert [note in text for text in model.notes] == [True]
    assert (model.facts.adapter, model.facts.other_format) == (False, other_format)
    assert model.fault is None


@pytest.mark.parametrize("name", ["pytorch_model.bin", "adapter_model.bin"])
def test_a_bin_in_the_oldest_format_is_said_not_to_be_inspected(read, name):
    adapter = {"adapter_config.json": {}} if name.startswith("adapter") else {}
    model = read(NO_WEIGHTS | adapter | {name: OLD_BIN})
    assert model.fault is None and name in model.notes[-1] and "not inspected" in model.notes[-1]


def test_nothing_in_a_bin_is_run(read, tmp_path):
    made = tmp_path / "made"
    assert read(NO_WEIGHTS | {"pytorch_model.bin": f"cos\nmkdir\n(V{made}\ntR."}).fault
    assert not made.exists()


SEES = {"config.json": {"model_type": "gemma3", "architectures": ["Gemma3ForConditionalGeneration"]}}
BERT = {"model_type": "bert", "architectures": ["BertForMaskedLM"], "vocab_size": 9}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tokenizer.json": None}, "no tokenizer"),
        ({"tokenizer.json": None, "tokenizer_config.json": {}}, "no tokenizer"),
        ({"tokenizer.json": None, "config.json": BERT}, "no tokenizer"),
        (SLOW | {"tokenizer.json": POINTER}, "tokenizer.json is a Git LFS pointer"),
        ({"tokenizer.json": '{"model": {"vo'}, "tokenizer.json is not valid JSON"),
        ({"tokenizer.json": b""}, "tokenizer.json is empty"),
        ({"tokenizer_config.json": "{"}, "tokenizer_config.json is not valid JSON"),
        ({"special_tokens_map.json": POINTER}, "special_tokens_map.json is a Git LFS pointer"),
        (SLOW | {"merges.txt": None}, "merges.txt is missing"),
        (SLOW | {"merges.txt": b""}, "merges.txt is empty"),
        (SLOW | {"vocab.json": '{"a'}, "vocab.json is not valid JSON"),
        ({"tokenizer.json": None, "tokenizer.model": POINTER}, "tokenizer.model is a Git LFS pointer"),
        *(({"tokenizer.json": None, "tokenizer.model": PIECES[:end]}, "cut short") for end in (1, 5, 7, 50, -1)),
        (SEES, "no image processor"),
        (SEES | {"preprocessor_config.json": POINTER}, "preprocessor_config.json is a Git LFS pointer"),
        ({"config.json": "\ufeff" + json.dumps(LLAMA)}, "byte order mark"),
        ({"config.json": json.dumps(LLAMA).encode("utf-16")}, "byte order mark"),
    ],
)
def test_what_stops_a_run_besides_the_weights(read, changes, cause):
    model = read(changes)
    assert cause in model.fault and model.notes == (model.fault,)


@pytest.mark.parametrize(
    "changes",
    [
        SLOW,
        {"tokenizer.model": POINTER, "vocab.json": "{"},
        {"tokenizer.json": None, "tokenizer.model": PIECES},
        {"tokenizer_config.json": {"added_tokens_decoder": {}}, "special_tokens_map.json": "{"},
        {"tokenizer.json": None, "tokenizer_config.json": {"tokenizer_class": "ByT5Tokenizer"}},
        {"tokenizer.json": None, "config.json": {"model_type": "vit", "architectures": ["ViTModel"]}},
        SEES | {"processor_config.json": {}},
    ],
)
def test_files_that_transformers_does_not_need_are_no_fault(read, changes):
    assert read(changes).notes == ()


@pytest.mark.parametrize(
    "value", ["!!timestamp x", "!!bool x", "!!int ''", "!!float ''", "2026-13-45", "!!python/name:x"]
)
def test_a_card_with_a_value_that_cannot_be_read_counts_as_none(read, value):
    model = read({"README.md": f"---\nlicense: {value}\n---\n"})
    assert (model.facts.license, model.facts.task, model.notes) == (None, "text-generation", ())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"config.json": None}, "has no config.json"),
        ({"model_index.json": "{"}, "model_index.json is not valid JSON"),
        ({"config.json": None, "checkpoint-5/config.json": LLAMA}, "Did you mean .*/checkpoint-5"),
        ({"config.json": '{\n"a": }'}, r"config.json is not valid JSON \(line 2\)"),
        ({"config.json": "[" * 100_000}, "does not hold a JSON object"),
        ({"config.json": b"\0\1\2\3\4\5\6\7"}, "is not valid JSON"),
        ({"config.json": POINTER}, "Git LFS pointer"),
    ],
)
def test_refusals(read, changes, cause):
    with pytest.raises(BadInput, match=cause):
        read(changes)


def test_paths_that_are_no_folder(tmp_path):
    write(tmp_path, WHOLE)
    for name, cause in (("gone", "no folder"), ("config.json", "is a file"), ("\0", "cannot be read")):
        with pytest.raises(BadInput, match=cause):
            read_folder(f"{tmp_path}/{name}")


@pytest.mark.parametrize(
    ("changes", "chat"),
    [
        ({"chat_template.jinja": "{{ x }}"}, True),
        ({"additional_chat_templates/tools.jinja": "{{ x }}"}, True),
        ({"chat_template.json": {"chat_template": "x"}}, True),
        ({"processor_config.json": {"chat_template": "x"}}, True),
        ({"tokenizer_config.json": {"chat_template": [{"name": "default", "template": "x"}]}}, True),
        ({"tokenizer_config.json": {"chat_template": None}}, False),
    ],
)
def test_chat_templates(read, changes, chat):
    assert read(changes).facts.chat is chat


@pytest.mark.parametrize(
    ("card", "loaded_from", "lineage"),
    [
        ("---\r\nbase_model: org/base\r\n---\r\n", "org/other", ("org/base", "finetune")),
        (b"---\nbase_model: org/base\n---\nCaf\xe9", None, ("org/base", "finetune")),
        ("---\nbase_model:\n- org/a\n- org/b\n---", None, ("org/a", "merge")),
        ("---\nbase_model: [\n---", "org/other", ("org/other", "finetune")),
        ("base_model: org/base\n---", "/cache/models--org--other/snapshots/abc", ("org/other", "finetune")),
        (None, "/data/model", (None, None)),
        (None, "out/checkpoint-500", (None, None)),
    ],
)
def test_the_declared_base(read, card, loaded_from, lineage):
    facts = read({"README.md": card, "config.json": LLAMA | {"_name_or_path": loaded_from}}).facts
    assert (facts.base, facts.relation) == lineage


@pytest.mark.parametrize("config", [None, LLAMA])
def test_an_adapter(read, config):
    adapter = {"base_model_name_or_path": "org/base", "task_type": "CAUSAL_LM"}
    files = {"config.json": config, "adapter_config.json": adapter, "adapter_model.safetensors": tensors(2)}
    model = read(NO_WEIGHTS | files)
    assert (model.facts.adapter, model.facts.base, model.facts.task) == (True, "org/base", "text-generation")
    assert model.notes == ()


def test_quantized_and_converted_weights(read):
    assert read({"config.json": LLAMA | {"quantization_config": {"quant_method": "awq"}}}).facts.quantization == "awq"
    assert read({"model.safetensors": tensors(4, dtype="I32")}).facts.quantization == "i32"
    assert read({"model.safetensors": tensors(4, format="mlx")}).facts.other_format == "mlx"


@pytest.mark.parametrize(
    ("model_type", "name", "task"),
    [
        ("gpt2", "GPT2LMHeadModel", "text-generation"),
        ("internlm2", "InternLM2ForCausalLM", "text-generation"),
        ("gemma3", "Gemma3ForConditionalGeneration", "image-text-to-text"),
        ("llama", "LlamaForSequenceClassification", "text-classification"),
        ("bert", "BertModel", "feature-extraction"),
        ("t5", "T5ForConditionalGeneration", "translation"),
        ("whisper", "WhisperForConditionalGeneration", "automatic-speech-recognition"),
        ("marian", "MarianMTModel", "translation"),
        ("chatglm", "ChatGLMModel", None),
    ],
)
def test_the_task_follows_from_the_class(read, model_type, name, task):
    config = {"model_type": model_type, "architectures": [name], "is_encoder_decoder": model_type in ("t5", "whisper")}
    assert read({"config.json": config}).facts.task == task


@pytest.mark.parametrize(
    ("name", "config", "preprocessor", "task"),
    [
        ("Dinov2Model", {"image_size": 518}, None, "image-feature-extraction"),
        ("ViTModel", {}, {"image_mean": [0.5]}, "image-feature-extraction"),
        ("Wav2Vec2Model", {"vocab_size": 32}, {"sampling_rate": 16000}, "audio-feature-extraction"),
        ("Wav2Vec2ForPreTraining", {"vocab_size": 32, "conv_stride": [5]}, None, "audio-feature-extraction"),
    ],
)
def test_a_bare_model_of_pictures_or_sound_needs_no_tokenizer(read, name, config, preprocessor, task):
    config = config | {
        "model_type": name.removesuffix("Model").removesuffix("ForPreTraining").lower(),
        "architectures": [name],
    }
    model = read({"config.json": config, "preprocessor_config.json": preprocessor, "tokenizer.json": None})
    assert (model.facts.task, model.fault) == (task, None)


def test_an_embedding_model_with_a_chat_models_class(read):
    assert read({"modules.json": []}).facts.task == "sentence-similarity"
    facts = read({"README.md": "---\npipeline_tag: text-ranking\nlicense: mit\n---"}).facts
    assert (facts.task, facts.license) == ("text-ranking", "mit")
