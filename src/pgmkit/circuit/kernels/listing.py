"""Lists that spare a reused program its index arithmetic."""

import numpy as np
from numpy.typing import NDArray

from pgmkit.circuit.kernels.axes import (
    CARD,
    KEPT,
    SUMMED,
    Place,
    X,
    Y,
    Z,
    advance,
    joint_states,
    step_axes,
)
from pgmkit.circuit.kernels.products import is_matrix_product
from pgmkit.circuit.kernels.program import DENSE, LISTED, SLICE, Program
from pgmkit.core.arrays import Bools, Ints
from pgmkit.core.jit import Entry, kernel, unsigned

# The cost of a dense step, in listed products: to set it up, and for each of its own products.
SET_UP, _STRIDED, _MATRIX = 600, 0.8, 0.05


@Entry
def list_slices(program: Program) -> None:
    """Fill in ``gathered`` for each slice, from the room that its ``first_listed`` points to."""
    layout, gathered = program.layout, program.gathered
    for at in range(len(program.tables)):
        leaf = program.tables[at]
        if leaf["kind"] != SLICE:
            continue
        factor, first = layout.factors[leaf["factor"]], leaf["first_listed"]
        gathered[first], filled, stride, kept = 0, 1, 1, leaf["rank"] - 1
        for axis in range(factor["rank"] - 1, -1, -1):
            variable = layout.axes[factor["first_axis"] + axis]
            card = layout.cards[variable]
            if kept >= 0 and program.axes[leaf["first_axis"] + kept] == variable:
                for i in range(first + filled, first + filled * card):
                    gathered[i] = gathered[i - filled] + stride
                filled, kept = filled * card, kept - 1
            stride *= card


@Entry
def list_products(program: Program, live: Bools) -> int:
    """List each step whose products among ``live`` entries are few enough, and count them all.

    ``program.products`` must have room for ``SET_UP`` and twice the entries of each step.
    """
    tables, used = program.tables, 0
    for at in range(len(tables)):
        z = tables[at]
        if z["kind"] != DENSE:
            continue
        x, y = tables[z["left"]], tables[z["right"]]
        axes, entries = step_axes(program, x, y, z), x["size"] + y["size"] + z["size"]
        cost = z["terms"] * _MATRIX + entries if is_matrix_product(axes) else z["terms"] * _STRIDED
        most = min(z["terms"], SET_UP + int(min(entries / 2 + cost, 2 * entries)))
        place = Place(x["start"], y["start"], z["start"])
        count = _list_step(axes, place, live, program.products[used : used + most])
        if count <= most:
            z["kind"], z["first_listed"], z["terms"] = LISTED, used, count
            used += count
    return used


@kernel
def _list_step(axes: Ints, place: Place, live: Bools, products: NDArray[np.uint32]) -> int:
    """How many products are live, or one more than there is room for."""
    card, dx, dy, dz, count = 1, 0, 0, 0, 0
    if len(axes):
        card, dx, dy, dz = axes[0, CARD], axes[0, X], axes[0, Y], axes[0, Z]
    outer = axes[1:]
    for _ in range(joint_states(outer, KEPT | SUMMED)):
        for i in range(card):
            x, y, z = place.x + i * dx, place.y + i * dy, place.z + i * dz
            if live[unsigned(x)] & live[unsigned(y)] & live[unsigned(z)]:
                if count == len(products):
                    return count + 1
                products[count, 0], products[count, 1], products[count, 2] = x, y, z
                count += 1
        place = advance(outer, place)
    return count
