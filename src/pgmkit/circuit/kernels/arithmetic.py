"""Three kinds of work space, and the operations in which they differ.

The passes are written once, in these operations. ``Row`` holds one row as ordinary numbers,
``Lanes`` holds sixteen side by side, and ``Logs`` holds one as logarithms.

Ordinary numbers stay between 1e-150 and 1e140, so that no product or sum can underflow or
overflow. Each table carries bounds on its entries, and is looked at and rescaled only when those
leave that range. A row whose table spans more than the range *spills*, and is repeated in ``Logs``.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pgmkit.circuit.kernels.vectors import LANES, vector_multiply_add
from pgmkit.core.arrays import Bools, Floats, Ints
from pgmkit.core.jit import allocating_kernel, generic_kernel, inlined_kernel, kernel, unsigned

_SMALLEST, _LARGEST = 1e-150, 1e140
_WIDEST_SPAN, _MIDDLE = 958, -16  # of that range, as powers of two
_MAGNITUDE = 2**63 - 1  # all of a float's bits but its sign
_LN2 = math.log(2)
# Scales are entered apart for the tables that all rows share, for a row's own, and on the way down.
SHARED, OWN, DOWNWARD = range(3)


class Workspace(NamedTuple):
    values: Floats  # the lanes of one entry are adjacent
    ranges: Floats  # bounds on the entries above zero of each table of the tree, over all lanes
    scales: Floats  # (account, lane): the log of what has been divided out
    spilled: Bools  # (account, lane)
    rows: Ints  # the row in each lane
    weights: Floats  # and its weight in the gradient
    places: Ints  # room for a state or an address in each lane
    loaded: Ints  # the tree whose shared tables are in place
    stop: Bools  # set by another thread to abandon the run


class Row(Workspace):
    __slots__ = ()


class Lanes(Workspace):
    __slots__ = ()


class Logs(Workspace):
    __slots__ = ()


@allocating_kernel
def blank_workspace(lanes: int, entries: int, tables: int) -> tuple[Any, ...]:
    """The fields of a new work space."""
    values = np.empty(entries * lanes + 8)
    # From a multiple of 64 bytes, so that no vector splits a cache line.
    first = (64 - np.int64(values.ctypes.data % 64)) // 8
    return (
        values[first : first + entries * lanes],
        np.empty((tables, 2)),
        np.zeros((3, lanes)),
        np.zeros((3, lanes), np.bool_),
        np.zeros(lanes, np.int64),
        np.zeros(lanes),
        np.zeros(lanes, np.int64),
        np.full(1, -1, np.int64),
        np.zeros(1, np.bool_),
    )


class Range(NamedTuple):
    least: float
    greatest: float


@generic_kernel
def width(work: Workspace) -> int:
    return 1


@generic_kernel
def zero(work: Workspace) -> float:
    return 0.0


@generic_kernel
def one(work: Workspace) -> float:
    return 1.0


@generic_kernel
def plus(work: Workspace, a: float, b: float) -> float:
    return a + b


@generic_kernel
def times(work: Workspace, a: float, b: float) -> float:
    return a * b


@generic_kernel
def inverse(work: Workspace, a: float) -> float:
    return 1 / a


@generic_kernel
def ratio(work: Workspace, a: float, b: float) -> float:
    """As an ordinary number."""
    return a / b


@generic_kernel
def log_of(work: Workspace, a: float) -> float:
    return math.log(a) if a > 0 else -math.inf


@generic_kernel
def multiply_add(work: Workspace, z: int, x: int, y: int) -> None:
    """Add the product of two entries to a third, in every lane."""
    values = work.values
    product = times(work, values[unsigned(x)], values[unsigned(y)])
    values[unsigned(z)] = plus(work, values[unsigned(z)], product)


@generic_kernel
def rescaled(work: Workspace, start: int, size: int, bounds: Range, account: int) -> Range:
    """Bring a table into range, and give its new bounds."""
    return bounds if is_in_range(bounds) else _centre_lanes(work, start, size, account)


@width.register(Lanes)
def _lanes_width(work: Any) -> int:
    return LANES


@multiply_add.register(Lanes)
def _lanes_multiply_add(work: Any, z: int, x: int, y: int) -> None:
    vector_multiply_add(work.values, z, x, y)


@zero.register(Logs)
def _log_zero(work: Any) -> float:
    return -math.inf


@one.register(Logs)
def _log_one(work: Any) -> float:
    return 0.0


@plus.register(Logs)
def _log_plus(work: Any, a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    # A term this far below the other is lost in rounding.
    return high + math.log1p(math.exp(low - high)) if low > high - 80 else high


@times.register(Logs)
def _log_times(work: Any, a: float, b: float) -> float:
    return a + b


@inverse.register(Logs)
def _log_inverse(work: Any, a: float) -> float:
    return -a


@ratio.register(Logs)
def _log_ratio(work: Any, a: float, b: float) -> float:
    return math.exp(a - b) if a - b < 709.78 else math.inf


@log_of.register(Logs)
def _log_itself(work: Any, a: float) -> float:
    return a


@rescaled.register(Logs)
def _less_its_peak(work: Any, start: int, size: int, bounds: Range, account: int) -> Range:
    """Logarithms cannot overflow, but large ones lose digits."""
    peak = -math.inf
    for at in range(start, start + size):
        peak = max(peak, work.values[unsigned(at)])
    if peak > -math.inf:
        for at in range(start, start + size):
            work.values[unsigned(at)] -= peak
        work.scales[account, 0] += peak
    return Range(1.0, 1.0)


@inlined_kernel
def is_in_range(bounds: Range) -> bool:
    return bounds.least >= _SMALLEST and bounds.greatest <= _LARGEST


@inlined_kernel
def clear(work: Workspace, start: int, size: int) -> None:
    for at in range(start * width(work), (start + size) * width(work)):
        work.values[unsigned(at)] = zero(work)


@inlined_kernel
def measure(values: Floats, start: int, size: int, stride: int) -> Range:
    """The least entry above zero and the greatest; (1, 1) if all are zero."""
    # Floats that are not negative order as their bits do, and integers can be compared in vectors.
    bits, least, greatest = values.view(np.int64), _MAGNITUDE, 0
    for i in range(size):
        own = bits[unsigned(start + i * stride)] & _MAGNITUDE
        least, greatest = min(least, (own - 1) & _MAGNITUDE), max(greatest, own)  # zero wraps round
    if greatest == 0:
        return Range(1.0, 1.0)
    return Range(np.int64(least + 1).view(np.float64), np.int64(greatest).view(np.float64))


@kernel
def _centre_lanes(work: Workspace, start: int, size: int, account: int) -> Range:
    lanes = width(work)
    # Bounds are loose, and most tables turn out to be nowhere near them.
    whole = measure(work.values, start * lanes, size * lanes, 1)
    if whole.least > math.sqrt(_SMALLEST) and whole.greatest < math.sqrt(_LARGEST):
        return whole
    least = greatest = 1.0
    for lane in range(lanes):
        first = start * lanes + lane
        own = whole if lanes == 1 else measure(work.values, first, size, lanes)
        low, high = math.frexp(own.least)[1], math.frexp(own.greatest)[1]
        # A power of two changes no digit. It is applied in halves: the whole may not be a float.
        half = (2 * _MIDDLE + 2 - high - low) // 4
        factor = math.ldexp(1.0, half)
        if high - low > _WIDEST_SPAN:
            work.spilled[account, lane] = True
            factor = 0.0
        else:
            work.scales[account, lane] -= 2 * half * _LN2
            least = min(least, own.least * factor * factor)
            greatest = max(greatest, own.greatest * factor * factor)
        for i in range(size):
            at = unsigned(first + i * lanes)
            work.values[at] = work.values[at] * factor * factor
    return Range(least, greatest)
