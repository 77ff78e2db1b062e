"""A Markov move between modes that differ only in which of a node's states is which.

Permuting a node's states in all its tables leaves the probability of a row that does not observe
the node as it was. If most rows are such, the posterior has a mode for each permutation. A few
labelled rows, or an uneven prior, make their masses differ, and small steps never cross the valleys
between them. This move jumps across.

It proposes to rotate a few of one node's states. The inverse rotation is proposed as often, and a
permutation of the entries keeps volume. So the posterior stays as it is if the proposal is accepted
with odds equal to the ratio of the posterior densities (Barker, 1965). Metropolis's rule would do
too, but between equal modes it alternates, and thinning by two would then hide one of them.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pgmkit.bayes.open_cases import OpenCases
from pgmkit.core.arrays import Floats, Ints
from pgmkit.fitting.hidden import LatentNode
from pgmkit.problem.problem import AnyLikelihood


class Relabelling:
    """The move, for all the chains of a likelihood. They share a proposal, and decide apart."""

    def __init__(
        self, data: OpenCases, nodes: Sequence[LatentNode], likelihood: AnyLikelihood
    ) -> None:
        self.alpha, self.data, self.likelihood = data.space.pseudo_counts, data, likelihood
        # A node whose states are all exchangeable has only modes that alignment will merge.
        self.nodes = [node for node in nodes if node.groups.any()]
        # A try may cost as much as a sweep. So the chance of one falls with the square of the share
        # of rows that leave the node empty: at a fifth, where it is all but hopeless, it is 4%.
        chances = np.array([data.share_empty[node.variables].max() ** 2 for node in self.nodes])
        self.thresholds = chances.cumsum() * chances.max(initial=0) / chances.sum()
        self._sources = lru_cache(32)(self._find_sources)

    def step(self, log_entries: Floats, rng: np.random.Generator) -> Floats:
        """From and to (chain, entry)."""
        chosen = np.searchsorted(self.thresholds, rng.random())
        if chosen == len(self.nodes):
            return log_entries
        node, support = self.nodes[chosen], self.alpha > 0
        # Swaps alone can get stuck, but a labelling that is not the best has a better rotation.
        rotated = rng.permutation(len(node.groups))[: 1 + rng.geometric(0.5)]
        proposal = log_entries[:, self._sources(node, *rotated.tolist())]
        # A Dirichlet's log density is Σ (alpha − 1) log p, and Σ log p is the same for both.
        log_ratios = (proposal[:, support] - log_entries[:, support]) @ self.alpha[support]
        is_fixed = ~self.data.space.is_free
        log_ratios[(proposal[:, is_fixed] != log_entries[:, is_fixed]).any(axis=1)] = -np.inf
        if self.data.is_seen[node.variables].any() and log_ratios.max() > -np.inf:
            log_ratios += self._log_likelihoods(proposal) - self._log_likelihoods(log_entries)
        is_accepted = rng.logistic(size=len(log_ratios)) < log_ratios
        return np.where(is_accepted[:, None], proposal, log_entries)

    def _find_sources(self, node: LatentNode, *rotated: int) -> Ints:
        """For each entry, the position of the one that takes its place."""
        order = np.arange(len(node.groups))
        sources: np.ndarray = np.arange(len(self.alpha))
        order[list(rotated)] = np.roll(rotated, 1)
        node.relabel(sources, order)
        return sources

    def _log_likelihoods(self, log_entries: Floats) -> Floats:
        by_row = self.likelihood.scores(np.exp(log_entries)).log_masses
        return by_row.reshape(len(log_entries), -1) @ self.data.cases.weights
