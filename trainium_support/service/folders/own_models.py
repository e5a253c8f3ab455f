"""Answers about the user's own models: folders and private repositories. For the commands only, never the server."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import Catalog, Model
from trainium_support.domain.dataset.facts import HubData, ModelFacts
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.dataset.results import UNTESTED, Run
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, DEFAULT_TARGET, Stack, StackChoice, Stacks
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import Estimate, Estimator, releases
from trainium_support.domain.estimates.findings import Finding
from trainium_support.domain.ids import Key, key_of
from trainium_support.domain.readers import ModelList
from trainium_support.hub import Hub
from trainium_support.service.answers import Answer, Lookup
from trainium_support.service.answers.hub_lookups import ANSWER_SECONDS, HubLookups, deadline_in
from trainium_support.service.answers.list_report import Checked, Checklist
from trainium_support.service.folders.folder_runs import runs_of
from trainium_support.service.folders.local_model import LocalModel
from trainium_support.service.loading import State, Store

_NO_RELATIVES = Finding("relatives", "unknown", "The results are not loaded, so nothing is known about similar models.")
_WITHOUT_WEIGHTS = (
    "Even without weights, `trainium-support plan` can estimate the memory that each core needs, and "
    "`trainium-support script` gives a script whose dry run measures it."
)


class OwnLookup(Lookup):
    """What it finds stays in this process: only the store's refresh is saved, and that sees public models alone."""

    hint = (
        "If it is private, run `hf auth login` or set HF_TOKEN to a token that can read it. "
        "If it is a folder, write it as ./name."
    )

    def __init__(self, store: Store, folders: Mapping[str, LocalModel] | None = None) -> None:
        """`folders` are by their paths as given. No other text is taken for a path."""
        self._hub, self._folders = _TokenHub(store.hub), folders or {}
        super().__init__(store, HubLookups(store, hub=self._hub))

    def name_in(self, state: State, text: str) -> str:
        return text if text in self._folders else super().name_in(state, text)

    def answer(self, text: str, choice: StackChoice, *, wait: float = ANSWER_SECONDS, **options: Any) -> Answer:
        if text not in self._folders:
            answer = super().answer(text, choice, wait=wait, **options)
            return replace(answer, private=answer.row.model.key in self._hub.private_models)
        local, state = self._folders[text], options.get("batch") or options.get("state") or self.store.state
        estimator = state.require()
        stack = estimator.catalog.stacks.choose(choice)
        model, workload = Model(text, (local.base or local).facts), options.get("workload")
        pending = not state.is_sample and self.hub_lookups.complete(
            model, stack, deadline_in(wait), estimator=estimator, for_plan=bool(workload and not local.facts.is_whole)
        )
        return replace(_answer(local, state, self.hub_lookups.learned, stack), pending=pending, workload=workload)


class _TokenHub(Hub):
    """Looks for a public model first, and so knows which ones only the token shows."""

    def __init__(self, public: Hub) -> None:
        super().__init__(private=True)
        self._public, self._token = public, public._token
        self.private_models: set[Key] = set()

    def model(self, model_id: str) -> ModelFacts | None:
        facts = self._public.model(model_id)
        if facts is None and self._token.header() and (facts := super().model(model_id)):
            self.private_models.add(key_of(facts.id))
        return facts


@dataclass(frozen=True)
class _FolderRow(Row):
    known_already: tuple[Finding, ...] = ()
    """Checks that the Hub's kind of facts cannot make. Each takes the place of the estimate's own."""

    on_local_base: tuple[Row, str] | None = None
    """For an adapter: the merged model, and its base's folder."""

    @cached_property
    def merged(self) -> Row | None:
        if any(found.state == "no" for found in self.known_already):
            return None
        return self.on_local_base[0] if self.on_local_base else Row(self.estimator, self.model, self.stack).merged

    @property
    def base(self) -> str | None:
        return self.on_local_base[1] if self.on_local_base else super().base

    @cached_property
    def estimate(self) -> Estimate | None:
        if self.run:
            return None
        estimate = self.estimator.judge(self.model, self.stack)
        for found in self.known_already:
            replaced = estimate.check(found.name)
            estimate = replace(estimate, checks=[found if check is replaced else check for check in estimate.checks])
            if found.state == "no":
                size = replace(estimate.size, cores=None)
                refused = Estimate("out_of_scope", "scope", found.text, advice=found.advice, deciding=[found.name])
                estimate = replace(refused, checks=estimate.checks, size=size)
            elif estimate.deciding == [found.name]:
                estimate = replace(estimate, reason=found.text)
        return estimate


def _answer(
    local: LocalModel, state: State, learned: LearnedFacts, stack: Stack, *findings: Finding, with_runs: bool = True
) -> Answer:
    catalog, merged = state.require().catalog, None
    runs, stale = runs_of(local.path, catalog.folder_runs) if with_runs and not local.fault else ({}, [])
    model = Model(local.facts.id, local.facts, runs)
    if base := local.base:
        facts = base.facts._replace(id=local.facts.id, task=local.facts.task or base.facts.task)
        merged = (
            _answer(base._replace(facts=facts), state, learned, stack, *findings, with_runs=False).row,
            str(base.path),
        )
    # An estimator of its own, because keys ignore case and paths do not.
    heads, configs = {**learned.kv_heads, model.key: local.kv_heads}, {**learned.configs, model.key: local.config}
    estimator = state.require().knowing(replace(learned, kv_heads=heads, configs=configs))
    advice = _WITHOUT_WEIGHTS if local.weightless else None
    broken = [Finding("format", "no", local.fault, advice=advice)] if local.fault else []
    row = _FolderRow(estimator, model, stack, known_already=(*findings, *broken), on_local_base=merged)
    state = replace(state, estimator=estimator)
    return Answer(
        state,
        row,
        folder=str(local.path),
        notes=(*local.notes, *stale),
        damaged=bool(local.fault),
        weightless=local.weightless,
    )


def without_results(folders: list[LocalModel], choice: StackChoice) -> Checklist:
    """What the table of Transformers releases tells by itself. The stack has no compiler, and was never tested."""
    target, library = choice.target.strip().lower() or DEFAULT_TARGET, choice.library.strip().lower() or DEFAULT_LIBRARY
    stack = Stack(target, "", library, choice.library_version.strip())
    with suppress(BadInput):  # beyond the table, the checks say that they cannot tell
        covered = Stacks({Stack(target, "", DEFAULT_LIBRARY, version): False for version in releases.versions()})
        stack = covered.choose(StackChoice(library=library, library_version=stack.library_version))
    catalog = Catalog([Run("", stack, UNTESTED, None, None, None, {})], HubData())  # a catalog needs a row for a stack
    state = State("local", None, estimator=Estimator(catalog, LearnedFacts()))
    answers = [_answer(local, state, LearnedFacts(), stack, _NO_RELATIVES) for local in folders]
    return Checklist(state, stack, ModelList(), [Checked.of(answer) for answer in answers])
