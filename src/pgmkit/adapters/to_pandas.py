"""Labels and state numbers as pandas indexes and columns.

Left to itself, pandas would make levels of a tuple, floats of mixed numbers, and a sorted order of
whatever it is given. These functions keep each label as it is, and in its place.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgmkit.core.dimensions import name_dimensions
from pgmkit.core.labels import Label
from pgmkit.core.model import Model


def plain_index(labels: Sequence[Label]) -> pd.Index:
    """An index in which tuples stay labels, and a mix of types keeps each label's own."""
    dtype = None if len(set(map(type, labels))) == 1 else object
    return pd.Index(list(labels), dtype=dtype, tupleize_cols=False)


def labelled_index(rows: Sequence[Sequence[Label]], names: list[str]) -> pd.MultiIndex:
    """A MultiIndex that keeps the order given, so that labels need not be comparable.

    A level cannot hold both True and 1. It keeps the first, as an object, which both then find.
    """
    levels: list[dict[Label, int]] = [{} for _ in names]
    codes = [
        [level.setdefault(row[i], len(level)) for row in rows] for i, level in enumerate(levels)
    ]
    indexes = [plain_index(list(level)) for level in levels]
    for i, index in enumerate(indexes):
        if len({type(row[i]) for row in rows}) > 1:
            indexes[i] = index.astype(object)
    return pd.MultiIndex(indexes, codes, names=names)


def decode_column(codes: NDArray[np.integer], states: Sequence[Label]) -> Any:
    """A categorical column, which keeps unseen states and their order, where pandas allows one."""
    if len(states) <= 100 and set(map(type, states)) in ({str}, {int}):
        return pd.Categorical.from_codes(codes, dtype=_plain_categories(tuple(states)))
    categories = plain_index(states)
    if categories.hasnans:
        return pd.Series(categories.to_numpy().take(codes), dtype=categories.dtype)
    return pd.Categorical.from_codes(codes, categories)


@lru_cache(1024)
def _plain_categories(states: tuple[Label, ...]) -> pd.CategoricalDtype:
    """Making one costs more than a short column does. Other types may be equal, yet differ."""
    return pd.CategoricalDtype(plain_index(states))


def entry_labels(network: Model) -> pd.DataFrame:
    """A line for each CPD entry, named like "P(G=0 | I=1, D=0)": its variable, state and given."""
    parents = dict(zip(network.nodes, map(network.labels, network.parents), strict=True))
    names = name_dimensions(dict(zip(network.nodes, network.states, strict=True)), parents)
    lines = [
        (node, cell[-1], cell[:-1])
        for node, scope in zip(network.nodes, network.scopes, strict=True)
        for cell in product(*(network.states[member] for member in scope))
    ]
    index = [entry for node in network.nodes for entry in names.entries(node)]
    return pd.DataFrame(lines, index, ["variable", "state", "given"], dtype=object)


def bytes_of_entry_table(network: Model) -> int:
    """What ``entry_labels`` takes, with a few columns of numbers. Its text is held three times."""
    longest = [
        len(f"{node}={max(map(str, states), key=len)}, ".encode(errors="replace"))
        for node, states in zip(network.nodes, network.states, strict=True)
    ]
    return sum(
        table.size * (600 + sum(8 + 3 * longest[node] for node in scope))
        for scope, table in zip(network.scopes, network.tables, strict=True)
    )


def frame_of_columns(columns: Mapping[Label, Any], index: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns.values())), copy=False).set_axis(index)
    return frame.set_axis(plain_index(list(columns)), axis="columns")
