"""The labels of hidden states, which the data cannot tell apart.

States are *exchangeable* if swapping them leaves the prior and the fixed tables as they were. Any
fit then has an equally good twin, and a rule must choose between them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from pgmkit.core.arrays import Floats, Ints
from pgmkit.fitting.expectation import Tables


def _by_state(tables: Tables, entries: np.ndarray, node: int) -> list[np.ndarray]:
    """Views of the tables that have the node, with its axis last."""
    return [
        np.moveaxis(table, entries.ndim - 1 + scope.index(node), -1)
        for scope, table in zip(tables.scopes, tables.apart(entries), strict=True)
        if node in scope
    ]


def _profiles(tables: Tables, entries: np.ndarray, node: int) -> np.ndarray:
    """For each state of the node, all the entries that go with it: (..., entry, state)."""
    shape = (*entries.shape[:-1], -1, tables.cards[node])
    return np.concatenate([view.reshape(shape) for view in _by_state(tables, entries, node)], -2)


def exchangeable_states(tables: Tables, node: int) -> Ints:
    """For each state, the first of those that it can swap with."""
    known = np.where(tables.is_free, tables.pseudo_counts, tables.given)
    profiles = _profiles(tables, known, node).T
    is_alike = np.array(
        [np.isclose(profiles, own, rtol=1e-9, atol=0).all(axis=1) for own in profiles]
    )
    return is_alike.argmax(axis=1)


def relabel(tables: Tables, entries: Floats, node: int, orders: Ints) -> None:
    """In place, so that state i becomes what state ``orders[..., i]`` was."""
    for view in _by_state(tables, entries, node):
        spread = orders.reshape(*orders.shape[:-1], *[1] * (view.ndim - orders.ndim), -1)
        view[...] = np.take_along_axis(view, spread, -1)


def nearest_orders(tables: Tables, draws: Floats, pivot: Floats, node: int, groups: Ints) -> Ints:
    """For each row of ``draws``, the relabelling within ``groups`` that is nearest to the pivot."""
    overlaps = _profiles(tables, pivot, node).T @ _profiles(tables, draws, node)
    overlaps[:, groups[:, None] != groups] = -np.inf
    return np.array([linear_sum_assignment(own, maximize=True)[1] for own in overlaps])


def put_in_order(tables: Tables, entries: Floats, nodes: Sequence[int], shares: Floats) -> None:
    """Relabel a fit in place: to match the model's tables, or else with the commonest state first.

    ``shares`` holds the entries' expected counts, and is relabelled along with them.
    """
    for node in nodes:
        groups = exchangeable_states(tables, node)
        totals = _profiles(tables, shares, node).sum(axis=0)
        keys = np.vstack([_profiles(tables, entries, node)[::-1], totals / (totals.sum() or 1)])
        # Rounded, so that a tie in size is settled by the entries and not by noise.
        ranked, order = np.lexsort(-keys.round(5)), np.arange(len(groups))
        for group in set(groups.tolist()):
            order[groups == group] = ranked[groups[ranked] == group]
        if np.ptp(_profiles(tables, np.nan_to_num(tables.given), node), axis=1).any():
            order = nearest_orders(
                tables, entries[None], np.nan_to_num(tables.given), node, groups
            )[0]
        for array in (entries, shares):
            relabel(tables, array, node, order)
