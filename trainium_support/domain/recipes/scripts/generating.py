"""What all kinds that call `generate` share."""

import math
from typing import Any

from trainium_support.domain.recipes.scripts.interface import Job, Match, simulated

NEAR_TIE = 8  # how many of bf16's smallest steps a token may score below the CPU's choice


def greedy(tokenizer: Any, new_tokens: int) -> dict[str, Any]:
    """Options for `generate` that outrank the model's own settings."""
    options = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1, "return_dict_in_generate": False}
    return options | {"use_cache": True, "max_new_tokens": new_tokens, "pad_token_id": tokenizer.pad_token_id}


class Watch:
    """A logits processor for one call of `generate`. It times the first token, and looks out for damaged scores."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.first_token_at: float | None = None
        self.damaged: list[Any] = []  # for each step; they are read afterwards, so that the device never waits

    def __call__(self, tokens: Any, scores: Any) -> Any:
        if not self.damaged:
            self.first_token_at = self.job.clock()
        self.damaged.append(scores.isnan().any())
        return scores

    def answers(self, model: Any, sequences: Any) -> list[list[int]]:
        """Each row's new tokens, up to the one that ends it."""
        if not simulated(self.job.device) and any(self.damaged):
            raise ValueError("The model's output is not a number (NaN). Its weights may be damaged.")
        ends = model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        rows = sequences[:, -len(self.damaged) :].tolist()
        return [row[: next((place for place, token in enumerate(row, 1) if token in ends), None)] for row in rows]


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
