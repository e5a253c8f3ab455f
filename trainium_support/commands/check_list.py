"""What `check` prints about several models: the best versions, a row for each model, and the instance to rent."""

from trainium_support.commands import check_one, console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.dataset import Stack
from trainium_support.domain.estimates.plan import NOT_MODELLED
from trainium_support.domain.recipes.serving import Serving
from trainium_support.domain.words import join_words
from trainium_support.service.answers import Answer, Checklist
from trainium_support.service.answers.list_report import Checked
from trainium_support.service.answers.plan_report import PENDING


def report(checklist: Checklist, advice: Advice) -> list[str]:
    models, best = checklist.models, checklist.best
    rows = [["MODEL", "RESULT", "CORES", "INSTANCE", "NOTE"], *(_row(checked, best, advice) for checked in models)]
    is_estimated = checklist.workload or any(answer.row.estimate for answer in checklist.answers)
    key = ["An estimate is not a test result. A ~ marks estimated cores and instances."] if is_estimated else []
    folders = (answer for answer in checklist.answers if answer.folder and answer.row.estimate)
    short = [shared.SHORT_PROMPT] if checklist.passed and not checklist.workload else []
    return console.blocks(
        console.paragraphs(*_summary(checklist, advice)),
        [*console.table(rows), *console.paragraphs(*key)],
        *([*check_one.verdict(answer), *check_one.evidence(answer)] for answer in folders),
        _plans(checklist),
        console.paragraphs(checklist.need_sentence, *short),
        _serving(checklist.answers),
        [
            "Next: for one model's whole answer and how to run it, check it alone.",
            f"    {advice.command('check', 'MODEL', versions=checklist.stack)}",
        ],
    )


def _summary(checklist: Checklist, advice: Advice) -> list[str]:
    best, here = checklist.best, checklist.stack
    lines = [checklist.best_sentence]
    if best == here:
        lines[0] += f" With them, {checklist.outcome(here)}."
    else:
        lines[0] += f" {advice.switch_to(best)}" if best else ""
        lines += [f"The table is for {advice.stacks.label(here)}: {checklist.outcome(here)}."]
    if names := checklist.in_doubt(here):
        lines += [f"The test's own check of the output did not agree for {join_words(names)}."]
    return lines


def _row(checked: Checked, best: Stack | None, advice: Advice) -> list[str]:
    model, answer = checked.as_dict(), checked.answer
    if answer is None or answer.hub_problem:
        return [checked.model_id, model["result"], "-", "-", checked.note or ""]
    row = answer.row
    cores = (checked.plan and checked.plan.cores) if answer.workload else model["cores"] or model["estimate_cores"]
    about = "~" if row.estimate or answer.workload else ""
    sizes = [f"{about}{value}" if value else "-" for value in (cores, model["instance"])]
    notes = [checked.note]
    if row.outlook:  # its whole reasoning would bury the table
        notes = [row.reason]
        if row.status.is_estimate or row.merged:  # the result's cell shows the estimate
            untested = f"Excluded from the tests: {row.recorded.why_excluded}" if row.recorded else "Untested."
            notes = [untested, row.reason if row.merged else row.outlook.basis]
        notes += ["See below."] if answer.folder else [*row.outlook.cautions, *row.outlook.doubts]
    # The summary has given the flags for the best versions.
    leads = [lead.text if lead.stack == best else advice.lead(lead, checked.model_id) for lead in answer.leads]
    note = " ".join(f"{text.removesuffix('.')}." for text in (*notes, *leads) if text)
    return [checked.model_id, shared.status_word(row), *sizes, note]


def _serving(answers: list[Answer]) -> list[str]:
    groups: dict[Serving, list[str]] = {}
    for answer in answers:
        if answer.serving:
            groups.setdefault(answer.serving, []).append(answer.row.model.id)
    prefixes = {found: f"{'For each of ' * (len(names) > 1)}{join_words(names)}: " for found, names in groups.items()}
    return [line for found, prefix in prefixes.items() for line in check_one.serving(found, prefix)]


def _plans(checklist: Checklist) -> list[str]:
    if checklist.workload is None:
        return []
    total = len(checklist.models)
    fitting = total - len(checklist.unfit)
    lines = [f"Will they fit? {fitting:,} of {total:,} models {'is' if fitting == 1 else 'are'} estimated to fit."]
    for checked in checklist.models:
        if checked.plan and checked.answer:
            notes = [note for note in checked.plan.notes if note != NOT_MODELLED] + [PENDING] * checked.answer.pending
            lines.append(" ".join([f"{checked.model_id}: {checked.plan.headline}", *notes]))
        elif checked.plan_fault:
            lines.append(checked.plan_fault)
    return console.paragraphs(*lines, NOT_MODELLED)
