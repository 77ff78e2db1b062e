"""The Beta distribution's numbers, right where SciPy's own lose their digits."""

from typing import Any

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats


def log_rising(a: Any, n: Any) -> Floats:
    """ln Γ(a + n) − ln Γ(a), for a > 0 and n ≥ 0.

    For large a the two terms cancel, so there Stirling's series is subtracted term by term.
    """

    def series(x: Floats) -> Floats:
        return (1 / 12 - (1 / 360 - (1 / x) ** 2 / 1260) * (1 / x) ** 2) / x

    big = np.maximum(a, 100.0)
    stirling = (big - 0.5) * np.log1p(n / big) + n * (np.log(big + n) - 1)
    direct = special.gammaln(a + n) - special.gammaln(a)
    return np.where(a < big, direct, stirling + series(big + n) - series(big))


def log_sequence_probability(a: Any, b: Any, heads: Any, tails: Any) -> Floats:
    """ln B(a + heads, b + tails) − ln B(a, b), by whichever form has the smaller terms."""
    flips = heads + tails
    by_flip = log_rising(a, heads) + log_rising(b, tails) - log_rising(a + b, flips)
    return np.where(flips < a + b, by_flip, _log_beta(a + heads, b + tails) - _log_beta(a, b))


def _log_beta(a: Any, b: Any) -> Floats:
    small, large = np.minimum(a, b), np.maximum(a, b)
    return special.gammaln(small) - log_rising(large, small)


def beta_sd(a: Any, b: Any) -> Floats:
    return np.sqrt(a / (a + b) * (b / (a + b)) / (a + b + 1))


def beta_cdf(a: Any, b: Any, x: Any) -> Floats:
    # For equal parameters SciPy takes a short cut, which is off in the sixth digit by 1e12.
    return special.betainc(a, np.where((a == b) & (a > 1e6), np.nextafter(b, 0), b), x)


def beta_quantile(a: Any, b: Any, level: Any) -> Floats:
    """SciPy's quantile where the CDF confirms it, and else one found by bisection.

    SciPy puts the median of Beta(1000, 1e9) 28 standard deviations above the mean.
    """
    a, b, level = np.broadcast_arrays(a, b, level)
    x = np.array(special.betaincinv(a, b, level))
    wrong = ~(np.abs(beta_cdf(a, b, x) - level) <= 1e-9 * np.minimum(level, 1 - level))
    if wrong.any():
        a, b, level = a[wrong], b[wrong], level[wrong]
        # Positive floats are in the order of their bits, so halving those reaches the last digit.
        low = np.zeros(len(level), dtype=np.int64)
        high = np.ones(len(level)).view(np.int64)
        while (high - low > 1).any():
            middle = low + (high - low) // 2
            below = beta_cdf(a, b, middle.view(np.float64)) < level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        x[wrong] = high.view(np.float64)
    return x


def equal_density_interval(a: float, b: float, mass: float) -> tuple[float, float]:
    """The interval of this mass whose ends have one density; a and b are on the same side of 1."""
    if a > b:
        # Floats are finer near 0 than near 1.
        low, high = equal_density_interval(b, a, mass)
        return 1 - high, 1 - low
    least, most = 0.0, 1 - mass
    for _ in range(52):
        tail = (least + most) / 2
        low, high = beta_quantile(a, b, [tail, tail + mass])
        with np.errstate(all="ignore"):
            width = high - low
            log_ratio = (a - 1) * np.log1p(width / low) - (b - 1) * np.log1p(width / (1 - high))
        least, most = (tail, most) if log_ratio * (a - 1) > 0 else (least, tail)
    return float(low), float(high)
