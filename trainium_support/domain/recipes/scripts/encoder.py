# mypy: ignore-errors
"""
It needs torch and transformers. It runs one pass of a fixed shape in bf16, on one core. It only reads the model's
files, and exits 0 only if the output is close to the CPU's in full precision (or, with no chip, if it compiled).
"""

from trainium_support.domain.recipes.scripts.frame import add_count, check_loading, simulated

ENCODER = "embedding"  # or "classifier", which is also what a reranker is
CONTEXT = None  # every text is padded to this many tokens, because each new shape is compiled again
BATCH = None  # how many texts run at once
TOLERANCE = 0.1  # of the output's size; bf16 alone moved seven real models' by 0.002 to 0.032
QUERY = "How many people live in Berlin?"
TEXTS = ["Berlin is a wonderful city of 3.7 million people.", "The film was dull, and far too long.", "It rains."]
SKIPPED = ["*/*"]  # files that are not downloaded
REHEARSAL = (
    "A rehearsal proves that the model loads, takes its texts and gives nearly the same output in bf16. "
    "It cannot show that the model compiles, fits in a core's memory, or gives the right output on Trainium."
)


def add_arguments(parser):
    add_count(parser, "context", CONTEXT, "tokens that each text is padded to, up to the model's own limit")
    add_count(parser, "batch", BATCH, "texts to run at once")


def loader():
    from transformers import AutoModel, AutoModelForSequenceClassification

    return AutoModel if ENCODER == "embedding" else AutoModelForSequenceClassification


def load(folder, dtype):
    from transformers import AutoConfig, AutoModelForTextEncoding

    is_t5 = AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type in ("t5", "mt5", "umt5")
    kind = AutoModelForTextEncoding if is_t5 and ENCODER == "embedding" else loader()  # it has no use for a decoder
    options = {"trust_remote_code": False, "use_kernels": False}  # both would run code from the Hub
    model, report = kind.from_pretrained(folder, dtype=dtype, output_loading_info=True, **options)
    # Embeddings do not pass through the pooler.
    check_loading(model, report, lambda name: not (ENCODER == "embedding" and name.startswith("pooler.")))
    model.config.use_cache = False
    return model


def inputs_for(folder, model, context, batch):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not set(tokenizer.encode(QUERY, add_special_tokens=False)) - set(tokenizer.all_special_ids):
        raise ValueError("The tokenizer is missing. Save it beside the weights.")  # without its files, it loads empty
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    positions = getattr(model.config, "max_position_embeddings", None) or 0
    limit = min(tokenizer.model_max_length, positions if positions > 0 else context)
    if context > limit:
        print(f"This model takes at most {limit:,} tokens, so that is the length used, not {context:,}.")
    if context < (least := tokenizer.num_special_tokens_to_add(pair=True) + 2):
        raise ValueError(f"That context leaves no room for a text. Give --context {least} or more.")
    texts = [TEXTS[number % len(TEXTS)] for number in range(batch)]
    is_reranker = ENCODER == "classifier" and model.config.num_labels == 1
    options = {"padding": "max_length", "truncation": True, "max_length": min(context, limit), "return_tensors": "pt"}
    return tokenizer([QUERY] * batch, texts, **options) if is_reranker else tokenizer(texts, **options)


def numbers(output, mask):
    """A row for each text: its scores, or the vectors of its tokens without the padding's."""
    if ENCODER == "classifier":
        return output.logits.to("cpu").float()
    return output.last_hidden_state.to("cpu").float().masked_fill(mask[..., None] == 0, 0).flatten(1)


def run_model(folder, device, args):
    import torch

    if device != "cpu":
        import torch_neuronx  # noqa: F401 (it adds the device to torch)
    torch.set_grad_enabled(False)
    model = load(folder, torch.bfloat16)
    inputs = inputs_for(folder, model, args.context, args.batch)
    forward = model.to(device).forward
    if device != "cpu":
        forward = torch.compile(forward, backend=device, fullgraph=False, dynamic=False)
    output = forward(**{name: value.to(device) for name, value in inputs.items()})
    mask = inputs["attention_mask"]
    found = numbers(output, mask)
    if simulated(device):
        return None, None
    expected = numbers(load(folder, torch.float32)(**inputs), mask)
    if not (found.isfinite().all() and expected.isfinite().all()):
        raise ValueError("The model's output is not a number (NaN or infinite). Its weights may be damaged.")
    # A score near zero would make any rounding look large, so the size counts as at least 1.
    gap = ((found - expected).norm(dim=1) / expected.norm(dim=1).clamp(min=1)).max().item()
    if ENCODER == "embedding":
        answer = f"gave {output.last_hidden_state.shape[-1]:,} numbers for each token"
    elif found.shape[1] == 1:
        answer = f"scored {TEXTS[0]!r} {found[0, 0]:.2f} for {QUERY!r}"
    else:
        answer = f"labelled {TEXTS[0]!r} {model.config.id2label[found[0].argmax().item()]!r}"
    shape = f"batch {mask.shape[0]:,} and {mask.shape[1]:,} tokens"
    match = "Y" if gap <= TOLERANCE else f"N it is off by {gap:.1%}, and bf16 explains at most {TOLERANCE:.0%}"
    return f"{answer}, at {shape}, {gap:.1%} from the CPU's full precision", match
