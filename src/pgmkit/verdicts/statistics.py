"""Tests of one parameter's draws against its exact distribution.

If the draws x are right, u = F(x) is uniform and s = Φ⁻¹(u) is standard normal, whatever the exact
CDF F. So location is tested by the mean of s, spread by its variance, and shape by the share of
draws below each of several exact quantiles. Each is a likelihood-ratio test, with the effective
sample size of that very statistic in place of the number of draws. One size for all would not do:
a chain that hops from side to side has a precise mean, and knows little of its spread.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from pgmkit.adapters.arviz_results import effective_size, r_hat
from pgmkit.core.arrays import Floats

LEVELS = np.array([0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
LEAST_ESS = 400
MOST_R_HAT = 1.01
# The share of the exact mass that rounding may hide from the tests.
MOST_HIDDEN = 0.25


@dataclass(frozen=True, eq=False)
class Mixing:
    """How well the chains mix. It comes from ranks alone, so it holds for wrong draws too."""

    location_ess: float
    spread_ess: float
    shape_ess: Floats  # at each of LEVELS
    r_hat: float
    frozen_chains: list[int]
    twin_chains: list[tuple[int, int]]  # a chain, and a later one with the very same draws

    @property
    def least_ess(self) -> float:
        return min(self.location_ess, self.spread_ess, float(self.shape_ess.min()))


def uniform_scores(values: np.ndarray, exact: Any) -> tuple[Floats, float]:
    """The exact CDF at each draw, and the most mass that rounding hides in any one draw.

    A float stands for all the numbers that round to it. Where those have real mass, as next to 1
    under Beta(0.01, 0.01), equal draws are spread over it, always in the same way.
    """
    x, (below, above) = values.astype(np.float64), _before_rounding(values, exact)
    # The densest places are at the extremes or in the middle, so three draws tell if it matters.
    probes = np.argsort(x, axis=None)[[0, x.size // 2, -1]]
    if (exact.cdf(above.flat[probes]) - exact.cdf(below.flat[probes])).max() < 1e-5:
        return exact.cdf(x), 0.0
    low, high = exact.cdf(below), exact.cdf(above)
    spread = low + (high - low) * np.random.default_rng(0).random(x.shape)
    return np.where(high - low < 1e-5, low, spread), float((high - low).max())


def tail_p_value(values: np.ndarray, exact: Any) -> float:
    """A bound on the chance of so extreme a draw, which holds under any autocorrelation.

    A few wild draws ruin a mean, yet hardly move the ranks that the other tests rest on.
    """
    below, above = _before_rounding(np.array([values.min(), values.max()]), exact)
    return 2 * values.size * float(min(exact.cdf(above[0]), 1 - exact.cdf(below[1])))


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


def measure_mixing(values: np.ndarray, scores: Floats | None = None) -> Mixing:
    """``scores`` break the ties that rounding made."""
    keys = stats.rankdata(values, "dense") + (0 if scores is None else scores.ravel() / 2)
    ranks = (stats.rankdata(keys).reshape(values.shape) - 0.5) / values.size
    normal = special.ndtri(ranks)
    frozen = np.flatnonzero(values.min(axis=1) == values.max(axis=1)).tolist()
    firsts: dict[bytes, int] = {}
    pairs = [(firsts.setdefault(own.tobytes(), chain), chain) for chain, own in enumerate(values)]
    twins = [(first, chain) for first, chain in pairs if first != chain and chain not in frozen]

    def size_for(statistic: Floats) -> float:
        # The ties of a discrete variable can make a statistic constant, though the chains move.
        size = effective_size(statistic if np.ptp(statistic) > 1e-12 else normal)
        return size * (1 - len(twins) / len(values))

    return Mixing(
        size_for(normal),
        size_for(normal**2),
        np.array([size_for((ranks <= level).astype(float)) for level in LEVELS]),
        r_hat(values.astype(np.float64)),
        frozen,
        twins,
    )


def p_values(scores: Floats, mixing: Mixing) -> dict[str, float]:
    """A two-sided p-value for location, for spread and for shape."""
    normal = normal_scores(scores)
    mean = normal.mean()
    # Draws far out in a tail all have the same clipped score, which says nothing of their spread.
    variance = max(normal.var(), 1e-300) if abs(mean) < 5 else 1.0
    shape = share_p_value(shares_below(scores), LEVELS, mixing.shape_ess, scores.size)
    return {
        "location": float(_p_value(mean**2 / max(variance, 1), mixing.location_ess, scores.size)),
        "spread": float(_p_value(variance - 1 - np.log(variance), mixing.spread_ess, scores.size)),
        "shape": min(1.0, len(LEVELS) * float(shape.min())),
    }


def normal_scores(scores: Floats) -> Floats:
    return special.ndtri(np.clip(scores, 1e-12, 1 - 1e-12))


def shares_below(scores: Floats, levels: Floats = LEVELS) -> Floats:
    return np.searchsorted(np.sort(scores, axis=None), levels, side="right") / scores.size


def share_p_value(share: Floats, level: Floats, ess: Floats, size: int) -> Floats:
    divergence = special.rel_entr(share, level) + special.rel_entr(1 - share, 1 - level)
    return _p_value(2 * divergence, ess, size)


def _p_value(deviance: Any, ess: Any, size: int) -> Floats:
    """From twice the log likelihood ratio of one draw."""
    # The effective size is itself estimated, from a sum over about four autocorrelation times each
    # way. Like any such estimate of a variance, it turns the normal into Student's t.
    freedom = np.minimum(ess, size) / 8
    return 2 * special.stdtr(freedom, -np.sqrt(ess * np.maximum(deviance, 0)))
