"""Draws in order. Sorting is the largest cost of a parameter, so it is done once."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats, Ints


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
