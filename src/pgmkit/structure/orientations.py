"""Counting the orientations of a chordal graph that have no cycle and no immorality.

This is Clique-Picking (Wienöbst, Bannach and Liśkiewicz, 2021). Each orientation has a topological
order that starts with a maximal clique. Starting there directs the edges that leave the clique,
and splits the rest into smaller chordal graphs, which are oriented independently. The *weight* of a
clique is the number of ways to orient them. The count is the sum over cliques of the weight times
the number of orders of the clique that no clique nearer the root could also start with.

Each smaller graph is a *flower* less its separator: the cliques that hang together through strictly
larger separators. Call a flower's count, divided by the weight of one of its cliques within it, the
*gain* of entering it there. A clique's weight is then the product of the gains along all the tree's
edges, directed away from it, so a neighbour's weight differs by the two gains of one edge. Flowers
of larger separators are done first, and each is walked once.
"""

import math
from collections import defaultdict
from fractions import Fraction
from functools import cache

from pgmkit.elimination.orders import CliqueForest

Separator = frozenset[int]
# Nested separators that an order must not start with, each with its own number of allowed orders.
Prefixes = tuple[tuple[Separator, int], ...]


def count_orientations(forest: CliqueForest) -> int:
    """The count for the chordal graph with this clique forest."""
    flowers = _Flowers(forest)
    for separator in sorted(flowers.entrances, key=len, reverse=True):
        for clique in flowers.entrances[separator]:
            if (separator, clique) not in flowers.gains:
                flowers.add_gains(separator, clique)
    # A root is entered through the empty separator, whose flower is its whole tree.
    gains = [flowers.gains[separator, clique] for clique, separator in enumerate(flowers.above)]
    return math.prod(g.numerator for g in gains) // math.prod(g.denominator for g in gains)


class _Flowers:
    def __init__(self, forest: CliqueForest) -> None:
        self.sizes = list(map(len, forest.cliques()))
        self.above = list(map(frozenset, forest.separators))
        self.links: list[list[tuple[Separator, int]]] = [[] for _ in self.sizes]
        self.entrances: dict[Separator, set[int]] = defaultdict(set)
        self.gains: dict[tuple[Separator, int], Fraction] = {}
        self.factorial = cache(math.factorial)
        for child, (separator, parent) in enumerate(zip(self.above, forest.parents, strict=True)):
            self.entrances[separator].add(child)
            if parent >= 0:
                self.entrances[separator].add(parent)
                self.links[parent].append((separator, child))
                self.links[child].append((separator, parent))

    def add_gains(self, base: Separator, root: int) -> None:
        """Walk the flower of ``base`` that holds ``root``. Weights are relative to the root's."""
        count = Fraction(0)
        weights = {}
        stack: list[tuple[int, int, Fraction, Prefixes]] = [(root, -1, Fraction(1), ())]
        while stack:
            clique, previous, weight, prefixes = stack.pop()
            count += weight * self._allowed_orders(self.sizes[clique], base, prefixes)
            if clique in self.entrances[base]:
                weights[clique] = weight
            for separator, other in self.links[clique]:
                if other != previous and base < separator:
                    change = self.gains[separator, clique] / self.gains[separator, other]
                    stack.append(
                        (other, clique, weight * change, self._through(separator, base, prefixes))
                    )
        for clique, weight in weights.items():
            self.gains[base, clique] = count / weight

    def _through(self, separator: Separator, base: Separator, prefixes: Prefixes) -> Prefixes:
        """The prefixes that are forbidden on the other side of an edge."""
        kept = len(prefixes)
        while kept and not prefixes[kept - 1][0] < separator:
            kept -= 1
        inner = prefixes[:kept]
        return (*inner, (separator, self._allowed_orders(len(separator), base, inner)))

    def _allowed_orders(self, size: int, base: Separator, prefixes: Prefixes) -> int:
        """Of ``size`` nodes less the base. A barred order is counted at its shortest prefix."""
        barred = sum(orders * self.factorial(size - len(prefix)) for prefix, orders in prefixes)
        return self.factorial(size - len(base)) - barred
