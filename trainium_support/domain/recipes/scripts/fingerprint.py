import hashlib
import json
import os
from pathlib import Path


def names_in(folder: Path, *patterns: str) -> list[str]:
    # Not a checkpoint inside the folder. An embedding model may have a part such as 2_Dense/.
    parts, index = ["", "[0-9]_*/"], folder / "model_index.json"
    if index.is_file():  # a Diffusers pipeline lists its own
        parts += [f"{name}/" for name in json.loads(index.read_bytes()) if name.isidentifier()]
    files = (file for pattern in patterns for part in parts for file in folder.glob(part + pattern))
    return sorted({file.relative_to(folder).as_posix() for file in files if file.is_file()})


def weight_files(folder: Path) -> list[str]:
    return names_in(folder, "*.safetensors", "*model*.bin")  # not training_args.bin


def settings_files(folder: Path) -> list[str]:
    """What else a run loads: the settings, the tokenizer and the processor."""
    tokenizer = ("tokenizer*", "*vocab*", "merges.txt", "*.model", "*.spm", "*.tiktoken", "*_tokens*.json")
    return names_in(
        folder, "*config.json", "*.index*.json", "model_index.json", "modules.json", "chat_template*", *tokenizer
    )


def digest_of(folder: Path, names: list[str]) -> str:
    """A SHA-256 of the files' names and contents. It survives copying, and changes with any byte."""
    digest = hashlib.sha256()
    for name in names:
        with (folder / name).open("rb") as file:
            digest.update(os.fsencode(name) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def weights_fingerprint(folder: Path) -> str:
    return digest_of(folder, weight_files(folder))


def files_fingerprint(folder: Path, weights: str, base: Path | str | None) -> str:
    """Of all that a run loads. `weights` is their fingerprint, and `base` an adapter's folder or Hub id."""
    if isinstance(base, Path):
        base = files_fingerprint(base, weights_fingerprint(base), None)
    parts = [weights, digest_of(folder, settings_files(folder)), (base or "").lower()]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()
