"""Options and their TRAINIUM_SUPPORT_* variables, parsed once."""

import argparse
import math
import os
from collections.abc import Callable, Mapping
from configparser import ConfigParser
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from trainium_support.domain import ids
from trainium_support.domain.errors import BadInput

DATASET = "aws-neuron/torch-neuronx-model-support"
T = TypeVar("T")
_GIVEN = "given to "


def how_to_install() -> str:
    """The command is in no package index, but a Space is a git repository of its code."""
    if ids.is_valid(space := os.environ.get("SPACE_ID", "")):
        return f"Install the command with `pipx install git+https://huggingface.co/spaces/{space}`."
    return (
        "To get the trainium-support command, run `pipx install .` in the folder that this page is served from, "
        "which has its app.py. If that is not your machine, ask its owner for a copy."
    )


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int | None = None
    """None takes the first free port from 7860, as Gradio does."""
    sample: bool = False
    refresh: float = 900.0
    data: str | None = None
    runs: tuple[str, ...] = ()
    """Files of the team's own runs."""
    allow_host: tuple[str, ...] = ()
    """The names, beside this machine's own, under which a server with such runs may be asked."""

    @property
    def local_path(self) -> Path | None:
        """The folder or file that `data` names, if it is not a dataset id."""
        if self.data is None:
            return None
        # Path's own methods raise for an unknown ~user, and for a place that may not be looked into.
        path = Path(os.path.expanduser(self.data))  # noqa: PTH111
        is_dataset_id = "/" in self.data and ids.is_valid(self.data) and path.suffix != ".parquet"
        return None if is_dataset_id and not os.path.exists(path) else path  # noqa: PTH110

    @property
    def dataset(self) -> str:
        return self.data or DATASET


class Parser(argparse.ArgumentParser):
    """Notes every value of an option, where argparse keeps only the last, for `settings_from` to see them all."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Noted)


class _Noted(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        setattr(namespace, self.dest, value)
        if flag:  # a list for each parser, because a subcommand's values overwrite those before it
            vars(namespace).setdefault(_GIVEN + parser.prog, []).append((self.option_strings[-1], value))


def add_source_options(parser: argparse.ArgumentParser) -> None:
    # SUPPRESS lets an option stand before or after the subcommand without one default hiding the other value.
    unset = argparse.SUPPRESS
    parser.add_argument(
        "--data",
        metavar="SOURCE",
        default=unset,
        help=f"read the test results from this dataset id, folder or file (default: {DATASET})",
    )
    parser.add_argument(
        "--sample", action="store_true", default=unset, help="use invented sample results, with no network"
    )
    parser.add_argument(
        "--runs", metavar="FILE", help="add the results of your own runs to the published ones; can be repeated"
    )
    parser.add_argument(
        "--refresh", metavar="SECONDS", default=unset, help="how often to look for newer results (default: 900)"
    )


def add_server_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=argparse.SUPPRESS, help="address to listen on (default: 127.0.0.1)")
    parser.add_argument(
        "--port", default=argparse.SUPPRESS, help="port to listen on (default: the first free one from 7860)"
    )
    parser.add_argument(
        "--allow-host", metavar="NAME", help="with --runs, also answer requests for this host name; can be repeated"
    )


def settings_from(options: argparse.Namespace, environment: Mapping[str, str] = os.environ) -> Settings:
    """An option beats its variable, which beats Gradio's."""
    given: dict[str, list[str]] = {}
    for flag, value in (pair for name, pairs in vars(options).items() if name.startswith(_GIVEN) for pair in pairs):
        first, *_ = given[flag] = [*given.get(flag, []), value]
        if value != first and flag not in ("--runs", "--allow-host"):
            hint = " To read several files, put them in one folder and give that." if flag == "--data" else ""
            raise BadInput(f"{flag} was given twice, as “{first}” and “{value}”. Give it once.{hint}")

    def read(name: str, parse: Callable[[str], T], expected: str, gradio: str = "") -> T | None:
        variable = f"TRAINIUM_SUPPORT_{name.upper()}"
        sources = {f"--{name}": getattr(options, name, None), variable: environment.get(variable)}
        for origin, value in (sources | {gradio: environment.get(gradio)}).items():
            if value is not None and str(value).strip():
                try:
                    return parse(str(value).strip())
                except (ValueError, KeyError):
                    raise BadInput(f"{origin} must be {expected}, not “{value}”.") from None
        return None

    def repeated(flag: str, variable: str, separator: str) -> tuple[str, ...]:
        return tuple(filter(str.strip, given.get(flag) or environment.get(variable, "").split(separator)))

    data, sample = read("data", str, "a source"), bool(read("sample", _flag, "1 or 0"))
    if data and sample:
        if hasattr(options, "data") == hasattr(options, "sample"):
            raise BadInput("--data and --sample each choose where the results come from. Give only one.")
        data, sample = (data, False) if hasattr(options, "data") else (None, True)
    return Settings(
        host=read("host", str, "an address", "GRADIO_SERVER_NAME") or Settings.host,
        port=read("port", _port, "a port from 0 to 65535", "GRADIO_SERVER_PORT"),
        sample=sample,
        refresh=read("refresh", _seconds, "a number of seconds above 0") or Settings.refresh,
        data=data,
        runs=repeated("--runs", "TRAINIUM_SUPPORT_RUNS", os.pathsep),
        allow_host=repeated("--allow-host", "TRAINIUM_SUPPORT_ALLOW_HOST", ",") + repeated("", "SPACE_HOST", ","),
    )


def _flag(text: str) -> bool:
    return ConfigParser.BOOLEAN_STATES[text.lower()]


def _port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError(text)
    return int(text)


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)
