"""The commands, a module each, with their flags in flags.py. None imports Gradio or FastAPI.

A command has `run(settings, options)`, which returns the exit code. If it takes several positional arguments it calls
them `operands`, and then they may stand between options.
"""

ALL_PASS, NOT_ALL_PASS, CANNOT_TELL = 0, 1, 2
