"""Writes the tables of domain/estimates/releases.py from every real Transformers release. Run by `make releases`."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from packaging.version import Version

OLDEST = Version("5.20.2")
HERE = Path(__file__).parent
DOMAIN = HERE.parents[1] / "domain/estimates"
NOTICE = "# Written by `make releases`; do not edit. domain/estimates/releases.py explains the lines."


def output_of(*command):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # Offline, because a few configurations would otherwise fetch a backbone's from the Hub.
    done = subprocess.run(command, env=env | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def described_releases():
    with tempfile.TemporaryDirectory() as folder:
        output_of(sys.executable, "-m", "venv", folder)
        python = Path(folder, "bin", "python")
        listing = output_of(python, "-m", "pip", "index", "versions", "transformers")
        offered = map(Version, re.search(r"Available versions: (.*)", listing)[1].split(", "))
        for version in sorted(version for version in offered if version >= OLDEST):
            print(f"Reading Transformers {version}", flush=True)
            output_of(python, "-m", "pip", "install", "--no-compile", f"transformers=={version}")
            yield json.loads(output_of(python, HERE / "describe_release.py"))


def runs(versions, values):
    """Each run of releases with one value. The last is left open, so that a new release changes few lines."""
    for value, run in groupby(zip(versions, values, strict=True), key=lambda pair: pair[1]):
        run = [version for version, _ in run]
        if value:
            yield f"{run[0]}..{'' if run[-1] == versions[-1] else run[-1]}", value


def type_lines(releases):
    versions = [release["version"] for release in releases]
    yield " ".join(versions)
    for name in sorted({name for release in releases for name in release["types"]}):
        for span, words in runs(versions, [release["types"].get(name) for release in releases]):
            yield f"{name} {span} {words}"


def class_lines(releases):
    versions = [release["version"] for release in releases]
    stems = {}
    for names in (names for release in releases for names in release["classes"]):
        shared = os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)
        for name in names:
            stems.setdefault(name, re.sub(r"(?<=.)(For([A-Z].*)?|Model)$", "", shared) or name)
    present = [{name for names in release["classes"] for name in names} for release in releases]
    endings = defaultdict(list)
    for name, stem in sorted(stems.items()):
        for span, _ in runs(versions, [name in names for names in present]):
            endings[stem, span].append(name.removeprefix(stem) or "-")
    return [f"{stem} {span} {' '.join(words)}" for (stem, span), words in sorted(endings.items())]


if __name__ == "__main__":
    found = list(described_releases())
    for file, lines in (("release_types.txt", type_lines(found)), ("release_classes.txt", class_lines(found))):
        (DOMAIN / file).write_text("\n".join([NOTICE, *lines, ""]), "utf-8")
