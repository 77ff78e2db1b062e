"""The variables of one step, and how to walk over their joint states."""

from typing import NamedTuple

import numpy as np

from pgmkit.circuit.kernels.program import Program, Record
from pgmkit.core.arrays import Ints
from pgmkit.core.jit import allocating_kernel, inlined_kernel

# An axis is a row of: its stride in x, in y and in z, its states, its variable, and its counter.
X, Y, Z, CARD, VARIABLE, STATE = range(6)
# An axis's role, as a set of bits: in z and x alone, in z and y alone, in all three, or not in z.
OF_X, OF_Y, OF_BOTH, SUMMED = 1, 2, 4, 8
KEPT = OF_X | OF_Y | OF_BOTH

TILE = 256
_SHORTEST_TILE, _LONGEST_TILE = 16, 4096


class Place(NamedTuple):
    x: int
    y: int
    z: int


class Split(NamedTuple):
    offsets: Ints  # rows X, Y and Z, with a column for each joint state of the axes taken
    rest: Ints


@allocating_kernel
def step_axes(program: Program, x: Record, y: Record, z: Record) -> Ints:
    """The variables of three tables: z's first, and each table's from fastest to slowest."""
    axes = np.zeros((x["rank"] + y["rank"] + z["rank"], 6), np.int64)
    count = 0
    for table, column in ((z, Z), (x, X), (y, Y)):
        stride = 1
        for i in range(table["rank"] - 1, -1, -1):
            variable = program.axes[table["first_axis"] + i]
            row = 0
            while row < count and axes[row, VARIABLE] != variable:
                row += 1
            if row == count:
                axes[row, CARD], axes[row, VARIABLE] = program.layout.cards[variable], variable
                count += 1
            axes[row, column] = stride
            stride *= axes[row, CARD]
    return axes[:count]


@inlined_kernel
def role(axes: Ints, row: int) -> int:
    if axes[row, Z] == 0:
        return SUMMED
    if axes[row, Y] == 0:
        return OF_X
    return OF_Y if axes[row, X] == 0 else OF_BOTH


@inlined_kernel
def joint_states(axes: Ints, roles: int) -> int:
    count = 1
    for row in range(len(axes)):
        if role(axes, row) & roles:
            count *= axes[row, CARD]
    return count


@inlined_kernel
def advance(axes: Ints, place: Place) -> Place:
    """Turn the axes' counters to the next joint state, like an odometer, and move a place too."""
    x, y, z = place
    for row in range(len(axes)):
        axes[row, STATE] += 1
        move = 1
        if axes[row, STATE] == axes[row, CARD]:
            axes[row, STATE], move = 0, 1 - axes[row, CARD]
        x, y, z = x + move * axes[row, X], y + move * axes[row, Y], z + move * axes[row, Z]
        if move == 1:
            break
    return Place(x, y, z)


@allocating_kernel
def split_tile(axes: Ints, roles: int) -> Split:
    """Take the fastest axes of these roles as an inner loop, short enough to list its offsets."""
    inner, rest = np.empty_like(axes), np.empty_like(axes)
    taken, size = 0, 1
    for row in range(len(axes)):
        fits = size < _SHORTEST_TILE or (size < TILE and size * axes[row, CARD] <= _LONGEST_TILE)
        target, at = rest, row - taken
        if fits and role(axes, row) & roles:
            target, at = inner, taken
            taken, size = taken + 1, size * axes[row, CARD]
        for column in range(6):
            target[at, column] = axes[row, column]
    offsets = np.zeros((3, size), np.int64)
    for column in range(3):
        filled = 1
        for row in range(taken):
            for i in range(filled, filled * inner[row, CARD]):
                offsets[column, i] = offsets[column, i - filled] + inner[row, column]
            filled *= inner[row, CARD]
    return Split(offsets, rest[: len(axes) - taken])
