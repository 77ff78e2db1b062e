"""Rows in a form that their cells alone decide.

A search breaks ties by the numbers of its nodes, and draws follow the order of the states and rows.
So all three are numbered from the data, and then no name or order of the user's can change a graph.

The states are told apart by colour refinement, as the vertices of a graph are. A state's first
colour is its count. Each round mixes in its column's colours, and those of the states that it
occurs with, by how often. Except in contrived tables, states that stay alike are interchangeable.
So any one of them is singled out, and the rounds go on.
"""

from collections.abc import Sequence

import numpy as np
from pandas.util import hash_array
from scipy.sparse import csr_array

from pgmkit.core.arrays import Ints, owners_of
from pgmkit.core.rows import Rows
from pgmkit.learning.scores import resolution, rounded

_MOST_ROUNDS = 100  # a column of the rows' own names could take two for each row


def canonical_form(rows: Rows, cards: Sequence[int]) -> tuple[Ints, Rows]:
    """The columns in their new order, and the rows with each column's commonest state first.

    So the states that no row holds come last.
    """
    unit, codes = resolution(rows.weights), rows.codes.copy("F")
    weights = rounded(rows.weights, unit).clip(unit)
    # All states are numbered end to end: each one's column, and each column's first.
    owners, firsts = owners_of(np.array(cards)), np.cumsum([0, *cards[:-1]], dtype=np.int32)
    is_filled = codes >= 0
    states = (codes + firsts)[is_filled]
    ends = np.append(0, is_filled.sum(axis=1).cumsum())
    holds = csr_array((np.ones(len(states), bool), states, ends), (len(codes), len(owners)))
    counts = weights @ holds
    # Pairs are costly to count, and a state with a count of its own has no need of them.
    _, kinds, sizes = np.unique(counts, return_inverse=True, return_counts=True)
    tied = np.flatnonzero(sizes[kinds] > 1)
    together = holds[:, tied].T.multiply(weights).tocsr() @ holds
    together.data = hash_array(together.data)
    colours, known = hash_array(counts), 0
    for _ in range(_MOST_ROUNDS):
        colours = hash_array(colours) + np.add.reduceat(colours, firsts)[owners]
        colours[tied] += together @ colours
        colours *= counts > 0  # a state that no row holds changes nothing
        values, sizes = np.unique(colours[counts > 0], return_counts=True)
        if sizes.max() == 1:
            break
        if len(sizes) == known:
            colours[np.argmax(colours == values[sizes.argmax()])] += 1
        known = len(sizes)
    numbers = np.lexsort((colours, -counts, owners)).argsort() - firsts[owners]
    codes[is_filled] = numbers[states]
    order = np.add.reduceat(colours, firsts).argsort(kind="stable")
    return order, Rows(codes[:, order], weights).canonical()
