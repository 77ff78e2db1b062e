"""Assignments read off the tables of an upward pass, from the root down.

At each step the variables that it kept are known already, and those that it eliminated are chosen.
A *choice* numbers the joint states of the latter.
"""

import math
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.kernels.arithmetic import Workspace, ratio, times, zero
from pgmkit.circuit.kernels.axes import (
    CARD,
    SUMMED,
    VARIABLE,
    Place,
    X,
    Y,
    Z,
    advance,
    joint_states,
    step_axes,
)
from pgmkit.circuit.kernels.program import MAXIMISED, NOWHERE, Program, Record, RowCodes
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import Entry, inlined_kernel, unsigned


class Path(NamedTuple):
    """One assignment, with arrays by table that say how to reach the next best ones."""

    codes: RowCodes  # one row
    choices: Ints  # NOWHERE asks for the best
    runners_up: Ints  # the choice that ranks just after, with ties going by number
    regrets: Floats  # what taking it would cost in the log of the mass


@Entry
def follow_best(work: Workspace, program: Program, path: Path) -> None:
    """On logarithms: complete the choices made so far in the best way."""
    for at in range(len(program.tables) - 1, -1, -1):
        step = program.tables[at]
        if step["kind"] != MAXIMISED:
            continue
        axes = step_axes(program, program.tables[step["left"]], program.tables[step["right"]], step)
        start, summed = _context(program, step, axes, path.codes, 0), axes[step["rank"] :]
        place, choice, chosen = start, 0, -math.inf
        for option in range(joint_states(summed, SUMMED)):
            term = _term(work, place)
            if option == path.choices[at] or (path.choices[at] == NOWHERE and term > chosen):
                choice, chosen = option, term
            place = advance(summed, place)
        runner_up, second = NOWHERE, -math.inf
        for option in range(joint_states(summed, SUMMED)):
            term = _term(work, place)
            if term > second and (term < chosen or (term == chosen and option > choice)):
                runner_up, second = option, term
            place = advance(summed, place)
        path.choices[at], path.runners_up[at], path.regrets[at] = choice, runner_up, chosen - second
        _write_choice(summed, choice, path.codes, 0)


@Entry
def draw_step(work: Workspace, program: Program, at: int, codes: RowCodes, chances: Floats) -> None:
    """Draw what one step eliminated, in each row of ``codes``, from its uniform number."""
    step = program.tables[at]
    axes = step_axes(program, program.tables[step["left"]], program.tables[step["right"]], step)
    summed = axes[step["rank"] :]
    bounds = np.empty(joint_states(summed, SUMMED))
    # Draws that agree so far are chained together, so that they share one list of bounds.
    first_with, following = np.full(step["size"], NOWHERE, np.int32), np.empty(len(codes), np.int32)
    for draw in range(len(codes)):
        context = _context(program, step, axes, codes, draw).z
        following[draw], first_with[context] = first_with[context], draw
    for context in range(step["size"]):
        draw = int(first_with[context])
        if draw == NOWHERE or work.stop[0]:
            continue
        place, peak, total = _context(program, step, axes, codes, draw), zero(work), 0.0
        for option in range(len(bounds)):
            bounds[option] = _term(work, place)
            peak, place = max(peak, bounds[option]), advance(summed, place)
        for option in range(len(bounds)):
            total += ratio(work, bounds[option], peak)
            bounds[option] = total
        while draw != NOWHERE:
            low, high = 0, len(bounds) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (
                    (middle + 1, high) if bounds[middle] <= chances[draw] * total else (low, middle)
                )
            _write_choice(summed, low, codes, draw)
            draw = int(following[draw])


@inlined_kernel
def _context(program: Program, step: Record, axes: Ints, codes: RowCodes, row: int) -> Place:
    """Where the first term for the kept variables' states is, and its position within the step."""
    x, y, z = program.tables[step["left"]]["start"], program.tables[step["right"]]["start"], 0
    for axis in range(step["rank"]):
        code = codes[row, axes[axis, VARIABLE]]
        x, y, z = x + code * axes[axis, X], y + code * axes[axis, Y], z + code * axes[axis, Z]
    return Place(x, y, z)


@inlined_kernel
def _term(work: Workspace, place: Place) -> float:
    return times(work, work.values[unsigned(place.x)], work.values[unsigned(place.y)])


@inlined_kernel
def _write_choice(summed: Ints, choice: int, codes: RowCodes, row: int) -> None:
    for axis in range(len(summed)):
        codes[row, summed[axis, VARIABLE]] = choice % summed[axis, CARD]
        choice //= summed[axis, CARD]
