"""What each one-pass task takes and prints.

A text task's `read_` function turns the user's lines, or else its own, into one text or a pair for each input.
A picture's or a sound's gives the model's processor and the one input. A `show_` function words one input's result.
"""

from pathlib import Path
from typing import Any, NamedTuple

from trainium_support.domain.recipes.scripts.interface import Job
from trainium_support.domain.recipes.scripts.loading import load_tokenizer
from trainium_support.domain.recipes.scripts.media import load_picture, load_sound


class Item(NamedTuple):
    name: str  # for a person
    inputs: Any  # as the model takes a batch of one
    texts: tuple[str, ...] = ()


class Shown(NamedTuple):
    item: Item
    result: dict[str, Any]  # the model's tensors for this item, by their names
    config: Any
    processor: Any


def tokenized(texts: list[str], tokenizer: Any, context: int) -> Item:
    options = {"padding": "max_length", "truncation": False, "max_length": context, "return_attention_mask": True}
    inputs = tokenizer(*texts, **options, return_tensors="pt", verbose=False)
    if not inputs["attention_mask"].any():
        raise ValueError(f"The tokenizer finds nothing in {texts[0]!r}. Give a text.")
    name = " and ".join(repr(text if len(text) <= 70 else f"{text[:67]}...") for text in texts)
    return Item(name, inputs, tuple(texts))


def read_texts_or_pairs(lines: list[str], config: Any, tokenizer: Any) -> list[list[str]]:
    """A tab parts a pair. A model with one label is taken for a reranker, and one with "entailment" compares texts."""
    if lines:
        return [line.split("\t", 1) for line in lines]
    if config.num_labels == 1:
        passages = ["Berlin has 3.7 million people.", "The film was far too long."]
        return [["How many people live in Berlin?", passage] for passage in passages]
    if "entailment" in (str(label).lower() for label in config.id2label.values()):
        return [["A man is playing a guitar.", "Someone is making music."]]
    return [["What a wonderful film. I loved it."]]


def read_texts(lines: list[str], config: Any, tokenizer: Any) -> list[list[str]]:
    return [[line] for line in lines or ["Sarah Miller works for Siemens in Berlin."]]


def read_questions(lines: list[str], config: Any, tokenizer: Any) -> list[list[str]]:
    pairs = [
        line.split("\t", 1) for line in lines or ["Where does Sarah live?\tSarah is a nurse. She lives in Berlin."]
    ]
    for number, pair in enumerate(pairs, 1):
        if len(pair) == 1 or not all(text.strip() for text in pair):
            raise ValueError(f"Input {number} is not a pair. Give a question, a tab, and the text that answers it.")
    return pairs


def read_masked(lines: list[str], config: Any, tokenizer: Any) -> list[list[str]]:
    """[MASK] stands for any model's own mask."""
    if not tokenizer.mask_token:
        raise ValueError("This model's tokenizer has no mask token.")
    texts = [line.replace("[MASK]", tokenizer.mask_token) for line in lines or ["Paris is the [MASK] of France."]]
    for number, text in enumerate(texts, 1):
        if tokenizer.mask_token not in text:
            raise ValueError(f"Input {number} has no mask. Write [MASK] in place of a word.")
    return [[text] for text in texts]


def read_picture(job: Job) -> tuple[Any, Item]:
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(job.folder, trust_remote_code=False)
    inputs = processor(load_picture(job.input), return_tensors="pt")
    return processor, Item(Path(job.input).name if job.input else "a drawing of a traffic light", inputs)


def read_sound(job: Job) -> tuple[Any, Item]:
    from transformers import AutoFeatureExtractor

    extractor = AutoFeatureExtractor.from_pretrained(job.folder, trust_remote_code=False)
    sound = load_sound(job.input, extractor.sampling_rate)
    seconds = len(sound) / extractor.sampling_rate
    # Whisper's and the spectrogram transformer's extractors would cut a longer sound; the second counts steps of 10 ms.
    longest = getattr(extractor, "chunk_length", 0) or getattr(extractor, "max_length", 0) / 100
    if seconds < 0.1 or (longest and seconds > longest):
        takes = f"from 0.1 to {longest:g}" if longest else "at least 0.1"
        raise ValueError(f"The sound lasts {seconds:.2f} seconds, and this model takes {takes}.")
    inputs = extractor(sound, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    return extractor, Item(Path(job.input).name if job.input else 'a made-up voice that asks "How are you?"', inputs)


def some_numbers(tensor: Any) -> str:
    return f"[{', '.join(f'{number:.4f}' for number in tensor.flatten()[:4].tolist())}, ...]"


def show_labels(shown: Shown) -> str:
    logits = shown.result["logits"]
    if len(logits) == 1:
        alone = " for one text (a reranker needs a query, a tab and a passage)" if len(shown.item.texts) == 1 else ""
        return f"a raw score of {logits.item():.2f}{alone}"
    if shown.config.problem_type == "regression":
        return ", ".join(f"{shown.config.id2label[label]} {score:.2f}" for label, score in enumerate(logits.tolist()))
    chances = logits.sigmoid() if shown.config.problem_type == "multi_label_classification" else logits.softmax(0)
    best = chances.argsort(descending=True)[:3].tolist()
    return "; ".join(f"{shown.config.id2label[label]} ({chances[label]:.1%})" for label in best)


def token_places(shown: Shown, text: int) -> dict[int, tuple[int, int]]:
    """Where each token of the first or second text starts and ends in it, by the token's row in the result."""
    if not shown.item.inputs.encodings:
        raise ValueError("This tokenizer cannot say where its tokens are in the text. Save it with a tokenizer.json.")
    tokens = shown.item.inputs.encodings[0]
    rows = [place for place, is_real in enumerate(tokens.attention_mask) if is_real]
    return {row: tokens.offsets[place] for row, place in enumerate(rows) if tokens.sequence_ids[place] == text}


def show_entities(shown: Shown) -> str:
    """Neighbours with one label are joined, unless the label says that a new word begins another."""
    text, labels = shown.item.texts[0], shown.result["logits"].argmax(1).tolist()
    word_at = shown.item.inputs.char_to_word
    spans: list[tuple[str, int, int]] = []
    for row, (start, end) in token_places(shown, 0).items():
        label = shown.config.id2label[labels[row]]
        name = label[2:] if label[1:2] == "-" else label
        is_new_word = start == 0 or word_at(start) != word_at(start - 1)
        if spans and spans[-1][0] == name and not (is_new_word and label.startswith(("B-", "S-", "U-"))):
            start = spans.pop()[1]
        spans.append((name, start, end))
    found = [f"{text[start:end].strip()} ({name})" for name, start, end in spans if name != "O"]
    return ", ".join(found) or "no entities"


def show_answer(shown: Shown) -> str:
    """The best span of at most 30 tokens. The first token stands for no answer."""
    starts, ends = (shown.result[name].softmax(0).tolist() for name in ("start_logits", "end_logits"))
    places = token_places(shown, 1)
    spans = [(first, last) for first in places for last in range(first, first + 30) if last in places]
    first, last = max(spans, key=lambda span: starts[span[0]] * ends[span[1]])
    chance = starts[first] * ends[last]
    answer = f"{shown.item.texts[1][places[first][0] : places[last][1]].strip()!r} ({chance:.1%})"
    return f"no answer, or else {answer}" if starts[0] * ends[0] > chance else answer


def show_best_words(shown: Shown) -> str:
    masks = []
    for chances in shown.result["logits"].softmax(1):
        best = chances.topk(5).indices.tolist()
        masks.append(", ".join(f"{shown.processor.decode([word]).strip()} ({chances[word]:.1%})" for word in best))
    return "; then ".join(masks)


def show_features(shown: Shown) -> str:
    return "; ".join(
        f"{name} of shape {list(value.shape)}, {some_numbers(value)}" for name, value in shown.result.items()
    )


def show_transcript(shown: Shown) -> str:
    tokenizer = load_tokenizer(Path(shown.config.name_or_path), "")
    text = tokenizer.decode(shown.result["logits"].argmax(1).tolist())
    return repr(text) if text.strip() else "no words"
