"""The panel's commands: the copy buttons, and the steps with their details folded away."""

from contextlib import suppress
from typing import Any, NamedTuple

from markupsafe import Markup

from trainium_support.domain import ids
from trainium_support.domain.dataset import Stack
from trainium_support.domain.errors import NotFound
from trainium_support.domain.recipes import Offer, Recipe
from trainium_support.domain.recipes.machine import Step
from trainium_support.service.answers import Answer
from trainium_support.settings import how_to_install

from ..markup import links, macros
from ..markup.highlight import highlight
from ..markup.inline import link, outside_link, plain_link, with_code, words


class Copy(NamedTuple):
    kind: str
    label: str
    hint: str
    style: str = ""


class ShownStep(NamedTuple):
    title: str
    blocks: list[Markup]
    """Folded under the title."""
    name: str = ""
    button: Markup | None = None
    in_view: tuple[Markup, ...] = ()


def best(answer: Answer) -> Markup | None:
    """The steps of the versions with the best chance, which need not be those that were chosen."""
    if answer.workload and answer.pending:  # its core count is not known yet
        return None
    if (better := answer.on_better_stack) and better.offer:
        versions = better.row.estimator.catalog.stacks.label(better.row.stack)
        return _section(better, better.offer._replace(title=f"How to try it with {versions}"))
    if answer.working_offer:  # the answer has just named its versions
        return _section(answer, answer.working_offer._replace(note=None))
    return _section(answer, answer.offer) if answer.offer else None


def script_texts(answer: Answer) -> dict[str, str | None]:
    """The coloured script, and the text of each copy button that holds a script."""
    offer = answer.working_offer or answer.offer
    if offer is None or offer.recipe.script is None:
        raise NotFound("There is no script for this model.")
    texts = {"html": highlight(offer.recipe.script), "run.py": offer.recipe.script, "all": offer.recipe.everything}
    return texts | ({"failure": answer.offer.recipe.everything} if answer.working_offer and answer.offer else {})


def _section(answer: Answer, offer: Offer) -> Markup:
    """Only a clean pass with these versions has every command in view. Other answers need the room."""
    html, recipe, starter = macros("detail"), offer.recipe, answer.rehearsal_for(offer)
    is_proven = offer.run is answer.row.run and offer.run.clean_pass and not starter
    in_view = {step.name for step in recipe.steps} if is_proven else {"rehearse" if starter else "install", "sync"}
    steps = [*([_rehearsal(answer, starter)] if starter else []), *recipe.steps]
    if recipe.runs_remote_code and not is_proven:  # the one warning that is never folded
        risk, *lesser = recipe.caveats
        steps[-1] = steps[-1]._replace(text=" ".join([steps[-1].text, *lesser]), warning=risk)
        in_view.add("run")
    shown = [_shown(answer, offer, step, in_view=step.name in in_view) for step in steps]
    heading = html.heading(offer.title, offer.note, is_proven)
    above = words(heading, _buttons(offer), _token_note(answer, recipe))
    return Markup(html.steps(recipe.kind, above, shown, _option(recipe)))


def failing(answer: Answer) -> list[Markup]:
    """The way to reproduce a failure, where the steps in view are those of versions that work."""
    recipe, html = answer.working_offer and answer.recipe, macros("detail")
    if not (recipe and recipe.everything and recipe.kind == "recorded"):
        return []
    enter = recipe.container or recipe.environment
    text = "To see the failure yourself, " + ("run this on the instance, and then " if enter else "") + "paste these."
    return [
        html.paragraph(text),
        *([html.command("failing", "step", "Set up the versions that fail", enter)] if enter else []),
        html.actions([Copy("failure", "Copy the commands that reproduce the failure", "One block for bash")]),
    ]


def _buttons(offer: Offer) -> Markup:
    recipe, fails = offer.recipe, offer.recipe.kind == "recorded" and offer.run.failed
    everything = "The commands for the instance and run.py, as one block for bash"
    offered = {
        Copy(
            "run.py", "Copy the failing run.py" if fails else "Copy run.py", "The script", "" if fails else "primary"
        ): (recipe.script),
        Copy("sync", "Copy cache sync", "The command that fetches compiled code"): recipe.sync and not recipe.option,
        Copy("all", "Copy all (reproduces the failure)" if fails else "Copy all", everything): recipe.script
        and recipe.install,
    }
    return Markup(macros("detail").actions([copy for copy, text in offered.items() if text]))


def _token_note(answer: Answer, recipe: Recipe) -> Markup | None:
    if recipe.token_note is None:
        return None
    page = not answer.state.is_invented and outside_link("Its page", links.hub_url(answer.row.model.id))
    return Markup(macros("detail").callout([words(recipe.token_note, page)]))


def _option(recipe: Recipe) -> Markup | None:
    if (step := recipe.option) is None:
        return None
    html = macros("detail")
    blocks = [html.muted(words(step.brief, step.text)), html.command("sync", "sync", step.title, step.command)]
    return Markup(html.folded("option", step.title, blocks))


def _rehearsal(answer: Answer, starter: Recipe) -> Step:
    """With the download of the script, so that the command works as it is pasted."""
    step = starter.rehearsal
    assert step and step.command
    *install, run = step.command.split("\n")
    return step._replace(command=words(*install, _curl(starter.file, _starter_address(answer)), run, between="\n"))


def _shown(answer: Answer, offer: Offer, step: Step, *, in_view: bool) -> ShownStep:
    html, more, button = macros("detail"), [], None
    details: list[str] = [with_code(step.text)]
    if step.command:
        kind = "step" if step.name == "sync" else step.name  # the button that is named for it is at the top
        button = html.copy(step.name, kind, step.title)
    if step.name == "run.py" and offer.recipe.script:
        address = _script_address(answer, offer)
        query = _query(answer, answer.row.stack, **(answer.workload._asdict() if answer.workload else {}))
        button = html.download(address)
        more = [html.command("curl", "curl", "Download run.py", _curl("run.py", address))]
        details.append("The download needs a machine that can reach this app. “Copy all” has the script inside it.")
        more.append(html.script(f"{query}&v={offer.recipe.fingerprint}"))
        details += _starter_link(answer) if offer.recipe.kind == "recorded" and offer.run.passed else []
    if step.name == "run" and offer.recipe.kind == "starter":
        details.append(with_code(how_to_install()))
    if step.name == "container" and not offer.recipe.container and (other := answer.pass_with_image):
        stack = answer.row.estimator.catalog.stacks.label(other.stack)
        known = link(stack, links.to_model(answer.row.model.id, other.stack))
        details.append(words("If you prefer a container, there is one for ", known, ", where it passed.", between=""))
    main: list[Any] = [
        step.command and html.shell(step.name, step.command),
        step.warning and html.warning(with_code(step.warning)),
    ]
    brief = [html.muted(with_code(step.brief))] if step.brief else []
    folded = [*([] if in_view else main), html.muted(words(*details)), *more]
    folded.append(html.links([outside_link(*each) for each in step.links]))
    shown = tuple(filter(None, [*(main if in_view else []), *brief]))
    return ShownStep(step.title, list(filter(None, folded)), step.name, button, shown)


def _query(answer: Answer, stack: Stack, **more: object) -> str:
    return links.url(stack, model=answer.row.model.id, **more)


def _script_address(answer: Answer, offer: Offer) -> str:
    if offer.recipe.kind == "starter":
        return _starter_address(answer)
    adapted = {"adapted": "true"} if offer.recipe.kind == "adapted" else {}
    return links.to_api("run.py", _query(answer, answer.row.stack if adapted else offer.run.stack, **adapted))


def _starter_address(answer: Answer) -> str:
    which = answer.workload._asdict() if answer.workload else {"starter": "true"}
    return links.to_api("run.py", _query(answer, answer.row.stack, **which))


def _curl(file: str, address: str) -> Markup:
    return Markup("curl -fsSL -o {} '<span data-origin></span>{}'").format(file, address)


def _starter_link(answer: Answer) -> list[Markup]:
    with suppress(NotFound):
        if ids.is_valid(answer.row.model.id) and answer.starter():
            starter = plain_link("our general starter script", _starter_address(answer))
            return [words("To try the model on your own CPU first, run", starter, with_code("with `--cpu`."))]
    return []
