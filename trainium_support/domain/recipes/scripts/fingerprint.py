import hashlib
import os
from pathlib import Path


def weights_fingerprint(folder: Path) -> str:
    """A SHA-256 of the names and contents of the weight files. It survives copying, and changes with any byte."""
    digest = hashlib.sha256()
    # Not training_args.bin, or a checkpoint inside the folder. An embedding model may have a part such as 2_Dense/.
    patterns = ("*.safetensors", "*model*.bin", "[0-9]_*/*.safetensors", "[0-9]_*/*model*.bin")
    for name in sorted(file.relative_to(folder).as_posix() for pattern in patterns for file in folder.glob(pattern)):
        with (folder / name).open("rb") as weights:
            digest.update(os.fsencode(name) + b"\0" + hashlib.file_digest(weights, "sha256").digest())
    return digest.hexdigest()
