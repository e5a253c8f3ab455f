"""The steps from no machine to a running script. Every value from the dataset is validated or quoted."""

import base64
import re
import shlex
import zlib
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from domain.dataset import Run
from domain.dataset.facts import CacheFolders
from domain.dataset.stacks import without_build
from domain.estimates import hardware
from domain.recipes import starter
from domain.recipes.install import pip_command, recorded_packages, starter_packages
from domain.recipes.machine import NEFF_FOLDER, Machine, Step, compiler_check

NEFF_BUCKET = "aws-neuron/torch-neuronx-neff-cache"
RUN_COMMAND = "python3 run.py"
TORCH_PAGE = "https://pytorch.org/get-started/locally/"
_NOT_PASTEABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_GATED = "The model is gated: accept its licence on the Hub and set HF_TOKEN."
_PRIVATE = "The model is private: on the instance, export HF_TOKEN with a token that can read it."
_ONE_PASS = "A rehearsal proves that the model loads and runs one pass, but not that it compiles on Trainium."

CacheState = Literal["published", "unchecked", "absent"]
ScriptKind = Literal["recorded", "adapted", "starter"]
_ORIGINS: dict[ScriptKind, str] = {
    "recorded": "This is the script that the sweep ran.",
    "adapted": "This script is adapted from a recorded one, and nobody has run it.",
    "starter": starter.LABEL,
}


@dataclass(frozen=True)
class Recipe:
    instance: hardware.Instance | None
    container: str | None
    install: str | None
    sync: str | None
    cache: CacheState
    script: str | None
    compiler: str
    gated: bool
    kind: ScriptKind = "recorded"
    machine: Machine | None = None
    images: bool = False
    private: bool = False
    file: str = "run.py"
    """Where the user saves the script. On the instance it has only the last part of that name."""
    weightless: bool = False
    """The model's folder has no weights yet."""
    too_large: bool = False
    """To rehearse on a usual machine."""
    generates: bool = True
    """False for an embedding model, a reranker or a classifier."""

    def for_private_model(self) -> "Recipe":
        machine = self.machine and replace(self.machine, needs_token=True)
        return replace(self, private=True, machine=machine, container=machine.container if machine else None)

    @property
    def environment(self) -> str | None:
        """Where no container is known: activates the machine image's environment, and checks its compiler."""
        return self.machine.environment if self.machine else None

    @property
    def run(self) -> str | None:
        return _python(PurePath(self.file).name) if self.script else None

    @property
    def rehearse(self) -> str | None:
        """The command that tries a starter on the user's own machine."""
        option = "--dry-run" if self.weightless or self.too_large else "--cpu"
        return f"{_python(self.file)} {option}" if self.kind == "starter" else None

    @property
    def fingerprint(self) -> int:
        """Changes with the script, so that a page can tell when to fetch it again."""
        return zlib.crc32((self.script or "").encode())

    @property
    def cache_note(self) -> str | None:
        if self.cache == "absent":
            return "No cache is published for this compiler, so the first run compiles everything."
        if self.cache == "unchecked":
            return (
                "The cache's folder name is unchecked, as the bucket was not listed lately. A wrong one syncs nothing."
            )
        return None

    @property
    def notes(self) -> list[str]:
        """Everything that someone who has only the commands should also know."""
        notes = [self._token_note]
        for step in self.steps:
            links = [f"{label}: {address}" for label, address in step.links]
            if step.name in ("instance", "container"):
                notes.append(" ".join(filter(None, [step.text, step.warning, *links])))
        if self.machine and self.environment:
            notes.append(f"Activate the environment with: source {self.machine.activate}")
        notes += [self._install_warning, self.cache_note]
        if self.script:
            notes += [None if self.kind == "recorded" else _ORIGINS[self.kind], self._rehearsal, *self.caveats]
        return list(filter(None, notes))

    @property
    def caveats(self) -> list[str]:
        """What a script of the sweep's does that a user may not expect, as far as its text shows."""
        if self.kind == "starter":
            return []
        script = self.script or ""
        caveats = []
        if re.search(r"trust_remote_code\W{0,3}[=:]\s*True", script):
            caveats.append("The script passes trust_remote_code=True, so any code in the model's repository will run.")
        if "SWEEP_MODEL_DIR" in script:
            caveats.append("The script downloads the weights to $SWEEP_MODEL_DIR and deletes them afterwards.")
        else:
            caveats.append(
                "The sweep's published script deletes the weights it downloads ($SWEEP_MODEL_DIR); this one may too."
            )
        caveats.append(
            "The script can exit 0 even when its output differs from the CPU's: read the verdict that it prints."
        )
        return caveats

    @property
    def steps(self) -> list[Step]:
        """In order. There is no `run` step without a script."""
        machine = self.machine.steps if self.machine else []
        return [*machine, self._install_step(), self._sync_step(), *self._script_steps()]

    @property
    def _token_note(self) -> str | None:
        return _PRIVATE if self.private else _GATED if self.gated else None

    @property
    def _install_warning(self) -> str | None:
        if self.kind != "starter" or not self.images or "torchvision" in (self.install or ""):
            return None
        return (
            "Some image models, such as Qwen's, also need torchvision. If the script asks for it, add it as AWS "
            "does for torch 2.14: “pip install --no-deps torchvision==0.29.0”. Without --no-deps, pip may replace "
            "the torch that Neuron needs. If you have another torch, or the import fails, install the CPU build that "
            "matches your torch, also with --no-deps."
        )

    @property
    def _rehearsal(self) -> str | None:
        if self.kind != "starter":
            return None
        start = "Before you rent anything,"
        if self.weightless or self.too_large:
            needs = "the weights and enough memory" if self.weightless else "enough memory"
            start += f" do a dry run, which needs only config.json: “{self.rehearse}”. {starter.DRY_RUN} With {needs},"
            start += " you can also rehearse:"
        else:
            start += " rehearse on any machine with enough memory:"
        text = f"{start} “{_python(self.file)} --cpu”. {starter.REHEARSAL if self.generates else _ONE_PASS}"
        if variables := self.machine and self.machine.without_chip:
            text += (
                " With the Neuron packages installed, you can also try the compiler without a chip "
                f"(we have not run this): “{variables} {_python(self.file)}”."
            )
        return text

    def _install_step(self) -> Step:
        text = "It leaves the image's torch and compiler as they are, and needs bash."
        if not self.install:
            text = "The recorded versions are not ones that pip can install."
        elif self.rehearse and self.machine and "torchvision" in self.install:
            text += f" torchvision is from the sweep's own line for {self.machine.run.model_id} on this stack."
        links = (("PyTorch's builds", TORCH_PAGE),) if self._install_warning else ()
        return Step("install", "Install the packages", text, self.install, links, self._install_warning)

    def _sync_step(self) -> Step:
        text = (
            "Optional. It fetches this compiler's whole NEFF cache, which may lack this model's graphs; "
            "a miss costs only compile time."
        )
        if self.kind == "starter":
            text = "Optional. The NEFF cache was made with the sweep's scripts, so this one will probably miss it."
        return Step("sync", "Fetch the compiled graphs", text if self.sync else "", self.sync, (), self.cache_note)

    def _script_steps(self) -> list[Step]:
        if not self.script:
            return [Step("run.py", "Save run.py", "No script was recorded for this run.")]
        name = PurePath(self.file).name
        save = f"Save it as {name} {'in the container' if self.container else 'on the instance'}."
        text = [self._rehearsal or "The script starts its own ranks."]
        warnings = [self._token_note, *self.caveats]
        if self.kind == "starter":
            warnings.append("This script has never been run on Trainium.")
            if self.weightless:
                warnings.append("Save the weights and the tokenizer in the model's folder first.")
            if self.machine and not self.machine.cores:
                text.append("The core count is not known: if the model does not fit, add “--ranks N” to use more.")
            if self.machine and self.machine.folder:
                text.append("If the model's folder has another path there, add “--model PATH”.")
            if self.machine and self.machine.base_folder:
                text.append("If its base has another path there, add “--base PATH”.")
            text.append(
                "Add “--record runs.jsonl” to keep the outcome, for “trainium-support check --runs runs.jsonl”."
            )
        return [
            Step("run.py", f"Save {name}", f"{_ORIGINS[self.kind]} {save}"),
            Step("run", "Run it", " ".join(text), self.run, (), " ".join(filter(None, warnings))),
        ]

    @property
    def everything(self) -> str | None:
        """One bash block for a fresh container or instance. The subshell keeps a failure from closing the shell."""
        if self.script is None or self.install is None:
            return None
        lines = ["(", "set -e"]
        if activate := self.machine and self.machine.activate:
            # A container, or an environment that the user chose, already has a compiler.
            lines.append(f"command -v neuronx-cc >/dev/null || [ ! -f {activate} ] || source {activate}")
        lines += compiler_check(self.compiler)
        if self._token_note:
            warning = f"Warning: this model is {'private' if self.private else 'gated'}, and HF_TOKEN is not set."
            lines.append(f'[ -n "${{HF_TOKEN:-}}" ] || echo "{warning}" >&2')
        lines.append(self.install)
        if self.sync:
            lines.append(f'{self.sync} || echo "Warning: the cache sync failed; going on without it." >&2')
        return "\n".join([*lines, _write_script(self.script), RUN_COMMAND, ")", ""])


def recipe_for(
    run: Run,
    listing: CacheFolders,
    *,
    gated: bool,
    cores: int | None,
    script: str | None,
    kind: ScriptKind = "recorded",
    weight_bytes: int | None = None,
    images: bool = False,
    folder: str | None = None,
    base: str | None = None,
) -> Recipe:
    """The steps for `run`'s stack, with the given core count and script.

    For a starter, any run of the stack lends its versions. `images` says that the model takes pictures, and `folder`
    is the absolute path of a local model. An adapter has its `base`, as a Hub id or an absolute path.
    """
    graphs, cache = cache_folder(run.stack.compiler, listing)
    source = shlex.quote(f"hf://buckets/{NEFF_BUCKET}/{graphs}")
    machine = Machine(run, cores, gated, weight_bytes, folder, base)
    packages = starter_packages(run, images=images, adapter=bool(base)) if kind == "starter" else recorded_packages(run)
    return Recipe(
        instance=machine.instance,
        container=machine.container,
        install=pip_command(packages),
        sync=None if cache == "absent" else f"hf buckets sync {source} {NEFF_FOLDER}",
        cache=cache,
        script=script,
        compiler=run.stack.compiler,
        gated=gated,
        kind=kind,
        machine=machine,
        images=images,
    )


def cache_folder(compiler: str, listing: CacheFolders) -> tuple[str, CacheState]:
    """A wrong folder makes the sync do nothing, silently, so it is checked against the bucket."""
    own = f"neuronxcc-{compiler}"
    if own in listing.folders:
        return own, "published"
    near = [folder for folder in listing.folders if own == without_build(folder) or folder == without_build(own)]
    if len(near) == 1:
        return near[0], "published"
    return own, "absent" if listing.current else "unchecked"


def _python(file: str) -> str:
    return shlex.join(["python3", f"./{file}" if file.startswith("-") else file])


def _write_script(script: str) -> str:
    """A here-document keeps the script readable. Base64 carries what a paste would alter, such as tabs and CR."""
    if _NOT_PASTEABLE.search(script) or not script.endswith("\n"):
        return f"base64 -d > run.py <<'RUN_PY'\n{base64.encodebytes(script.encode()).decode()}RUN_PY"
    marker = "RUN_PY"
    while marker in script:
        marker += "_END"
    return f"cat > run.py <<'{marker}'\n{script}{marker}"
