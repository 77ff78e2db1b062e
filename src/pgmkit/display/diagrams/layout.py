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
from itertools import product
from typing import NamedTuple

import networkx as nx
import numpy as np

from pgmkit.adapters.graphviz import POINTS_PER_INCH, Attributes, Request, run_layouts
from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.geometry import RADIUS, Arrangement, Edge, Edges, spline_points
from pgmkit.display.diagrams.layers import Layering, graph_of, make_layering

_NODE_GAP, _LAYER_GAP = 20, 28
_HEAD_SPACING = 7.0
_MOST_SPRINGS = 60  # nodes
_MOST_NESTED = 100  # components; nesting a thousand takes most of a minute
_MOST_WORK_REPEATED = 5_000  # nodes, edges and bends; past this only one layout is asked for
# Finding ways round fixed boxes takes time that is cubic in their number.
_MOST_ROUTED_NODES, _MOST_ROUTED_EDGES = 150, 1_000
_ROUTING = {"splines": "true", "esep": "+3"}
_NESTED = {"pack": 10, "packmode": "graph"}


class _Candidate(NamedTuple):
    request: Request
    sizes: Floats
    handicap: float = 1.0


def lay_out(sizes: Floats, edges: Edges, page: Floats) -> Arrangement:
    """Place boxes of these sizes, within a page of this width and height if that is possible."""
    if not len(sizes):
        return Arrangement(sizes, sizes, [])
    graph, layering = graph_of(len(sizes), edges), make_layering(len(sizes), edges)
    candidates = list(_layered(sizes, edges, graph, layering, page))
    if not edges.arcs and len(sizes) <= _MOST_SPRINGS and not nx.is_forest(graph):
        if layering.work > _MOST_WORK_REPEATED:
            candidates.clear()
        candidates.append(_springs(sizes, edges))
    layouts = _arrangements(candidates, edges)
    scores = [
        candidate.handicap * max(1.0, *(layout.extent() / page))
        for candidate, layout in zip(candidates, layouts, strict=True)
    ]
    return layouts[np.argmin(scores)]


def route(centers: Floats, sizes: Floats, edges: Edges) -> Arrangement:
    """Lead the edges round boxes that already have their places."""
    if len(sizes) > _MOST_ROUTED_NODES or not 0 < len(edges) <= _MOST_ROUTED_EDGES:
        return Arrangement(centers, sizes, [centers[[a, b]] for a, b in edges])
    nodes = [
        {**node, "pos": f"{x:.2f},{y:.2f}"}
        for node, (x, y) in zip(_nodes(sizes), centers - centers.min(axis=0), strict=True)
    ]
    request = Request("nop", _ROUTING, nodes, [(a, b, {}) for a, b in edges])
    (layout,) = _arrangements([_Candidate(request, sizes)], edges)
    shift = centers[0] - layout.centers[0]
    return Arrangement(centers, sizes, [line + shift for line in layout.routes])


def _layered(
    sizes: Floats, edges: Edges, graph: nx.Graph, usual: Layering, page: Floats
) -> Iterator[_Candidate]:
    """Requests to dot, each with a handicap that is higher for the less usual kinds."""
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
        yield _Candidate(request, grown, handicap * directions[direction])


def _packings(components: int, page: Floats) -> list[tuple[Attributes, float]]:
    """Components side by side, in a grid, or nested closely, each with its handicap."""
    if components == 1:
        return [({}, 1.0)]
    columns = math.ceil(math.sqrt(components * page[0] / page[1]))
    grid = {"pack": _NODE_GAP, "packmode": f"array_t{columns}"}
    nested = [(_NESTED, 1.4)] if components <= _MOST_NESTED else []
    return [({}, 1.0), (grid, 1.1), *nested]


def _springs(sizes: Floats, edges: Edges) -> _Candidate:
    """Edges of about equal length, which suit cycles, grids and other undirected graphs."""
    reach = np.hypot(*sizes.T) / 2
    lengths = [(reach[a] + reach[b] + _LAYER_GAP * 0.75) / POINTS_PER_INCH for a, b in edges]
    springs = [(a, b, {"len": f"{n:.3f}"}) for (a, b), n in zip(edges, lengths, strict=True)]
    # Stochastic gradient descent, as the default method often settles in a twist.
    settings = {"mode": "sgd", "epsilon": 1e-7, "maxiter": 1000, "overlap": "scale", "sep": "+8"}
    settings |= {"start": 1, "normalize": "true", **_NESTED, **_ROUTING}
    return _Candidate(Request("neato", settings, _nodes(sizes), springs), sizes, 0.6)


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


def _arrangements(candidates: Sequence[_Candidate], edges: Edges) -> list[Arrangement]:
    placements = run_layouts([candidate.request for candidate in candidates], "pos")
    layouts = []
    for (request, sizes, _), (places, splines) in zip(candidates, placements, strict=True):
        centers, routes = _points(places), {}
        for (a, b, _), spline in zip(request.edges, splines, strict=True):
            line = spline_points(_points(spline.split())) if spline else centers[[a, b]]
            routes[a, b], routes[b, a] = line, line[::-1]
        layouts.append(Arrangement(centers, sizes, [routes[edge] for edge in edges]))
    return layouts


def _points(texts: list[str]) -> Floats:
    return np.array([text.split(",") for text in texts], float)
