"""The labels of hidden states, which the data can hardly tell apart.

A node is *latent* if few rows or none observe it, and other nodes depend on it. To *relabel* it is
to permute its states in every table that has it. Two of its states are *exchangeable* if no row
observes either, and swapping them leaves the prior, the zeros and the fixed tables as they were.
Any fit then has an equally good twin, and ``labels`` chooses between them, for fits and for
posteriors alike.

Variables that lie on one axis of a tied table cannot be relabelled apart, nor can the slices of a
node. They are one ``LatentNode``, which may then lie on several axes of a table.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from pgmkit.core.arrays import Floats, Ints
from pgmkit.problem.counting import Observed, state_layout
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.ties import bound_variables

# A node that a smaller share of the rows observe is latent. Only the effort depends on it: it is
# well above the tenth at which labels still left several peaks, and below what ordinary gaps leave.
_SHARE_SEEN = 1 / 3


class LatentNode:
    """``places`` has, for each table with the node, its entries' positions and the node's axes.

    ``factors`` has a factor of each of those tables.
    """

    def __init__(
        self, variables: list[int], factors: list[int], places: list[tuple[Ints, list[int]]]
    ) -> None:
        self.variables, self.factors, self.places = variables, factors, places
        diagonals = [
            np.moveaxis(positions, axes, range(len(axes)))[
                (np.arange(positions.shape[axes[0]]),) * len(axes)
            ]
            for positions, axes in places
        ]
        # (state, entry): the positions of the entries that concern one state and no other.
        self.profiles = np.hstack([diagonal.reshape(len(diagonal), -1) for diagonal in diagonals])
        # For each state, the first of those that it is exchangeable with.
        self.groups = np.arange(len(self.profiles))
        self.coefficients: list[tuple[Ints, list[int]]] = []  # as ``places``, for the regressions

    def relabel(self, entries: Floats, orders: Ints) -> None:
        """In place, so that state i becomes what state ``orders[..., i]`` was.

        If coefficients follow the entries, they are relabelled too.
        """
        for positions, axes in [*self.places, *self.coefficients]:
            if positions.flat[0] >= entries.shape[-1]:
                break
            table = entries[..., positions]
            for axis in axes:
                shape = [*orders.shape[:-1], *[1] * positions.ndim]
                shape[axis - positions.ndim] = -1
                table = np.take_along_axis(table, orders.reshape(shape), axis - positions.ndim)
            entries[..., positions] = table

    def swap(self, first: int, second: int) -> Ints:
        """The order that exchanges two states."""
        order = np.arange(len(self.groups))
        order[[first, second]] = second, first
        return order

    def nearest_orders(self, draws: Floats, pivot: Floats, groups: Ints) -> Ints:
        """For each row of ``draws``, the relabelling within ``groups`` nearest to the pivot.

        Relabelling keeps the sum of squares, so the least distance is the greatest inner product.
        That is a sum over pairs of states, which makes it an assignment problem.
        """
        overlaps = pivot[self.profiles] @ draws[:, self.profiles.T]
        return np.array([best_order(overlap, groups) for overlap in overlaps])

    def has_twins(self, entries: Floats, directed: bool) -> bool:
        """Whether two states act alike on the other nodes, so that no ascent could part them."""
        effects = [
            np.moveaxis(entries[positions], axes[0], 0).reshape(len(self.groups), -1)
            for positions, axes in self.places
            if positions.ndim > 1 + (axes[0] if directed else 0)
        ]
        return len(np.unique(np.hstack(effects), axis=0)) < len(self.groups)

    def find_exchangeable(self, known: Floats, unseen: Sequence[int]) -> None:
        """Set ``groups``: among the unseen states, those whose swap leaves ``known`` as it is."""
        for at, state in enumerate(unseen):
            alike = (first for first in unseen[:at] if self.keeps(known, first, state))
            self.groups[state] = next(alike, state)

    def keeps(self, values: Floats, first: int, second: int) -> bool:
        """Whether exchanging two states leaves the values as they are."""
        for positions, axes in [*self.places, *self.coefficients]:
            moved = positions
            for axis in axes:
                moved = moved.take(self.swap(first, second), axis)
            if not np.allclose(values[moved], values[positions], rtol=1e-9, atol=0):
                return False
        return True


def best_order(overlaps: Floats, groups: Ints) -> Ints:
    """For each line a column of its own group, so that their overlaps have the greatest sum."""
    allowed = np.where(groups[:, None] == groups, overlaps, -np.inf)
    return linear_sum_assignment(allowed, maximize=True)[1]


def terms_by_value(space: ParameterSpace) -> Floats:
    """1 for each coefficient that its formula has."""
    masks = [regression.has_term for regression in space.specification.regressions]
    return np.concatenate([np.zeros(space.tables.size), *masks], axis=None)


def latent_nodes(space: ParameterSpace, observed: Observed) -> list[LatentNode]:
    model, tables = space.specification, space.tables
    seen, bound = state_layout(tables).split(observed.state_counts), bound_variables(model)
    # One number for what is known of an entry: above 0 with a pseudo-count, below 0 if it is fixed.
    of_entries = np.where(space.is_free, space.pseudo_counts + 1, np.nan_to_num(-space.supplied))
    known = terms_by_value(space)
    known[: tables.size] = of_entries * space.support
    joint = (scope for scope in tables.scopes if len(scope) > 1)
    # By each latent node's first variable, and then by factor, the axes on which the node lies.
    axes_of: Any = {
        bound[variable][0]: defaultdict(list)
        for scope in joint
        for variable in (scope[:-1] if space.directed else scope)
        if seen[variable].sum() < _SHARE_SEEN * observed.weight
    }
    for factor, *_ in tables.factors_of:
        for axis, variable in enumerate(tables.scopes[factor]):
            if (first := bound[variable][0]) in axes_of:
                axes_of[first][factor].append(axis)
    nodes = []
    for first, axes in sorted(axes_of.items()):
        group = bound[first]
        node = LatentNode(group, list(axes), [(tables.positions[f], axes[f]) for f in axes])
        node.coefficients = [
            (own.positions, axes[f]) for f in axes if (own := model.regression_of(f))
        ]
        node.find_exchangeable(known, np.flatnonzero(sum(seen[v] for v in group) == 0).tolist())
        nodes.append(node)
    return nodes
