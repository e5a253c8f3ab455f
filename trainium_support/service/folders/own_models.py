"""Answers about the user's own models: folders and private repositories. For the commands only, never the server."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from trainium_support.domain.browse import Row
from trainium_support.domain.browse.rows import Folder
from trainium_support.domain.dataset import Catalog, Model
from trainium_support.domain.dataset.facts import HubData, ModelFacts
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.dataset.results import UNTESTED, Run
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, DEFAULT_TARGET, Stack, StackChoice, Stacks
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import Estimator, releases
from trainium_support.domain.estimates.findings import Finding
from trainium_support.domain.ids import Key, key_of
from trainium_support.domain.outcomes import Question, decide
from trainium_support.domain.readers import ModelList
from trainium_support.domain.workload import Workload
from trainium_support.hub import Hub
from trainium_support.service.answers import Lookup
from trainium_support.service.answers.hub_lookups import HubLookups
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

    def _row(self, state: State, question: Question, stack: Stack, deadline: float, *, in_bulk: bool) -> Row:
        if local := self._folders.get(question.model):
            row = _folder_row(state.require(), local, stack, question.workload)
            if local.adapter and not (local.base or local.fault or state.is_sample):  # for its base's config.json
                self.hub_lookups.complete(row.estimator, row.model, stack, deadline, in_bulk=in_bulk, for_plan=True)
            return row
        row = super()._row(state, question, stack, deadline, in_bulk=in_bulk)
        return replace(row, private=row.model.key in self._hub.private_models)

    def _informed(self, row: Row) -> Row:
        if not row.folder:
            return super()._informed(row)
        local = self._folders[row.model.id]
        row = _with_config(row, local, self.hub_lookups.learned)
        if local.fault:
            return row
        row, known = _with_runs(row, local), row.estimator.known
        base = known.model(row.base) if row.base and not local.base else None
        if base and (held := local.held_against(known.config(base), {})).fault:  # as far as its config.json tells
            return replace(row, folder=_folder(held))
        return row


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


def _folder_row(estimator: Estimator, local: LocalModel, stack: Stack, workload: Workload, *findings: Finding) -> Row:
    folder = _folder(local, *findings)
    if base := local.base:
        merged = base.facts._replace(id=local.facts.id, task=local.facts.task or base.facts.task)
        folder = folder._replace(on_base=(Model(merged.id, merged), _folder(base, *findings)))
    return Row(estimator, Model(local.facts.id, local.facts), stack, workload=workload, folder=folder)


def _folder(local: LocalModel, *findings: Finding) -> Folder:
    if local.fault:
        findings += (Finding("format", "no", f"{local.fault} {_WITHOUT_WEIGHTS}" if local.weightless else local.fault),)
    return Folder(str(local.path), local.notes, findings, local.weightless)


def _with_config(row: Row, local: LocalModel, learned: LearnedFacts) -> Row:
    """In an estimator of its own, because keys ignore case and paths do not."""
    whole, key = local.base or local, row.model.key
    configs = {**learned.configs, key: whole.config}
    return replace(row, estimator=row.estimator.knowing(replace(learned, configs=configs)))


def _with_runs(row: Row, local: LocalModel) -> Row:
    """After the look-ups, which tell what a script would merge an adapter into."""
    assert row.folder
    base = local.base.path if local.base else row.base or (local.facts.base if local.facts.adapter else None)
    runs, stale = runs_of(local.path, base, row.estimator.catalog.folder_runs)
    model = Model(row.model.id, row.model.facts)
    model.add_own(runs)
    return replace(row, model=model, folder=row.folder._replace(notes=(*row.folder.notes, *stale)))


def without_results(folders: list[LocalModel], choice: StackChoice, workload: Workload) -> Checklist:
    """What the table of Transformers releases tells by itself. The stack has no compiler, and was never tested."""
    target, library = choice.target.strip().lower() or DEFAULT_TARGET, choice.library.strip().lower() or DEFAULT_LIBRARY
    stack = Stack(target, "", library, choice.library_version.strip())
    with suppress(BadInput):  # beyond the table, the checks say that they cannot tell
        covered = Stacks({Stack(target, "", DEFAULT_LIBRARY, version): False for version in releases.versions()})
        stack = covered.choose(StackChoice(library=library, library_version=stack.library_version))
    catalog = Catalog([Run("", stack, UNTESTED, None, None, None, {})], HubData())  # a catalog needs a row for a stack
    state = State("local", None, estimator=Estimator(catalog, LearnedFacts()))
    report = Checklist(state, stack, ModelList(), workload)
    for local in folders:
        row = _with_config(_folder_row(state.require(), local, stack, workload, _NO_RELATIVES), local, LearnedFacts())
        report.models.append(Checked(local.facts.id, decide(row), workload=workload))
    return report
