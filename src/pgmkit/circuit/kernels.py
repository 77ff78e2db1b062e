"""The compiled loops. They do what ``passes.py`` does, on steps that are written out as a list.

Every entry of every table has an address in one array of ``values``. A *product* is three
addresses (x, y, z), and means values[z] += values[x] * values[y]. The upward pass does the list in
order, and the downward pass does it backwards, by the chain rule.

To run many rows at once, each address holds a block of ``LANES`` rows side by side.

The loops do not guard against underflow as they go. They check afterwards that every number is
zero or within 1e±150. Then no product of two can have left the range of a float, and each result
is right to rounding. Otherwise they say so, and the caller does that work again in logarithms.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import Kernel, before_compiling, helper

Products = NDArray[np.uint32]  # (product, 3)

# Timed on alarm and hepar2: 8 lanes are a quarter slower, and 32 help one and hurt the other.
LANES = 16
SMALLEST, LARGEST = 1e-150, 1e150  # their squares are still floats
SUM, LOG_SUM, LOG_MAX = range(3)  # the arithmetic: plain, or on logarithms

_FEW_DRAWS = 8  # that cost less one by one than as binomial draws


@Kernel
def run_rows(
    products: Products,
    stages: Ints,
    constants: Floats,
    evidence: Floats,
    weights: Floats,
    lanes: int,
    goes_down: bool,
    log_masses: Floats,
    constant_slopes: Floats,
) -> bool:
    """Both passes on each column of ``evidence``. False if some number left the safe range.

    The addresses hold the constants, then the evidence, and then the steps' results. A stage is
    (end of its products, first address, end address): after those products, that table is divided
    by its sum. The last stage has the root. The slopes are the derivatives of the log mass. The
    evidence is overwritten by its own, since it is in the processor's cache just then. Those of the
    constants are summed by weight, unless their array is empty.
    """
    size = stages[-1, 2] * lanes
    room = np.zeros(2 * size + 8)
    skipped = 8 - np.int64(room.ctypes.data) // 8 % 8  # so that no vector spans two cache lines
    values, slopes = room[skipped : skipped + size], room[skipped + size : skipped + 2 * size]
    sums = np.empty((len(stages), lanes))
    first_evidence = len(constants)
    first_slope = 0 if len(constant_slopes) else first_evidence
    _spread(constants, values, lanes)
    for row in range(0, len(weights), lanes):
        rows = slice(row, row + lanes)  # the last block's spare lanes stay zero
        for i in range(len(evidence)):
            _copy(evidence[i][rows], values[(first_evidence + i) * lanes :])
        is_safe = _up_in_stages(products, stages, values, sums, log_masses[rows])
        if goes_down:
            is_safe &= _down_in_stages(products, stages, values, sums, slopes, first_slope)
            block_weights = weights[rows]
            for address in range(len(constant_slopes)):
                constant_slopes[address] += _dot(block_weights, slopes[address * lanes :])
            for i in range(len(evidence)):
                first = (first_evidence + i) * lanes
                _copy(slopes[first : first + len(block_weights)], evidence[i][rows])
            is_safe &= _is_in_range(slopes[first_slope * lanes :], True)
        is_safe &= _is_in_range(values[first_evidence * lanes :], True)
        if not is_safe:
            return False
    return _is_in_range(constants)


@Kernel
def multiply_all(products: Products, values: Floats, arithmetic: int) -> bool:
    """The upward pass on one list. False if plain numbers left the safe range."""
    return _upward(products, values, arithmetic)


@Kernel
def differentiate_all(products: Products, values: Floats, slopes: Floats, arithmetic: int) -> bool:
    """The downward pass on one list, from the slopes that its roots have been given."""
    if arithmetic == SUM:
        _differentiate(products, values, slopes, 1, 0)
        return _is_in_range(slopes)
    for i in range(len(products) - 1, -1, -1):
        x, y, z = products[i, 0], products[i, 1], products[i, 2]
        slopes[x] = _log_add(slopes[x], slopes[z] + values[y])
        slopes[y] = _log_add(slopes[y], slopes[z] + values[x])
    return True


@Kernel
def send_counts(
    products: Products, values: Floats, counts: Ints, arithmetic: int, rng: np.random.Generator
) -> None:
    """Draws, as counts that travel down from the roots. An entry's products must be adjacent.

    An entry shares its count among its products at random, in proportion to their values, and a
    product gives what it gets to both of its operands. With LOG_MAX the largest product gets all.
    """
    end = len(products)
    while end > 0:
        z, first = products[end - 1, 2], end - 1
        while first > 0 and products[first - 1, 2] == z:
            first -= 1
        waiting, last = counts[z], end - 1
        # The last product with any weight takes what is left, so rounding loses no count.
        while waiting and last > first and _share(products, last, values, arithmetic) == 0:
            last -= 1
        if first < last and waiting <= _FEW_DRAWS:
            for _ in range(waiting):
                chance, chosen = rng.random() if arithmetic != LOG_MAX else 0.0, first
                for i in range(first, last):
                    chance -= _share(products, i, values, arithmetic)
                    chosen += chance >= 0
                _give(products, chosen, counts, 1)
        elif waiting:
            rest = 1.0
            for i in range(first, last):
                share = _share(products, i, values, arithmetic)
                taken = rng.binomial(waiting, share / rest) if share < rest else waiting
                rest -= share
                _give(products, i, counts, taken)
                waiting -= taken
            _give(products, last, counts, waiting)
        end = first


@Kernel
def run_chain(
    products: Products,
    values: Floats,
    first_evidence: int,
    evidence: Floats,
    backwards: bool,
    sources: Ints,
    targets: Ints,
    messages: Floats,
    log_scales: Floats,
    arithmetic: int,
) -> bool:
    """An upward pass for each column of ``evidence``, whose root is a message to one further on.

    ``values`` starts with the constants. The evidence follows, then the message from the line of
    ``messages`` that ``sources`` names, and the root comes last. Each root is normalised, and
    written to the line that ``targets`` names. False if a number left the safe range.
    """
    width, first_incoming = messages.shape[1], first_evidence + len(evidence)
    root, zero = values[len(values) - width :], 0.0 if arithmetic == SUM else -math.inf
    if arithmetic == SUM and not _is_in_range(values[:first_evidence]):
        return False
    for turn in range(len(sources)):
        row = len(sources) - 1 - turn if backwards else turn
        for i in range(len(evidence)):
            values[first_evidence + i] = evidence[i, row]
        for i in range(width):
            values[first_incoming + i] = messages[sources[row], i]
        _fill(values[first_incoming + width :], zero)
        if not _upward(products, values, arithmetic, first_evidence):
            return False
        scale = zero
        for value in root:
            scale = scale + value if arithmetic == SUM else max(scale, value)
        log_scales[row] = np.log(scale) if arithmetic == SUM else scale
        for i in range(width):
            if scale == zero:
                messages[targets[row], i] = zero
            elif arithmetic == SUM:
                messages[targets[row], i] = root[i] / scale
            else:
                messages[targets[row], i] = root[i] - scale
    return True


@helper
def _up_in_stages(
    products: Products, stages: Ints, values: Floats, sums: Floats, log_masses: Floats
) -> bool:
    """``sums`` gets what each stage's table was divided by: (stage, lane)."""
    is_safe, done, lanes = True, 0, sums.shape[1]
    _fill(log_masses, 0.0)
    for stage in range(len(stages)):
        end, table = stages[stage, 0], values[stages[stage, 1] * lanes : stages[stage, 2] * lanes]
        _multiply(products[done:end], values, lanes)
        _add_up(table, sums[stage])
        is_safe &= _divide(table, sums[stage])
        for lane in range(len(log_masses)):
            log_masses[lane] += np.log(sums[stage, lane])
        done = end
    return is_safe


@helper
def _down_in_stages(
    products: Products, stages: Ints, values: Floats, sums: Floats, slopes: Floats, first_slope: int
) -> bool:
    is_safe, lanes = True, sums.shape[1]
    _fill(slopes[stages[-1, 1] * lanes :], 1.0)
    for stage in range(len(stages) - 1, -1, -1):
        table = slopes[stages[stage, 1] * lanes : stages[stage, 2] * lanes]
        is_safe &= _divide(table, sums[stage])
        first = stages[stage - 1, 0] if stage else 0
        _differentiate(products[first : stages[stage, 0]], values, slopes, lanes, first_slope)
    return is_safe


@helper
def _upward(products: Products, values: Floats, arithmetic: int, unchecked: int = 0) -> bool:
    if arithmetic == SUM:
        _multiply(products, values, 1)
        return _is_in_range(values[unchecked:])
    for i in range(len(products)):
        z, term = products[i, 2], values[products[i, 0]] + values[products[i, 1]]
        values[z] = max(values[z], term) if arithmetic == LOG_MAX else _log_add(values[z], term)
    return True


@helper
def _multiply(products: Products, values: Floats, lanes: int) -> None:
    if lanes == 1:
        for i in range(len(products)):
            values[products[i, 2]] += values[products[i, 0]] * values[products[i, 1]]
    else:
        for i in range(len(products)):
            _add_in_lanes(values, products[i, 2], values, products[i, 0], values, products[i, 1])


@helper
def _differentiate(
    products: Products, values: Floats, slopes: Floats, lanes: int, first_wanted: int
) -> None:
    for back in range(len(products)):
        i = np.uint64(len(products) - 1 - back)  # unsigned, which spares a test for wrapping round
        x, y, z = products[i, 0], products[i, 1], products[i, 2]
        if lanes == 1:
            slope = slopes[z]
            if x >= first_wanted:
                slopes[x] += slope * values[y]
            if y >= first_wanted:
                slopes[y] += slope * values[x]
        else:
            if x >= first_wanted:
                _add_in_lanes(slopes, x, slopes, z, values, y)
            if y >= first_wanted:
                _add_in_lanes(slopes, y, slopes, z, values, x)


@helper
def _fill(numbers: Floats, value: float) -> None:
    for i in range(len(numbers)):
        numbers[i] = value


@helper
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@helper
def _spread(constants: Floats, values: Floats, lanes: int) -> None:
    if lanes == 1:
        _copy(constants, values)
    else:
        for address in range(len(constants)):
            _fill(values[address * LANES : (address + 1) * LANES], constants[address])


@helper
def _dot(weights: Floats, numbers: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * numbers[i]
    return total


@helper
def _is_in_range(numbers: Floats, clear: bool = False) -> bool:
    """They may be cleared in the same sweep, since a sweep costs as much as multiplying them did.

    Floats that are not negative have the order of their bits, read as integers, and the least of
    those is quicker to find. Taking 1 away wraps a zero round to the top, and so leaves it out.
    """
    one, least, most = np.uint64(1), _bits(SMALLEST), _bits(LARGEST)
    for i in range(len(numbers)):
        least, most = min(least, _bits(numbers[i]) - one), max(most, _bits(numbers[i]))
        if clear:
            numbers[i] = 0
    return least == _bits(SMALLEST) and most == _bits(LARGEST)


@helper
def _bits(number: float) -> np.uint64:
    return np.float64(abs(number)).view(np.uint64)  # abs, for −0.0


@helper
def _add_up(table: Floats, sums: Floats) -> None:
    for lane in range(len(sums)):
        total, of_lane = 0.0, table[lane :: len(sums)]
        for i in range(len(of_lane)):
            total += of_lane[i]
        sums[lane] = total


@helper
def _divide(table: Floats, sums: Floats) -> bool:
    """Divide each lane by its sum. The range is checked first, so no quotient can underflow."""
    is_safe = _is_in_range(table) and _is_in_range(sums)
    for lane in range(len(sums)):
        scale, of_lane = 1 / sums[lane] if sums[lane] > 0 else 1.0, table[lane :: len(sums)]
        for i in range(len(of_lane)):
            of_lane[i] *= scale
    return is_safe


@helper
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    # Beyond a gap of 40 the smaller is lost to rounding.
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@helper
def _share(products: Products, i: int, values: Floats, arithmetic: int) -> float:
    """A product's share of its entry; with LOG_MAX, 1 if it is the entry and otherwise 0."""
    x, y, z = values[products[i, 0]], values[products[i, 1]], values[products[i, 2]]
    if arithmetic == SUM:
        return x * y / z
    return math.exp(x + y - z) if arithmetic == LOG_SUM else 1.0 * (x + y == z)


@helper
def _give(products: Products, i: int, counts: Ints, count: int) -> None:
    counts[products[i, 0]] += count
    counts[products[i, 1]] += count


def _add_in_lanes(to: Floats, z: int, first: Floats, x: int, second: Floats, y: int) -> None:
    """In each lane, to[z] += first[x] * second[y]."""
    to.reshape(-1, LANES)[z] += first.reshape(-1, LANES)[x] * second.reshape(-1, LANES)[y]


@before_compiling
def _declare_vector_instructions() -> None:
    """LLVM will not vectorise a loop over the lanes, not knowing that the blocks are apart."""
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic, overload

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blocks = []
        for data, address in zip(arguments[::2], arguments[1::2], strict=True):
            array = context.make_array(signature.args[0])(context, builder, data)
            if context.enable_boundscheck:
                count = builder.udiv(array.nitems, array.nitems.type(LANES))
                cgutils.do_boundscheck(context, builder, address, count)
            pointer = builder.bitcast(
                array.data, ir.VectorType(ir.DoubleType(), LANES).as_pointer()
            )
            blocks.append(builder.gep(pointer, [address]))
        z, x, y = (builder.load(block, align=8) for block in blocks)
        builder.store(builder.fadd(z, builder.fmul(x, y)), blocks[0], align=8)
        return context.get_dummy_value()

    @intrinsic
    def instructions(typing: Any, to: Any, z: Any, first: Any, x: Any, second: Any, y: Any) -> Any:
        return types.void(*[to, types.intp] * 3), emit

    def compiled(to: Any, z: Any, first: Any, x: Any, second: Any, y: Any) -> None:
        instructions(to, z, first, x, second, y)

    options = {"_nrt": False, "forceinline": True}
    overload(_add_in_lanes, jit_options=options, strict=False)(lambda *_: compiled)
