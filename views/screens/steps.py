"""The panel's commands: the copy buttons, and the steps with their details folded away."""

from typing import Any, NamedTuple

from markupsafe import Markup

from trainium_support.domain import ids
from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import Stack
from trainium_support.domain.outcomes import Outcome, Way
from trainium_support.domain.outcomes.steps import note_on, pass_with_image, recipe_of, rehearsal_of, title_of
from trainium_support.domain.recipes import Recipe
from trainium_support.domain.recipes.machine import Step
from trainium_support.service.loading import State
from trainium_support.settings import how_to_install

from ..markup import links, macros
from ..markup.inline import link, outside_link, plain_link, with_code, with_links, words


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


class Extra(NamedTuple):
    """What the page adds to a step that the command prints too."""

    remark: Markup | None = None
    blocks: tuple[Markup, ...] = ()
    button: Markup | None = None


def section(state: State, outcome: Outcome) -> Markup | None:
    """Only a clean pass with these versions has every command in view. Other answers need the room."""
    way, html = outcome.steps, macros("detail")
    if way is None or (outcome.pending and outcome.row.needs_plan):  # its core count is not known yet
        return None
    recipe = recipe_of(way)
    starter = rehearsal_of(way, recipe)
    is_proven = outcome.trust == "pass" and not starter
    in_view = {step.name for step in recipe.steps} if is_proven else {"rehearse" if starter else "install", "sync"}
    steps = [*([_rehearsal(way.row, starter)] if starter else []), *recipe.steps]
    if recipe.runs_remote_code and not is_proven:  # the one warning that is never folded
        risk, *lesser = recipe.caveats
        steps[-1] = steps[-1]._replace(text=" ".join([steps[-1].text, *lesser]), warning=risk)
        in_view.add("run")
    extras = _extras(outcome, way, recipe)
    shown = [_shown(step, extras.get(step.name, Extra()), in_view=step.name in in_view) for step in steps]
    heading = html.heading(title_of(way, outcome.row.stack), with_code(note_on(way, recipe) or ""), is_proven)
    above = words(heading, _buttons(way, recipe), _token_note(state, way.row, recipe))
    return Markup(html.steps(recipe.kind, above, shown, _option(recipe)))


def script_texts(outcome: Outcome) -> dict[str, str]:
    """The text of each copy button that holds a script."""
    recipe, failed = recipe_of(outcome.steps) if outcome.steps else None, _failing_recipe(outcome)
    texts = {"run.py": recipe.script, "all": recipe.everything} if recipe else {}
    if failed:
        texts["failure"] = failed.everything
    return {name: text for name, text in texts.items() if text}


def _failing_recipe(outcome: Outcome) -> Recipe | None:
    """Where the steps in view are those of versions that work."""
    return recipe_of(outcome.here) if outcome.elsewhere and outcome.here and outcome.here.reproduces_failure else None


def failing(outcome: Outcome) -> list[Markup]:
    recipe, html = _failing_recipe(outcome), macros("detail")
    if not (recipe and recipe.everything):
        return []
    enter = recipe.machine.container or recipe.machine.environment
    first = "run this on the instance. Then " if enter else ""
    return [
        html.paragraph(f"To see the failure yourself, {first}copy the commands with the button below, and paste them."),
        *([html.command("failing", "step", "Set up the versions that fail", enter)] if enter else []),
        html.actions([Copy("failure", "Copy the commands that reproduce the failure", "One block for bash")]),
    ]


def _buttons(way: Way, recipe: Recipe) -> Markup:
    fails, copies = way.reproduces_failure, []
    if recipe.script:
        label, style = ("Copy the failing run.py", "") if fails else ("Copy run.py", "primary")
        copies.append(Copy("run.py", label, "The script", style))
    if recipe.sync and not recipe.option:
        copies.append(Copy("sync", "Copy cache sync", "The command that fetches compiled code"))
    if recipe.script and recipe.install:
        label = "Copy all (reproduces the failure)" if fails else "Copy all"
        copies.append(Copy("all", label, "The commands for the instance and run.py, as one block for bash"))
    return Markup(macros("detail").actions(copies))


def _token_note(state: State, row: Row, recipe: Recipe) -> Markup | None:
    if recipe.token_note is None:
        return None
    page = not (state.is_invented or row.private) and outside_link("Its licence", links.hub_url(row.model.id))
    return Markup(macros("detail").callout([words(with_links(recipe.token_note), page)]))


def _option(recipe: Recipe) -> Markup | None:
    if (step := recipe.option) is None:
        return None
    html = macros("detail")
    blocks = [html.muted(words(step.brief, step.text)), html.command("sync", "sync", step.title, step.command)]
    return Markup(html.folded("option", step.title, blocks))


def _rehearsal(row: Row, starter: Recipe) -> Step:
    """With the download of the script, so that the command works as it is pasted."""
    step = starter.rehearsal
    assert step and step.command
    download = _curl(starter.file, _starter_address(row, is_trial=starter.is_trial))
    *install, run = step.command.split("\n")
    return step._replace(command=words(*install, download, run, between="\n"))


def _extras(outcome: Outcome, way: Way, recipe: Recipe) -> dict[str, Extra]:
    """By the name of the step."""
    # The button that is named for the sync is at the top.
    extras = {"sync": Extra(button=macros("detail").copy("sync", "step", "Sync the cache") if recipe.sync else None)}
    if recipe.script:
        extras["run.py"] = _script(outcome, way, recipe)
    if way.kind == "starter":
        extras["run"] = Extra(with_code(how_to_install()))
    if not recipe.machine.container and (other := pass_with_image(way.row)):
        versions = way.row.estimator.catalog.stacks.label(other.stack)
        known = link(versions, links.to_model(way.row.model.id, other.stack))
        remark = words("If you prefer a container, there is one for ", known, ", where it passed.", between="")
        extras["container"] = Extra(remark)
    return extras


def _script(outcome: Outcome, way: Way, recipe: Recipe) -> Extra:
    html, asked, address = macros("detail"), outcome.row, _script_address(way)
    remark = words("The download needs a machine that can reach this app. “Copy all” has the script inside it.")
    if way.kind == "recorded" and way.run.passed and isinstance(outcome.starter, Way) and ids.is_valid(asked.model.id):
        starter = plain_link("our general starter script", _starter_address(asked))
        remark = words(remark, "To try the model on your own CPU first, run", starter, with_code("with `--cpu`."))
    download = html.command("curl", "curl", "Download run.py", _curl("run.py", address))
    text = html.script(f"{_query(asked, asked.stack)}&v={recipe.fingerprint}")
    return Extra(remark, (download, text), html.download(address))


def _shown(step: Step, extra: Extra, *, in_view: bool) -> ShownStep:
    html = macros("detail")
    main: list[Any] = [
        step.command and html.shell(step.name, step.command),
        step.warning and html.warning(with_links(step.warning)),
    ]
    brief = [html.muted(with_code(step.brief))] if step.brief else []
    folded = [*([] if in_view else main), html.muted(words(with_code(step.text), extra.remark)), *extra.blocks]
    folded.append(step.aside and html.command(f"{step.name}-aside", "step", step.title, step.aside))
    folded.append(html.links([outside_link(*each) for each in step.links]))
    button = extra.button or (html.copy(step.name, step.name, step.title) if step.command else None)
    shown = tuple(filter(None, [*(main if in_view else []), *brief]))
    return ShownStep(step.title, list(filter(None, folded)), step.name, button, shown)


def _query(row: Row, stack: Stack, **more: object) -> str:
    return links.url(stack, model=row.model.id, **row.workload.unusual, **more)


def _script_address(way: Way) -> str:
    if way.kind == "starter":
        return _starter_address(way.row, is_trial=way.is_trial)
    if way.kind == "adapted":
        return links.to_api("run.py", _query(way.row, way.row.stack, adapted="true"))
    return links.to_api("run.py", _query(way.row, way.run.stack))


def _starter_address(row: Row, *, is_trial: bool = False) -> str:
    return links.to_api("run.py", _query(row, row.stack, **{"measure" if is_trial else "starter": "true"}))


def _curl(file: str, address: str) -> Markup:
    return Markup("curl -fsSL -o {} '<span data-origin></span>{}'").format(file, address)
