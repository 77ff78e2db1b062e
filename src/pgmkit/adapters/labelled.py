"""Tables that carry their own labels, as those of pandas, xarray and polars do, and dicts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, are_numbers_from_zero, listing
from pgmkit.core.memory import check_memory, memory_limit
from pgmkit.core.model import as_table, table_name
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidModelError, warn


class Axis(NamedTuple):
    name: Any = None
    labels: list[Label] | None = None
    is_default: bool = False  # pandas' untouched 0, 1, ...


class LabelledTable(NamedTuple):
    """Its axes follow its scope, and their states are still in the user's order."""

    scope: Sequence[Label]
    values: Floats
    axes: list[Axis]

    def own_states(self, axis: int) -> Sequence[Label]:
        labels = self.axes[axis].labels
        if labels is None or are_numbers_from_zero(labels):
            return range(self.values.shape[axis])
        return labels

    def aligned(self, states: Sequence[StateIndex]) -> Floats:
        values = self.values
        for at, (axis, own) in enumerate(zip(self.axes, states, strict=True)):
            if axis.labels is None or axis.labels == list(own.states):
                continue
            if axis.is_default:
                by_name = set(axis.labels) == set(own.states)
                if own.order_of(axis.labels) not in (None, axis.labels):
                    warn(
                        f"A table has the default labels 0, 1, ..., and the states of {own.node!r} "
                        f"are {listing(own.states)}. They were matched by "
                        f"{'name' if by_name else 'position'}. To be sure, pass a dict, or a plain "
                        "array in the states' order."
                    )
                if not by_name:
                    continue
            values = own.align(values, at, axis.labels)
        return values


def read_table(source: Any, scope: Sequence[Label], *, directed: bool) -> LabelledTable:
    """An axis named after a node goes to that node's place, and the others keep their order."""
    if is_a(source, "DiscreteFactor"):
        source, axes = (
            source.values,
            [Axis(n, list(source.state_names[n])) for n in source.variables],
        )
    elif isinstance(source, Mapping):
        source, axes = list(source.values()), [Axis(None, list(source))]
    elif is_a(source, "DataArray"):
        axes = [Axis(d, source[d].values.tolist(), d not in source.coords) for d in source.dims]
    elif is_a(source, "NDFrame"):
        source, axes = _read_pandas(source, scope, directed)
    elif is_a(source, "DataFrame") and not str(source.columns[0]).startswith("column_"):
        axes = [Axis(), Axis(None, list(source.columns))]
    else:
        axes = []
    values = as_table(source, scope, directed)
    if values.ndim != len(scope):
        raise InvalidModelError(
            f"{table_name(scope, directed)} has shape {values.shape}, but needs one axis for each "
            f"of {listing(scope)}, in that order."
        )
    axes += [Axis()] * (len(scope) - len(axes))
    named = {axis.name: at for at, axis in enumerate(axes) if axis.name in scope}
    others = iter(at for at in range(len(axes)) if at not in named.values())
    order = [named[node] if node in named else next(others) for node in scope]
    return LabelledTable(scope, values.transpose(order), [axes[at] for at in order])


def _read_pandas(source: Any, scope: Sequence[Label], directed: bool) -> tuple[Any, list[Axis]]:
    if source.ndim == len(scope) or all(index.nlevels == 1 for index in source.axes):
        # On this many axes the tuples of a MultiIndex can only be states.
        return source, [Axis(i.name, i.tolist(), _is_untouched(i)) for i in source.axes]
    axes, places = [], []
    for index in source.axes:
        for level in range(index.nlevels):
            codes, labels = index.get_level_values(level).factorize(use_na_sentinel=False)
            axes.append(Axis(index.names[level], labels.tolist(), _is_untouched(index)))
            places.append(codes[:, None] if source.ndim == 2 and index is source.axes[0] else codes)
    shape = [len(axis.labels or ()) for axis in axes]
    check_memory(16 * np.prod(shape, dtype=float), memory_limit(None), table_name(scope, directed))
    values, listed = np.zeros(shape), np.zeros(shape, np.int64)
    values[tuple(places)] = as_table(source, scope, directed)
    np.add.at(listed, tuple(places), 1)
    # pandas leaves out what was never counted. In a CPD the row's sum shows if that means zero.
    faults = (listed > 1) | ((listed == 0) & (not directed))
    if faults.any():
        at = tuple(np.argwhere(faults)[0])
        cell = [(axis.labels or [])[code] for axis, code in zip(axes, at, strict=True)]
        raise InvalidModelError(
            f"{table_name(scope, directed)} has {listed[at]} entries for ({listing(cell)}), not "
            "one."
        )
    return values, axes


def _is_untouched(index: Any) -> bool:
    return is_a(index, "RangeIndex") and (index.start, index.step) == (0, 1)
