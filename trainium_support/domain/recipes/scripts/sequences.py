"""Models that encode their input, and then generate text from it."""

import math
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.generating import Watch, follow_answers, greedy
from trainium_support.domain.recipes.scripts.inputs import check_lengths, given_texts, in_batches
from trainium_support.domain.recipes.scripts.interface import Batch, Job, Match, Output, Runner, simulated
from trainium_support.domain.recipes.scripts.loading import download_files, load_config, load_tokenizer, load_weights
from trainium_support.domain.recipes.scripts.media import load_sound

TO_TRANSLATE = "The house is wonderful."
TO_SUMMARIZE = (
    "The town library will reopen on Monday after a year of repairs. A storm tore off part of its roof last spring, "
    "and rain ruined about two thousand books. Local people raised most of the money for the work, and volunteers "
    "spent their weekends drying and sorting what could be saved. The building now has a reading room for children, "
    "and it will stay open until nine in the evening. The mayor thanked everyone who helped."
)


class EncodeThenGenerate:
    """Generates greedily, with a cache of fixed size. The encoder is one graph, and the decoder two or three."""

    library = "transformers"
    tokenizer: Any

    def __init__(self, job: Job, positions: int | None) -> None:
        """`positions` is how many tokens the decoder can generate."""
        self.job, self.new_tokens = job, min(job.new_tokens, positions or job.new_tokens)
        self.loading: dict[str, Any] = {}
        self.options: dict[str, Any] = {}
        if job.backend and self.new_tokens < job.new_tokens:
            print(f"This model generates at most {self.new_tokens:,} tokens, not {job.new_tokens:,}.")

    def load(self) -> None:
        import transformers

        self.model = load_weights(self.job.folder, **self.loading).to(self.job.device)
        transformers.logging.set_verbosity_error()  # Whisper warns at every call about options that it sets itself
        settings = self.model.generation_config
        if self.job.backend and (settings.num_beams or 1) > 1:
            print(
                f"The model's settings ask for {settings.num_beams} beams. This run uses one, so its text may differ."
            )
        settings.forced_eos_token_id = None  # or an answer that was stopped would look finished
        # By itself, `generate` would compile neither the encoder nor the decoder's first step.
        self.encoder = self.job.compiled(self.model.get_encoder())
        self.model.forward = self.job.compiled(self.model.forward)

    def run(self, batch: Batch) -> Output:
        watch, mask = Watch(self.job), batch.inputs.get("attention_mask")
        inputs = {name: value.to(self.model.device) for name, value in batch.inputs.items()}
        options = greedy(self.tokenizer, self.new_tokens) | self.options
        if simulated(self.job.device):  # a placeholder that reads as the end would leave a graph uncompiled
            options["min_new_tokens"] = self.new_tokens
        sequences = self.model.generate(
            encoder_outputs=self.encoder(**inputs),
            attention_mask=inputs.get("attention_mask"),
            cache_implementation="static",
            disable_compile=True,
            logits_processor=[watch],
            **options,
        )
        answers = watch.answers(self.model, sequences)
        output = Output(answers, output_tokens=sum(map(len, answers)), first_token_at=watch.first_token_at)
        return output if mask is None else output._replace(input_tokens=int(mask.sum()), context=mask.shape[1])

    def texts(self, batch: Batch, output: Output) -> list[str]:
        """Each answer in quotes, with a word if it is unfinished."""
        texts = []
        for answer in output.value[: len(batch.items)]:
            text = self.tokenizer.decode(answer, skip_special_tokens=True).strip()
            if not text and self.job.prompt is None and self.job.input is None:
                raise ValueError("The model ran, but generated no text.")
            is_stopped = len(answer) == self.new_tokens and answer[-1] != self.tokenizer.eos_token_id
            texts.append(
                f"{text!r}, unfinished after {len(answer)} tokens (--new-tokens)" if is_stopped else repr(text)
            )
        return texts

    def compare(self, batch: Batch, output: Output) -> Match:
        return follow_answers(self.model, self.tokenizer, batch.inputs, output.value, **self.options)

    @staticmethod
    def download(model: str) -> Path:
        return download_files(model, ("*/*", "*.fp32*"))  # some hold a second copy of their weights


class Translator(EncodeThenGenerate):
    """Translates or summarizes. It needs torch, transformers, accelerate and, for some tokenizers, sentencepiece."""

    def __init__(self, job: Job, *parts: Any) -> None:
        self.config, self.tokenizer = load_config(job.folder), load_tokenizer(job.folder, job.hub_id)
        positions = most_positions(self.config, "decoder")
        super().__init__(job, positions and positions - 1)

    def read(self) -> list[Batch]:
        job, limit = self.job, most_positions(self.config, "encoder")
        room = min(job.context, limit or job.context)
        tasks = getattr(self.config, "task_specific_params", None) or {}
        prefixes = {name: task["prefix"] for name, task in tasks.items() if task.get("prefix")}
        texts = given_texts(job)
        if prefixes and not all(text.startswith(tuple(prefixes.values())) for text in texts):
            print(
                f"Your text is run as it is. This model may need a task before it, such as {min(prefixes.values())!r}."
            )
        texts = texts or [self.own_text(prefixes, room)]
        lengths = [len(self.tokenizer.encode(text, verbose=False)) for text in texts]
        check_lengths(lengths, job.context, limit)
        if room < job.context:
            print(f"This model takes at most {room:,} tokens, so that is the context, not {job.context:,}.")
        # One shape for all, so that it compiles once. A rehearsal proves no size, and a CPU is slow at the full one.
        width = max(lengths) if job.device == "cpu" else room
        if job.device != "cpu":
            print(f"Each text is padded to {width:,} tokens. If yours are all shorter, a smaller --context is faster.")
        padding = {"padding": "max_length", "max_length": width, "truncation": False, "return_token_type_ids": False}
        return in_batches(texts, job.batch, lambda group: self.tokenizer(group, **padding, return_tensors="pt"))

    def own_text(self, prefixes: dict[str, str], room: int) -> str:
        """T5 learns its task from the first words, which its configuration lists."""
        if translation := next((words for task, words in prefixes.items() if task.startswith("translation")), None):
            return translation + TO_TRANSLATE
        prefix = prefixes.get("summarization", "")
        summarizes = prefix or self.config.model_type in ("bart", "led") or "pegasus" in self.config.model_type
        fits = len(self.tokenizer.encode(prefix + TO_SUMMARIZE, verbose=False)) <= room
        return prefix + (TO_SUMMARIZE if summarizes and fits else TO_TRANSLATE)

    def load(self) -> None:
        super().load()
        is_told = self.model.generation_config.forced_bos_token_id is not None
        if self.job.backend and self.config.model_type in ("m2m_100", "nllb-moe", "mbart") and not is_told:
            print("No target language is set. To choose one, set forced_bos_token_id in generation_config.json.")

    def show(self, batch: Batch, output: Output) -> list[str]:
        if self.job.prompt is None and self.job.input is None:
            print(f"The input was {batch.items[0]!r}")
        return [f"generated {text}" for text in self.texts(batch, output)]

    @staticmethod
    def flags(*parts: Any) -> set[str]:
        return {"context", "batch", "prompt", "input", "new-tokens"}


class Transcriber(EncodeThenGenerate):
    """Writes down speech, in its own language. It needs torch, transformers and accelerate."""

    def __init__(self, job: Job, *parts: Any) -> None:
        config, self.tokenizer = load_config(job.folder), load_tokenizer(job.folder, job.hub_id)
        if config.model_type != "whisper":
            raise ValueError(f"Of the speech models that generate, this script runs Whisper, not {config.model_type}.")
        super().__init__(job, config.max_target_positions - 4)  # the first four name the language and the task
        self.loading = {"dtype": "float32", "attn_implementation": "eager"}  # as in AWS's example
        self.options = {"force_unique_generate_call": True, "return_timestamps": False}

    def read(self) -> list[Batch]:
        import numpy as np
        from transformers import AutoFeatureExtractor

        reader = AutoFeatureExtractor.from_pretrained(self.job.folder, trust_remote_code=False)
        sound = load_sound(self.job.input, reader.sampling_rate)
        windows = np.array_split(sound, math.ceil(len(sound) / reader.n_samples))
        if self.job.input is None:
            print('The input is a made-up voice that asks "How are you?". Give a WAV file of your own with --input.')
        if len(windows) > 1:
            print(
                f"Whisper hears {reader.chunk_length} s at once, so the sound is run as {len(windows)} parts of "
                f"{len(windows[0]) / reader.sampling_rate:.1f} s. A word that falls between two may be misheard."
            )
        options = {"sampling_rate": reader.sampling_rate, "return_attention_mask": False, "return_tensors": "pt"}
        return in_batches(windows, self.job.batch, lambda group: reader(group, **options))

    def show(self, batch: Batch, output: Output) -> list[str]:
        return [f"heard {text}" for text in self.texts(batch, output)]

    @staticmethod
    def flags(*parts: Any) -> set[str]:
        return {"batch", "input", "new-tokens"}


def most_positions(config: Any, side: str) -> int | None:
    """Of the "encoder" or the "decoder". T5 has no table of positions, and so no limit."""
    config = getattr(config, side, config)
    return getattr(config, f"max_{side}_position_embeddings", getattr(config, "max_position_embeddings", None))


_fits: tuple[type[Runner], ...] = (Translator, Transcriber)
