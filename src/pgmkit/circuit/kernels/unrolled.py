"""Many small jobs as one list of products, for imputing the same rows again and again.

A part of a row has tables of a few entries, so walking its tree costs far more than its arithmetic.
Here the walk is done once. A *place* is one of the factors' entries, the number one after them, or
after that an entry of some job's step. Tokens go down as in ``imputing``.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmkit.circuit.kernels.arithmetic import Workspace
from pgmkit.circuit.kernels.leaves import find_corners, offset_of
from pgmkit.circuit.kernels.program import (
    LISTED,
    NOWHERE,
    ONE,
    PROBE,
    Jobs,
    Program,
    Record,
    RowCodes,
)
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import inlined_kernel, int64, kernel, quick_entry, unsigned

# Up to this many tokens are quicker drawn one by one than split by binomial draws.
_FEW_TOKENS = 8


class Unrolled(NamedTuple):
    products: NDArray[np.uint32]  # places: left, right and result, in the order of the results
    firsts: NDArray[np.uint32]  # the products of place z are products[firsts[z] : firsts[z + 1]]
    roots: Ints  # by job: the place of its mass


@quick_entry
def unroll_jobs(
    work: Workspace,
    program: Program,
    codes: RowCodes,
    jobs: Jobs,
    products: NDArray[np.uint32],
    roots: Ints,
) -> tuple[int, int]:
    """Fill in the products and the roots, and count products and places. All steps are listed."""
    places = np.empty(len(work.values), np.int64)  # of each entry of the work space
    count, free = 0, program.layout.size + 1
    for job in range(len(jobs.rows)):
        tree, work.rows[0] = program.trees[jobs.trees[job]], jobs.rows[job]
        for at in range(tree["first"], tree["end"]):
            table = program.tables[at]
            if table["kind"] != LISTED:
                _place_leaf(work, program, codes, table, places)
                continue
            for i in range(table["size"]):
                places[table["start"] + i] = free + i
            free += table["size"]
            for x, y, z in program.products[table["first_listed"] :][: table["terms"]]:
                if places[x] != NOWHERE and places[y] != NOWHERE:
                    products[count, 0], products[count, 1] = places[x], places[y]
                    products[count, 2], count = places[z], count + 1
        roots[job] = places[program.tables[tree["end"] - 1]["start"]]
    return count, free


@kernel
def _place_leaf(
    work: Workspace, program: Program, codes: RowCodes, leaf: Record, places: Ints
) -> None:
    """A state that the row's evidence rules out is placed NOWHERE."""
    one, start = program.layout.size, leaf["start"]
    if leaf["kind"] == ONE:
        for i in range(leaf["size"]):
            places[start + i] = one
    elif leaf["kind"] == PROBE:
        code = codes[work.rows[0], program.axes[leaf["first_axis"]]]
        for state in range(leaf["size"]):
            places[start + state] = one if code < 0 or code == state else NOWHERE
    else:
        find_corners(work, program, codes, leaf)
        for i in range(leaf["size"]):
            places[start + i] = work.places[0] + offset_of(program, leaf["first_listed"], i)


@quick_entry
def evaluate_places(unrolled: Unrolled, entries: Floats) -> Floats:
    """The upward pass of all the jobs. Nothing is rescaled."""
    values, products = np.zeros(len(unrolled.firsts) - 1), unrolled.products
    for entry in range(len(entries)):
        values[entry] = entries[entry]
    values[len(entries)] = 1
    for i in range(len(products)):
        values[products[i, 2]] += values[products[i, 0]] * values[products[i, 1]]
    return values


@quick_entry
def send_tokens(
    unrolled: Unrolled, values: Floats, weights: Floats, rng: Any, counts: Floats
) -> None:
    """Start each job's weight at its root, and add to ``counts`` what reaches the entries."""
    tokens = np.zeros(len(values), np.int64)
    for job in range(len(weights)):
        tokens[unrolled.roots[job]] += int(weights[job])
    for z in range(len(values) - 1, len(counts), -1):
        if tokens[unsigned(z)]:
            _pass_down(unrolled, values, tokens, rng, z)
    for entry in range(len(counts)):
        counts[entry] += tokens[entry]


@inlined_kernel
def _pass_down(unrolled: Unrolled, values: Floats, tokens: Ints, rng: Any, z: int) -> None:
    """Split the tokens of one place among its products."""
    first, last = int64(unrolled.firsts[unsigned(z)]), int64(unrolled.firsts[unsigned(z + 1)]) - 1
    waiting, total = tokens[unsigned(z)], values[unsigned(z)]
    if first == last:
        _give(unrolled, tokens, first, waiting)
    elif waiting <= _FEW_TOKENS:
        for _ in range(waiting):
            drawn, so_far, chosen = rng.random() * total, 0.0, first
            for i in range(first, last):
                so_far += _product(unrolled, values, i)
                chosen += so_far <= drawn
            _give(unrolled, tokens, chosen, 1)
    else:
        so_far = 0.0
        for i in range(first, last + 1):
            product, taken = _product(unrolled, values, i), waiting
            # The total was added up in this order, so the last product reaches it exactly.
            if so_far + product < total:
                taken = rng.binomial(waiting, product / (total - so_far))
            _give(unrolled, tokens, i, taken)
            waiting, so_far = waiting - taken, so_far + product


@inlined_kernel
def _product(unrolled: Unrolled, values: Floats, i: int) -> float:
    return values[unrolled.products[unsigned(i), 0]] * values[unrolled.products[unsigned(i), 1]]


@inlined_kernel
def _give(unrolled: Unrolled, tokens: Ints, i: int, count: int) -> None:
    tokens[unrolled.products[unsigned(i), 0]] += count
    tokens[unrolled.products[unsigned(i), 1]] += count
