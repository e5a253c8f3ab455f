"""`export`: the whole dataset as one file."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainium_support.commands import console, shared
from trainium_support.domain.words import plural
from trainium_support.service.answers.export import is_earlier_export, writer_for
from trainium_support.settings import Settings


def run(settings: Settings, options: argparse.Namespace) -> int:
    write = writer_for(options.output)
    state, path = shared.open_store(replace(settings, runs=()), with_hub_facts=False).state, Path(options.output)
    content = write(state)
    console.replace_own(path, content, partial(is_earlier_export, content), "an earlier export", force=options.force)
    tell = console.show if path.is_file() else console.say  # a pipe may be standard output itself
    tell(f"Wrote {plural(state.require().catalog.row_count, 'row')} to {path}.")
    return 0
