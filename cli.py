"""The trainium-support command: serve (the default), check and export."""

import argparse
import json
import os
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

from domain import ids, limits, words
from domain.errors import BadInput, NotLoaded, Refusal
from domain.model_list import ModelList, distinct, refuse_large
from filters import Query
from service import checklist, export
from service.checklist import Checklist
from service.lookup import Lookup
from service.store import Store
from settings import Settings, add_server_options, add_source_options, settings_from

ALL_PASS, NOT_ALL_PASS, CANNOT_TELL = 0, 1, 2


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trainium-support", description="Does this Hugging Face model run on AWS Trainium, and how do I run it?"
    )
    commands = parser.add_subparsers(dest="command")
    serve = commands.add_parser("serve", help="serve the page and the API (the default)")
    check = commands.add_parser(
        "check",
        help="check models against a stack",
        epilog="Exits 0 if every model has a recorded PASS, 1 if not, and 2 if it could not tell.",
    )
    check.add_argument("models", nargs="*", metavar="MODEL", help="a model id or URL")
    check.add_argument("--file", metavar="LIST", action="append", help="a text, CSV or TSV list; - is standard input")
    check.add_argument("--json", action="store_true", help="print JSON instead of a table")
    check.add_argument("--compiler", help="a neuronx-cc version, such as 2.29")
    check.add_argument("--library", help="such as transformers")
    check.add_argument("--library-version", help="such as 5.24")
    check.add_argument("--target", help="such as trn2")
    save = commands.add_parser("export", help="write the whole dataset as one Parquet file")
    save.add_argument("output", nargs="?", default="results.parquet", help="the file to write (results.parquet)")
    for command in (parser, serve):
        add_server_options(command)
    for command in (parser, serve, check, save):
        add_source_options(command)
    return parser


def main(argv: list[str] | None = None) -> int:
    parser = build_parser()
    options, rest = parser.parse_known_args(argv)
    # argparse takes a subcommand's positional arguments only in one run, so models after an option are left over.
    if rest and (options.command != "check" or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        settings = settings_from(options)
        if options.command == "check":
            return _check(settings, options, options.models + rest)
        if options.command == "export":
            _export(settings, Path(options.output))
        else:
            from app import serve  # only serving needs Gradio

            serve(settings)
    except Refusal as refusal:
        _say(f"error: {refusal}")
        return CANNOT_TELL
    except KeyboardInterrupt:
        return 130
    except Exception:
        traceback.print_exc()
        return CANNOT_TELL  # Python's own exit code, 1, would read as "does not pass"
    return 0


def _open(settings: Settings, *, with_hub_facts: bool) -> Store:
    """The newest results that can be had, else the last good copy. Never the sample, unless it was asked for."""
    store = Store(settings)
    is_fresh = time.time() - (store.state.rankings_at or 0) < settings.refresh
    store.refresh(rankings=with_hub_facts and not is_fresh)
    state = store.state
    state.require()
    if state.loaded and not state.loaded.whole:
        raise NotLoaded(f"The saved copy is incomplete, and could not be fetched again. {' '.join(state.problems)}")
    for problem in state.problems:
        _say(f"warning: {problem}")
    if state.is_sample:
        _say("warning: This is the sample. Every result is invented.")
    elif state.source == "cache" and state.loaded:
        _say(f"warning: Using the last good copy, {words.age(time.time() - state.loaded.checked_at)} old.")
    return store


def _check(settings: Settings, options: argparse.Namespace, models: list[str]) -> int:
    if not models and not options.file:
        raise BadInput("Give a MODEL or --file LIST.")
    contents = {name: _read_file(name) for name in options.file or []}
    wanted = ModelList()
    for text in models:
        if (model_id := ids.parse(text)) is None:
            raise BadInput(f"“{text}” is not a model id. Give owner/name, or the model's URL.")
        wanted.ids.append(model_id)
    store = _open(settings, with_hub_facts=True)
    for content in contents.values():
        listed = checklist.read_models(store.state, content)
        wanted = ModelList(wanted.ids + listed.ids, wanted.unread + listed.unread, wanted.notes + listed.notes)
    wanted.ids = distinct(wanted.ids)

    lookup = Lookup(store)
    report = checklist.begin(lookup, wanted, Query.parse(vars(options)).stack)
    for done in checklist.fill(lookup, report, thorough=True):
        if sys.stderr.isatty():
            print(f"\r{done} of {len(wanted.ids)}" if done < len(wanted.ids) else "\r\x1b[K", end="", file=sys.stderr)
    for note in wanted.notes:
        _say(f"note: {note}")
    for line in wanted.unread:
        _say(f"error: {line.message}")
    text = json.dumps(report.summary(), indent=2) if options.json else _table(report)
    print(text.encode(sys.stdout.encoding or "utf-8", "replace").decode(sys.stdout.encoding or "utf-8"))
    return CANNOT_TELL if wanted.unread else ALL_PASS if report.all_pass else NOT_ALL_PASS


def _read_file(name: str) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            content = file.read(limits.LIST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from None
    refuse_large(len(content))
    return content


def _table(report: Checklist) -> str:
    rows = [["MODEL", "RESULT", "CORES", "INSTANCE", "NOTE"]]
    for model in (model.as_dict() for model in report.models):
        verdict = model["estimate_verdict"]
        result = f"{model['result']} (estimate: {verdict})" if verdict else model["result"]
        about = "~" if verdict else ""
        cores, instance = model["cores"] or model["estimate_cores"], model["instance"]
        sizes = [f"{about}{value}" if value else "-" for value in (cores, instance)]
        rows.append([_printable(cell) for cell in (model["model_id"], result, *sizes, model["note"] or "")])
    widths = [max(len(row[column]) for row in rows) for column in range(4)] + [0]
    lines = [f"Stack: {_printable(report.stack.id)}", ""]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", f"Recorded passes: {report.passed} of {len(report.models)}."]
    lines.append(_printable(report.need_sentence))
    if (best := report.scores[0]).passed > report.passed:
        lines.append(f"More of them pass on {_printable(best.stack.id)}: {best.passed}.")
    return "\n".join(lines)


def _export(settings: Settings, path: Path) -> None:
    state = _open(settings, with_hub_facts=False).state
    content = export.to_parquet(state)
    partial = path.parent / f".{path.name}.{os.getpid()}"
    try:
        partial.write_bytes(content)
        partial.replace(path)  # an earlier export stays whole if writing fails
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
    print(f"Wrote {words.plural(state.require().catalog.row_count, 'row')} to {path}.")


def _printable(text: str) -> str:
    """Text from the dataset or a list must not move the terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in text)


def _say(message: str) -> None:
    print(_printable(message), file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
