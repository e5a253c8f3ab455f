"""Will it run, and will it fit?"""

from trainium_support.domain.estimates.estimate import Estimate, Estimator, Verdict

__all__ = ["Estimate", "Estimator", "Verdict"]
