"""Under torchrun: loads each folder across the ranks with plain Transformers, and prints the outcomes as JSON."""

import json
import os
import sys

import torch
from transformers import AutoModelForCausalLM
from transformers.distributed import DistributedConfig


def outcome(folder):
    try:
        model = AutoModelForCausalLM.from_pretrained(folder, distributed_config=DistributedConfig(tp_size=2))
    except ValueError as error:
        return {"error": str(error)}
    parts = [(weight, getattr(weight, "_local_tensor", weight)) for weight in model.parameters()]
    return {"share": sum(part.numel() for _, part in parts) / sum(whole.numel() for whole, _ in parts)}


if __name__ == "__main__":
    torch._C._get_accelerator = lambda *_: torch.device("cpu")  # even on a machine that has a GPU
    outcomes = [outcome(folder) for folder in sys.argv[1:]]
    if os.environ["RANK"] == "0":
        print(json.dumps(outcomes))
    torch.distributed.destroy_process_group()
