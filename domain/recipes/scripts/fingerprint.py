import hashlib
import os
from pathlib import Path


def weights_fingerprint(folder: Path) -> str:
    """A SHA-256 of the names and contents of the weight files. It survives copying, and changes with any byte."""
    digest = hashlib.sha256()
    for file in sorted([*folder.glob("*.safetensors"), *folder.glob("*model*.bin")]):
        with file.open("rb") as weights:
            digest.update(os.fsencode(file.name) + b"\0" + hashlib.file_digest(weights, "sha256").digest())
    return digest.hexdigest()
