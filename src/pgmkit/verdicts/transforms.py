"""Draws in order. Sorting is the largest cost of a parameter, so it is done once."""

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
        places = np.multiply(levels, self.values.size - 1)
        below, above = (
            self.rising[f(places).astype(int)].astype(float) for f in (np.floor, np.ceil)
        )
        return below + (above - below) * (places % 1)

    def doubled_ranks(self) -> Ints:
        """Twice each value's rank from 0, which is whole even where ties share their mean rank."""
        ranks = np.arange(0, 2 * self.values.size, 2)
        # A run of ties from place a to place b shares the doubled rank a + b.
        if len(ties := np.flatnonzero(self.rising[1:] == self.rising[:-1])):
            ends = np.flatnonzero(np.concatenate([ties[1:] - ties[:-1] > 1, [True]]))
            starts = np.concatenate([[0], ends[:-1] + 1])
            shared = (ties[starts] + ties[ends] + 1).repeat(ends - starts + 1)
            ranks[ties] = ranks[ties + 1] = shared
        return self.put_back(ranks)

    def normal_ranks(self) -> Floats:
        return normal_quantiles(self.doubled_ranks())

    def has_ties(self) -> bool:
        return bool((self.rising[1:] == self.rising[:-1]).any())

    def from_the_median(self) -> "Sorted":
        """The same draws, ranked by their distance from the median."""
        rising, size = self.rising.astype(np.float64), self.values.size
        distances = np.abs(rising - (rising[size // 2] + rising[(size - 1) // 2]) / 2)
        outwards = np.argsort(distances, kind="stable")  # two sorted runs, which this only merges
        return Sorted(self.values, self.order[outwards], distances[outwards])


def sort(values: np.ndarray) -> Sorted:
    order = np.argsort(values, axis=None)
    return Sorted(values, order, values.ravel()[order])


def normal_ranks(values: np.ndarray) -> Floats:
    """The standard normal quantile of each value's rank."""
    return sort(values).normal_ranks()


def normal_quantiles(doubled_ranks: Ints) -> Floats:
    return _blom_scores(doubled_ranks.size).take(doubled_ranks)


@functools.lru_cache(maxsize=4)
def _blom_scores(size: int) -> Floats:
    return special.ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))


def interpolated(cdf: Callable[[Floats], Floats], rising: Floats) -> Floats:
    """A costly, smooth CDF: exact in the tails and at every few draws, and linear between those.

    A draw moves by less than an eighth of √n ranks, which is far below the Monte Carlo error.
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


def own_generator(*stream: int) -> np.random.Generator:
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
    outside = 0
    if probes[0] < least or probes[-1] > most:
        outside = int(np.count_nonzero((values < least) | (values > most)))
    edges = np.concatenate(_before_rounding(probes, exact))
    if isinstance(exact, ExactBeta):
        masses = np.concatenate([exact.cdf(edges), interpolated(exact.cdf, rising)])
    else:
        masses = exact.cdf(np.concatenate([edges, rising]))  # SciPy takes long to start a call
    low, high = masses[:3], masses[3:6]
    tail = 2 * values.size * float(min(high[0], 1 - low[-1]))
    if (high - low).max() < 1e-5:
        return UniformScores(draws.put_back(masses[6:]), outside, tail)
    low, high = map(exact.cdf, _before_rounding(values, exact))
    spread = low + (high - low) * own_generator(stream).random(values.shape)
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
    codes = codes.reshape(values.shape)
    with np.errstate(all="ignore"):
        log_masses = exact.logpmf(distinct)
    masses, high = np.exp(log_masses), np.nan_to_num(exact.cdf(distinct))
    uniform = high[codes] - masses[codes] * own_generator(stream).random(values.shape)
    impossible = int(np.count_nonzero(log_masses[codes] == -np.inf))
    tail = 2 * values.size * float(min(high[0], max(1 - high[-1], 0) + masses[-1]))
    return UniformScores(np.clip(uniform, 0, 1), impossible, tail)


def reference_scores(draws: Sorted, reference: Sorted, stream: int) -> UniformScores:
    """The n reference draws leave n + 1 gaps, and a right draw is as likely to fall in each."""
    low = high = np.searchsorted(reference.rising, draws.rising)
    if (reference.rising.take(low, mode="clip") == draws.rising).any():
        high = np.searchsorted(reference.rising, draws.rising, "right")
    noise = own_generator(stream).random(draws.values.shape)
    places = draws.put_back(low) + draws.put_back(high + 1 - low) * noise
    return UniformScores(places / (reference.values.size + 1))
