"""Find a graph or a small distribution in which some premises hold and a claim does not.

Finding one proves that the claim does not follow. Three kinds are tried, and each search stops
after a number of steps, so finding none proves nothing.

1. A graph. Every graph has a positive distribution with just its separations, so it refutes with
   or without the rule of intersection. Dropping an edge keeps every separation. So if any graph
   refutes the claim, one with only the edges of a single active walk does, and it can be directed.
2. Coins whose sum is more often even than odd. They depend on each other only all together, which
   no graph can show.
3. Functions of one draw from a few equally likely outcomes, which may determine each other.

Every test is made on graphs or on whole numbers, so a refutation is exact.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations_with_replacement, count, product

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.graph import Graph, closure
from pgmkit.imaps.construction import Edge, pmap_candidate, thinned, with_only
from pgmkit.imaps.semigraphoid import Semigraphoid
from pgmkit.structure.separation import Statement, find_trail, subsets

Arrows = frozenset[Edge]
Visit = tuple[int, bool]  # a node, and whether the walk came down an arrow into it
# A variable's state in each of a few equally likely outcomes, numbered as they first appear.
Column = tuple[int, ...]

EVEN_SHARE = 0.75
_MOST_CELLS = 2**16


def refuting_graph(known: Semigraphoid, claim: Statement, max_steps: int) -> Graph | None:
    """With only the edges that it takes to break the claim."""
    for directed in (True, False):
        graph = pmap_candidate(known, directed)
        if (
            graph
            and find_trail(graph, *claim)
            and not any(find_trail(graph, *p) for p in known.premises)
        ):
            break
    else:
        graph = _along_a_walk(known, claim, max_steps)
    return graph and thinned(graph, graph.edges(), lambda thinner: find_trail(thinner, *claim))


def _along_a_walk(known: Semigraphoid, claim: Statement, max_steps: int) -> Graph | None:
    """Try short walks first. On an active walk the given nodes are just the colliders."""
    (xs, ys, given), nodes, taken = claim, known.graph.order, count()
    joinable = [[b for b in nodes if a != b and known.separator(a, b) is None] for a in nodes]

    @cache
    def keeps_premises(arrows: Arrows) -> bool:
        graph = with_only(known.graph, arrows, directed=True)
        return all(
            next(taken) < max_steps and not find_trail(graph, *premise)
            for premise in premises_among(frozenset().union(*arrows))
        )

    @cache
    def premises_among(some: frozenset[int]) -> list[Statement]:
        return _cut_down(known.premises, some)

    def extend(walk: list[Visit], arrows: Arrows, steps: int) -> Iterator[Arrows]:
        node, came_down = walk[-1]
        if not steps:
            yield arrows
            return
        if node in given:
            directions = [False] if came_down else []
        else:
            directions = [True] if came_down else [True, False]
        parents = [[a for a, b in arrows if b == child] for child in nodes]
        for down, other in product(directions, joinable[node]):
            if other in xs or (other in ys) != (steps == 1) or (other, down) in walk:
                continue
            if next(taken) >= max_steps:
                return
            tail, head = (node, other) if down else (other, node)
            more = arrows | {(tail, head)}
            if head not in closure(parents, [tail]) and keeps_premises(more):
                yield from extend([*walk, (other, down)], more, steps - 1)

    for steps, x in product(range(1, 2 * len(nodes)), sorted(xs)):
        for arrows in extend([(x, False)], frozenset(), steps):
            return with_only(known.graph, arrows, directed=True)
    return None


def _cut_down(premises: Iterable[Statement], some: frozenset[int]) -> list:
    """What the premises say of these variables, where all others are constant."""
    cut = {(some & x, some & y, some & given) for x, y, given in premises if some & x and some & y}
    return sorted(cut, key=lambda premise: list(map(sorted, premise)))


def parity_set(known: Semigraphoid, claim: Statement) -> set[int] | None:
    """The fewest coins that refute the claim by having an even sum more often than an odd one.

    Any of them but one are independent. So they break just the statements that name them all,
    with some on each side. The distribution is positive.
    """

    def breaks(coins: set[int], statement: Statement) -> object:
        x, y, given = statement
        return coins & x and coins & y and coins <= x | y | given

    for coins in subsets(set().union(*claim), range(len(known.graph) + 1)):
        if breaks(coins, claim) and not any(breaks(coins, p) for p in known.premises):
            return coins
    return None


def parity_table(size: int, coins: set[int]) -> Floats:
    shape = [2 if node in coins else 1 for node in range(size)]
    odd = sum(np.indices(shape, sparse=True)) % 2
    return np.where(odd, 1 - EVEN_SHARE, EVEN_SHARE) / 2 ** (len(coins) - 1)


def refuting_columns(known: Semigraphoid, claim: Statement, max_steps: int) -> list[Column] | None:
    """Each variable as a function of one draw from a few outcomes. This has zeros.

    It backtracks over the variables, those of the claim first.
    """
    x, y, given = claim
    order = list(dict.fromkeys([*sorted(x | y), *sorted(given), *known.graph.order]))
    # A premise is tested on as much of its sides as has been chosen, once all that is given has.
    tests = []
    for depth, node in enumerate(order, start=1):
        chosen = frozenset(order[:depth])
        ready = (p for p in known.premises if p[2] <= chosen and node in set().union(*p))
        tests.append(_cut_down(ready, chosen))
    weight = cache(_weight)

    def holds(statement: Statement) -> bool:
        a, b, c = (frozenset(columns[node] for node in side) | {choices[0]} for side in statement)
        return weight(a | c) * weight(b | c) == weight(a | b | c) * weight(c)

    def complete(depth: int, cells: int) -> bool:
        if depth == len(x | y | given) and holds(claim):
            return False
        if depth == len(order):
            return True
        # A side of the claim that is constant is independent of anything.
        for column in choices[1:] if {order[depth]} in (x, y) else choices:
            columns[order[depth]], more_cells = column, cells * (max(column) + 1)
            if next(taken) >= max_steps or more_cells > _MOST_CELLS:
                return False
            passes = all(next(taken) < max_steps and holds(test) for test in tests[depth])
            if passes and complete(depth + 1, more_cells):
                return True
        return False

    for choices in _families():
        columns, taken = [choices[0]] * len(order), count()
        if complete(0, 1):
            return columns
    return None


def table_of(columns: Sequence[Column]) -> Floats:
    table = np.zeros([max(column) + 1 for column in columns])
    np.add.at(table, tuple(columns), 1 / len(columns[0]))
    return table


def _families() -> list[list[Column]]:
    """Any function of 2, 3 or 4 outcomes; then the linear ones of three coins, or two trits."""
    families = [set(map(_numbered, product(range(size), repeat=size))) for size in (2, 3, 4)]
    for states, length in ((2, 3), (3, 2)):
        draws = np.array(list(product(range(states), repeat=length)))
        pairs = combinations_with_replacement(draws @ draws.T % states, 2)
        families.append({_numbered(states * first + second) for first, second in pairs})
    return [sorted(family, key=lambda column: (max(column), column)) for family in families]


def _numbered(states: Iterable[int]) -> Column:
    codes: dict[int, int] = {}
    return tuple(codes.setdefault(state, len(codes)) for state in states)


def _weight(columns: frozenset[Column]) -> int:
    """Π nⁿ over the counts of the joint states. Its log is linear in their entropy H.

    X and Y are independent given Z just if H(X, Z) + H(Y, Z) = H(X, Y, Z) + H(Z).
    """
    return math.prod(n**n for n in Counter(zip(*columns, strict=True)).values())
