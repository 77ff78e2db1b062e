"""The regressions' part in EM.

The engine gives each entry of a regression's table an expected count. The M-step is then a weighted
regression on those counts, and needs no further pass. One step of Fisher scoring is taken, and
halved until Σ counts × log probability has risen, which is enough for the likelihood to rise too
(Lange, 1995). Each joint state of the parents, a *line*, has a small problem of its own.
"""

import numpy as np
from scipy.special import xlogy

from pgmkit.core.arrays import Floats
from pgmkit.core.cached import cached
from pgmkit.problem.regression import BoundRegression

_LONGEST_STEP = 5  # in the root mean square of eta, in its natural units
_ROUNDING = 1e-12
_MOST_HALVINGS = 30
# A direction with less information than this many rows give is not determined. It is as small as
# the count below which a table's entry is on the boundary.
LEAST_INFORMATION = 1e-3


class Expectations:
    """What an E-step found of one regression, at these coefficients."""

    def __init__(self, bound: BoundRegression, coefficients: Floats, counts: Floats) -> None:
        self.bound, self.coefficients, self.counts = bound, coefficients, counts
        self.table, self.is_used = bound.table(coefficients), bound.is_used
        self._by_line = -1, self.is_used.shape[-2] * self.is_used.shape[-1]

    @cached
    def _pulled_back(self) -> tuple[Floats, Floats]:
        bound = self.bound
        by_eta = bound.form.pullback(
            bound.eta(self.coefficients), bound.inputs, self.table, self.counts
        )
        for array in by_eta:
            array[bound.is_empty] = 0
        return by_eta

    @cached
    def gradient(self) -> Floats:
        """Of the log-likelihood, in the coefficients' shape."""
        design, by_eta = self.bound.design, self._pulled_back[0] * self.bound.units
        return (by_eta.reshape(len(design), -1).T @ design).reshape(
            self.is_used.shape
        ) * self.is_used

    @cached
    def information(self) -> Floats:
        """(line, coefficient, coefficient): what complete rows with these counts would give."""
        design, (*_, predictors, terms) = self.bound.design, self.is_used.shape
        by_eta = self._pulled_back[1].reshape(len(design), -1).T
        sums = np.array([by_eta @ (design * column[:, None]) for column in design.T])
        sums = sums.reshape(terms, -1, predictors, predictors, terms).transpose(1, 2, 0, 3, 4)
        units = (self.is_used * np.reshape(self.bound.units, (-1, 1))).reshape(self._by_line)
        return sums.reshape(*units.shape, -1) * units[:, None] * units[..., None]

    @cached
    def scales(self) -> Floats:
        """The square root of each coefficient's own information."""
        return np.sqrt(np.einsum("lii->li", self.information).clip(0)).reshape(self.is_used.shape)

    @cached
    def improved(self) -> Floats:
        """The M-step's coefficients."""
        scales = self.scales.reshape(self._by_line).clip(1e-100)
        correlations = self.information / scales[:, None] / scales[..., None]
        inverse = np.linalg.pinv(correlations, _ROUNDING, hermitian=True)
        step = (
            np.einsum("lij,lj->li", inverse, self.gradient.reshape(self._by_line) / scales) / scales
        )
        step *= self.is_used.reshape(self._by_line)  # whose rounding was divided by almost nothing
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        step, before = step.reshape(self.is_used.shape), self._expected_log(self.table)
        for _ in range(_MOST_HALVINGS):
            after = self._expected_log(self.bound.table(self.coefficients + step))
            if after >= before - _ROUNDING * abs(before):
                return self.coefficients + step
            step /= 2
        return self.coefficients

    def axes(self) -> tuple[Floats, Floats]:
        """The principal directions as (line, direction, coefficient), and their information."""
        sizes, axes = np.linalg.eigh(self.information)
        return axes.mT, sizes

    def is_separated(self) -> bool:
        """Whether some direction has lost its information by running off towards infinity."""
        shares = np.ones(self.bound.shape[1:])
        moderate = Expectations(self.bound, self.bound.start(shares, None), self.counts)
        least = LEAST_INFORMATION * min(1.0, self.counts.sum(axis=0).max())
        return bool((self.axes()[1] > least).sum() < (moderate.axes()[1] > least).sum())

    def has_collapsed(self) -> bool:
        bound = self.bound
        return bound.form.has_collapsed(bound.eta(self.coefficients)[:-1], bound.inputs)

    def _expected_log(self, table: Floats) -> float:
        logs = self.counts * table if self.bound.form.is_numeric else xlogy(self.counts, table)
        return float(logs.sum())
