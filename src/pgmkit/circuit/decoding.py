"""Assignments, read off the tables of an upward pass: exact draws, the best, and the next best.

All three walk the steps from the root down. When a step is reached, the variables of its result
already have states, since steps nearer the root summed them out. Given those, the step's terms
x * y are the weights of the joint states of the variables that it sums out itself. Drawing by
those weights gives an exact draw (Dawid, 1992). After a pass that maximised, taking the largest
gives the best assignment.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.plan import Join, Plan
from pgmkit.circuit.potentials import Potential
from pgmkit.core.arrays import Codes, Floats, Ints

_TERMS_AT_ONCE = 2**18  # enough to hide Python, and 2 MiB of floats


class Completions(NamedTuple):
    """Assignments in the making. Each belongs to a row of the pass, which may have several."""

    codes: Codes  # (case, variable)
    rows: Ints
    counts: Ints | None = None  # how many draws each case stands for, if not one

    def take(self, which: Ints | slice) -> "Completions":
        counts = None if self.counts is None else self.counts[which]
        return Completions(self.codes[which], self.rows[which], counts)


class Assignment(NamedTuple):
    log_mass: float
    codes: Codes  # by variable


def decode(
    plan: Plan, tables: dict[int, Potential], cases: Completions, rng: np.random.Generator | None
) -> Completions:
    """Fill in the variables that the plan sums out: by a draw, or without ``rng`` by the best.

    The cases must hold the variables that the plan keeps. One that stands for several draws is
    split as they disagree, so the work does not grow with its count.
    """
    _fill_single_states(plan, cases.codes)
    for step in reversed(plan.steps):
        if not step.contraction.summed:
            continue
        size = max(1, _TERMS_AT_ONCE // step.contraction.terms_per_entry)
        blocks = [slice(first, first + size) for first in range(0, len(cases.rows), size)]
        if cases.counts is not None:
            assert rng is not None
            split = [_split(plan, step, tables, cases.take(block), rng) for block in blocks]
            cases = Completions(*map(np.concatenate, zip(*split, strict=True)))
        elif len(cases.rows) > plan.sizes[step.z] * tables[step.z].values.shape[-1]:
            _choose_for_many(plan, step, tables, cases, rng)
        else:
            for block in map(cases.take, blocks):
                terms = _terms(plan, step, tables, block, rng is None)
                _write(plan, step, block.codes, choose(terms, np.arange(len(block.rows)), rng))
    return cases


def draw_given_parents(
    cpd: Floats, parents: Sequence[np.ndarray], count: int, rng: np.random.Generator
) -> Codes:
    """A step of ancestral sampling: so many states, each from the row that its parents pick."""
    rows = np.ravel_multi_index(parents, cpd.shape[:-1]) if parents else np.zeros(count, int)
    cpd = cpd.reshape(-1, cpd.shape[-1])
    if count < len(cpd):
        cpd, rows = cpd[rows], np.arange(count)  # only the rows that are needed
    return _draw_states(cpd.T, rows, rng.random(count)).astype(np.min_scalar_type(-cpd.shape[-1]))


def _draw_states(weights: Floats, columns: Ints, chances: Floats) -> Ints:
    """For each uniform number, a state drawn by bisection from its column of (state, column)."""
    card, width = weights.shape
    bounds = weights.cumsum(axis=0)
    # Scaled by the column's own sum, so that rounding cannot reach a last state of weight zero.
    chances = chances * bounds[-1].take(columns)
    states = np.zeros(len(chances), np.intp)
    for bit in reversed(range((card - 1).bit_length())):
        middle = np.minimum(states + (1 << bit), card) - 1
        states += (bounds.take(middle * width + columns) <= chances) << bit
    return np.minimum(states, card - 1)


def best_first(plan: Plan, tables: dict[int, Potential], row: Codes) -> Iterator[Assignment]:
    """Every possible assignment of the maximised variables, from the best down.

    Each one agrees with an earlier one down to some step, takes that step's next best choice, and
    is then completed in the best way (Lawler, 1972; Nilsson, 1998). What that loses is the
    difference of two of the step's terms, its *regret*, so the upward pass is run only once.
    """
    steps = [s for s in reversed(plan.steps) if s.maximises and s.contraction.summed]
    log_mass, arrival = float(tables[plan.root].logs().max()), count()
    _fill_single_states(plan, row)
    # A waiting branch has its negated log mass, the assignment that it leaves, the step at which
    # it does so, and the rank of its choice there.
    waiting = [(-log_mass, next(arrival), row, 0, 0)]
    while waiting and waiting[0][0] < math.inf:
        cost, _, codes, first, rank = heapq.heappop(waiting)
        case = Completions(codes.copy(), np.zeros(1, np.int64))
        for at in range(first, len(steps)):
            choice, regret = _ranked(-_terms(plan, steps[at], tables, case, True)[:, 0], rank)
            _write(plan, steps[at], case.codes, np.array([choice]))
            if regret < math.inf:
                heapq.heappush(waiting, (cost + regret, next(arrival), case.codes, at, rank + 1))
            rank = 0
        yield Assignment(-cost, case.codes[0].copy())


def _ranked(costs: Floats, rank: int) -> tuple[int, float]:
    """The choice of this rank from the cheapest, and how much more the next one costs."""
    choice, *following = np.argsort(costs, kind="stable")[rank : rank + 2].tolist()
    return choice, float(costs[following[0]] - costs[choice]) if following else math.inf


def _terms(
    plan: Plan, step: Join, tables: dict[int, Potential], cases: Completions, in_logs: bool
) -> Floats:
    """(joint state of the summed variables, case): weights, or their logs, up to a constant."""
    contraction = step.contraction
    *grids, _ = np.indices([*(plan.tree_cards[v] for v in contraction.summed), 1], sparse=True)
    index = dict(zip(contraction.summed, grids, strict=True))
    index |= {v: cases.codes[:, plan.variables[v]] for v in contraction.z}

    def picked(table: Potential, scope: tuple[int, ...]) -> Potential:
        rows = cases.rows if table.values.shape[-1] > 1 else 0
        return table._replace(values=table.values[(*[index[v] for v in scope], rows)])

    x, y = picked(tables[step.x], contraction.x), picked(tables[step.y], contraction.y)
    if in_logs or x.least * y.least < 1e-300 or x.most * y.most > 1e280:
        terms = (x.unscaled_logs() + y.unscaled_logs()).reshape(contraction.terms_per_entry, -1)
        if not in_logs:
            terms = Potential(terms, 0.0, 0.0, math.inf).normalised()[0]
    else:
        terms = (x.values * y.values).reshape(contraction.terms_per_entry, -1)
    return np.broadcast_to(terms, (len(terms), len(cases.rows)))


def choose(terms: Floats, columns: Ints, rng: np.random.Generator | None) -> Ints:
    """A state from each of these columns of (state, column): drawn, or else the largest."""
    if rng is None:
        return terms.argmax(axis=0).take(columns)
    return _draw_states(terms, columns, rng.random(len(columns)))


def _choose_for_many(
    plan: Plan,
    step: Join,
    tables: dict[int, Potential],
    cases: Completions,
    rng: np.random.Generator | None,
) -> None:
    """With more cases than the step's result has entries, find each entry's terms only once."""
    shape = tables[step.z].values.shape
    known = [cases.codes[:, plan.variables[v]] for v in step.contraction.z]
    entries = np.ravel_multi_index((*known, cases.rows * (shape[-1] > 1)), shape)
    examples = np.zeros(math.prod(shape), np.intp)  # a case for each entry, or else any case
    examples[entries] = np.arange(len(entries))
    size = max(1, _TERMS_AT_ONCE // step.contraction.terms_per_entry)
    chosen = np.empty(len(entries), np.intp)
    for first in range(0, len(examples), size):
        terms = _terms(plan, step, tables, cases.take(examples[first : first + size]), rng is None)
        inside = slice(None) if size >= len(examples) else entries // size == first // size
        chosen[inside] = choose(terms, entries[inside] - first, rng)
    _write(plan, step, cases.codes, chosen)


def _split(
    plan: Plan,
    step: Join,
    tables: dict[int, Potential],
    cases: Completions,
    rng: np.random.Generator,
) -> Completions:
    """Share out each case's count among the step's choices, by one binomial draw after another."""
    assert cases.counts is not None
    terms = _terms(plan, step, tables, cases, False)
    # Each choice's share of itself and those after it. The last that has any weight gets 1.
    rest = terms[::-1].cumsum(axis=0)[::-1]
    shares = terms / np.where(rest > 0, rest, 1)
    taken, left = np.empty(terms.shape, np.int64), cases.counts
    for choice, share in enumerate(shares):
        taken[choice] = rng.binomial(left, share)
        left = left - taken[choice]
    chosen, which = np.nonzero(taken)
    split = cases.take(which)._replace(counts=taken[chosen, which])
    _write(plan, step, split.codes, chosen)
    return split


def _write(plan: Plan, step: Join, codes: Codes, chosen: Ints) -> None:
    first, *others = step.contraction.summed
    for variable in reversed(others):
        chosen, codes[:, plan.variables[variable]] = np.divmod(chosen, plan.tree_cards[variable])
    codes[:, plan.variables[first]] = chosen


def _fill_single_states(plan: Plan, codes: Codes) -> None:
    """A variable with one state is in no step."""
    codes[:, [v for v, card in enumerate(plan.cards) if card == 1]] = 0
