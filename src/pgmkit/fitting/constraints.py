"""Reading ``fixed``, ``given`` and ``keep_zeros``, with the model and its prior, into a space."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import find_nodes, is_collection, listing
from pgmkit.core.model import checked_table
from pgmkit.core.states import StateIndex
from pgmkit.core.tables import Tables
from pgmkit.errors import InvalidDataError, InvalidModelError, warn
from pgmkit.fitting.counting import Observed
from pgmkit.fitting.priors import Prior
from pgmkit.fitting.space import ParameterSpace, entries_of
from pgmkit.fitting.structure import States, Structure
from pgmkit.fitting.ties import one_for_each_table, tied_pseudo_counts


def read_space(
    structure: Structure,
    tables: Tables,
    states: States,
    prior: Prior,
    fixed: Any,
    keep_zeros: bool,
    max_memory: float,
) -> ParameterSpace:
    """``tables`` has a factor for each scope of the structure."""
    kept = {factor: structure.name(factor) for factor in _fixed_factors(structure, fixed)}
    arrays = [
        _supplied_table(structure, at, states, at in kept) for at in range(len(tables.scopes))
    ]
    supplied = one_for_each_table(tables, arrays, kept, "fixed tables")
    pseudo_counts = tied_pseudo_counts(prior, tables, structure.scopes, states, max_memory)
    is_free = ~entries_of(tables, kept)
    support = np.where(is_free, (pseudo_counts > 0) | (prior.network is None), supplied > 0)
    if keep_zeros:
        named = {factor: structure.name(factor) for factor in structure.tables}
        if not named or any(np.isnan(arrays[factor]).any() for factor in named):
            raise InvalidModelError(
                "keep_zeros needs a model with tables, whose states are those of the fit."
            )
        support &= one_for_each_table(tables, [a != 0 for a in arrays], named, "zeros") > 0
        if structure.directed and not tables.row_totals(support.astype(float)).all():
            raise InvalidModelError("The zeros of the model and of the prior leave a row empty.")
    return ParameterSpace(
        tables,
        supplied,
        is_free,
        support,
        pseudo_counts * (is_free & support),
        structure.directed,
        [states[node] for node in structure.nodes],
    )


def conditioned(
    space: ParameterSpace, structure: Structure, given: Collection[int], observed: Observed
) -> ParameterSpace:
    """The space with the tables of the given nodes set aside. A CPD is set from its own counts."""
    space, nodes = replace(space, given=given), structure.nodes
    aside = sorted(set(range(len(space.tables.scopes))).difference(space.counted_factors))
    needed = {variable for factor in aside for variable in space.tables.scopes[factor]}
    if empty := [nodes[v] for v in sorted(needed.union(given)) if observed.gaps[v]]:
        raise InvalidDataError(
            f"Given nodes and their parents must be filled in every row, but {listing(empty)} "
            "is not. Drop those rows, or leave the node out of given."
        )
    if free := [nodes[variable] for variable in sorted(needed.difference(given))]:
        warn(
            f"Given nodes depend on {listing(free)}, so the log-likelihood is a partial one, and "
            "not conditional on them. Give their parents too to make it so."
        )
    is_aside = space.is_given
    if space.directed and (entries_of(space.tables, aside) != is_aside).any():
        raise InvalidModelError("A given node's table cannot be tied to one that is not given.")
    counted = space.normalised(observed.counts + space.pseudo_counts)
    values = counted if space.directed else np.nan_to_num(space.supplied, nan=1)
    return replace(
        space,
        supplied=np.where(is_aside, values, space.supplied),
        is_free=space.is_free & ~is_aside,
        support=space.support | is_aside,
        pseudo_counts=space.pseudo_counts * ~is_aside,
    )


def _fixed_factors(structure: Structure, fixed: Any) -> list[int]:
    if structure.directed:
        chosen = find_nodes({node: at for at, node in enumerate(structure.nodes)}, fixed)
    else:
        is_one_scope = isinstance(fixed, tuple) and any(
            len(fixed) == len(scope) and all(node in scope for node in fixed)
            for scope in structure.scopes
        )
        scopes = fixed if is_collection(fixed) and not is_one_scope else [fixed]
        chosen = [at for scope in scopes if scope is not None for at in structure.find_scope(scope)]
    if bare := [structure.name(at) for at in chosen if at not in structure.tables]:
        raise InvalidModelError(f"fixed names {listing(bare)}, but the model has no table to keep.")
    return chosen


def _supplied_table(structure: Structure, factor: int, states: States, is_fixed: bool) -> Floats:
    """On the fit's axes and states. It is NaN if the model has none, or one of other states."""
    family = structure.scopes[factor]
    if factor in structure.tables:
        scope, labels, values = structure.tables[factor]
        orders = [
            StateIndex(node, states[node]).order_of(names)
            for node, names in zip(scope, labels, strict=True)
        ]
        if None not in orders:
            table = values[np.ix_(*orders)].transpose([scope.index(node) for node in family])
            return checked_table(family, [states[n] for n in family], table, structure.directed)
        if is_fixed:
            node = scope[orders.index(None)]
            raise InvalidModelError(
                f"A fixed table has other states of {node!r} than {listing(states[node])}."
            )
    return np.full([len(states[node]) for node in family], math.nan)
