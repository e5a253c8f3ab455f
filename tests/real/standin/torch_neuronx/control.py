"""What a test sets, and what it sees afterwards. Both pass through the folder that STANDIN_NEURON names."""

import json
import os
from pathlib import Path

_FOLDER = Path(os.environ["STANDIN_NEURON"])
FAULTS = json.loads((_FOLDER / "faults.json").read_text("utf-8"))


def report(event, **details):
    with (_FOLDER / "events.jsonl").open("a", encoding="utf-8") as events:
        events.write(json.dumps({"event": event, "rank": int(os.environ.get("RANK", 0)), **details}) + "\n")
