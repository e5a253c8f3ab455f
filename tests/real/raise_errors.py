"""Makes real mistakes with torch and Transformers, and prints each one's traceback as JSON. Runs in .venv-real."""

import json
import runpy
import socket
import sys
import traceback
from pathlib import Path

import torch
import torch.distributed as dist
import transformers as tf
from transformers.distributed import DistributedConfig

FOLDER = Path(sys.argv[1])
STARTER = runpy.run_path(sys.argv[2])
CONFIG = tf.Qwen3Config(
    vocab_size=32, hidden_size=32, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2,
    num_key_value_heads=2, head_dim=16,
)  # fmt: skip
IDS = torch.ones(1, 3, dtype=torch.long)


def load(**options):
    return tf.AutoModelForCausalLM.from_pretrained(FOLDER, **options)


def port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        dist.TCPStore("127.0.0.1", taken.getsockname()[1], 1, is_master=True)


def half_a_head():
    """What a rank holds when there are more ranks than key-value heads."""
    model = load()
    model.model.layers[0].self_attn.k_proj = torch.nn.Linear(32, 8)
    model(IDS)


def failed_compile():
    def neuron(*_):
        raise RuntimeError("the scheduler gave up")

    torch.compile(torch.sin, backend=neuron)(torch.ones(2))


def no_weights():
    CONFIG.save_pretrained(FOLDER / "bare")
    tf.AutoModelForCausalLM.from_pretrained(FOLDER / "bare")


def in_a_group_of_one(mistake):
    def make():
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        try:
            mistake()
        finally:
            dist.destroy_process_group()

    return make


MISTAKES = {
    "no torchrun": lambda: dist.init_process_group("gloo"),
    "no process group": dist.get_rank,
    "split without torchrun": lambda: load(distributed_config=DistributedConfig(tp_size=2)),
    "port in use": port_in_use,
    "two process groups": in_a_group_of_one(lambda: dist.init_process_group("gloo")),
    "too few ranks": in_a_group_of_one(lambda: load(distributed_config=DistributedConfig(tp_size=2))),
    "device_map": lambda: load(distributed_config=DistributedConfig(tp_size=2), device_map="cpu"),
    "experts": lambda: DistributedConfig(tp_size=2, ep_size=3),
    "half a head": half_a_head,
    "two devices": lambda: torch.ones(2, device="meta") + torch.ones(2),
    "failed compile": failed_compile,
    "no weights": no_weights,
    "misspelt": lambda: CONFIG.hiden_size,
    "starter, no tokenizer": lambda: STARTER["load_tokenizer"](FOLDER, ""),
    "starter, no folder": lambda: STARTER["fetch"](str(FOLDER / "absent"), None),
}

if __name__ == "__main__":
    tf.AutoModelForCausalLM.from_config(CONFIG).save_pretrained(FOLDER)
    logs = {}
    for name, mistake in MISTAKES.items():
        try:
            mistake()
        except Exception:
            logs[name] = traceback.format_exc()
    print(json.dumps(logs))
