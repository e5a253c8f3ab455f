"""Writes the tables of domain/estimates/releases.py from every real Transformers release. Run by `make releases`."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from packaging.version import Version

OLDEST = Version("5.20.2")
HERE = Path(__file__).parent
DOMAIN = HERE.parents[1] / "trainium_support/domain/estimates"
REAL = HERE.parents[1] / ".venv-real"
MEASURED = REAL / "measured"  # kept, so that a new release costs only what changed in it
NOTICE = "# Written by `make releases`; do not edit. domain/estimates/releases.py explains the lines."


def output_of(*command, **variables):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # Offline, because a few configurations would otherwise fetch a backbone's from the Hub.
    done = subprocess.run(command, env=env | {"HF_HUB_OFFLINE": "1"} | variables, capture_output=True, text=True)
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
            release = json.loads(output_of(python, HERE / "describe_release.py"))
            # This release and its own packages come first on the path, and only torch is .venv-real's.
            packages = output_of(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
            lines = "".join(for_every_type(release, "learn_layouts.py", MEASURED, PYTHONPATH=packages)).splitlines()
            yield release | {"rules": dict(map(json.loads, lines))}


def for_every_type(release, script, argument, **variables):
    """What a script prints in .venv-real for the types that generate text, which are shared between the cores."""
    names, ways = [name for name, words in release["types"].items() if "=" in words], min(os.cpu_count(), 8)
    command = REAL / "bin/python", HERE / script, argument
    with ThreadPoolExecutor(ways) as pool:
        return list(pool.map(lambda part: output_of(*command, *names[part::ways], **variables), range(ways)))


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


def layout_lines(releases):
    versions = [release["version"] for release in releases]
    for name in sorted({name for release in releases for name in release["rules"]}):
        for span, rule in runs(versions, [release["rules"].get(name) for release in releases]):
            yield f"{name} {span} {json.dumps(rule, separators=(',', ':'), sort_keys=True)}"


def check_layouts(found):
    """Every type of .venv-real's release, on configurations that the rules were not learned on."""
    from tests.real.compare_layouts import compare

    version = output_of(REAL / "bin/python", "-c", "import transformers; print(transformers.__version__)").strip()
    release = next(release for release in found if release["version"] == version)
    parts = map(json.loads, for_every_type(release, "measure_cases.py", "releases"))
    faults, tally = compare(version, [case for part in parts for case in part["cases"]])
    print(f"Transformers {version}: {dict(tally)}")
    return "\n".join(faults)


if __name__ == "__main__":
    MEASURED.mkdir(exist_ok=True)
    found = list(described_releases())
    for table, lines in (("types", type_lines), ("classes", class_lines), ("layouts", layout_lines)):
        (DOMAIN / f"release_{table}.txt").write_text("\n".join([NOTICE, *lines(found), ""]), "utf-8")
    sys.exit(check_layouts(found) or 0)
