"""Tables that carry their own labels, as those of pandas, xarray and polars do, and dicts.

NumPy would read such a table by position, and give a wrong model if its axes or its states were in
another order. So the labels are taken off first. An axis that is named after a node then moves to
that node's place, and once the states are known each axis is put in their order.
"""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, are_numbers_from_zero, listing
from pgmkit.core.memory import check_memory, memory_limit
from pgmkit.core.model import as_table, table_name
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidModelError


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
        for at, (axis, index) in enumerate(zip(self.axes, states, strict=True)):
            if axis.labels is None or axis.labels == list(index.states):
                continue
            if axis.is_default:
                if index.order_of(axis.labels) not in (None, axis.labels):
                    raise InvalidModelError(
                        f"A table has the default labels 0, 1, ..., and the states of "
                        f"{index.node!r} are {listing(index.states)}. To go by name, pass a dict; "
                        "to go by position, a plain array."
                    )
                continue
            values = index.align(values, at, axis.labels)
        return values


def read_table(source: Any, scope: Sequence[Label], *, directed: bool) -> LabelledTable:
    """An axis named after a node goes to that node's place, and the others keep their order."""
    source, axes = _take_off_labels(source, scope, directed)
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
    strangers = [axis.name for axis in axes if not (axis.name is None or axis.name in scope)]
    if strangers and order != sorted(order):
        raise InvalidModelError(
            f"{table_name(scope, directed)} has an axis named {strangers[0]!r}, which is not one "
            f"of {listing(scope)}, and the others are not in that order. To go by name, rename it; "
            "to go by position, pass a plain array."
        )
    return LabelledTable(scope, values.transpose(order), [axes[at] for at in order])


def _take_off_labels(source: Any, scope: Sequence[Label], directed: bool) -> tuple[Any, list[Axis]]:
    """The numbers, and as many of their first axes as are known."""
    if is_a(source, "DiscreteFactor"):
        return source.values, [Axis(n, list(source.state_names[n])) for n in source.variables]
    if is_a(source, "DataArray"):
        return source, [
            Axis(
                None if d == f"dim_{at}" and d not in scope else d,
                source.get_index(d).tolist(),
                d not in source.coords,
            )
            for at, d in enumerate(source.dims)
        ]
    if is_a(source, "NDFrame"):
        return _read_pandas(source, scope, directed)
    if is_a(source, "DataFrame") or is_a(source, "_Tabular"):
        names = list(getattr(source, "column_names", None) or source.columns)
        is_default = all(name == f"column_{at}" for at, name in enumerate(names))
        return source, [] if is_default else [Axis(), Axis(None, names)]
    if isinstance(source, Mapping):
        return _stack(list(source.values()), Axis(None, list(source)), scope, directed)
    if isinstance(source, list | tuple):
        return _stack(source, Axis(), scope, directed)
    return source, []


def _stack(
    parts: Sequence[Any], axis: Axis, scope: Sequence[Label], directed: bool
) -> tuple[Any, list[Axis]]:
    """The parts may have labels too, each in its own order."""
    if len(scope) < 2 or not parts:
        return parts, [axis]
    tables, axes = zip(
        *(_take_off_labels(part, scope[1:], directed) for part in parts), strict=True
    )
    if all(part_axes == axes[0] for part_axes in axes):
        return tables, [axis, *axes[0]]
    places = {(a.name, at) for own in axes for at, a in enumerate(own) if a.name in scope}
    if any(len(set(side)) < len(places) for side in zip(*places, strict=True)):
        raise InvalidModelError(
            f"{table_name(scope, directed)} has parts whose named axes are in different orders. "
            "Transpose them to one order."
        )
    named = [[None if a.is_default else a.labels for a in part_axes] for part_axes in axes]
    if not all(map(any, named)):
        if any(map(any, named)):
            raise InvalidModelError(
                f"{table_name(scope, directed)} has parts with labels and parts without. To go by "
                "name, label them all; to go by position, none."
            )
        return tables, [axis]
    aligned = []
    for table, part_axes in zip(tables, named, strict=True):
        table = as_table(table, scope, directed)
        for at, (first, mine) in enumerate(zip_longest(named[0], part_axes)):
            if first == mine:
                continue
            order = StateIndex(None, first or ()).order_of(mine or ())
            if order is None:
                raise InvalidModelError(
                    f"{table_name(scope, directed)} has one part labelled "
                    f"({listing(first or ())}), and another ({listing(mine or ())})."
                )
            table = table.take(order, at)
        aligned.append(table)
    return aligned, [axis, *axes[0]]


def _read_pandas(source: Any, scope: Sequence[Label], directed: bool) -> tuple[Any, list[Axis]]:
    if source.shape[1:] == (1,) and set(source.index.names) == set(scope):
        source = source.iloc[:, 0]  # a Series that was made a frame
    if source.ndim == len(scope) or all(index.nlevels == 1 for index in source.axes):
        # On this many axes the tuples of a MultiIndex can only be states.
        plain = [i.get_level_values(0) if i.nlevels == 1 else i for i in source.axes]
        return source, [Axis(i.name, i.tolist(), _is_untouched(i)) for i in plain]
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
    return is_a(index, "RangeIndex") and (index.start, index.step, index.name) == (0, 1, None)
