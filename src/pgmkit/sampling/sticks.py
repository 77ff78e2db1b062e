"""Tables of Dirichlet rows as a vector of independent coins.

Break each row like a stick: the first coin decides between the first state and the rest, the second
between the second state and the rest, and so on. A Dirichlet prior becomes a Beta prior on each
coin, and a multinomial likelihood a binomial on each (Connor and Mosimann, 1969). So one small
model samples any network, where compiling a Dirichlet for each node takes seconds a node.
"""

import numpy as np
from scipy.special import log_expit

from pgmkit.core.arrays import Floats, logarithm
from pgmkit.problem.space import ParameterSpace

_EARLIER, _LATER = 1, -1


class Sticks:
    """Where the coins are among the entries. Arrays may have further axes in front.

    An entry has a coin if the prior allows both it and some later entry of its row. The last entry
    that the prior allows takes all that is left. A fixed table has no coins.
    """

    def __init__(self, space: ParameterSpace) -> None:
        self.tables, self.is_possible = space.tables, space.is_movable
        self.fixed = np.where(space.is_free, 0, space.supplied)
        self.coins = np.flatnonzero(self.is_possible & (self._sum(_LATER, space.pseudo_counts) > 0))
        self.firsts = self.tables.row_starts.repeat(
            self.tables.row_lengths
        )  # by entry, its row's first

    def flips(self, counts: Floats) -> list[Floats]:
        """Each coin's heads, which are its entry's count, and tails, which are the later ones'."""
        return [side[..., self.coins].astype(float) for side in (counts, self._sum(_LATER, counts))]

    def log_odds(self, log_entries: Floats) -> Floats:
        log_tails = self._sum(_LATER, log_entries, np.logaddexp)
        return log_entries[..., self.coins] - log_tails[..., self.coins]

    def log_entries(self, log_odds: Floats) -> Floats:
        """An entry's probability is that of tails from the coins before it, and then heads."""
        every = np.tile(np.where(self.is_possible, np.inf, -np.inf), (*log_odds.shape[:-1], 1))
        every[..., self.coins] = log_odds
        logs = log_expit(every) + self._sum(_EARLIER, log_expit(-every))
        return np.where(self.is_possible, logs, logarithm(self.fixed))

    def _sum(self, side: int, values: Floats, add: np.ufunc = np.add) -> Floats:
        """For each entry, the sum of those on one side of it in its row."""
        sums = np.full(values.shape, add.identity, float)
        for table, target in zip(self.tables.split(values), self.tables.split(sums), strict=True):
            target[..., ::side][..., 1:] = add.accumulate(table[..., ::side][..., :-1], axis=-1)
        return sums
