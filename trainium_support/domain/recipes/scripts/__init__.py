"""The parts of run.py, which ../joining.py joins. The app imports only `fingerprint`; the rest is text to it.

A script holds the top-level definitions that `main` and its kind's `script` (in dataset/kinds.py) can reach, each with
the comments above it. So a top-level name is defined once in this whole folder, and is imported by that name. Import
torch and its kin inside functions, since the process that launches a run must work without them.

To add a kind, write a class that fits `interface.Runner`, name its module in ORDER, and end that module with
`_fits: type[Runner] = TheClass`, which mypy checks and no script holds. `interface` also has what the class is given
(`Job`) and what it gives back; `loading` and `inputs` have what most kinds share. The frame does the rest: flags,
launching, the warm-up, counting graphs, timing, the comparison with a CPU, and the record.
"""

_KINDS = ("text", "sequences", "one_pass", "painting")
_SHARED = ("generating", "one_pass_tasks", "sentence_modules", "media", "adapter", "dry_run", "inputs", "loading")
ORDER = ("settings", *_KINDS, *_SHARED, "interface", "measuring", "fingerprint", "record", "frame")
"""Of the modules in a script. What a user may want to copy comes first."""
