"""From a question to its outcome, and from the outcome to sentences."""

from trainium_support.domain.outcomes.decide import decide
from trainium_support.domain.outcomes.outcome import Blocker, Outcome, Question, Trust, Way

__all__ = ["Blocker", "Outcome", "Question", "Trust", "Way", "decide"]
