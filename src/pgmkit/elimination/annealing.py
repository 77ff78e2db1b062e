"""Simulated annealing on the elimination tree.

A move swaps a node with its parent in the tree. That changes the cliques of those two and of no
other node, so a move costs about as much as reading them. Annealing the order itself goes back
to Kjaerulff, "Optimal decomposition of probabilistic networks by simulated annealing" (1992).
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.jit import Kernel, have_earned_kernels, helper
from pgmkit.elimination.orders import Elimination, Neighbors, clique_forest

_HEADROOM = 8  # how far a clique may outgrow the widest one at the start
_COST_IN_PYTHON = 300  # nanoseconds a step, as an estimate


class Cooling(NamedTuple):
    """A fall in temperature, in units of the two cliques moved (``local``) or of the mean one.

    Local units rearrange large and small cliques at once. Mean units settle the large first.
    """

    hot: float
    cold: float
    local: bool
    steps: int


class _Tree(NamedTuple):
    parent: Ints
    first_child: Ints
    sibling: Ints
    later: Ints  # row i holds node i's later neighbours, in its first degree[i] columns
    degree: Ints
    size: Floats
    cost: Floats  # a clique's size if it is maximal, else 0


def anneal(
    neighbors: Neighbors,
    cards: Sequence[int],
    stages: Sequence[int],
    start: Elimination,
    coolings: Sequence[Cooling],
    rng: np.random.Generator,
) -> list[int]:
    """The order reached from ``start``. Stages keep their order, and stage -1 does not move."""
    tree = _elimination_tree(start, cards)
    starts = np.cumsum([0, *map(len, neighbors)])
    adjacent = np.fromiter(chain.from_iterable(neighbors), np.int64)
    stage = np.array(stages)
    graph = starts, adjacent, np.array(cards, np.float64), stage, np.flatnonzero(stage >= 0)
    for cooling in coolings:
        # The two give the same order, so a small graph's search need not load numba.
        cool = _cool if have_earned_kernels(_COST_IN_PYTHON * cooling.steps) else _cool.function
        scratch = np.zeros((3, len(neighbors)), np.int64)
        cool(tree, graph, cooling, scratch, rng.integers(1, 2**63, dtype=np.uint64))
    children: list[list[int]] = [[] for _ in range(len(neighbors) + 1)]
    for node, above in enumerate(tree.parent.tolist()):
        children[above].append(node)
    downward = children[-1]
    for node in downward:
        downward += children[node]
    downward.reverse()  # the sort is stable, so within a stage children stay before parents
    return sorted(downward, key=stages.__getitem__)


def _elimination_tree(start: Elimination, cards: Sequence[int]) -> _Tree:
    count = len(cards)
    parents = np.array(start.tree())
    first_child, sibling = np.full((2, count), -1)
    later = np.zeros((count, start.width() + _HEADROOM), np.int64)
    size, cost = np.zeros(count), np.zeros(count)
    for node, (others, above) in enumerate(zip(start.later, parents, strict=True)):
        later[node, : len(others)] = sorted(others)
        size[node] = cards[node] * math.prod(map(cards.__getitem__, others))
        if above >= 0:
            sibling[node], first_child[above] = first_child[above], node
    # A maximal clique is that of the last node to join its residual.
    maximal = [residual[-1] for residual in clique_forest(start).residuals]
    cost[maximal] = size[maximal]
    degree = np.array(list(map(len, start.later)))
    return _Tree(parents, first_child, sibling, later, degree, size, cost)


@Kernel
def _cool(
    tree: _Tree,
    graph: tuple[Ints, Ints, Floats, Ints, Ints],
    cooling: Cooling,
    scratch: Ints,
    bits: np.uint64,
) -> None:
    parent, first_child, sibling, later, degree, size, cost = tree
    starts, adjacent, cards, stages, movable = graph
    hot, cold, local, steps = cooling
    mark, kept, moved = scratch[0], scratch[1], scratch[2]
    spent = move = 0
    while spent < steps:
        # The last twentieth is a quench, so that the run ends in a local minimum.
        done = spent / steps
        temperature = hot * (cold / hot) ** done * min(1.0, 20 * (1 - done))
        mean_cost = 0.0
        for node in movable:
            mean_cost += cost[node] / len(movable)
        for low in movable:
            if spent > 2 * steps:
                break  # around a hub, one sweep alone may be quadratic
            high = parent[low]
            move += 1
            spent += 2
            bits ^= bits << np.uint64(13)  # Marsaglia's xorshift generator
            bits ^= bits >> np.uint64(7)
            bits ^= bits << np.uint64(17)
            # A sweep that tried every move would undo its own neutral ones.
            if high < 0 or stages[high] != stages[low] or bits & np.uint64(3) == 0:
                continue

            # Once ``high`` goes first it keeps only what it, or a child touching it, is joined to.
            for i in range(starts[high], starts[high + 1]):
                mark[adjacent[i]] = move
            spent += 20 + starts[high + 1] - starts[high] + degree[high]
            n_moved = widest_moved = widest_staying = 0
            for owner in (high, low):
                child = first_child[owner]
                while child >= 0:
                    touches = owner == high
                    for i in range(degree[child]):
                        touches |= later[child, i] == high
                    if not touches:
                        widest_staying = max(widest_staying, degree[child])
                    elif child != low:
                        for i in range(degree[child]):
                            mark[later[child, i]] = move
                        widest_moved = max(widest_moved, degree[child])
                        moved[n_moved] = child
                        n_moved += 1
                    spent += 4 + degree[child]
                    child = sibling[child]
            kept[0], n_kept, size_below = low, 1, cards[high] * cards[low]
            for i in range(degree[high]):
                if mark[later[high, i]] == move:
                    kept[n_kept] = later[high, i]
                    size_below *= cards[kept[n_kept]]
                    n_kept += 1

            size_above = size[high] / cards[high] * cards[low]
            cost_below = 0.0 if widest_moved > n_kept else size_below
            cost_above = 0.0 if max(widest_staying, n_kept) > degree[high] else size_above
            rise = cost_below + cost_above - cost[low] - cost[high]
            unit = size[low] + size[high] if local else mean_cost
            chance = (float(bits >> np.uint64(11)) + 1) * 2.0**-53
            too_costly = rise > 0 and rise > -temperature * unit * math.log(chance)
            if too_costly or n_kept > later.shape[1]:
                continue

            _rotate(parent, first_child, sibling, low, high, moved, n_moved)
            for i in range(degree[high]):
                later[low, i] = later[high, i]
            for i in range(n_kept):
                later[high, i] = kept[i]
            degree[low], degree[high] = degree[high], n_kept
            size[low], size[high] = size_above, size_below
            cost[low], cost[high] = cost_above, cost_below


@helper
def _rotate(
    parent: Ints, first_child: Ints, sibling: Ints, low: int, high: int, moved: Ints, n_moved: int
) -> None:
    """Put ``low`` in the place of ``high``, and ``high`` under it with the moved children."""
    top = parent[high]
    for i in range(n_moved):
        parent[moved[i]] = high
    child, first_child[low], first_child[high] = first_child[low], high, -1
    sibling[low], sibling[high] = sibling[high], -1
    parent[high], parent[low] = low, top
    while child >= 0:
        following = sibling[child]
        if parent[child] == low:
            sibling[child], first_child[low] = first_child[low], child
        child = following
    for i in range(n_moved):
        sibling[moved[i]], first_child[high] = first_child[high], moved[i]
    if top >= 0 and first_child[top] == high:
        first_child[top] = low
    elif top >= 0:
        child = first_child[top]
        while sibling[child] != high:
            child = sibling[child]
        sibling[child] = low
