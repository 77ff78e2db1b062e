"""Exact draws of all that the rows leave unobserved, kept only as counts.

A job that stands for n rows sends n tokens down its tree. At each step the tokens on an entry are
split at random among the products that made it, in proportion to their sizes. Those that reach a
leaf are that factor's counts. The cost does not depend on n.
"""

from typing import Any, NamedTuple

import numpy as np

from pgmkit.circuit.kernels.arithmetic import (
    Workspace,
    clear,
    multiply_add,
    plus,
    ratio,
    times,
    zero,
)
from pgmkit.circuit.kernels.axes import KEPT, SUMMED, Place, advance, joint_states, step_axes
from pgmkit.circuit.kernels.leaves import find_corners, offset_of
from pgmkit.circuit.kernels.passes import add_listed, has_spilled, upward
from pgmkit.circuit.kernels.program import (
    DENSE,
    LISTED,
    PROBE,
    Jobs,
    Numbers,
    Program,
    Record,
    RowCodes,
)
from pgmkit.core.arrays import Bools, Floats, Ints
from pgmkit.core.jit import Entry, allocating_kernel, inlined_kernel, unsigned


class Tokens(NamedTuple):
    """Both are laid out as the work space is."""

    counts: Ints
    spent: Floats  # the sum of those of an entry's products that have had their turn


@Entry
def impute_jobs(
    work: Workspace,
    program: Program,
    numbers: Numbers,
    codes: RowCodes,
    jobs: Jobs,
    rng: Any,
    spilled: Bools,
    counts: Floats,
) -> None:
    """Add to ``counts``, by entry. The weights must be whole, and every factor differentiated."""
    tokens = Tokens(np.zeros(len(work.values), np.int64), np.empty(len(work.values)))
    tables = program.tables
    for job in range(len(jobs.rows)):
        tree, row = program.trees[jobs.trees[job]], jobs.rows[job]
        work.rows[0] = row
        upward(work, program, numbers, codes, jobs.trees[job])
        spilled[job] = has_spilled(work, 0)
        if work.stop[0]:
            return
        if spilled[job]:
            continue
        tokens.counts[tables[tree["end"] - 1]["start"]] = int(jobs.weights[job])
        for at in range(tree["end"] - 1, tree["first"] - 1, -1):
            table = tables[unsigned(at)]
            start, size = table["start"], table["size"]
            if table["kind"] >= DENSE:
                # Made again, unscaled and in the order of the turns, so that no token is left over.
                clear(work, start, size)
                for i in range(start, start + size):
                    tokens.spent[unsigned(i)] = zero(work)
                if table["kind"] == LISTED:
                    add_listed(work, program, table)
                    products, first = program.products, table["first_listed"]
                    for i in range(first, first + table["terms"]):
                        x, y, z = products[i, 0], products[i, 1], products[i, 2]
                        _pass_tokens(work, tokens, rng, x, y, z)
                else:
                    _split_dense(work, program, tokens, rng, table)
            elif table["kind"] < PROBE:
                find_corners(work, program, codes, table)
                corner, listed = work.places[0], table["first_listed"]
                for i in range(size):
                    counts[corner + offset_of(program, listed, i)] += tokens.counts[start + i]
            for i in range(start, start + size):
                tokens.counts[unsigned(i)] = 0


@allocating_kernel
def _split_dense(work: Workspace, program: Program, tokens: Tokens, rng: Any, z: Record) -> None:
    x, y = program.tables[z["left"]], program.tables[z["right"]]
    axes, place = step_axes(program, x, y, z), Place(x["start"], y["start"], z["start"])
    # Each round ends where it began.
    for _ in range(joint_states(axes, KEPT | SUMMED)):
        multiply_add(work, place.z, place.x, place.y)
        place = advance(axes, place)
    for _ in range(joint_states(axes, KEPT | SUMMED)):
        _pass_tokens(work, tokens, rng, place.x, place.y, place.z)
        place = advance(axes, place)


@inlined_kernel
def _pass_tokens(work: Workspace, tokens: Tokens, rng: Any, x: int, y: int, z: int) -> None:
    """Give one product its binomial share of the tokens that its entry still has."""
    waiting = tokens.counts[unsigned(z)]
    if waiting == 0:
        return
    product = times(work, work.values[unsigned(x)], work.values[unsigned(y)])
    if product == zero(work):
        return
    total, spent = work.values[unsigned(z)], tokens.spent[unsigned(z)]
    share, unspent = ratio(work, product, total), 1 - ratio(work, spent, total)
    tokens.spent[unsigned(z)] = plus(work, spent, product)
    if tokens.spent[unsigned(z)] >= total or share >= unspent:
        taken = waiting
    elif waiting == 1:
        taken = int(rng.random() * unspent < share)
    else:
        taken = rng.binomial(waiting, share / unspent)
    tokens.counts[unsigned(z)] -= taken
    tokens.counts[unsigned(x)] += taken
    tokens.counts[unsigned(y)] += taken
