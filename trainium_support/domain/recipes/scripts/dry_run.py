"""Measuring one core's memory with no weights."""

import inspect
import os
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.interface import Job
from trainium_support.domain.recipes.scripts.loading import load_config
from trainium_support.domain.recipes.scripts.settings import LOADER
from trainium_support.domain.recipes.scripts.text import split, use_full_length_cache

CORE_BYTES: int | None = None  # all the memory of one core
USABLE_SHARE = 1.0  # of that, for the weights and the cache
SHORT_CONTEXT = 1024  # the default, which stands for one short prompt
DRY_RUN_SHOWS = (
    "A dry run shows whether the model can be split, and what its weights and cache take on one core. "
    "It cannot show that the weights load, that the model compiles, or how much more memory a run takes on Trainium."
)


def build_empty(folder: Path, cores: int) -> Any:
    """The first core's part of the model, with shapes but no numbers. The other cores are only pretended."""
    import torch
    import transformers
    from torch.testing._internal.distributed.fake_pg import FakeStore
    from transformers.initialization import no_tie_weights

    torch._C._get_accelerator = lambda *_: torch.device("cpu")
    config = load_config(folder)
    with torch.device("meta"), no_tie_weights():  # as in loading, weights are tied after they are split
        model = getattr(transformers, LOADER).from_config(config, dtype=torch.bfloat16, trust_remote_code=False)
    if cores > 1:
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(cores))
        torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=cores)
        sharing, _, mesh = model.prepare_distribute_model(split(config, cores))
        model = model.maybe_distribute_model(model, sharing, mesh)
    model.tie_weights()
    return model.eval()


def fill_cache(model: Any, job: Job) -> list[dict[str, Any]]:
    """Runs a few tokens, which gives each layer's cache its full size. Returns what each layer holds."""
    import torch
    from transformers import StaticCache

    use_full_length_cache()
    cache = StaticCache(model.config, max_cache_len=job.context)
    takes = inspect.signature(model.forward).parameters  # the name depends on the model and the release
    name = next((name for name in ("cache", "cache_params") if name in takes), "past_key_values")
    tokens = torch.zeros(job.batch, min(job.context, 8), dtype=torch.long, device="meta")
    try:
        with torch.no_grad():
            model(input_ids=tokens, use_cache=True, **{name: cache})
    except Exception as error:
        if "meta" in str(error).lower():  # the device that has no numbers
            raise ValueError(f"This model's code needs real numbers, so only --cpu can try it. {error}") from error
        advice = " Its layers may not split this many ways: try fewer cores." if job.cores > 1 else ""
        raise ValueError(f"The forward pass failed ({type(error).__name__}: {error}).{advice}") from error
    return [vars(layer) for layer in cache.layers]


def bytes_in(holders: Any, width: int | None = None) -> int:
    """The bytes in this core's part of all the tensors, with numbers of their own width unless one is given."""
    from torch import is_tensor
    from torch.utils._pytree import tree_leaves

    parts = [getattr(leaf, "_local_tensor", leaf) for leaf in tree_leaves(holders) if is_tensor(leaf) and leaf.dim()]
    return sum(part.numel() * (width or part.element_size()) for part in parts)


def check_context(config: Any, context: int) -> None:
    """Memory alone would let through a context that the model was not made for."""
    limit, rope = getattr(config, "max_position_embeddings", None), getattr(config, "rope_parameters", None) or {}
    if limit and rope.get("rope_type") == "yarn":
        limit = max(limit, int((rope.get("original_max_position_embeddings") or 0) * (rope.get("factor") or 0)))
    if limit and context > max(limit, SHORT_CONTEXT):
        raise ValueError(f"A context of {context:,} tokens is longer than the model's limit of {limit:,}.")


def dry_run(job: Job) -> str:
    """Reads only config.json, and succeeds only if a forward pass ran and the figures fit."""
    model = build_empty(job.folder, job.cores)
    check_context(model.config.get_text_config(), job.context)
    weights = bytes_in([*model.parameters()], width=2)
    print(f"One core's weights: {weights:,} bytes in bf16", flush=True)
    layers = fill_cache(model, job)
    cache = bytes_in([(layer.get("keys"), layer.get("values")) for layer in layers])
    print(f"One core's cache: {cache:,} bytes, for {job.context:,} tokens and a batch of {job.batch:,}")
    total = bytes_in([*model.parameters(), layers])
    if rest := total - weights - cache:
        print(f"Also on that core: {rest:,} bytes, for other state (such as Mamba's) and weights kept in 32 bits")
    if not CORE_BYTES:
        raise ValueError("The forward pass ran, but the memory of this chip's cores is not known.")
    room = CORE_BYTES * USABLE_SHARE
    holds = f"one core would hold {total / 1e9:,.1f} GB of its {CORE_BYTES / 1e9:.1f} GB"
    if total > room:
        verdict = "It does not fit" if total > CORE_BYTES else "It is too tight to be sure"
        advice = "More cores" if weights > room else "A shorter context, a smaller batch or more cores"
        raise ValueError(f"{verdict}: {holds}, and {1 - USABLE_SHARE:.0%} must stay free. {advice} may help.")
    print(DRY_RUN_SHOWS)
    return f"{holds}, which fits. Nothing ran on a chip."
