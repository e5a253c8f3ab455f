"""What `check` prints about several models: the best versions, a row for each model, and the instance to rent."""

from trainium_support.commands import check_one, console, shared
from trainium_support.commands.advice import Advice
from trainium_support.domain.dataset import Stack
from trainium_support.domain.outcomes import Outcome, sentences
from trainium_support.domain.recipes.serving import Serving
from trainium_support.domain.words import join_words
from trainium_support.service.answers import Checklist
from trainium_support.service.answers.list_report import Checked


def report(checklist: Checklist, advice: Advice) -> list[str]:
    models, best = checklist.models, checklist.best
    rows = [["MODEL", "RESULT", "CORES", "INSTANCE", "NOTE"], *(_row(checked, best, advice) for checked in models)]
    if checklist.wanted.has_workloads:
        asked = [[f"{count:,}" for count in (*checked.workload, checked.replicas)] for checked in models]
        for row, cells in zip(rows, [["CONTEXT", "BATCH", "REPLICAS"], *asked], strict=True):
            row[1:1] = cells
    is_estimated = any(row.sized_by != "run" for row in checklist.rows)
    key = ["An estimate is not a test result. A ~ marks estimated cores and instances."] if is_estimated else []
    folders = {each.row.folder.path: each for each in checklist.outcomes if each.row.folder and each.row.estimate}
    unasked = [] if checklist.wanted.has_workloads else checklist.rows  # flags would not overrule a row
    short = dict.fromkeys(text for row in unasked for text in check_one.short_prompt(row))
    return console.blocks(
        console.paragraphs(*_summary(checklist, advice)),
        [*console.table(rows), *console.paragraphs(*key)],
        *([*check_one.verdict(outcome), *check_one.evidence(outcome)] for outcome in folders.values()),
        _plans(checklist),
        console.paragraphs(checklist.need_sentence, *short),
        _serving(checklist.outcomes),
        [
            "Next: for one model's whole answer and how to run it, check it alone.",
            f"    {advice.command('check', 'MODEL', versions=checklist.stack)}",
        ],
        _fleet(checklist, advice),
    )


def _fleet(checklist: Checklist, advice: Advice) -> list[str]:
    if not (checklist.wanted.has_workloads and advice.lists):
        return []
    command = advice.command("plan", *advice.options.operands, *advice.lists, versions=checklist.stack)
    return ["To add up the instances that all the rows need together:", f"    {command}"]


def _summary(checklist: Checklist, advice: Advice) -> list[str]:
    best, here = checklist.best, checklist.stack
    lines = [checklist.best_sentence]
    if best == here:
        lines[0] += f" With them, {checklist.tally(here)}."
    else:
        lines[0] += f" {advice.switch_to(best)}" if best else ""
        lines += [f"The table is for {advice.stacks.label(here)}: {checklist.tally(here)}."]
    if names := checklist.in_doubt(here):
        lines += [f"The output was not shown to be right for {join_words(names)}."]
    return lines


def _row(checked: Checked, best: Stack | None, advice: Advice) -> list[str]:
    model, outcome = checked.as_dict(), checked.outcome
    if outcome is None or outcome.hub_problem:
        return [checked.model_id, model["result"], "-", "-", checked.note or ""]
    row = outcome.row
    cores = row.run.cores if row.run and row.sized_by == "run" else row.cores  # a failure's too
    about = "" if row.sized_by == "run" else "~"
    sizes = [f"{about}{value}" if value else "-" for value in (cores, model["instance"])]
    notes = [checked.note]
    if row.outlook:  # its whole reasoning would bury the table
        notes = [row.reason]
        if row.status.is_estimate or row.merged:  # the result's cell shows the estimate
            untested = f"Excluded from the tests: {row.recorded.why_excluded}" if row.recorded else "Untested."
            notes = [untested, row.reason if row.merged else row.outlook.basis]
        notes += ["See below."] if row.folder else [*row.outlook.cautions, *row.outlook.doubts]
    # The summary has given the flags for the best versions.
    leads = [lead.text if lead.stack == best else advice.lead(lead, checked.model_id) for lead in outcome.leads]
    note = " ".join(f"{text.removesuffix('.')}." for text in (*notes, *leads) if text)
    return [checked.model_id, shared.status_word(row), *sizes, note]


def _serving(outcomes: list[Outcome]) -> list[str]:
    groups: dict[Serving, list[str]] = {}
    for outcome in {each.row.model.id: each for each in outcomes}.values():
        if outcome.serving:
            groups.setdefault(outcome.serving, []).append(outcome.row.model.id)
    lines = []
    for found, names in groups.items():
        lines += check_one.serving(found, f"For each of {join_words(names)}: " if names[1:] else f"{names[0]}: ")
    return lines


def _plans(checklist: Checklist) -> list[str]:
    planned = [outcome for outcome in checklist.outcomes if outcome.row.sized_by == "plan"]
    if not planned:
        return []
    total, fitting = len(checklist.models), sum(bool(row.cores) for row in checklist.rows)
    what = "models" if total == checklist.total else "rows"
    lines = [f"Will they fit? {fitting:,} of {total:,} {what} {'is' if fitting == 1 else 'are'} estimated to fit."]
    for outcome in planned:
        row, pending = outcome.row, [sentences.PENDING] if outcome.pending else []
        fit = " ".join([f"{row.model.id}: {row.plan.headline}", *row.plan.notes, *pending])
        lines.append(row.plan.fault or fit)
    lines += [outcome.row.plan.counted for outcome in planned]
    return console.paragraphs(*dict.fromkeys(lines))
