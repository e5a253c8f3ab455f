"""Saves checkpoints as trainers leave them, and prints whether each loads as the model that it was made from.

Also whether run.py's own loading, in the script given second, accepts it. Runs in .venv-real.
"""

import json
import runpy
import shutil
import sys
from pathlib import Path

import peft
import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from tiny_models import TEXT, VISION, picture_reader, tokenizer

OUT, SCRIPT = Path(sys.argv[1]), runpy.run_path(sys.argv[2])
UP = "model.layers.1.mlp.up_proj.weight"
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
originals = {}


def loader(kind):
    return {"llava": tf.AutoModelForImageTextToText, "bert": tf.AutoModelForSequenceClassification}.get(
        kind.partition("-")[0], tf.AutoModelForCausalLM
    )


def whole(name, config, **options):
    torch.manual_seed(0)
    model = loader(name).from_config(config, dtype=torch.bfloat16)
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)  # or a norm that loading makes up would be the same
    model.save_pretrained(OUT / name, **options)
    (picture_reader(None) if name == "llava" else tokenizer()).save_pretrained(OUT / name)
    originals[name] = name


def adapter(name, base, **settings):
    model = loader(base).from_pretrained(OUT / base)
    peft.get_peft_model(model, peft.LoraConfig(r=2, init_lora_weights=False, **settings)).save_pretrained(OUT / name)
    originals[name] = name


def copy(name, change=dict, **settings):
    """Of the folder whose name comes before the first hyphen."""
    originals[name] = name.partition("-")[0]
    folder = shutil.copytree(OUT / originals[name], OUT / name)
    weights, config = next(folder.glob("*.safetensors")), min(folder.glob("*config.json"))
    save_file({key: value.contiguous().clone() for key, value in change(load_file(weights)).items()}, weights)
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))


def renamed(old, new):
    return lambda tensors: {key.replace(old, new, 1): value for key, value in tensors.items()}


def without(part):
    return lambda tensors: {key: value for key, value in tensors.items() if part not in key}


def each(part, change):
    return lambda tensors: {key: change(value) if part in key else value for key, value in tensors.items()}


def adding(*names):
    return lambda tensors: tensors | {name: torch.full((1, 64), 0.5) for name in names}


def with_prediction_layer(tensors):
    layer = {key.replace(".1.", ".2."): value for key, value in tensors.items() if "layers.1." in key}
    return adding("model.layers.2.eh_proj.weight")(tensors | layer)


def in_fp8(tensors):
    return each(UP, lambda value: (value * 16).to(torch.float8_e4m3fn))(tensors) | {f"{UP}_scale": torch.tensor(1 / 16)}


def write():
    whole("llama", tf.LlamaConfig(**TEXT))
    whole("tied", tf.Qwen3Config(**TEXT, tie_word_embeddings=True))
    whole("moe", tf.Qwen3MoeConfig(**TEXT, **EXPERTS))
    whole("fused", tf.Qwen3MoeConfig(**TEXT, **EXPERTS), save_original_format=False)
    whole("hybrid", tf.Qwen3NextConfig(**TEXT | {"num_hidden_layers": 4}, **EXPERTS))
    whole("gpt2", tf.GPT2Config(vocab_size=128, n_embd=32, n_layer=2, n_head=2))
    whole("bert", tf.BertConfig(**TEXT))
    whole("llava", tf.LlavaConfig(vision_config=tf.CLIPVisionConfig(**VISION), text_config=tf.LlamaConfig(**TEXT)))
    whole("wider", tf.LlamaConfig(**TEXT | {"hidden_size": 96}))
    for depth in (1, 3):
        whole(f"depth{depth}", tf.LlamaConfig(**TEXT | {"num_hidden_layers": depth}))
    adapter("lora", "llama", target_modules=["q_proj", "down_proj"])
    adapter("dora", "llama", target_modules="all-linear", use_dora=True, rank_pattern={"v_proj": 4})
    adapter("first", "llama", target_modules=["q_proj"], layers_to_transform=[0], modules_to_save=["lm_head"])
    adapter("conv", "gpt2", target_modules=["c_attn"])

    copy("llama-fsdp-class", architectures=["FSDPLlamaForCausalLM"])
    copy("llama-fp32", each("", torch.Tensor.float))
    copy("llama-value-head", adding("v_head.summary.weight", "medusa_head.0.linear.weight"))
    copy("llama-inv-freq", adding("model.layers.0.self_attn.rotary_emb.inv_freq"))
    copy("llama-mtp", with_prediction_layer)
    copy("llama-mtp-declared", adding("model.layers.2.mlp.up_proj.weight"), num_nextn_predict_layers=1)
    copy("llama-mtp-apart", adding("mtp.layers.0.mlp.up_proj.weight"))
    copy("llama-doubled-prefix", renamed("", "model."))
    copy("tied-bare", renamed("model.", ""))
    copy("tied-head-too", lambda tensors: tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"]})
    copy("tied-head-only", renamed("model.embed_tokens", "lm_head"))
    copy("gpt2-masks", lambda tensors: tensors | {"transformer.h.0.attn.bias": torch.ones(1, 1, 256, 256).bool()})

    for prefix in ("_orig_mod.", "module.", "base_model.model.", "policy."):
        copy(f"llama-under-{prefix}", renamed("", prefix))
    copy("bert-under-net", renamed("", "net."))
    copy("llama-checkpointed", renamed(".mlp", "._checkpoint_wrapped_module.mlp"))
    copy("llama-unmerged", renamed("q_proj", "q_proj.base_layer"))
    copy("llama-emptied", each("proj", lambda value: value.new_empty(0)))
    copy("gpt2-flattened", each("c_fc", torch.flatten))
    copy("llama-one-rank", each("q_proj", lambda value: value[:32]))
    copy("moe-one-rank", each("experts", lambda value: value[:16]))
    for part in ("layers.1.", "lm_head", "model.norm", "layers.0.input_layernorm", "k_proj"):
        copy(f"llama-without-{part}", without(part))
    copy("moe-without-an-expert", without("1.mlp.experts.3"))
    copy("bert-without-a-layer", without("layer.1."))
    copy("bert-without-its-head", without("classifier"))
    copy("llava-without-a-layer", without("language_model.model.layers.1."))
    for key, value in {"vocab_size": 130, "hidden_size": 96, "intermediate_size": 66, "num_hidden_layers": 1}.items():
        copy(f"llama-other-{key}", **{key: value})
    copy("llama-fp8", in_fp8)
    copy("llama-int8", each(UP, lambda value: (value * 100).to(torch.int8)))

    copy("lora-emptied", each("", lambda value: value.new_empty(0)))
    copy("lora-no-tensors", without(""))
    copy("lora-half", without("1.mlp.down_proj.lora_B"))
    copy("lora-compiled", renamed("model.layers", "_orig_mod.model.layers"))
    copy("lora-no-prefix", renamed("base_model.model.", ""))
    copy("lora-other-rank", r=4)
    for base in ("wider", "depth1", "depth3", "gpt2"):
        copy(f"lora-on-{base}", base_model_name_or_path=str(OUT / base))


def base_of(folder):
    settings = folder / "adapter_config.json"
    return json.loads(settings.read_text())["base_model_name_or_path"] if settings.exists() else None


def output(name):
    torch.manual_seed(len(name))  # so that tensors made up in loading differ
    base = base_of(OUT / name)
    model = loader(name).from_pretrained(base or OUT / name, dtype=torch.bfloat16)
    model = peft.PeftModel.from_pretrained(model, OUT / name) if base else model
    return model(input_ids=torch.tensor([[2, 3, 4, 5]])).logits


def is_same(name):
    return torch.equal(output(name), output(originals[name]))


def script_loads(name):
    if base := base_of(OUT / name):
        return bool(SCRIPT["merged_model"](OUT / name, Path(base)))
    return bool(SCRIPT["load_weights"](OUT / name, loader(name).__name__))


def holds(check, name):
    try:
        return check(name)
    except Exception:  # a bad checkpoint fails in any way at all
        return False


if __name__ == "__main__":
    write()
    print(json.dumps({name: [holds(is_same, name), holds(script_loads, name)] for name in originals}))
