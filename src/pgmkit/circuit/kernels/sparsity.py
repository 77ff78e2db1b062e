"""Rewrite a program that will run many times, so that it skips what evidence cannot change.

An entry whose belief is zero without evidence is zero with any. Steps that are small, or mostly
such zeros, become lists of the products that matter, and the tables between them keep only the
entries that matter (after Jensen and Andersen's zero compression, 1990). Steps that no probe
reaches are done once.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pgmkit.circuit.kernels.products import X, Y, Z, is_matrix_product, step_axes, tiles
from pgmkit.circuit.kernels.program import (
    DENSE,
    FIRST_TRIPLE,
    LEFT,
    PROBED,
    RESULT,
    RIGHT,
    SIZE,
    START,
    TRIPLES,
    Program,
)
from pgmkit.circuit.kernels.propagation import downward, upward
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import kernel

# The cost of a dense step, in listed products: to set it up, and for each of its own products.
_SET_UP, _STRIDED, _MATRIX = 600, 0.8, 0.05


def compress(program: Program, values: Floats) -> tuple[Program, Floats, float] | None:
    """From a run's start with probes of ones: the program, its values and a log scale to add.

    None if the model has no mass, or needs logarithms.
    """
    scale = upward(program, values, False)
    first_pass = values.copy()
    if not (math.isfinite(scale) and downward(program, values, False)):
        return None
    live = (first_pass > 0) & (values > 0)
    tables = program.tables.copy()
    steps = program.steps[tables[program.steps[:, RESULT], PROBED] == 1]
    program = program._replace(steps=steps)
    ranks = np.where(live, 0, -1)
    _choose_lists(program, ranks, program.triples)
    listed = steps[:, FIRST_TRIPLE] != DENSE
    steps[listed, FIRST_TRIPLE] = np.cumsum(steps[listed, TRIPLES]) - steps[listed, TRIPLES]

    used = np.zeros(len(tables), bool)
    used[steps[:, [LEFT, RIGHT, RESULT]]] = True
    whole = np.arange(len(tables)) < program.probes
    whole[steps[~listed][:, [LEFT, RIGHT, RESULT]]] = True
    lengths = tables[:, SIZE]
    stored = np.repeat(used, lengths) & (np.repeat(whole, lengths) | live[: program.scratch])
    before = np.concatenate([[0], np.cumsum(stored)])
    starts = before[tables[:, START]]
    ranks = np.where(live[: program.scratch], before[:-1] - np.repeat(starts, lengths), -1)
    triples = np.empty((steps[:, TRIPLES].sum(), 3), np.uint32)
    _choose_lists(program, ranks, triples)

    tables[:, SIZE], tables[:, START] = np.diff([*starts, before[-1]]), starts
    spare = (tables[steps[:, LEFT], SIZE] + tables[steps[:, RIGHT], SIZE]).max()
    compact = np.concatenate([first_pass[: program.scratch][stored], np.empty(spare)])
    program = program._replace(
        tables=tables, triples=triples, inputs=program.probes, scratch=int(before[-1])
    )
    # The constants were scaled on the way; the difference of two runs says by how much.
    root = tables[steps[-1, RESULT], START]
    scale += math.log(compact[root])
    scale -= upward(program, compact, False) + math.log(compact[root])
    return program, compact, scale


@kernel
def _choose_lists(program: Program, ranks: Ints, triples: NDArray[np.uint32]) -> None:
    """Count each step's live products and choose its form; or, given room, list them."""
    tables, steps = program.tables, program.steps
    filling = len(triples) > 0
    for step in range(len(steps)):
        if filling and steps[step, FIRST_TRIPLE] == DENSE:
            continue
        left, right, result = steps[step, LEFT], steps[step, RIGHT], steps[step, RESULT]
        axes = step_axes(program, left, right, result)
        kept, kept_outer, summed, summed_outer = tiles(axes)
        work = kept.shape[1] * kept_outer.shape[1] * summed.shape[1] * summed_outer.shape[1]
        entries = tables[left, SIZE] + tables[right, SIZE] + tables[result, SIZE]
        dense_cost = _SET_UP + entries / 2
        dense_cost += work * _MATRIX + entries if is_matrix_product(axes) else work * _STRIDED
        dense_cost = min(dense_cost, _SET_UP + 2 * entries)  # which bounds the lists' memory
        count = 0
        for block in range(kept_outer.shape[1]):
            z = tables[result, START] + kept_outer[Z, block]
            for part in range(summed_outer.shape[1]):
                for j in range(summed.shape[1] if count <= dense_cost else 0):
                    x = tables[left, START] + kept_outer[X, block] + summed_outer[X, part]
                    y = tables[right, START] + kept_outer[Y, block] + summed_outer[Y, part]
                    x, y = x + summed[X, j], y + summed[Y, j]
                    for i in range(kept.shape[1]):
                        a, b, c = ranks[x + kept[X, i]], ranks[y + kept[Y, i]], ranks[z + i]
                        if (a | b | c) >= 0:
                            if filling:
                                at = steps[step, FIRST_TRIPLE] + count
                                triples[at, 0], triples[at, 1], triples[at, 2] = a, b, c
                            count += 1
        if not filling and count <= dense_cost:
            steps[step, FIRST_TRIPLE], steps[step, TRIPLES] = 0, count
