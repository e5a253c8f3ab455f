"""`fetch.py config|weights ID...` prints, as JSON, each model's Hub record and files, or why it cannot be had."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from huggingface_hub import constants, get_session, hf_hub_download, snapshot_download


def fetch(name):
    try:
        # As the Hub sends it: model_info would parse it, and the loopback Hub must send it on.
        record = get_session().get(f"{constants.ENDPOINT}/api/models/{name}", timeout=60).raise_for_status().json()
        config = Path(hf_hub_download(name, "config.json"))
        if sys.argv[1] == "weights":
            wanted = ["model.safetensors", "*.json", "*.txt", "*.jinja", "README.md"]
            snapshot_download(name, allow_patterns=wanted, ignore_patterns="[!0-9]*/*")  # but 1_Pooling/ is needed
        return {"record": record, "config": json.loads(config.read_bytes()), "folder": str(config.parent)}
    except Exception as error:
        return f"{type(error).__name__}: {str(error).strip().splitlines()[:1]}"


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        json.dump(dict(zip(sys.argv[2:], pool.map(fetch, sys.argv[2:]), strict=True)), sys.stdout)
