"""The independence statements that a graph makes, in the numbers of its nodes."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

from pgmkit.adapters.to_pgmpy import build_assertion
from pgmkit.core.graph import Graph, closure
from pgmkit.structure.separation import connected_to

Statement = tuple[set[int], set[int], set[int]]


def as_assertion(graph: Graph, statement: Statement) -> Any:
    return build_assertion(*map(graph.labels, statement))


def local_statements(graph: Graph) -> Iterator[Statement]:
    everything = set(range(len(graph)))
    for node in graph.order:
        given = set(graph.parents[node])
        rest = everything - given - (closure(graph.children, [node]) if graph.directed else {node})
        if rest:
            yield {node}, rest, given


def pairwise_statements(graph: Graph) -> Iterator[Statement]:
    parents = list(map(set, graph.parents))
    for first, second in combinations(graph.order, 2):
        if first not in parents[second]:
            given = parents[second] if graph.directed else set(graph.order) - {first, second}
            yield {first}, {second}, given


def subsets(nodes: Iterable[int], sizes: Iterable[int]) -> Iterator[set[int]]:
    pool = sorted(nodes)
    return (set(subset) for size in sizes for subset in combinations(pool, size))


def global_statements(graph: Graph, sizes: range) -> Iterator[Statement]:
    everything = set(range(len(graph)))
    for node in graph.order:
        for given in subsets(everything - {node}, sizes):
            separated = everything - given - connected_to(graph, {node}, given)
            if separated:
                yield {node}, separated, given
