"""Checks on the plain arguments of public calls: numbers, choices and seeds.

Each takes the value and the argument's name, and raises an error that gives the name and what it
may be. Most return the value as a plain Python type, whatever NumPy type it came as.
"""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from pgmkit.errors import InvalidDataError, PgmkitError

# Past this, adding one more flip to a float changes nothing.
LARGEST = 2**53


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def probability(value: Any, argument: str) -> float:
    if not (is_number(value) and 0 < value < 1):
        raise InvalidDataError(f"{argument} must be above 0 and below 1, not {value!r}.")
    return float(value)


def positive(value: Any, argument: str, error: type[PgmkitError] = InvalidDataError) -> float:
    if not (is_number(value) and 0 < value <= LARGEST):
        raise error(f"{argument} must be a number above 0 and at most 2**53, not {value!r}.")
    return float(value)


def check_truth(truth: Any, low: float, high: float) -> None:
    if not (truth is None or (is_number(truth) and low <= truth <= high and math.isfinite(truth))):
        raise InvalidDataError(f"truth must be a number from {low:g} to {high:g}, not {truth!r}.")


def one_of(value: Any, argument: str, *choices: str) -> str:
    if not (isinstance(value, str) and value in choices):
        listed = " or ".join(map(repr, choices))
        raise InvalidDataError(f"{argument} must be {listed}, not {value!r}.")
    return value


def whole_number(value: Any, argument: str, least: int = 0) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or int(value) < least:
        raise InvalidDataError(f"{argument} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def number_below(value: Any, argument: str, bound: float = math.inf) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < bound):
        raise InvalidDataError(f"{argument} must be at least 0 and below {bound}, not {value!r}.")
    return float(value)


def random_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InvalidDataError(
            f"seed must be a whole number from 0 up, a NumPy Generator or None, not {seed!r}."
        ) from None
