"""Exact, independent draws given evidence."""

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import decode_column, plain_index
from pgmkit.core.memory import check_memory
from pgmkit.inference.evidence import Evidence, impossible
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver


def draw_rows(
    solver: Solver, count: int, evidence: Evidence, rng: np.random.Generator
) -> pd.DataFrame:
    model, codes = solver.model, draw_codes(solver, count, evidence, rng)
    columns = {node: decode_column(codes[node], states) for node, states in enumerate(model.states)}
    return pd.DataFrame(columns).set_axis(plain_index(model.nodes), axis="columns")


def draw_codes(
    solver: Solver, count: int, evidence: Evidence, rng: np.random.Generator
) -> dict[int, np.ndarray]:
    """The clique tree draws what the evidence bears on; in a DAG the rest follow their parents."""
    model = solver.model
    needed = count * (6 * len(model.nodes) + 64)
    check_memory(needed, solver.limit, f"A sample of {count:,} rows", " or draw fewer at a time")
    codes = {node: np.full(count, code, np.int32) for node, code in evidence.observed.items()}
    factors = conditioned(model, evidence)
    if factors:
        circuit = solver.plan(factors, decoded=True)
        drawn = circuit.decode(circuit.pack([factor.table for factor in factors]), count, rng)
        if drawn is None:
            raise impossible(model, evidence)
        codes.update(zip(circuit.variables, drawn, strict=True))
    if model.directed:
        for node in model.parents_first():
            if node not in codes:
                parents = tuple(codes[parent] for parent in model.parents[node])
                codes[node] = _draw_states(model.tables[node], parents, rng.random(count))
    return codes


def _draw_states(
    cpd: np.ndarray, parents: tuple[np.ndarray, ...], chances: np.ndarray
) -> np.ndarray:
    rows = np.ravel_multi_index(parents, cpd.shape[:-1]) if parents else 0
    bounds = cpd.reshape(-1, cpd.shape[-1]).cumsum(axis=1).T
    # Scaled by the row's own sum, so that rounding cannot reach a last state of probability zero.
    chances = chances * bounds[-1][rows]
    codes = np.zeros(len(chances), np.int32)
    for bound in bounds[:-1]:
        codes += chances >= bound[rows]
    return codes
