"""The one dense operation: z = x times y, summed over the variables that z lacks.

Both passes use it, with the three tables of a step in different roles. Entries are found through
short lists of offsets, an inner and an outer one, so no index is as large as a table.
"""

import math

import numpy as np
from numba import int64, uint64

from pgmkit.circuit.kernels.program import FIRST_AXIS, RANK, Program
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import kernel

# A step's axes are rows of: the state count, the stride in x, y and z, the variable, a group.
CARD, X, Y, Z, VARIABLE, GROUP = range(6)
KEPT_INNER, KEPT_OUTER, SUMMED_INNER, SUMMED_OUTER = range(4)
_ROWS, _COLUMNS, _DEPTH, _BATCH = range(4)
_TILE = 256


@kernel
def step_axes(program: Program, x: int, y: int, z: int) -> Ints:
    """The variables of three tables: z's first, and each table's from fastest to slowest."""
    tables = program.tables
    axes = np.empty((tables[x, RANK] + tables[y, RANK] + tables[z, RANK], 6), np.int64)
    count = 0
    for table, role in ((z, Z), (x, X), (y, Y)):
        stride = 1
        for i in range(tables[table, RANK] - 1, -1, -1):
            variable = program.axes[tables[table, FIRST_AXIS] + i]
            row = 0
            while row < count and axes[row, VARIABLE] != variable:
                row += 1
            if row == count:
                axes[row, CARD], axes[row, VARIABLE] = program.cards[variable], variable
                axes[row, X] = axes[row, Y] = axes[row, Z] = 0
                count += 1
            axes[row, role] = stride
            stride *= axes[row, CARD]
    return axes[:count]


@kernel
def offsets(axes: Ints, group: int) -> Ints:
    """For each joint state of a group's axes, its offset in x, y and z (rows X, Y and Z)."""
    size = 1
    for row in range(len(axes)):
        size *= axes[row, CARD] if axes[row, GROUP] == group else 1
    found = np.empty((4, size), np.int64)
    for role in range(X, Z + 1):
        found[role, 0], filled = 0, 1
        for row in range(len(axes)):
            if axes[row, GROUP] == group:
                for i in range(filled, filled * axes[row, CARD]):
                    found[role, i] = found[role, i - filled] + axes[row, role]
                filled *= axes[row, CARD]
    return found


@kernel
def tiles(axes: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Offsets of z's axes and of the summed ones, each split into an inner and an outer part."""
    kept = summed = 1
    for row in range(len(axes)):
        if axes[row, Z]:
            axes[row, GROUP] = KEPT_INNER if kept < _TILE else KEPT_OUTER
            kept *= axes[row, CARD]
        else:
            axes[row, GROUP] = SUMMED_INNER if summed < _TILE else SUMMED_OUTER
            summed *= axes[row, CARD]
    zero = int64(0)  # numba would compile offsets() anew for each literal
    return (
        offsets(axes, zero + KEPT_INNER),
        offsets(axes, zero + KEPT_OUTER),
        offsets(axes, zero + SUMMED_INNER),
        offsets(axes, zero + SUMMED_OUTER),
    )


@kernel
def is_matrix_product(axes: Ints) -> bool:
    """Whether each entry is used often enough to repay copying it into a matrix."""
    rows = columns = depth = 1
    for row in range(len(axes)):
        card = axes[row, CARD]
        axes[row, GROUP] = _BATCH
        if not axes[row, Z]:
            if depth < _TILE:
                axes[row, GROUP], depth = _DEPTH, depth * card
        elif not axes[row, Y]:
            if rows < _TILE:
                axes[row, GROUP], rows = _ROWS, rows * card
        elif not axes[row, X] and columns < _TILE:
            axes[row, GROUP], columns = _COLUMNS, columns * card
    copied = rows * depth + depth * columns + rows * columns
    return rows * columns * depth > copied + 200


@kernel
def sum_product(axes: Ints, x: Floats, y: Floats, z: Floats) -> None:
    """Add the product into z."""
    if is_matrix_product(axes):
        _matrix_product(axes, x, y, z)
        return
    kept, kept_outer, summed, summed_outer = tiles(axes)
    for block in range(kept_outer.shape[1]):
        z0 = kept_outer[Z, block]
        for part in range(summed_outer.shape[1]):
            x0 = kept_outer[X, block] + summed_outer[X, part]
            y0 = kept_outer[Y, block] + summed_outer[Y, part]
            # The longer list is the inner loop.
            if kept.shape[1] >= summed.shape[1]:
                for j in range(summed.shape[1]):
                    x1, y1 = x0 + summed[X, j], y0 + summed[Y, j]
                    for i in range(kept.shape[1]):
                        z[uint64(z0 + i)] += x[uint64(x1 + kept[X, i])] * y[uint64(y1 + kept[Y, i])]
            else:
                for i in range(kept.shape[1]):
                    x1, y1, total = x0 + kept[X, i], y0 + kept[Y, i], 0.0
                    for j in range(summed.shape[1]):
                        total += x[uint64(x1 + summed[X, j])] * y[uint64(y1 + summed[Y, j])]
                    z[z0 + i] += total


@kernel
def _matrix_product(axes: Ints, x: Floats, y: Floats, z: Floats) -> None:
    zero = int64(0)
    rows, columns = offsets(axes, zero + _ROWS), offsets(axes, zero + _COLUMNS)
    depth, batch = offsets(axes, zero + _DEPTH), offsets(axes, zero + _BATCH)
    left = np.empty((rows.shape[1], depth.shape[1]))
    right = np.empty((depth.shape[1], columns.shape[1]))
    product = np.empty((rows.shape[1], columns.shape[1]))
    for block in range(batch.shape[1]):
        for i in range(rows.shape[1]):
            start = batch[X, block] + rows[X, i]
            for k in range(depth.shape[1]):
                left[i, k] = x[uint64(start + depth[X, k])]
        for k in range(depth.shape[1]):
            start = batch[Y, block] + depth[Y, k]
            for j in range(columns.shape[1]):
                right[k, j] = y[uint64(start + columns[Y, j])]
        np.dot(left, right, product)
        for i in range(rows.shape[1]):
            start = batch[Z, block] + rows[Z, i]
            for j in range(columns.shape[1]):
                z[uint64(start + columns[Z, j])] += product[i, j]


@kernel
def log_product(axes: Ints, x: Floats, y: Floats, z: Floats, maximise: bool) -> None:
    """The same on logarithms, overwriting z; or the largest term in place of the sum."""
    kept, kept_outer, summed, summed_outer = tiles(axes)
    for block in range(kept_outer.shape[1]):
        for i in range(kept.shape[1]):
            x0, y0 = kept_outer[X, block] + kept[X, i], kept_outer[Y, block] + kept[Y, i]
            peak, total = -math.inf, 1.0  # the sum so far is total * exp(peak)
            for part in range(summed_outer.shape[1]):
                x1, y1 = x0 + summed_outer[X, part], y0 + summed_outer[Y, part]
                for j in range(summed.shape[1]):
                    term = x[uint64(x1 + summed[X, j])] + y[uint64(y1 + summed[Y, j])]
                    # A term this far from the peak is lost in rounding; NaN is two zeros.
                    if not maximise and abs(term - peak) < 80:
                        ratio = math.exp(-abs(term - peak))
                        total = total * ratio + 1 if term > peak else total + ratio
                    elif term > peak:
                        total = 1.0
                    peak = max(peak, term)
            z[kept_outer[Z, block] + i] = peak if total == 1.0 else peak + math.log(total)
