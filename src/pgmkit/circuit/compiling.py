"""Filling numba's cache ahead of time, for an image or a CI job."""

import numpy as np

from pgmkit.circuit.kernels import SUM, run_chain
from pgmkit.circuit.rows import Route, RowPlanner
from pgmkit.core.memory import Budget
from pgmkit.core.tables import Tables
from pgmkit.elimination.search import search_order


def compile_kernels() -> None:
    """Run every kernel on a small job. Each is compiled once, for the types that all jobs use."""
    tables, routes = Tables([2, 2], [(0, 1)]), list[Route](["listed", "parts"])
    entries = np.ones(tables.size)
    for route in routes:
        planner = RowPlanner(tables, Budget(2**20), differentiated=[0], route=route)
        likelihood = planner.lay(np.array([[0, -1], [-1, 1]]), np.ones(2))
        likelihood.gradient(entries)
    likelihood.draw_counts(entries, np.random.default_rng(0))
    no_products, no_rows, no_steps = np.empty((0, 3), np.uint32), np.empty((0, 1)), np.arange(0)
    run_chain(no_products, entries, 0, no_rows, False, no_steps, no_steps, no_rows, entries, SUM)
    ring = [{(node - 1) % 8, (node + 1) % 8} for node in range(8)]
    search_order(ring, [10] * 8, runs=10**6, effort=0.1)
