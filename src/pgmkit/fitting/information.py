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
Coefficients are put in the same units, by the information that complete rows would give them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.progress import progress_bar
from pgmkit.core.tables import Tables
from pgmkit.errors import TooLargeError
from pgmkit.fitting.coefficients import LEAST_INFORMATION, Expectations
from pgmkit.fitting.covariance import MOVES, Covariance
from pgmkit.problem.space import ParameterSpace

Slopes = Callable[[Floats], tuple[Floats, Floats]]  # from values to their gains and prices
# From directions and a step along each, to a matrix whose square is the variance of the gradient.
Spread = Callable[[Any, Floats], Floats]

# As a share of an entry, and as one of a coefficient's error. The differences err by its square,
# and rounding by 1e-16 over it.
_STEP, _STEP_OF_A_COEFFICIENT = 1e-4, 1e-3
# The share of information below which a direction is flat. On the values, carcinoma and election
# data, flat directions measured under 1e-8, and all others over 2e-3.
_FLAT = 1e-6
_EIGENVECTORS = 0.3  # nanoseconds for each cube of the parameters: 2,000 take about two seconds


def measure_covariance(
    space: ParameterSpace,
    values: Floats,
    slopes: Slopes,
    cost: float,
    budget: Budget,
    is_counted: Bools | bool = False,
    regressions: Sequence[Expectations] = (),
    spread: Spread | None = None,
) -> Covariance:
    """``cost`` is that of a call of ``slopes``. A row that ``is_counted`` is multinomial."""
    # A potential is like one long row. In each the largest entry is no parameter: in a CPD it takes
    # what the others leave, and in a potential it stays at 1.
    rows, entries = space.tables, values[: space.tables.size]
    if not space.directed:
        lengths = list(map(math.prod, rows.shapes))
        rows = Tables(lengths, [(table,) for table in range(len(lengths))])
    ranked = np.lexsort((-entries, np.arange(len(rows.row_starts)).repeat(rows.row_lengths)))
    largest = ranked[rows.row_starts].repeat(rows.row_lengths)

    gains, prices = (array[: rows.size] for array in slopes(values))
    counts = entries * np.where(space.is_free & (entries > 0), gains, 0)
    totals, least = rows.row_totals(counts), LEAST_INFORMATION * min(1.0, counts.max() or 1.0)
    can_vary = space.is_movable & (rows.row_totals(space.is_movable.astype(float)) > 1)
    is_unreached = can_vary & ((totals <= least) | (prices <= 0))
    is_reached = can_vary & ~is_unreached
    is_zero, is_one = (
        is_reached & (counts <= least),
        is_reached & (totals - counts <= least) & space.directed,
    )
    is_held = is_zero & ((gains < 0.999 * prices) | (space.pseudo_counts > 0))
    is_free = is_reached & ~is_held & (largest != np.arange(rows.size))
    free = np.flatnonzero(is_free & np.logical_not(is_counted))

    # An entry at zero has no size of its own to go by, and takes that of 1% of its row.
    sizes = np.where(is_zero[free], 0.01 * totals[free] / prices[free], entries[free])
    units, identity = np.sqrt(sizes / prices[free]), sparse.eye_array(len(values), format="csr")
    of_entries = sparse.diags_array(units) @ (
        identity[free] - space.directed * identity[largest[free]]
    )
    of_coefficients, elsewhere = _coefficient_directions(regressions, values)
    directions = sparse.vstack([of_entries, of_coefficients], "csr")
    steps = np.append(_STEP * sizes / units, [_STEP_OF_A_COEFFICIENT] * of_coefficients.shape[0])
    _check_size(len(steps), len(values), cost * (3 if spread else 2), budget)
    shares, axes = np.linalg.eigh(_information(values, slopes, directions, steps))
    is_flat, design_effect = shares < _FLAT, 1.0
    root, flat = axes[:, ~is_flat] / np.sqrt(shares[~is_flat]), axes[:, is_flat].T @ directions
    if spread and root.size:
        # The sandwich. A prior is no sample, so its own information stands for its spread.
        of_prior = directions[:, : rows.size] * gains_of(np.sqrt(space.pseudo_counts), entries)
        of_cases, of_prior = spread(directions, steps) @ root, of_prior.T @ root
        effects, turn = np.linalg.eigh(of_cases.T @ of_cases + of_prior.T @ of_prior)
        root, design_effect = root @ turn * np.sqrt(effects.clip(0)), max(effects.mean(), 1)

    row_counts = np.where(is_reached & is_counted, totals, 0)
    variances = ((directions.T @ root)[: rows.size] ** 2).sum(axis=1)
    variances += entries * (1 - entries) / np.where(row_counts > 0, row_counts, np.inf)
    with np.errstate(all="ignore"):
        # A share p of n trials has the variance p(1 − p) / n, and its odds e have e(1 + e)² / n.
        trials = entries * (1 - entries if space.directed else (1 + entries) ** 2) / variances
        trials[variances == 0] = np.inf
        # With none of n trials, the log-likelihood falls by n for each unit that the share rises.
        trials[is_held] = (
            np.where(space.pseudo_counts > 0, prices, prices - gains)[is_held] / design_effect
        )
        trials[is_one] = 1 / rows.row_totals(np.where(is_zero, 1 / trials, 0))[is_one]
    is_unknown = ((flat**2).sum(axis=0) > MOVES**2 * (directions**2).sum(axis=0))[: rows.size]
    # Any other numbers will do for a row that nothing reaches.
    elsewhere[: rows.size] += is_unreached * np.sqrt(np.arange(rows.size) % 7 + 2) ** 3
    is_lost = is_unreached & space.is_reached & ~space.is_given
    return Covariance(
        space,
        values,
        directions,
        root,
        row_counts=row_counts,
        errors=np.sqrt(variances),
        trials=trials,
        on_boundary=is_zero | is_one,
        is_held=is_held,
        is_adrift=is_unknown | is_unreached,
        is_unknown=is_unknown | is_unreached,
        flat=flat,
        elsewhere=elsewhere,
        rank=int(np.count_nonzero(~is_flat)),
        is_singular=bool(
            is_flat.any() or is_lost.any() or of_coefficients.shape[0] < space.coefficients
        ),
    )


def _coefficient_directions(
    regressions: Sequence[Expectations], values: Floats
) -> tuple[Any, Floats]:
    """Those that have information, each scaled to a unit of it; and values moved along the rest."""
    blocks, elsewhere = list[Floats](), values.copy()
    for regression in regressions:
        axes, sizes = regression.axes()
        for line, positions in enumerate(regression.bound.positions.reshape(len(sizes), -1)):
            is_kept = sizes[line] > LEAST_INFORMATION
            blocks.append(axes[line, is_kept] / np.sqrt(sizes[line, is_kept, None]))
            loose = axes[line, ~is_kept]
            elsewhere[positions] += (
                np.sqrt(2 + np.arange(len(loose))) - loose @ values[positions]
            ) @ loose
    before = np.zeros((0, len(values) - sum(block.shape[1] for block in blocks)))
    return sparse.csr_array(sparse.block_diag([before, *blocks])), elsewhere


def _information(values: Floats, slopes: Slopes, directions: Any, steps: Floats) -> Floats:
    here, changes = np.subtract(*slopes(values)), np.empty((len(steps), len(steps)))
    with progress_bar("Standard errors", len(steps)) as advance:
        for change, direction, step in zip(changes, each_of(directions), steps, strict=True):
            # By Taylor's series 4f(h) − f(2h) − 3f(0) = 2h f′(0) + O(h³). Unlike a central
            # difference this never steps below zero.
            near, far = (np.subtract(*slopes(values + k * step * direction)) for k in (1, 2))
            change[:] = directions @ (4 * near - far - 3 * here) / (2 * step)
            advance()
    return -(changes + changes.T) / 2


def each_of(directions: Any) -> Iterator[Floats]:
    return (directions[[at]].toarray()[0] for at in range(directions.shape[0]))


def _check_size(parameters: int, values: int, cost: float, budget: Budget) -> None:
    job = f"The information of {parameters:,} parameters"
    if (work := parameters * cost + _EIGENVECTORS * parameters**3) > budget.work:
        raise TooLargeError(
            f"{job} needs about {work:.1e} multiplications, but the limit is {budget.work:.1e}. "
            "Fit again with a higher max_work, or read the estimates from the fit's network."
        )
    check_memory(
        parameters * (48 * parameters + 24 * values), budget.memory, job, " in fit_network"
    )


def gains_of(counts: Floats, entries: Floats) -> Floats:
    """The slopes of Σ count × log(entry)."""
    return counts / np.where(entries > 0, entries, 1)
