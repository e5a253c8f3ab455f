"""`tiny_sequences.py FOLDER bart|pipelines` saves a tiny BART or two tiny pipelines, with seeded weights."""

import string
import sys
from pathlib import Path

import diffusers
import torch
import transformers

LETTERS = list(string.ascii_letters + string.punctuation)


def bart():
    """With the settings of a summary model: beams, a shortest length and forced tokens."""
    words = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *LETTERS]
    tokenizer = transformers.BartTokenizer(vocab={word: place for place, word in enumerate(words)}, merges=[])
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    config = transformers.BartConfig(
        vocab_size=len(words), d_model=16, max_position_embeddings=200, init_std=1.0, **sizes
    )
    model = transformers.BartForConditionalGeneration(config)
    settings = {"num_beams": 4, "min_length": 56, "max_length": 142, "no_repeat_ngram_size": 3, "length_penalty": 2.0}
    model.generation_config.update(forced_bos_token_id=0, forced_eos_token_id=2, early_stopping=True, **settings)
    return model, tokenizer


def shared_parts():
    words = ["<|startoftext|>", "<|endoftext|>", *LETTERS, *(f"{letter}</w>" for letter in LETTERS)]
    vocabulary = {word: place for place, word in enumerate(words)}
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPTextConfig(vocab_size=len(words), bos_token_id=0, eos_token_id=1, **sizes)
    return {
        "tokenizer": transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77),
        "text_encoder": transformers.CLIPTextModel(config),
        "vae": diffusers.AutoencoderKL(block_out_channels=[8], norm_num_groups=2, shift_factor=0.0),
    }


def stable_diffusion():
    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        block_out_channels=(8, 16),
        layers_per_block=1,
        norm_num_groups=2,
        attention_head_dim=2,
        cross_attention_dim=16,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    unchecked = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    return diffusers.StableDiffusionPipeline(unet=unet, scheduler=scheduler, **shared_parts(), **unchecked)


def flux():
    """A transformer for a denoiser, and a second text encoder that reads longer prompts than the first."""
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=2,
        num_single_layers=2,
        attention_head_dim=8,
        num_attention_heads=2,
        joint_attention_dim=16,
        pooled_projection_dim=16,
        axes_dims_rope=[2, 2, 4],
    )
    pieces = [(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", "▁", *LETTERS]]
    config = transformers.T5Config(vocab_size=len(pieces), d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    return diffusers.FluxPipeline(
        transformer=transformer,
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        tokenizer_2=transformers.T5Tokenizer(vocab=pieces, extra_ids=0),
        text_encoder_2=transformers.T5EncoderModel(config),
        **shared_parts(),
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    if sys.argv[2] == "bart":
        for part in bart():
            part.save_pretrained(folder / "bart")
    else:
        stable_diffusion().save_pretrained(folder / "stable-diffusion")
        flux().to(torch.float16).save_pretrained(folder / "flux", variant="fp16")
        painters = diffusers.pipelines.auto_pipeline.AUTO_TEXT2IMAGE_PIPELINES_MAPPING.values()
        (folder / "text-to-image.txt").write_text(" ".join(painter.__name__ for painter in painters))
