"""Exact, independent draws given evidence."""

import numpy as np
import pandas as pd

from pgmkit.adapters.to_pandas import decode_column, plain_index
from pgmkit.circuit.plan import Goal
from pgmkit.core.arrays import Floats
from pgmkit.core.memory import check_memory
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver


def draw_rows(
    solver: Solver, count: int, evidence: Evidence, rng: np.random.Generator
) -> pd.DataFrame:
    model, codes = solver.model, draw_codes(solver, count, evidence, rng)
    columns = {node: decode_column(codes[node], states) for node, states in enumerate(model.states)}
    return pd.DataFrame(columns, copy=False).set_axis(plain_index(model.nodes), axis="columns")


def draw_codes(
    solver: Solver, count: int, evidence: Evidence, rng: np.random.Generator
) -> dict[int, np.ndarray]:
    """The clique tree draws what the evidence bears on; in a DAG the rest follow their parents."""
    model = solver.model
    needed = count * (6 * len(model.nodes) + 64)
    work = f"A sample of {count:,} rows"
    check_memory(needed, solver.budget.memory, work, " or draw fewer at a time")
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
                parents = tuple(codes[parent] for parent in model.parents[node])
                codes[node] = draw_states(model.tables[node], parents, rng.random(count))
    return codes


def draw_states(cpd: Floats, parents: tuple[np.ndarray, ...], chances: Floats) -> np.ndarray:
    """A state for each uniform number, by bisection in its row of the CPD."""
    card = cpd.shape[-1]
    if parents and 0 < len(chances) * card < cpd.size:
        cpd, parents = cpd[parents], (np.arange(len(chances)),)  # only the rows that are needed
    starts = np.ravel_multi_index(parents, cpd.shape[:-1]) * card if parents else 0
    bounds = cpd.cumsum(axis=-1).ravel()
    # Scaled by the row's own sum, so that rounding cannot reach a last state of probability zero.
    chances = chances * bounds[starts + card - 1]
    codes = np.zeros(len(chances), np.min_scalar_type(-2 * card))
    for bit in reversed(range((card - 1).bit_length())):
        passed = (
            bounds[starts + np.minimum(codes + (1 << bit), card).astype(np.intp) - 1] <= chances
        )
        codes += passed.astype(codes.dtype) << bit
    return codes
