"""What the two ways of maximising a likelihood share: when to stop, and quasi-Newton steps.

An *ascent* is the path from one start to the peak above it. The *objective* that it raises is the
log-likelihood, plus the prior's term if there is one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from pgmkit.core.arrays import Floats

# A start is dropped if this many rounds of its present gain would not bring it up to the best peak.
# If each round gains a share r of the last one's gain, r / (1 − r) rounds' worth are still to come,
# so this keeps every start that would win with r up to 0.99. The benchmark few_labels checks it.
_ROUNDS_TO_CATCH_UP = 100
_STEPS_IN_A_ROUND = 3  # of L-BFGS: as many passes as a round of EM


class Stopping(NamedTuple):
    tolerance: float
    max_iterations: int
    weight: float  # of all the rows
    advance: Callable[[], None]  # called at each step, to keep a progress bar alive
    rival: float = -math.inf  # the objective of a peak that the ascent must beat to be of use

    def margin(self, objective: float) -> float:
        """The gain that is too small to go on for. A perfect fit has an objective of zero."""
        return self.tolerance * max(abs(objective), min(1.0, self.weight))

    def is_hopeless(self, objective: float, gain: float) -> bool:
        """Whether an ascent is so far below the rival, and so slow, that it should be dropped."""
        return self.rival - objective > _ROUNDS_TO_CATCH_UP * max(gain, self.margin(objective))


class Ascent(NamedTuple):
    """Where one start ended."""

    entries: Floats  # and then any coefficients
    counts: Floats  # by entry, those that are expected there
    log_likelihood: float
    history: list[float]  # the objective at each point that was kept
    iterations: int
    converged: bool
    start: int = 0  # its number among the starts of a search

    @property
    def objective(self) -> float:
        return self.history[-1]


def quasi_newton(
    objective: Callable[[Floats], tuple[float, Floats]],
    position: Floats,
    steps: int,
    memory: int,
    stopping: Stopping,
) -> tuple[Floats, list[float]]:
    """Where L-BFGS ends, and the objective after each of its steps, none of which lowers it.

    ``objective`` also gives its slope. Its curvature should be about the rows' weight.
    """
    history: list[float] = []

    def loss(position: Floats) -> tuple[float, Floats]:
        value, slope = objective(position)
        return -value / stopping.weight, -slope / stopping.weight

    def record(intermediate_result: optimize.OptimizeResult) -> None:
        history.append(-intermediate_result.fun * stopping.weight)
        stopping.advance()
        recent = history[-1 - _STEPS_IN_A_ROUND :]
        if len(recent) > _STEPS_IN_A_ROUND and stopping.is_hopeless(recent[-1], np.ptp(recent)):
            raise StopIteration

    # One step may gain little far from the top, so it must gain much less than the tolerance.
    options = {"maxiter": steps, "ftol": stopping.tolerance / 1000, "gtol": 0, "maxcor": memory}
    options["maxfun"] = 20 * steps
    found = optimize.minimize(
        loss, position, jac=True, method="L-BFGS-B", callback=record, options=options
    )
    return found.x, history
