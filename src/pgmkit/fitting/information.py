"""Standard errors, and which entries the data determine, from the observed information.

The *observed information* is minus the second derivative of the objective at its peak, and its
inverse estimates the covariance of the estimates. The engine gives the first derivative exactly, so
differences of that give the second, for two passes a parameter.

The entries are constrained, so the slope along one is a gradient less a Lagrange multiplier. The
gradient is the entry's count over its value. The multiplier is the
count of its CPD row, which must go on summing to 1, or the slope of log Z. At a peak the two are
equal, except on the *boundary*, where an entry is zero. If its multiplier is the greater there, the
entry is *held* at zero and is left out of the information. If they are equal it is only at the end
of a flat ridge, and must stay in, or the ridge would be missed.

Complete rows would give an entry p the information count / p², or multiplier / p. In those units
an eigenvalue of the information is about the share of it that the gaps leave. Along a direction
whose share is nil the likelihood is flat, and an entry that moves with it is not determined.
Coefficients are put in the same units, by the information that complete rows would give them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from pgmkit.core.arrays import Bools, Floats, owners_of
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.progress import progress_bar
from pgmkit.core.tables import Tables
from pgmkit.errors import TooLargeError
from pgmkit.fitting.coefficients import LEAST_INFORMATION, Expectations
from pgmkit.fitting.covariance import MOVES, Covariance, each_of
from pgmkit.problem.space import ParameterSpace

Slopes = Callable[[Floats], tuple[Floats, Floats]]  # from values to gradients and multipliers
# From directions and a step along each, to a matrix whose square is the variance of the gradient.
Spread = Callable[[Any, Floats], Floats]

# As a share of an entry, and as one of a coefficient's error. The differences err by its square,
# and rounding by 1e-16 over it.
_STEP, _STEP_OF_A_COEFFICIENT, _STEP_OFF_ZERO = 1e-4, 1e-3, 1e-6
_WEAK = 0.75  # a zero is weakly held if its gradient is over this share of its multiplier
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
    peak, size = _EntriesAtPeak(space, values, *slopes(values)), space.tables.size
    of_entries, steps = peak.directions(np.logical_not(is_counted), len(values))
    of_coefficients, elsewhere = _coefficient_directions(regressions, values)
    directions = sparse.vstack([of_entries, of_coefficients], "csr")
    steps = np.append(steps, [_STEP_OF_A_COEFFICIENT] * of_coefficients.shape[0])
    _check_size(len(steps), len(values), cost * (3 if spread else 2), budget)

    shares, axes = np.linalg.eigh(_information(values, slopes, directions, steps))
    is_flat, design_effect = shares < _FLAT, 1.0
    root, flat = axes[:, ~is_flat] / np.sqrt(shares[~is_flat]), axes[:, is_flat].T @ directions
    curvatures = np.zeros(size)
    if space.directed and not is_flat.any():
        curvatures = peak.curvatures_at_zeros(values, slopes, directions, root)
    if spread and root.size:
        # A prior is no sample, so its own information stands for its spread.
        of_prior = directions[:, :size] * gains_of(np.sqrt(space.pseudo_counts), peak.entries)
        root, design_effect = _sandwich(root, [spread(directions, steps), of_prior.T])

    row_counts = np.where(peak.is_reached & is_counted, peak.totals, 0)
    variances = ((directions.T @ root)[:size] ** 2).sum(axis=1)
    variances += peak.entries * (1 - peak.entries) / np.where(row_counts > 0, row_counts, np.inf)
    is_on_a_ridge = (flat**2).sum(axis=0) > MOVES**2 * (directions**2).sum(axis=0)
    is_unknown = is_on_a_ridge[:size] | peak.is_unreached
    # Any other numbers will do for a row that nothing reaches.
    elsewhere[:size] += peak.is_unreached * np.sqrt(np.arange(size) % 7 + 2) ** 3
    is_lost = peak.is_unreached & space.is_reached & ~space.is_given
    lacks_coefficients = of_coefficients.shape[0] < space.coefficients
    return Covariance(
        space,
        values,
        directions,
        root,
        row_counts=row_counts,
        errors=np.sqrt(variances),
        trials=peak.trials(variances, curvatures, design_effect),
        on_boundary=peak.is_zero | peak.is_one,
        is_held=peak.is_held,
        is_adrift=is_unknown,
        is_unknown=is_unknown,
        flat=flat,
        elsewhere=elsewhere,
        rank=root.shape[1],
        is_singular=bool(is_flat.any() or is_lost.any() or lacks_coefficients),
    )


class _EntriesAtPeak:
    """Which entries the data reach, and which lie on the boundary. Arrays have a value an entry."""

    def __init__(
        self, space: ParameterSpace, values: Floats, gradient: Floats, multipliers: Floats
    ) -> None:
        self.space, self.rows, size = space, space.tables, space.tables.size
        if not space.directed:  # a potential is like one long row
            sizes = list(map(math.prod, space.tables.shapes))
            self.rows = Tables(sizes, [(table,) for table in range(len(sizes))])
        self.entries, self.gradient = values[:size], gradient[:size]
        self.multipliers = multipliers[:size]
        counts = self.entries * np.where(space.is_free & (self.entries > 0), self.gradient, 0)
        self.totals = self.rows.row_totals(counts)
        least = LEAST_INFORMATION * min(1.0, counts.max() or 1.0)
        can_vary = space.is_movable & (self.rows.row_totals(space.is_movable.astype(float)) > 1)
        self.is_unreached = can_vary & ((self.totals <= least) | (self.multipliers <= 0))
        self.is_reached = can_vary & ~self.is_unreached
        self.is_zero = self.is_reached & (counts <= least)
        self.is_one = self.is_reached & (self.totals - counts <= least) & space.directed
        is_pressed = self.gradient < 0.999 * self.multipliers
        self.is_held = self.is_zero & (is_pressed | (space.pseudo_counts > 0))
        starts, lengths = self.rows.row_starts, self.rows.row_lengths
        ranked = np.lexsort((-self.entries, owners_of(lengths)))
        self.largest = ranked[starts].repeat(lengths)  # of the entry's row

    def directions(self, is_measured: Any, values: int) -> tuple[Any, Floats]:
        """A sparse one for each parameter, of about a unit of information; and a step along each.

        A row's largest entry is no parameter: in a CPD it takes what the others leave, and in a
        potential it stays at 1.
        """
        is_free = self.is_reached & ~self.is_held & (self.largest != np.arange(self.rows.size))
        free = np.flatnonzero(is_free & is_measured)
        # An entry at zero has no size of its own to go by, and takes that of 1% of its row.
        multipliers, identity = self.multipliers[free], sparse.eye_array(values, format="csr")
        instead = 0.01 * self.totals[free] / multipliers
        sizes = np.where(self.is_zero[free], instead, self.entries[free])
        units = np.sqrt(sizes / multipliers)
        moves = identity[free] - self.space.directed * identity[self.largest[free]]
        return sparse.diags_array(units) @ moves, _STEP * sizes / units

    def curvatures_at_zeros(
        self, values: Floats, slopes: Slopes, directions: Any, root: Floats
    ) -> Floats:
        """The information of each zero that is only weakly held, as the other values follow it."""
        curvatures, here = np.zeros(self.rows.size), np.subtract(*slopes(values))
        is_weak = (self.gradient > _WEAK * self.multipliers) & (self.space.pseudo_counts == 0)
        for at in np.flatnonzero(self.is_held & is_weak):
            move = np.zeros(len(values))
            move[[at, self.largest[at]]] = 1, -1
            change = (np.subtract(*slopes(values + _STEP_OFF_ZERO * move)) - here) / _STEP_OFF_ZERO
            curvatures[at] = -move @ change - ((directions @ change @ root) ** 2).sum()
        return curvatures.clip(0)

    def trials(self, variances: Floats, curvatures: Floats, design_effect: float) -> Floats:
        """How many complete rows would pin each entry down as well.

        A share p of n trials has the variance p(1 − p) / n, and its odds e have e(1 + e)² / n. With
        none of n trials, the log-likelihood falls by n for each unit that the share rises.

        A hidden state's small share is lost in the noise of the others, so neither holds: its error
        stays as p nears 0, and its fall vanishes. It then has the trials of a share that was seen
        once and has that error, which are about 1 / error.
        """
        entries, has_prior = self.entries, self.space.pseudo_counts > 0
        of_one = entries * (1 - entries if self.space.directed else (1 + entries) ** 2)
        fall = self.multipliers - np.where(has_prior, 0, self.gradient)
        with np.errstate(all="ignore"):
            trials = np.where(variances > 0, of_one / variances, np.inf)
            trials = np.where(self.is_held, fall / design_effect, trials)
            precisions = np.where(self.is_held, curvatures / design_effect, 1 / variances)
            if_seen_once = np.maximum(entries, 1 - entries) * np.sqrt(precisions)
            if self.space.directed:
                is_plain = self.rows.row_totals(self.space.pseudo_counts) == 0
                trials = np.maximum(trials, np.minimum(if_seen_once, self.totals * is_plain))
            of_the_zeros = 1 / self.rows.row_totals(np.where(self.is_zero, 1 / trials, 0))
        return np.where(self.is_one, of_the_zeros, trials)


def _sandwich(root: Floats, spreads: Sequence[Any]) -> tuple[Floats, float]:
    """The root of H⁻¹VH⁻¹, from those of H⁻¹ and of the parts of V; and the mean design effect."""
    parts = [spread @ root for spread in spreads]
    effects, turn = np.linalg.eigh(sum(part.T @ part for part in parts))
    return root @ turn * np.sqrt(effects.clip(0)), max(effects.mean(), 1)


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
            # Any other numbers will do along the rest, so long as they are moderate.
            loose = axes[line, ~is_kept]
            shifts = np.sqrt(2 + np.arange(len(loose))) - loose @ values[positions]
            elsewhere[positions] += shifts @ loose
    before = np.zeros((0, len(values) - sum(block.shape[1] for block in blocks)))
    return sparse.csr_array(sparse.block_diag([sparse.coo_array(before), *blocks])), elsewhere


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
