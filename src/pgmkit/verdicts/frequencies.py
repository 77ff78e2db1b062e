"""A test of how often each cell was drawn: a value of one variable, or a joint state of several.

A chi-squared test would raise false alarms on rare cells, and knows nothing of autocorrelation. So
each cell has a binomial test of its own, on its effective count.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.effective_sizes import effective_size
from pgmkit.verdicts.exact import Categorical, Discrete
from pgmkit.verdicts.statistics import share_deviance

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
        p = _p_value(share, probability, ess, visits, reference_ess)
        cells.append(Cell(name(at), float(share), float(probability), ess, min(1.0, tests * p)))
    return min(cells, key=lambda cell: cell.p_value)


def _p_value(
    share: float, probability: float, ess: float, visits: float, reference_ess: float | None
) -> float:
    hits, misses, chance, bound = ess * share, ess * (1 - share), probability, 1.0
    if reference_ess is not None:
        # Of all the hits in both runs, each is this run's with a known chance.
        misses, chance = reference_ess * probability, ess / (ess + reference_ess)
    elif share > probability:
        bound = 100 * probability / share  # Markov's inequality, with a sliver of alpha
    too_many = special.betainc(hits, misses + 1, chance) if hits else 1.0
    too_few = special.betainc(misses, hits + 1, 1 - chance) if misses else 1.0
    # The length of a visit, and so the effective size, is known only as well as visits are many.
    freedom = min(ess / 8, 8 + visits)
    return min(bound, float(2 * special.stdtr(freedom, special.ndtri(min(too_many, too_few, 0.5)))))


def worst_value(values: np.ndarray, exact: Discrete, most_ess: float) -> Cell | None:
    """The likely values are a cell each, and each tail is one more."""
    if isinstance(exact, Categorical):
        names = exact.states or [f"{value:.15g}" for value in exact.values]
        codes = np.searchsorted(exact.values[:-1], values)
        return worst_cell(codes, exact.probabilities, names.__getitem__, most_ess)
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
    return worst_cell(
        np.searchsorted(distinct, values),
        counts / reference.size,
        lambda at: f"{distinct[at]:.15g}",
        most_ess,
        min(reference_ess, reference.size),
    )
