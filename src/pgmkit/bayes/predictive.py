"""SciPy's beta-binomial distribution, with probabilities that hold after 1e12 flips."""

from typing import Any

import numpy as np
from scipy import stats

from pgmkit.bayes.special import log_sequence_probability
from pgmkit.core.arrays import Floats


class BetaBinomial(type(stats.betabinom)):  # type: ignore[misc]
    def _logpmf(self, x: Floats, n: Any, a: Any, b: Any) -> Floats:
        # SciPy subtracts two log Beta functions of the size of a + b, and loses as many digits.
        log_choose = -np.log1p(n) - log_sequence_probability(1.0, 1.0, x, n - x)
        return log_choose + log_sequence_probability(a, b, x, n - x)


beta_binomial = BetaBinomial(name="betabinom")
