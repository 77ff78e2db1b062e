"""Standard errors, and which entries the data determine, from the observed information.

The *observed information* is minus the second derivative of the objective at its peak, and its
inverse estimates the covariance of the estimates. The engine gives the first derivative exactly, so
differences of that give the second, for two passes a parameter.

The slope of the objective along an entry is a *gain* less a *price*. The gain is the entry's count
over its value. The price is what more of the entry costs elsewhere: the count of its CPD row, which
must go on summing to 1, or the slope of log Z. At a peak the two are equal, except on the
*boundary*, where an entry is zero. If its price is the greater there, the entry is held at zero and
is left out of the information. If they are equal it is only at the end of a flat ridge, and must
stay in, or the ridge would be missed.

Complete rows would give an entry p the information count / p², which is price / p. In those units
an eigenvalue of the information is about the share of it that the gaps leave. Along a direction
whose share is nil the likelihood is flat, and an entry that moves with it is not determined.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.progress import progress_bar
from pgmkit.core.tables import Tables
from pgmkit.errors import TooLargeError
from pgmkit.problem.space import ParameterSpace

Slopes = Callable[[Floats], tuple[Floats, Floats]]  # from entries to their gains and prices

_NO_COUNT = 1e-3  # rows; an entry that is expected in fewer is on the boundary
# As a share of an entry. The differences err by its square, and rounding by 1e-16 over it.
_STEP = 1e-4
# The share of information below which a direction is flat. On the values, carcinoma and election
# data, flat directions measured under 1e-8, and all others over 2e-3.
_FLAT = 1e-6
_MOVES = 1e-2  # an entry is not determined if this much of its direction is flat; less may be noise


class Precision(NamedTuple):
    """Each array has a value an entry."""

    errors: Floats  # NaN where the entry is not determined
    on_boundary: Bools
    trials: Floats  # how many complete rows would pin the entry down as well
    rank: int  # of the information
    is_singular: bool


def measure_precision(
    space: ParameterSpace, entries: Floats, slopes: Slopes, cost: float | None, budget: Budget
) -> Precision:
    """``cost`` is that of a call of ``slopes``, or None if they are those of CPDs' own counts."""
    # A potential is like one long row. In each the largest entry is no parameter: in a CPD it takes
    # what the others leave, and in a potential it stays at 1.
    rows = space.tables
    if not space.directed:
        lengths = list(map(math.prod, rows.shapes))
        rows = Tables(lengths, [(table,) for table in range(len(lengths))])
    ranked = np.lexsort((-entries, np.arange(len(rows.row_starts)).repeat(rows.row_lengths)))
    largest = ranked[rows.row_starts].repeat(rows.row_lengths)

    gains, prices = slopes(entries)
    counts = entries * np.where(space.is_free & (entries > 0), gains, 0)
    totals, least = rows.row_totals(counts), _NO_COUNT * min(1.0, counts.max())
    can_vary = space.is_movable & (rows.row_totals(space.is_movable.astype(float)) > 1)
    is_unreached = can_vary & ((totals <= least) | (prices <= 0))
    is_zero = can_vary & ~is_unreached & (counts <= least)
    is_held = is_zero & ((gains < 0.999 * prices) | (space.pseudo_counts > 0))
    free = np.flatnonzero(can_vary & ~is_unreached & ~is_held & (largest != np.arange(rows.size)))
    if cost is None:
        # The counts of each row are multinomial.
        variances = can_vary * entries * (1 - entries) / np.where(totals > 0, totals, 1)
        rank = len(free)
    else:
        _check_size(len(free), rows.size, cost, budget)
        # An entry at zero has no size of its own to go by, and takes that of 1% of its row.
        sizes = np.where(is_zero[free], 0.01 * totals[free] / prices[free], entries[free])
        directions = np.zeros((len(free), rows.size))
        directions[range(len(free)), free] = units = np.sqrt(sizes / prices[free])
        if space.directed:
            directions[range(len(free)), largest[free]] = -units
        variances, rank = _variances(entries, slopes, directions, _STEP * sizes / units)
    is_one = can_vary & ~is_unreached & (totals - counts <= least) & space.directed
    variances[is_unreached] = np.nan
    with np.errstate(all="ignore"):
        # A share p of n trials has the variance p(1 − p) / n, and its odds e have e(1 + e)² / n.
        trials = entries * (1 - entries if space.directed else (1 + entries) ** 2) / variances
        trials[variances == 0] = np.inf
        # With none of n trials, the log-likelihood falls by n for each unit that the share rises.
        trials[is_held] = np.where(space.pseudo_counts > 0, prices, prices - gains)[is_held]
        trials[is_one] = 1 / rows.row_totals(np.where(is_zero, 1 / trials, 0))[is_one]
    is_singular = bool(rank < len(free) or (is_unreached & space.is_reached).any())
    return Precision(np.sqrt(variances), is_zero | is_one, trials, rank, is_singular)


def wilson_interval(estimates: Floats, trials: Floats, z: float, are_shares: bool) -> Floats:
    """The lower and upper ends, for shares or else for odds (Wilson, 1927).

    They are the two shares p that lie z of their own standard errors from the estimate, the roots
    of (estimate − p)² = z² p(1 − p) / trials. So they are within 0 and 1, and apart even at either.
    """
    shares = estimates if are_shares else estimates / (1 + estimates)
    pull = z**2 / np.maximum(trials, 1e-12)
    reach = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    ends = (shares + pull / 2 + np.outer([-1, 1], reach)) / (1 + pull)
    ends = np.array([ends[0].clip(0, shares), ends[1].clip(shares, 1)])  # against rounding
    return ends if are_shares else ends / np.maximum(1 - ends, 1e-300)


def _variances(
    entries: Floats, slopes: Slopes, directions: Floats, steps: Floats
) -> tuple[Floats, int]:
    """Those of the entries, and the rank of the information. Each parameter has a direction."""
    here, changes = np.subtract(*slopes(entries)), np.empty(directions.shape)
    with progress_bar("Standard errors", len(steps)) as advance:
        for change, direction, step in zip(changes, directions, steps, strict=True):
            # By Taylor's series 4f(h) − f(2h) − 3f(0) = 2h f′(0) + O(h³). Unlike a central
            # difference this never steps below zero.
            near, far = (np.subtract(*slopes(entries + k * step * direction)) for k in (1, 2))
            change[:] = (4 * near - far - 3 * here) / (2 * step)
            advance()
    moved = directions.any(axis=0)
    information = -changes[:, moved] @ directions[:, moved].T
    shares, axes = np.linalg.eigh((information + information.T) / 2)
    is_flat, squares = shares < _FLAT, (directions.T @ axes) ** 2
    variances = squares[:, ~is_flat] @ (1 / shares[~is_flat])
    variances[squares[:, is_flat].sum(axis=1) > _MOVES**2 * squares.sum(axis=1)] = np.nan
    return variances, int(np.count_nonzero(~is_flat))


def _check_size(parameters: int, entries: int, cost: float, budget: Budget) -> None:
    job, work = f"The information of {parameters:,} parameters", 2 * parameters * cost
    work += 10 * parameters**3  # for the eigenvectors
    if work > budget.work:
        raise TooLargeError(
            f"{job} needs about {work:.1e} multiplications, but the limit is {budget.work:.1e}. "
            "Fit again with a higher max_work, or read the estimates from the fit's network."
        )
    check_memory(64 * parameters * entries, budget.memory, job, " in fit_network")


def gains_of(counts: Floats, entries: Floats) -> Floats:
    """The slopes of Σ count × log(entry)."""
    return counts / np.where(entries > 0, entries, 1)
