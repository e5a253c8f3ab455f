"""The commands that reproduce a run. Every value from the dataset is validated or quoted."""

import base64
import re
import shlex
import zlib
from dataclasses import dataclass
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from domain import hardware
from domain.facts import CacheListing
from domain.results import Run
from domain.stacks import without_build

NEFF_BUCKET = "aws-neuron/torch-neuronx-neff-cache"
NEFF_FOLDER = "/tmp/neff_cache"  # torch-neuronx's default TORCH_NEURONX_NEFF_CACHE_DIR
IMAGES_PAGE = "https://github.com/aws-neuron/deep-learning-containers#torch-neuronx"
RUN_COMMAND = "python3 run.py"
# By neuronx-cc and torch-neuronx: one compiler ships with several torch versions. A tag is never guessed.
_IMAGES = {
    ("2.28.7631.0+8f7b0cf5", "2.14.3.0.1+b1b6c66"): (
        "public.ecr.aws/neuron/torch-neuronx:2.14.0-neuronx-py314-sdk2.33.0-ubuntu26.04"
    ),
}
# Keeps pip from replacing the image's own torch and compiler.
_KEEP_INSTALLED = "-c <(pip list --format=freeze)"
_PIP_LINE = re.compile(r"^[ \t]*#[ \t$]*(?:python3? -m )?pip3? install +(.+)$", re.MULTILINE)
_NOT_PASTEABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

CacheState = Literal["published", "unchecked", "absent"]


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

    @property
    def run(self) -> str | None:
        return RUN_COMMAND if self.script else None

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
                "The folder name is unchecked, for want of a current listing of the bucket. A wrong one syncs nothing."
            )
        return None

    @property
    def notes(self) -> list[str]:
        """Everything that someone who has only the commands should also know."""
        gated = "The model is gated: accept its licence on the Hub and set HF_TOKEN." if self.gated else None
        image = None if self.container else f"No container command is known for this stack; see {IMAGES_PAGE}"
        return list(filter(None, [gated, image, self.cache_note, *(self.caveats if self.script else [])]))

    @property
    def caveats(self) -> list[str]:
        """What the script does that a user may not expect, as far as its text shows."""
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
    def everything(self) -> str | None:
        """One bash block for a fresh container. The subshell keeps a failure from closing the user's shell."""
        if self.script is None or self.install is None:
            return None
        # A row that names no build is met by any build of its version.
        installed = '"$have"' if "+" in self.compiler else '"${have%%+*}"'
        lines = [
            "(",
            "set -e",
            f"want={shlex.quote(self.compiler)}",
            "have=$(pip list --format=freeze 2>/dev/null | sed -n 's/^neuronx[-_]cc==//p') || true",
            f'[ {installed} = "$want" ] || echo "Warning: the recorded run used neuronx-cc $want, '
            'but this container has ${have:-none}." >&2',
        ]
        if self.gated:
            lines.append('[ -n "${HF_TOKEN:-}" ] || echo "Warning: this model is gated, and HF_TOKEN is not set." >&2')
        lines.append(self.install)
        if self.sync:
            lines.append(f'{self.sync} || echo "Warning: the cache sync failed; going on without it." >&2')
        return "\n".join([*lines, _write_script(self.script), RUN_COMMAND, ")", ""])


def recipe_for(run: Run, listing: CacheListing, *, gated: bool, cores: int | None, script: str | None) -> Recipe:
    """The steps for `run`'s stack, with the given core count and script: its own, or an adapted one."""
    folder, cache = cache_folder(run.stack.compiler, listing)
    source = shlex.quote(f"hf://buckets/{NEFF_BUCKET}/{folder}")
    instance = hardware.smallest_instance(run.stack.target, cores)
    image = image_for(run)
    return Recipe(
        instance=instance,
        container=_container(image, cores, gated) if image and cores and instance else None,
        install=_install(run),
        sync=None if cache == "absent" else f"hf buckets sync {source} {NEFF_FOLDER}",
        cache=cache,
        script=script,
        compiler=run.stack.compiler,
        gated=gated,
    )


def image_for(run: Run) -> str | None:
    for (compiler, torch_neuronx), image in _IMAGES.items():
        same_compiler = run.stack.compiler in (compiler, without_build(compiler))
        if same_compiler and run.text("torch_neuronx") in (torch_neuronx, without_build(torch_neuronx)):
            return image
    return None


def cache_folder(compiler: str, listing: CacheListing) -> tuple[str, CacheState]:
    """A wrong folder makes the sync do nothing, silently, so it is checked against the bucket."""
    own = f"neuronxcc-{compiler}"
    if own in listing.folders:
        return own, "published"
    near = [folder for folder in listing.folders if own == without_build(folder) or folder == without_build(own)]
    if len(near) == 1:
        return near[0], "published"
    return own, "absent" if listing.current else "unchecked"


def _container(image: str, cores: int, gated: bool) -> str:
    devices = " ".join(f"--device=/dev/neuron{chip}" for chip in range(hardware.chips_for(cores)))
    options = "--ipc=host --cap-add SYS_ADMIN --cap-add IPC_LOCK" + " -e HF_TOKEN" * gated
    return " \\\n  ".join([f"docker run -it {devices}", options, f"{shlex.quote(image)} bash"])


def _install(run: Run) -> str | None:
    packages = packages_in_script(run.script or "") or _packages_in_columns(run)
    if not packages:
        return None
    # The sync needs the `hf` command.
    if not any(canonicalize_name(Requirement(package).name) == "huggingface-hub" for package in packages):
        packages.append("huggingface_hub")
    return f"pip install {_KEEP_INSTALLED} {shlex.join(packages)}"


def packages_in_script(script: str) -> list[str] | None:
    lines = _PIP_LINE.findall(re.sub(r"\\\r?\n[ \t]*#", " ", script))
    line = next((line for line in lines if _KEEP_INSTALLED in line), lines[0] if len(lines) == 1 else "")
    try:
        packages = shlex.split(line.replace(_KEEP_INSTALLED, " "), comments=True)
    except ValueError:
        return None
    # One odd word discredits the line: in `pip install x && rm y`, "rm" is a valid requirement too.
    return packages if all(map(_is_requirement, packages)) else None


def _packages_in_columns(run: Run) -> list[str] | None:
    library = f"{run.stack.library}=={run.stack.library_version}"
    others = [name for name in ("transformers", "accelerate") if name != run.stack.library and run.text(name)]
    pins = [f"{name}=={run.text(name)}" for name in others]
    return [library, *filter(_is_requirement, pins)] if _is_requirement(library) else None


def _is_requirement(text: str) -> bool:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return False
    is_file = requirement.name.endswith((".whl", ".zip", ".gz", ".tgz", ".tar"))
    return requirement.url is None and not is_file and text.isprintable()


def _write_script(script: str) -> str:
    """A here-document keeps the script readable. Base64 carries what a paste would alter, such as tabs and CR."""
    if _NOT_PASTEABLE.search(script) or not script.endswith("\n"):
        return f"base64 -d > run.py <<'RUN_PY'\n{base64.encodebytes(script.encode()).decode()}RUN_PY"
    marker = "RUN_PY"
    while marker in script:
        marker += "_END"
    return f"cat > run.py <<'{marker}'\n{script}{marker}"
