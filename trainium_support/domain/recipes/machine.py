"""The first two steps of a recipe: the instance to rent, and the container or environment to enter on it."""

import csv
import io
import math
import shlex
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal, NamedTuple

from trainium_support.domain.dataset import Run
from trainium_support.domain.dataset.sdk import NEURON_DOCS, RELEASES, MachineImage, release_of
from trainium_support.domain.dataset.stacks import without_build
from trainium_support.domain.estimates import hardware
from trainium_support.domain.words import byte_size, join_words, plural

IMAGES_PAGE = "https://github.com/aws-neuron/deep-learning-containers#torch-neuronx"
MACHINE_IMAGES_PAGE = f"{NEURON_DOCS}/deploy/environments/dlami.html"
ARM_PAGE = f"{NEURON_DOCS}/setup/aarch64.html"
NEFF_FOLDER = "/tmp/neff_cache"  # torch-neuronx's default TORCH_NEURONX_NEFF_CACHE_DIR
ADVISED_DISK_GB = 512
_SYSTEM_GB = 150
"""Our allowance for the system, the image and the compiled graphs."""
_ARM_HOSTS = ("trn3en.24xlarge",)
_CHIP_GROUPS = (1, 4, 8, 16)
"""Those that AWS supports. Whether two chips work on their own is not confirmed."""
_GRAPHS_VOLUME = f"-v neff-cache:{NEFF_FOLDER}"
_WEIGHTS_VOLUME = "-v hub-cache:/hub_cache -e HF_HUB_CACHE=/hub_cache"
_SWAP = "sudo fallocate -l 64G /swapfile && sudo chmod 600 /swapfile && sudo mkswap /swapfile && sudo swapon /swapfile"
_UNKNOWN_RAM = "Check that its host has enough RAM to load the weights."
_EVERY_CHIP = "$(printf ' --device=%s' /dev/neuron[0-9]*)"


class Step(NamedTuple):
    """Finished plain text: a template or a command only prints it."""

    name: Literal["rehearse", "instance", "container", "install", "sync", "run.py", "run"]
    title: str
    text: str = ""
    command: str | None = None
    links: tuple[tuple[str, str], ...] = ()
    """Each a label and its address."""
    warning: str | None = None
    brief: str = ""
    """What stays in view when `text` is folded away."""
    aside: str | None = None
    """A command that belongs to `text`, and is folded away with it."""


@dataclass(frozen=True)
class Machine:
    """Where a script is to run, with the versions of `run`."""

    run: Run
    cores: int | None
    needs_token: bool = False
    weight_bytes: int | None = None
    folder: str | None = None
    base: str | None = None
    """An adapter's, as a Hub id or an absolute path."""

    @property
    def base_folder(self) -> str | None:
        return self.base if self.base and PurePath(self.base).is_absolute() else None

    @property
    def _downloads(self) -> bool:
        return not self.folder or self.base != self.base_folder

    @property
    def instance(self) -> hardware.Instance | None:
        return hardware.smallest_instance(self.run.stack.target, self.cores)

    @property
    def _candidates(self) -> list[hardware.Instance]:
        """The instance, or all of the target's where the core count is not known."""
        if self.cores:
            return [self.instance] if self.instance else []
        return hardware.instances_of(self.run.stack.target)

    @property
    def _x86(self) -> bool:
        return any(instance.name not in _ARM_HOSTS for instance in self._candidates)

    @property
    def _arm(self) -> bool:
        return any(instance.name in _ARM_HOSTS for instance in self._candidates)

    @property
    def machine_image(self) -> MachineImage | None:
        """That of the stack's SDK, else the newest. Either way its compiler has to be checked."""
        releases = (release_of(self.run.stack.compiler), *reversed(RELEASES)) if self._x86 else ()
        return next((release.machine_image for release in releases if release and release.machine_image), None)

    @property
    def container(self) -> str | None:
        image = image_for(self.run)
        if not image or not self._x86:
            return None
        token = ["-e HF_TOKEN"] if self.needs_token else []
        options = ["--ipc=host --cap-add SYS_ADMIN --cap-add IPC_LOCK", *token]
        mounts = [f"--mount {shlex.quote(_mount(folder))}" for folder in (self.folder, self.base_folder) if folder]
        weights = " ".join([*mounts, _WEIGHTS_VOLUME] if self._downloads else mounts)
        lines = [f"docker run -it {_devices(self.cores)}", " ".join(options), f"{_GRAPHS_VOLUME} {weights}"]
        return " \\\n  ".join([*lines, f"{shlex.quote(image)} bash"])

    @property
    def without_chip(self) -> str | None:
        """The variables that make torch-neuronx compile for this instance on a machine with no chip."""
        if not self.instance or self.instance.target != "trn2":  # their values are known only for it
            return None
        return (
            "TORCH_NEURONX_COMPILE_ONLY=1 NEURON_PLATFORM_TARGET_OVERRIDE=trn2 "
            f"NEURON_RT_FAKE_INSTANCE_TYPE={self.instance.name}"
        )

    @property
    def activate(self) -> str | None:
        return f"{self.machine_image.environment}/bin/activate" if self.machine_image else None

    @property
    def environment(self) -> str | None:
        if self.container or not self.activate:
            return None
        return "\n".join([f"source {self.activate}", *compiler_check(self.run.stack.compiler)])

    @property
    def steps(self) -> list[Step]:
        return [self._instance_step(), self._container_step()]

    def _instance_step(self) -> Step:
        links = [("Prices and regions", hardware.PRICES_PAGE)]
        text = [self._which_instance()]
        if self.run.stack.target == "trn2":
            text.append("Trn2 is reserved ahead, through EC2 Capacity Blocks.")
        if image := self.machine_image:
            host = "On an x86 host, start" if self._arm else "Start"
            text.append(f"{host} it from AWS's machine image “{image.name}”, which has the Neuron driver.")
            links.append(("AWS's machine images", MACHINE_IMAGES_PAGE))
        if self._arm:
            text.append("An Arm host needs an Arm64 machine image, as AWS's guide explains.")
            links.append(("Setting up an Arm host", ARM_PAGE))
        text.append(self._disk())
        if self.folder:
            base = f", and its base to {self.base_folder}" if self.base_folder else ""
            text.append(f"Copy the model's folder to {self.folder} on it{base}.")
            if any("/snapshots/" in folder for folder in (self.folder, self.base_folder or "")):
                text.append("A folder in the Hub's cache holds only links, so copy it with “rsync -rL” or “cp -rL”.")
        caveats = [instance.caveat for instance in self._candidates if instance.caveat]
        release = release_of(self.run.stack.compiler)
        if self._arm and release and not release.arm:
            caveats.append(f"These versions (SDK {release.number}) do not run on an Arm host, so rent an x86 one.")
        title = f"Rent a {self.instance.name} instance" if self.instance else "Rent an instance"
        text.append("AWS advises a swap file for the compiler, but names no size. This adds one of 64 GB:")
        return Step("instance", title, " ".join(text), None, tuple(links), " ".join(caveats) or None, aside=_SWAP)

    def _which_instance(self) -> str:
        if self.instance and self.cores:
            ram = f"Its host has {self.instance.ram_gib:,} GiB of RAM." if self.instance.ram_gib else _UNKNOWN_RAM
            return f"It is the smallest instance with at least {plural(self.cores, 'core')}. {ram}"
        if self._candidates:
            sizes = join_words([f"a {instance.name} has {instance.cores}" for instance in self._candidates])
            return f"It is not known how many cores this model needs. To choose: {sizes}."
        cores = f" with {plural(self.cores, 'core')}" if self.cores else ""
        return f"No {self.run.stack.target} instance{cores} is known."

    def _disk(self) -> str:
        if not self.weight_bytes:
            return f"Give it a disk of {ADVISED_DISK_GB} GB, or more for very large weights."
        weights = self.weight_bytes / 1e9
        # Twice the bf16 size, because many repositories store 32-bit weights.
        disk = max(ADVISED_DISK_GB, 100 * math.ceil((2 * weights + _SYSTEM_GB) / 100))
        return f"Give it a disk of {disk:,} GB (the 16-bit weights take {byte_size(self.weight_bytes)})."

    def _container_step(self) -> Step:
        compiler, links = self.run.stack.compiler, (("AWS's container images", IMAGES_PAGE),)
        if self.container:
            text = "Run this on the instance. The image has the compiler and the torch-neuronx that were tested."
            if not self.cores:
                text += " The command gives it every chip of the instance."
            elif (chips := _chips(self.cores)) > hardware.chips_for(self.cores):
                text += f" It gets {chips} chips, the smallest group that AWS supports for {self.cores} cores."
            kept = "compiled code and downloads" if self._downloads else "compiled code"
            text += f" Docker keeps {kept} on the instance's disk, for the next container."
            if self.needs_token:
                text += " Export HF_TOKEN first, so that it is passed on."
            warning = "The image is known to work only on an x86 host." if self._arm else None
            return Step("container", "Start the container", text, self.container, (), warning)
        if image := self.machine_image:
            text = (
                "Run this on the instance. No container is known for these versions, so it uses the machine image's "
                f"own Python environment, and warns you if that does not have neuronx-cc {compiler}. Compiled code "
                f"goes to {NEFF_FOLDER}, which a restart may empty, so copy it elsewhere to keep it."
            )
            torch, warning = self.run.text("torch"), None
            if torch and without_build(torch) != image.torch:
                warning = f"It has torch {image.torch}, but the tests used {torch}."
            return Step("container", "Activate the environment", text, self.environment, links, warning)
        host = "an Arm host" if self._arm else "this hardware"
        text = (
            f"No image is known for these versions on {host}. Install torch-neuronx and neuronx-cc {compiler} yourself."
        )
        return Step("container", "Set up the environment", text, None, links)


def image_for(run: Run) -> str | None:
    """The container image with both the run's compiler and its torch-neuronx, if one is known."""
    release = release_of(run.stack.compiler)
    for image in release.images if release else ():
        same_build = run.stack.compiler.partition("+")[2] in ("", image.compiler_build)
        if same_build and run.text("torch_neuronx") in (image.torch_neuronx, without_build(image.torch_neuronx)):
            return image.address
    return None


def compiler_check(compiler: str) -> list[str]:
    """Lines of bash that warn if another compiler is installed."""
    # A row that names no build is met by any build of its version.
    installed = '"$have"' if "+" in compiler else '"${have%%+*}"'
    return [
        f"want={shlex.quote(compiler)}",
        "have=$(pip list --format=freeze 2>/dev/null | sed -n 's/^neuronx[-_]cc==//p') || true",
        f'[ {installed} = "$want" ] || echo "Warning: the test had neuronx-cc $want, '
        'but this has ${have:-none}." >&2',
    ]


def _chips(cores: int) -> int:
    needed = hardware.chips_for(cores)
    return next((group for group in _CHIP_GROUPS if group >= needed), needed)


def _devices(cores: int | None) -> str:
    return " ".join(f"--device=/dev/neuron{chip}" for chip in range(_chips(cores))) if cores else _EVERY_CHIP


def _mount(folder: str) -> str:
    """Read-only, and at the path that the script names. Docker reads the option as a line of CSV."""
    target = "/model" if folder in ("/", "/workspace") else folder  # torch-neuronx is installed in /workspace
    line = io.StringIO()
    csv.writer(line).writerow(["type=bind", f"source={folder}", f"target={target}", "readonly"])
    return line.getvalue().removesuffix("\r\n")
