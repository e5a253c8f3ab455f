"""Models that encode their input, and then generate text from it."""

import math
from typing import Any

from trainium_support.domain.recipes.scripts.generating import decoded, follow_answers, generate
from trainium_support.domain.recipes.scripts.inputs import check_lengths, context_within, given_texts, in_batches
from trainium_support.domain.recipes.scripts.interface import Batch, Job, Match, Output, Runner, moved
from trainium_support.domain.recipes.scripts.loading import load_config, load_tokenizer, load_weights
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

    verb: str

    def __init__(self, job: Job, positions: int | None) -> None:
        """`positions` is how many tokens the decoder can generate."""
        if job.backend and positions and positions < job.new_tokens:
            print(f"This model generates at most {positions:,} tokens, not {job.new_tokens:,}.")
            job = job._replace(new_tokens=positions)
        self.job, self.tokenizer = job, load_tokenizer(job.folder, job.hub_id)
        self.loading: dict[str, Any] = {}
        self.options: dict[str, Any] = {}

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
        inputs = moved(dict(batch.inputs), self.job.device)
        mask = inputs.get("attention_mask")
        options = {"encoder_outputs": self.encoder(**inputs), "attention_mask": mask, "disable_compile": True}
        output = generate(self.model, self.tokenizer, self.job, batch, **options, **self.options)
        return output if mask is None else output._replace(context=mask.shape[1])

    def show(self, batch: Batch, output: Output) -> list[str]:
        lines = []
        for text, answer in zip(decoded(self.tokenizer, self.job, batch, output), output.value, strict=False):
            lines.append(f"{self.verb} {text.strip()!r}")
            if len(answer) == self.job.new_tokens and answer[-1] != self.tokenizer.eos_token_id:
                lines[-1] += f", unfinished after {len(answer)} tokens (--new-tokens)"
        return lines

    def compare(self, batch: Batch, output: Output) -> Match:
        return follow_answers(self.model, self.tokenizer, batch.inputs, output.value, **self.options)


class Translator(EncodeThenGenerate):
    """Translates or summarizes. It needs torch, transformers, accelerate and, for some tokenizers, sentencepiece."""

    flags = ("context", "batch", "prompt", "input", "new-tokens")
    verb = "generated"

    def __init__(self, job: Job) -> None:
        self.config = load_config(job.folder)
        positions = most_positions(self.config, "decoder")
        super().__init__(job, positions and positions - 1)

    def read(self) -> list[Batch]:
        job, limit = self.job, most_positions(self.config, "encoder")
        room = context_within(job, limit)
        tasks = getattr(self.config, "task_specific_params", None) or {}
        prefixes = {name: task["prefix"] for name, task in tasks.items() if task.get("prefix")}
        texts = given_texts(job)
        if prefixes and not all(text.startswith(tuple(prefixes.values())) for text in texts):
            print(
                f"Your text is run as it is. This model may need a task before it, such as {min(prefixes.values())!r}."
            )
        if not texts:
            texts = [self.own_text(prefixes, room)]
            print(f"The input is {texts[0]!r}")
        lengths = [len(self.tokenizer.encode(text, verbose=False)) for text in texts]
        check_lengths(lengths, job.context, limit)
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


class Transcriber(EncodeThenGenerate):
    """Writes down speech, in its own language. It needs torch, transformers and accelerate."""

    flags = ("batch", "input", "new-tokens")
    verb = "heard"

    def __init__(self, job: Job) -> None:
        config = load_config(job.folder)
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


def most_positions(config: Any, side: str) -> int | None:
    """Of the "encoder" or the "decoder". T5 has no table of positions, and so no limit."""
    config = getattr(config, side, config)
    return getattr(config, f"max_{side}_position_embeddings", getattr(config, "max_position_embeddings", None))


_fits: tuple[type[Runner], ...] = (Translator, Transcriber)
