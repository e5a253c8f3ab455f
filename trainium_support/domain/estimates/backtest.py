"""How the estimates fare on the tested models, each judged as if it had never been run."""

from collections import Counter
from dataclasses import dataclass, field

from trainium_support.domain.dataset import Stack
from trainium_support.domain.estimates import hardware
from trainium_support.domain.estimates.estimate import Estimator


@dataclass
class Backtest:
    judged: Counter[str] = field(default_factory=Counter)
    """Tested models by the verdict that they would have been given."""
    passed: Counter[str] = field(default_factory=Counter)
    sized: int = 0
    """Passing runs with a core count and known weights."""
    size_exact: int = 0
    size_too_low: int = 0
    memory_rule_exact: int = 0

    @property
    def calls(self) -> int:
        """Only `likely` and `unlikely` can be right or wrong."""
        return self.judged["likely"] + self.judged["unlikely"]

    @property
    def right(self) -> int:
        return self.passed["likely"] + self.judged["unlikely"] - self.passed["unlikely"]

    @property
    def right_by_guessing_pass(self) -> int:
        return self.passed["likely"] + self.passed["unlikely"]


def backtest(estimator: Estimator, stack: Stack) -> Backtest:
    score = Backtest()
    for model, run in estimator.catalog.runs_on(stack):
        estimate = estimator.by_relatives(model, stack)
        score.judged[estimate.verdict] += 1
        score.passed[estimate.verdict] += run.passed
        facts = estimator.known.facts(model)
        if run.passed and run.cores and facts and facts.weight_bytes:
            cores = estimate.cores
            by_memory = hardware.cores_for(facts.weight_bytes, estimator.known.kv_heads(model), stack.target)
            score.sized += 1
            score.size_exact += cores == run.cores
            score.size_too_low += cores is not None and cores < run.cores
            score.memory_rule_exact += by_memory == run.cores
    return score
