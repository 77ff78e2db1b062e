"""Expectation-maximisation (EM) for a Bayesian network, accelerated.

A row's probability is a sum over its completions, each a product of entries. Differentiating its
log by an entry p, and multiplying by p, leaves the share of the completions that use p, each as
often as it does. So an entry times the gradient of the log-likelihood is its *expected count*, and
one pass of the engine is the E-step.

The objective is the log-likelihood plus each pseudo-count times the log of its entry. The M-step
makes each CPD row proportional to its expected counts plus its pseudo-counts, which never lowers
the objective (Dempster, Laird and Rubin, 1977). The coefficients of CPDs with parameters have an
M-step of their own, and otherwise move along with the entries.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.fitting.ascent import Ascent, Stopping, quasi_newton
from pgmkit.fitting.coefficients import Expectations
from pgmkit.fitting.information import gains_of
from pgmkit.problem.problem import Problem
from pgmkit.problem.space import ParameterSpace

# Without pseudo-counts an entry may head for zero for ever, and drag its rows into logarithms. A
# count this far below one row's is lost in rounding, and is made zero.
_NEGLIGIBLE = 1e-18
# A slope is a weight over an entry, so an entry above zero must be this large to keep it finite.
_SMALLEST_ENTRY = 1e-100
_REVIVED = 1e-3, 1e-6  # what is tried for an entry that should leave zero: a bold and a safe value
_LEAST_SCALE = 1e-3  # below this, a coefficient is running off, and L-BFGS leaves it where it is
_ROUNDING = 1e-9  # the share of the objective that a sum over many rows may seem to lose
# EM is quickest far from a peak, but creeps along a ridge. So the two methods take turns. A
# well-determined fit ends within the first turn of EM, and never pays for L-BFGS.
_PASSES_OF_EM, _STEPS_OF_LBFGS, _MEMORY_OF_LBFGS = 24, 200, 12


class _Point(NamedTuple):
    entries: Floats
    objective: float
    log_likelihood: float
    slopes: Floats  # of the log-likelihood
    counts: Floats
    regressions: list[Expectations]

    def gather(self, attribute: str) -> Floats:
        """An array that each regression has by coefficient, end to end."""
        arrays = [getattr(own, attribute) for own in self.regressions]
        return np.concatenate(arrays, axis=None) if arrays else np.empty(0)


class EM:
    def __init__(self, space: ParameterSpace, data: Problem) -> None:
        self.space, self.data, self.cost = space, data, data.cost
        self.passes, self.negligible = 0, _NEGLIGIBLE

    def maximise(self, start: Floats, stopping: Stopping) -> Ascent:
        """Rounds of two steps and a leap along them, which is kept if it is no worse."""
        start, coefficients = np.split(start, [self.space.tables.size])
        point = self._evaluate(self.space.normalised(start), coefficients)
        if point.log_likelihood == -math.inf:
            # A start's zeros are not constraints, and these contradict the data.
            lifted = self.space.normalised(point.entries + 0.01 * self.space.uniform)
            point = self._evaluate(lifted, coefficients)
        history, longest, converged, self.passes = [point.objective], 4.0, False, 0
        next_turn = _PASSES_OF_EM
        while not converged and self.passes < stopping.max_iterations:
            before, point = point, self._step(point)
            history.append(point.objective)
            if stopping.max_iterations - self.passes >= 3:
                length, leap = self._leap(before, point, longest)
                if leap.objective >= point.objective:
                    point, longest = leap, 4 * longest if length == longest else longest
                    history.append(point.objective)
                else:
                    longest = max(1.0, length / 4)
                point = self._step(point)
                history.append(point.objective)
            gain, margin = point.objective - before.objective, stopping.margin(before.objective)
            if not gain >= -_ROUNDING * (abs(before.objective) + stopping.weight):
                raise ArithmeticError(
                    f"EM fell from {before.objective} to {point.objective}, which it never should. "
                    "This is a fault in pgmkit, unless the weights span hundreds of powers of ten."
                )
            if any(own.has_collapsed() for own in point.regressions):
                return Ascent(
                    self._values(point), point.counts, math.nan, [-math.inf], self.passes, False
                )
            converged = gain <= margin
            if converged and (better := self._off_the_boundary(point, margin)):
                point, converged = better, False
                history.append(point.objective)
            elif stopping.is_hopeless(point.objective, gain):
                break
            steps = min(_STEPS_OF_LBFGS, (stopping.max_iterations - self.passes) // 4)
            if not converged and self.passes >= next_turn and steps > 0:
                point = self._along_the_ridge(point, steps, stopping)
                history.append(point.objective)
                next_turn = self.passes + _PASSES_OF_EM
            stopping.advance()
        values = self._values(point)
        return Ascent(values, point.counts, point.log_likelihood, history, self.passes, converged)

    def slopes(self, values: Floats) -> tuple[Floats, Floats]:
        """Each value's gradient and multiplier; see ``information``. A coefficient has none."""
        point = self._at(values)
        gains = np.where(self.space.is_movable, point.slopes, 0)
        gains, gradient = (
            gains + gains_of(self.space.pseudo_counts, point.entries),
            point.gather("gradient"),
        )
        return np.append(gains, gradient), np.append(self._row_counts(point), 0 * gradient)

    def expectations(self, values: Floats) -> list[Expectations]:
        if not self.data.regressions:
            return []
        return self._at(values).regressions

    def _at(self, values: Floats) -> _Point:
        entries, coefficients = np.split(values.copy(), [self.space.tables.size])
        return self._evaluate(entries, coefficients)

    def _evaluate(self, entries: Floats, coefficients: Floats) -> _Point:
        """The E-step."""
        self.passes += 1
        entries[self.space.is_free & (entries > 0) & (entries < _SMALLEST_ENTRY)] = _SMALLEST_ENTRY
        values, first, regressions = np.concatenate([entries, coefficients]), len(entries), []
        log_likelihood, slopes = self.data.gradient(self.data.entries(values))
        counts = entries * np.where(self.space.is_free & (entries > 0), slopes[:first], 0)
        for bound in self.data.regressions if log_likelihood > -math.inf else ():
            own, found = (
                values[bound.positions],
                slopes[first : first + bound.size].reshape(bound.shape),
            )
            if not bound.form.is_numeric:  # whose table is in logs, so that its slopes are counts
                found = bound.table(own) * np.where(bound.table(own) > 0, found, 0)
            regressions.append(Expectations(bound, own, found))
            counts[self.space.tables.positions[bound.regression.factors[0]]] = found[:-1].sum(
                axis=0
            )
            first += bound.size
        objective = log_likelihood + self.space.log_prior(entries)
        return _Point(
            entries, objective, log_likelihood, slopes[: len(entries)], counts, regressions
        )

    def _values(self, point: _Point) -> Floats:
        """With each regression's average table in its node's place."""
        if not point.regressions:
            return point.entries
        model, average = self.space.specification, point.counts + 1e-9 * self.space.uniform
        average /= self.space.tables.row_totals(average)
        entries = np.where(model.entries_of(model.forms), average, point.entries)
        return np.append(entries, point.gather("coefficients"))

    def _m_step(self, point: _Point) -> tuple[Floats, Floats]:
        is_kept = point.counts >= self.negligible * min(1.0, point.counts.max())
        counts = np.where(is_kept, point.counts, 0) + self.space.pseudo_counts
        return self.space.normalised(counts), point.gather("improved")

    def _step(self, point: _Point) -> _Point:
        after = self._evaluate(*self._m_step(point))
        if after.log_likelihood == -math.inf and self.negligible:
            # Some row is so light that what it needs seemed negligible.
            self.negligible = 0
            return self._step(point)
        return after

    def _leap(self, first: _Point, second: _Point, longest: float) -> tuple[float, _Point]:
        """The length of a SQUAREM step (Varadhan and Roland, 2008), and where it lands.

        If each step of EM shrinks the distance to the peak by one factor, three points a, b, c
        give the peak as a + 2t(b − a) + t²(c − 2b + a), with t = |b − a| / |c − 2b + a|. That is
        done on the entries' square roots, so that no leap can make a probability negative.
        """
        third, size = self._m_step(second), len(first.entries)
        points = [(point.entries, point.gather("coefficients")) for point in (first, second)]
        a, b, c = (np.concatenate([np.sqrt(own), others]) for own, others in (*points, third))
        change, bend = b - a, c - 2 * b + a
        length = math.sqrt((change**2).sum() / max((bend**2).sum(), 1e-300))
        length = min(max(length, 1.0), longest)
        landing = a + 2 * length * change + length**2 * bend
        entries = self.space.normalised(np.where(third[0] > 0, landing[:size] ** 2, 0))
        return length, self._evaluate(entries, landing[size:])

    def _row_counts(self, point: _Point) -> Floats:
        return self.space.tables.row_totals(point.counts + self.space.pseudo_counts)

    def _along_the_ridge(self, point: _Point, steps: int, stopping: Stopping) -> _Point:
        """L-BFGS on the square roots, each row scaled by its count.

        Write a row as p = x² / Σx², with counts c that total n. The slope along x is then
        2(c − np) / x, and complete rows would give every x of the row the curvature 4n. A
        coefficient is scaled by its own information.
        """
        totals = self._row_counts(point)
        moving = self.space.is_movable & (totals > 0) & (point.entries > 0)
        scales, best = 2 * np.sqrt(totals[moving] / stopping.weight), point

        origin, sizes = point.gather("coefficients"), point.gather("scales")
        units = math.sqrt(stopping.weight) / np.where(sizes > _LEAST_SCALE, sizes, math.inf)

        def objective(position: Floats) -> tuple[float, Floats]:
            nonlocal best
            roots, shifts = position[: len(scales)], position[len(scales) :]
            squares = point.entries.copy()
            squares[moving] = (roots / scales) ** 2
            trial = self._evaluate(self.space.normalised(squares), origin + units * shifts)
            best = trial if trial.objective > best.objective else best
            if trial.objective == -math.inf:
                return -math.inf, 0 * position
            counts = trial.counts + self.space.pseudo_counts
            surplus = (counts - trial.entries * self._row_counts(trial))[moving]
            by_root = 2 * surplus / np.where(roots == 0, 1, roots)
            return trial.objective, np.concatenate([by_root, units * trial.gather("gradient")])

        if len(start := np.append(np.sqrt(point.entries[moving]) * scales, 0 * origin)):
            quasi_newton(objective, start, steps, _MEMORY_OF_LBFGS, stopping)
        return best

    def _off_the_boundary(self, point: _Point, margin: float) -> _Point | None:
        """EM cannot lift an entry off zero, and stalls near it. The gradient says if it should.

        Moving a little of a row's mass to one entry gains that entry's slope, and loses the mean
        slope of the row, Σ p × slope, which is the row's count.
        """
        totals = self._row_counts(point)
        is_stuck = self.space.is_movable & (point.entries < _REVIVED[-1])
        coefficients = point.gather("coefficients")
        is_stuck &= (point.slopes > 1.001 * totals) & (totals > 0)
        for size in _REVIVED if is_stuck.any() else ():
            trial = self._evaluate(
                self.space.normalised(point.entries + size * is_stuck), coefficients
            )
            if trial.objective > point.objective + margin:
                return trial
        return None
