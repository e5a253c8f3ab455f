# mypy: ignore-errors
"""The model is a LoRA adapter, so it also needs peft. It is merged with its base in a temporary folder (see TMPDIR)."""

from domain.recipes.scripts.frame import MODEL, fetch
from domain.recipes.scripts.text import loader

BASE = None  # the model that the adapter was trained on: a Hub id, or a folder


def add_model_arguments(parser):
    parser.add_argument("--model", default=MODEL, help="where the adapter is, if it has moved")
    parser.add_argument("--base", default=BASE, help="where its base model is, if it has moved")


def model_folder(args, scratch):
    base = fetch(args.base, with_weights=not args.dry_run, option="--base")
    if args.dry_run:  # merging changes no shape
        return base
    from peft import PeftModel
    from transformers import AutoTokenizer

    model = PeftModel.from_pretrained(loader().from_pretrained(base, trust_remote_code=False), fetch(args.model))
    model.merge_and_unload().save_pretrained(scratch / "merged")
    AutoTokenizer.from_pretrained(base, trust_remote_code=False).save_pretrained(scratch / "merged")
    return scratch / "merged"
