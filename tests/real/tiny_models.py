"""Saves tiny models with random weights into the given folder. Runs in .venv-real."""

import shutil
import sys
from pathlib import Path

import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

WORDS = ["<unk>", "<image>", *(f"w{number}" for number in range(126))]
# No end token, so that they always go on. Large weights keep the likeliest word clear of rounding.
TEXT = {"vocab_size": len(WORDS), "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16}
TEXT |= {"num_attention_heads": 4, "num_key_value_heads": 2, "eos_token_id": None, "initializer_range": 0.2}
VISION = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION |= {"image_size": 24, "patch_size": 1}  # 576 tokens a picture, as in the real llava: more than one chunk
CHAT = "{% for part in messages[0].content %}{{ part.text or '<image>' }} {% endfor %}"


def tokenizer():
    words = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return tf.TokenizersBackend(
        tokenizer_object=words, pad_token="<unk>", extra_special_tokens={"image_token": "<image>"}
    )


def picture_reader(chat_template):
    pictures = tf.CLIPImageProcessorPil(size={"shortest_edge": 24}, crop_size=24)
    options = {"patch_size": 1, "num_additional_image_tokens": 1, "vision_feature_select_strategy": "default"}
    return tf.LlavaProcessor(pictures, tokenizer(), chat_template=chat_template, **options)


def save(folder, loader, config, reader):
    torch.manual_seed(0)
    loader.from_config(config).save_pretrained(folder, max_shard_size="100KB" if folder.name == "experts" else "1GB")
    reader.save_pretrained(folder)


def spoil(source, folder, change):
    shutil.copytree(source, folder)
    weights = load_file(source / "model.safetensors")
    change(weights)
    save_file(weights, folder / "model.safetensors")


if __name__ == "__main__":
    out = Path(sys.argv[1])
    text, images = tf.AutoModelForCausalLM, tf.AutoModelForImageTextToText
    save(out / "llama", text, tf.LlamaConfig(**TEXT), tokenizer())
    save(out / "gpt2", text, tf.GPT2Config(vocab_size=len(WORDS), n_embd=32, n_layer=1, n_head=2), tokenizer())
    falcon = tf.FalconConfig(
        vocab_size=len(WORDS), hidden_size=64, num_hidden_layers=1, num_attention_heads=4, initializer_range=0.2
    )
    falcon.eos_token_id = None
    save(out / "falcon", text, falcon, tokenizer())
    mamba = tf.MambaConfig(
        vocab_size=len(WORDS), hidden_size=32, num_hidden_layers=1, eos_token_id=None, tie_word_embeddings=False
    )
    save(out / "mamba", text, mamba, tokenizer())
    experts = tf.GptOssConfig(**TEXT, num_local_experts=4, num_experts_per_tok=2, sliding_window=4)
    save(out / "experts", text, experts, tokenizer())
    save(out / "mistral", text, tf.MistralConfig(**TEXT, sliding_window=4), tokenizer())
    windows = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
    windows |= {"tie_word_embeddings": False, "pad_token_id": None}
    save(out / "gemma", text, tf.Gemma3TextConfig(**TEXT, **windows), tokenizer())
    with_bos = tokenizer()
    with_bos.bos_token = "w0"  # which it does not add, like Gemma 4's
    with_bos.save_pretrained(out / "gemma")
    parts = {"vision_config": tf.CLIPVisionConfig(**VISION), "text_config": tf.LlamaConfig(**TEXT)}
    llava = tf.LlavaConfig(**parts, image_token_index=WORDS.index("<image>"))
    save(out / "pictures", images, llava, picture_reader(CHAT))
    save(out / "pictures-no-chat", images, llava, picture_reader(None))
    spoil(out / "llama", out / "incomplete", lambda weights: weights.pop("model.layers.1.mlp.up_proj.weight"))
    spoil(out / "llama", out / "nan", lambda weights: weights["model.norm.weight"].fill_(float("nan")))
