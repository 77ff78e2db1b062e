"""From tables and data to the best of several climbs."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from pgmkit.core.arrays import Floats
from pgmkit.core.memory import Budget
from pgmkit.core.progress import progress_bar
from pgmkit.fitting.climbs import Climb, Stopping
from pgmkit.fitting.em import EM, CPDs
from pgmkit.fitting.expectation import Census, Expectation, Tables
from pgmkit.fitting.hidden import put_in_order
from pgmkit.fitting.markov import Potentials

TOLERANCE, MAX_ITERATIONS = 1e-11, 10_000
# By default there are as many starts as this many operations a pass will pay for, within bounds.
_OPERATIONS_FOR_STARTS, _FEWEST_STARTS, _MOST_STARTS = 200_000_000, 10, 50


class Effort(NamedTuple):
    restarts: int | None
    rng: np.random.Generator
    tolerance: float = TOLERANCE
    max_iterations: int = MAX_ITERATIONS


class Outcome(NamedTuple):
    best: Climb
    climbs: list[Climb]


def count_once(tables: Tables, census: Census) -> Outcome:
    """A Bayesian network on complete rows needs one M-step."""
    em = CPDs(tables)
    entries = em.normalised(census.counts + tables.pseudo_counts)
    log_likelihood = float(xlogy(census.counts, entries).sum())
    climb = Climb(entries, log_likelihood, [em.objective(entries, log_likelihood)], 1, True)
    return Outcome(climb, [climb])


def fit_cpds(tables: Tables, census: Census, data: Expectation, effort: Effort) -> Outcome:
    em = EM(tables, data.gradient)
    # Rows that observe a whole family are a good guess, but leave hidden states all alike.
    guess = em.normalised(census.counts + tables.pseudo_counts + 1)
    first = guess if census.is_seen.all() else em.random_start(effort.rng)
    return _best_climb(em, tables, census, data, first, effort)


def fit_potentials(
    tables: Tables,
    census: Census,
    data: Expectation,
    effort: Effort,
    pseudo_rows: float,
    budget: Budget,
) -> Outcome:
    potentials = Potentials(tables, data.gradient, census.weight, pseudo_rows, budget)
    first = potentials.uniform if census.is_seen.all() else potentials.random_start(effort.rng)
    return _best_climb(potentials, tables, census, data, first, effort)


def _best_climb(
    method: EM | Potentials,
    tables: Tables,
    census: Census,
    data: Expectation,
    guess: Floats,
    effort: Effort,
) -> Outcome:
    hidden, count = np.flatnonzero(~census.is_seen).tolist(), effort.restarts
    if count is None:
        affordable = min(_MOST_STARTS, _OPERATIONS_FOR_STARTS / max(data.cost, 1))
        count = (
            max(_FEWEST_STARTS, int(affordable))
            if hidden or _lacks_an_anchor(tables, census)
            else 1
        )
    first = np.where(np.isnan(tables.given), guess, tables.given)
    if isinstance(method, EM):
        first = method.normalised(first)
    climbs: list[Climb] = []
    best = None
    with progress_bar("Fitting", count if count > 1 else None) as advance:
        stopping = Stopping(
            effort.tolerance, effort.max_iterations, census.weight, lambda: advance(0)
        )
        for start in range(max(1, count)):
            entries = method.random_start(effort.rng) if start else first
            climb = method.climb(entries, stopping)
            # An earlier start keeps its place against a gain that may be rounding.
            if best is None or climb.history[-1] > best.history[-1] + 100 * stopping.margin(
                best.history[-1]
            ):
                best = climb
            climbs.append(climb._replace(entries=np.empty(0)))
            advance()
    assert best is not None
    if hidden:
        slopes = np.where(best.entries > 0, data.gradient(best.entries).values, 0)
        put_in_order(tables, best.entries, hidden, best.entries * slopes)
    return Outcome(best, climbs)


def _lacks_an_anchor(tables: Tables, census: Census) -> bool:
    """If no row observes all of a table's nodes, an even start may be a saddle and not a peak."""
    pairs = zip(tables.apart(tables.is_free), tables.apart(census.counts), strict=True)
    return any(is_free.any() and not counts.any() for is_free, counts in pairs)
