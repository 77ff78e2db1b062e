"""A step's factors in two sets, each of which the engine sums down to one table.

Those that the previous interface reaches, through variables that may be unobserved, make the step's
*transfer matrix*. The rest make a *likelihood* of each state that it enters. A table is worked out
once for each distinct row of what its set observes: so a plain hidden Markov chain has one matrix,
and a likelihood for each symbol.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.decoding import Completions, decode
from pgmkit.circuit.one_tree import Leaves
from pgmkit.circuit.passes import propagate, upward
from pgmkit.circuit.potentials import Potential, bounds_of
from pgmkit.core.arrays import Codes, Floats, Ints, Scope
from pgmkit.core.rows import distinct_rows, take_rows
from pgmkit.sequences.slices import Slice


def moves_and_likelihoods(later: Slice) -> tuple[list[int], list[int]]:
    """The factors of the transfer matrix, and those of the likelihoods."""
    question, reached, moving = later.leaves.question, set(later.past[0]), list[int]()
    scopes, rest = question.tables.scopes, list(question.factors)
    while more := [factor for factor in rest if reached.intersection(scopes[factor])]:
        moving, rest = moving + more, [factor for factor in rest if factor not in more]
        reached = {v for factor in more for v in scopes[factor] if not later.leaves.always[v]}
        reached.difference_update(later.future)
    return moving, rest


class Summed(NamedTuple):
    """A set of factors under some entries."""

    leaves: list[Potential]
    tables: dict[int, Potential]  # of the upward pass
    root: Potential  # (joint state, distinct row)


class FactorSet:
    """Factors that are summed down to a table on ``scope``, for each distinct one of some rows."""

    def __init__(self, leaves: Leaves, scope: Scope, codes: Codes) -> None:
        self.leaves, self.scope, self.plans = leaves, scope, Slice(leaves, [], scope)
        self.shape, self.size = self.plans.shape, self.plans.width
        examples, row_of = distinct_rows(codes.T[leaves.read].T)
        self.rows, self.row_of = len(examples), row_of.astype(np.int32)
        (self.batch,) = leaves.batches(take_rows(codes, examples), self.rows)

    def summed(self, entries: Floats, is_best: bool) -> Summed:
        plan = self.plans.forward
        leaves = self.leaves.potentials(entries, self.leaves.constants(entries), self.batch)
        tables = upward(plan, leaves, is_best)
        root = tables[plan.root].rescaled()
        # The table is the same along a variable that none of these factors has.
        shape = [plan.cards[v] if v in plan.variables else 1 for v in self.scope]
        values = np.broadcast_to(root.reshaped(tuple(shape)).values, (*self.shape, self.rows))
        return Summed(leaves, tables, root._replace(values=values.reshape(self.size, self.rows)))

    def slopes(
        self, entries: Floats, summed: Summed, by_row: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        """The table's slopes, as one more factor, stand for all the rest of the sequences."""
        rest = Potential(by_row.reshape(self.rows, self.size).T, 0.0, *bounds_of(by_row))
        # A row's mass is then its expected count. With that as its weight, the log falls away.
        counts = np.einsum("sr,sr->r", rest.values, summed.root.values)
        counts[counts == 0] = 1  # such a row has no slopes, and needs only some weight
        passed = propagate(self.plans.beliefs, [*summed.leaves, rest], counts)
        return self.leaves.slopes(entries, self.batch, summed.leaves, passed)

    def decode(
        self, summed: Summed, cases: Completions, rng: np.random.Generator | None
    ) -> Completions:
        """All else filled in, for cases that hold the states of the scope."""
        return decode(self.plans.forward, summed.tables, cases, rng)
