"""Reading a user's inputs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from trainium_support.domain.recipes.scripts.interface import Batch, Job


def given_texts(job: Job) -> list[str]:
    """The text of --prompt, or each line of --input that is not blank. Empty if neither was given."""
    if job.input is None:
        return [] if job.prompt is None else [job.prompt]
    if job.prompt is not None:
        raise ValueError("Both --prompt and --input give texts. Leave one out.")
    try:
        text = Path(job.input).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{job.input} is not UTF-8 text. Give a file with one input on each line.") from None
    if not text.strip():
        raise ValueError(f"{job.input} is empty. Give a file with one input on each line.")
    return [line for line in text.split("\n") if line.strip()]


def context_within(job: Job, limit: int | None) -> int:
    """The job's context, unless the model itself takes fewer tokens."""
    if not limit or limit >= job.context:
        return job.context
    print(f"This model takes at most {limit:,} tokens, so that is the context, not {job.context:,}.")
    return limit


def check_lengths(lengths: list[int], context: int, limit: int | None = None, new_tokens: int = 0) -> None:
    """An input is never cut. `limit` is the most tokens that the model itself takes."""
    for number, length in enumerate(lengths, 1):
        needs = f"Input {number} has {length:,} tokens"
        if new_tokens:
            needs += f", or {length + new_tokens:,} with --new-tokens {new_tokens}"
        if limit and length + new_tokens > limit:
            raise ValueError(f"{needs}, and this model's context is at most {limit:,}. Shorten it.")
        if length + new_tokens > context:
            raise ValueError(f"{needs}, which does not fit the context of {context:,}. Give a larger --context.")


def in_batches(items: list[Any], size: int, encode: Callable[[list[Any]], Any]) -> list[Batch]:
    """The last batch is filled up with repeats, so that it has the shape of the others."""
    groups = [items[start : start + size] for start in range(0, len(items), size)]
    return [Batch(group, encode([group[place % len(group)] for place in range(size)])) for group in groups]
