"""A badge for a model card. It shows recorded results only, and never asks the Hub."""

from trainium_support.domain.dataset import StackChoice, doubt_about
from trainium_support.domain.words import shorten
from trainium_support.service.answers.lookup import model_id_in
from trainium_support.service.loading import State

from ..markup.rendering import templates

_CHARACTER_WIDTH = 6.4  # Verdana at 11 px; the text is then fitted to the box


def badge(state: State, text: str, choice: StackChoice) -> str:
    catalog = state.require().catalog
    stack = catalog.stacks.choose(choice)
    model = state.require().known.model(model_id_in(state, text))
    row = model.rows.get(stack) if model else None
    if row is None or not row.ran:
        word, colour = "excluded" if row else "not tested", "#656d78"
    elif doubt := doubt_about(row):
        word, colour = f"pass, {doubt}", "#946200"
    else:
        word, colour = row.result.lower(), "#1a7f4b" if row.passed else "#c0362c"
    label = "Trainium (sample)" if state.is_invented else "Trainium"
    own = " (own run)" if row and row.own else ""
    message = f"{shorten(word, 40)}{own} · neuronx-cc {shorten(catalog.stacks.compiler_name(stack.compiler), 30)}"
    label, message = ("".join(filter(str.isprintable, part)) for part in (label, message))  # XML forbids the rest
    left, right = (round(len(part) * _CHARACTER_WIDTH) + 12 for part in (label, message))
    return templates.get_template("badge.svg").render(
        label=label, message=message, colour=colour, left=left, right=right
    )
