"""How well chains mix: effective sample sizes and R-hat.

The estimators are ArviZ's, and are tested against it. They are computed here because a parameter
needs ten effective sizes, and a call to ArviZ for each takes most of the time of a verdict.
Reference: Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from pgmkit.core.arrays import Floats, Ints
from pgmkit.verdicts.ranks import Sorted, normal_quantiles, sort

LEVELS = np.array([0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
LEAST_ESS = 400
MOST_R_HAT = 1.01
# Chains that mix need only the first few lags, which cost less one by one than an FFT of all.
_FIRST_LAGS = 48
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


def measure_mixing(draws: Sorted, scores: Floats | None = None) -> Mixing:
    """Of a (chain, draw) array. ``scores`` break its ties."""
    values, ranks, has_ties = draws.values, draws.doubled_ranks(), draws.has_ties()
    normal = normal_quantiles(ranks)
    r_hat = _r_hat(np.array([normal, draws.from_the_median().normal_ranks()]))
    if has_ties and scores is not None:
        ranks = sort(ranks + scores / 2).doubled_ranks()
        normal = normal_quantiles(ranks)
    series = np.empty((2 + len(LEVELS), *values.shape))
    series[0], series[1] = normal, normal**2
    for row, level in enumerate(LEVELS, start=2):
        series[row] = ranks < int(2 * values.size * level)
    if has_ties:
        # Those of a discrete variable can make a statistic constant, though the chains move.
        series[np.ptp(series, axis=(1, 2)) < 1e-12] = normal
    moves = np.array([np.count_nonzero(chain[1:] != chain[:-1]) for chain in values])
    twins = _twins(values, moves)
    sizes = effective_sizes(series) * (1 - len(twins) / len(values))
    frozen = np.flatnonzero(moves == 0).tolist()
    return Mixing(float(sizes[0]), float(sizes[1]), sizes[2:], r_hat, frozen, twins)


def constant_mixing(size: int) -> Mixing:
    """For a constant, of which every draw tells all."""
    return Mixing(size, size, np.full(len(LEVELS), float(size)), np.nan, [], [], True)


def _twins(values: np.ndarray, moves: Ints) -> list[tuple[int, int]]:
    if len(set(values[:, -1].tolist())) == len(values):
        return []
    firsts: dict[bytes, int] = {}
    pairs = [(firsts.setdefault(own.tobytes(), chain), chain) for chain, own in enumerate(values)]
    return [(a, b) for a, b in pairs if a != b and moves[b] >= _MOVES_OF_A_TWIN]


def split_chains(series: np.ndarray) -> np.ndarray:
    """Each chain as its two halves. The last two axes are chain and draw."""
    half = series.shape[-1] // 2
    if series.shape[-1] % 2:
        series = np.delete(series, half, axis=-1)
    return series.reshape(*series.shape[:-2], -1, half)


def _r_hat(series: Floats) -> float:
    """The largest split R-hat. A lone chain is compared half against half."""
    halves = split_chains(series if series.shape[1] > 1 else split_chains(series))
    length = halves.shape[-1]
    means = halves.mean(axis=-1)
    centred = halves - means[..., None]
    within = np.vecdot(centred, centred).mean(axis=-1) / (length - 1)
    with np.errstate(all="ignore"):
        ratios = means.var(axis=-1, ddof=1) / np.where(within > 1e-20, within, 0)
    return float(np.sqrt(np.fmax.reduce(ratios) + (length - 1) / length))


def effective_size(values: np.ndarray) -> float:
    """The effective sample size for the mean of a (chain, draw) array."""
    return float(effective_sizes(values[None])[0])


def effective_size_within_chains(values: np.ndarray) -> float:
    """The same, had the chains all the same mean."""
    return effective_size(values - values.mean(axis=1, keepdims=True))


def effective_sizes(series: np.ndarray) -> Floats:
    """Of each (chain, draw) array in a stack. A constant has 1, where ArviZ gives its length."""
    halves = split_chains(series)
    count, chains, length = halves.shape
    # With zeros after each chain, one dot product sums a lag over all of them.
    padded = np.zeros((count, chains, length + _FIRST_LAGS))
    means = halves.sum(axis=-1, keepdims=True) / length
    np.subtract(halves, means, out=padded[..., :length])
    means = (means - means.sum(axis=1, keepdims=True) / chains)[..., 0]
    between = (np.vecdot(means, means) / (chains - 1)).tolist()
    moves = (series != series[:, :1, :1]).any(axis=(1, 2))
    return np.array(
        [
            _effective_size(padded[at], between[at], length) if moves[at] else 1
            for at in range(count)
        ],
        dtype=float,
    )


def _effective_size(padded: Floats, between: float, length: int) -> float:
    """By Geyer's initial monotone sequence, from centred chains and the variance of their means."""
    size, covariances = len(padded) * length, _autocovariances(padded, length)
    variance = next(covariances)
    if not variance + between > 0:
        return 1.0
    within = variance * length / (length - 1)
    correlations = (1 - (within - own) / (variance + between) for own in covariances)
    even, odd, least, time = 1.0, next(correlations), math.inf, -1.0
    for _ in range((length - 3) // 2):
        if even + odd <= 0:
            break
        least = min(least, even + odd)
        time += 2 * least
        even, odd = next(correlations), next(correlations)
    time += even if even > 0 or even + odd >= 0 else 0
    return max(1.0, size / max(time, 1 / math.log10(size)))


def _autocovariances(padded: Floats, length: int) -> Iterator[float]:
    flat, size = padded.ravel(), len(padded) * length
    head = flat[:-_FIRST_LAGS]
    for lag in range(_FIRST_LAGS):
        yield float(head.dot(flat[lag : lag - _FIRST_LAGS])) / size
    width = fft.next_fast_len(2 * length, real=True)
    power = (np.abs(fft.rfft(padded[:, :length], width)) ** 2).sum(axis=0)
    yield from (fft.irfft(power, width)[_FIRST_LAGS:length] / size).tolist()
