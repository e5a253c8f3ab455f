"""starter.py writes these values into each script."""

MODEL = "distilbert/distilgpt2"  # a Hub id, or a folder that starts with / or ./
BASE = ""  # for a LoRA adapter, the model that it was trained on: a Hub id, or a folder
HUB_ID = ""  # where a folder's model came from, since Transformers corrects some tokenizers by that name
LIBRARY = "transformers"  # the package that runs it, whose version is recorded
LOADER = "AutoModelForCausalLM"  # the library's class that loads it
TARGET = "trn2"  # the chip that this script was planned for
CORES = 1
SHARDING = "none"  # "tensor", "expert", "none", or "unknown" to go by the model's configuration
CONTEXT = 1024  # the most tokens for one input, with its answer
BATCH = 1  # how many inputs run at once
NEW_TOKENS = 32  # the most that are generated for one input
