"""What all kinds that call `generate` share."""

import math
from typing import Any

from trainium_support.domain.recipes.scripts.interface import Batch, Job, Match, Output, simulated

NEAR_TIE = 8  # how many of bf16's smallest steps a token may score below the CPU's choice


def greedy(tokenizer: Any, new_tokens: int) -> dict[str, Any]:
    """Options for `generate` that outrank the model's own settings."""
    options = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1, "return_dict_in_generate": False}
    return options | {"use_cache": True, "max_new_tokens": new_tokens, "pad_token_id": tokenizer.pad_token_id}


def generate(model: Any, tokenizer: Any, job: Job, batch: Batch, **options: Any) -> Output:
    """Greedily, with a cache of fixed size. The value is each row's new tokens, up to the one that ends it."""
    first_token_at = None
    damaged: list[Any] = []  # for each step; they are read afterwards, so that the device never waits

    def watch(_: Any, scores: Any) -> Any:
        nonlocal first_token_at
        first_token_at = first_token_at or job.clock()
        damaged.append(scores.isnan().any())
        return scores

    options |= greedy(tokenizer, job.new_tokens)
    if simulated(job.device):  # a placeholder that reads as the end would leave the next token's graph uncompiled
        options["min_new_tokens"] = job.new_tokens
    sequences = model.generate(**options, cache_implementation="static", logits_processor=[watch])
    if not simulated(job.device) and any(damaged):
        raise ValueError("The model's output is not a number (NaN). Its weights may be damaged.")
    ends = model.generation_config.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]
    rows = sequences[:, -len(damaged) :].tolist()
    answers = [row[: next((place for place, token in enumerate(row, 1) if token in ends), None)] for row in rows]
    taken = int(batch.inputs["attention_mask"].sum()) if "attention_mask" in batch.inputs else None
    return Output(answers, taken, sum(map(len, answers)), first_token_at)


def decoded(tokenizer: Any, job: Job, batch: Batch, output: Output) -> list[str]:
    texts: list[str] = tokenizer.batch_decode(output.value[: len(batch.items)], skip_special_tokens=True)
    if not job.has_inputs and not texts[0].strip():
        raise ValueError("The model ran, but generated no text.")
    return texts


def follow_answers(model: Any, tokenizer: Any, inputs: Any, answers: list[list[int]], **options: Any) -> Match:
    """Whether this model, on the CPU, would choose each token of the answers. It is made to follow them, so the tokens
    after a near-tie are checked too."""
    import torch

    steps: list[Any] = []

    def follow(_: Any, scores: Any) -> Any:
        tokens = torch.tensor([answer[min(len(steps), len(answer) - 1)] for answer in answers])[:, None]
        largest = scores.nan_to_num(0, 0, 0).abs().amax(1)
        gaps = (scores.amax(1) - scores.gather(1, tokens)[:, 0]) / 2.0 ** (largest.frexp().exponent - 8)
        steps.append(list(zip(gaps.tolist(), scores.argmax(1).tolist(), strict=True)))
        return torch.full_like(scores, -math.inf).scatter(1, tokens, 0)

    options = greedy(tokenizer, max(map(len, answers))) | {"cache_implementation": None} | options
    model.generate(**inputs, **options, logits_processor=[follow])
    ties = set()
    for row, answer in enumerate(answers):
        for place, token in enumerate(answer, 1):
            gap, best = steps[place - 1][row]
            if math.isnan(gap):
                return Match("?", "the CPU's output is not a number")
            if gap > NEAR_TIE:
                ours, theirs = tokenizer.decode(token), tokenizer.decode(best)
                return Match("N", f"token {place} is {ours!r}, where the CPU gives {theirs!r}")
            if token != best:
                ties.add(place)
    return Match("~", f"near-tie at token {', '.join(map(str, sorted(ties)))}") if ties else Match("Y")
