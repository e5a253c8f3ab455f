"""The trainium-support command. Each command but `serve` is a module of this folder.

The slow imports are inside the functions, where Ctrl-C is handled.
"""

import sys
from importlib import import_module
from pathlib import Path

from trainium_support.commands import CANNOT_TELL, console
from trainium_support.commands.flags import build_parser
from trainium_support.domain.errors import Refusal
from trainium_support.settings import settings_from


def main(argv: list[str] | None = None) -> int:
    try:
        with console.guarded():
            return _run(argv)
    except Refusal as refusal:
        console.say(f"error: {refusal}")
    except KeyboardInterrupt:
        return console.INTERRUPTED
    except BrokenPipeError:
        return console.PIPE_CLOSED
    except Exception:
        console.report_bug()
    return CANNOT_TELL  # Python's own exit code, 1, would read as "does not pass"


def _run(argv: list[str] | None) -> int:
    parser = build_parser()
    options, rest = parser.parse_known_args(_with_sort_joined(sys.argv[1:] if argv is None else argv))
    # argparse takes a subcommand's positional arguments only in one run, so those after an option are left over.
    if rest and ("operands" not in options or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        options.operands = [*options.operands, *rest]
    if options.version:
        console.show(f"{parser.prog} {_version(parser.prog)}")
        return 0
    settings = settings_from(options)
    if options.command not in (None, "serve"):
        return int(import_module(f"trainium_support.commands.{options.command}").run(settings, options))
    from trainium_support.app import serve  # only serving needs Gradio

    serve(settings)
    return 0


def _with_sort_joined(words: list[str]) -> list[str]:
    """argparse would read the value in `--sort -parameters` as an option."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--sort"] and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _version(name: str) -> str:
    """A checkout's own comes first, because another copy may be installed too."""
    import tomllib
    from importlib import metadata

    file = Path(__file__).parents[2] / "pyproject.toml"
    project = tomllib.loads(file.read_text("utf-8")).get("project", {}) if file.is_file() else {}
    return str(project["version"]) if project.get("name") == name else metadata.version(name)
