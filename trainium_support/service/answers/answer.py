"""One model's answer, in finished sentences. The panel, the API, the tools and the command all say these."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from trainium_support.domain.browse import Row
from trainium_support.domain.browse.status import ESTIMATED, Status, status_of
from trainium_support.domain.dataset.results import FAIL, Run, why_in_doubt
from trainium_support.domain.dataset.stacks import library_name
from trainium_support.domain.errors import BadInput, NotFound, NotLoaded
from trainium_support.domain.estimates import Estimate, hardware
from trainium_support.domain.estimates.encoders import Encoder, encoder_of
from trainium_support.domain.estimates.leads import Lead, leads_for, nearest_pass
from trainium_support.domain.estimates.plan import Plan
from trainium_support.domain.estimates.scope import limit_in_exclusion
from trainium_support.domain.estimates.sizing import Size
from trainium_support.domain.readers import Failure
from trainium_support.domain.recipes import Offer, Recipe, offers
from trainium_support.domain.recipes.machine import image_for
from trainium_support.domain.recipes.serving import Serving, serving_for
from trainium_support.domain.words import day, plural
from trainium_support.domain.workload import Workload
from trainium_support.service.loading import State

_HEADLINES = {
    "likely": "Likely to run",
    "mixed": "It may run, but the evidence is mixed",
    "unlikely": "Unlikely to run",
    "out_of_scope": "Outside the scope of the tests",
    "unknown": "It is not known whether it runs",
}


@dataclass(frozen=True)
class Answer:
    state: State
    row: Row
    hub_problem: str | None = None
    """Why the Hub could not be asked about a model that no list has."""
    pending: bool = False
    """Whether facts that may refine the answer are still being fetched."""
    folder: str | None = None
    """The absolute path of a model on the user's own disk."""
    notes: tuple[str, ...] = ()
    """What reading that folder found."""
    private: bool = False
    """Only the user's own token shows it."""
    damaged: bool = False
    """A fault in the folder's files is what decides its estimate."""
    workload: Workload | None = None
    """The context and batch that were asked about, if any were."""
    weightless: bool = False
    """The folder has a config.json but no weights yet, which is enough for a plan and a dry run."""

    @cached_property
    def plan(self) -> Plan:
        """Raises BadInput for a malformed config.json, and NotLoaded if the Hub could not be asked about the model."""
        if self.hub_problem:
            raise NotLoaded(f"No plan can be made for {self.row.model.id}. {self.hub_problem}")
        row = self.row.merged if self.row.merged and self.row.facts and not self.row.facts.base else self.row
        return row.estimator.plan(row.model, row.stack, self.workload or Workload())

    @property
    def failure(self) -> Failure | None:
        return self.row.failure

    @property
    def size(self) -> Size | None:
        return self.row.outlook.size if self.row.outlook else None

    @property
    def merged(self) -> Estimate | None:
        """For an adapter with no run: the estimate for the model that merging it into its base gives."""
        return self.row.merged.estimate if self.row.merged and self.row.estimate else None

    @property
    def encoder(self) -> Encoder | None:
        """Set where its kind is all that keeps it from an estimate."""
        estimate = self.row.estimate
        limits = [check.limit for check in estimate.checks if check.state == "no"] if estimate else []
        return encoder_of(self.row.facts) if limits == ["task"] else None

    @property
    def cores(self) -> int | None:
        """Recorded for a pass, estimated for a model that was not run. A failed run shows no need."""
        return self.size.cores if self.size else self.row.cores_needed

    @property
    def instance(self) -> hardware.Instance | None:
        return self.row.instance

    @property
    def status(self) -> Status:
        return ESTIMATED[self.row.estimate.verdict] if self.row.estimate else status_of(self.row.run)

    @property
    def _share(self) -> str:
        """Its cores, as a part of the instance that has to be rented for them."""
        return self.instance.share(self.cores) if self.cores and self.instance else plural(self.cores or 0, "core")

    @property
    def headline(self) -> str:
        run = self.row.run
        if run is None:
            return self._estimated_headline
        where = f" on {plural(run.cores, 'core')}" if run.cores else ""
        if self.row.doubt:
            outcome = f"Ran{where}, but {why_in_doubt(run)}"
        elif run.passed and (instance := self.instance):  # the dataset does not say which instance it used
            room = (
                f"all of a {instance.name}"
                if instance.cores == run.cores
                else f"a {instance.name} has {instance.cores}"
            )
            outcome = f"Ran{where} ({room})"
        elif run.passed:
            outcome = f"Ran{where}"
        else:
            outcome = f"Failed{where}" if run.result == FAIL else f"Did not pass: {run.result}"
        return f"Your own run: {outcome[0].lower()}{outcome[1:]}" if run.own else outcome

    @property
    def _estimated_headline(self) -> str:
        estimate = self.row.estimate
        assert estimate is not None
        if self.hub_problem and self.pending:
            return "Asking the Hub about it"
        if passed := estimate.other_library_pass:
            doubt = "" if passed.clean_pass else " (in doubt)"
            library = library_name(self.row.stack.library)
            return f"Not tested with {library}, but passed with {passed.stack.library_label}{doubt}"
        if self.damaged:
            return "It has no weights yet" if self.weightless else "Its files cannot be loaded"
        if encoder := not self.merged and self.encoder:
            return f"It is not known whether this {encoder.noun} runs"
        verdict = (self.merged or estimate).verdict
        headline = _HEADLINES[verdict] + (f", on {self._share}" if verdict == "likely" and self.cores else "")
        return f"Once merged: {headline[0].lower()}{headline[1:]}" if self.merged else headline

    @property
    def record_sentence(self) -> str:
        """What the dataset says of it on this stack."""
        row = self.row
        versions = f"the compiler {row.estimator.catalog.stacks.label(row.stack)}"
        if row.run and row.run.own:
            theirs = row.run.displaced
            also = f" The published result for these versions is “{status_of(theirs).word}”." if theirs else ""
            return f"You ran it on {day(row.run.tested_at)} with {versions}.{also}"
        if row.run:
            happened = "failed" if row.run.result == FAIL else "was tested"
            return f"It {happened} on {day(row.run.tested_at)} with {versions}."
        if row.recorded:
            why = row.recorded.why_excluded
            limit = limit_in_exclusion(why)
            is_said = limit and row.estimate and limit.reason in row.estimate.reason and not row.merged
            return f"The tests with {versions} left it out" + ("." if is_said else f": “{why.rstrip('.')}”.")
        return f"It has not been tested with {versions}."

    @property
    def summary(self) -> str:
        """The answer in a line, for a link's preview."""
        kind = "Invented sample. " if self.state.is_invented else ""
        estimate = f" Estimate, not a test result. {self.row.estimate.basis}".rstrip() if self.row.estimate else ""
        failure = f" {self.failure.kind.label}." if self.failure else ""
        return f"{kind}{self.headline}.{estimate}{failure} {self.record_sentence}"

    @cached_property
    def leads(self) -> list[Lead]:
        row = self.row
        return leads_for(row.estimator, row.model, row.stack, row.estimate)

    @property
    def reasons(self) -> list[str]:
        """An estimate's reason and caveats, without its checks and leads."""
        return self.sentences(brief=False)

    def sentences(self, *, brief: bool) -> list[str]:
        """`brief` is for where the steps need the room, and shortens what the checks spell out."""
        estimate = self.row.estimate
        if estimate is None or self.hub_problem:
            return [self.hub_problem] if estimate and self.hub_problem else []
        if self.row.merged:
            start = f"It is an adapter, so it is merged into {self.row.base} first."
            return [start, *self.notes, *replace(self, row=self.row.merged, notes=()).sentences(brief=brief)]
        if encoder := self.encoder:
            is_tested = self.row.model.task in self.row.estimator.catalog.tasks
            lack = "this one" if is_tested else f"{encoder.noun}s"
            way = "To find out, run the starter script, which compares Trainium's output with the CPU's."
            return [f"The dataset has no results for {lack} yet.", *self.notes, *([way] if self.offer else [])]
        reason = estimate.basis if brief else estimate.reason
        if (estimate.rule == "own_run" or estimate.other_library_pass) and (run := estimate.evidence[0].run).clean_pass:
            reason = "" if self.leads and self.leads[0].stack == run.stack else reason  # that lead says the same
        sentences = [reason, *estimate.warnings, *self.notes]
        if estimate.verdict == "unknown" and estimate.check("library").state == "yes" and not brief:
            sentences.append(estimate.check("library").text)
        if estimate.verdict == "out_of_scope" and not self.damaged:
            sentences.append("That does not mean that it cannot run.")
        if self.cores and estimate.verdict != "likely":  # a likely one's headline says it
            sentences.append(f"If it runs, it would need {self._share}.")
        is_served = self.serving and self.serving.validated and estimate.check("size").state == "no"
        return list(filter(None, dict.fromkeys([*sentences, None if is_served else estimate.advice])))

    @property
    def explanation(self) -> str | None:
        """An estimate's whole reasoning, for those who do not see the panel."""
        estimate = self.row.estimate
        if estimate is None or self.hub_problem:
            return self.hub_problem
        # The reason comes first, even where a lead says the same and so stands for it in the panel.
        sentences = [estimate.reason, *self.reasons, *(lead.text for lead in self.leads)]
        if self.cores and (self.merged or estimate).verdict == "likely":
            sentences.append(f"It would need {self._share}.")
        if estimate.verdict != "out_of_scope":
            sentences.append(estimate.check("size").text)
            sentences += [estimate.check("sharding").text] if (estimate.size.needed or 0) > 1 else []
        return " ".join(dict.fromkeys(sentences))

    @property
    def serving(self) -> Serving | None:
        return serving_for(self.row.model.id, self.row.facts)

    @property
    def is_promising(self) -> bool:
        """Whether it passed or is likely to. If not, any other way to run it belongs in the answer."""
        outlook = self.row.outlook
        return outlook.verdict == "likely" if outlook else bool(self.row.run and self.row.run.passed)

    @property
    def has_steps(self) -> bool:
        return bool(self.working_offer or self.offer or self.on_better_stack)

    @property
    def needs_measuring(self) -> bool:
        """Whether it has no steps only because no core count is known for it."""
        found = None if self.has_steps else self.row.outlook
        return bool(
            found and found.size.needed and not (found.size.cores or found.objection or found.other_library_pass)
        )

    @cached_property
    def on_better_stack(self) -> "Answer | None":
        """For a doubtful estimate: the answer that a lead goes to, if that one is likely and has steps."""
        if self.is_promising or self.row.run or self.working_offer or self.workload:
            return None
        path = self.row.stack.upgrade_path
        stacks = (lead.stack for lead in self.leads if lead.stack and lead.model_id == self.row.model.id)
        others = (replace(self, row=replace(self.row, stack=stack)) for stack in stacks if stack.upgrade_path == path)
        return next((other for other in others if other.is_promising and other.offer), None)

    @cached_property
    def working_offer(self) -> Offer | None:
        """For a model that failed on this stack, or has no steps on it: those of its pass on another."""
        if self.folder or self.workload or (self.offer and not (self.row.run and self.row.run.failed)):
            return None
        run = nearest_pass(self.row.estimator, self.row.model, self.row.stack)
        found = offers.elsewhere(self.row, run) if run else None
        return self._with_token(found) if found else None

    @cached_property
    def offer(self) -> Offer | None:
        """The best steps that there are for this stack."""
        # Recorded scripts delete their weights folder, and take no context or batch.
        found = None if self.folder or self.workload else offers.recorded(self.row) or offers.borrowed(self.row)
        if found and (found.recipe.script or not found.run.own):
            return self._with_token(found)
        with suppress(NotFound, BadInput, NotLoaded):
            return self.starter()
        return None

    def starter(self) -> Offer:
        """With a workload, it is for the plan's core count. Raises NotFound with the reason, or what `plan` raises."""
        plan = self.plan if self.workload else None
        return self._with_token(offers.from_starter(self.row, self.folder, plan=plan, weightless=self.weightless))

    def rehearsal_for(self, offer: Offer) -> Recipe | None:
        """The starter to try first, unless these steps are known to work. It has its own name beside another script."""
        if offer.recipe.kind == "starter":
            return offer.recipe
        if offer.recipe.kind == "adapted" or (offer.run.failed and not self.working_offer):
            with suppress(NotFound):
                return replace(self.starter().recipe, file="starter.py", stands_in=True)
        return None

    def _with_token(self, offer: Offer) -> Offer:
        return offer._replace(recipe=offer.recipe.for_private_model()) if self.private else offer

    @property
    def recipe(self) -> Recipe | None:
        """For a run on this stack."""
        return self.offer.recipe if self.offer and self.row.run else None

    @property
    def adapted(self) -> Recipe | None:
        """For a model with no run on this stack. Its `kind` says where the script is from."""
        return self.offer.recipe if self.offer and not self.row.run else None

    @property
    def pass_with_image(self) -> Run | None:
        """The model's newest pass on a stack whose container image is known, a clean one if there is one."""
        runs = (self.row.model.rows.get(stack) for stack in self.row.estimator.catalog.stacks.all)
        passes = [run for run in runs if run and run.passed and image_for(run)]
        return max(passes, key=lambda run: run.clean_pass, default=None)

    def script(self, *, adapted: bool, starter: bool = False) -> str:
        where = f"{self.row.model.id} with {self.row.estimator.catalog.stacks.label(self.row.stack)}"
        starter = starter or self.workload is not None
        if adapted and self.row.run and not starter:
            raise NotFound(f"There is a test result for {where}, so ask without adapted=true.")
        # With nothing to offer, asking for the starter raises the reason.
        recipe = self.adapted if adapted else self.recipe
        if starter or (adapted and recipe is None):
            recipe = self.starter().recipe
        if recipe and recipe.script:
            return recipe.script
        hint = " Add adapted=true to get one that was not tested with those versions." if self.adapted else ""
        raise NotFound(f"The dataset has no script for {where}.{hint}")
