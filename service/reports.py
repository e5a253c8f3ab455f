"""Answers about whole stacks. Each reads every run, so it is kept for as long as its catalog is."""

from domain import backtest, changes, overview
from domain.catalog import Catalog, Model
from domain.errors import BadInput
from domain.estimate import Estimator, Learned
from domain.failures import Failure
from domain.stacks import Stack, StackChoice
from filters import bounded


def stack_or_choice(catalog: Catalog, stack_id: str, choice: StackChoice) -> Stack:
    stack_id = bounded("stack", stack_id)
    return catalog.stacks.by_id(stack_id) if stack_id else catalog.stacks.choose(choice)


def stacks_to_compare(catalog: Catalog, source: str, destination: str, choice: StackChoice) -> tuple[Stack, Stack]:
    """By default the chosen stack, and the one before it with the same library and target."""
    to = stack_or_choice(catalog, destination, choice)
    before = stack_or_choice(catalog, source, choice) if source.strip() else catalog.stacks.before(to)
    if before is None:
        raise BadInput(f"No stack comes before {to.id} with the same library and target; choose one to compare from.")
    return before, to


def comparison(catalog: Catalog, source: Stack, destination: Stack) -> changes.Comparison:
    return catalog.once((source, destination), lambda: changes.compare(catalog, source, destination))


def failing_alike(catalog: Catalog, stack: Stack, failure: Failure) -> list[Model]:
    return [model for model, other in overview.failures_on(catalog, stack) if other.signature == failure.signature]


def accuracy(catalog: Catalog, stack: Stack) -> backtest.Backtest:
    # Without what visitors looked up, so that the figures depend on the loaded data alone.
    return catalog.once(("accuracy", stack), lambda: backtest.backtest(Estimator(catalog, Learned()), stack))
