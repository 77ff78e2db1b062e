"""Where rows meet a tree: its leaves are filled from them, and read back after both passes.

With the message to a leaf, the mass is the sum of leaf times message. So the terms of that sum are
the leaf's belief, and the message over the sum is the gradient of the log mass (Darwiche, 2003).
Both are ratios within one table, which makes the scale of a downward message irrelevant.

Fields are read before each loop: the compiler cannot know that writing values leaves them alone.
"""

from pgmkit.circuit.kernels.arithmetic import (
    Range,
    Workspace,
    clear,
    inverse,
    is_in_range,
    multiply_add,
    one,
    ratio,
    rescaled,
    times,
    width,
    zero,
)
from pgmkit.circuit.kernels.program import (
    NOWHERE,
    ONE,
    PROBE,
    SLICE,
    Numbers,
    Program,
    Record,
    RowCodes,
)
from pgmkit.core.arrays import Floats
from pgmkit.core.jit import inlined_kernel, unsigned


@inlined_kernel
def fill_leaf(
    work: Workspace, program: Program, numbers: Numbers, codes: RowCodes, leaf: Record
) -> Range:
    values, lanes, start, size = work.values, width(work), leaf["start"], leaf["size"]
    if leaf["kind"] == ONE:
        for at in range(start * lanes, (start + leaf["size"]) * lanes):
            values[at] = one(work)
        return Range(1.0, 1.0)
    if leaf["kind"] == PROBE:
        source = len(numbers.ranges) - 1
        _fill_probe(work, program, numbers, codes, leaf)
    else:
        source, listed = leaf["factor"], leaf["first_listed"]
        find_corners(work, program, codes, leaf)
        for i in range(size):
            offset = offset_of(program, listed, i)
            for lane in range(lanes):
                entry = numbers.entries[unsigned(work.places[lane] + offset)]
                values[unsigned((start + i) * lanes + lane)] = entry
    bounds = Range(numbers.ranges[source, 0], numbers.ranges[source, 1])
    if is_in_range(bounds):
        return bounds
    if leaf["kind"] == PROBE or not leaf["wanted"]:
        return rescaled(work, start, leaf["size"], bounds, leaf["varies"])
    # A gradient is with respect to the factor as it is, so this one is left to the logarithms.
    clear(work, start, leaf["size"])
    for lane in range(lanes):
        work.spilled[leaf["varies"], lane] = True
    return Range(1.0, 1.0)


@inlined_kernel
def find_corners(work: Workspace, program: Program, codes: RowCodes, leaf: Record) -> None:
    """Set ``work.places`` to where each lane's first entry of a leaf is among all the entries."""
    layout, places = program.layout, work.places
    factor = layout.factors[unsigned(leaf["factor"])]
    start, first, stride = factor["start"], factor["first_axis"], 1
    for lane in range(width(work)):
        places[lane] = start
    if leaf["kind"] != SLICE:
        return
    kept = leaf["first_axis"] + leaf["rank"] - 1
    for axis in range(first + factor["rank"] - 1, first - 1, -1):
        variable = layout.axes[unsigned(axis)]
        if kept >= leaf["first_axis"] and program.axes[unsigned(kept)] == variable:
            kept -= 1
        else:
            for lane in range(width(work)):
                places[lane] += stride * codes[unsigned(work.rows[lane]), unsigned(variable)]
        stride *= layout.cards[unsigned(variable)]


@inlined_kernel
def offset_of(program: Program, listed: int, i: int) -> int:
    """Of entry i from the corner, in a leaf whose ``first_listed`` is given."""
    return i if listed == NOWHERE else program.gathered[unsigned(listed + i)]


@inlined_kernel
def _last_variable(program: Program, table: Record) -> int:
    return program.axes[table["first_axis"] + table["rank"] - 1]


@inlined_kernel
def _fill_probe(
    work: Workspace, program: Program, numbers: Numbers, codes: RowCodes, probe: Record
) -> None:
    variable, lanes = _last_variable(program, probe), width(work)
    card, first = program.layout.cards[variable], program.layout.first_states[variable]
    for lane in range(lanes):
        work.places[lane] = codes[unsigned(work.rows[lane]), unsigned(variable)]
    for start in range(probe["start"], probe["start"] + probe["size"], card):
        for state in range(card):
            likelihood = numbers.likelihoods[unsigned(first + state)]
            for lane in range(lanes):
                is_possible = (work.places[lane] < 0) | (work.places[lane] == state)
                value = likelihood if is_possible else zero(work)
                work.values[unsigned((start + state) * lanes + lane)] = value


@inlined_kernel
def _sum_terms(work: Workspace, leaf: Record, first: int, count: int, total: int) -> None:
    start, down = leaf["start"], leaf["down"]
    clear(work, total, 1)
    for i in range(first, first + count):
        multiply_add(work, total, start + i, down + i)


@inlined_kernel
def write_belief(
    work: Workspace, program: Program, probe: Record, scratch: int, used: int, answers: Floats
) -> None:
    """Normalised along the last axis. Where that has no mass, the answers are zero."""
    values, lanes = work.values, width(work)
    card = program.layout.cards[_last_variable(program, probe)]
    start, down, slot = probe["start"], probe["down"], probe["slot"]
    for first in range(0, probe["size"], card):
        _sum_terms(work, probe, first, card, scratch)
        # All lanes at once, in the place of the message; and only then across into the rows.
        for i in range(first, first + card):
            for lane in range(lanes):
                at, total = (
                    unsigned((down + i) * lanes + lane),
                    values[unsigned(scratch * lanes + lane)],
                )
                term = times(work, values[unsigned((start + i) * lanes + lane)], values[at])
                values[at] = ratio(work, term, total if total > zero(work) else one(work))
    for i in range(probe["size"]):
        for lane in range(used):
            belief = values[unsigned((down + i) * lanes + lane)]
            answers[unsigned(work.rows[lane]), unsigned(slot + i)] = belief


@inlined_kernel
def add_gradient(
    work: Workspace,
    program: Program,
    codes: RowCodes,
    leaf: Record,
    scratch: int,
    gradient: Floats,
) -> None:
    values, lanes = work.values, width(work)
    size, down, listed = leaf["size"], leaf["down"], leaf["first_listed"]
    _sum_terms(work, leaf, 0, size, scratch)
    find_corners(work, program, codes, leaf)
    for lane in range(lanes):
        # A lane with no mass or no weight adds nothing, however large its message.
        at = unsigned(scratch * lanes + lane)
        is_counted = work.weights[lane] != 0 and values[at] != zero(work)
        values[at] = inverse(work, values[at]) if is_counted else zero(work)
    if leaf["kind"] == SLICE:
        for lane in range(lanes):
            corner = work.places[lane]
            for i in range(size):
                at = unsigned(corner + offset_of(program, listed, i))
                gradient[at] += _slope(work, down + i, scratch, lane)
        return
    # Every lane of a whole factor adds to the same entry.
    for i in range(size):
        total = 0.0
        for lane in range(lanes):
            total += _slope(work, down + i, scratch, lane)
        gradient[unsigned(work.places[0] + offset_of(program, listed, i))] += total


@inlined_kernel
def _slope(work: Workspace, message: int, inverse_mass: int, lane: int) -> float:
    values, lanes = work.values, width(work)
    slope = times(
        work,
        values[unsigned(message * lanes + lane)],
        values[unsigned(inverse_mass * lanes + lane)],
    )
    return work.weights[lane] * ratio(work, slope, one(work))
