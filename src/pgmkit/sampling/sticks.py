"""A table of Dirichlet rows as a vector of independent coins.

Break each row like a stick: the first coin decides between the first state and the rest, the second
between the second state and the rest, and so on. A Dirichlet prior becomes a Beta prior on each
coin, and a multinomial likelihood a binomial on each (Connor and Mosimann, 1969). So one small
model samples any network, where compiling a Dirichlet for each node takes seconds a node.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from pgmkit.core.arrays import Bools, Floats, Ints


class Sticks(NamedTuple):
    """Where the coins are among all the tables' entries, which lie end to end."""

    coins: Ints  # the entry that each free coin's heads stands for
    firsts: Ints  # by entry, the first of its row
    is_possible: Bools  # by entry


def lay_out_sticks(priors: Sequence[Floats]) -> Sticks:
    lengths = np.repeat([p.shape[-1] for p in priors], [p[..., 0].size for p in priors])
    is_coin = [np.insert(_is_free(p), p.shape[-1] - 1, False, axis=-1) for p in priors]
    coins = np.flatnonzero(np.concatenate(is_coin, axis=None))
    return Sticks(
        coins, (lengths.cumsum() - lengths).repeat(lengths), np.concatenate(priors, axis=None) > 0
    )


def break_sticks(prior: Floats, counts: Floats) -> Floats:
    """Four rows: each free coin's pseudo-counts of heads and of tails, then its counts."""
    free = _is_free(prior)
    return np.stack([side[free] for table in (prior, counts) for side in _sides(table)])


def join_sticks(prior: Floats, log_odds: Floats) -> Floats:
    """Draws of the table, from (chain, draw, coin) draws of its free coins' log odds."""
    # A pseudo-count of zero fixes a coin, and the last state takes all that is left.
    every = np.full((*log_odds.shape[:2], *prior.shape), np.inf)
    every[..., prior == 0] = -np.inf
    every[..., :-1][..., _is_free(prior)] = log_odds
    logs = log_expit(every)
    logs[..., 1:] += np.cumsum(log_expit(-every[..., :-1]), axis=-1)
    return np.exp(logs)


def _sides(table: Floats) -> tuple[Floats, Floats]:
    return table[..., :-1], np.cumsum(table[..., :0:-1], axis=-1)[..., ::-1]


def _is_free(prior: Floats) -> np.ndarray:
    return np.minimum(*_sides(prior)) > 0
