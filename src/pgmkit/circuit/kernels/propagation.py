"""The upward and downward passes over a program, on scaled numbers or on logarithms.

The downward pass is the Shafer-Shenoy one: the message to an operand is the message from above
times the other operand. It needs no division, and overwrites the upward message that it answers.

Scaled tables keep every entry that is not zero between 2**-500 and 2**480, so no product or sum
can underflow or overflow. A table that spans more than that ends the run with NaN, and the caller
repeats it on logarithms.
"""

import math

import numpy as np
from numba import int64, uint64

from pgmkit.circuit.kernels.products import log_product, step_axes, sum_product
from pgmkit.circuit.kernels.program import (
    DENSE,
    FIRST_AXIS,
    FIRST_TRIPLE,
    LEFT,
    MAXIMISE,
    PROBED,
    RANK,
    RESULT,
    RIGHT,
    SIZE,
    START,
    TRIPLES,
    Program,
)
from pgmkit.core.arrays import Floats
from pgmkit.core.jit import kernel

_LOWEST, _HIGHEST = -500, 480
_LN2 = math.log(2)


@kernel
def propagate(
    program: Program, values: Floats, inputs: Floats, outputs: Floats, masses: Floats, logs: bool
) -> None:
    """For each row of ``inputs``, fill in the log of the total mass and the normalised answer.

    The answer is the probes' beliefs, each normalised along its last axis, or else the root table.
    """
    tables = program.tables
    root = program.steps[-1, RESULT]
    for row in range(len(inputs)):
        for i in range(inputs.shape[1]):
            values[i] = inputs[row, i]
        masses[row] = upward(program, values, logs)
        if not math.isfinite(masses[row]):
            continue
        for i in range(0 if program.probes else tables[root, SIZE]):
            outputs[row, i] = values[tables[root, START] + i]
        if not program.probes:
            masses[row] += _normalise(outputs, row, int64(0), tables[root, SIZE], logs)
            continue
        masses[row] += (
            values[tables[root, START]] if logs else math.log(values[tables[root, START]])
        )
        for i in range(outputs.shape[1]):
            outputs[row, i] = values[i]
        if not downward(program, values, logs):
            masses[row] = math.nan
            continue
        for i in range(outputs.shape[1]):
            outputs[row, i] = outputs[row, i] + values[i] if logs else outputs[row, i] * values[i]
        for probe in range(program.probes):
            last = tables[probe, FIRST_AXIS] + tables[probe, RANK] - 1
            card = program.cards[program.axes[last]]
            for start in range(tables[probe, START], tables[probe + 1, START], card):
                _normalise(outputs, row, start, card, logs)


@kernel
def upward(program: Program, values: Floats, logs: bool) -> float:
    """Returns the log of the scale taken out of the root; -inf if the mass is zero."""
    tables, steps, triples = program.tables, program.steps, program.triples
    bits = values.view(np.uint64)
    scale = 0.0
    for table in range(program.inputs):
        scale += _settle(values, bits, tables[table, START], tables[table, SIZE], logs)
    for step in range(len(steps)):
        if not math.isfinite(scale):
            break
        left, right, result = steps[step, LEFT], steps[step, RIGHT], steps[step, RESULT]
        x, y, z = tables[left, START], tables[right, START], tables[result, START]
        first, size = steps[step, FIRST_TRIPLE], tables[result, SIZE]
        _clear(values, z, size)
        if first == DENSE:
            _dense(program, values, left, right, result, z, logs, steps[step, MAXIMISE] != 0)
        for i in range(first, first + steps[step, TRIPLES]):
            at = uint64(i)
            product = values[uint64(x + triples[at, 0])] * values[uint64(y + triples[at, 1])]
            values[uint64(z + triples[at, 2])] += product
        scale += _settle(values, bits, z, size, logs)
    return scale


@kernel
def downward(program: Program, values: Floats, logs: bool) -> bool:
    """Replace each table that depends on a probe by the message to it. False if out of range."""
    tables, steps, triples = program.tables, program.steps, program.triples
    bits = values.view(np.uint64)
    values[tables[steps[-1, RESULT], START]] = 0.0 if logs else 1.0
    for step in range(len(steps) - 1, -1, -1):
        left, right, result = steps[step, LEFT], steps[step, RIGHT], steps[step, RESULT]
        x, y, z = tables[left, START], tables[right, START], tables[result, START]
        x_size = tables[left, SIZE] * tables[left, PROBED]
        y_size = tables[right, SIZE] * tables[right, PROBED]
        to_x, to_y = program.scratch, program.scratch + x_size
        first, count = steps[step, FIRST_TRIPLE], steps[step, TRIPLES]
        _clear(values, to_x, x_size + y_size)
        if first == DENSE:
            for size, other, target, to in (
                (x_size, right, left, to_x),
                (y_size, left, right, to_y),
            ):
                if size:
                    # Never maximising; a literal False would have numba compile _dense twice.
                    _dense(program, values, result, other, target, to, logs, size < 0)
        elif x_size and y_size:
            for i in range(first, first + count):
                a, b = triples[uint64(i), 0], triples[uint64(i), 1]
                above = values[uint64(z + triples[uint64(i), 2])]
                values[uint64(to_x + a)] += above * values[uint64(y + b)]
                values[uint64(to_y + b)] += above * values[uint64(x + a)]
        else:
            side, other_start = (0, y) if x_size else (1, x)
            for i in range(first, first + count):
                at = uint64(i)
                other_value = values[uint64(other_start + triples[at, 1 - side])]
                above = values[uint64(z + triples[at, 2])]
                values[uint64(to_x + triples[at, side])] += above * other_value
        for start, size, message in ((x, x_size, to_x), (y, y_size, to_y)):
            for i in range(size):
                values[uint64(start + i)] = values[uint64(message + i)]
            if size and math.isnan(_settle(values, bits, start, size, logs)):
                return False
    return True


@kernel
def _dense(
    program: Program, values: Floats, x: int, y: int, z: int, to: int, logs: bool, maximise: bool
) -> None:
    tables = program.tables
    if tables[x, SIZE] < tables[y, SIZE]:
        x, y = y, x  # summed axes follow x's layout, which should be the larger table's
    axes = step_axes(program, x, y, z)
    if logs:
        log_product(
            axes, values[tables[x, START] :], values[tables[y, START] :], values[to:], maximise
        )
    else:
        sum_product(axes, values[tables[x, START] :], values[tables[y, START] :], values[to:])


@kernel
def _clear(values: Floats, start: int, size: int) -> None:
    for i in range(size):
        values[uint64(start + i)] = 0.0


@kernel
def _settle(values: Floats, bits: np.ndarray, start: int, size: int, logs: bool) -> float:
    """Bring a table into range, and return the log of what it was divided by."""
    if logs:
        peak = -math.inf
        for i in range(start, start + size):
            peak = max(peak, values[i])
        for i in range(start, start + size):
            values[i] -= peak
        return peak
    # Floats that are not negative order as their bits do, and zero less one wraps to the top.
    largest, smallest = uint64(0), ~uint64(0)
    for i in range(size):
        largest = max(largest, bits[uint64(start + i)])
        smallest = min(smallest, bits[uint64(start + i)] - uint64(1))
    if largest == 0:
        return -math.inf
    high, low = int64(largest >> uint64(52)) - 1023, int64(smallest >> uint64(52)) - 1023
    if low >= _LOWEST and high < _HIGHEST:
        return 0.0
    if low == -1023 or high - low >= _HIGHEST - _LOWEST - 2:
        return math.nan
    shift = (_LOWEST + _HIGHEST - high - low) // 4  # applied twice: the whole may not be a float
    factor = math.ldexp(1.0, shift)
    for i in range(start, start + size):
        values[i] = values[i] * factor * factor
    return -2 * shift * _LN2


@kernel
def _normalise(outputs: Floats, row: int, start: int, size: int, logs: bool) -> float:
    """Make some entries sum to 1, unless all are zero, and return the log of their sum."""
    peak = total = 0.0
    if logs:
        peak = -np.finfo(np.float64).max
        for i in range(start, start + size):
            peak = max(peak, outputs[row, i])
        for i in range(start, start + size):
            outputs[row, i] = math.exp(outputs[row, i] - peak)
    for i in range(size):
        total += outputs[row, uint64(start + i)]
    for i in range(size if total else 0):
        outputs[row, uint64(start + i)] /= total
    return peak + math.log(total)
