"""Errors and intervals for any function of a fit, by the delta method.

The function's slopes along the covariance's directions give its variance. An end of its interval is
its own value at a point: the one that lies z errors from the fit, along the axis in which the
function changes most. So an interval never leaves the function's range.

An entry that is held at zero has no error, but could rise to its own bound. That *lift* counts as
one more axis, for the end that it moves the function towards.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.core.arrays import Floats
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError
from pgmkit.fitting.covariance import Covariance, each_of
from pgmkit.fitting.pooling import with_freedom

_STEP = 1e-4  # of a direction, which is about a standard error long
# Past so many numbers, those whose axes are within this cosine of each other share a point.
_FEW_NUMBERS, _ALIKE = 16, 0.9

Changes = Callable[[Iterable[Floats]], Floats]  # from points, to (number, point)


def estimate(
    covariance: Covariance, function: Callable[[Floats], Any], prob: float
) -> pd.DataFrame:
    first, z = _labelled(function(covariance.values)), covariance.quantile(prob)
    here, lifts = np.ravel(first), z**2 / covariance.trials[covariance.is_held]
    with progress_bar("Estimating", None) as advance:

        def changes(points: Iterable[Floats]) -> Floats:
            found = []
            for point in points:
                found.append(_like(first, _labelled(function(covariance.normalised(point)))))
                advance()
            # An infinite number, such as a stay in a final state, has no error.
            with np.errstate(invalid="ignore"):
                return (np.reshape(found, (len(found), len(here))) - here).T

        loadings, is_undetermined = _loadings(covariance, changes, 1e-9 * np.abs(here))
        lifted = changes(covariance.moved(None, lift) for lift in np.diag(lifts)) / z
        errors = np.linalg.norm(np.hstack([loadings, lifted]), axis=1)
        errors[is_undetermined] = np.nan
        aims = [np.hstack([sign * loadings, (sign * lifted).clip(0)]) for sign in (-1, 1)]

        def changes_towards(aim: Floats) -> Floats:
            along_axes, shares = np.split(aim, [loadings.shape[1]])
            return changes([covariance.moved(z * along_axes, shares * lifts)])[:, 0]

        reaches = _reaches(np.array(aims), np.isfinite(errors), changes_towards)
    if isinstance(first, pd.DataFrame):
        first = first.stack(list(range(first.columns.nlevels)), future_stack=True)
    lower, upper = here + reaches.min(axis=0, initial=0), here + reaches.max(axis=0, initial=0)
    columns = {"estimate": here, "se": errors, "lower": lower, "upper": upper}
    return with_freedom(pd.DataFrame(columns, first.index), covariance.degrees_of_freedom)


def _loadings(covariance: Covariance, changes: Changes, noise: Floats) -> tuple[Floats, Any]:
    """(number, axis); and whether each number depends on what the data do not determine."""
    slopes, along_flat = (
        changes(covariance.values + _STEP * direction for direction in directions) / _STEP
        for directions in (each_of(covariance.directions), covariance.flat)
    )
    far = changes([covariance.elsewhere.copy()])[:, 0]
    return covariance.loadings(slopes), covariance.is_undetermined(slopes, along_flat, far, noise)


def _reaches(aims: Floats, has_error: Any, changes_towards: Callable[[Floats], Floats]) -> Floats:
    """(end, number): how far each number moves along its aims, which are (end, number, axis)."""
    lengths = np.linalg.norm(aims, axis=-1)
    reaches, is_open = (
        np.where(has_error, np.zeros(lengths.shape), np.nan),
        has_error & (lengths > 0),
    )
    aims = np.divide(aims, lengths[..., None], out=np.zeros(aims.shape), where=is_open[..., None])
    alike = 1 - 1e-9 if len(has_error) <= _FEW_NUMBERS else _ALIKE
    while is_open.any():
        aim = aims[tuple(np.argwhere(is_open)[0])]
        # The point is further out, so that each end that shares it lies on the way there.
        cosines, found = aims @ aim, changes_towards(aim / alike)
        is_served = is_open & (cosines >= alike)
        np.divide(found * alike, cosines, out=reaches, where=is_served)
        is_open &= ~is_served
    return reaches


def _labelled(result: Any) -> Any:
    """A Series or a DataFrame of floats."""
    try:
        if isinstance(result, pd.DataFrame):
            return result.astype(float)
        if result is not None:
            is_labelled = isinstance(result, pd.Series | Mapping)
            return pd.Series(result if is_labelled else np.ravel(result), dtype=float)
    except (TypeError, ValueError):
        pass
    raise InvalidDataError(
        f"The function must return a number, an array or a Series, not {result!r:.80}. For a "
        "pgmpy factor, return its values."
    )


def _like(first: Any, other: Any) -> Floats:
    """By label, in case the function sorts its answers."""
    if other.shape != first.shape:
        raise InvalidDataError("The function must return as many numbers for any parameters.")
    return np.ravel(other.reindex_like(first))
