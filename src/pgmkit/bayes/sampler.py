"""The posterior where it has no closed form: its conjugate part times the open rows' likelihood.

That likelihood may have several modes, and a chain that stays in one looks as if it had converged.
So chains start from different peaks, and jump between the modes that differ by a node's labels.
Whichever method made them, the draws then have their exchangeable states aligned, and are examined
for the signs that their means are not to be trusted.
"""

from __future__ import annotations

import math

import numpy as np

from pgmkit.bayes import gibbs, modes
from pgmkit.bayes.open_cases import OpenCases
from pgmkit.bayes.relabelling import Relabelling
from pgmkit.core.arrays import Codes, Floats
from pgmkit.core.cached import cached
from pgmkit.core.effective_sizes import LEAST_ESS, effective_sizes, split_chains
from pgmkit.core.labels import listing
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import stack
from pgmkit.errors import InvalidDataError, InvalidModelError, warn
from pgmkit.fitting.hidden import LatentNode
from pgmkit.problem.counting import state_layout
from pgmkit.problem.dataset import one_case

_COPIES_OF_THE_DRAWS = 3
# Eight chains leave room for four lesser peaks. Chains start near their peaks, so the warm-up is
# short: ten independent draws' worth, in a run that reaches LEAST_ESS without thinning.
_CHAINS, _DRAWS, _WARM_UP = 8, 500, 100
# In the engine's units, which are about nanoseconds: the passes of the longest run, and NumPy's
# part in a sweep. A pass that draws took two to five times as long as one that sums.
_MOST_COST, _COST_AROUND_A_SWEEP = 1.5e10, 1.5e5
_PATIENT_THIN = 8  # chains that are still stuck apart then would need at least 25 times as long
_MOST_SWAPPED = 0.05  # the share of the draws
_LARGEST_R_HAT, _FEWEST_DRAWS_FOR_R_HAT = 1.1, 100
# A sweep puts a row in an empty entry with a chance of about its pseudo-count, and a way to another
# mode may need several such steps. On enumerated posteriors of 11 rows, means were up to 44 stated
# errors off at a pseudo-count of 0.01, 7 at 0.05, and 3 at 0.1. Many rows never all leave an entry.
_SMALLEST_SAFE_PRIOR, _SAFE_COUNT = 0.1, 10
# A prior row that is worth less favours tables of zeros and ones, each of which is a mode, and is
# refused. In a heavier row a tiny pseudo-count is only a rare event, as in an expert's table.
_LIGHTEST_ROW = 1


class Sampler:
    """Draws are arrays (chain, draw, entry). ``seed`` is for the peaks and the default draws."""

    def __init__(self, data: OpenCases, seed: int) -> None:
        self.data, self.seed, self.conjugate = data, seed, data.conjugate
        self.tables, self.alpha = data.conjugate.tables, data.conjugate.alpha
        self.nodes = modes.nodes_with_modes(data)
        seen = state_layout(self.tables).split(data.observed.state_counts)
        self.hidden = {n for n in self.nodes if not any(seen[v].any() for v in n.variables)}
        self.exchangeable = [n for n in self.nodes if len(set(n.groups)) < len(n.groups)]

    def with_row(self, codes: Codes) -> Sampler:
        """After one more row, and with the same numbering of the hidden states."""
        data, model = self.data, self.conjugate.specification
        cases = stack([data.cases, one_case(model, codes)])
        weight, budget = data.observed.weight + model.slices, data.problem.budget
        wider = Sampler(OpenCases(self.conjugate, cases, weight, budget), self.seed)
        wider.pivot = self.pivot
        return wider

    @cached
    def peaks(self) -> list[tuple[Floats, Floats]]:
        """The entries and the open rows' expected counts at each, the heaviest first."""
        if not len(self.data.cases.weights):
            return [(self.data.space.normalised(self.alpha), np.zeros(self.tables.size))]
        found = modes.heavy_peaks(self.data, self.seed)
        return [(peak.entries, peak.counts) for peak in found]

    @cached
    def pivot(self) -> Floats:
        """The heaviest peak, with its exchangeable states in the order of a fit's."""
        peak = self.peaks[0][0].copy()
        if self.exchangeable:
            fit = modes.best_fit(self.data, self.seed)
            for node in self.exchangeable:
                node.relabel(peak, node.nearest_orders(peak[None], fit, node.groups)[0])
        return peak

    def starts(self, chains: int, rng: np.random.Generator) -> Floats:
        """Logs, as (chain, entry). Every other chain takes a lesser peak, while they last."""
        is_sparse = self.tables.row_totals(self.conjugate.prior) < _LIGHTEST_ROW
        for entry in filter(is_sparse.__getitem__, self._sticky_entries):
            raise InvalidModelError(self._of_a_tiny_prior(entry))
        best, *lesser = (counts for _, counts in self.peaks)
        if lesser and chains == 1:
            warn(
                f"The posterior has {len(self.peaks)} peaks of comparable mass, and one chain "
                "cannot show whether it visits them all. Run several chains."
            )
        counts = np.tile(best, (chains, 1))
        for chain, peak in zip(range(1, chains, 2), lesser, strict=False):
            counts[chain] = peak
        return gibbs.init(self.conjugate, counts, rng)

    def target(self, chains: int, sweeps: int) -> gibbs.Target:
        """For a run of this length, which decides how much the engine's set-up may cost."""
        # The engine loads its kernels for a job that repays half of that, in the hope of more jobs.
        # A posterior is often the only one, so only half of its run is declared.
        likelihood = self.data.problem.lay(self.data.cases, 1 + sweeps // 2, chains)
        relabelling = Relabelling(self.data, self.nodes, likelihood)
        return gibbs.Target(self.conjugate, likelihood, relabelling)

    def draw(
        self, chains: int, tune: int, draws: int, thin: int, rng: np.random.Generator
    ) -> Floats:
        """By Gibbs sampling, and not yet aligned."""
        self._check_run(chains * draws)
        target = self.target(chains, tune + draws * thin)
        return gibbs.run_chains(target, self.starts(chains, rng), tune, draws, thin, rng)[1]

    @cached
    def default_draws(self) -> tuple[Floats, Floats]:
        """Seeded draws and each entry's ESS, from a run that is doubled until it mixes.

        It also ends if a longer one is not affordable, or if the chains are so far apart that none
        would mix them: then each is worth no more than a draw or two.
        """
        self._check_run(_CHAINS * _DRAWS)
        rng, thin = np.random.default_rng(self.seed), 1
        target, state = self.target(_CHAINS, _WARM_UP + _DRAWS), self.starts(_CHAINS, rng)
        state, draws = gibbs.run_chains(target, state, _WARM_UP, _DRAWS, thin, rng)
        while True:
            swapping = self.align(draws)
            sizes = effective_sizes_of(np.moveaxis(draws, -1, 0))
            least, thin = sizes.min(), 2 * thin
            is_stuck = thin > _PATIENT_THIN and least < 2 * _CHAINS
            if least >= LEAST_ESS or is_stuck:
                break
            target = self.target(_CHAINS, _DRAWS // 2 * thin)
            if _DRAWS * thin * (target.likelihood.cost + _COST_AROUND_A_SWEEP) > _MOST_COST:
                break
            state, more = gibbs.run_chains(target, state, 0, _DRAWS // 2, thin, rng)
            draws = np.hstack([draws[:, 1::2], more])
        self.warn_of_modes(draws, swapping)
        if least < LEAST_ESS:
            warn(
                f"The draws have not mixed: the worst entry has {least:.0f} effective draws, and "
                f"needs {LEAST_ESS}. See the columns ess and mcse of summary(), or draw more with "
                "pk.sample."
            )
        return draws, sizes

    def align(self, draws: Floats) -> list[LatentNode]:
        """Give exchangeable states the pivot's order, in place. Returns the nodes to warn of.

        A node with labelled rows has a meaning of its own, and its draws are left as they are
        unless its states swap. Aligning states that merely overlap would push their means apart.
        """
        flat, swapping = draws.reshape(-1, self.tables.size), []
        some = flat[:: 1 + len(flat) // 400]  # enough to measure a share of a twentieth
        for node in self.nodes:
            swaps = node.groups.any() and self._swaps_meanings(node, some)
            if node in self.exchangeable and (swaps or node in self.hidden):
                node.relabel(flat, node.nearest_orders(flat, self.pivot, node.groups))
            if swaps:
                swapping.append(node)
        return swapping

    def warn_of_modes(self, draws: Floats, swapping: list[LatentNode]) -> None:
        model = self.conjugate.specification
        if swapping:
            names = [model.nodes[variable] for node in swapping for variable in node.variables]
            warn(
                f"The states of {listing(names)} swap meanings between draws: the posterior has "
                "modes that differ in which state is which, so a mean may mix them up. Label some "
                "rows of each state, or give priors that tell the states apart firmly. States "
                "with no labels and one prior are aligned, and numbered as in a fit."
            )
        if draws.shape[1] >= _FEWEST_DRAWS_FOR_R_HAT:
            halves = split_chains(np.moveaxis(draws, -1, 0))
            means, within = halves.mean(axis=2), halves.var(axis=2).mean(axis=1)
            # R-hat² is 1 + between / within (Gelman and Rubin, 1992).
            excess = means.var(axis=1, ddof=1) - (_LARGEST_R_HAT**2 - 1) * within
            if excess[worst := int(excess.argmax())] > 1e-20:  # above a constant's rounding
                warn(
                    f"The chains disagree: {model.entry_name(worst)} averages "
                    f"{means[worst].min():.3g} in one stretch and {means[worst].max():.3g} in "
                    "another. The posterior has several modes of comparable mass that they seldom "
                    "cross, or the run is too short, so means may be far off. Look at each chain "
                    "of pk.sample alone, draw more, or use a firmer prior."
                )
        if (sticky := self._sticky_entries).size:
            warn(self._of_a_tiny_prior(sticky[0]))

    def _of_a_tiny_prior(self, entry: int) -> str:
        return (
            f"{self.conjugate.specification.entry_name(entry)} has a pseudo-count of only "
            f"{self.alpha[entry]:.2g}. With gaps, that can split the posterior into modes that "
            "chains never cross, so means may be further off than their mcse. Use pseudo-counts of "
            "0.1 or more, or of 0 to rule an entry out."
        )

    def _swaps_meanings(self, node: LatentNode, draws: Floats) -> bool:
        """Whether many draws are nearer to the pivot under another labelling."""
        orders = node.nearest_orders(draws, self.pivot, np.zeros_like(node.groups))
        if node in self.hidden:
            return (node.groups[orders] != node.groups).any(axis=1).mean() > _MOST_SWAPPED
        if (orders != np.arange(len(node.groups))).any(axis=1).mean() <= _MOST_SWAPPED:
            return False
        # One wide mode has such draws too. Only between separate modes does relabelling halve some
        # entry's standard deviation: on two flat entries, sorting them takes off a fifth.
        relabelled = draws.copy()
        node.relabel(relabelled, orders)
        return (2 * relabelled.std(axis=0) < draws.std(axis=0)).any()

    @cached
    def _sticky_entries(self) -> np.ndarray:
        """Those with a tiny pseudo-count that open rows can use, and might all leave."""
        is_sticky = (self.alpha > 0) & (self.alpha < _SMALLEST_SAFE_PRIOR)
        is_sticky &= self.peaks[0][1] < _SAFE_COUNT
        if is_sticky.any():
            is_sticky &= self.data.problem.gradient(self.data.space.uniform).values > 0
        return np.flatnonzero(is_sticky)

    def _check_run(self, draws: int) -> None:
        if (self.data.cases.weights % 1).any() or self.data.cases.weights.sum() > 2**53:
            raise InvalidDataError(
                "Gibbs sampling completes each row that has gaps, so their weights must be whole "
                "numbers, 2**53 at most in all. Use pk.sample(method='nuts') or pk.fit_network."
            )
        needed = 8 * _COPIES_OF_THE_DRAWS * draws * self.tables.size
        check_memory(
            needed, self.data.problem.budget.memory, "Sampling", ", or ask for fewer draws"
        )


def effective_sizes_of(entries: Floats) -> Floats:
    """For each (chain, draw) array of a stack. One that the prior fixes is known exactly."""
    blocks = np.array_split(entries, 1 + len(entries) // 100)
    sizes = np.concatenate([effective_sizes(np.ascontiguousarray(block)) for block in blocks])
    return np.where(np.ptp(entries, axis=(1, 2)) > 0, sizes, math.inf)
