"""Many short sequences, each taken apart as one row of the unrolled network.

People in a panel often begin alike, and rows that are taken apart compute what they have in common
only once (``circuit/parts.py``). The steps after a sequence's end have nothing observed in or below
them, so they are dropped, and cost nothing.
"""

import math
from itertools import starmap

import numpy as np

from pgmkit.circuit.listing import COST_PER_PRODUCT
from pgmkit.circuit.questions import Question
from pgmkit.circuit.rows import Cost, Likelihood, RowPlanner
from pgmkit.core.arrays import Scope
from pgmkit.core.rows import blank_codes
from pgmkit.core.tables import Tables
from pgmkit.errors import TooLargeError
from pgmkit.sequences.cases import Sequences

# Parts are not rescaled, so a sequence's mass should stay well within the kernels' 1e-150.
_MOST_DIGITS, _MOST_STEPS = 100, 200
_MOST_CELLS_PER_CELL = 4  # of the unrolled rows, beside the sequences' own
# Nanoseconds to prepare each unrolled node and each product, roughly as timed on random panels.
# The share of products that sequences do not have in common is a guess.
_SET_UP_PER_NODE, _SET_UP_PER_PRODUCT, _UNSHARED = 500_000, 15, 0.5


def are_short(question: Question, names: int, sequences: Sequences) -> bool:
    steps, cards = len(sequences.codes), question.tables.cards
    if not steps or question.in_logs or question.reported:
        return False
    longest, seen = (
        sequences.lengths.max(),
        np.flatnonzero(sequences.codes[:, :names].max(axis=0) >= 0),
    )
    return bool(
        all(factor in question.cpds for factor in question.factors)
        and 1 < longest <= _MOST_STEPS
        and longest * sum(math.log10(cards[name]) for name in seen) <= _MOST_DIGITS
        and longest * len(sequences.lengths) <= _MOST_CELLS_PER_CELL * steps
    )


def cost_in_parts(nodes: int, products: float) -> Cost:
    set_up = _SET_UP_PER_NODE * nodes + _SET_UP_PER_PRODUCT * products
    return Cost(set_up, 3 * COST_PER_PRODUCT * _UNSHARED * products)


def in_parts(
    question: Question, names: int, sequences: Sequences, runs: int, chains: int
) -> Likelihood | None:
    """None if the parts do not fit in memory. Each step has a copy of every column's variable."""
    tables, width, longest = question.tables, sequences.codes.shape[1], sequences.lengths.max()

    def at_step(factor: int, step: int) -> Scope:
        """A later step has the step before it in slice 0."""
        before = max(step - 1, 0) * width
        return tuple(
            v + before if v < names else v - names + step * width for v in tables.scopes[factor]
        )

    # The first two steps are the two slices, and each later one is tied to the second.
    is_later = [any(names <= v < 2 * names for v in scope) for scope in tables.scopes]
    copies = list(enumerate(map(int, is_later)))
    copies += [(f, step) for step in range(2, longest) for f in question.factors if is_later[f]]
    ties = [tables.table_of[factor] for factor, _ in copies]
    unrolled = Tables(tables.cards[names:] * longest, list(starmap(at_step, copies)), ties)
    among = [at for at, (factor, _) in enumerate(copies) if factor in question.factors]
    codes = blank_codes(len(sequences.lengths), unrolled.cards)
    for step in range(longest):
        rows, columns = (
            np.flatnonzero(sequences.lengths > step),
            codes[:, step * width :][:, :width],
        )
        columns[:, names:] = 0  # the further variables are always observed
        columns[rows] = sequences.codes[sequences.starts[rows] + step]
    planner = RowPlanner(unrolled, question.budget, among=among, cpds=among, route="parts")
    likelihood = planner.lay(codes, sequences.weights, runs, chains)
    try:
        likelihood.cost  # noqa: B018 (the rows are taken apart now)
    except TooLargeError:
        return None
    return likelihood
