"""Maximum likelihood for the potentials of a Markov network.

The log-likelihood is the rows' log mass less their number times log Z, and Z is the mass of a row
that observes nothing. So the same pass gives both halves of the gradient, and L-BFGS follows it.
With given nodes each row has a Z of its own: the mass of a row that observes those nodes alone.

An entry times the gradient of a log mass is an expected count, as in EM. So the slope along an
entry's log is its count in the rows, less the count that the model expects of so many rows.
"""

import math
from functools import partial
from itertools import combinations, filterfalse
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats, Scope
from pgmkit.errors import TooLargeError, warn
from pgmkit.fitting.ascent import Ascent, Stopping, quasi_newton
from pgmkit.fitting.coefficients import Expectations
from pgmkit.fitting.information import gains_of, measure_covariance
from pgmkit.problem.problem import Problem

_LOWEST_LOG = -300.0  # of an entry beside its table's largest; its reciprocal must stay finite
_FIRST_ROUND, _MEMORY_OF_LBFGS = 30, 30  # steps


class _PotentialsAt(NamedTuple):
    entries: Floats
    log_likelihood: float
    objective: float
    counts: Floats  # of the moving entries, in the rows and the pseudo-rows
    expected: Floats  # the same, as the model expects them


class Potentials:
    """The problem's rows have this ``weight`` in all.

    The prior is ``pseudo_rows`` more rows, spread evenly over the states that are possible.
    """

    def __init__(self, data: Problem, weight: float, pseudo_rows: float) -> None:
        space, normaliser = data.space, data.conditions
        self.space, self.data, self.normaliser = space, data, normaliser
        self.weight, self.prior_share = weight, pseudo_rows / weight
        self.cost = data.cost + normaliser.cost
        self.sizes = list(map(math.prod, space.tables.shapes))
        possible = space.support.astype(float)
        self.pseudo_counts = self.prior_share * possible * normaliser.masses(possible).values
        # An entry that no row could have picked has a potential of zero at the maximum.
        counts = data.masses(possible).values + self.pseudo_counts
        self.moving = np.flatnonzero(space.is_movable & (counts > 0))

    def maximise(self, start: Floats, stopping: Stopping) -> Ascent:
        """Rounds of L-BFGS, each scaled anew and longer than the last, until one gains nothing."""
        stopping = stopping._replace(weight=self.weight * (1 + self.prior_share))
        # A start's zeros are not constraints, and from a vanishing entry the slope is flat.
        lowest = 1e-6 * self._largest(np.where(self.space.is_free, start, 1))
        logs = np.log(np.maximum(start, lowest + 1e-300))[self.moving]
        point, steps, converged = self._evaluate(logs), _FIRST_ROUND, not len(logs)
        history, iterations = [point.objective], 0
        while not converged and iterations < stopping.max_iterations:
            # A log potential's curvature is about its count, and L-BFGS does best if all are alike.
            scales = np.sqrt(np.maximum(point.counts, point.expected) / stopping.weight + 1e-16)
            steps = min(steps, stopping.max_iterations - iterations)
            objective = partial(self._scaled, scales)
            position, path = quasi_newton(
                objective, logs * scales, steps, _MEMORY_OF_LBFGS, stopping
            )
            logs, before = position / scales, point
            point = self._evaluate(logs)
            gain = point.objective - before.objective
            converged = gain <= stopping.margin(point.objective)
            history += path
            iterations, steps = iterations + max(1, len(path)), 2 * steps
            if stopping.is_hopeless(point.objective, gain):
                break
        history.append(point.objective)
        counts = np.bincount(self.moving, point.counts, len(start)).astype(float)
        return Ascent(point.entries, counts, point.log_likelihood, history, iterations, converged)

    def slopes(self, entries: Floats) -> tuple[Floats, Floats]:
        """Each entry's gradient and multiplier; see ``information``."""
        gains = self.data.masses(entries).values + gains_of(self.pseudo_counts, entries)
        return gains, (1 + self.prior_share) * self.normaliser.masses(entries).values

    def expectations(self, entries: Floats) -> list[Expectations]:
        return []

    def rank_at(self, entries: Floats) -> int:
        """How many parameters complete rows would determine, had they these expected counts."""
        counts = entries * self.normaliser.masses(entries).values

        def slopes(moved: Floats) -> tuple[Floats, Floats]:
            return gains_of(counts, moved), self.normaliser.masses(moved).values

        return measure_covariance(
            self.space, entries, slopes, self.normaliser.cost, self.data.budget
        ).rank

    def count_parameters(self) -> int:
        """Each set of nodes within a scope adds the product of its states less one.

        It does so once, however many potentials overlap there. What concerns given nodes alone
        cancels against Z.
        """
        space, tables, interactions = self.space, self.space.tables, set[Scope]()
        for scope, is_free in zip(tables.scopes, tables.by_factor(space.is_free), strict=True):
            nodes = sorted(v for v in scope if tables.cards[v] > 1 and is_free.any())
            for size in range(len(nodes)):
                interactions.update(combinations(nodes, size + 1))
        count = sum(
            math.prod(tables.cards[v] - 1 for v in nodes)
            for nodes in filterfalse(space.specification.given_variables.issuperset, interactions)
        )
        if len(tables.shapes) == len(tables.scopes) and np.all(space.support & space.is_reached):
            return count
        try:  # ties, zeros and conditions that never occur leave no formula
            return self.rank_at(space.support.astype(float))
        except TooLargeError as error:
            warn(f"parameters, and so aic and bic, are only upper bounds. {error}")
            return min(count, int(space.is_movable.sum()))

    def _scaled(self, scales: Floats, position: Floats) -> tuple[float, Floats]:
        point = self._evaluate(position / scales)
        return point.objective, (point.counts - point.expected) / scales

    def _largest(self, entries: Floats) -> Floats:
        """For each entry, the largest of its table."""
        return np.maximum.reduceat(entries, self.space.tables.starts).repeat(self.sizes)

    def _evaluate(self, moving_logs: Floats) -> _PotentialsAt:
        """Each free potential is scaled so that its largest entry is 1."""
        logs = np.full(self.space.tables.size, -1e300)
        logs[self.moving] = moving_logs
        logs = (logs - self._largest(logs))[self.moving]
        floored = np.maximum(logs, _LOWEST_LOG)
        entries = np.where(self.space.is_free, 0, self.space.supplied)
        entries[self.moving] = moving = np.exp(floored)
        data, normaliser = self.data.masses(entries), self.normaliser.masses(entries)
        log_likelihood = data.log_mass - normaliser.log_mass
        counts, pseudo_counts = moving * data.values[self.moving], self.pseudo_counts[self.moving]
        log_prior = (pseudo_counts * logs).sum() - self.prior_share * normaliser.log_mass
        # Below the floor the objective must go on falling, or a long step could seem a good one.
        objective = log_likelihood + log_prior + (counts * (logs - floored)).sum()
        expected = (1 + self.prior_share) * moving * normaliser.values[self.moving]
        return _PotentialsAt(entries, log_likelihood, objective, counts + pseudo_counts, expected)
