"""The `neuron` device. Its tensors are host tensors whose storage is marked, so views and parameters keep the mark."""

import os
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode, _pop_mode_temporarily
from torch.utils._pytree import tree_leaves

NEURON = "neuron:0"
# Sharded weights stay on the host and talk through gloo, so several cores compile but refuse no host tensor.
IS_FOLLOWED = os.environ.get("WORLD_SIZE", "1") == "1"
# These may take both kinds of tensor on any device.
_MIXING = {"copy_", "__set__", "__getitem__", "__setitem__", "_has_compatible_shallow_copy_type"}


def register():
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("neuron")
    Placement().__enter__()


def on_device(tensor):
    return getattr(tensor.untyped_storage(), "on_neuron", False)


def _tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _place(result, neuron):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_neuron = neuron
    return result


def refuse_host(tensors):
    for number, tensor in enumerate(tensors):
        if tensor.dim() and not on_device(tensor):
            raise RuntimeError(f"Non-scalar tensor arg{number} is on cpu device, expected neuron")


def _layers(inputs):
    """Of the caches among them."""
    caches = [leaf for leaf in tree_leaves(inputs) if type(leaf).__name__.endswith("Cache")]
    caches += [part for cache in caches for part in vars(cache).values() if type(part).__name__.endswith("Cache")]
    return [layer for cache in caches for layer in vars(cache).get("layers", [])]


def _name_device(inputs, name):
    for layer in _layers(inputs):
        if getattr(layer, "device", None) is not None:
            layer.device = torch.device(name)


@contextmanager
def hidden(inputs):
    """Around a compiled call, where all is on the host. What is put in the list ends on the device, as caches do."""
    results = []
    with _pop_mode_temporarily():
        refuse_host(_tensors(inputs))
        _name_device(inputs, "cpu")
        yield results
        _name_device(inputs, NEURON)
        _place([results, [vars(layer) for layer in _layers(inputs)]], True)


def _move(tensor, *args, copy=False, **kwargs):
    if args and isinstance(args[0], torch.Tensor):
        device, dtype = torch.device(NEURON if on_device(args[0]) else "cpu"), args[0].dtype
    else:
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
    neuron = device.type == "neuron" if device else on_device(tensor)
    return _place(tensor.to(dtype or tensor.dtype, copy=copy or neuron != on_device(tensor)), neuron)


class Placement(TorchFunctionMode):
    """Follows which tensors are on the device, and refuses a host tensor beside them as the real backend does."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if function == torch.Tensor.device.__get__ and on_device(args[0]):
            return torch.device(NEURON)
        if name in ("to", "type_as"):
            return _move(*args, **kwargs)
        if name == "cpu":
            return _move(args[0], "cpu")
        if kwargs.get("device") is not None and name != "_parse_to":
            neuron = torch.device(kwargs["device"]).type == "neuron"
            return _place(function(*args, **(kwargs | {"device": "cpu"} if neuron else kwargs)), neuron)
        tensors = _tensors((args, kwargs))
        if name in _MIXING:
            neuron = name == "__getitem__" and on_device(args[0])
        elif neuron := any(map(on_device, tensors)):
            refuse_host(tensors)
        result = function(*args, **kwargs)
        return _place(result, True) if neuron else result
