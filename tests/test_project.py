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
from importlib.util import resolve_name

from huggingface_hub import metadata_load
from packaging.specifiers import SpecifierSet

from tests.support.server import ROOT, Server, environment
from trainium_support.settings import DATASET

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PACKAGE = "trainium_support"
AT_ROOT = ["app.py", "views", "filters.py", "data_loader.py"]
# Top first: a floor may import only those after it.
FLOORS = ["commands", "app", "views", "service", "filters", "data_loader", "hub", "settings", "domain", "sample"]
# Within a floor, a folder may import only those before it, and the floor's own modules before them all.
FOLDERS = {
    "domain": ["dataset", "readers", "reports", "estimates", "browse", "recipes", "outcomes"],
    "service": ["loading", "answers", "schemas", "folders"],
    "views": ["server", "markup", "json_api", "screens", "gradio_app", "routes", "__init__"],
}
SCRIPTS = "domain/recipes/scripts/"  # text for the user's machine, which the app never imports
ONLY_IN = {
    "gradio": {"views"},
    "httpx2": {"hub"},
    "socket": {"app"},
    "torch": set(),
    "transformers": set(),
    "tests": set(),
    "huggingface_hub": {"hub", "service"},  # the cache lies under its HF_HOME
}


def sources():
    """Each file of the wheel, by its path within the package."""
    for start, paths in ((ROOT, AT_ROOT), (ROOT / PACKAGE, ["."])):
        for file in (file for path in paths for file in (start / path, *(start / path).rglob("*"))):
            if file.is_file() and file.suffix not in (".pyc", ".pyi"):
                yield file.relative_to(start).as_posix(), file


def imports_of(path, file):
    package = ".".join([PACKAGE, *path.split("/")[:-1]])
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


IMPORTS = {
    path.removesuffix(".py").replace("/", "."): set(imports_of(path, file))
    for path, file in sources()
    if path.endswith(".py") and path != "__init__.py" and not path.startswith(SCRIPTS)
}


def test_the_space_is_in_step_with_the_package():
    space, project = metadata_load(ROOT / "README.md"), PYPROJECT["project"]
    assert (ROOT / "requirements.txt").read_text().split() == project["dependencies"]
    assert f"{space['sdk']}[mcp]=={space['sdk_version']}" in project["dependencies"]
    assert space["python_version"] in SpecifierSet(project["requires-python"])
    assert (ROOT / space["app_file"]).is_file()
    assert space["datasets"] == [DATASET] and "mcp-server" in space["tags"]
    assert len(space["short_description"]) <= 60


def test_imports_point_down_the_layout():
    for module, used in IMPORTS.items():
        floor, own, *_ = [*module.split("."), ""]
        folders = FOLDERS.get(floor, [])
        later = folders[folders.index(own) + 1 :] if own in folders else folders
        barred = [
            *FLOORS,  # under these names they exist only in a checkout
            *(f"{PACKAGE}.{name}" for name in FLOORS[: FLOORS.index(floor)]),
            *(f"{PACKAGE}.{floor}.{folder}" for folder in later),
            *(name for name, where in ONLY_IN.items() if floor not in where),
        ]
        assert not [name for name in used if f"{name}.".startswith(tuple(f"{each}." for each in barred))], module


def test_no_modules_import_each_other():
    graph = {f"{PACKAGE}.{name}": used for name, used in IMPORTS.items() if not name.endswith("__init__")}
    within = {name: {*used, *(each.rpartition(".")[0] for each in used)} & graph.keys() for name, used in graph.items()}
    assert len(list(TopologicalSorter(within).static_order())) == len(graph)  # a circle raises


def test_the_wheel_serves_the_page_among_the_users_own_modules_of_the_same_names(tmp_path, home):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {f"{PACKAGE}/{path}" for path, _ in sources()}

    theirs = tmp_path / "theirs"
    for name in (*FLOORS, "cli"):
        (theirs / name).mkdir(parents=True)
        for file in (tmp_path / f"{name}.py", theirs / name / "__init__.py"):
            file.write_text("raise SystemExit('The user’s own module was imported.')", "utf-8")
    run = partial(subprocess.run, capture_output=True, text=True, cwd=tmp_path, timeout=120)
    env = environment(home) | {"PYTHONPATH": os.pathsep.join([str(theirs), str(site)])}
    [entry] = Distribution.at(next(site.glob("*.dist-info"))).entry_points
    command = (sys.executable, "-c", f"import sys; from {entry.module} import {entry.attr} as main; sys.exit(main())")
    for words in (["check", "sample/Qwen3-8B"], ["export", "out.parquet"]):
        done = run([*command, *words, "--sample"], env=env)
        assert (entry.name, done.returncode) == ("trainium-support", 0), done.stderr
    program = "from trainium_support import *; print(NoResults, read_frame.__code__, len(read_frame('out.parquet')))"
    read = run([sys.executable, "-c", program], env=env)
    assert str(site) in read.stdout and int(read.stdout.split()[-1]) > 100, read.stderr
    with Server(env, "--sample", command=command, cwd=tmp_path) as server:
        script = re.search(r"ui/static/\w+/main\.js", server.settled().http.get("/").text)[0]
        assert "function start" in server.http.get(f"/{script}").text
        assert "sample/Qwen3-8B" in server.http.get("/ui/page").json()["parts"]["rows"]
