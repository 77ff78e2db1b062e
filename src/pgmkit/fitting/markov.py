"""Maximum likelihood for the potentials of a Markov network.

The log-likelihood is the rows' log mass less their number times log Z, and Z is the mass of a row
that observes nothing. So the same pass gives both halves of the gradient, and L-BFGS climbs it.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize

from pgmkit.circuit.layout import starts_of
from pgmkit.circuit.likelihood import Gradient
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.memory import Budget
from pgmkit.core.rows import blank_codes
from pgmkit.fitting.em import Climb, Stopping
from pgmkit.fitting.expectation import RUNS, Tables

_LOWEST_LOG = -300.0  # of an entry beside its table's largest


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
        self.uniform = np.where(tables.is_free, 1.0, tables.given)
        # An entry that no row could have picked has a potential of zero at the maximum.
        counts = gradient(self.uniform).values + tables.pseudo_counts
        self.moving = np.flatnonzero(tables.is_free & (counts > 0))
        # A log potential's curvature is about its count, and L-BFGS does best if all are near 1.
        self.scales = np.sqrt(counts[self.moving] / (weight + pseudo_rows))

    def random_start(self, rng: np.random.Generator) -> Floats:
        return np.exp(rng.normal(size=len(self.uniform)))

    def climb(self, start: Floats, stopping: Stopping) -> Climb:
        history: list[float] = []
        total = self.weight + self.pseudo_rows

        def loss(position: Floats) -> tuple[float, Floats]:
            _, objective, slope = self._evaluate(self._entries(position))
            return -objective / total, -slope / (total * self.scales)

        def record(intermediate_result: optimize.OptimizeResult) -> None:
            history.append(-intermediate_result.fun * total)
            stopping.advance()

        # A start's zeros are not constraints, and from a vanishing entry the slope is flat.
        lowest = 1e-6 * self._peaks(np.where(self.tables.is_free, start, 1))
        position = np.log(np.maximum(start, lowest + 1e-300))[self.moving] * self.scales
        converged, iterations = True, 0
        if len(position):
            limits = {"maxiter": stopping.max_iterations, "maxfun": 20 * stopping.max_iterations}
            # One step of L-BFGS may gain little far from the top, so it must gain much less.
            options = {**limits, "ftol": stopping.tolerance / 1000, "gtol": 1e-10, "maxcor": 30}
            found = optimize.minimize(
                loss, position, jac=True, method="L-BFGS-B", callback=record, options=options
            )
            # The line search also fails where rounding hides all that is left to gain.
            converged = found.status == 0 or float(found.jac @ found.jac) <= stopping.tolerance
            position, iterations = found.x, found.nit
        entries = self._entries(position)
        log_likelihood, objective, _ = self._evaluate(entries)
        return Climb(entries, log_likelihood, [*history, objective], iterations, converged)

    def _peaks(self, entries: Floats) -> Floats:
        return np.maximum.reduceat(entries, starts_of(self.sizes)).repeat(self.sizes)

    def _entries(self, position: Floats) -> Floats:
        """Each free potential is scaled so that its largest entry is 1."""
        logs = np.full(len(self.uniform), -1e300)
        logs[self.moving] = position / self.scales
        entries = np.where(self.tables.is_free, 0, self.tables.given)
        entries[self.moving] = np.exp(
            np.maximum((logs - self._peaks(logs))[self.moving], _LOWEST_LOG)
        )
        return entries

    def _evaluate(self, entries: Floats) -> tuple[float, float, Floats]:
        """The log-likelihood, the objective, and its slope along the moving entries' logs."""
        data, partition = self.gradient(entries), self.partition.gradient(entries)
        log_likelihood = data.log_mass - self.weight * partition.log_mass
        own, pseudo_counts = entries[self.moving], self.tables.pseudo_counts[self.moving]
        log_prior = (pseudo_counts * np.log(own)).sum() - self.pseudo_rows * partition.log_mass
        if not len(own):
            return log_likelihood, log_likelihood, own
        expected = (self.weight + self.pseudo_rows) * partition.values[self.moving]
        slope = own * (data.values[self.moving] - expected) + pseudo_counts
        return log_likelihood, log_likelihood + log_prior, slope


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
