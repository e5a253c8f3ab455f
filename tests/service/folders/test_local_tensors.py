"""A folder's tensors against its config.json. tests/real/test_checkpoints.py holds the rules against the libraries."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.service.folders.test_local_model import LLAMA, framed, write
from tests.service.folders.test_planned_starter import ask  # noqa: F401 (a fixture)
from trainium_support.domain.errors import BadInput
from trainium_support.service.folders.local_model import read_folder

CONFIG = LLAMA | {"vocab_size": 10, "hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2}
CONFIG |= {"num_attention_heads": 2, "num_key_value_heads": 1}
LAYER = {"self_attn.q_proj": [8, 8], "self_attn.k_proj": [4, 8], "self_attn.v_proj": [4, 8], "self_attn.o_proj": [8, 8]}
LAYER |= {"mlp.gate_proj": [12, 8], "mlp.up_proj": [12, 8], "mlp.down_proj": [8, 12], "input_layernorm": [8]}
MODEL = {f"model.layers.{number}.{name}.weight": shape for number in (0, 1) for name, shape in LAYER.items()}
MODEL |= {"model.embed_tokens.weight": [10, 8], "lm_head.weight": [10, 8], "model.norm.weight": [8]}
SETTINGS = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": 2, "target_modules": ["q_proj"]}
UP = "model.layers.1.mlp.up_proj.weight"


def lora(width=8, depth=2):
    name = "base_model.model.model.layers.{}.self_attn.q_proj.lora_{}.weight"
    halves = {"A": [2, width], "B": [width, 2]}
    return {name.format(number, half): shape for number in range(depth) for half, shape in halves.items()}


def file_of(shapes):
    """A shape of None leaves the tensor out."""
    header, end = {}, 0
    for name, shape in shapes.items():
        if shape is not None:
            start, end = end, end + 2 * math.prod(shape)
            header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    return framed(header) + bytes(end)


def whole(folder, shapes=MODEL, config=CONFIG):
    return write(folder, {"config.json": config, "model.safetensors": file_of(shapes), "tokenizer.json": {}})


def adapter(base, shapes, settings=SETTINGS):
    settings = settings | {"base_model_name_or_path": base}
    return {"adapter_config.json": settings, "adapter_model.safetensors": file_of(shapes)}


@pytest.mark.parametrize(
    ("tensors", "settings", "cause"),
    [
        ({}, {}, None),
        ({"v_head.weight": [1, 8], "model.layers.0.self_attn.rotary_emb.inv_freq": [2]}, {}, None),
        ({"lm_head.weight": None}, {"tie_word_embeddings": True}, None),
        ({"lm_head.weight": None}, {}, "lm_head"),
        ({UP: [0]}, {}, UP),
        ({UP: [6, 8]}, {}, "6 × 8"),
        ({UP: None}, {}, UP),
        ({f"{UP}_scale": []}, {}, "quantization_config"),
        ({f"_orig_mod.{UP}": [12, 8]}, {}, "_orig_mod."),
        ({UP.replace("weight", "base_layer.weight"): [12, 8]}, {}, "merge_and_unload"),
        ({}, {"vocab_size": 11}, "vocab_size is 11"),
        ({}, {"num_hidden_layers": 3}, "layer 2"),
        ({}, {"num_hidden_layers": 1}, "2 layers"),
        ({}, {"architectures": ["LlamaForSequenceClassification"]}, "labels"),
    ],
)
def test_a_whole_model(tmp_path, tensors, settings, cause):
    fault = read_folder(whole(tmp_path, MODEL | tensors, CONFIG | settings)).fault
    assert cause in fault if cause else fault is None


def test_a_class_that_fsdp_renamed_is_the_class_itself(tmp_path):
    model = read_folder(whole(tmp_path, config=CONFIG | {"architectures": ["FSDPLlamaForCausalLM"]}))
    assert (model.facts.model_class, model.fault) == ("LlamaForCausalLM", None)


@pytest.mark.parametrize(
    ("shapes", "rank", "cause"),
    [
        (lora(), 2, None),
        (lora(), 4, "rank 2"),
        (lora(6), 2, "6 × 6"),
        (lora(depth=3), 2, "3 layers"),
        ({}, 2, "no ten"),
    ],
)
def test_an_adapter_of_a_folder(tmp_path, shapes, rank, cause):
    files = adapter(whole(tmp_path / "base"), shapes, SETTINGS | {"r": rank})
    fault = read_folder(write(tmp_path / "lora", files)).fault
    assert cause in fault if cause else fault is None


@pytest.mark.parametrize(("width", "depth", "fits"), [(4096, 32, True), (2048, 32, False), (4096, 16, False)])
def test_an_adapter_of_a_base_on_the_hub(ask, width, depth, fits):  # noqa: F811
    row = ask(adapter("acme/Lynx-8B", lora(width, depth))).row
    assert (row.merged is not None) == fits


SHAPES = st.none() | st.lists(st.integers(0, 12), max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 12) | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(sorted(CONFIG)), inner, max_size=2),
    max_leaves=4,
)
KEYS = [*CONFIG, *SETTINGS, "text_config", "id2label", "layer_types", "head_dim", "num_experts", "rank_pattern"]
KEYS += ["_name_or_path", "quantization_config"]
CHANGES = st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2)
TYPES = st.sampled_from(["llama", "qwen3_moe", "gemma3", "llava", "gpt2", "bert", "nemotron_h", "mamba"])


def changes_to(shapes):
    return st.dictionaries(st.sampled_from(sorted(shapes)) | st.text(".01a\n", max_size=6), SHAPES, max_size=3)


@given(TYPES, CHANGES, changes_to(MODEL), CHANGES, changes_to(lora()))
def test_any_folder_ends_in_an_answer_or_a_refusal(tmp_path_factory, kind, config, tensors, settings, halves):
    folder = tmp_path_factory.mktemp("any")
    base = whole(folder / "base", MODEL | tensors, CONFIG | {"model_type": kind} | config)
    for path in (base, write(folder / "lora", adapter(base, lora() | halves, SETTINGS | settings))):
        try:
            model = read_folder(path)
        except BadInput as refusal:
            assert path in str(refusal)
        else:
            assert model.fault or model.facts.parameters or model.facts.adapter
            assert json.dumps(model.notes, ensure_ascii=False).encode().decode().isprintable()
