"""Measure how well a parameter's chains mix: effective sample sizes, and R-hat.

Correlated draws say less than independent ones, by an amount that differs from one statistic to the
next. So there is an effective size for the mean of the normal ranks (location), for their square
(spread), and for the share of draws below each of seven quantiles (shape). R-hat compares the
variance between half-chains with that within them, for the ranks of the draws and for the ranks of
their distances from the median. Ranks make all of these valid under heavy tails.

Reference, also for the thresholds: Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.effective_sizes import effective_sizes, split_chains
from pgmkit.verdicts.transforms import has_ties, normal_ranks, ranks

LEVELS = np.array([0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
MOST_R_HAT = 1.01
# Two chains that moved fewer times than this may be equal by chance.
_MOVES_OF_A_TWIN = 4


@dataclass(frozen=True, eq=False)
class Mixing:
    """It comes from ranks alone, so it holds for wrong draws too."""

    location_ess: float
    spread_ess: float
    shape_ess: Floats  # at each of LEVELS
    r_hat: float
    frozen_chains: list[int]
    twin_chains: list[tuple[int, int]]  # a chain, and a later one with the very same draws
    is_constant: bool = False  # and rightly so, as far as can be told

    @property
    def least_ess(self) -> float:
        return min(self.location_ess, self.spread_ess, float(self.shape_ess.min()))


def measure_mixing(values: np.ndarray, scores: Floats | None = None) -> Mixing:
    """Of a (chain, draw) array. ``scores`` break its ties."""
    normal, rising = normal_ranks(values), np.sort(values, axis=None)
    median = rising[[(values.size - 1) // 2, values.size // 2]].mean(dtype=float)
    r_hat = _r_hat(np.array([normal, normal_ranks(np.abs(values - median))]))
    if scores is not None and has_ties(values):
        normal = normal_ranks(ranks(values) + scores / 2)
    moments, below = np.array([normal, normal**2]), normal < special.ndtri(LEVELS)[:, None, None]
    sizes = np.append(effective_sizes(moments), effective_sizes(below))
    # The ties of a discrete variable can make a statistic constant, though the chains move.
    is_flat = below.all(axis=(1, 2)) | ~below.any(axis=(1, 2))
    sizes[np.append(np.ptp(moments, axis=(1, 2)) < 1e-12, is_flat)] = sizes[0]
    moves = np.count_nonzero(np.diff(values), axis=1)
    twins = _twins(values, moves)
    sizes *= 1 - len(twins) / len(values)
    frozen = np.flatnonzero(moves == 0).tolist()
    return Mixing(float(sizes[0]), float(sizes[1]), sizes[2:], r_hat, frozen, twins)


def _twins(values: np.ndarray, moves: Ints) -> list[tuple[int, int]]:
    firsts: dict[bytes, int] = {}
    pairs = [(firsts.setdefault(row.tobytes(), chain), chain) for chain, row in enumerate(values)]
    return [(a, b) for a, b in pairs if a != b and moves[b] >= _MOVES_OF_A_TWIN]


def _r_hat(series: Floats) -> float:
    """The largest split R-hat. A lone chain is compared half against half.

    With W the mean variance within halves of length n, and B the variance of their means, the
    pooled variance is W (n - 1) / n + B, and R-hat is the square root of its ratio to W.
    """
    halves = split_chains(series if series.shape[1] > 1 else split_chains(series))
    length = halves.shape[-1]
    means = halves.mean(axis=-1)
    within = halves.var(axis=-1, ddof=1).mean(axis=-1)
    with np.errstate(all="ignore"):
        ratios = means.var(axis=-1, ddof=1) / np.where(within > 1e-20, within, 0)
    return float(np.sqrt(np.fmax.reduce(ratios) + (length - 1) / length))


def autocorrelations(values: np.ndarray, most: int) -> Floats:
    """As (lag, chain), for the lags from 0 to ``most``. NaN for a chain that never moved."""
    # Less the first draw, so that a constant's mean is exactly zero, and not nearly.
    moves = values.astype(np.float64) - values[:, :1]
    moves -= moves.mean(axis=1, keepdims=True)
    length = moves.shape[1]
    with np.errstate(all="ignore"):
        sums = [np.vecdot(moves[:, lag:], moves[:, : length - lag]) for lag in range(most + 1)]
        return np.array(sums) / sums[0]
