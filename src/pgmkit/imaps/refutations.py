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

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, count, product

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.graph import Graph, closure
from pgmkit.imaps.construction import Edge, pmap_candidate, thinned, with_only
from pgmkit.imaps.semigraphoid import Masks, Semigraphoid, mask, members, to_sets
from pgmkit.imaps.targets import holds


@dataclass(frozen=True)
class Problem:
    """To keep the premises and break the claim, in at most ``max_steps`` for each search."""

    size: int
    premises: list[Masks]
    claim: Masks
    max_steps: int


Arrows = frozenset[Edge]
Visit = tuple[int, bool]  # a node, and whether the walk came down an arrow into it


def refuting_graph(known: Semigraphoid, problem: Problem) -> Graph | None:
    """With only the edges that it takes to break the claim."""

    def breaks_claim(graph: Graph) -> bool:
        return not holds(graph, to_sets(problem.claim))

    for directed in (True, False):
        graph = pmap_candidate(known, directed)
        if graph and breaks_claim(graph) and all(holds(graph, p) for p in known.premises):
            break
    else:
        graph = _along_a_walk(known, problem)
    return graph and thinned(graph, graph.edges(), breaks_claim)


def _along_a_walk(known: Semigraphoid, problem: Problem) -> Graph | None:
    """Try short walks first. On an active walk the given nodes are just the colliders."""
    xs, ys, given = to_sets(problem.claim)
    nodes = range(len(known.graph))
    joinable = [[b for b in nodes if a != b and known.separator(a, b) is None] for a in nodes]
    taken = count()

    @cache
    def premises_among(some: int) -> list[Masks]:
        """What the premises say of these variables, where all others are constant."""
        cut = {(x & some, y & some, z & some) for x, y, z in problem.premises}
        return sorted({(min(x, y), max(x, y), z) for x, y, z in cut if x and y})

    @cache
    def keeps_premises(arrows: Arrows) -> bool:
        graph = with_only(known.graph, arrows, directed=True)
        touched = mask({node for arrow in arrows for node in arrow})
        return all(
            next(taken) < problem.max_steps and holds(graph, to_sets(p))
            for p in premises_among(touched)
        )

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
        for down in directions:
            for other in joinable[node]:
                if other in xs or (other in ys) != (steps == 1) or (other, down) in walk:
                    continue
                if next(taken) >= problem.max_steps:
                    return
                tail, head = (node, other) if down else (other, node)
                more = arrows | {(tail, head)}
                if head not in closure(parents, [tail]) and keeps_premises(more):
                    yield from extend([*walk, (other, down)], more, steps - 1)

    for steps in range(1, 2 * len(nodes)):
        for x in sorted(xs):
            for arrows in extend([(x, False)], frozenset(), steps):
                return with_only(known.graph, arrows, directed=True)
    return None


# A variable's state in each of a few equally likely outcomes, numbered as they first appear.
Column = tuple[int, ...]

EVEN_SHARE = 0.75
_MOST_CELLS = 2**16


def parity_set(problem: Problem) -> set[int] | None:
    """The fewest coins that refute the claim by having an even sum more often than an odd one.

    Any of them but one are independent. So they break just the statements that name them all,
    with some on each side. The distribution is positive.
    """

    def breaks(sets: np.ndarray, statement: Masks) -> np.ndarray:
        x, y, given = statement
        return (sets & x != 0) & (sets & y != 0) & (sets & ~(x | y | given) == 0)

    sets = np.arange(1 << problem.size)
    sets = sets[breaks(sets, problem.claim)]
    for premise in problem.premises:
        sets = sets[~breaks(sets, premise)]
    return members(min(sets.tolist(), key=int.bit_count)) if sets.size else None


def parity_table(size: int, coins: set[int]) -> Floats:
    shape = [2 if node in coins else 1 for node in range(size)]
    odd = sum(np.indices(shape, sparse=True)) % 2
    return np.where(odd, 1 - EVEN_SHARE, EVEN_SHARE) / 2 ** (len(coins) - 1)


def refuting_columns(problem: Problem) -> list[Column] | None:
    """Each variable as a function of one draw from a few outcomes. This has zeros."""
    for choices in _families():
        if columns := _assign(problem, choices):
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
        sums = (draws @ draws.T % states).tolist()
        families.append({_joined(both) for both in combinations_with_replacement(sums, 2)})
    return [sorted(family, key=lambda column: (max(column), column)) for family in families]


def _assign(problem: Problem, choices: list[Column]) -> list[Column] | None:
    """Backtrack over the variables, those of the claim first."""
    x, y, given = problem.claim
    named = x | y | given
    order = [*sorted(members(x | y)), *sorted(members(given))]
    order += [node for node in range(problem.size) if node not in order]
    # A premise is tested on as much of its sides as has been chosen, once all that is given has.
    tests, chosen = [], 0
    for node in order:
        chosen |= 1 << node
        cut = {(a & chosen, b & chosen, c) for a, b, c in problem.premises if not c & ~chosen}
        tests.append(sorted((a, b, c) for a, b, c in cut if a and b and (a | b | c) >> node & 1))
    columns, taken = [choices[0]] * problem.size, count()
    joined, independent, nodes_in = cache(_joined), cache(_independent), cache(members)

    def holds(statement: Masks) -> bool:
        sides = ({choices[0], *(columns[node] for node in nodes_in(side))} for side in statement)
        return independent(*(joined(frozenset(side)) for side in sides))

    def complete(depth: int, cells: int) -> bool:
        if depth == named.bit_count() and holds(problem.claim):
            return False
        if depth == problem.size:
            return True
        # A side of the claim that is constant is independent of anything.
        varies = any(1 << order[depth] == side for side in (x, y))
        for column in choices[1:] if varies else choices:
            columns[order[depth]], more_cells = column, cells * (max(column) + 1)
            if next(taken) >= problem.max_steps or more_cells > _MOST_CELLS:
                return False
            if all(
                next(taken) < problem.max_steps and holds(test) for test in tests[depth]
            ) and complete(depth + 1, more_cells):
                return True
        return False

    return columns if complete(0, 1) else None


def _numbered(states: Sequence[object]) -> Column:
    codes: dict[object, int] = {}
    return tuple(codes.setdefault(state, len(codes)) for state in states)


def _joined(columns: Collection[Sequence[int]]) -> Column:
    return _numbered(list(zip(*columns, strict=True)))


def _independent(x: Column, y: Column, given: Column) -> bool:
    """The cells that occur are enough: if those are right, they leave nothing for the others."""
    with_x, with_y = (Counter(zip(side, given, strict=True)) for side in (x, y))
    return all(
        both * given.count(c) == with_x[a, c] * with_y[b, c]
        for (a, b, c), both in Counter(zip(x, y, given, strict=True)).items()
    )
