"""Filling numba's cache ahead of time, for an image or a CI job."""

import numpy as np

from pgmkit.circuit.rows import Route, RowPlanner
from pgmkit.core.memory import Budget
from pgmkit.core.rows import Rows
from pgmkit.core.tables import Tables
from pgmkit.elimination.search import search_order
from pgmkit.learning.scores import Criterion, FamilyScores
from pgmkit.sequences.cases import Sequences
from pgmkit.sequences.likelihood import SequenceLikelihood


def compile_kernels() -> None:
    """Run every kernel on a small job. Each is compiled once, for the types that all jobs use."""
    tables, rng = Tables([2, 2], [(0,), (0, 1)]), np.random.default_rng(0)
    entries, with_gaps = np.ones(tables.size), np.array([[0, -1], [-1, 1]])

    def planner(route: Route) -> RowPlanner:
        return RowPlanner(tables, Budget(2**20), differentiated=[1], route=route)

    for route in list[Route](["listed", "parts"]):
        rows = planner(route).lay(with_gaps, np.ones(2))
        rows.gradient(entries)
    rows.draw_counts(entries, rng)

    # The same tables are a chain, whose second step is not seen.
    chain = Sequences(with_gaps[:1].T, np.array([2]), np.ones(1))
    for route in list[Route](["listed", "dense"]):
        steps = SequenceLikelihood(planner(route), 1, chain)
        steps.gradient(entries)
    steps.complete(entries, None)

    ring = [{(node - 1) % 8, (node + 1) % 8} for node in range(8)]
    search_order(ring, [10] * 8, runs=10**6, effort=0.1)
    wide = Rows(rng.integers(2, size=(2, 100)), np.ones(2))
    FamilyScores(wide, [2] * 100, Criterion("bic", 2, 1)).changed(0, frozenset())
