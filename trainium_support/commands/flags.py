"""Every command's flags. It imports nothing slow, so that `--help` answers at once."""

import argparse

from trainium_support.domain import limits
from trainium_support.domain.workload import Workload
from trainium_support.settings import Parser, add_server_options, add_source_options

SEARCH_ROWS = 15
SEARCH_FILTERS = {
    "view": "selected (the tested models), trending, downloads or all (the default)",
    "task": "a Hub task, such as text-generation",
    "status": "what the page shows, such as PASS or likely; separate several with commas",
    "result": "the test's result as the dataset gives it, such as FAIL",
    "estimate": "an estimate, such as likely",
    "instance": "an instance type that one copy fits in at the context and batch, such as trn2.3xlarge",
    "max_parameters": "the largest size, such as 14.99B",
    "architecture": "the model_type in config.json, such as llama",
    "license": "a licence as the Hub names it, such as apache-2.0",
    "chat": "true or false: whether it has a chat template",
    "gated": "true or false: whether it needs approval on the Hub",
    "failure": "a kind of failure",
    "error": "a failure's key, for the models that fail in just that way",
    "sort": "a field of the JSON rows, with - before it for descending order, such as -parameters",
}
"""Parameters of `Query`, which is slow to import."""
_MODEL = "a Hub id such as Qwen/Qwen3-8B, a model's URL, or a folder such as ./name"


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="trainium-support",
        description="Does this Hugging Face model run on AWS Trainium, and how do I run it?",
        epilog="Start with: trainium-support check Qwen/Qwen3-8B. Add --help after a command for its options.",
    )
    parser.add_argument("--version", action="store_true", help="print this program's version")
    commands = parser.add_subparsers(dest="command")
    for server in (parser, commands.add_parser("serve", help="start the web page and the API (the default)")):
        add_server_options(server)
        add_source_options(server)
    for name, add_options, about in (
        ("check", _check, "say whether models run on Trainium, and what to do next"),
        ("plan", _plan, "estimate the cores that a model needs, or the instances for a list of models"),
        ("script", _script, "write a script that runs a model, and print the other steps"),
        ("search", _search, "find models by name or by what they fit, with their results"),
        ("stacks", _add_json_option, "list the sets of versions (stacks) that were tested"),
        ("compare", _compare, "list the models that an upgrade breaks or fixes"),
        ("explain", _explain, "say what an error in a log means, and what to try"),
        ("export", _export, "save all test results as one Parquet or CSV file"),
    ):
        command = commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
        add_options(command)
        add_source_options(command)
    return parser


def _check(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 if every model passed its test with no doubt about its output, 1 if one did not, "
        "and 2 if it could not tell. "
        "With --context or --batch, every model must also be estimated to fit in memory."
    )
    parser.add_argument("operands", nargs="*", metavar="MODEL", help=_MODEL)
    _add_list_options(parser, "check the models in this text, CSV, Excel, JSON or YAML file")
    parser.add_argument(
        "--accept",
        choices=["likely", "doubt"],
        action="append",
        default=[],
        help="also exit 0 for a likely estimate, or for a pass whose output is in doubt; can be repeated",
    )
    parser.add_argument(
        "--env", metavar="FILE", help="use the tested versions nearest to yours; FILE holds the output of pip list"
    )
    _add_json_option(parser)
    _add_workload_options(parser)
    _add_stack_options(parser)


def _plan(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 if the model is estimated to fit, or every row of a list is placed, 1 if not, "
        "and 2 if it could not answer."
    )
    parser.add_argument("operands", nargs="*", metavar="MODEL", help=_MODEL)
    _add_list_options(parser, "plan the instances for the models in this file, with their context, batch and replicas")
    parser.add_argument("--instance", metavar="NAME", help="rent only this instance type, such as trn2.48xlarge")
    parser.add_argument(
        "--price",
        metavar="NAME=AMOUNT",
        action="append",
        default=[],
        help="what an instance type costs for an hour; can be repeated",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="also write the plan as a .md or .csv file")
    parser.add_argument("--force", action="store_true", help="replace a file that is not an earlier plan")
    _add_workload_options(parser)
    _add_json_option(parser)
    _add_stack_options(parser)


def _script(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It exits 1 if the model has no script or did not pass its test, and 2 if it could not tell."
    parser.add_argument("model", metavar="MODEL", help="a model id, a URL, or a folder such as ./name")
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="run.py", help="the file to write (run.py); - is standard output"
    )
    parser.add_argument("--starter", action="store_true", help="write our general script, which can be tried on a CPU")
    measure = "write that script even if no core count is known to fit, so that its dry run can measure one"
    parser.add_argument("--measure", action="store_true", help=measure)
    parser.add_argument("--force", action="store_true", help="replace a file that holds something else")
    _add_workload_options(parser)
    _add_stack_options(parser)


def _search(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if a model matches, 1 if none does, and 2 if it could not search."
    parser.add_argument("operands", nargs="*", metavar="WORDS", help="parts of a name, such as qwen 8b")
    rows = f"how many to print (default: {SEARCH_ROWS}, or {limits.USUAL_PAGE_ROWS} in JSON)"
    parser.add_argument("--limit", metavar="ROWS", help=rows)
    group = parser.add_argument_group("filters", "With any of these, no WORDS are needed.")
    for name, about in SEARCH_FILTERS.items():
        flag = f"--{name.replace('_', '-')}"
        if name in ("chat", "gated"):
            group.add_argument(flag, nargs="?", const="true", help=about)
        else:
            group.add_argument(flag, help=about)
    _add_workload_options(parser)
    _add_json_option(parser)
    _add_stack_options(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A model broke if it passed with FROM, and with TO it failed or its output came into doubt. "
        "Exits 1 if a model broke, 0 if none did, and 2 if it could not tell or compared nothing."
    )
    parser.add_argument(
        "operands",
        nargs="*",
        metavar="FROM [TO]",
        help="each is a compiler version, an SDK number, or an id from the stacks command; "
        "TO is by default the newest tested versions, and FROM the ones before them",
    )
    _add_list_options(parser, "compare only the models in this file")
    _add_json_option(parser)
    _add_stack_options(parser)


def _explain(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For example: python3 run.py 2>&1 | trainium-support explain"
    parser.add_argument("log", nargs="?", metavar="FILE", help="a file that holds the log (default: standard input)")
    _add_json_option(parser)
    _add_stack_options(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output",
        nargs="?",
        default="results.parquet",
        help="the .parquet or .csv file to write (default: results.parquet)",
    )
    parser.add_argument("--force", action="store_true", help="replace a file that is not an earlier export")


def _add_stack_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "versions", "The newest tested versions are used unless you choose others. The stacks command lists them."
    )
    group.add_argument("--stack", metavar="ID", help="a whole set of versions, by its id from the stacks command")
    group.add_argument("--sdk", help="the release of Neuron, AWS's software for Trainium, such as 2.33")
    group.add_argument("--compiler", help="the version of its compiler (neuronx-cc), such as 2.29")
    group.add_argument("--library", help="the library that loads the model, such as transformers")
    group.add_argument("--library-version", metavar="VERSION", help="that library's version, such as 5.24")
    group.add_argument("--target", help="the chip, such as trn2")


def _add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")


def _add_list_options(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--file", metavar="LIST", action="append", help=f"{about}; - is standard input")
    parser.add_argument("--column", metavar="NAME", action="append", help="read only this column or key of the list")


def _add_workload_options(parser: argparse.ArgumentParser) -> None:
    usual = Workload()
    length = f"the number of tokens in a prompt and its reply, such as 32k (default: {usual.context})"
    parser.add_argument("--context", metavar="TOKENS", help=length)
    parser.add_argument("--batch", metavar="PROMPTS", help=f"how many prompts run at once (default: {usual.batch})")
