"""What one rank really holds: the installed Transformers on the meta device, in a fake process group."""

import copy
import gc
import inspect
import logging
import re
import warnings
from collections import Counter
from typing import ClassVar, NamedTuple

import torch
import torch.distributed.tensor.debug
import transformers
from packaging.version import Version
from torch.distributed.tensor import DTensor
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import cache_utils
from transformers.distributed import DistributedConfig
from transformers.models.auto import modeling_auto

IMAGE_TYPES = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
TYPES = sorted({*modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, *IMAGE_TYPES})
LONG = 10_000_019  # like no other size

warnings.simplefilter("ignore")
logging.disable(logging.CRITICAL)
torch.set_num_threads(1)
torch.set_grad_enabled(False)
# There are no values to set and no log to write, and these would be most of the time.
transformers.PreTrainedModel.init_weights = torch.nn.Linear.reset_parameters = lambda _: None
torch.nn.Embedding.reset_parameters = torch.nn.modules.conv._ConvNd.reset_parameters = lambda _: None
transformers.PreTrainedConfig.__repr__ = object.__repr__
# As in the starter script, a layer with a window holds the whole context.
_LAYERS = cache_utils.STATIC_LAYER_TYPE_MAPPING
for _kind in ("sliding_attention", "chunked_attention", "hybrid_sliding"):
    _LAYERS[_kind] = _LAYERS["hybrid" if "hybrid" in _kind else "full_attention"]
gc.freeze()


class Remembering(TorchDispatchMode):
    """torch works out the shape of each result in slow Python. This asks it once for each operation and shapes."""

    results: ClassVar = {}
    routed = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented
        kwargs = kwargs or {}
        if operation.overloadpacket is torch.ops.aten.sort:
            Remembering.routed = args[0].numel()
        if kwargs.get("device") == torch.device("cpu") and operation is torch.ops.aten._to_copy.default:
            ranks = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 0
            if args[0].is_meta and args[0].shape == (2, ranks):
                # Expert parallelism asks how many tokens go to and come from each rank. All of them stay here.
                return torch.tensor([[self.routed] + [0] * (ranks - 1)] * 2)
        if operation.is_view or operation is torch.ops.aten.empty.memory_format:
            return operation(*args, **kwargs)
        if operation.namespace != "aten" or operation._schema.is_mutable:
            return operation(*args, **kwargs)
        key = operation, _outline(args), _outline([*kwargs.items()])
        if known := self.results.get(key):
            return torch.empty_strided(known[0], known[1], dtype=known[2], device="meta")
        result = operation(*args, **kwargs)
        if type(result) is torch.Tensor and result.is_meta:
            self.results[key] = result.shape, result.stride(), result.dtype
        return result


def _outline(value):
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype, value.is_meta
    return tuple(map(_outline, value)) if isinstance(value, list | tuple) else (type(value), value)


class Cache(NamedTuple):
    layers: Counter
    """As in `Shape.caches`."""
    state_bytes: int
    grows_elsewhere: bool


def configured(config):
    config = copy.deepcopy(config)
    return transformers.CONFIG_MAPPING[config.pop("model_type")].from_dict(config)


def sharding_of(config):
    """As the starter decides it."""
    parts = config, config.get_text_config()
    if any("*" in key for part in parts for key in part.base_model_tp_plan or {}):
        return "tensor"
    return "expert" if any(part.base_model_ep_plan for part in parts) else "none"


def splits_by_expert(config):
    """As the starter decides it, for a model that has experts."""
    has_plan = any(part.base_model_ep_plan for part in (config, config.get_text_config()))
    return has_plan and (sharding_of(config) == "expert" or Version(transformers.__version__) >= Version("5.25"))


def build(config, ranks=1):
    made = configured(config)
    images = config["model_type"] in IMAGE_TYPES
    loader = transformers.AutoModelForImageTextToText if images else transformers.AutoModelForCausalLM
    with torch.device("meta"), Remembering():
        model = loader.from_config(made, dtype=torch.bfloat16)
    if ranks > 1:
        _join(ranks)
        by_expert = splits_by_expert(made) and getattr(made.get_text_config(), "enable_moe_block", True)
        wanted = DistributedConfig(tp_size=ranks, ep_size=ranks if by_expert else 1)
        if (key := (ranks, wanted.ep_size)) not in _meshes:
            _meshes[key] = model.prepare_distribute_model(wanted)
        wanted, _, mesh = _meshes[key]
        model = model.maybe_distribute_model(model, wanted, mesh)
    model.tie_weights()
    return model.eval()


_meshes = {}


def _join(ranks):
    group = torch.distributed
    if group.is_initialized() and group.get_world_size() != ranks:
        group.destroy_process_group()
        _meshes.clear()
        torch.distributed.tensor.debug._clear_sharding_prop_cache()
    if not group.is_initialized():
        group.init_process_group("fake", store=FakeStore(), rank=0, world_size=ranks)


def held(weight):
    return (weight._local_tensor if isinstance(weight, DTensor) else weight).numel()


def general(name):
    return re.sub(r"\.\d+\.", ".*.", name)


def run(model):
    """Raises if a few tokens cannot pass through the model."""
    cache = transformers.StaticCache(config=model.config, max_cache_len=LONG)
    # A mask over so long a cache is no burden, as nothing on this device has values.
    name = "cache_params" if "cache_params" in inspect.signature(model.forward).parameters else "past_key_values"
    with Remembering():
        model(input_ids=torch.zeros((1, 8), dtype=torch.long, device="meta"), use_cache=True, **{name: cache})
    layers, state, elsewhere = Counter(), 0, False
    for layer in cache.layers:
        tensors = {name: value for name, value in vars(layer).items() if torch.is_tensor(value)}
        if (keys := tensors.pop("keys", None)) is not None:
            _, heads, length, width = keys.shape
            layers[heads, (width + tensors.pop("values").shape[-1]) * length // LONG] += 1
        others = [*tensors.values(), *(t for v in vars(layer).values() if isinstance(v, dict) for t in v.values())]
        others = [tensor for tensor in others if torch.is_tensor(tensor) and tensor.ndim]
        elsewhere |= any(max(tensor.shape) > LONG // 50 for tensor in others)
        state += sum(tensor.nbytes for tensor in others if LONG not in tensor.shape)
    return Cache(layers, state, elsewhere)


def cached_layers(config):
    """How many layers cache keys. It needs no forward pass."""
    layers = transformers.StaticCache(config=config, max_cache_len=LONG).layers
    return sum(hasattr(layer, "max_cache_len") for layer in layers)
