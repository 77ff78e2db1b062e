"""Sort a connected graph into rows, and order each row so that few edges cross.

These are the first two steps of Sugiyama, Tagawa and Toda's method (1981). An edge that spans
several rows gets a *bend* in each row between, which takes up room there as a node does.
"""

from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize, sparse

from pgmkit.errors import TooLargeError

Edge = tuple[int, int]
Links = list[list[int]]

MAX_BENDS = 20_000
# The search for an order restarts until it has compared about this many pairs of edges.
_EFFORT = 300_000
_SWEEPS = 8


@dataclass(frozen=True)
class Layers:
    """Rows of nodes and bends, with each edge as a chain of them. Bends are numbered last."""

    size: int  # how many are nodes
    rows: list[list[int]]
    row_of: list[int]
    chains: list[list[int]]
    crossings: int


def make_layers(size: int, downward: Sequence[Edge], edges: Sequence[Edge]) -> Layers:
    """Rows in which the ``downward`` pairs descend. Other edges may climb or stay in a row."""
    row_of = _shortest_rows(size, downward)
    bends = sum(max(abs(row_of[a] - row_of[b]) - 1, 0) for a, b in edges)
    if bends > MAX_BENDS:
        raise TooLargeError(
            f"The edges of this picture need {bends:,} bends, but the limit is {MAX_BENDS:,}. "
            f"Draw a part of the graph, or raise {__name__}.MAX_BENDS."
        )
    chains = []
    for a, b in edges:
        between = range(row_of[a], row_of[b], 1 if row_of[a] < row_of[b] else -1)[1:]
        chains.append([a, *range(len(row_of), len(row_of) + len(between)), b])
        row_of.extend(between)
    above: Links = [[] for _ in row_of]
    below: Links = [[] for _ in row_of]
    for chain in chains:
        for a, b in pairwise(chain if row_of[chain[0]] < row_of[chain[-1]] else chain[::-1]):
            if row_of[a] != row_of[b]:
                above[b].append(a)
                below[a].append(b)
    crossings, rows = _untangle(row_of, above, below)
    return Layers(size, rows, row_of, chains, crossings)


def _shortest_rows(size: int, downward: Sequence[Edge]) -> list[int]:
    """The least total edge length. This program's vertices are whole (Gansner et al., 1993)."""
    if not downward:
        return [0] * size
    count = len(downward)
    places = np.repeat(np.arange(count), 2), np.ravel(downward)
    climbs = sparse.coo_array((np.tile([1.0, -1.0], count), places), shape=(count, size))
    rows = optimize.linprog(-climbs.sum(axis=0), climbs, -np.ones(count), method="highs-ds").x
    return np.rint(rows - rows.min()).astype(int).tolist()


def _untangle(row_of: list[int], above: Links, below: Links) -> tuple[int, Links]:
    """The best order met in sweeps up and down, from several starts."""
    rng = np.random.default_rng(0)
    best: tuple[int, Links] | None = None
    cost = _SWEEPS * sum((len(a) + len(b)) ** 2 for a, b in zip(above, below, strict=True))
    for attempt in range(min(1 + _EFFORT // (cost + 1), len(row_of))):
        priority = rng.permutation(len(row_of)).tolist() if attempt else range(len(row_of))
        rows = _depth_first_rows(row_of, above, below, priority)
        place = [0] * len(row_of)
        for row in rows:
            _number(row, place)
        for sweep in range(attempt, attempt + _SWEEPS):
            crossings = sum(_count_crossings(row, below, place) for row in rows)
            if best is None or crossings < best[0]:
                best = crossings, [list(row) for row in rows]
            if not crossings:
                return best
            for row in rows[::-1] if sweep % 2 else rows:
                _sort_by_neighbors(row, below if sweep % 2 else above, place)
            for swap_ties in (True, False):
                for row in rows:
                    _swap_neighbors(row, above, below, place, swap_ties)
    assert best is not None
    return best


def _depth_first_rows(
    row_of: list[int], above: Links, below: Links, priority: Sequence[int]
) -> Links:
    """Rows in order of discovery, in which a tree that hangs from its root has no crossing."""
    rows: Links = [[] for _ in range(max(row_of) + 1)]
    start = min(range(len(row_of)), key=lambda item: (bool(above[item]), priority[item]))
    stack, seen = [start], set()
    while stack:
        item = stack.pop()
        if item not in seen:
            seen.add(item)
            rows[row_of[item]].append(item)
            stack += sorted(above[item] + below[item], key=priority.__getitem__, reverse=True)
    return rows


def _number(row: list[int], place: list[int]) -> None:
    for position, item in enumerate(row):
        place[item] = position


def _sort_by_neighbors(row: list[int], links: Links, place: list[int]) -> None:
    """Sort by the mean place of the linked items; an item without any stays where it is."""
    means = {i: sum(place[j] for j in links[i]) / len(links[i]) for i in row if links[i]}
    moved = iter(sorted(means, key=means.__getitem__))
    row[:] = [next(moved) if item in means else item for item in row]
    _number(row, place)


def _swap_neighbors(
    row: list[int], above: Links, below: Links, place: list[int], swap_ties: bool
) -> None:
    """Move each item left while that removes crossings. Swapping ties gets off a plateau."""
    for start in range(1, len(row)):
        for at in range(start, 0, -1):
            left, right = row[at - 1], row[at]
            now = swapped = 0
            for links in (above, below):
                for a in links[left]:
                    for b in links[right]:
                        now += place[a] > place[b]
                        swapped += place[a] < place[b]
            if swapped > now or (swapped == now and not (swap_ties and now and at == start)):
                break
            row[at - 1], row[at] = right, left
    _number(row, place)


def _count_crossings(row: list[int], below: Links, place: list[int]) -> int:
    ends: list[int] = []
    crossings = 0
    for item in row:
        for end in sorted(place[other] for other in below[item]):
            crossings += len(ends) - bisect_right(ends, end)
            insort(ends, end)
    return crossings
