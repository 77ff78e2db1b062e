"""Expectation-maximisation for a Bayesian network, accelerated.

An entry times the gradient of the log-likelihood is its expected count, so one pass of the engine
is the E-step. The objective is the log-likelihood plus each pseudo-count times the log of its
entry, which the M-step of counts plus pseudo-counts never lowers (Dempster, Laird and Rubin, 1977).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from pgmkit.circuit.layout import starts_of
from pgmkit.circuit.likelihood import Gradient
from pgmkit.core.arrays import Floats
from pgmkit.fitting.climbs import Climb, Stopping, quasi_newton
from pgmkit.fitting.expectation import Tables

# Without pseudo-counts an entry may head for zero for ever, and drag its rows into logarithms.
_NEGLIGIBLE = 1e-18
_REVIVED = 1e-3, 1e-6
# EM is quickest far from a peak, but creeps along a ridge. So the two methods take turns.
_PASSES_OF_EM, _STEPS_OF_LBFGS, _MEMORY_OF_LBFGS = 24, 200, 12


class CPDRows:
    """Sums along the rows of all the CPDs at once."""

    def __init__(self, shapes: list[list[int]]) -> None:
        self.lengths = np.repeat([s[-1] for s in shapes], [math.prod(s[:-1]) for s in shapes])
        self.starts = starts_of(self.lengths)

    def totals(self, entries: Floats) -> Floats:
        """For each entry, the sum of its row."""
        return np.add.reduceat(entries, self.starts).repeat(self.lengths)


class _Point(NamedTuple):
    entries: Floats
    objective: float
    gradient: Gradient


class CPDs:
    """The half of EM that needs no data."""

    def __init__(self, tables: Tables) -> None:
        self.tables, self.rows = tables, CPDRows(tables.shapes)
        self.uniform = tables.support / self.rows.totals(tables.support.astype(float))
        self.pseudo_counts = tables.pseudo_counts * tables.is_free
        self.has_prior, self.is_movable = self.pseudo_counts.any(), tables.support & tables.is_free

    def normalised(self, counts: Floats) -> Floats:
        """The M-step. A row with no counts is uniform, and a fixed table stays."""
        counts = np.where(self.is_movable, counts, 0)
        totals = self.rows.totals(counts)
        entries = np.divide(counts, totals, out=self.uniform.copy(), where=totals > 0)
        return np.where(self.tables.is_free, entries, self.tables.given)

    def random_start(self, rng: np.random.Generator) -> Floats:
        return self.normalised(rng.standard_exponential(len(self.uniform)) + 1e-3)

    def objective(self, entries: Floats, log_likelihood: float) -> float:
        return log_likelihood + (xlogy(self.pseudo_counts, entries).sum() if self.has_prior else 0)


class EM(CPDs):
    def __init__(self, tables: Tables, gradient: Callable[[Floats], Gradient]) -> None:
        super().__init__(tables)
        self.gradient, self.passes = gradient, 0

    def climb(self, start: Floats, stopping: Stopping) -> Climb:
        """Two steps, then a leap along them if that is no worse (Varadhan and Roland, 2008)."""
        point = self._evaluate(start)
        if point.gradient.log_mass == -math.inf:
            # A start's zeros are not constraints, and these contradict the data.
            point = self._evaluate(self.normalised(start + 0.01 * self.uniform))
        history, longest, converged, self.passes = [point.objective], 4.0, False, 0
        next_turn = _PASSES_OF_EM
        while not converged and self.passes < stopping.max_iterations:
            before, point = point, self._evaluate(self._step(point))
            history.append(point.objective)
            if stopping.max_iterations - self.passes >= 3:
                second = self._step(point)
                length, leap = self._leap(before.entries, point.entries, second, longest)
                trial = self._evaluate(leap)
                if trial.objective >= point.objective:
                    longest *= 4 if length == longest else 1
                    history.append(trial.objective)
                    second = self._step(trial)
                else:
                    longest = max(1.0, length / 4)
                point = self._evaluate(second)
                history.append(point.objective)
            margin = stopping.margin(point.objective)
            converged = point.objective - before.objective <= margin
            if converged and (better := self._off_the_boundary(point, margin)):
                point, converged = better, False
                history.append(point.objective)
            steps = min(_STEPS_OF_LBFGS, (stopping.max_iterations - self.passes) // 4)
            if not converged and self.passes >= next_turn and steps > 0:
                point = self._along_the_ridge(point, steps, stopping)
                history.append(point.objective)
                next_turn = self.passes + _PASSES_OF_EM
            stopping.advance()
        return Climb(point.entries, point.gradient.log_mass, history, self.passes, converged)

    def _evaluate(self, entries: Floats) -> _Point:
        self.passes += 1
        gradient = self.gradient(entries)
        return _Point(entries, self.objective(entries, gradient.log_mass), gradient)

    def _counts(self, point: _Point) -> Floats:
        return point.entries * np.where(point.entries > 0, point.gradient.values, 0)

    def _step(self, point: _Point) -> Floats:
        counts = self._counts(point)
        counts[counts < _NEGLIGIBLE * min(1.0, counts.max())] = 0
        return self.normalised(counts + self.pseudo_counts)

    def _leap(self, a: Floats, b: Floats, c: Floats, longest: float) -> tuple[float, Floats]:
        """On the square roots, so that no leap can make a probability negative."""
        a, b, c = np.sqrt([a, b, c])
        change, bend = b - a, c - 2 * b + a
        length = math.sqrt((change**2).sum() / max((bend**2).sum(), 1e-300))
        length = min(max(length, 1.0), longest)
        return length, self.normalised((a + 2 * length * change + length**2 * bend) ** 2 * (c > 0))

    def _along_the_ridge(self, point: _Point, steps: int, stopping: Stopping) -> _Point:
        """L-BFGS on the square roots, each row scaled by its count, which is its curvature."""
        totals = self.rows.totals(self._counts(point) + self.pseudo_counts)
        moving = self.is_movable & (totals > 0) & (point.entries > 0)
        scales, best = 2 * np.sqrt(totals[moving] / stopping.weight), point

        def objective(position: Floats) -> tuple[float, Floats]:
            nonlocal best
            squares = point.entries.copy()
            squares[moving] = (position / scales) ** 2
            trial = self._evaluate(self.normalised(squares))
            best = trial if trial.objective > best.objective else best
            counts = self._counts(trial) + self.pseudo_counts
            surplus = (counts - trial.entries * self.rows.totals(counts))[moving]
            return trial.objective, 2 * surplus / np.where(position == 0, 1, position)

        if moving.any():
            start = np.sqrt(point.entries[moving]) * scales
            quasi_newton(objective, start, steps, _MEMORY_OF_LBFGS, stopping)
        return best

    def _off_the_boundary(self, point: _Point, margin: float) -> _Point | None:
        """EM cannot lift an entry off zero, and stalls near it. The gradient says if it should."""
        totals = self.rows.totals(self._counts(point) + self.pseudo_counts)
        is_stuck = self.is_movable & (point.entries < _REVIVED[-1])
        is_stuck &= (point.gradient.values > 1.001 * totals) & (totals > 0)
        for size in _REVIVED if is_stuck.any() else ():
            trial = self._evaluate(self.normalised(point.entries + size * is_stuck))
            if trial.objective > point.objective + margin:
                return trial
        return None
