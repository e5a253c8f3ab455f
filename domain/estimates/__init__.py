"""Will it run, and will it fit?"""

from domain.estimates.estimate import Estimate, Estimator, Verdict

__all__ = ["Estimate", "Estimator", "Verdict"]
