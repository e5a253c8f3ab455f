# mypy: ignore-errors
# ruff: noqa: F821 (dry_run is the next part)
"""python3 run.py --dry-run            split it with no weights, and measure one core's memory

It needs torch, transformers and accelerate. Image models also need pillow, and some need torchvision.
It only reads the model's files, and exits 1 if the model generates no text, or on one core other text than the CPU.
"""

import math

from trainium_support.domain.recipes.scripts.frame import CORES, add_count, check_loading, simulated

IMAGES = False  # whether the model takes a picture with its prompt
SHARDING = "none"  # "tensor", "expert", "none", or "unknown" to go by the model's configuration
CONTEXT = None  # how many tokens the cache holds for each prompt
BATCH = None  # how many prompts run at once
NEW_TOKENS = 32
NEAR_TIE = 8  # how many of bf16's smallest steps a token may score below the CPU's choice
CHUNK = 512  # prompts are padded to a multiple of this, because each new shape is compiled again
SKIPPED = ["*/*", "consolidated*"]  # files that are not downloaded
NO_CHUNKS = ("falcon", "mimo_v2_flash", "minimax", "openai-gpt", "recurrent_gemma")  # Transformers fails on theirs
REHEARSAL = (
    "A rehearsal proves that the model loads, can be split, takes its prompt and generates text. "
    "It cannot show that the model compiles, fits in a core's memory, or gives the right output on Trainium."
)


def add_arguments(parser):
    about = "measure one core's memory, from config.json alone"
    parser.add_argument("--dry-run", action="store_const", const=dry_run, help=about)
    add_count(parser, "ranks", CORES, "processes to use, one for each core")
    add_count(parser, "context", CONTEXT, "tokens that the cache holds for each prompt, such as 32768 or 32k")
    add_count(parser, "batch", BATCH, "prompts to run at once")


def loader():
    from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

    return AutoModelForImageTextToText if IMAGES else AutoModelForCausalLM


def split(config, ranks):
    """How Transformers is to share the model between the ranks."""
    from transformers.distributed import DistributedConfig

    sharding, text = SHARDING, config.get_text_config()
    plan, heads = text.base_model_tp_plan or {}, text.to_dict().get("num_key_value_heads")
    if sharding == "unknown":  # only a layer's key has a *
        sharding = "tensor" if any("*" in key for key in plan) else "expert" if text.base_model_ep_plan else "none"
    if sharding == "none" and not plan:
        raise ValueError(f"Transformers has no plan to split this model's layers. Use one rank, not {ranks}.")
    if plan.get("layers.*.self_attn.k_proj") == "colwise" and isinstance(heads, int) and heads % ranks:
        raise ValueError(f"{ranks} ranks cannot share {heads} key-value heads. Use a number that divides {heads}.")
    return DistributedConfig(tp_size=ranks, ep_size=ranks if sharding == "expert" else 1)


def load(folder, device, ranks):
    import torch
    from transformers import AutoConfig

    options = {"dtype": torch.bfloat16, "output_loading_info": True}
    options |= {"trust_remote_code": False, "use_kernels": False}  # both would run code from the Hub
    if ranks > 1:
        options["distributed_config"] = split(AutoConfig.from_pretrained(folder, trust_remote_code=False), ranks)
        torch.distributed.init_process_group("gloo" if device == "cpu" else device)
        options["device_mesh"] = torch.distributed.init_device_mesh(device, (ranks,))
    model, report = loader().from_pretrained(folder, **options)
    check_loading(model, report)
    return model if ranks > 1 else model.to(device)


def prompt(folder, batch, chunk):
    """The tokenizer and the model's inputs."""
    from transformers import AutoProcessor, AutoTokenizer

    reader = (AutoProcessor if IMAGES else AutoTokenizer).from_pretrained(folder, trust_remote_code=False)
    tokenizer = reader.tokenizer if IMAGES else reader
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    options = {"padding": True, "padding_side": "left", "pad_to_multiple_of": chunk, "return_tensors": "pt"}
    text, question = "The capital of France is", "What is the capital of France?"
    if IMAGES:
        from PIL import Image

        options["images"] = [[Image.new("RGB", (224, 224), "red")]] * batch
        text = f"{getattr(reader, 'image_token', '')}The colour of this picture is"
        question = [{"type": "image"}, {"type": "text", "text": "What colour is this picture?"}]
    if reader.chat_template:
        chat = [{"role": "user", "content": question}]
        text = reader.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        options["add_special_tokens"] = False  # the template has added them
    if not tokenizer.encode(text, add_special_tokens=False):  # without its files, a tokenizer loads empty
        raise ValueError("The tokenizer is missing. Save it beside the weights.")
    return tokenizer, reader(text=[text] * batch, **options)


def takes_chunks(model):
    """Whether the prompt can be read in compiled chunks. It is decided first, so that any later error is a failure."""
    config = model.config.get_text_config()
    # Some releases drop the picture from a chunk. Mamba and RWKV have no attention heads to size a chunk's cache by.
    return not IMAGES and hasattr(config, "num_attention_heads") and config.model_type not in NO_CHUNKS


def shortfalls(model, tokenizer, inputs, tokens):
    """How far each token scores below this model's own choice, in bf16's smallest steps. The model is made to follow
    the tokens, so those after a near-tie are checked too."""
    import torch

    found = []

    def follow(_, scores):
        token, best = tokens[len(found)], scores[0].argmax().item()
        step = 2 ** (math.frexp(scores[scores.isfinite()].abs().max())[1] - 8)
        found.append(((scores[0, best] - scores[0, token]).item() / step, token, best))
        return torch.full_like(scores, -math.inf).index_fill(1, torch.tensor([token]), 0)

    options = {"do_sample": False, "num_beams": 1, "max_new_tokens": len(tokens), "use_cache": True}
    model.generate(**inputs, **options, pad_token_id=tokenizer.pad_token_id, logits_processor=[follow])
    return [(gap, place, token, best) for place, (gap, token, best) in enumerate(found, 1)]


def cpu_match(folder, chunk, answers, weight_bytes):
    import psutil  # accelerate brings it

    if 1.5 * weight_bytes > psutil.virtual_memory().available:
        return "? the model is too large for this host's free memory"
    try:
        model, (tokenizer, inputs) = load(folder, "cpu", 1), prompt(folder, 1, chunk)
        steps = [step for answer in set(map(tuple, answers)) for step in shortfalls(model, tokenizer, inputs, answer)]
    except Exception as error:  # no fault of the chip's
        return f"? the CPU run failed ({type(error).__name__}: {error})"
    if any(math.isnan(gap) for gap, *_ in steps):
        return "? the CPU's output is not a number"
    for gap, place, token, best in steps:
        if gap > NEAR_TIE:
            return f"N token {place} is {tokenizer.decode(token)!r}, where the CPU gives {tokenizer.decode(best)!r}"
    ties = sorted({place for _, place, token, best in steps if token != best})
    return f"~ near-tie at token {', '.join(map(str, ties))}" if ties else "Y"


def run_model(folder, device, args):
    import torch
    from transformers import CompileConfig

    ranks, context, batch = args.ranks, args.context, args.batch
    if device == "cpu":
        # Transformers would otherwise put the ranks on whichever accelerator this machine has.
        torch._C._get_accelerator = lambda *_: torch.device("cpu")
        compiling = {"disable_compile": True}
    else:
        import torch_neuronx  # noqa: F401 (it adds the device to torch)

        compiling = {"compile_config": CompileConfig(backend=device, fullgraph=False, dynamic=False, mode="default")}
    chunk = min(CHUNK, max(context // 2, 1))  # a short context must leave room for the new tokens
    tokenizer, inputs = prompt(folder, batch, chunk)
    if (needed := inputs["input_ids"].shape[1] + NEW_TOKENS - 1) > context:
        print(f"The prompt and its answer do not fit in {context:,} tokens, so the cache holds {needed:,}.")
    model = load(folder, device, ranks)
    # Transformers moves the token ids to the device, but not the pixels. Whole numbers, such as a grid, stay here.
    floats = [name for name, value in inputs.items() if torch.is_tensor(value) and value.is_floating_point()]
    inputs.update({name: inputs[name].to(model.device) for name in floats})
    options = {**inputs, **compiling, "do_sample": False, "num_beams": 1, "max_new_tokens": NEW_TOKENS}
    options |= {"use_cache": True, "cache_implementation": "static", "max_cache_len": context}
    options |= {"pad_token_id": tokenizer.pad_token_id, "output_logits": True, "return_dict_in_generate": True}
    if takes_chunks(model):
        options["prefill_chunk_size"] = chunk
    else:
        print("This model cannot take its prompt in chunks, so the prompt is read whole and not compiled.")
    if simulated(device):  # a placeholder that reads as the end would leave the next tokens' graph uncompiled
        options["min_new_tokens"] = NEW_TOKENS
    output = model.generate(**options)
    if ranks > 1:
        torch.distributed.destroy_process_group()
    if simulated(device):
        return None, None
    if any(logits.isnan().any() for logits in output.logits):
        raise ValueError("The model's output is not a number (NaN). Its weights may be damaged.")
    answers = output.sequences[:, -len(output.logits) :].tolist()
    text = tokenizer.decode(answers[0], skip_special_tokens=True)
    if not text.strip():
        raise ValueError("The model ran, but generated no text.")
    is_checked = device != "cpu" and ranks == 1
    return f"generated {text!r}", cpu_match(
        folder, chunk, answers, model.get_memory_footprint()
    ) if is_checked else None
