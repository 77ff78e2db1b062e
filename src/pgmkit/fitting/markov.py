"""Maximum likelihood for the potentials of a Markov network.

The log-likelihood is the rows' log mass less their number times log Z, and Z is the mass of a row
that observes nothing. So the same pass gives both halves of the gradient, and L-BFGS climbs it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.layout import starts_of
from pgmkit.circuit.likelihood import Gradient
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.memory import Budget
from pgmkit.core.rows import blank_codes
from pgmkit.fitting.climbs import Climb, Stopping, quasi_newton
from pgmkit.fitting.expectation import RUNS, Tables, check_work

_LOWEST_LOG = -300.0  # of an entry beside its table's largest
_FIRST_ROUND, _MEMORY_OF_LBFGS = 30, 30


class _Point(NamedTuple):
    """The slope along a moving entry's log is its count less what the model expects."""

    entries: Floats
    log_likelihood: float
    objective: float
    counts: Floats
    expected: Floats


class Potentials:
    """``weight`` counts the rows, and ``pseudo_rows`` those that the pseudo-counts stand for."""

    def __init__(
        self,
        tables: Tables,
        gradient: Callable[[Floats], Gradient],
        weight: float,
        pseudo_rows: float,
        budget: Budget,
    ) -> None:
        self.tables, self.gradient = tables, gradient
        self.weight, self.pseudo_rows = weight, pseudo_rows
        self.sizes = np.array(list(map(math.prod, tables.shapes)))
        planner = tables.planner(budget)
        self.partition = planner.lay(blank_codes(1, tables.cards), np.ones(1), runs=4 * RUNS)
        check_work(self.partition.schedule.cost, budget, "for its log Z")
        self.uniform = np.where(tables.is_free, 1.0, tables.given)
        # The imagined rows are spread evenly over the states that fixed zeros leave possible.
        possible = tables.support.astype(float)
        self.pseudo_counts = pseudo_rows * possible * self.partition.gradient(possible).values
        # An entry that no row could have picked has a potential of zero at the maximum.
        counts = gradient(self.uniform).values + self.pseudo_counts
        self.moving = np.flatnonzero(tables.is_free & (counts > 0))

    def random_start(self, rng: np.random.Generator) -> Floats:
        return np.exp(rng.normal(size=len(self.uniform)))

    def climb(self, start: Floats, stopping: Stopping) -> Climb:
        """Rounds of L-BFGS, each scaled anew and longer than the last, until one gains nothing."""
        stopping = stopping._replace(weight=self.weight + self.pseudo_rows)
        # A start's zeros are not constraints, and from a vanishing entry the slope is flat.
        lowest = 1e-6 * self._peaks(np.where(self.tables.is_free, start, 1))
        logs = np.log(np.maximum(start, lowest + 1e-300))[self.moving]
        point, steps, converged = self._evaluate(logs), _FIRST_ROUND, not len(logs)
        history, iterations = [point.objective], 0
        while not converged and iterations < stopping.max_iterations:
            # A log potential's curvature is about its count, and L-BFGS does best if all are alike.
            scales = np.sqrt(np.maximum(point.counts, point.expected) / stopping.weight + 1e-16)
            steps = min(steps, stopping.max_iterations - iterations)
            objective = partial(self._scaled, scales)
            position, gains = quasi_newton(
                objective, logs * scales, steps, _MEMORY_OF_LBFGS, stopping
            )
            logs, before = position / scales, point
            point = self._evaluate(logs)
            converged = point.objective - before.objective <= stopping.margin(point.objective)
            history += gains
            iterations, steps = iterations + max(1, len(gains)), 2 * steps
        history.append(point.objective)
        return Climb(point.entries, point.log_likelihood, history, iterations, converged)

    def _scaled(self, scales: Floats, position: Floats) -> tuple[float, Floats]:
        point = self._evaluate(position / scales)
        return point.objective, (point.counts - point.expected) / scales

    def _peaks(self, entries: Floats) -> Floats:
        return np.maximum.reduceat(entries, starts_of(self.sizes)).repeat(self.sizes)

    def _evaluate(self, moving_logs: Floats) -> _Point:
        """Each free potential is scaled so that its largest entry is 1."""
        logs = np.full(len(self.uniform), -1e300)
        logs[self.moving] = moving_logs
        logs = (logs - self._peaks(logs))[self.moving]
        floored = np.maximum(logs, _LOWEST_LOG)
        entries = np.where(self.tables.is_free, 0, self.tables.given)
        entries[self.moving] = own = np.exp(floored)
        data, partition = self.gradient(entries), self.partition.gradient(entries)
        log_likelihood = data.log_mass - self.weight * partition.log_mass
        counts, pseudo_counts = own * data.values[self.moving], self.pseudo_counts[self.moving]
        log_prior = (pseudo_counts * logs).sum() - self.pseudo_rows * partition.log_mass
        # Below the floor the objective must go on falling, or a long step could seem a good one.
        objective = log_likelihood + log_prior + (counts * (logs - floored)).sum()
        expected = (self.weight + self.pseudo_rows) * own * partition.values[self.moving]
        return _Point(entries, log_likelihood, objective, counts + pseudo_counts, expected)


def dimension(scopes: Sequence[Scope], cards: Sequence[int]) -> int:
    """The free parameters of a log-linear model, where overlapping potentials share some.

    Each set of nodes that lies within a scope adds the product of its states less one.
    """
    total = 0
    holders: dict[int, list[frozenset[int]]] = {}
    for scope in scopes:
        nodes = [node for node in scope if cards[node] > 1]
        terms = np.ones((), np.int64)  # an axis a node: out of the set, or in it
        for node in nodes:
            terms = np.multiply.outer(terms, [1, cards[node] - 1])
        terms = np.array(terms)
        shared = {other.intersection(nodes) for node in nodes for other in holders.get(node, ())}
        for counted in (frozenset(), *shared):
            terms[tuple(slice(None) if node in counted else 0 for node in nodes)] = 0
        total += int(terms.sum())
        for node in nodes:
            holders.setdefault(node, []).append(frozenset(nodes))
    return total
