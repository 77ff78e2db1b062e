"""A circuit for many runs, which skips the products that its factors' support rules out.

An entry whose belief is zero with every supported entry at 1 is zero under any tables and any
evidence. Steps that are small, or mostly such zeros, become lists of the products that matter, and
the tables between them keep only the entries that matter (after Jensen and Andersen, 1990).
"""

from collections.abc import Sequence

import numpy as np

from pgmkit.circuit.circuit import Circuit
from pgmkit.circuit.kernels.arithmetic import zero
from pgmkit.circuit.kernels.program import DENSE, NOWHERE, PROBE, Program
from pgmkit.circuit.layout import count_operations, place_tables, starts_of, with_listed_steps
from pgmkit.circuit.plan import Plan
from pgmkit.core.arrays import Bools
from pgmkit.core.memory import Budget

_BYTES_PER_ENTRY = 128
_MOST_ENTRIES, _MOST_WORK = 20_000_000, 200_000_000
_CHUNK = 2**16


def compile_for_reuse(plan: Plan, budget: Budget, support: Sequence[Bools] | None) -> Circuit:
    """``support`` marks the entries that may be above zero; by default, all.

    The circuit must only be bound to tables that are zero elsewhere, and its gradient there means
    nothing.
    """
    circuit = plan.compile(budget)
    program = circuit.program
    affordable = circuit.entries <= min(budget.memory / _BYTES_PER_ENTRY, _MOST_ENTRIES)
    if affordable and plan.work <= _MOST_WORK:
        # Lists hold addresses, so each table needs a place of its own.
        place_tables(program.trees, program.tables)
        if support is None or all(mask.all() for mask in support):
            program = with_listed_steps(program, np.ones(program.tables["size"].sum(), bool))
        else:
            live = _live_entries(plan, circuit, support)
            program = _compacted(with_listed_steps(program, live), live)
    return Circuit(program, circuit.slots, circuit.has_gradient, budget, budget.memory / 8)


def _live_entries(plan: Plan, circuit: Circuit, support: Sequence[Bools]) -> Bools:
    """Those that are above zero on the way up, and whose message is on the way down."""
    sliced, codes = plan.goal.sliced, circuit.unobserved()
    codes[0, list(sliced)] = 0
    masks = []
    for scope, mask in zip(plan.scopes, support, strict=True):
        axes = tuple(axis for axis, variable in enumerate(scope) if variable in sliced)
        masks.append(np.broadcast_to(mask.any(axes, keepdims=True), mask.shape) if axes else mask)
    live = np.ones(circuit.program.tables["size"].sum(), bool)
    for goes_down in (False, True):
        trees, tables = circuit.program.trees.copy(), circuit.program.tables.copy()
        tables["wanted"], tables["varies"] = goes_down & (tables["kind"] >= DENSE), True
        place_tables(trees, tables)
        count_operations(trees, tables)
        program = circuit.program._replace(trees=trees, tables=tables)
        _, work = (
            Circuit(program, circuit.slots, False, circuit.budget).bind(masks).propagate(codes)
        )
        live &= work.values[: len(live)] > zero(work)
    return live


def _compacted(program: Program, live: Bools) -> Program:
    """Drop the entries that are not live from the tables that only listed steps touch."""
    tables, products = program.tables, program.products
    dense = tables[tables["kind"] == DENSE]
    is_whole = np.isin(tables["kind"], [PROBE, DENSE])
    is_whole[[*dense["left"], *dense["right"], -1]] = True
    stored = live | is_whole.repeat(tables["size"])
    addresses = np.cumsum(stored, dtype=np.uint32) - stored
    for first in range(0, len(products), _CHUNK):
        products[first : first + _CHUNK] = addresses[products[first : first + _CHUNK]]
    offsets = []
    is_gathered = (tables["kind"] < PROBE) & ~(is_whole & (tables["first_listed"] == NOWHERE))
    for start, size, first in tables[["start", "size", "first_listed"]][is_gathered].tolist():
        kept = np.flatnonzero(stored[start : start + size])
        offsets.append(kept if first == NOWHERE else program.gathered[first + kept])
    tables["size"] = np.add.reduceat(stored, tables["start"], dtype=np.int64)
    tables["first_listed"][is_gathered] = starts_of(tables["size"][is_gathered])
    place_tables(program.trees, tables)
    count_operations(program.trees, tables)
    return program._replace(gathered=np.concatenate([np.empty(0, np.int64), *offsets]))
