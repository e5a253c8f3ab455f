"""Models that give their output in one pass of a fixed shape."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from trainium_support.domain.recipes.scripts.inputs import check_lengths, context_within, given_texts, in_batches
from trainium_support.domain.recipes.scripts.interface import Batch, Job, Match, Output, Runner, moved
from trainium_support.domain.recipes.scripts.loading import load_config, load_tokenizer, load_weights, settings_in
from trainium_support.domain.recipes.scripts.one_pass_tasks import Item, Shown, some_numbers, tokenized
from trainium_support.domain.recipes.scripts.sentence_modules import (
    cannot_run,
    later_modules,
    pooled,
    pooling_modes,
    prompt_for,
    text_settings,
    vector_step,
)
from trainium_support.domain.recipes.scripts.settings import LOADER


class OnePass:
    """Runs the model once for each batch, in bf16, on one core."""

    loader = LOADER
    tolerance = 0.1  # of the output's size; rounding to bf16 alone moved seven real models' by 0.002 to 0.032
    processor: Any

    def __init__(self, job: Job, prepare: Callable[..., Any], describe: Callable[[Shown], str]) -> None:
        self.job, self.prepare, self.describe = job, prepare, describe
        self.config = load_config(job.folder)

    def load(self) -> None:
        model = self.load_model().to(self.job.device)
        model.config.use_cache = False
        if self.job.device == "cpu":
            hasten_on_cpu(model)
        # CLIP and its kin hold a text model too, which their `forward` would need an input for.
        self.forward = self.job.compiled(getattr(model, "get_image_features", model.forward))

    def run(self, batch: Batch) -> Output:
        import torch

        output = self.forward(**moved(batch.inputs, self.job.device))
        tensors = {name: value.to("cpu") for name, value in output.items() if torch.is_tensor(value)}
        items = [batch.items[row % len(batch.items)] for row in range(self.job.batch)]  # the repeats are checked too
        return Output([self.result(item, tensors, row) for row, item in enumerate(items)])

    def load_model(self) -> Any:
        # A checkpoint that was trained for another task has no pooler, and only training masks a sound.
        unused = ("pooler.", "masked_spec_embed") if LOADER == "AutoModel" else ("masked_spec_embed",)
        missing = []

        def is_needed(name: str) -> bool:
            missing.append(name)
            return not any(part in name for part in unused)

        model = load_weights(self.job.folder, self.loader, is_needed)
        if any(name.startswith("pooler.") for name in missing):
            model.pooler = None  # its output would be random
        return model

    def result(self, item: Item, tensors: dict[str, Any], row: int) -> dict[str, Any]:
        """One item's share of the batch's output."""
        return {name: value[row].float() for name, value in tensors.items()}

    def batches(self, items: list[Item]) -> list[Batch]:
        import torch

        def joined(group: list[Item]) -> dict[str, Any]:
            inputs = {name: torch.cat([item.inputs[name] for item in group]) for name in group[0].inputs}
            return {name: value.bfloat16() if value.is_floating_point() else value for name, value in inputs.items()}

        return in_batches(items, self.job.batch, joined)

    def show(self, batch: Batch, output: Output) -> list[str]:
        if not all(value.isfinite().all() for result in output.value for value in result.values()):
            raise ValueError("The model's output is not a number (NaN or infinite). Its weights may be damaged.")
        pairs = zip(batch.items, output.value, strict=False)
        return [
            f"{item.name} -> {self.describe(Shown(item, result, self.config, self.processor))}"
            for item, result in pairs
        ]

    def compare(self, batch: Batch, output: Output) -> Match:
        least = 1e-6 if LOADER == "AutoModel" else 1  # a score near zero would make any rounding look large
        gaps = [
            (found[name] - value).norm().item() / max(value.norm().item(), least)
            for found, expected in zip(output.value, self.run(batch).value, strict=True)
            for name, value in expected.items()
        ]
        if all(gap <= self.tolerance for gap in gaps):
            return Match("Y")
        return Match("N", f"it is off by {max(gaps):.1%}, and rounding explains at most {self.tolerance:.0%}")


class TextPass(OnePass):
    """Each text is padded to the context, because each new shape is compiled again."""

    flags: tuple[str, ...] = ("context", "batch", "prompt", "input")

    def __init__(self, job: Job, *parts: Any) -> None:
        super().__init__(job, *parts)
        self.processor = load_tokenizer(job.folder, job.hub_id)
        self.longest = self.processor.model_max_length
        self.processor.padding_side = "left" if getattr(self.config, "summary_type", "") == "last" else "right"
        padding = getattr(self.config, "pad_token_id", None)
        if padding is not None and 0 <= padding < len(self.processor):
            self.processor.pad_token_id = padding
        self.settings = settings_in(job.folder / "config_sentence_transformers.json")
        self.prompt = prompt_for(self.settings, job.prompt_name)
        self.read_modules()

    def read_modules(self) -> None:
        if modules := later_modules(self.job.folder):
            raise cannot_run(f"the module {modules[0][0]} after this kind of model")
        if self.prompt:
            raise cannot_run("a default prompt before this kind of model")

    def load_model(self) -> Any:
        model = super().load_model()
        model.config.pad_token_id = self.processor.pad_token_id  # a decoder finds a text's end by it
        return model

    def run(self, batch: Batch) -> Output:
        mask = batch.inputs["attention_mask"]
        return super().run(batch)._replace(input_tokens=int(mask.sum()), context=mask.shape[1])

    def read(self) -> list[Batch]:
        inputs = self.prepare(given_texts(self.job), self.config, self.processor)
        positions = getattr(self.config, "max_position_embeddings", None) or 0
        if positions % 64 == 2:  # RoBERTa and its kin keep the first two for padding
            positions -= 2
        limit = int(min(self.longest, positions) if positions > 0 else self.longest)
        context = context_within(self.job, limit)
        items = [tokenized(texts, self.processor, context) for texts in inputs]
        check_lengths([int(item.inputs["attention_mask"].sum()) for item in items], context, limit)
        return self.batches(items)

    def result(self, item: Item, tensors: dict[str, Any], row: int) -> dict[str, Any]:
        """Without the padding. Of a fill-mask model's large output, only the masks' share."""
        scores = {name: value[row] for name, value in tensors.items() if name.endswith("logits")}
        if LOADER == "AutoModelForSequenceClassification":
            return {"logits": scores["logits"].float()}
        kept = item.inputs["attention_mask"][0] == 1
        if LOADER == "AutoModelForMaskedLM":
            kept = item.inputs["input_ids"][0] == self.processor.mask_token_id
        return {name: value[kept].float() for name, value in scores.items()}


class Embedder(TextPass):
    """The host turns the tokens' vectors into one for the text, as sentence-transformers would."""

    flags = (*TextPass.flags, "prompt-name")

    def __init__(self, job: Job) -> None:
        super().__init__(job, self.with_prompt, self.describe_vector)
        self.text_settings = text_settings(job.folder)
        self.longest = self.text_settings.get("max_seq_length") or self.longest
        if self.config.model_type in ("t5", "mt5", "umt5", "t5gemma"):  # an embedding has no use for their decoder
            self.loader = "AutoModelForTextEncoding"
        self.skipped = 0  # how many tokens the pooling leaves out
        if self.prompt and not self.pooling.get("include_prompt", True):
            tokens = self.processor.encode(self.cased(self.prompt))
            self.skipped = len(tokens) - 1 if tokens[-1] in self.processor.all_special_ids else len(tokens)
        self.first: Any = None

    def read_modules(self) -> None:
        modules = later_modules(self.job.folder)
        if modules and modules[0][0] != "Pooling":
            raise cannot_run(f"the module {modules[0][0]} before the pooling")
        is_causal = any(name.endswith("ForCausalLM") for name in self.config.architectures or [])
        usual = {"pooling_mode": "lasttoken" if is_causal and getattr(self.config, "is_causal", True) else "mean"}
        self.pooling = json.loads((modules[0][1] / "config.json").read_bytes()) if modules else usual
        self.modes = pooling_modes(self.pooling)
        self.steps = [vector_step(name, folder) for name, folder in modules[1:]]
        self.recipe = ", then ".join([f"{' and '.join(self.modes)} pooling", *(name for name, _ in modules[1:])])
        if not modules:
            self.recipe += ", since the model names none"

    def with_prompt(self, lines: list[str], *_: Any) -> list[list[str]]:
        names = [name for name, prompt in (self.settings.get("prompts") or {}).items() if prompt]
        if names and not self.prompt and not self.job.prompt_name:
            print(f"None of the model's prompts was used. To use one, give --prompt-name {' or '.join(names)}.")
        lines = lines or ["A man is playing a guitar.", "Someone is making music.", "The invoice is overdue."]
        return [[self.cased(self.prompt + line)] for line in lines]

    def cased(self, text: str) -> str:
        return text.lower() if self.text_settings.get("do_lower_case") else text

    def result(self, item: Item, tensors: dict[str, Any], row: int) -> dict[str, Any]:
        tokens = tensors["last_hidden_state"][row][item.inputs["attention_mask"][0] == 1].float()
        vector = pooled(tokens, self.modes, self.skipped)
        for step in self.steps:
            vector = step(vector)
        return {"vector": vector[: self.settings.get("truncate_dim")]}

    def describe_vector(self, shown: Shown) -> str:
        from torch import cosine_similarity

        vector = shown.result["vector"]
        line = f"a vector of {len(vector):,} numbers, {some_numbers(vector)}"
        if self.first is None:
            self.first = vector
            return f"{line}, by {self.recipe}"
        return f"{line}, with a cosine similarity of {cosine_similarity(vector, self.first, dim=0):.2f} to the first"


class MediaPass(OnePass):
    """The picture or sound of --input, repeated to fill the batch."""

    flags = ("batch", "input")

    def load_model(self) -> Any:
        model = super().load_model()
        return model.get_encoder() if self.config.is_encoder_decoder else model

    def read(self) -> list[Batch]:
        self.processor, item = self.prepare(self.job)
        return self.batches([item])


def hasten_on_cpu(model: Any) -> None:
    """Many CPUs multiply in bf16 several times slower than in fp32. Both add up in fp32, so the result is the same."""
    import torch

    def multiply(layer: Any, numbers: Any) -> Any:
        bias = None if layer.bias is None else layer.bias.float()
        return torch.nn.functional.linear(numbers.float(), layer.weight.float(), bias).to(numbers.dtype)

    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(multiply, layer)


_fits: list[type[Runner]] = [TextPass, Embedder, MediaPass]
