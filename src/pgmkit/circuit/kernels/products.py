"""The dense operation: add x times y into z, summing over the variables that z lacks.

Both passes use it, with the three tables of a step in different roles. It works a tile at a time,
so no index is as large as a table, and a request to stop is seen soon.
"""

import math
from typing import Any

import numpy as np

from pgmkit.circuit.kernels.arithmetic import Logs, Row, Workspace, multiply_add, plus
from pgmkit.circuit.kernels.axes import (
    KEPT,
    OF_X,
    OF_Y,
    SUMMED,
    TILE,
    Place,
    X,
    Y,
    Z,
    advance,
    joint_states,
    split_tile,
    step_axes,
)
from pgmkit.circuit.kernels.program import MAXIMISED, Program, Record
from pgmkit.core.arrays import Bools, Floats, Ints
from pgmkit.core.jit import allocating_kernel, generic_allocating_kernel, inlined_kernel, unsigned

# As variables, since numba would compile a callee anew for each constant that it is given.
_KEPT, _SUMMED, _OF_X, _OF_Y, _ANY = np.array([KEPT, SUMMED, OF_X, OF_Y, KEPT | SUMMED])


@generic_allocating_kernel
def add_product(
    work: Workspace, program: Program, x: Record, y: Record, z: Record, target: int
) -> None:
    """The sum goes to ``target``, in the shape of z."""
    axes, place = _larger_first(program, x, y, z, target)
    kept, rest = split_tile(axes, _KEPT)
    summed, outer = split_tile(rest, _SUMMED)
    for _ in range(joint_states(outer, _ANY)):
        _add_term_by_term(work, kept, summed, place)
        if work.stop[0]:
            return
        place = advance(outer, place)


@add_product.register(Row)
def _add_by_the_fastest_way(
    work: Any, program: Program, x: Record, y: Record, z: Record, target: int
) -> None:
    axes, place = _larger_first(program, x, y, z, target)
    if is_matrix_product(axes):
        _add_matrix_products(work.values, work.stop, axes, place)
        return
    kept, rest = split_tile(axes, _KEPT)
    summed, outer = split_tile(rest, _SUMMED)
    for _ in range(joint_states(outer, _ANY)):
        # The longer list is the inner loop.
        if kept.shape[1] >= summed.shape[1]:
            _add_term_by_term(work, kept, summed, place)
        else:
            _add_sum_by_sum(work.values, kept, summed, place)
        if work.stop[0]:
            return
        place = advance(outer, place)


@add_product.register(Logs)
def _add_or_maximise(
    work: Any, program: Program, x: Record, y: Record, z: Record, target: int
) -> None:
    axes, place = _larger_first(program, x, y, z, target)
    kept, rest = split_tile(axes, _KEPT)
    summed, outer = split_tile(rest, _SUMMED)
    for _ in range(joint_states(outer, _ANY)):
        if z["kind"] == MAXIMISED:
            _keep_largest_terms(work.values, kept, summed, place)
        else:
            _add_with_one_log_a_sum(work, kept, summed, place)
        if work.stop[0]:
            return
        place = advance(outer, place)


@allocating_kernel
def _larger_first(
    program: Program, x: Record, y: Record, z: Record, target: int
) -> tuple[Ints, Place]:
    """Summed axes follow the first operand's layout, which should be the larger table's."""
    if x["size"] < y["size"]:
        x, y = y, x
    return step_axes(program, x, y, z), Place(x["start"], y["start"], target)


@inlined_kernel
def is_matrix_product(axes: Ints) -> bool:
    """Whether each entry is used often enough to repay copying it into a matrix."""
    rows, columns = min(joint_states(axes, _OF_X), TILE), min(joint_states(axes, _OF_Y), TILE)
    depth = min(joint_states(axes, _SUMMED), TILE)
    return rows * columns * depth > rows * depth + depth * columns + rows * columns + 200


@inlined_kernel
def _add_term_by_term(work: Workspace, kept: Ints, summed: Ints, place: Place) -> None:
    for j in range(summed.shape[1]):
        x, y = place.x + summed[X, j], place.y + summed[Y, j]
        for i in range(kept.shape[1]):
            multiply_add(work, place.z + kept[Z, i], x + kept[X, i], y + kept[Y, i])


@inlined_kernel
def _add_sum_by_sum(values: Floats, kept: Ints, summed: Ints, place: Place) -> None:
    for i in range(kept.shape[1]):
        x, y, total = place.x + kept[X, i], place.y + kept[Y, i], 0.0
        for j in range(summed.shape[1]):
            total += values[unsigned(x + summed[X, j])] * values[unsigned(y + summed[Y, j])]
        values[unsigned(place.z + kept[Z, i])] += total


@inlined_kernel
def _keep_largest_terms(logs: Floats, kept: Ints, summed: Ints, place: Place) -> None:
    for i in range(kept.shape[1]):
        x, y, z = place.x + kept[X, i], place.y + kept[Y, i], unsigned(place.z + kept[Z, i])
        peak = logs[z]
        for j in range(summed.shape[1]):
            peak = max(peak, logs[unsigned(x + summed[X, j])] + logs[unsigned(y + summed[Y, j])])
        logs[z] = peak


@inlined_kernel
def _add_with_one_log_a_sum(work: Any, kept: Ints, summed: Ints, place: Place) -> None:
    values = work.values
    for i in range(kept.shape[1]):
        x, y, z = place.x + kept[X, i], place.y + kept[Y, i], unsigned(place.z + kept[Z, i])
        peak, total = -math.inf, 1.0  # the sum so far is total * exp(peak)
        for j in range(summed.shape[1]):
            term = values[unsigned(x + summed[X, j])] + values[unsigned(y + summed[Y, j])]
            if term > peak:
                total = total * math.exp(peak - term) + 1 if peak > term - 80 else 1.0
                peak = term
            elif term > peak - 80:
                total += math.exp(term - peak)
        values[z] = plus(work, values[z], peak + math.log(total) if total > 1 else peak)


@allocating_kernel
def _add_matrix_products(values: Floats, stop: Bools, axes: Ints, place: Place) -> None:
    depth, rest = split_tile(axes, _SUMMED)
    rows, rest = split_tile(rest, _OF_X)
    columns, outer = split_tile(rest, _OF_Y)
    # A variable with many states makes a long list, which is taken a block at a time.
    block = 2 * TILE
    m, n, k = min(rows.shape[1], block), min(columns.shape[1], block), min(depth.shape[1], block)
    lefts, rights, products = np.empty(m * k), np.empty(k * n), np.empty(m * n)
    for i0 in range(0, rows.shape[1], block):
        for j0 in range(0, columns.shape[1], block):
            for k0 in range(0, depth.shape[1], block):
                x_rows, z_rows = rows[X][i0 : i0 + block], rows[Z][i0 : i0 + block]
                y_columns, z_columns = columns[Y][j0 : j0 + block], columns[Z][j0 : j0 + block]
                x_depth, y_depth = depth[X][k0 : k0 + block], depth[Y][k0 : k0 + block]
                m, n, k = len(x_rows), len(y_columns), len(x_depth)
                left, right = lefts[: m * k].reshape((m, k)), rights[: k * n].reshape((k, n))
                product = products[: m * n].reshape((m, n))
                for _ in range(joint_states(outer, _ANY)):
                    for i in range(m):
                        start = place.x + x_rows[i]
                        for d in range(k):
                            left[i, d] = values[unsigned(start + x_depth[d])]
                    for d in range(k):
                        start = place.y + y_depth[d]
                        for j in range(n):
                            right[d, j] = values[unsigned(start + y_columns[j])]
                    np.dot(left, right, product)
                    for i in range(m):
                        start = place.z + z_rows[i]
                        for j in range(n):
                            values[unsigned(start + z_columns[j])] += product[i, j]
                    if stop[0]:
                        return
                    place = advance(outer, place)
