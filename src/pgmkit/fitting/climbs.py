"""What the ways of climbing a likelihood share: when to stop, and quasi-Newton steps."""

from collections.abc import Callable
from typing import NamedTuple

from scipy import optimize

from pgmkit.core.arrays import Floats


class Stopping(NamedTuple):
    tolerance: float
    max_iterations: int
    weight: float  # of all the rows
    advance: Callable[[], None]

    def margin(self, objective: float) -> float:
        """The gain that is too small to go on for. A perfect fit has an objective of zero."""
        return self.tolerance * max(abs(objective), min(1.0, self.weight))


class Climb(NamedTuple):
    """Where one start ended."""

    entries: Floats
    log_likelihood: float
    history: list[float]  # the objective at each point that was kept
    iterations: int
    converged: bool

    def followed_by(self, more: "Climb") -> "Climb":
        history, iterations = self.history + more.history, self.iterations + more.iterations
        return more._replace(history=history, iterations=iterations)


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

    # One step may gain little far from the top, so it must gain much less than the tolerance.
    options = {"maxiter": steps, "ftol": stopping.tolerance / 1000, "gtol": 0, "maxcor": memory}
    options["maxfun"] = 20 * steps
    found = optimize.minimize(
        loss, position, jac=True, method="L-BFGS-B", callback=record, options=options
    )
    return found.x, history
