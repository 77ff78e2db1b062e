"""The posterior of CPDs given rows with gaps, by data augmentation (Tanner and Wong, 1987).

A sweep draws all that each row leaves unobserved, exactly and together, and then every CPD row from
its Dirichlet distribution given the completed rows.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmkit.bayes.dirichlet import log_gammas
from pgmkit.circuit.imputation import Imputer
from pgmkit.circuit.likelihood import Likelihood
from pgmkit.core.arrays import Codes, Floats
from pgmkit.core.cached import cached
from pgmkit.core.effective_sizes import LEAST_ESS, effective_sizes
from pgmkit.core.graph import closure
from pgmkit.core.labels import Label, listing
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.progress import progress_bar
from pgmkit.core.rows import Rows, stack_rows
from pgmkit.core.threads import run_tasks
from pgmkit.errors import InvalidDataError, warn
from pgmkit.fitting.counting import observe
from pgmkit.fitting.em import EM
from pgmkit.fitting.expectation import Expectation, in_one_partition, row_planner
from pgmkit.fitting.hidden import latent_nodes
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.starts import Effort, find_peaks

_COPIES_OF_THE_DRAWS = 3
_RUNS = 5_000
_CHAINS, _DRAWS = 4, 1_000
_MOST_OPERATIONS, _OPERATIONS_AROUND_A_SWEEP = 30_000_000_000, 200_000
_MOST_UNALIGNED = 0.05
# Below this a sweep is mostly Python, which threads only slow down.
_OPERATIONS_WORTH_A_THREAD = 700_000


class Run(NamedTuple):
    chains: int
    draws: int
    tune: int
    thin: int = 1


class OpenPosterior:
    """Dirichlet rows, with the tables' pseudo-counts as parameters, times some rows' likelihood.

    ``counted`` has the nodes that were observed in other rows, which those parameters now hold.
    """

    def __init__(
        self,
        space: ParameterSpace,
        rows: Rows,
        nodes: list[Label],
        counted: set[int],
        budget: Budget,
        seed: int,
    ) -> None:
        self.space, self.rows, self.budget, self.seed = space, rows, budget, seed
        self.nodes, self.counted, self.tables = nodes, counted, space.tables
        seen = np.flatnonzero(rows.codes.max(axis=0, initial=-1) >= 0).tolist()
        # A node with nothing observed below it keeps its prior, and has no labels to swap.
        self.hidden = sorted(
            closure([scope[:-1] for scope in self.tables.scopes], seen).difference(seen, counted)
        )

    def with_row(self, codes: Codes) -> "OpenPosterior":
        """After one more row, and with the same labels for the hidden states."""
        rows = stack_rows([self.rows, Rows(codes, np.ones(1))])
        wider = OpenPosterior(self.space, rows, self.nodes, self.counted, self.budget, self.seed)
        wider.pivot = self.pivot
        return wider

    @cached
    def mixed_draws(self) -> Floats:
        """Seeded draws, thinned until they mix or that would take too long."""
        rng, thin = np.random.default_rng(self.seed), 1
        sweep = self.likelihood.schedule.operations + _OPERATIONS_AROUND_A_SWEEP
        most = max(1, int(_MOST_OPERATIONS / (_CHAINS * _DRAWS * sweep)))
        while True:
            draws = self.draw(Run(_CHAINS, _DRAWS, _DRAWS * thin // 5, thin), rng)
            entries = np.moveaxis(draws, -1, 0)
            least = effective_sizes_of(entries).min()
            if least >= LEAST_ESS or 2 * thin > most:
                break
            thin = min(most, max(2 * thin, math.ceil(1.5 * thin * LEAST_ESS / least)))
        if least < LEAST_ESS:
            warn(
                f"The draws have not mixed: the worst entry has {least:.0f} effective draws, and "
                f"needs {LEAST_ESS}. See the columns ess and mcse of summary(), or draw more with "
                "pk.sample."
            )
        return draws

    @cached
    def pivot(self) -> Floats:
        """The best fit by EM. Chains start there, and hidden states take their labels from it."""
        if not len(self.rows.weights):
            return self.space.normalised(self.space.pseudo_counts)
        pieces = in_one_partition(self.rows)
        method = EM(self.space, Expectation(pieces, self.space, self.budget))
        effort = Effort(10 if self.hidden else 1, np.random.default_rng(self.seed), 1e-7, 500)
        return find_peaks(method, observe(pieces, self.tables), effort).best[0].entries

    def draw(self, run: Run, rng: np.random.Generator) -> Floats:
        """(chain, draw, entry), with the hidden states aligned."""
        if (self.rows.weights % 1).any() or self.rows.weights.sum() > 2**53:
            raise InvalidDataError(
                "Gibbs sampling completes each row that has gaps, so their weights must be whole "
                "numbers, 2**53 at most in all. Use pk.sample(method='nuts') or pk.fit_network."
            )
        shape = run.chains, run.draws, self.tables.size
        needed = 8 * _COPIES_OF_THE_DRAWS * np.prod(shape, dtype=float)
        check_memory(needed, self.budget.memory, "Sampling", ", or ask for fewer draws")
        start, draws, stop = self.pivot, np.empty(shape), np.zeros(1, bool)
        sweeps, imputer = run.tune + run.draws * run.thin, Imputer(self.likelihood)

        def run_chain(chain: int, own: np.random.Generator, advance: Callable[[], None]) -> None:
            entries = start
            for sweep in range(-run.tune, sweeps - run.tune):
                if stop[0]:
                    return
                entries = self._draw_tables(imputer.counts(entries, own), own)
                if sweep >= 0:
                    draws[chain, sweep // run.thin] = entries
                advance()

        is_heavy = self.likelihood.schedule.operations > _OPERATIONS_WORTH_A_THREAD
        threads = min(
            self.budget.threads, self.budget.memory // (48 * self.likelihood.circuit.entries + 1)
        )
        generators = map(np.random.default_rng, rng.integers(2**63, size=run.chains))
        with progress_bar("Sampling", run.chains * sweeps) as advance:
            tasks = [
                partial(run_chain, chain, own, advance) for chain, own in enumerate(generators)
            ]
            run_tasks(tasks, max(1, int(threads)) if is_heavy else 1, stop, lambda _: None)
        self.align(draws)
        return draws

    @cached
    def likelihood(self) -> Likelihood:
        return row_planner(self.space, self.budget, in_lanes=False).lay(*self.rows, runs=_RUNS)

    def align(self, draws: Floats) -> None:
        """Relabel exchangeable hidden states to match the pivot, and warn of others that swap."""
        flat, swapping = draws.reshape(-1, draws.shape[-1]), []
        for node in latent_nodes(self.space, observe(in_one_partition(self.rows), self.tables)):
            if node.variables[0] not in self.hidden:
                continue
            groups = node.groups
            if len(set(groups.tolist())) < len(groups):
                node.relabel(flat, node.nearest_orders(flat, self.pivot, groups))
            orders = node.nearest_orders(flat, self.pivot, np.zeros_like(groups))
            if (groups[orders] != groups).any(axis=1).mean() > _MOST_UNALIGNED:
                swapping.append(self.nodes[node.variables[0]])
        if swapping:
            warn(
                f"The states of the hidden {listing(swapping)} swap meanings between draws, so "
                "means mix them up. Give them one prior, so that they can be aligned, or priors "
                "that tell them apart more firmly."
            )

    def _draw_tables(self, counts: Floats, rng: np.random.Generator) -> Floats:
        alpha, tables = self.space.pseudo_counts + counts, self.tables
        logs = log_gammas(alpha, (), rng)
        entries = np.exp(
            logs - np.maximum.reduceat(logs, tables.row_starts).repeat(tables.row_lengths)
        )
        return entries / tables.row_totals(entries)


def effective_sizes_of(entries: Floats) -> Floats:
    """For each (chain, draw) array of a stack. One that the prior fixes is known exactly."""
    blocks = np.array_split(entries, 1 + len(entries) // 100)
    sizes = np.concatenate([effective_sizes(np.ascontiguousarray(block)) for block in blocks])
    return np.where(np.ptp(entries, axis=(1, 2)) > 0, sizes, math.inf)
