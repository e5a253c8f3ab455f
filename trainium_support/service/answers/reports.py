"""Answers about whole stacks. Those that read every run are kept for as long as their catalog is."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from trainium_support.domain.browse.query import bounded
from trainium_support.domain.dataset import Catalog, Model, Stack, StackChoice
from trainium_support.domain.dataset.known import LearnedFacts
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates import Estimator, backtest
from trainium_support.domain.readers import Failure
from trainium_support.domain.reports import changes, overview
from trainium_support.service.loading import State


class Alike(NamedTuple):
    """The models that recorded one error on one stack."""

    stack: Stack
    failure: Failure
    models: list[Model]
    """In the published tests."""
    own: list[Model]
    """In the team's own runs."""


class Explanation(NamedTuple):
    failure: Failure
    stack: Stack | None
    """None if no results are loaded."""
    models: list[Model]
    """Those that failed alike in the published tests on `stack`."""
    elsewhere: dict[Stack, list[Model]]
    """The same on the other stacks."""
    own: dict[Stack, list[Model]]
    recorded: list[Alike]
    """On every stack, newest first."""


def stacks_asked_for(catalog: Catalog, source: str, destination: str, choice: StackChoice) -> tuple[Stack, Stack]:
    """As `stacks_to_compare`, but `choice` must agree with `destination`. In the page it is only a background."""
    pair = stacks_to_compare(catalog, source, destination, choice)
    if catalog.stacks.choose(replace(choice, stack=choice.stack or pair[1].id)) != pair[1]:
        raise BadInput(f"“{destination}” and “{choice.stack}” both name the versions to compare with. Give only one.")
    return pair


def stacks_to_compare(catalog: Catalog, source: str, destination: str, choice: StackChoice) -> tuple[Stack, Stack]:
    """Each is an id, a compiler or an SDK. By default they are the chosen stack, and the one before it."""
    source, destination = bounded("from", source), bounded("to", destination)
    if source:
        before = catalog.stacks.named(source, choice)
        # The default stack may be of another library, where nothing could break.
        choice = replace(choice, target=choice.target or before.target, library=choice.library or before.library)
        return before, catalog.stacks.named(destination, choice)
    to = catalog.stacks.named(destination, choice)
    if earlier := catalog.stacks.before(to):
        return earlier, to
    raise BadInput(
        f"No versions older than {to.id} were tested with the same library and chip. Choose what to compare from."
    )


def comparison(catalog: Catalog, source: Stack, destination: Stack) -> changes.Comparison:
    return catalog.remember((source, destination), lambda: changes.Comparison(catalog, source, destination))


def newer_stack(catalog: Catalog, stack: Stack) -> Stack | None:
    """The newest with the same library and target on which some model was run, if that is newer."""
    path = catalog.stacks.on_upgrade_path(stack)
    tested = set(catalog.stacks.tested())
    return next((other for other in path[: path.index(stack)] if other in tested), None)


def explanation(state: State | None, choice: StackChoice, failure: Failure) -> Explanation:
    """A log can be explained with no results at all."""
    if state is None or state.estimator is None:
        return Explanation(failure, None, [], {}, {}, [])
    catalog = state.estimator.catalog
    return explanation_on(catalog, catalog.stacks.choose(choice), failure)


def explanation_on(catalog: Catalog, stack: Stack, failure: Failure) -> Explanation:
    recorded = []
    for each in catalog.stacks.all:
        failures = overview.failures_on(catalog, each)
        errors = {other.signature: other for _, other, _ in failures if failure.resembles(other)}
        recorded += [failing_alike(catalog, each, error) for error in errors.values()]
    published, own = defaultdict(list), defaultdict(list)
    for alike in recorded:
        for model in alike.models:
            published[alike.stack].append(model)
        for model in alike.own:
            own[alike.stack].append(model)
    failure = failure.in_light_of([alike.failure for alike in recorded])
    return Explanation(failure, stack, published.pop(stack, []), published, own, recorded)


def failing_alike(catalog: Catalog, stack: Stack, failure: Failure) -> Alike:
    found = [failed for failed in overview.failures_on(catalog, stack) if failed.failure.signature == failure.signature]
    own = dict.fromkeys(failed.model for failed in found if failed.own)
    return Alike(stack, failure, [failed.model for failed in found if not failed.own], list(own))


def accuracy(catalog: Catalog, stack: Stack) -> backtest.Backtest:
    # Without what visitors looked up or the team ran, so that the figures depend on the dataset alone.
    catalog = catalog.dataset
    return catalog.remember(("accuracy", stack), lambda: backtest.backtest(Estimator(catalog, LearnedFacts()), stack))
