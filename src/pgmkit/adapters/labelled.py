"""Tables that carry their own state names, as pandas and xarray objects do."""

from collections.abc import Sequence
from typing import Any

from pgmkit.adapters.from_pgmpy import align, is_a
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, listing
from pgmkit.core.model import checked_states
from pgmkit.errors import InvalidModelError


def with_axes_in_order(values: Any, scope: Sequence[Label]) -> Any:
    """A table whose axes are named after the scope's nodes, turned to follow the scope."""
    if is_a(values, "DataFrame") and [values.columns.name, values.index.name] == list(scope):
        return values.T
    if is_a(values, "DataArray") and values.ndim == len(scope) and set(values.dims) == set(scope):
        return values.transpose(*scope)
    return values


def axis_labels(values: Any) -> list[list[Label]]:
    """The labels along each axis; none at all for a plain array."""
    if is_a(values, "Series") or is_a(values, "DataFrame"):
        return [axis.tolist() for axis in values.axes]
    if is_a(values, "DataArray"):
        return [values[dim].values.tolist() for dim in values.dims]
    return []


def in_state_order(
    table: Floats, axis: int, labels: list[Label], node: Label, states: Sequence[Label]
) -> Floats:
    """One axis matched to a node's states by name, unless it has just the default 0, 1, ..."""
    if set(labels) == set(states):
        return align(node, checked_states(node, labels), states, table, axis)
    if labels == list(range(len(labels))):
        return table
    raise InvalidModelError(
        f"A table labels the states of {node!r} as {listing(labels)}, but they are "
        f"{listing(states)}. Relabel it, or pass a plain array to go by position."
    )
