"""The relatives check: a model's own run, else its base's, else those of its architecture."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from domain.dataset import Run, doubt_about
from domain.dataset.stacks import library_name
from domain.estimates.case import ModelOnStack
from domain.estimates.findings import CheckState, Finding
from domain.estimates.relatives import Relative
from domain.words import compact, join_words, plural

Source = Literal["own_run", "base", "architecture", "none"]
Outcome = Literal["likely", "mixed", "unlikely", "unknown"]
_STATES: dict[Outcome, CheckState] = {"likely": "yes", "unlikely": "no"}


class Evidence(NamedTuple):
    source: Source
    text: str
    brief: str
    relatives: Sequence[Relative] = ()
    cautions: Sequence[str] = ()

    @property
    def outcome(self) -> Outcome:
        if self.source == "none":
            return "unknown"
        passed = [relative.run.passed for relative in self.relatives]
        return "likely" if all(passed) else "mixed" if any(passed) else "unlikely"

    @property
    def finding(self) -> Finding:
        return Finding("relatives", _STATES.get(self.outcome, "unknown"), self.text, self.brief)


def gather(case: ModelOnStack) -> Evidence:
    """A team's run of the model joins what the dataset shows, and so takes none of it away."""
    rows = case.model.rows.values()
    found = _own_run(case, [row.of_dataset for row in rows]) or _original(case) or from_others(case)
    teams = _own_run(case, [row for row in rows if row.own])
    if teams is None or (teams.source == "none" and found.source != "none"):
        return found
    if found.source == "none":
        return teams
    text, brief = f"{found.text} {teams.text}", f"{found.brief}; {teams.brief}"
    return Evidence(found.source, text, brief, [*found.relatives, *teams.relatives], [*found.cautions, *teams.cautions])


def from_others(case: ModelOnStack) -> Evidence:
    """Never uses the model's own runs, so it can be tested against them."""
    return _base(case) or _architecture(case)


def _own_run(case: ModelOnStack, rows: Sequence[Run | None]) -> Evidence | None:
    stacks, runs = case.known.catalog.stacks, {row.stack: row for row in rows if row and row.ran}
    ran = list(runs)
    if not ran:
        return None
    if all(stack.library != case.stack.library for stack in ran):
        ran = [stack for stack in ran if runs[stack].passed] or ran
    run = runs[stacks.nearest(case.stack, ran)]
    if run.stack != case.stack and doubt_about(run):
        clean = [stack for stack in ran if runs[stack].clean_pass and stack.upgrade_path == run.stack.upgrade_path]
        run = runs[stacks.nearest(case.stack, clean)] if clean else run
    where, own = stacks.label(run.stack), [Relative(case.model, run)]
    brief = f"{_outcome(run)} on {stacks.brief(run.stack, case.stack)}"
    if run.stack.library != case.stack.library:
        # A pass with Diffusers is no sign that Transformers can load the model.
        text = f"It {_outcome(run)} on {where}, which says nothing about {library_name(case.stack.library)}."
        return Evidence("none", text, f"{_outcome(run)} with {run.stack.library_label}", own)
    cautions = ["That stack has another chip."] if run.stack.target != case.stack.target else []
    which = "this stack" if run.stack == case.stack else f"another stack, {where}"
    return Evidence("own_run", f"It {_outcome(run)} on {which}.", brief, own, cautions)


def _original(case: ModelOnStack) -> Evidence | None:
    """For an adapter or a quantized copy."""
    run = case.original.run_on(case.stack) if case.original else None
    if not (case.original and run):
        return None
    text = f"It is made from {case.original.id}, which {_outcome(run)} on this stack."
    return Evidence("base", text, f"its base {_outcome(run)}", [Relative(case.original, run)])


def _base(case: ModelOnStack) -> Evidence | None:
    for base, theirs in case.bases:
        if run := base.run_on(case.stack):
            sized = case.facts and case.facts.parameters and theirs.parameters
            shared = "architecture and size" if sized else "architecture"
            text = f"It is fine-tuned from {base.id}, which has the same {shared} and {_outcome(run)}."
            found = [Relative(base, run)]
            return Evidence("base", text, f"its base {_outcome(run)}", found, _cautions(case, found))
    return None


def _architecture(case: ModelOnStack) -> Evidence:
    facts = case.facts
    if facts is None or facts.model_type is None:
        return Evidence("none", "Its architecture is not known, and a name alone is no evidence.", "no facts")
    parameters = facts.parameters or next((theirs.parameters for _, theirs in case.bases if theirs.parameters), None)
    peers, total = case.peers.nearest(case.model, facts._replace(parameters=parameters))
    if not peers:
        text = f"No other model of its architecture ({facts.model_class or facts.model_type}) was run on this stack."
        return Evidence("none", text, "nothing alike was run")
    passed = sum(peer.run.passed for peer in peers)
    which = "nearest in size" if parameters else "most downloaded"
    among = f"the {len(peers)} {which}" if total > len(peers) else str(total)
    text = f"This stack ran {plural(total, 'model')} of its architecture ({facts.model_type}); "
    cautions = _cautions(case, peers) if parameters else ["Its size is not known, so it may be far from theirs."]
    brief = f"{passed} of {len(peers)} alike passed"
    text += f"{passed} of {among} passed."
    if own := [peer.model.id for peer in peers if peer.run.own]:
        text += f" That counts your own {'runs' if own[1:] else 'run'} of {join_words(own)}."
        brief += f", counting {plural(len(own), 'own run')}"
    return Evidence("architecture", text, brief, peers, cautions)


def _outcome(run: Run) -> str:
    return ("passed" if run.passed else "did not pass") + whose(run)


def whose(run: Run) -> str:
    return " in your own run" if run.own else ""


def _cautions(case: ModelOnStack, relatives: list[Relative]) -> list[str]:
    cautions = []
    parameters, task = (case.facts.parameters, case.facts.task) if case.facts else (None, None)
    largest = max(relative.parameters or 0 for relative in relatives)
    is_one = len(relatives) == 1
    if parameters and largest and parameters > 2 * largest:
        them = "that model" if is_one else "any of them"
        cautions.append(f"At {compact(parameters)} parameters it is much larger than {them}.")
    if task and all(relative.model.task not in (None, task) for relative in relatives):
        untried = "that run did not try" if is_one else "none of those runs tried"
        cautions.append(f"Its task is {task}, which {untried}.")
    return cautions
