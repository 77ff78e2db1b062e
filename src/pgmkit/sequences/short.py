"""Many short sequences, each taken apart as one row of the unrolled network.

People in a panel often begin alike, and rows that are taken apart compute what they have in common
only once (``circuit/parts.py``). The steps after a sequence's end have nothing observed in or below
them, so they are dropped, and cost nothing.
"""

import math

import numpy as np

from pgmkit.circuit.listing import COST_PER_PRODUCT
from pgmkit.circuit.questions import Question
from pgmkit.circuit.rows import Cost, Likelihood, RowPlanner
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


def are_short(question: Question, sequences: Sequences) -> bool:
    (steps, names), cards = sequences.codes.shape, question.tables.cards
    if not steps or 2 * names != len(cards) or question.reported:
        return False
    longest, seen = sequences.lengths.max(), np.flatnonzero(sequences.codes.max(axis=0) >= 0)
    return bool(
        all(factor in question.cpds for factor in question.factors)
        and 1 < longest <= _MOST_STEPS
        and longest * sum(math.log10(cards[name]) for name in seen) <= _MOST_DIGITS
        and longest * len(sequences.lengths) <= _MOST_CELLS_PER_CELL * steps
    )


def cost_in_parts(nodes: int, products: float) -> Cost:
    set_up = _SET_UP_PER_NODE * nodes + _SET_UP_PER_PRODUCT * products
    return Cost(set_up, 3 * COST_PER_PRODUCT * _UNSHARED * products)


def in_parts(question: Question, sequences: Sequences, runs: int, chains: int) -> Likelihood | None:
    """None if the parts do not fit in memory."""
    tables, names, longest = question.tables, sequences.codes.shape[1], sequences.lengths.max()
    # The first two steps are the two slices, and each later one is tied to the second.
    later = [f for f in question.factors if tables.scopes[f][-1] >= names]
    shifts = range(names, names * (longest - 1), names)
    scopes = [tuple(v + shift for v in tables.scopes[f]) for shift in shifts for f in later]
    copied = [*range(len(tables.scopes)), *later * len(shifts)]
    ties = [tables.table_of[factor] for factor in copied]
    unrolled = Tables(tables.cards[:names] * longest, [*tables.scopes, *scopes], ties)
    among = [at for at, factor in enumerate(copied) if factor in question.factors]
    codes = blank_codes(len(sequences.lengths), unrolled.cards)
    for step in range(longest):
        rows = np.flatnonzero(sequences.lengths > step)
        codes[rows, step * names : (step + 1) * names] = sequences.codes[
            sequences.starts[rows] + step
        ]
    planner = RowPlanner(unrolled, question.budget, among=among, cpds=among, route="parts")
    likelihood = planner.lay(codes, sequences.weights, runs, chains)
    try:
        likelihood.cost  # noqa: B018 (the rows are taken apart now)
    except TooLargeError:
        return None
    return likelihood
