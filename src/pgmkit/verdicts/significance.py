"""The p-values: of scores that should be uniform, and of the counts of discrete values.

If scores u are uniform, s = Φ⁻¹(u) is standard normal, whatever the exact distribution. So location
is tested by the mean m of s, spread by its variance v, and shape by the share of scores below each
of several levels. Each is a likelihood-ratio test. Twice the log likelihood ratio, the *deviance*,
of n independent draws is:

- for location, n m² / v, in which a variance below 1 is taken as 1;
- for spread, n (v - 1 - log v), from the normal likelihood at variance v and at 1;
- for a share f that should be p, 2n (f log(f / p) + (1 - f) log((1 - f) / (1 - p))).

For n, each takes the effective sample size of that very statistic. One size for all would not do: a
chain that hops from side to side has a precise mean, and knows little of its spread. Against
reference draws each test has its two-sample form, with the reference's effective sizes.

A *cell* is a value of one variable, or a joint state of several. A chi-squared test of their counts
would raise false alarms on rare cells, and knows nothing of autocorrelation. So each cell has a
binomial test of its own, on its effective count. The false-alarm rates of all these tests are
measured by examples/benchmarks/calibration.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.effective_sizes import effective_size
from pgmkit.verdicts.distributions import Categorical, Discrete
from pgmkit.verdicts.mixing import LEVELS, Mixing
from pgmkit.verdicts.transforms import normal_scores

# Location, spread and shape. A draw outside the support needs no weight.
TESTS = 3


def uniformity_p_values(
    scores: Floats, mixing: Mixing, reference: Mixing | None = None
) -> dict[str, float]:
    """A two-sided p-value for location, for spread and for shape."""
    normal = normal_scores(scores)
    mean, size = normal.mean(), scores.size
    # Draws far out in a tail all have the same clipped score, which says nothing of their spread.
    variance = max(normal.var(), 1e-300) if abs(mean) < 5 else 1.0
    location_ess, spread_ess = mixing.location_ess, mixing.spread_ess
    spread = spread_ess * (variance - 1 - np.log(variance))
    if reference is not None:
        location_ess = of_a_difference(location_ess, reference.location_ess)
        # The pooled variance is (n v + n') / (n + n'), as the reference's own variance is 1.
        total = spread_ess + reference.spread_ess
        spread = total * np.log1p(spread_ess / total * (variance - 1))
        spread -= spread_ess * np.log(variance)
        spread_ess = of_a_difference(spread_ess, reference.spread_ess)
    other = None if reference is None else reference.shape_ess
    shape = share_p_value(shares_below(scores), LEVELS, mixing.shape_ess, size, other)
    return {
        "location": float(
            deviance_p_value(location_ess * mean**2 / max(variance, 1), location_ess, size)
        ),
        "spread": float(deviance_p_value(spread, spread_ess, size)),
        "shape": min(1.0, len(LEVELS) * float(shape.min())),
    }


def shares_below(scores: Floats, levels: Floats = LEVELS) -> Floats:
    return np.array([np.count_nonzero(scores <= level) for level in levels]) / scores.size


def share_p_value(
    share: Floats, level: Floats, ess: Floats, size: int, reference_ess: Floats | None = None
) -> Floats:
    if reference_ess is None:
        return deviance_p_value(ess * share_deviance(share, level), ess, size)
    pooled = (ess * share + reference_ess * level) / (ess + reference_ess)
    deviance = ess * share_deviance(share, pooled) + reference_ess * share_deviance(level, pooled)
    return deviance_p_value(deviance, of_a_difference(ess, reference_ess), size)


def share_deviance(share: Any, probability: Any) -> Floats:
    """Twice the log likelihood ratio of one draw."""
    return 2 * (special.rel_entr(share, probability) + special.rel_entr(1 - share, 1 - probability))


def deviance_p_value(deviance: Any, ess: Any, size: int) -> Floats:
    """From twice the log likelihood ratio."""
    # The effective size is itself estimated, from a sum over about four autocorrelation times each
    # way. Like any such estimate of a variance, it turns the normal into Student's t.
    freedom = np.minimum(ess, size) / 8
    return 2 * special.stdtr(freedom, -np.sqrt(np.maximum(deviance, 0)))


def of_a_difference(ess: Any, other: Any) -> Any:
    """The effective size of a difference of two means, whose variances add."""
    return 1 / (1 / ess + 1 / other)


# The others are further from failing, so their effective sizes are not worth measuring.
_CELLS_MEASURED = 6
# Past this many, each value is too rare for its count to show more than the quantiles do.
_MOST_VALUES = 300


@dataclass(frozen=True)
class Cell:
    """The cell whose share of the draws is most clearly off."""

    name: str
    share: float
    probability: float
    ess: float
    p_value: float  # after allowing for the number of cells


def describe_share(cell: Cell) -> str:
    return (
        f"{100 * cell.share:.3g}% of the draws are {cell.name}, where "
        f"{100 * cell.probability:.3g}% should be"
    )


def worst_cell(
    codes: Ints,
    probabilities: Floats,
    name: Callable[[int], str],
    most_ess: float,
    reference_ess: float | None = None,
) -> Cell:
    """``codes`` (chain, draw) index ``probabilities``, which may be shares of a reference's draws.

    A cell that is seldom visited shows little of its autocorrelation, so it is never given more
    than ``most_ess``, the effective size of its variables.
    """
    shares = np.bincount(codes.ravel(), minlength=len(probabilities)) / codes.size
    possible = np.flatnonzero(probabilities + (0 if reference_ess is None else shares) > 0)
    probabilities = np.minimum(probabilities, 1)
    deviances = share_deviance(shares[possible], probabilities[possible].clip(1e-300, 1 - 1e-16))
    tests = 1 if len(possible) == 2 else len(possible)
    cells = []
    for at in possible[np.argsort(-deviances)[:_CELLS_MEASURED]]:
        share, probability, inside = shares[at], probabilities[at], codes == at
        ess = min(most_ess, codes.size, effective_size(inside) if 0 < share < 1 else np.inf)
        visits = np.count_nonzero(inside[:, 1:] != inside[:, :-1]) / 2
        p = _binomial_p_value(share, probability, ess, visits, reference_ess)
        cells.append(Cell(name(at), float(share), float(probability), ess, min(1.0, tests * p)))
    return min(cells, key=lambda cell: cell.p_value)


def _binomial_p_value(
    share: float, probability: float, ess: float, visits: float, reference_ess: float | None
) -> float:
    hits, misses, chance, bound = ess * share, ess * (1 - share), probability, 1.0
    if reference_ess is not None:
        # Of all the hits in both runs, each is this run's with a known chance.
        misses, chance = reference_ess * probability, ess / (ess + reference_ess)
    elif share > probability:
        bound = 100 * probability / share  # Markov's inequality, with a hundredth of alpha
    # The two tails of a binomial, as incomplete beta functions, which allow fractional counts.
    too_many = special.betainc(hits, misses + 1, chance) if hits else 1.0
    too_few = special.betainc(misses, hits + 1, 1 - chance) if misses else 1.0
    # The length of a visit, and so the effective size, is known only as well as visits are many.
    freedom = min(ess / 8, 8 + visits)
    return min(bound, float(2 * special.stdtr(freedom, special.ndtri(min(too_many, too_few, 0.5)))))


def worst_value(
    values: np.ndarray, exact: Discrete, most_ess: float, reference_ess: float | None = None
) -> Cell | None:
    """The likely values are a cell each, and each tail is one more."""
    if isinstance(exact, Categorical):
        names = exact.states or [f"{value:.15g}" for value in exact.values]
        codes = np.searchsorted(exact.values[:-1], values)
        return worst_cell(codes, exact.probabilities, names.__getitem__, most_ess, reference_ess)
    low, high = exact.ppf([0.001, 0.999])
    if not high - low < _MOST_VALUES:
        return None
    likely = np.arange(low, high + 1)
    tails = np.clip([exact.cdf(low - 1), 1 - exact.cdf(high)], 0, 1)
    probabilities = np.concatenate([tails[:1], np.exp(exact.logpmf(likely)), tails[1:]])
    names = [f"below {low:.15g}", *(f"{value:.15g}" for value in likely), f"above {high:.15g}"]
    codes = np.clip(np.rint(values - low + 1), 0, len(likely) + 1).astype(int)
    return worst_cell(codes, probabilities, names.__getitem__, most_ess)


def worst_value_against(
    values: Floats, reference: Floats, most_ess: float, reference_ess: float
) -> Cell | None:
    distinct = np.union1d(values, reference)
    if len(distinct) > _MOST_VALUES:
        return None
    counts = np.bincount(np.searchsorted(distinct, reference.ravel()), minlength=len(distinct))
    shares = Categorical(distinct, counts / reference.size)
    return worst_value(values, shares, most_ess, min(reference_ess, reference.size))
