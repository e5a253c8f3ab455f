"""Invented models with real-shaped configurations, for the tests of plans."""

from tests.support.dataset import NEW, model, parquet, row

STACK = NEW._replace(library_version="5.24.0")
"""A release whose way of splitting each type is known."""
CONFIG = {
    "model_type": "qwen3",
    "architectures": ["Qwen3ForCausalLM"],
    "hidden_size": 5120,
    "intermediate_size": 25600,
    "num_hidden_layers": 64,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151936,
    "max_position_embeddings": 40960,
    "tie_word_embeddings": False,
}
PLANNED = [
    model("acme/Heron-32B", "qwen3", 32.762, config_file=CONFIG),
    model("acme/Crooked-32B", "qwen3", 32.7, config_file=CONFIG | {"num_hidden_layers": -3}),
    model("someone/heron-tune", "qwen3", 32.762, config_file=CONFIG, pipeline_tag=None),
]
CORES = {"acme/Heron-32B": 4, "acme/Crooked-32B": 4, "acme/Lynx-70B": 8, "acme/Lynx-8B": 1}
ROWS = [row(name, stack=STACK, cores=cores) for name, cores in CORES.items()]


def publish(hub):
    hub.models += PLANNED
    hub.files |= {"data/planned.parquet": parquet(ROWS)}
