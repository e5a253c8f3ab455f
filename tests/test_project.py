"""The repository as a Space and as a wheel, and the direction of its imports."""

import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from functools import partial
from graphlib import TopologicalSorter
from importlib.metadata import Distribution

from huggingface_hub import metadata_load
from packaging.specifiers import SpecifierSet

from settings import DATASET
from tests.support.server import ROOT, Server, environment

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
# Top first: a layer may import only those after it.
LAYERS = [
    "_trainium_support.py",
    "cli.py",
    "app.py",
    "views",
    "service",
    "filters.py",
    "data_loader.py",
    "hub.py",
    "settings.py",
    "domain",
    "sample",
]
# Within a floor, a folder may import only those before it, and the floor's own modules before them all.
FOLDERS = {
    "domain": ["dataset", "readers", "reports", "estimates", "browse", "recipes"],
    "service": ["loading", "answers", "folders"],
    "views": ["server", "markup", "json_api", "screens", "gradio_app", "terminal", "routes"],
}
SCRIPTS = ROOT / "domain/recipes/scripts"  # text for the user's machine, which the app never imports
ONLY_IN = {
    "gradio": {"app.py", "views"},
    "httpx2": {"hub.py"},
    "socket": {"app.py"},
    "torch": set(),
    "transformers": set(),
    "huggingface_hub": {"hub.py", "service"},  # the cache lies under its HF_HOME
}


def files_of(layer):
    path = ROOT / layer
    found = [file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    return found or [path]


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_space_is_in_step_with_the_package():
    space, project = metadata_load(ROOT / "README.md"), PYPROJECT["project"]
    assert (ROOT / "requirements.txt").read_text().split() == project["dependencies"]
    assert f"{space['sdk']}[mcp]=={space['sdk_version']}" in project["dependencies"]
    assert space["python_version"] in SpecifierSet(project["requires-python"])
    assert (ROOT / space["app_file"]).is_file()
    assert space["datasets"] == [DATASET] and "mcp-server" in space["tags"]
    assert len(space["short_description"]) <= 60


def test_imports_point_down_the_layout():
    in_root = {path.relative_to(ROOT).parts[0] for pattern in ("*.py", "*/__init__.py") for path in ROOT.glob(pattern)}
    assert in_root - {"tests", "benchmarks"} == set(LAYERS)
    assert PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"] == LAYERS
    assert PYPROJECT["tool"]["mypy"]["files"] == LAYERS
    for place, layer in enumerate(LAYERS):
        above = {name.removesuffix(".py") for name in LAYERS[:place]}
        barred = above | {"tests", "benchmarks"} | {name for name, where in ONLY_IN.items() if layer not in where}
        for file in files_of(layer):
            if file.suffix == ".py" and SCRIPTS not in file.parents:
                assert not barred & {name.partition(".")[0] for name in imports_of(file)}, file


def test_imports_between_folders_point_one_way_and_use_no_old_name():
    old = [line.split()[0] for line in (ROOT / "domain/moved.txt").read_text().splitlines()[1:] if line]
    for floor, folders in FOLDERS.items():
        assert {path.parent.name for path in (ROOT / floor).glob("*/__init__.py")} == set(folders) - {"routes"}
        for file in (ROOT / floor).rglob("*.py"):
            own = file.relative_to(ROOT / floor).parts[0].removesuffix(".py")
            later = folders[folders.index(own) + 1 :] if own in folders else folders
            barred = tuple(f"{name}." for name in (*old, *(f"{floor}.{folder}" for folder in later)))
            assert not [name for name in imports_of(file) if f"{name}.".startswith(barred)], file


def test_no_modules_import_each_other():
    files = (file for layer in LAYERS for file in files_of(layer) if file.suffix == ".py" and file.stem != "__init__")
    graph = {".".join(file.relative_to(ROOT).with_suffix("").parts): set(imports_of(file)) for file in files}
    within = {name: {*used, *(each.rpartition(".")[0] for each in used)} & graph.keys() for name, used in graph.items()}
    assert len(list(TopologicalSorter(within).static_order())) == len(graph)  # a circle raises


def test_the_wheel_serves_the_page_among_the_users_own_modules_of_the_same_names(tmp_path, home):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        # A file left out would be found in the checkout instead, and go unnoticed below.
        sources = {file.relative_to(ROOT).as_posix() for layer in LAYERS for file in files_of(layer)}
        assert sources <= set(wheel.namelist())
    run = partial(subprocess.run, capture_output=True, text=True, cwd=tmp_path, timeout=120)
    env = environment(home) | {"PYTHONPATH": str(site)}
    assert run([sys.executable, "-c", "import cli; print(cli.main.__code__)"], env=env).stdout.count(str(site)) == 1
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    released = "from tests.support.old_calls import faults; import domain; print(faults(), domain.__file__)"
    assert run([sys.executable, "-c", released], env=env).stdout.startswith(f"[] {site}")

    [entry] = Distribution.at(next(site.glob("*.dist-info"))).entry_points
    command = (sys.executable, "-c", f"import sys; from {entry.module} import {entry.attr} as main; sys.exit(main())")
    theirs = tmp_path / "theirs"
    for name in (layer.removesuffix(".py") for layer in LAYERS[1:]):
        (theirs / name).mkdir(parents=True)
        for file in (tmp_path / f"{name}.py", theirs / name / "__init__.py"):
            file.write_text("raise SystemExit('The user’s own module was imported.')", "utf-8")
    env["PYTHONPATH"] = os.pathsep.join([str(theirs), str(site)])
    for words in (["check", "sample/Qwen3-8B"], ["export"]):
        done = run([*command, *words, "--sample"], env=env)
        assert (entry.name, done.returncode) == ("trainium-support", 0), done.stderr
    with Server(env, "--sample", command=command, cwd=tmp_path) as server:
        script = re.search(r"ui/static/\w+/main\.js", server.settled().http.get("/").text)[0]
        assert "function start" in server.http.get(f"/{script}").text
        assert "sample/Qwen3-8B" in server.http.get("/ui/page").json()["parts"]["rows"]
