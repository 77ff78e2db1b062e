"""Turn draws into ranks, and into scores that are uniform if the draws are right.

If x has the continuous CDF F, then F(x) is uniform on (0, 1): this is the probability integral
transform, and its value is called the draw's *score* here. Where one value has real mass, as in a
discrete distribution or through rounding, F jumps there. Equal draws are then spread over the jump
at random, which makes the score uniform again. Against reference draws, F is their empirical CDF.

Ranks need no F, so the diagnostics of mixing use them.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats
from pgmkit.verdicts.distributions import Discrete, Reference

# Far from any seed that a user's own draws may have come from.
_SEED = 0x9E3779B97F4A7C15
# Over a smaller jump equal draws stay equal, so that a chain which sticks is seen to stick.
_LEAST_JUMP = 1e-5


def quantiles(values: np.ndarray, levels: Any) -> Floats:
    """NumPy's take three times as long on a run's draws."""
    return np.interp(levels, np.linspace(0, 1, values.size), np.sort(values, axis=None))


def has_ties(values: np.ndarray) -> bool:
    return not np.diff(np.sort(values, axis=None)).all()


def ranks(values: np.ndarray) -> Floats:
    """From 1, over all the axes. Ties share their mean rank. SciPy's takes five times as long."""
    if has_ties(values):
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        return (counts.cumsum() - (counts - 1) / 2)[codes]
    found = np.empty(values.size)
    found[values.argsort(axis=None)] = np.arange(1, values.size + 1)
    return found.reshape(values.shape)


def normal_ranks(values: np.ndarray) -> Floats:
    """The standard normal quantile of each value's rank."""
    return _blom_scores(values.size)[(2 * ranks(values)).astype(int)]


@lru_cache(maxsize=4)
def _blom_scores(size: int) -> Floats:
    """Φ⁻¹((r - 3/8) / (n + 1/4)), as in ArviZ, at twice each whole or half rank r."""
    return special.ndtri((np.arange(2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def normal_scores(scores: Floats) -> Floats:
    return special.ndtri(np.clip(scores, 1e-12, 1 - 1e-12))


def fixed_generator(*stream: int) -> np.random.Generator:
    """The same numbers on every call, and independent ones for each stream."""
    return np.random.default_rng([_SEED, *stream])


class Jumps(NamedTuple):
    """The CDF just below and just above each draw."""

    low: Floats
    high: Floats
    impossible: int = 0  # how many draws cannot have come from the distribution
    hidden_mass: float = 0.0  # the most that rounding hides in any one draw

    def scores(self, stream: int) -> Floats:
        if self.low is self.high:
            return self.low
        sizes, noise = self.high - self.low, fixed_generator(stream).random(self.low.shape)
        return np.clip(self.low + sizes * np.where(sizes < _LEAST_JUMP, 0.5, noise), 0, 1)

    def tail_p_value(self) -> float:
        """A bound on the chance of so extreme a draw, which holds under any autocorrelation.

        Of n draws, one lies beyond a tail of mass m with probability at most n m, on either side.
        A few wild draws ruin a mean, yet hardly move the ranks that the other tests rest on.
        """
        return 2 * self.low.size * max(min(self.high.min(), 1 - self.low.max()), 0)


def find_jumps(values: np.ndarray, exact: Any) -> Jumps:
    if isinstance(exact, Reference):
        # The n reference draws leave n + 1 gaps, and a right draw is as likely to fall in each.
        rising, gaps = np.sort(exact.values, axis=None), exact.values.size + 1
        below, up_to = rising.searchsorted(values), rising.searchsorted(values, "right")
        return Jumps(below / gaps, (up_to + 1) / gaps)
    if isinstance(exact, Discrete):
        # SciPy sums some CDFs term by term, so each distinct value is asked for once.
        distinct, codes = np.unique(values.astype(np.float64), return_inverse=True)
        with np.errstate(all="ignore"):
            log_masses = exact.logpmf(distinct)[codes]
        high = np.nan_to_num(exact.cdf(distinct))[codes]
        return Jumps(high - np.exp(log_masses), high, int(np.sum(log_masses == -np.inf)))
    least, most = np.array(exact.support()).astype(values.dtype)
    outside = int(np.count_nonzero((values < least) | (values > most)))
    # The densest places are at the extremes or in the middle, so three draws show if
    # rounding matters.
    probes = np.sort(values, axis=None)[[0, values.size // 2, -1]]
    low, high = exact.cdf(_before_rounding(probes, exact))
    if (high - low).max() < _LEAST_JUMP:
        # The extreme draws get the least extreme scores that they may stand for.
        scores = exact.cdf(values.astype(np.float64)).clip(high[0], low[-1])
        return Jumps(scores, scores, outside)
    low, high = exact.cdf(_before_rounding(values, exact))
    return Jumps(low, high, outside, (high - low).max())


def _before_rounding(values: np.ndarray, exact: Any) -> Floats:
    """The least and the most that each draw may stand for. 1.0 stands for 70% of Beta(100, .01)."""
    x, precision = values.astype(np.float64), np.finfo(values.dtype)
    ends = np.array([np.nextafter(values, end) for end in (-np.inf, np.inf)], np.float64)
    if values.dtype == np.float32:
        ends = (ends + x) / 2
    for edge in filter(np.isfinite, exact.support()):
        # A sampler's own arithmetic is off by a few bits, which matters only under a spike.
        reach = max(32 * float(precision.eps) * abs(edge), float(precision.tiny))
        ends[:, np.abs(x - edge) <= reach] = [[edge - reach], [edge + reach]]
    return ends
