"""Prints, for each configuration, the bytes of its weights and of the most tensors that are alive as it runs.

The tensors have shapes but no numbers, so that real sizes cost no time.
"""

import json
import sys
import weakref

import torch
import transformers
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Peak(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.alive = weakref.WeakKeyDictionary()
        self.most = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function.is_view:  # of a weight, or of a tensor that is counted already
            return result
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            self.alive.setdefault(tensor.untyped_storage(), tensor.untyped_storage().nbytes())
            self.most = max(self.most, sum(self.alive.values()))
        return result


def measure(stated, loader, shape, answer):
    config = transformers.AutoConfig.for_model(**stated)
    config.use_cache = bool(answer)
    dtype = torch.float32 if config.model_type == "whisper" else torch.bfloat16
    with torch.device("meta"):
        model = getattr(transformers, loader).from_config(config, dtype=dtype, attn_implementation="eager").eval()
    with FakeTensorMode(allow_non_fake_inputs=True), torch.device("meta"), torch.no_grad(), Peak() as peak:
        is_text = model.main_input_name == "input_ids"
        inputs = {model.main_input_name: torch.ones(shape, dtype=torch.long if is_text else dtype)}
        if is_text:
            inputs["attention_mask"] = torch.ones(shape, dtype=torch.long)
        if answer:
            sides = (transformers.StaticCache(config, max_cache_len=length) for length in answer)
            inputs["past_key_values"] = transformers.EncoderDecoderCache(*sides)
            inputs["decoder_input_ids"] = torch.ones(shape[0], 1, dtype=torch.long)
        model(**inputs)
    return {
        "parameters": model.num_parameters(),
        "weights": sum(p.nbytes for p in model.parameters()),
        "peak": peak.most,
    }


if __name__ == "__main__":
    print(json.dumps([measure(*case) for case in json.loads(sys.argv[1])]))
