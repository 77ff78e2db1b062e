"""Flips, checked one by one: PyMC would silently read 0.7 as tails."""

from collections.abc import Iterable, Mapping, Set
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmkit.core.arguments import LARGEST, is_number
from pgmkit.errors import InvalidDataError


def as_outcomes(flips: Any) -> NDArray[np.bool_]:
    """True for heads. A lone 0 or 1 is one flip."""
    if flips is None or isinstance(flips, str | bytes | Mapping | Set):
        raise InvalidDataError(f"Flips must be a sequence of 0 and 1, not {flips!r:.60}.")
    if np.ma.is_masked(flips):
        flips = flips.tolist()
    elif isinstance(flips, Iterable) and not hasattr(flips, "__array__"):
        flips = list(flips)
    values = _as_array(flips)
    if values.ndim > 1:
        raise InvalidDataError(f"Flips must have one dimension, not the shape {values.shape}.")
    if values.dtype == object:
        valid = np.array([isinstance(v, Number | np.bool_) and v in (0, 1) for v in values], bool)
    else:
        valid = (values == 0) | (values == 1)
    if not valid.all():
        at = int(valid.argmin())
        raise InvalidDataError(
            f"The flip at position {at} is {values[at : at + 1].tolist()[0]!r}, but a flip is 0, "
            "1, False or True. For counts, pass heads= and tails=."
        )
    return values.astype(bool, copy=False)


def count_flips(flips: Any, heads: Any, tails: Any) -> tuple[int, int]:
    """Heads and tails, from either the flips or the counts."""
    if flips is None:
        return _count(heads, "heads"), _count(tails, "tails")
    if heads is not None or tails is not None:
        raise InvalidDataError("Pass either the flips or heads= and tails=, not both.")
    outcomes = as_outcomes(flips)
    heads = int(np.count_nonzero(outcomes))
    return heads, len(outcomes) - heads


def _as_array(flips: Any) -> NDArray[Any]:
    try:
        values = np.atleast_1d(flips)
    except ValueError:
        return np.fromiter(flips, dtype=object)
    # One string among numbers would turn them all to strings, and hide which is at fault.
    return values if values.dtype.kind in "biuf" else np.array(flips, dtype=object, ndmin=1)


def _count(value: Any, argument: str) -> int:
    if value is None:
        return 0
    if not (is_number(value) and 0 <= value <= LARGEST and value == int(value)):
        raise InvalidDataError(f"{argument} must be a whole number from 0 to 2**53, not {value!r}.")
    return int(value)
