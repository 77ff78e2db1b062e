"""Exact, independent draws given evidence."""

import numpy as np
import pandas as pd

from pgmkit.adapters.to_pandas import decode_column, frame_of_columns
from pgmkit.circuit.decoding import draw_given_parents
from pgmkit.circuit.plan import Goal
from pgmkit.core.memory import check_memory
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver


def draw_rows(
    solver: Solver, count: int, evidence: Evidence, rng: np.random.Generator
) -> pd.DataFrame:
    model, codes = solver.model, draw_codes(solver, count, evidence, rng)
    columns = {
        model.nodes[node]: decode_column(codes[node], model.states[node]) for node in sorted(codes)
    }
    return frame_of_columns(columns, pd.RangeIndex(count))


def draw_codes(
    solver: Solver, count: int, evidence: Evidence, rng: np.random.Generator
) -> dict[int, np.ndarray]:
    """The clique tree draws what the evidence bears on; in a DAG the rest follow their parents."""
    model = solver.model
    needed = count * (6 * len(model.nodes) + 64)
    work = f"A sample of {count:,} rows"
    check_memory(needed, solver.budget.memory, work, " or ask for fewer draws at a time")
    codes = {node: np.full(count, code, np.int32) for node, code in evidence.observed.items()}
    factors = conditioned(model, evidence)
    if factors:
        drawn = solver.compute(factors, Goal(decoded=True)).draw(max(count, 1), rng)
        if drawn is None:
            raise solver.impossible(evidence)
        codes |= {node: drawn[:count, node] for factor in factors for node in factor.scope}
    if model.directed:
        for node in model.parents_first():
            if node not in codes:
                parents = [codes[parent] for parent in model.parents[node]]
                codes[node] = draw_given_parents(model.tables[node], parents, count, rng)
    return codes
