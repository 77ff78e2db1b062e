"""The effective sample size: how many independent draws would give a mean as precisely.

The estimator is ArviZ's, and is tested against it. It is computed here because a parameter needs
ten effective sizes, and a call to ArviZ for each would take most of the time of a verdict.
Reference: Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft

from pgmkit.core.arrays import Floats

LEAST_ESS = 400
# Chains that mix need only the first few lags, which cost less one by one than an FFT of all.
_FIRST_LAGS = 48


def split_chains(series: np.ndarray) -> np.ndarray:
    """Each chain as its two halves. The last two axes are chain and draw."""
    half = series.shape[-1] // 2
    if series.shape[-1] % 2:
        series = np.delete(series, half, axis=-1)
    return series.reshape(*series.shape[:-2], -1, half)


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
    precision = np.float32 if series.dtype == bool and series[0].size < 2**16 else np.float64
    padded: np.ndarray = np.zeros((count, chains, length + _FIRST_LAGS), precision)
    padded[..., :length] = halves
    means = padded.sum(axis=-1, keepdims=True) / length
    padded -= means
    padded[..., length:] = 0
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


def _effective_size(padded: np.ndarray, between: float, length: int) -> float:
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


def _autocovariances(padded: np.ndarray, length: int) -> Iterator[float]:
    flat, size = padded.ravel(), len(padded) * length
    head = flat[:-_FIRST_LAGS]
    for lag in range(_FIRST_LAGS):
        yield float(head.dot(flat[lag : lag - _FIRST_LAGS])) / size
    width = fft.next_fast_len(2 * length, real=True)
    power = (np.abs(fft.rfft(padded[:, :length], width)) ** 2).sum(axis=0)
    yield from (fft.irfft(power, width)[_FIRST_LAGS:length] / size).tolist()
