"""A likelihood as one array of integers and one C function, for other compiled code to call."""

from typing import Any

import numpy as np

from pgmkit.circuit.kernels.arithmetic import Lanes, Logs, Row, blank_workspace
from pgmkit.circuit.kernels.parts import count_observed, sum_by_row
from pgmkit.circuit.kernels.passes import measure_ranges, run_jobs
from pgmkit.circuit.kernels.program import (
    FACTOR_RECORD,
    TABLE_RECORD,
    TREE_RECORD,
    Jobs,
    Layout,
    Numbers,
    Program,
    Results,
)
from pgmkit.circuit.kernels.vectors import LANES
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import allocating_kernel, array_at, int64, kernel

# A pack starts with where each piece starts, and where the last ends. Its first piece has sizes.
PIECES = 16
_NUMBERS: Any = np.arange(PIECES)
(
    _SIZES, _FACTORS, _FACTOR_AXES, _CARDS, _FIRST_STATES, _TREES, _TABLES, _AXES, _PRODUCTS,
    _GATHERED, _CODES, _JOB_TREES, _JOB_ROWS, _FIRSTS, _MEMBERS, _ROW_ENDS,
) = _NUMBERS  # fmt: skip
ROW_TOLERANCE = 1e-5  # as in PyMC's own Categorical

_measure_ranges, _run_jobs = measure_ranges.function, run_jobs.function
_count_observed, _sum_by_row = count_observed.function, sum_by_row.function


def evaluate(
    pack_at: Any, entries_at: Any, weights_at: Any, masses_at: Any, gradient_at: Any
) -> None:
    """Write each row's log mass, and add the weighted sum's gradient. The arguments are pointers.

    If the entries are not valid tables, every log mass is -inf.
    """
    pack = array_at(pack_at, array_at(pack_at, PIECES + 1)[PIECES])
    rows, size, looked_up, in_lanes, lane_entries, row_entries, tables = _piece(pack, _SIZES)
    entries, weights = array_at(entries_at, size), array_at(weights_at, rows)
    log_masses, gradient = array_at(masses_at, rows), array_at(gradient_at, size)
    if not _are_tables(entries, _piece(pack, _ROW_ENDS)):
        log_masses.fill(-np.inf)
        return
    program = _program(pack, size)
    layout, nodes = program.layout, len(program.layout.cards)
    codes = _piece(pack, _CODES).view(np.int32)[: rows * nodes].reshape((rows, nodes))
    firsts, members = _piece(pack, _FIRSTS), _piece(pack, _MEMBERS)
    count = len(_piece(pack, _JOB_ROWS))
    jobs = Jobs(_piece(pack, _JOB_TREES), _piece(pack, _JOB_ROWS), np.zeros(count))
    for row in range(rows):
        for member in range(firsts[row], firsts[row + 1]):
            jobs.weights[members[member]] += weights[row]
    results = Results(np.empty(count), np.empty(count, np.bool_), np.empty((0, 0)), gradient)
    ones, logs = np.ones(layout.cards.sum()), np.log(entries)
    numbers = Numbers(entries, ones, _measure_ranges(layout, entries, ones))
    own_jobs, own_results = _span(jobs, results, int64(0), in_lanes)
    _run_jobs(
        Lanes(*blank_workspace(int64(LANES), lane_entries, tables)),
        program,
        numbers,
        codes,
        own_jobs,
        own_results,
    )
    own_jobs, own_results = _span(jobs, results, in_lanes, count)
    _run_jobs(
        Row(*blank_workspace(int64(1), row_entries, tables)),
        program,
        numbers,
        codes,
        own_jobs,
        own_results,
    )
    for job in range(count):
        if results.spilled[job]:
            work = Logs(*blank_workspace(int64(1), max(lane_entries, row_entries), tables))
            numbers = Numbers(logs, np.zeros(len(ones)), np.ones(numbers.ranges.shape))
            own_jobs, own_results = _span(jobs, results, job, job + 1)
            _run_jobs(work, program, numbers, codes, own_jobs, own_results)
    observed = Layout(
        layout.factors[:looked_up], layout.axes, layout.cards, layout.first_states, size
    )
    totals, counts = (
        _sum_by_row(observed, codes, logs, firsts, members, results.log_masses),
        np.zeros(size),
    )
    _count_observed(observed, codes, weights, counts)
    for row in range(rows):
        log_masses[row] = totals[row]
    for entry in range(size):
        if counts[entry] != 0:
            gradient[entry] += counts[entry] / entries[entry]


@allocating_kernel
def _piece(pack: Ints, number: int) -> Ints:
    return pack[pack[number] : pack[number + 1]]


@kernel
def _are_tables(entries: Floats, row_ends: Ints) -> bool:
    for entry in entries:
        if not 0 <= entry < np.inf:
            return False
    start = 0
    for end in row_ends:
        total = 0.0
        for entry in entries[start:end]:
            total += entry
        if abs(total - 1) > ROW_TOLERANCE:
            return False
        start = end
    return True


@allocating_kernel
def _program(pack: Ints, size: int) -> Program:
    layout = Layout(
        _piece(pack, _FACTORS).view(FACTOR_RECORD),
        _piece(pack, _FACTOR_AXES),
        _piece(pack, _CARDS),
        _piece(pack, _FIRST_STATES),
        size,
    )
    places = _piece(pack, _PRODUCTS).view(np.uint32)
    return Program(
        layout,
        _piece(pack, _TREES).view(TREE_RECORD),
        _piece(pack, _TABLES).view(TABLE_RECORD),
        _piece(pack, _AXES),
        places[: len(places) // 3 * 3].reshape((len(places) // 3, 3)),
        _piece(pack, _GATHERED),
    )


@allocating_kernel
def _span(jobs: Jobs, results: Results, first: int, end: int) -> tuple[Jobs, Results]:
    return (
        Jobs(jobs.trees[first:end], jobs.rows[first:end], jobs.weights[first:end]),
        Results(
            results.log_masses[first:end],
            results.spilled[first:end],
            results.answers,
            results.gradient,
        ),
    )
