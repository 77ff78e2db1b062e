"""Choose an elimination order greedily: always take the node that is cheapest to eliminate now.

The best order is NP-hard to find, and these rules give a good one quickly. The cost of a node is
either the size of the table that eliminating it makes (min-weight), or the edges that it adds
(min-fill). A heap holds the costs. When one changes, a new entry is pushed, and the stale one is
skipped when it comes up.

A caller may put the nodes in *stages*, as when some must be summed out before others are maximised.
All nodes of a lower stage then go before any of a higher one.
"""

import heapq
import math
from collections import deque
from collections.abc import Collection, Sequence

from pgmkit.elimination.orders import Elimination, Neighbors, check_edge_count


def peel_simplicial(remaining: list[set[int]], stages: Sequence[int]) -> dict[int, set[int]]:
    """Remove nodes whose neighbours are a clique, and return each with those neighbours.

    This is a safe reduction: it adds no fill, so it rules out no minimal triangulation.
    """
    peeled: dict[int, set[int]] = {}
    queue = deque(node for node, stage in enumerate(stages) if stage == 0)
    queued = set(queue)
    known: set[int] = set()
    while queue:
        node = queue.popleft()
        queued.remove(node)
        others = remaining[node]
        degree = len(others)
        if node in known or all(len(remaining[other] & others) == degree - 1 for other in others):
            peeled[node], remaining[node] = others, set()
            for other in sorted(others):
                remaining[other].remove(node)
                if len(remaining[other]) == degree - 1:
                    known.add(other)  # it has no neighbour outside this clique
                if stages[other] == 0 and other not in queued:
                    queued.add(other)
                    queue.append(other)
    return peeled


def smallest_table_first(
    neighbors: Neighbors, cards: Sequence[int], stages: Sequence[int], give_up: float = math.inf
) -> Elimination | int:
    """Min-weight, the cheapest rule. Returns the size instead, if a table passes ``give_up``."""
    graph = [set(others) for others in neighbors]
    # Whole numbers, so that updates leave no rounding behind.
    bits = [round(math.log2(card) * 2**20) + 1 for card in cards]
    weight = bits.__getitem__
    scores = [bits[node] + sum(map(weight, others)) for node, others in enumerate(graph)]
    heap = list(zip(stages, scores, range(len(graph)), strict=True))
    heapq.heapify(heap)
    order, edges = [], 0
    while heap:
        _, score, node = heapq.heappop(heap)
        if score != scores[node]:
            continue
        others = graph[node]
        if score > math.log2(give_up) * 2**20:
            return cards[node] * math.prod(cards[other] for other in others)
        edges += len(others)
        check_edge_count(edges + math.comb(len(others), 2))
        order.append(node)
        scores[node] = -1
        for other in others:
            added = others - graph[other]
            added.remove(other)
            graph[other] |= added
            graph[other].remove(node)
            scores[other] += sum(map(weight, added)) - bits[node]
            heapq.heappush(heap, (stages[other], scores[other], other))
    return Elimination(order, graph)


def least_fill_first(
    neighbors: Neighbors,
    weights: Sequence[int],
    stages: Sequence[int],
    ties: Sequence[float],
    most_neighbors: float = math.inf,
) -> Elimination | None:
    """Min-fill, where an edge costs the product of its ends' weights (Kjaerulff, 1990).

    Each node's fill is kept up to date edge by edge, so a hub is never scored again in full.
    None if a node that needs fill has more than ``most_neighbors`` when its turn comes.
    """
    graph = [set(others) for others in neighbors]

    def total(nodes: Collection[int]) -> int:
        return sum(map(weights.__getitem__, nodes))

    around = [total(others) for others in graph]
    fill = [
        sum(weights[b] * (around[a] - weights[b] - total(others & graph[b])) for b in others) // 2
        for a, others in enumerate(graph)
    ]
    heap = list(zip(stages, fill, around, ties, range(len(graph)), strict=True))
    heapq.heapify(heap)
    order = []
    while heap:
        _, cost, degree, _, node = heapq.heappop(heap)
        if (cost, degree) != (fill[node], around[node]):
            continue
        others = graph[node]
        if cost and len(others) > most_neighbors:
            return None
        changed = set(others)
        for a in others if cost else ():
            for b in others - graph[a] - {a}:
                common = graph[a] & graph[b]
                shared, price = total(common), weights[a] * weights[b]
                for witness in common:
                    fill[witness] -= price
                changed |= common
                for end, far in ((a, b), (b, a)):
                    fill[end] += weights[far] * (around[end] - shared)
                    around[end] += weights[far]
                    graph[end].add(far)
        for other in others:
            graph[other].remove(node)
            around[other] -= weights[node]
            fill[other] -= weights[node] * (around[other] - around[node] + weights[other])
        order.append(node)
        fill[node] = -1
        for other in changed - {node}:
            heapq.heappush(heap, (stages[other], fill[other], around[other], ties[other], other))
    return Elimination(order, graph)
