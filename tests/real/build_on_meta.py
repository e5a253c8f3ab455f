"""Builds a seeded sample of text generators on the meta device, and prints classes and plans. Runs in .venv-real."""

import json
import random
import sys

import torch
import transformers
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
)

LOADERS = {
    "text_classes": (transformers.AutoModelForCausalLM, MODEL_FOR_CAUSAL_LM_MAPPING_NAMES),
    "image_text_classes": (transformers.AutoModelForImageTextToText, MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES),
}


def built():
    for field, (loader, mapping) in LOADERS.items():
        for model_type in random.Random(0).sample(sorted(mapping), len(mapping) // 4):
            try:
                with torch.device("meta"):
                    model = loader.from_config(transformers.AutoConfig.for_model(model_type))
            except Exception:  # some default configurations describe no whole model
                continue
            plans = {"tensor_plan": model.tp_plan, "expert_plan": model.ep_plan}
            yield {"type": model_type, "field": field, "class": type(model).__name__} | plans


if __name__ == "__main__":
    json.dump({"version": transformers.__version__, "types": [*CONFIG_MAPPING_NAMES], "built": [*built()]}, sys.stdout)
