"""A stand-in for torch-neuronx, so that the starter's Trainium path runs on a CPU with real torch and Transformers.

It shows what the starter asks of the backend, and what it does when the backend says no. It shows nothing about the
real compiler or chip. `device.py` is the `neuron` device, `compiler.py` the `neuron` compile backend, and `control.py`
what a test can set and see. tests/real/neuron.py puts it on a script's path.
"""

import os
from types import SimpleNamespace

import psutil
import torch

from . import compiler, control, device

torch._C._get_accelerator = lambda *_: torch.device("cpu")
torch.compile = compiler.compile
control.report("start", environment={k: v for k, v in os.environ.items() if k.startswith(("NEURON_", "HF_DEACT"))})
if "host_bytes" in control.FAULTS:
    _memory = psutil.virtual_memory()._replace(available=control.FAULTS["host_bytes"])
    psutil.virtual_memory = lambda: _memory


def _on_host(function, host_name):
    def call(name, *args, **kwargs):
        control.report(function.__name__, name=name)
        return function(host_name, *args, **kwargs)

    return call


if device.IS_FOLLOWED:
    device.register()
else:
    torch.neuron = SimpleNamespace()
    torch.distributed.init_process_group = _on_host(torch.distributed.init_process_group, "gloo")
    torch.distributed.init_device_mesh = _on_host(torch.distributed.init_device_mesh, "cpu")
torch.neuron.synchronize = lambda: control.report("synchronize")
torch.neuron.get_dynamo_metrics = lambda: list(compiler.METRICS)
torch.neuron.reset_dynamo_metrics = compiler.METRICS.clear
torch.neuron.max_memory_allocated = lambda: 2_500_000_000
