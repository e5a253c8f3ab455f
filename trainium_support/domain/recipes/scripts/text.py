"""Models that generate from a prompt, with or without a picture."""

import math
from typing import Any

from trainium_support.domain.recipes.scripts.generating import decoded, follow_answers, generate
from trainium_support.domain.recipes.scripts.inputs import check_lengths, given_texts, in_batches
from trainium_support.domain.recipes.scripts.interface import Batch, Job, Match, Output, Runner
from trainium_support.domain.recipes.scripts.loading import load_config, load_tokenizer, load_weights
from trainium_support.domain.recipes.scripts.settings import LOADER, SHARDING

CHUNK = 512  # the most tokens of a prompt that are read at once
NO_CHUNKS = ("falcon", "mimo_v2_flash", "minimax", "openai-gpt", "recurrent_gemma")  # Transformers fails on theirs


class Generator:
    """Generates greedily, with a cache of fixed size. It needs torch, transformers and accelerate."""

    flags = ("ranks", "context", "batch", "prompt", "input", "new-tokens")

    def __init__(self, job: Job, read_prompts: Any) -> None:
        self.job, self.read_prompts = job, read_prompts
        self.config = load_config(job.folder).get_text_config()
        self.tokenizer = load_tokenizer(job.folder, job.hub_id)
        self.chunk: int | None = None

    def load(self) -> None:
        import torch

        job = self.job
        if job.cores == 1:
            self.model = load_weights(job.folder).to(job.device)
            return
        sharing = split(load_config(job.folder), job.cores)
        torch.distributed.init_process_group("gloo" if job.device == "cpu" else job.device)
        mesh = torch.distributed.init_device_mesh(job.device, (job.cores,))
        self.model = load_weights(job.folder, distributed_config=sharing, device_mesh=mesh)

    def run(self, batch: Batch) -> Output:
        import torch
        from transformers import CompileConfig

        job = self.job
        use_full_length_cache()
        # Transformers moves the token ids to the device, but not the pixels. Whole numbers, such as a grid, stay here.
        inputs = {
            name: value.to(self.model.device) if torch.is_tensor(value) and value.is_floating_point() else value
            for name, value in batch.inputs.items()
        }
        compiling = CompileConfig(backend=job.backend, fullgraph=False, dynamic=False, mode="default")
        compiling._compile_all_devices = True
        options = {"compile_config": compiling, "max_cache_len": job.context, "prefill_chunk_size": self.chunk}
        return generate(self.model, self.tokenizer, job, batch, **inputs, **options)

    def read(self) -> list[Batch]:
        job = self.job
        prompts, encode = self.read_prompts(job, self.tokenizer, self.config)
        lengths = {prompt: encode([prompt])["input_ids"].shape[1] for prompt in prompts}
        # Only a table of positions has a hard end.
        limit = None if hasattr(self.config, "rope_parameters") else getattr(self.config, "max_position_embeddings", 0)
        check_lengths([lengths[prompt] for prompt in prompts], job.context, limit, job.new_tokens)
        # Some releases drop the picture from a chunk. Mamba and RWKV have no attention heads to size its cache by.
        if "Image" in LOADER or self.config.model_type in NO_CHUNKS or not hasattr(self.config, "num_attention_heads"):
            print("This model cannot take its prompt in chunks, so the prompt is read whole and not compiled.")
        else:
            self.chunk = min(CHUNK, 2 ** math.ceil(math.log2(max(16, *lengths.values()))))
        step, room = self.chunk or 1, min(job.context, limit or job.context) - job.new_tokens

        def padded(group: list[str]) -> Any:
            """To whole chunks, because each new shape is compiled again."""
            width = min(math.ceil(max(lengths[prompt] for prompt in group) / step) * step, room)
            return encode(group, padding="max_length", padding_side="left", max_length=width, truncation=False)

        return in_batches(prompts, job.batch, padded)

    def show(self, batch: Batch, output: Output) -> list[str]:
        return [f"generated {text!r}" for text in decoded(self.tokenizer, self.job, batch, output)]

    def compare(self, batch: Batch, output: Output) -> Match:
        return follow_answers(self.model, self.tokenizer, batch.inputs, output.value)


def split(config: Any, cores: int) -> Any:
    """How Transformers is to share the model between the cores."""
    from packaging.version import Version  # Transformers brings it
    from transformers import __version__
    from transformers.distributed import DistributedConfig

    sharding, text = SHARDING, config.get_text_config()
    plan, heads = text.base_model_tp_plan or {}, text.to_dict().get("num_key_value_heads")
    if sharding == "unknown":  # only a layer's key has a *
        sharding = "tensor" if any("*" in key for key in plan) else "expert" if text.base_model_ep_plan else "none"
    if sharding == "none" and not plan:
        raise ValueError(f"Transformers has no plan to split this model's layers. Use one core, not {cores}.")
    if plan.get("layers.*.self_attn.k_proj") == "colwise" and isinstance(heads, int) and heads % cores:
        raise ValueError(f"{cores} cores cannot share {heads} key-value heads. Use a number that divides {heads}.")
    # From Transformers 5.25 no tensor plan names the experts, which would stay whole on every core.
    experts_stay_whole = text.base_model_ep_plan and Version(__version__).release >= (5, 25)
    has_experts = getattr(text, "enable_moe_block", True)  # a Gemma 4 without them would split less by that plan
    by_expert = sharding == "expert" or (experts_stay_whole and has_experts)
    return DistributedConfig(tp_size=cores, ep_size=cores if by_expert else 1)


def use_full_length_cache() -> None:
    """A sliding window's own cache is compiled again for every token. The mask still keeps to the window."""
    from transformers.cache_utils import STATIC_LAYER_TYPE_MAPPING as layers

    layers["sliding_attention"] = layers["chunked_attention"] = layers["full_attention"]
    layers["hybrid_sliding"] = layers["hybrid"]


def as_prompt(reader: Any, tokenizer: Any, config: Any, text: str, content: Any) -> str:
    """`content` as a user's turn in a chat, or `text` for a model with no chat template."""
    if reader.chat_template:
        chat = [{"role": "user", "content": content}]
        text = reader.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    # Gemma needs <bos>, which Gemma 4's tokenizer leaves out.
    tokens = tokenizer.encode(text, add_special_tokens=not reader.chat_template)
    if "gemma" in config.model_type and tokenizer.bos_token and tokenizer.bos_token_id not in tokens:
        return f"{tokenizer.bos_token}{text}"
    return text


def text_prompts(job: Job, tokenizer: Any, config: Any) -> tuple[list[str], Any]:
    """The prompts, and the function that makes the model's inputs of some of them."""

    def encode(prompts: list[str], **padding: Any) -> Any:
        texts = [as_prompt(tokenizer, tokenizer, config, prompt, prompt) for prompt in prompts]
        return tokenizer(texts, add_special_tokens=not tokenizer.chat_template, return_tensors="pt", **padding)

    own = "What is the capital of France?" if tokenizer.chat_template else "The capital of France is"
    return given_texts(job) or [own], encode


def picture_prompts(job: Job, tokenizer: Any, config: Any) -> tuple[list[str], Any]:
    """The prompts, and the function that makes the model's inputs of some. --input is a picture, or prompts."""
    from PIL import Image, ImageOps, UnidentifiedImageError
    from transformers import AutoProcessor

    reader = AutoProcessor.from_pretrained(job.folder, trust_remote_code=False)
    reader.tokenizer.pad_token = tokenizer.pad_token
    picture = Image.new("RGB", (224, 224), "red")
    if job.input:
        try:
            picture = ImageOps.exif_transpose(Image.open(job.input)).convert("RGB")
            job = job._replace(input=None)
        except UnidentifiedImageError:
            print(f"{job.input} is no picture, so its lines are read as prompts about a red square.")

    def encode(prompts: list[str], **padding: Any) -> Any:
        texts = []
        for prompt in prompts:
            content = [{"type": "image"}, {"type": "text", "text": prompt}]
            texts.append(as_prompt(reader, tokenizer, config, getattr(reader, "image_token", "") + prompt, content))
        options = {"add_special_tokens": not reader.chat_template, "return_tensors": "pt"}
        return reader(text=texts, images=[[picture]] * len(texts), **options, **padding)

    own = "What colour is this picture?" if reader.chat_template else "The colour of this picture is"
    return given_texts(job) or [own], encode


_fits: type[Runner] = Generator
