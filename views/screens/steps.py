"""The panel's commands."""

from domain.errors import NotFound
from service.answers import Answer
from views.markup.highlight import highlight


def script_texts(answer: Answer) -> dict[str, str | None]:
    """The coloured script, and the text of each copy button that holds it."""
    offer = answer.offer
    if offer is None or offer.recipe.script is None:
        raise NotFound("There is no script for this model.")
    return {"html": highlight(offer.recipe.script), "run.py": offer.recipe.script, "all": offer.recipe.everything}
