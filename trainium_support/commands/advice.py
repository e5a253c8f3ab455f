"""Next steps, as flags and commands that can be pasted beside what the user has just typed."""

import argparse
import shlex
from dataclasses import dataclass

from trainium_support.commands import shared
from trainium_support.domain.dataset import Stack, Stacks
from trainium_support.domain.estimates.leads import Lead
from trainium_support.domain.outcomes.onward import Next
from trainium_support.domain.workload import Workload
from trainium_support.settings import Settings


@dataclass(frozen=True)
class Advice:
    settings: Settings
    options: argparse.Namespace
    stacks: Stacks
    stack: Stack
    """The versions that the answer is for."""

    def command(
        self, name: str, *operands: str, versions: Stack | None = None, workload: Workload | None = None
    ) -> str:
        """It reads the same results. `versions` adds the flags that choose them, and the context and batch."""
        words = [shlex.join(["trainium-support", name, *operands])]
        if versions:
            is_typed = versions == self.stack and not self._typed("env")
            words += [self._choice() if is_typed else shared.flags_for(self.stacks, versions)]
            other = workload and " ".join(f"--{name} {value}" for name, value in workload._asdict().items())
            words += [other or self._typed(*Workload._fields)]
        source = ["--sample"] if self.settings.sample else ["--data", self.settings.data] if self.settings.data else []
        runs = [word for file in self.settings.runs for word in ("--runs", file)]
        return " ".join(filter(None, [*words, shlex.join([*source, *runs])]))

    def command_for(self, step: Next) -> str | None:
        """None where no command takes the step."""
        match step.action:
            case "run" | "add_cores":
                return self.command("script", step.model, versions=step.stack)
            case "ask_less":
                return self.command("script", step.model, versions=step.stack, workload=step.workload)
            case "measure":
                return self.command("script", step.model, "--measure", versions=step.stack)
            case "look_up":
                return self.command("check", step.model, versions=step.stack)
            case "replace":
                flags = (f"--{name}={value}" for name, value in step.filters.items())
                return self.command("search", *flags, versions=step.stack)
        return None

    @property
    def lists(self) -> list[str]:
        """The flags that read the same lists again. Standard input cannot be."""
        files, columns = self.options.file or [], self.options.column or []
        pairs = [*(("--file", file) for file in files), *(("--column", name) for name in columns)]
        return [] if "-" in files else [word for pair in pairs for word in pair]

    def switch_to(self, versions: Stack) -> str:
        """A sentence. Added to other flags that choose versions, the new ones could name a third set, or none."""
        old, new = self._choice(), shared.flags_for(self.stacks, versions)
        change = f"replace `{old}` with `{new}`" if old and new else f"add `{new}`" if new else f"leave out `{old}`"
        return f"To use those versions, {change}."

    def lead(self, lead: Lead, model_id: str) -> str:
        """Where it names other versions for this model, with the flags for them."""
        if lead.stack and lead.stack != self.stack and lead.model_id == model_id:
            return f"{lead.text} {self.switch_to(lead.stack)}"
        return lead.text

    def _choice(self) -> str:
        return self._typed("env", *vars(shared.stack_choice(self.options)))

    def _typed(self, *names: str) -> str:
        given = {name: getattr(self.options, name, None) for name in names}
        return shlex.join(word for name, value in given.items() if value for word in (shared.flag_of(name), value))
