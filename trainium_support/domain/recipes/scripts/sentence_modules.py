"""What a sentence-transformers model does besides its Transformers model, read from its own files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.loading import settings_in

# By the name in older files, in the order in which their vectors are joined.
POOLING_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


def cannot_run(what: str) -> ValueError:
    return ValueError(f"This script cannot run {what}, and the output would be wrong without it.")


def later_modules(folder: Path) -> list[tuple[str, Path]]:
    """The name and folder of each module after the Transformers model. Another package's keeps its full name."""
    modules = []
    for module in settings_in(folder / "modules.json"):
        is_standard = module["type"].startswith("sentence_transformers.")
        modules.append((module["type"].split(".")[-1] if is_standard else module["type"], folder / module["path"]))
    if modules and modules[0] != ("Transformer", folder):
        raise cannot_run(f"the module {modules[0][0]} in {modules[0][1]}")
    return modules[1:]


def text_settings(folder: Path) -> dict[str, Any]:
    """Those of the first module, such as its longest text."""
    settings: dict[str, Any] = settings_in(min(folder.glob("sentence_*_config.json"), default=folder / "none"))
    plain_text = {"text": {"method": "forward", "method_output_name": "last_hidden_state"}}
    usual = {"transformer_task": "feature-extraction", "module_output_name": "token_embeddings"}
    for name in sorted(settings.keys() - {"max_seq_length", "do_lower_case", "unpad_inputs"}):
        if settings[name] and settings[name] not in (usual.get(name), plain_text):
            raise cannot_run(f"the Transformer module's {name}")
    return settings


def prompt_for(settings: dict[str, Any], name: str | None) -> str:
    """What goes before each text: the prompt of that name, or else the model's default."""
    prompts = settings.get("prompts") or {}
    name = name or settings.get("default_prompt_name")
    if name and name not in prompts:
        raise ValueError(f"This model has no prompt named {name!r}. It has {', '.join(prompts) or 'none'}.")
    return prompts.get(name) or ""


def pooling_modes(settings: dict[str, Any]) -> list[str]:
    older = [mode for name, mode in POOLING_MODES.items() if settings.get(f"pooling_mode_{name}")]
    modes = settings.get("pooling_mode") or older or "mean"
    modes = [modes] if isinstance(modes, str) else list(modes)
    if unknown := set(modes) - set(POOLING_MODES.values()):
        raise cannot_run(f"the pooling mode {min(unknown)}")
    return modes


def pooled(tokens: Any, modes: list[str], skipped: int) -> Any:
    """One vector from a text's tokens, without the first `skipped`."""
    import torch

    places = torch.arange(1.0, len(tokens) + 1)[skipped:]
    tokens = tokens[skipped:]
    vectors = {
        "cls": tokens[0],
        "max": tokens.amax(0),
        "mean": tokens.mean(0),
        "mean_sqrt_len_tokens": tokens.sum(0) / len(tokens) ** 0.5,
        "weightedmean": places @ tokens / places.sum(),
        "lasttoken": tokens[-1],
    }
    return torch.cat([vectors[mode] for mode in modes])


def vector_step(name: str, folder: Path) -> Callable[[Any], Any]:
    """What a module after the pooling does to a vector."""
    import torch

    settings = settings_in(folder / "config.json")
    if {settings.get("module_input_name"), settings.get("module_output_name")} - {None, "sentence_embedding"}:
        raise cannot_run(f"the module {name} on anything but the text's vector")
    if name == "Normalize":
        return lambda vector: torch.nn.functional.normalize(vector, dim=0)
    if name == "Dropout":  # it only acts in training
        return lambda vector: vector
    if name == "LayerNorm":
        norm = module_weights(folder)
        return lambda vector: torch.layer_norm(vector, vector.shape, norm["norm.weight"], norm["norm.bias"])
    if name == "Dense":
        return dense_layer(settings, module_weights(folder))
    raise cannot_run(f"the module {name}")


def dense_layer(settings: dict[str, Any], weights: dict[str, Any]) -> Callable[[Any], Any]:
    import torch

    name = settings.get("activation_function", "torch.nn.Tanh")
    if not name.startswith("torch.nn.") or not hasattr(torch.nn, name.split(".")[-1]):
        raise cannot_run(f"the Dense module's activation {name}")
    activation = getattr(torch.nn, name.split(".")[-1])()
    activation.load_state_dict({key.split(".")[1]: weights[key] for key in weights if key.startswith("activation")})
    bias = weights["linear.bias"] if settings.get("bias", True) else 0

    def apply(vector: Any) -> Any:
        result = activation(weights["linear.weight"] @ vector + bias)
        if settings.get("use_residual"):
            result += vector if result.shape == vector.shape else weights["residual.weight"] @ vector
        return result

    return apply


def module_weights(folder: Path) -> dict[str, Any]:
    from transformers.modeling_utils import load_state_dict

    file = min(folder.glob("model.safetensors"), default=folder / "pytorch_model.bin")
    return {name: tensor.float() for name, tensor in load_state_dict(str(file), weights_only=True).items()}
