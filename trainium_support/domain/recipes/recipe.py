"""The steps from no machine to a running script. Every value from the dataset is validated or quoted."""

import base64
import re
import shlex
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Literal

from trainium_support.domain.dataset import DEFAULT_LIBRARY
from trainium_support.domain.dataset.facts import CacheFolders
from trainium_support.domain.dataset.kinds import IMAGE_AND_TEXT, TEXT, Kind
from trainium_support.domain.dataset.stacks import without_build
from trainium_support.domain.recipes import starter
from trainium_support.domain.recipes.install import pip_command, recorded_packages, rehearsal_command, starter_packages
from trainium_support.domain.recipes.machine import NEFF_FOLDER, Machine, Step, compiler_check
from trainium_support.domain.words import byte_size

NEFF_BUCKET = "aws-neuron/torch-neuronx-neff-cache"
RUN_COMMAND = "python3 run.py"
TORCH_PAGE = "https://pytorch.org/get-started/locally/"
_USUAL_MACHINE_BYTES = 24 * 10**9
"""What a machine with 32 GB can spare for a rehearsal."""
_NOT_PASTEABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
TOKENS_PAGE = "https://huggingface.co/settings/tokens"
_SET_TOKEN = f"create a token on {TOKENS_PAGE} and run `export HF_TOKEN=your-token`."
_GATED = f"It is gated. Accept its licence on the Hub, then {_SET_TOKEN}"
_PRIVATE = f"The model is private, so {_SET_TOKEN}"
_REMOTE_CODE = "The script runs any code in the model's repository (trust_remote_code=True)."

ScriptKind = Literal["recorded", "adapted", "starter"]


@dataclass(frozen=True)
class Recipe:
    machine: Machine
    """For a starter, any run with these versions lends them."""
    listing: CacheFolders
    kind: ScriptKind
    script: str | None
    model_kind: Kind = TEXT
    """For a starter."""
    private: bool = False
    file: str = "run.py"
    """Where the user saves the script. On the instance it has only the last part of that name."""
    weightless: bool = False
    """The model's folder has no weights yet."""
    is_trial: bool = False
    """It is not known to fit on its cores."""
    rehearsal_bytes: int = 0
    """What a rehearsal would hold in memory, if that is known."""
    stands_in: bool = False
    """For a starter: it is only for rehearsing a model whose steps have another script."""

    @cached_property
    def _packages(self) -> list[str] | None:
        if self.kind == "starter":
            return starter_packages(self.machine.run, self.model_kind, adapter=bool(self.machine.base))
        return recorded_packages(self.machine.run)

    @cached_property
    def install(self) -> str | None:
        return pip_command(self._packages)

    @property
    def sync(self) -> str | None:
        folder = cache_folder(self.machine.run.stack.compiler, self.listing)
        source = shlex.quote(f"hf://buckets/{NEFF_BUCKET}/{folder}")
        return f"hf buckets sync {source} {NEFF_FOLDER}" if folder else None

    @property
    def run(self) -> str | None:
        return _python(PurePath(self.file).name) if self.script else None

    @property
    def rehearse(self) -> str | None:
        """The command that tries a starter on the user's own machine."""
        option = "--dry-run" if self._starts_dry else "--cpu"
        return f"{_python(self.file)} {option}" if self.kind == "starter" else None

    @property
    def _starts_dry(self) -> bool:
        is_large = self.weightless or self.is_trial or self.rehearsal_bytes > _USUAL_MACHINE_BYTES
        return is_large and self.model_kind.runs == "generates"  # no other kind has a dry run

    @property
    def fingerprint(self) -> int:
        """Changes with the script, so that a page can tell when to fetch it again."""
        return zlib.crc32((self.script or "").encode())

    @property
    def cache_note(self) -> str | None:
        folder = cache_folder(self.machine.run.stack.compiler, self.listing)
        if folder is None:
            return "No compiled code is published for this compiler, so the first run compiles everything."
        if folder not in self.listing.folders:
            return "The cache's folder name could not be checked lately. If it is wrong, the command fetches nothing."
        return None

    @property
    def origin(self) -> str | None:
        """Set for a script that nobody has run."""
        if self.kind == "adapted":
            return f"Nobody has run this script. It is adapted from the test of {self.machine.run.model_id}."
        return starter.LABEL if self.kind == "starter" else None

    @property
    def notes(self) -> list[str]:
        """Everything that someone who has only the commands should also know."""
        notes = [self.token_note]
        for step in self.machine.steps:
            links = [f"{label}: {address}" for label, address in step.links]
            notes.append(" ".join(filter(None, [f"{step.title}.", step.text, step.aside, step.warning, *links])))
        if self.machine.environment:
            notes.append(f"Activate the environment with: source {self.machine.activate}")
        notes += [self._install_warning, self.cache_note]
        if self.script:
            first = self.rehearsal
            rehearsal = first and f"{first.title}, with `{self.rehearse}`. {first.brief} {first.text}"
            notes += [self.origin, rehearsal, *self.caveats]
        return list(filter(None, notes))

    @property
    def runs_remote_code(self) -> bool:
        return self.kind != "starter" and bool(re.search(r"trust_remote_code\W{0,3}[=:]\s*True", self.script or ""))

    @property
    def caveats(self) -> list[str]:
        """What a script of the tests does that a user may not expect, as far as its text shows."""
        if self.kind == "starter":
            return []
        deletes = "The script may delete the weights that it downloads when it ends."
        if "SWEEP_MODEL_DIR" in (self.script or ""):
            deletes = "The script downloads the weights to $SWEEP_MODEL_DIR, and deletes them afterwards."
        caveats = [deletes, "The script can exit 0 with wrong output, so read the verdict that it prints."]
        return [_REMOTE_CODE, *caveats] if self.runs_remote_code else caveats

    @property
    def rehearsal(self) -> Step | None:
        """The step before `steps`, on the user's own machine. Only a starter can be rehearsed."""
        if self.rehearse is None:
            return None
        memory = f"at least {byte_size(self.rehearsal_bytes)} of free memory"
        brief = "This rehearsal on your CPU shows whether it loads and runs, but not whether it compiles for Trainium."
        text = ["Nothing on your own machine can show that its output is right on Trainium."]
        if self._starts_dry:
            needs = "the weights" if self.weightless else memory
            brief = (
                "This dry run needs no weights. It shows whether the model splits and fits, not whether it compiles."
            )
            if not self.is_trial:  # whose need for memory is not known
                brief += f" With {needs}, you can rehearse on your CPU: `{_python(self.file)} --cpu`."
        elif self.rehearsal_bytes > 10**9:
            brief += f" It needs {memory}."
        if self.stands_in:
            brief = f"As run.py needs Trainium, this uses our general script. {brief}"
        if variables := self.machine.without_chip:
            text.append(
                "With AWS's Neuron packages installed, you can also try the compiler without a chip "
                f"(we have not run this): `{variables} {_python(self.file)}`."
            )
        command = f"{rehearsal_command(self._packages, self.model_kind)}\n{self.rehearse}"
        return Step("rehearse", "Try it on your own machine first", " ".join(text), command, brief=brief)

    @property
    def steps(self) -> list[Step]:
        """On the instance, in order. There is no `run` step without a script."""
        sync = [] if self.kind == "starter" else [self._sync_step()]
        return [*self.machine.steps, self._install_step(), *sync, *self._script_steps()]

    @property
    def option(self) -> Step | None:
        """The cache sync, where it will probably not help."""
        return self._sync_step() if self.kind == "starter" and self.sync else None

    @property
    def token_note(self) -> str | None:
        return _PRIVATE if self.private else _GATED if self.machine.needs_token else None

    @property
    def _install_warning(self) -> str | None:
        if self.kind != "starter" or self.model_kind is not IMAGE_AND_TEXT or "torchvision" in (self.install or ""):
            return None
        return (
            "Some image models, such as Qwen's, also need torchvision. If the script asks for it, add it as AWS "
            "does for torch 2.14: `pip install --no-deps torchvision==0.29.0`. Without --no-deps, pip may replace "
            "the torch that Neuron needs. If you have another torch, or the import fails, install the CPU build that "
            "matches your torch, also with --no-deps."
        )

    def _install_step(self) -> Step:
        text = "Run this in bash. It leaves the torch and the compiler that are there as they are."
        if not self.install:
            text = "The dataset's version numbers are not ones that pip can install, so choose the packages yourself."
        elif self.rehearse and "torchvision" in self.install:
            text += f" Its torchvision is the one that the test of {self.machine.run.model_id} used."
        links = (("PyTorch's builds", TORCH_PAGE),) if self._install_warning else ()
        return Step("install", "Install the packages", text, self.install, links, self._install_warning)

    def _sync_step(self) -> Step:
        title, brief = "Sync the cache (optional)", "It fetches already compiled code (NEFF files), to save time."
        if not self.sync:
            return Step("sync", title, brief=self.cache_note or "")
        text = "The cache covers many models. Whatever it lacks for this one is compiled in the first run."
        if self.kind == "starter":
            text = "That code was compiled for other scripts, so it will probably not help this one."
        return Step("sync", title, " ".join(filter(None, [text, self.cache_note])), self.sync, brief=brief)

    def _script_steps(self) -> list[Step]:
        if not self.script:
            return [Step("run.py", "Save run.py", brief="The dataset has no script for this test.")]
        name = PurePath(self.file).name
        save = f"Save it as {name} {'in the container' if self.machine.container else 'on the instance'}."
        if self.kind == "recorded":
            save = f"This is the script that the test ran. {save}"
        elif self.kind == "adapted":
            save = f"Its model id and core count are set for this model, and remote code is turned off. {save}"
        text = ["The script starts one process for each core by itself."]
        warnings = self.caveats
        if self.kind == "starter":
            if self.weightless:
                warnings.append("Save the weights and the tokenizer in the model's folder first.")
            if not self.machine.cores:
                text.append("The core count is not known. If the model does not fit, add `--ranks N` to use N cores.")
            if self.machine.folder:
                text.append("If the model's folder has another path there, add `--model PATH`.")
            if self.machine.base_folder:
                text.append("If its base model has another path there, add `--base PATH`.")
            versions = f" --library {self.model_kind.library} --target {self.machine.run.stack.target}"
            library = "" if self.model_kind.library == DEFAULT_LIBRARY else versions
            text.append(f"To keep the outcome for `trainium-support check{library} --runs`, add `--record runs.jsonl`.")
            text.append("To run and time inputs of your own, add `--prompt TEXT` or `--input FILE`.")
        return [
            Step("run.py", f"Save {name}", save),
            Step("run", "Run it", " ".join(text), self.run, (), " ".join(warnings) or None),
        ]

    @property
    def everything(self) -> str | None:
        """One bash block for a fresh container or instance. The subshell keeps a failure from closing the shell."""
        if self.script is None or self.install is None:
            return None
        lines = ["(", "set -e"]
        if activate := self.machine.activate:
            # A container, or an environment that the user chose, already has a compiler.
            lines.append(f"command -v neuronx-cc >/dev/null || [ ! -f {activate} ] || source {activate}")
        lines += compiler_check(self.machine.run.stack.compiler)
        if self.token_note:
            warning = f"Warning: this model is {'private' if self.private else 'gated'}, and HF_TOKEN is not set."
            lines.append(f'[ -n "${{HF_TOKEN:-}}" ] || echo "{warning}" >&2')
        lines.append(self.install)
        if self.sync and self.kind != "starter":
            lines.append(f'{self.sync} || echo "Warning: the cache sync failed; going on without it." >&2')
        return "\n".join([*lines, _write_script(self.script), RUN_COMMAND, ")", ""])


def cache_folder(compiler: str, listing: CacheFolders) -> str | None:
    """None if the bucket is known to have none. A wrong folder would make the sync do nothing, silently."""
    own = f"neuronxcc-{compiler}"
    near = [folder for folder in listing.folders if own == without_build(folder) or folder == without_build(own)]
    if own not in listing.folders and len(near) == 1:
        return near[0]
    return own if own in listing.folders or not listing.current else None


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
