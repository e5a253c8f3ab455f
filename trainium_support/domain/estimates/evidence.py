"""The relatives check: a model's own run, else its base's, else those of its architecture."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from trainium_support.domain.dataset import Run, doubt_about
from trainium_support.domain.dataset.stacks import library_name
from trainium_support.domain.estimates.case import ModelOnStack
from trainium_support.domain.estimates.findings import CheckState, Finding
from trainium_support.domain.estimates.relatives import Relative
from trainium_support.domain.words import compact, join_words, plural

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
        runs = [relative.run for relative in self.relatives]
        if all(run.passed for run in runs) and any(run.clean_pass for run in runs):
            return "likely"
        return "mixed" if any(run.passed for run in runs) else "unlikely"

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
    text, brief = f"{found.text} {teams.text}", f"{found.brief} {teams.brief}"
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
    if run.stack.library != case.stack.library:
        # A pass with Diffusers is no sign that Transformers can load the model.
        text = f"It {_outcome(run)} with {where}, but that says nothing about {library_name(case.stack.library)}."
        return Evidence("none", text, f"It {_outcome(run)} with {run.stack.library_label}.", own)
    chips = f"That test was on another chip: {run.stack.target}, not {case.stack.target}."
    text = f"It {_outcome(run)} with {'these versions' if run.stack == case.stack else where}."
    return Evidence("own_run", text, text, own, [chips] if run.stack.target != case.stack.target else [])


def _original(case: ModelOnStack) -> Evidence | None:
    """For an adapter or a quantized copy."""
    run = case.original.run_on(case.stack) if case.original else None
    if not (case.original and run):
        return None
    text = f"It is made from {case.original.id}, which {_outcome(run)} with these versions."
    return Evidence("base", text, f"Its base model {_outcome(run)}.", [Relative(case.original, run)])


def _base(case: ModelOnStack) -> Evidence | None:
    for base, theirs in case.bases:
        if run := base.run_on(case.stack):
            sized = case.facts and case.facts.parameters and theirs.parameters
            shared = "architecture and size" if sized else "architecture"
            text = f"Its base model, {base.id}, has the same {shared} and {_outcome(run)} with these versions."
            found = [Relative(base, run)]
            return Evidence("base", text, f"Its base model {_outcome(run)}.", found, _cautions(case, found))
    return None


def _architecture(case: ModelOnStack) -> Evidence:
    facts = case.facts
    if facts is None or facts.model_type is None:
        brief = (
            "The Hub does not name its architecture, so it may lack a config.json."
            if facts
            else "The Hub's details about it are missing."
        )
        return Evidence("none", "Similar models cannot be found without knowing its architecture.", brief)
    parameters = facts.parameters or next((theirs.parameters for _, theirs in case.bases if theirs.parameters), None)
    peers, total = case.peers.nearest(case.model, facts._replace(parameters=parameters))
    if not peers:
        kind = facts.model_class or facts.model_type
        text = f"No other model of the same architecture ({kind}) was tested with these versions."
        return Evidence("none", text, "No similar model was tested.")
    count, passed = len(peers), _how_many_passed(peers)
    text = f"{plural(total, 'model')} of the same architecture ({facts.model_type}) {_were(total)} tested"
    if total > count:
        text += (
            f" with these versions. Of the {count} {'nearest in size' if parameters else 'most downloaded'}, {passed}."
        )
    else:
        text += f" with these versions, and {passed}."
    brief = f"{plural(count, 'similar model')} {_were(count)} tested, and {passed}."
    if own := [peer.model.id for peer in peers if peer.run.own]:
        yours = f" That counts your own {'runs' if own[1:] else 'run'}"
        text, brief = f"{text}{yours} of {join_words(own)}.", f"{brief}{yours}."
    unsized = ["Its size is not known, so it may be much larger or smaller than the tested models."]
    return Evidence("architecture", text, brief, peers, _cautions(case, peers) if parameters else unsized)


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


def _how_many_passed(peers: Sequence[Relative]) -> str:
    passed = sum(peer.run.passed for peer in peers)
    if passed == len(peers):
        return {1: "it passed", 2: "both passed"}.get(passed, "all passed")
    return f"{passed} passed" if passed else {1: "it did not pass", 2: "neither passed"}.get(len(peers), "none passed")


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
        them = "the tested model" if is_one else "any of the tested models"
        cautions.append(f"At {compact(parameters)} parameters, it is much larger than {them}.")
    if task and all(relative.model.task not in (None, task) for relative in relatives):
        theirs = "the tested model has another" if is_one else "the tested models have others"
        cautions.append(f"Its task is {task}, but {theirs}.")
    return cautions
