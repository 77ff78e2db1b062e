"""Exact completions of the same rows under ever new tables, as a Gibbs sampler needs them."""

import math

import numpy as np

from pgmkit.circuit.circuit import Bound, call
from pgmkit.circuit.kernels.arithmetic import Logs, Row, blank_workspace
from pgmkit.circuit.kernels.imputing import impute_jobs
from pgmkit.circuit.kernels.program import DENSE, Jobs, Program
from pgmkit.circuit.kernels.unrolled import Unrolled, evaluate_places, send_tokens, unroll_jobs
from pgmkit.circuit.likelihood import Likelihood
from pgmkit.core.arrays import Bools, Floats

_MOST_UNROLLED, _BYTES_EACH = 2**22, 40  # products and places
# Where no entry is above 1, a job loses less than 1e-300 to underflow for each term that it sums.
_LEAST_MASS_PER_TERM = 1e-280


class Imputer:
    """Small jobs are unrolled, as far as memory allows, and the rest walk their trees.

    The weights must be whole, and every factor differentiated. Threads may share it.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.observed_counts = likelihood, likelihood.observed_counts
        program, jobs = likelihood.circuit.program, likelihood.schedule.jobs
        room = min(_MOST_UNROLLED, likelihood.circuit.budget.memory / (8 * _BYTES_EACH))
        sizes = _unrolled_sizes(program)[jobs.trees]
        is_small = sizes <= room
        is_small &= np.cumsum(np.where(is_small, sizes, 0)) <= room - program.layout.size
        self.small, self.large = jobs.take(is_small), jobs.take(~is_small)
        if is_small.any():
            self.unrolled = self._unroll(int(sizes[is_small].sum()))
            terms = self._values(np.ones(program.layout.size))[self.unrolled.roots]
            self.least_masses = _LEAST_MASS_PER_TERM * np.maximum(terms, 1)

    def counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        """Complete each row with an exact draw, and count the entries that the rows then pick."""
        counts, left_over = self.observed_counts.copy(), self.small
        if len(self.small.rows) and entries.max() <= 1:
            values = self._values(entries)
            is_safe = values[self.unrolled.roots] > self.least_masses
            weights, work = self.small.weights * is_safe, len(self.unrolled.products)
            send_tokens(self.unrolled, values, weights, rng, counts, operations=work)
            left_over = self.small.take(~is_safe)
        for jobs in (left_over, self.large):
            if len(jobs.rows):
                spilled = self._walk(Row, jobs, entries, rng, counts)
                if spilled.any():
                    self._walk(Logs, jobs.take(spilled), entries, rng, counts)
        return counts

    def _values(self, entries: Floats) -> Floats:
        return evaluate_places(self.unrolled, entries, operations=len(self.unrolled.products))

    def _walk(
        self,
        kind: type[Row | Logs],
        jobs: Jobs,
        entries: Floats,
        rng: np.random.Generator,
        counts: Floats,
    ) -> Bools:
        """Add to the counts, but for the jobs that spill."""
        circuit, codes = self.likelihood.circuit, self.likelihood.codes
        bound, spilled = Bound(circuit, entries), np.empty(len(jobs.rows), bool)
        work = circuit.workspace(kind, circuit.entries, object())
        arguments = work, circuit.program, bound.numbers(kind), codes, jobs, rng, spilled, counts
        call(impute_jobs, arguments, circuit.program.trees["operations"][jobs.trees].sum())
        circuit.release(work, object())
        return spilled

    def _unroll(self, room: int) -> Unrolled:
        program, jobs = self.likelihood.circuit.program, self.small
        work = Row(*blank_workspace(1, int(program.trees["entries"][jobs.trees].max()), 0))
        products, roots = np.empty((room, 3), np.uint32), np.empty(len(jobs.rows), np.int64)
        count, places = unroll_jobs(
            work, program, self.likelihood.codes, jobs, products, roots, operations=5 * room
        )
        products = products[np.argsort(products[:count, 2], kind="stable")]
        firsts = np.searchsorted(products[:, 2], np.arange(places + 1)).astype(np.uint32)
        return Unrolled(products, firsts, roots)


def _unrolled_sizes(program: Program) -> Floats:
    """By tree: its products and entries, or infinity if a step is too large to have a list."""
    tables = program.tables
    sizes = np.where(tables["kind"] == DENSE, math.inf, tables["terms"] + tables["size"])
    return np.add.reduceat(sizes, program.trees["first"])
