"""The upward pass, which gives a row's mass, and the downward pass, which is its gradient.

The downward pass is the Shafer-Shenoy one: the message to an operand is the message from above
times the other operand. It needs no division, so it is right at zeros too.
"""

import numpy as np

from pgmkit.circuit.kernels.arithmetic import (
    DOWNWARD,
    OWN,
    SHARED,
    Range,
    Workspace,
    clear,
    log_of,
    measure,
    multiply_add,
    one,
    plus,
    ratio,
    rescaled,
    width,
    zero,
)
from pgmkit.circuit.kernels.leaves import add_gradient, fill_leaf, write_belief
from pgmkit.circuit.kernels.products import add_product
from pgmkit.circuit.kernels.program import (
    DENSE,
    LISTED,
    NOWHERE,
    PROBE,
    Jobs,
    Layout,
    Numbers,
    Program,
    Record,
    Results,
    RowCodes,
)
from pgmkit.core.arrays import Floats
from pgmkit.core.jit import inlined_kernel, int64, kernel, lean_entry, quick_entry, unsigned


@quick_entry
def measure_ranges(layout: Layout, entries: Floats, likelihoods: Floats) -> Floats:
    """The ``ranges`` of ``Numbers``."""
    ranges = np.empty((len(layout.factors) + 1, 2))
    for i in range(len(layout.factors)):
        factor = layout.factors[i]
        ranges[i, 0], ranges[i, 1] = measure(entries, factor["start"], factor["size"], 1)
    ranges[-1, 0], ranges[-1, 1] = measure(likelihoods, 0, len(likelihoods), 1)
    return ranges


@lean_entry
def run_jobs(
    work: Workspace,
    program: Program,
    numbers: Numbers,
    codes: RowCodes,
    jobs: Jobs,
    results: Results,
) -> None:
    """Write each job's mass and answers, and add to the gradient."""
    job = 0
    while job < len(jobs.rows) and not work.stop[0]:
        # A block is as many jobs of one tree as there are lanes. Spare lanes repeat the last.
        used, tree = 0, program.trees[jobs.trees[job]]
        for lane in range(width(work)):
            if job + lane < len(jobs.rows) and jobs.trees[job + lane] == jobs.trees[job]:
                used += 1
            work.rows[lane], work.weights[lane] = jobs.rows[job + used - 1], 0.0
        upward(work, program, numbers, codes, jobs.trees[job])
        root = program.tables[tree["end"] - 1]
        for lane in range(used):
            results.log_masses[job + lane] = _read_root(work, root, lane, results.answers)
        if root["wanted"]:
            _downward(work, program, tree)
        for lane in range(used):
            results.spilled[job + lane] = has_spilled(work, lane)
            if not results.spilled[job + lane]:
                work.weights[lane] = jobs.weights[job + lane]
        if root["wanted"]:
            _read_leaves(work, program, codes, tree, used, results)
        job += used


@inlined_kernel
def has_spilled(work: Workspace, lane: int) -> bool:
    return work.spilled[SHARED, lane] or work.spilled[OWN, lane] or work.spilled[DOWNWARD, lane]


@kernel
def upward(
    work: Workspace, program: Program, numbers: Numbers, codes: RowCodes, number: int
) -> None:
    """Make the tables of one tree, for the rows in the lanes."""
    tree, tables = program.trees[number], program.tables
    is_loaded, work.loaded[0] = work.loaded[0] == number, number
    for account in range(OWN if is_loaded else SHARED, DOWNWARD + 1):
        for lane in range(width(work)):
            work.scales[account, lane], work.spilled[account, lane] = 0.0, False
    for at in range(tree["first"], tree["end"]):
        table = tables[unsigned(at)]
        if is_loaded and not table["varies"]:
            continue
        if table["kind"] < DENSE:
            bounds = fill_leaf(work, program, numbers, codes, table)
        else:
            clear(work, table["start"], table["size"])
            if table["kind"] == LISTED:
                add_listed(work, program, table)
            else:
                x, y = tables[table["left"]], tables[table["right"]]
                add_product(work, program, x, y, table, table["start"])
            if work.stop[0]:
                return
            bounds = _bounds_of_product(work, tree, table["left"], table["right"], table)
            bounds = rescaled(work, table["start"], table["size"], bounds, table["varies"])
        _keep_bounds(work, tree, at, bounds)


@inlined_kernel
def add_listed(work: Workspace, program: Program, step: Record) -> None:
    products = program.products
    for i in range(step["first_listed"], step["first_listed"] + step["terms"]):
        at = unsigned(i)
        multiply_add(work, products[at, 2], products[at, 0], products[at, 1])


@kernel
def _downward(work: Workspace, program: Program, tree: Record) -> None:
    tables, lanes = program.tables, width(work)
    for lane in range(lanes):
        work.values[tables[tree["end"] - 1]["down"] * lanes + lane] = one(work)
    _keep_bounds(work, tree, tree["end"] - 1, Range(1.0, 1.0))
    for at in range(tree["end"] - 1, tree["first"] - 1, -1):
        step = tables[unsigned(at)]
        if step["kind"] < DENSE or not step["wanted"]:
            continue
        left, right = step["left"], step["right"]
        x, y = tables[unsigned(left)], tables[unsigned(right)]
        # A step's message waits in the scratch room until its sibling's has been made.
        to_x = x["down"] if x["kind"] < DENSE else tree["scratch"]
        waiting = x["size"] if x["wanted"] and x["kind"] >= DENSE else 0
        to_y = y["down"] if y["kind"] < DENSE else tree["scratch"] + waiting
        for target, other, place in ((x, y, to_x), (y, x, to_y)):
            if target["wanted"]:
                clear(work, place, target["size"])
                if step["kind"] != LISTED:
                    add_product(work, program, step, other, target, place)
        if step["kind"] == LISTED:
            _send_listed(work, program, step, to_x, to_y)
        if work.stop[0]:
            return
        x_bounds = _bounds_of_product(work, tree, at, right, step)
        y_bounds = _bounds_of_product(work, tree, at, left, step)
        if x["wanted"]:
            _deliver(work, program, tree, left, to_x, x_bounds)
        if y["wanted"]:
            _deliver(work, program, tree, right, to_y, y_bounds)


@inlined_kernel
def _send_listed(work: Workspace, program: Program, step: Record, to_x: int, to_y: int) -> None:
    """Make the messages to those operands that want one."""
    x, y = program.tables[unsigned(step["left"])], program.tables[unsigned(step["right"])]
    products, first, end = (
        program.products,
        step["first_listed"],
        step["first_listed"] + step["terms"],
    )
    x_shift, y_shift = to_x - x["start"], to_y - y["start"]
    if x["wanted"] and y["wanted"]:
        for i in range(first, end):
            at = unsigned(i)
            a, b, c = products[at, 0], products[at, 1], products[at, 2]
            multiply_add(work, a + x_shift, c, b)
            multiply_add(work, b + y_shift, c, a)
    else:
        side, shift = (0, x_shift) if x["wanted"] else (1, y_shift)
        for i in range(first, end):
            at = unsigned(i)
            multiply_add(work, products[at, side] + shift, products[at, 2], products[at, 1 - side])


@inlined_kernel
def _deliver(
    work: Workspace, program: Program, tree: Record, at: int, message: int, bounds: Range
) -> None:
    table, lanes = program.tables[unsigned(at)], width(work)
    bounds = rescaled(work, message, table["size"], bounds, int64(DOWNWARD))
    if table["kind"] >= DENSE:
        source, target = message * lanes, table["down"] * lanes
        for i in range(table["size"] * lanes):
            work.values[unsigned(target + i)] = work.values[unsigned(source + i)]
        _keep_bounds(work, tree, at, bounds)


@inlined_kernel
def _bounds_of_product(work: Workspace, tree: Record, x: int, y: int, step: Record) -> Range:
    ranges, a, b = work.ranges, unsigned(x - tree["first"]), unsigned(y - tree["first"])
    return Range(ranges[a, 0] * ranges[b, 0], ranges[a, 1] * ranges[b, 1] * step["terms"])


@inlined_kernel
def _keep_bounds(work: Workspace, tree: Record, table: int, bounds: Range) -> None:
    at = unsigned(table - tree["first"])
    work.ranges[at, 0], work.ranges[at, 1] = bounds


@inlined_kernel
def _read_root(work: Workspace, root: Record, lane: int, answers: Floats) -> float:
    """The log of the mass. A root that has a slot is also written there, normalised."""
    total, first, lanes = zero(work), root["start"] * width(work) + lane, width(work)
    for i in range(root["size"]):
        total = plus(work, total, work.values[unsigned(first + i * lanes)])
    if root["slot"] != NOWHERE:
        divisor = total if total > zero(work) else one(work)
        for i in range(root["size"]):
            share = ratio(work, work.values[unsigned(first + i * lanes)], divisor)
            answers[work.rows[lane], root["slot"] + i] = share
    return log_of(work, total) + work.scales[SHARED, lane] + work.scales[OWN, lane]


@kernel
def _read_leaves(
    work: Workspace, program: Program, codes: RowCodes, tree: Record, used: int, results: Results
) -> None:
    for at in range(tree["first"], tree["end"]):
        leaf = program.tables[unsigned(at)]
        if leaf["wanted"] and leaf["kind"] == PROBE:
            write_belief(work, program, leaf, tree["scratch"], used, results.answers)
        elif leaf["wanted"] and leaf["kind"] < PROBE:
            add_gradient(work, program, codes, leaf, tree["scratch"], results.gradient)
