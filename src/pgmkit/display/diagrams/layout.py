"""Ask Graphviz for a few layouts of a graph, and keep the one that suits the page.

dot puts a graph in layers, which may run down or across, with its components side by side or
packed. neato treats the edges as springs, which suits small undirected graphs with cycles. Each
layout is scored by how far it would have to shrink to fit the page, times a *handicap* that favours
the usual kinds, and the lowest score wins. The gaps and handicaps are matters of taste, and the
limits on size only choose cheaper layouts.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import networkx as nx
import numpy as np
from scipy.spatial.distance import pdist, squareform

from pgmkit.adapters import graphviz
from pgmkit.adapters.graphviz import POINTS_PER_INCH, Attributes, Request
from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.geometry import RADIUS, Arrangement, Edge, Edges, spline_points
from pgmkit.display.diagrams.layers import Layering, make_layering

_NODE_GAP, _LAYER_GAP = 20, 28
_HEAD_SPACING = 7.0
_MOST_SPRINGS = 60  # nodes
_STARTS = 6
_MOST_NESTED = 100  # components; nesting a thousand takes most of a minute
_MOST_WORK_REPEATED = 5_000  # nodes, edges and bends; past this only one layout is asked for
# Finding ways round fixed boxes takes time that is cubic in their number.
_MOST_ROUTED_NODES, _MOST_ROUTED_EDGES = 150, 1_000
_ROUTING = {"splines": "true", "esep": "+3"}
_NESTED = {"pack": 10, "packmode": "graph"}

_Question = tuple[Request, Floats]  # with the sizes of its boxes


def lay_out(sizes: Floats, edges: Edges, page: Floats) -> Arrangement:
    """Place boxes of these sizes, within a page of this width and height if that is possible."""
    if not len(sizes):
        return Arrangement(sizes, sizes, [])
    graph = nx.empty_graph(len(sizes))
    graph.add_edges_from(edges)
    layering = make_layering(len(sizes), edges)
    is_cheap = layering.work <= _MOST_WORK_REPEATED
    has_springs = not edges.arcs and len(sizes) <= _MOST_SPRINGS and not nx.is_forest(graph)
    if has_springs and not is_cheap:
        return _answers([_springs(sizes, edges, 0)], edges)[0]
    layered, handicaps = zip(*_layered(sizes, edges, graph, layering, page), strict=True)
    springs = [_springs(sizes, edges, seed) for seed in range(_STARTS if has_springs else 0)]
    layouts = _answers([*layered, *springs], edges)
    options = list(zip(layouts, handicaps, strict=False))
    if springs:
        # Springs can settle in a twist, so keep the best of several starts.
        options.append((min(layouts[len(layered) :], key=partial(_unevenness, graph)), 0.6))
    return min(options, key=lambda pair: pair[1] * max(1.0, *(pair[0].extent() / page)))[0]


def route(centers: Floats, sizes: Floats, edges: Edges) -> Arrangement:
    """Lead the edges round boxes that already have their places."""
    if len(sizes) > _MOST_ROUTED_NODES or not 0 < len(edges) <= _MOST_ROUTED_EDGES:
        return Arrangement(centers, sizes, [centers[[a, b]] for a, b in edges])
    nodes = [
        {**node, "pos": f"{x:.2f},{y:.2f}"}
        for node, (x, y) in zip(_nodes(sizes), centers - centers.min(axis=0), strict=True)
    ]
    request = Request("nop", _ROUTING, nodes, [(a, b, {}) for a, b in edges])
    (layout,) = _answers([(request, sizes)], edges)
    shift = centers[0] - layout.centers[0]
    return Arrangement(centers, sizes, [line + shift for line in layout.routes])


def _layered(
    sizes: Floats, edges: Edges, graph: nx.Graph, usual: Layering, page: Floats
) -> Iterator[tuple[_Question, float]]:
    """Questions for dot, each with a handicap that is higher for the less usual kinds."""
    layerings = [usual]
    packings = _packings(nx.number_connected_components(graph), page)
    directions = {"TB": 1.0, "LR": 1.15 if edges.arcs else 1.0}
    if usual.work > _MOST_WORK_REPEATED:
        packings, directions = packings[-1:], {"TB": 1.0}
    elif not edges.arcs and nx.is_forest(graph):
        layerings.insert(0, make_layering(len(sizes), edges, from_middle=False))
    for layering, (packing, handicap), direction in product(layerings, packings, directions):
        grown = _with_room_for_heads(sizes, edges.arcs, axis=int(direction == "LR"))
        settings = {"rankdir": direction, **_gaps(sizes, graph), **packing, **layering.effort()}
        request = Request("dot", settings, _nodes(grown), layering.arrows)
        yield (request, grown), handicap * directions[direction]


def _packings(components: int, page: Floats) -> list[tuple[Attributes, float]]:
    """Components side by side, in a grid, or nested closely, each with its handicap."""
    if components == 1:
        return [({}, 1.0)]
    columns = math.ceil(math.sqrt(components * page[0] / page[1]))
    grid = {"pack": _NODE_GAP, "packmode": f"array_t{columns}"}
    nested = [(_NESTED, 1.4)] if components <= _MOST_NESTED else []
    return [({}, 1.0), (grid, 1.1), *nested]


def _springs(sizes: Floats, edges: Edges, seed: int) -> _Question:
    """Edges of about equal length, which suit cycles, grids and other undirected graphs."""
    reach = np.hypot(*sizes.T) / 2
    lengths = [(reach[a] + reach[b] + _LAYER_GAP * 0.75) / POINTS_PER_INCH for a, b in edges]
    springs = [(a, b, {"len": f"{n:.3f}"}) for (a, b), n in zip(edges, lengths, strict=True)]
    # Not start=self, with which Graphviz 14.1 writes past the end of an array.
    settings = {"start": seed, "epsilon": 1e-7, "maxiter": 1000, "overlap": "scale", "sep": "+8"}
    settings |= {"normalize": "true", **_NESTED, **_ROUTING}
    return Request("neato", settings, _nodes(sizes), springs), sizes


def _unevenness(graph: nx.Graph, layout: Arrangement) -> float:
    """How far distances on the page are from a fixed multiple of those in the graph."""
    steps = squareform(nx.floyd_warshall_numpy(graph))
    stretches = (pdist(layout.centers) / steps)[np.isfinite(steps)]
    return round(stretches.std() / stretches.mean(), 3)


def _gaps(sizes: Floats, graph: nx.Graph) -> Attributes:
    """Edges between large boxes, or in a wide fan, need a longer gap so as not to lie flat."""
    fan = max(degree for _, degree in graph.degree)
    layer_gap = np.clip(max(0.42 * np.median(sizes.max(axis=1)), 5 * fan), _LAYER_GAP, 60)
    return {"nodesep": _NODE_GAP / POINTS_PER_INCH, "ranksep": layer_gap / POINTS_PER_INCH}


def _with_room_for_heads(sizes: Floats, arcs: Sequence[Edge], axis: int) -> Floats:
    grown = sizes.copy()
    for node, heads in Counter(child for _, child in arcs).items():
        grown[node, axis] = max(sizes[node, axis], min(heads - 1, 20) * _HEAD_SPACING)
    return grown


def _nodes(sizes: Floats) -> list[Attributes]:
    return [
        {
            "width": f"{width / POINTS_PER_INCH:.4f}",
            "height": f"{height / POINTS_PER_INCH:.4f}",
            "shape": "circle" if width == height == 2 * RADIUS else "box",
        }
        for width, height in sizes
    ]


def _answers(questions: Sequence[_Question], edges: Edges) -> list[Arrangement]:
    placements = graphviz.place([request for request, _ in questions])
    layouts = []
    for (request, sizes), (points, splines) in zip(questions, placements, strict=True):
        centers, routes = np.array(points), {}
        for (a, b, _), controls in zip(request.edges, splines, strict=True):
            line = spline_points(controls) if controls else centers[[a, b]]
            routes[a, b], routes[b, a] = line, line[::-1]
        layouts.append(Arrangement(centers, sizes, [routes[edge] for edge in edges]))
    return layouts
