"""The array types that the package shares."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Codes = NDArray[np.signedinteger]  # the positions of states, or EMPTY
Scope = tuple[int, ...]

EMPTY = -1


def logarithm(values: Floats) -> Floats:
    """The natural log, with no warning that the log of zero is -inf."""
    with np.errstate(divide="ignore"):
        return np.log(values, dtype=float)


def starts_of(lengths: Ints) -> Ints:
    """Where each of some runs begins, when they lie end to end, as the steps of sequences do."""
    return np.cumsum(lengths) - lengths


def owners_of(lengths: Ints) -> Ints:
    """For each element of such runs, the number of its run."""
    return np.arange(len(lengths)).repeat(lengths)


def sum_of_others(table: Floats) -> Floats:
    """For each entry, the sum of the rest of its row."""
    # Subtracting the entry from the row's total would lose a small rest beside a large entry.
    rest = np.zeros(table.shape)
    rest[..., 1:] = table[..., :-1].cumsum(-1)
    rest[..., :-1] += table[..., :0:-1].cumsum(-1)[..., ::-1]
    return rest
