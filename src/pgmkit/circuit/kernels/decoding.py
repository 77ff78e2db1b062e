"""Assignments read off the tables of an upward pass, from the root down."""

import math

import numpy as np
from numba import int64
from numpy.typing import NDArray

from pgmkit.circuit.kernels.products import CARD, GROUP, VARIABLE, X, Y, Z, offsets, step_axes
from pgmkit.circuit.kernels.program import LEFT, RESULT, RIGHT, START, Program
from pgmkit.core.arrays import Floats
from pgmkit.core.jit import kernel

Codes = NDArray[np.int32]


@kernel
def decode_step(
    program: Program, values: Floats, step: int, codes: Codes, chances: Floats, logs: bool
) -> None:
    """Fill in the variables that a step eliminated, given those that it kept.

    ``codes`` has a column a draw. Each draw takes its uniform number from ``chances``; without
    any, it takes the likeliest states.
    """
    left, right = program.steps[step, LEFT], program.steps[step, RIGHT]
    axes = step_axes(program, left, right, program.steps[step, RESULT])
    draws = codes.shape[1]
    at = np.zeros((4, draws), np.int64)
    for row in range(len(axes)):
        axes[row, GROUP] = axes[row, Z] == 0
        for role in range(X, Z + 1 if axes[row, Z] else X):
            for draw in range(draws):
                at[role, draw] += axes[row, role] * codes[axes[row, VARIABLE], draw]
    summed = offsets(axes, int64(1))
    weights = np.empty(summed.shape[1])
    best, context = 0, -1
    # Draws that agree so far share one list of weights, which pays when the list is long.
    for draw in np.argsort(at[Z], kind="mergesort") if len(weights) > 16 else np.arange(draws):
        if at[Z, draw] != context:
            context, best = at[Z, draw], 0
            for j in range(len(weights)):
                x = values[program.tables[left, START] + at[X, draw] + summed[X, j]]
                y = values[program.tables[right, START] + at[Y, draw] + summed[Y, j]]
                weights[j] = x + y if logs else x * y
                best = j if weights[j] > weights[best] else best
            peak, total = weights[best], 0.0
            for j in range(len(weights)):
                total += math.exp(weights[j] - peak) if logs else weights[j] / peak
                weights[j] = total
        choice = best
        if len(chances):
            choice = int(np.searchsorted(weights, chances[draw] * weights[-1], side="right"))
        for row in range(len(axes)):
            if axes[row, GROUP]:
                codes[axes[row, VARIABLE], draw] = choice % axes[row, CARD]
                choice //= axes[row, CARD]
