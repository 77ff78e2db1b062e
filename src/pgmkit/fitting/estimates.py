"""Errors and intervals for any function of a fit, by the delta method.

The function's slopes along the covariance's directions give its variance. An end of its interval is
its own value at a point: the one that lies z errors from the fit, along the axis in which the
function changes most. So an interval never leaves the function's range.

An entry that is held at zero has no error, but could rise to its own bound. That change counts as
one more axis, for the end that it moves the function towards.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.core.arrays import Floats
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError
from pgmkit.fitting.covariance import Covariance
from pgmkit.fitting.information import each_of

_STEP = 1e-4  # of a direction, which is about a standard error long
# Past so many numbers, those whose axes are within this cosine of each other share a point.
_FEW_NUMBERS, _ALIKE = 16, 0.9


def estimate(
    covariance: Covariance, function: Callable[[Floats], Any], prob: float
) -> pd.DataFrame:
    values, z = covariance.values, covariance.quantile(prob)
    first = _as_series(function(values))
    here, lifts = first.to_numpy(float), z**2 / covariance.trials[covariance.is_held]
    with progress_bar("Estimating", None) as advance:

        def changes(points: Iterable[Floats]) -> Floats:
            """(number, point)"""
            found = []
            for point in points:
                found.append(
                    _like(first, _as_series(function(covariance.normalised(point)))) - here
                )
                advance()
            return np.reshape(found, (len(found), len(here))).T

        slopes, along_flat = (
            changes(values + _STEP * direction for direction in directions) / _STEP
            for directions in (each_of(covariance.directions), covariance.flat)
        )
        loadings = covariance.loadings(slopes)
        still = np.zeros(loadings.shape[1])
        lifted = (
            changes(
                covariance.moved(still, lifts * (np.arange(len(lifts)) == at))
                for at in range(len(lifts))
            )
            / z
        )
        errors = np.linalg.norm(np.hstack([loadings, lifted]), axis=1)
        far = changes([covariance.elsewhere.copy()])[:, 0]
        errors[covariance.is_undetermined(slopes, along_flat, far, 1e-9 * np.abs(here))] = np.nan

        # The lower ends, and then the upper ones.
        aims = np.vstack(
            [np.hstack([sign * loadings, (sign * lifted).clip(0)]) for sign in (-1, 1)]
        )
        lengths, reaches = np.linalg.norm(aims, axis=1), np.tile(0 * errors, 2)
        is_open = (lengths > 0) & (reaches == 0)
        aims[is_open] /= lengths[is_open, None]
        alike = 1 - 1e-9 if len(here) <= _FEW_NUMBERS else _ALIKE
        while is_open.any():
            aim = aims[is_open.argmax()]
            # The point is further out, so that each end that shares it lies on the way there.
            along_axes, shares = np.split(aim / alike, [len(still)])
            found = np.tile(changes([covariance.moved(z * along_axes, shares * lifts)])[:, 0], 2)
            is_served = is_open & ((cosines := aims @ aim) >= alike)
            reaches[is_served], is_open[is_served] = (
                found[is_served] * alike / cosines[is_served],
                False,
            )
    down, up = np.split(reaches, 2)
    lower, upper = (pick(pick(down, up), 0) + here for pick in (np.minimum, np.maximum))
    return pd.DataFrame(
        {"estimate": here, "se": errors, "lower": lower, "upper": upper}, first.index
    )


def _as_series(result: Any) -> pd.Series:
    if isinstance(result, pd.DataFrame):
        result = result.stack(list(range(result.columns.nlevels)), future_stack=True)
    try:
        return pd.Series(
            result if isinstance(result, pd.Series | Mapping) else np.ravel(result), dtype=float
        )
    except (TypeError, ValueError):
        raise InvalidDataError(
            f"The function must return a number, an array or a Series, not {result!r:.80}."
        ) from None


def _like(first: pd.Series, other: pd.Series) -> Floats:
    """By label, in case the function sorts its answers."""
    if len(other) != len(first):
        raise InvalidDataError("The function must return as many numbers for any parameters.")
    return (other if other.index.equals(first.index) else other.reindex(first.index)).to_numpy()
