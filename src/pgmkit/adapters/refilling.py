"""New values in a user's column, spelt and typed as its own are wherever that can be."""

from typing import Any

import pandas as pd

from pgmkit.adapters.to_pandas import plain_index
from pgmkit.core.arrays import Bools, Codes, Floats
from pgmkit.core.states import StateIndex


def with_states(column: pd.Series, where: Bools, codes: Codes, states: StateIndex) -> pd.Series:
    """The column with the states of these codes in the cells that are marked."""
    spelt: list[Any] = list(states.states)
    for value in column.drop_duplicates().dropna().tolist():
        if (code := states.find(value)) is not None:
            spelt[code] = value
    values = pd.Series(plain_index(spelt))
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.add_categories([v for v in spelt if v not in column.cat.categories])
    try:
        typed = values.astype(column.dtype)
        is_held = list(map(states.find, typed.tolist())) == list(range(len(spelt)))
    except (TypeError, ValueError, NotImplementedError):
        is_held = False
    if not is_held:  # such as text in a column that was wholly empty
        column, typed = column.astype(object), values.astype(object)
    return _replaced(column, where, typed.array.take(codes[where]))


def with_numbers(column: pd.Series, where: Bools, numbers: Floats) -> pd.Series:
    """The same for measurements. A column that cannot hold them becomes one of floats."""
    is_whole = pd.api.types.is_integer_dtype(column) and not (numbers[where] % 1).any()
    if not (is_whole or pd.api.types.is_float_dtype(column)):
        column = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    return _replaced(column, where, pd.Series(numbers[where]).astype(column.dtype).array)


def _replaced(column: pd.Series, where: Bools, values: Any) -> pd.Series:
    array = column.array.copy()
    array[where] = values
    return pd.Series(array, column.index, column.dtype, column.name)
