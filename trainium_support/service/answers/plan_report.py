"""A plan as data. The API, the tools, `plan --json` and `check --json` all give this."""

from typing import Any

from trainium_support.service.answers.answer import Answer

PENDING = "Some details have not come from the Hub yet, so asking again may give a better answer."


def plan_notes(answer: Answer) -> list[str]:
    """The plan's own, after what is wrong with a folder or still on its way."""
    return [*([PENDING] if answer.pending else []), *answer.notes, *answer.plan.notes]


def plan_summary(answer: Answer) -> dict[str, Any]:
    plan = answer.plan
    return {
        "source": answer.state.source,
        **plan._asdict(),
        "stack": plan.stack.id,
        "options": [option._asdict() for option in plan.options],
        "notes": plan_notes(answer),
        "pending": answer.pending,
    }
