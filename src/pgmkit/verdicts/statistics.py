"""Tests that scores are uniform.

If they are, their normal scores s = Φ⁻¹(u) are standard normal, whatever the exact distribution. So
location is tested by the mean of s, spread by its variance, and shape by the share of scores below
each of several levels. Each is a likelihood-ratio test, with the effective sample size of that very
statistic in place of the number of draws. One size for all would not do: a chain that hops from
side to side has a precise mean, and knows little of its spread.

Against reference draws each becomes its two-sample form, with the reference's own effective sizes.
"""

from typing import Any

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats
from pgmkit.verdicts.mixing import LEVELS, Mixing  # Stored reports look for Mixing here.

# Location, spread and shape. A draw outside the support needs no share of alpha.
TESTS = 3


def p_values(
    scores: Floats, normal: Floats, mixing: Mixing, reference: Mixing | None = None
) -> dict[str, float]:
    """A two-sided p-value for location, for spread and for shape."""
    mean, size = normal.mean(), scores.size
    # Draws far out in a tail all have the same clipped score, which says nothing of their spread.
    variance = max(normal.var(), 1e-300) if abs(mean) < 5 else 1.0
    location_ess, spread_ess = mixing.location_ess, mixing.spread_ess
    spread = spread_ess * (variance - 1 - np.log(variance))
    if reference is not None:
        location_ess = _of_a_difference(location_ess, reference.location_ess)
        total = spread_ess + reference.spread_ess
        spread = total * np.log1p(spread_ess / total * (variance - 1))
        spread -= spread_ess * np.log(variance)
        spread_ess = _of_a_difference(spread_ess, reference.spread_ess)
    other = None if reference is None else reference.shape_ess
    shape = share_p_value(shares_below(scores), LEVELS, mixing.shape_ess, size, other)
    return {
        "location": float(p_value(location_ess * mean**2 / max(variance, 1), location_ess, size)),
        "spread": float(p_value(spread, spread_ess, size)),
        "shape": min(1.0, len(LEVELS) * float(shape.min())),
    }


def shares_below(scores: Floats, levels: Floats = LEVELS) -> Floats:
    return np.array([np.count_nonzero(scores <= level) for level in levels]) / scores.size


def share_p_value(
    share: Floats, level: Floats, ess: Floats, size: int, reference_ess: Floats | None = None
) -> Floats:
    if reference_ess is None:
        return p_value(ess * share_deviance(share, level), ess, size)
    pooled = (ess * share + reference_ess * level) / (ess + reference_ess)
    deviance = ess * share_deviance(share, pooled) + reference_ess * share_deviance(level, pooled)
    return p_value(deviance, _of_a_difference(ess, reference_ess), size)


def share_deviance(share: Any, probability: Any) -> Floats:
    """Twice the log likelihood ratio of one draw."""
    return 2 * (special.rel_entr(share, probability) + special.rel_entr(1 - share, 1 - probability))


def p_value(deviance: Any, ess: Any, size: int) -> Floats:
    """From twice the log likelihood ratio."""
    # The effective size is itself estimated, from a sum over about four autocorrelation times each
    # way. Like any such estimate of a variance, it turns the normal into Student's t.
    freedom = np.minimum(ess, size) / 8
    return 2 * special.stdtr(freedom, -np.sqrt(np.maximum(deviance, 0)))


def _of_a_difference(ess: Any, other: Any) -> Any:
    return 1 / (1 / ess + 1 / other)
