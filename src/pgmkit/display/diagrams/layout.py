"""Lay out any graph: try a few arrangements of each component, keep the best, and pack them."""

from collections.abc import Iterator, Sequence
from itertools import chain

import networkx as nx
import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.layers import Edge, make_layers
from pgmkit.display.diagrams.routing import Layout, place_layers
from pgmkit.display.diagrams.springs import spring_layout

_COMPONENT_GAP = 20.0
_MOST_SPRINGS = 60


def lay_out(
    sizes: Floats, arcs: Sequence[Edge], links: Sequence[Edge], extras: Sequence[Edge], room: Floats
) -> Layout:
    """Place nodes of these sizes, within a ``room`` of this width and height if that is possible.

    ``arcs`` all point one way, down or to the right, and must hold no cycle. ``links`` have no
    direction, and ``extras`` are links that have no say in which row a node gets, unless they
    alone join two components. The routes follow the three lists in that order.
    """
    edges = [*arcs, *links, *extras]
    firm = _graph(len(sizes), [*arcs, *links])
    home = {node: i for i, part in enumerate(nx.connected_components(firm)) for node in part}
    is_firm = [i < len(arcs) + len(links) or home[a] != home[b] for i, (a, b) in enumerate(edges)]
    parts = sorted(
        map(sorted, nx.connected_components(_graph(len(sizes), edges))), key=len, reverse=True
    )
    members, layouts = [], []
    for nodes in parts:
        local = {node: i for i, node in enumerate(nodes)}
        own = [i for i, (a, _) in enumerate(edges) if a in local]
        pairs = [(local[edges[i][0]], local[edges[i][1]]) for i in own]
        ties = [pair for i, pair in zip(own, pairs, strict=True) if i >= len(arcs) and is_firm[i]]
        arrows = sum(i < len(arcs) for i in own)
        members.append(own)
        layouts.append(_best_layout(sizes[nodes], pairs, arrows, ties, room))
    centers, grown = np.zeros_like(sizes), sizes.copy()
    routes: dict[int, Floats] = {}
    corners = pack([layout.extent() + _COMPONENT_GAP for layout in layouts], room)
    for nodes, own, layout, corner in zip(parts, members, layouts, corners, strict=True):
        shift = corner - layout.bounds()[0]
        centers[nodes], grown[nodes] = layout.centers + shift, layout.sizes
        routes.update(zip(own, (route + shift for route in layout.routes), strict=True))
    return Layout(centers, grown, [routes[i] for i in range(len(edges))])


def pack(extents: Sequence[Floats], room: Floats) -> Floats:
    """Corners for boxes set like words on a page, at the line width that suits the room best."""
    if not extents:
        return np.zeros((0, 2))
    widths = np.array(extents)[:, 0]
    options = [shelve(extents, width) for width in np.geomspace(widths.sum(), widths.max(), 12)]
    return min(options, key=lambda corners: _overflow((corners + extents).max(axis=0), room))


def shelve(extents: Sequence[Floats], line_width: float) -> Floats:
    """The top left corners of boxes set in lines no longer than this."""
    corners, x, y, bottom = [], 0.0, 0.0, 0.0
    for width, height in extents:
        if x and x + width > line_width + 1e-6:
            x, y = 0.0, bottom
        corners.append((x, y))
        x, bottom = x + width, max(bottom, y + height)
    return np.array(corners)


def _overflow(extent: Floats, room: Floats) -> float:
    return max(1.0, *(extent / room))


def _graph(size: int, edges: Sequence[Edge], kind: type = nx.Graph) -> nx.Graph:
    graph = nx.empty_graph(size, kind)
    graph.add_edges_from(edges)
    return graph


def _best_layout(
    sizes: Floats, edges: list[Edge], arrows: int, ties: list[Edge], room: Floats
) -> Layout:
    """Of the arrangements, the one that must shrink least, with a handicap for the less usual."""
    if not edges:
        return Layout(np.zeros((1, 2)), sizes, [])
    options = []
    for downward in _orientations(len(sizes), edges[:arrows], ties):
        layers = make_layers(len(sizes), downward, edges)
        tangle = 1 + layers.crossings / len(edges)
        down = place_layers(layers, sizes, arrows, margin=10)
        across = place_layers(layers, sizes[:, ::-1], arrows, margin=6).transposed()
        options += [(down, tangle), (across, tangle * (1.15 if arrows else 0.99))]
    has_cycle = len(edges) >= len(sizes)
    if not arrows and has_cycle and len(sizes) <= _MOST_SPRINGS:
        springs = spring_layout(sizes, edges, room)
        options += [] if springs is None else [(springs, 0.7)]
    return min(options, key=lambda option: option[1] * _overflow(option[0].extent(), room))[0]


def _orientations(size: int, arcs: list[Edge], ties: list[Edge]) -> Iterator[list[Edge]]:
    """The arcs, and the ties pointed away from an end of their component, or from its middle."""
    if not ties:
        yield arcs
        return
    graph, dag = _graph(size, ties), _graph(size, arcs, nx.DiGraph)
    ends, middles = [], []
    for start in map(min, nx.connected_components(graph)):
        end = _breadth_first(graph, start)[-1]
        from_end = _breadth_first(graph, end)
        longest = nx.shortest_path(graph, end, from_end[-1])
        # Of two middles, the one with children goes first, and so stays beside their other parents.
        pair = longest[(len(longest) - 1) // 2], longest[len(longest) // 2]
        ends.append(from_end[-1])
        middles.append(max(pair, key=dag.out_degree))
    for roots in [middles] if arcs or ends == middles else [ends, middles]:
        found = chain.from_iterable(_breadth_first(graph, root) for root in roots)
        turn = {node: i for i, node in enumerate(found)}
        order = {
            node: i for i, node in enumerate(nx.lexicographical_topological_sort(dag, turn.get))
        }
        yield [*arcs, *((a, b) if order[a] < order[b] else (b, a) for a, b in ties)]


def _breadth_first(graph: nx.Graph, root: int) -> list[int]:
    return [root, *(node for _, node in nx.bfs_edges(graph, root))]
