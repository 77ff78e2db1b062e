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
        for lane in range(lanes):
            corner = corner_of(program, leaf, codes, work.rows[lane])
            for i in range(size):
                entry = numbers.entries[unsigned(corner + offset_of(program, listed, i))]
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
def corner_of(program: Program, leaf: Record, codes: RowCodes, row: int) -> int:
    """Where a leaf's first entry is among all the factors' entries."""
    layout = program.layout
    factor, corner = layout.factors[leaf["factor"]], 0
    if leaf["kind"] != SLICE:
        return factor["start"]
    kept, end = leaf["first_axis"], leaf["first_axis"] + leaf["rank"]
    for axis in range(factor["first_axis"], factor["first_axis"] + factor["rank"]):
        variable = unsigned(layout.axes[unsigned(axis)])
        corner *= layout.cards[variable]
        if kept < end and program.axes[unsigned(kept)] == layout.axes[unsigned(axis)]:
            kept += 1
        else:
            corner += codes[unsigned(row), variable]
    return factor["start"] + corner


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
        work.states[lane] = codes[unsigned(work.rows[lane]), unsigned(variable)]
    for start in range(probe["start"], probe["start"] + probe["size"], card):
        for state in range(card):
            likelihood = numbers.likelihoods[unsigned(first + state)]
            for lane in range(lanes):
                is_possible = (work.states[lane] < 0) | (work.states[lane] == state)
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
    for lane in range(lanes):
        total, weight = values[unsigned(scratch * lanes + lane)], work.weights[lane]
        if weight != 0 and total > zero(work):
            corner = corner_of(program, leaf, codes, work.rows[lane])
            for i in range(size):
                message = values[unsigned((down + i) * lanes + lane)]
                at = unsigned(corner + offset_of(program, listed, i))
                gradient[at] += weight * ratio(work, message, total)
