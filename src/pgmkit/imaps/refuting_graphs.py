"""Graphs in which some premises hold and a claim does not.

Any graph has a positive distribution with just its separations, so it refutes with or without
intersection. Dropping an edge keeps every separation. So if any graph refutes the claim, one with
only the edges of a single active walk does, and that one can be directed.
"""

from collections.abc import Iterator
from functools import cache

from pgmkit.core.graph import Graph, closure, with_edges
from pgmkit.imaps.construction import pmap_candidate
from pgmkit.imaps.search import Problem
from pgmkit.imaps.semigraphoid import Semigraphoid, mask, to_sets
from pgmkit.imaps.targets import holds

Arrows = frozenset[tuple[int, int]]
Visit = tuple[int, bool]  # a node, and whether the walk came down an arrow into it


def refuting_graph(known: Semigraphoid, problem: Problem) -> Graph | None:
    claim = to_sets(problem.claim)
    for directed in (True, False):
        graph = pmap_candidate(known, directed)
        if graph and not holds(graph, claim) and all(holds(graph, p) for p in known.premises):
            return _thinned(graph, problem)
    graph = _along_a_walk(known, problem)
    return None if graph is None else _thinned(graph, problem)


def _along_a_walk(known: Semigraphoid, problem: Problem) -> Graph | None:
    """Try short walks first. On an active walk the given nodes are just the colliders."""
    xs, ys, given = to_sets(problem.claim)
    nodes = range(len(known.graph))
    joinable = [[b for b in nodes if a != b and known.separator(a, b) is None] for a in nodes]
    budget = problem.budget()

    @cache
    def keeps_premises(arrows: Arrows) -> bool:
        graph = _with_only(known.graph, arrows, directed=True)
        touched = mask({node for arrow in arrows for node in arrow})
        return all(budget.spend() and holds(graph, to_sets(p)) for p in problem.within(touched))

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
                if not budget.spend():
                    return
                tail, head = (node, other) if down else (other, node)
                more = arrows | {(tail, head)}
                if head not in closure(parents, [tail]) and keeps_premises(more):
                    yield from extend([*walk, (other, down)], more, steps - 1)

    for steps in range(1, 2 * len(nodes)):
        for x in sorted(xs):
            for arrows in extend([(x, False)], frozenset(), steps):
                return _with_only(known.graph, arrows, directed=True)
    return None


def _thinned(graph: Graph, problem: Problem) -> Graph:
    """With only the edges that it takes to break the claim."""
    for edge in list(graph.edges()):
        thinner = _with_only(graph, frozenset(graph.edges()) - {edge}, directed=graph.directed)
        if not holds(thinner, to_sets(problem.claim)):
            graph = thinner
    return graph


def _with_only(graph: Graph, edges: Arrows, *, directed: bool) -> Graph:
    parents: list[list[int]] = [[] for _ in graph.nodes]
    for a, b in edges:
        parents[b].append(a)
        if not directed:
            parents[a].append(b)
    return with_edges(graph, parents, directed=directed)
