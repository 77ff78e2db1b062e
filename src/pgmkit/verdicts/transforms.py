"""Turn draws into ranks, and into scores that are uniform if the draws are right.

If x has the continuous CDF F, then F(x) is uniform on (0, 1): this is the probability integral
transform, and its value is called the draw's *score* here. Where one value has real mass, as in a
discrete distribution or through rounding, F jumps there. Equal draws are then spread over the jump
at random, which makes the score uniform again. Against reference draws, F is their empirical CDF.

Ranks need no F, so the diagnostics of mixing use them. Sorting is the largest cost of a parameter,
and ``Sorted`` keeps its result for both uses.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats, Ints
from pgmkit.verdicts.distributions import ExactBeta


@dataclass(frozen=True, eq=False)
class Sorted:
    values: np.ndarray
    order: Ints
    rising: np.ndarray  # the flattened values in that order

    def put_back(self, results: np.ndarray) -> np.ndarray:
        """Results that follow ``rising``, laid out as the values are."""
        flat = np.empty_like(results)
        flat[self.order] = results
        return flat.reshape(self.values.shape)

    def quantiles(self, levels: Any) -> Floats:
        positions = np.multiply(levels, self.values.size - 1)
        return np.interp(positions, np.arange(self.values.size), self.rising)

    def doubled_ranks(self) -> Ints:
        """Twice each value's rank from 0, which is whole even where ties share their mean rank."""
        if not self.has_ties():
            return self.put_back(np.arange(0, 2 * self.values.size, 2))
        # The ties from position a to position a + n - 1 have the mean rank a + (n - 1) / 2.
        _, first, count = np.unique(self.rising, return_index=True, return_counts=True)
        return self.put_back((2 * first + count - 1).repeat(count))

    def has_ties(self) -> bool:
        return bool((self.rising[1:] == self.rising[:-1]).any())


def sort(values: np.ndarray) -> Sorted:
    order = np.argsort(values, axis=None)
    return Sorted(values, order, values.ravel()[order])


def normal_ranks(values: np.ndarray) -> Floats:
    """The standard normal quantile of each value's rank."""
    return normal_quantiles(sort(values).doubled_ranks())


def normal_quantiles(doubled_ranks: Ints) -> Floats:
    return _blom_scores(doubled_ranks.size).take(doubled_ranks)


@functools.lru_cache(maxsize=4)
def _blom_scores(size: int) -> Floats:
    """Φ⁻¹((r - 3/8) / (n + 1/4)) for each whole or half rank r from 1 to n, as in ArviZ."""
    return special.ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))


def interpolated(cdf: Callable[[Floats], Floats], rising: Floats) -> Floats:
    """A costly, smooth CDF: exact in the tails and at every few draws, and linear between those.

    A draw moves by less than an eighth of √n ranks, which is far below the Monte Carlo error.
    On 4,000 draws a parameter, it halves the CPU time of a verdict against Beta(53, 49).
    """
    step = max(1, math.isqrt(len(rising)) // 8)
    tail = 10 * step
    if step == 1:
        return cdf(rising)
    knots = np.concatenate([rising[:tail], rising[tail:-tail:step], rising[-tail:]])
    with np.errstate(all="ignore"):
        masses = np.interp(rising, knots, cdf(knots))
    # The slope overflows between knots that are next to zero.
    return masses if np.isfinite(masses).all() else cdf(rising)


# Far from any seed that a user's own draws may have come from.
_SEED = 0x9E3779B97F4A7C15


@dataclass(frozen=True, eq=False)
class UniformScores:
    uniform: Floats
    impossible: int = 0  # how many draws cannot have come from the distribution
    # A bound on the chance of so extreme a draw, which holds under any autocorrelation. A few wild
    # draws ruin a mean, yet hardly move the ranks that the other tests rest on.
    tail_p_value: float = 1.0
    hidden_mass: float = 0.0  # the most that rounding hides in any one draw


def fixed_generator(*stream: int) -> np.random.Generator:
    """The same numbers on every call, and independent ones for each stream."""
    return np.random.default_rng([_SEED, *stream])


def normal_scores(scores: Floats) -> Floats:
    return special.ndtri(np.clip(scores, 1e-12, 1 - 1e-12))


def continuous_scores(draws: Sorted, exact: Any, stream: int) -> UniformScores:
    """A float stands for all that round to it, as much as 70% of Beta(100, 0.01) for 1.0."""
    values, rising = draws.values, draws.rising.astype(np.float64)
    least, most = np.array(exact.support()).astype(values.dtype)
    # The densest places are at the extremes or in the middle, so three draws tell if it matters.
    probes = draws.rising[[0, values.size // 2, -1]]
    outside = int(np.count_nonzero((values < least) | (values > most)))
    edges = np.concatenate(_before_rounding(probes, exact))
    if isinstance(exact, ExactBeta):
        masses = np.concatenate([exact.cdf(edges), interpolated(exact.cdf, rising)])
    else:
        masses = exact.cdf(np.concatenate([edges, rising]))  # SciPy takes long to start a call
    low, high = masses[:3], masses[3:6]
    # Of n draws, one lies beyond a tail of mass m with probability at most n m, on either side.
    tail = 2 * values.size * float(min(high[0], 1 - low[-1]))
    if (high - low).max() < 1e-5:
        return UniformScores(draws.put_back(masses[6:]), outside, tail)
    low, high = map(exact.cdf, _before_rounding(values, exact))
    spread = low + (high - low) * fixed_generator(stream).random(values.shape)
    return UniformScores(
        np.where(high - low < 1e-5, low, spread), outside, tail, (high - low).max()
    )


def _before_rounding(values: np.ndarray, exact: Any) -> tuple[Floats, Floats]:
    """The least and the most that each draw may stand for."""
    x, precision = values.astype(np.float64), np.finfo(values.dtype)
    below, above = (np.nextafter(values, end).astype(np.float64) for end in (-np.inf, np.inf))
    if values.dtype == np.float32:
        below, above = (below + x) / 2, (above + x) / 2
    for edge in filter(np.isfinite, exact.support()):
        # A sampler's own arithmetic is off by a few bits, which matters only under a spike.
        reach = max(32 * float(precision.eps) * abs(edge), float(precision.tiny))
        near = np.abs(x - edge) <= reach
        below[near], above[near] = edge - reach, edge + reach
    return below, above


def discrete_scores(values: np.ndarray, exact: Any, stream: int) -> UniformScores:
    # SciPy sums some CDFs term by term, so each distinct value is asked for once.
    distinct, codes = np.unique(values.astype(np.float64), return_inverse=True)
    with np.errstate(all="ignore"):
        log_masses = exact.logpmf(distinct)
    masses, high = np.exp(log_masses), np.nan_to_num(exact.cdf(distinct))
    uniform = high[codes] - masses[codes] * fixed_generator(stream).random(values.shape)
    impossible = int(np.count_nonzero(log_masses[codes] == -np.inf))
    tail = 2 * values.size * float(min(high[0], max(1 - high[-1], 0) + masses[-1]))
    return UniformScores(np.clip(uniform, 0, 1), impossible, tail)


def reference_scores(draws: Sorted, reference: Sorted, stream: int) -> UniformScores:
    """The n reference draws leave n + 1 gaps, and a right draw is as likely to fall in each."""
    low = high = np.searchsorted(reference.rising, draws.rising)
    if (reference.rising.take(low, mode="clip") == draws.rising).any():
        high = np.searchsorted(reference.rising, draws.rising, "right")
    noise = fixed_generator(stream).random(draws.values.shape)
    gaps = draws.put_back(low) + draws.put_back(high + 1 - low) * noise
    return UniformScores(gaps / (reference.values.size + 1))
