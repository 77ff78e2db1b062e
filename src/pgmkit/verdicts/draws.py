"""One variable's draws: read, checked, and put in the order of the exact distribution's axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import read_variable
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.dimensions import as_coordinates
from pgmkit.core.labels import listing
from pgmkit.errors import InvalidDataError
from pgmkit.verdicts.ranks import sort

# An effective sample size needs four draws in each half of a chain.
_LEAST_DRAWS = 8
# With fewer rows than this, the first axis is too short to be a run's draws.
_ROWS_OF_A_RUN = 16


def read_draws(name: str, variable: Any) -> tuple[np.ndarray, dict[str, list]]:
    """Floats with the axes (chain, draw, ...), and the labels along any further named axes."""
    values, coords = read_variable(name, variable)
    if values.dtype.kind not in "biuf" or not values.ndim:
        raise InvalidDataError(
            f"The draws of {name!r} must be an ArviZ result or a (chain, draw) array of real "
            f"numbers, not {variable!r:.60}."
        )
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    values = np.atleast_2d(values)
    check_axes(name, values, labelled=is_a(variable, "DataArray"))
    return values, coords


def check_axes(name: str, values: np.ndarray, *, labelled: bool) -> None:
    chains, draws = values.shape[:2]
    if not chains or draws < _LEAST_DRAWS or (not labelled and 4 * draws < chains and draws <= 32):
        cause = f", with at least {_LEAST_DRAWS} draws a chain"
    elif not labelled and _runs_down_the_rows(values):
        cause = ", but these draws follow one another along the first axis"
    else:
        return
    advice = " If they are (draw, walker), as from emcee, pass array.swapaxes(0, 1)."
    raise InvalidDataError(
        f"The draws of {name!r} have the shape {values.shape}: {chains:,} chains of {draws:,} "
        f"draws. The axes must be (chain, draw){cause}.{advice * (chains >= _LEAST_DRAWS)}"
    )


def _runs_down_the_rows(values: np.ndarray) -> bool:
    """Whether neighbouring rows are correlated, as successive draws are and chains are not."""
    if len(values) < _ROWS_OF_A_RUN:
        return False
    for at in list(np.ndindex(values.shape[2:]))[:8]:
        ranks = sort(values[(..., *at)]).doubled_ranks().astype(float)
        # The mean squared step is twice the variance, times one less the lag-1 correlation.
        down, across = (np.mean(np.diff(ranks, axis=axis) ** 2) for axis in (0, 1))
        moves = np.count_nonzero(np.diff(ranks))
        if 0 < down < across and down < 2 * ranks.var() * (1 - max(0.05, 6 / np.sqrt(moves))):
            return True
    return False


def match_axes(
    name: str, values: np.ndarray, own: Mapping[str, list], wanted: Mapping[str, Sequence]
) -> np.ndarray:
    """Put axes and their labels in the wanted order. What has no match goes by position."""
    if len(own) != len(wanted):
        return values
    spare = (dim for dim in own if dim not in wanted)
    dims = [dim if dim in own else next(spare) for dim in wanted]
    values = values.transpose(0, 1, *(2 + list(own).index(dim) for dim in dims))
    for axis, (dim, states) in enumerate(zip(dims, map(list, wanted.values()), strict=True), 2):
        labels = own[dim] if set(own[dim]) == set(states) else as_coordinates(own[dim])
        if labels == states:
            continue
        if set(labels) == set(states):
            places = {label: at for at, label in enumerate(labels)}
            values = values.take([places[state] for state in states], axis)
        elif dim in wanted and own[dim] != list(range(len(own[dim]))):
            raise InvalidDataError(
                f"The draws of {name!r} give {dim!r} the states {listing(own[dim])}, "
                f"but are compared with {listing(states)}."
            )
    return values


def wrong_shape(name: str, values: np.ndarray, shape: tuple[int, ...]) -> InvalidDataError:
    wanted = ", ".join(["chain", "draw", *map(str, shape)])
    return InvalidDataError(
        f"The draws of {name!r} have the shape {values.shape}, but what they are compared with "
        f"calls for ({wanted})."
    )


def are_whole(values: np.ndarray) -> bool:
    return bool(values.flat[0] % 1 == 0 and (values % 1 == 0).all() and abs(values).max() < 2**53)
