"""Reading a Diffusers pipeline's folder."""

import pytest

from tests.service.folders.test_local_model import BIN, POINTER, tensors, write
from trainium_support.domain.recipes.scripts.fingerprint import files_fingerprint, weights_fingerprint
from trainium_support.service.folders.local_model import read_folder

UNET = "unet/diffusion_pytorch_model.safetensors"
HALF = "unet/diffusion_pytorch_model.fp16.safetensors"
INDEX = {
    "_class_name": "StableDiffusionPipeline",
    "unet": ["diffusers", "UNet2DConditionModel"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
    "scheduler": ["diffusers", "DDIMScheduler"],
    "safety_checker": [None, None],
    "requires_safety_checker": False,
}
WHOLE = {
    "model_index.json": INDEX,
    "unet/config.json": {},
    UNET: tensors(4, 5),
    "text_encoder/config.json": {},
    "text_encoder/model.safetensors": tensors(7),
    "tokenizer/tokenizer.json": {},
    "scheduler/scheduler_config.json": {},
}
SHARDED = {UNET: None, f"{UNET}.index.json": {"weight_map": {"w": "1.safetensors"}}}


@pytest.mark.parametrize(
    ("changes", "parameters"),
    [
        ({}, 27),
        ({HALF: tensors(4, 5), "everything.safetensors": tensors(27), "config.json": {}}, 27),
        ({UNET: None, HALF: tensors(4, 5)}, 27),
        (SHARDED | {"unet/1.safetensors": tensors(4, 5)}, 27),
        ({UNET: None, "unet/diffusion_pytorch_model.bin": BIN}, None),
    ],
)
def test_each_part_is_counted_once(tmp_path, changes, parameters):
    model = read_folder(write(tmp_path, WHOLE | changes))
    facts, fault = model.facts, model.fault
    assert (facts.library, facts.task, facts.parameters, fault) == ("diffusers", "text-to-image", parameters, None)


@pytest.mark.parametrize("name", ["StableDiffusionInpaintPipeline", "WanPipeline", ["own", "FluxPipeline"], None])
def test_other_pipelines_are_not_text_to_image_whatever_their_card_says(tmp_path, name):
    changes = {"model_index.json": INDEX | {"_class_name": name}, "README.md": "---\npipeline_tag: text-to-image\n---"}
    facts = read_folder(write(tmp_path, WHOLE | changes)).facts
    assert (facts.library, facts.task) == ("diffusers", None)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({UNET: None}, "unet: its weights"),
        ({UNET: None, "unet/config.json": None}, "unet: its folder is missing"),
        ({UNET: POINTER}, "Git LFS pointer"),
        (SHARDED, "1.safetensors is missing"),
        ({"text_encoder/model.safetensors": b"x"}, "text_encoder: model.safetensors has a damaged"),
        ({"tokenizer/tokenizer.json": "{"}, "tokenizer.json is not valid JSON"),
        ({"scheduler/scheduler_config.json": b""}, "scheduler_config.json is empty"),
        ({"model_index.json": {}}, "lists no part"),
    ],
)
def test_a_broken_part_is_a_fault_and_gives_no_partial_size(tmp_path, changes, cause):
    model = read_folder(write(tmp_path, WHOLE | changes))
    assert cause in model.fault and model.facts.parameters is None


@pytest.mark.parametrize("name", [*WHOLE, "checkpoint-5/model.safetensors"])
def test_the_fingerprint_covers_the_parts_and_nothing_else(tmp_path, name):
    write(tmp_path, WHOLE)
    before = files_fingerprint(tmp_path, weights_fingerprint(tmp_path), None)
    write(tmp_path, {name: INDEX | {"changed": 1}})
    assert (files_fingerprint(tmp_path, weights_fingerprint(tmp_path), None) != before) == (name in WHOLE)
