"""Straight edges of about equal length, which suit cycles, grids and other undirected graphs."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from scipy.spatial.distance import pdist, squareform

from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.layers import Edge
from pgmkit.display.diagrams.routing import RADIUS, Layout

_NODE_GAP = 22.0
_EDGE_GAP = 4.0
_RESTARTS = 4


def spring_layout(sizes: Floats, edges: Sequence[Edge], room: Floats) -> Layout | None:
    """Kamada and Kawai's (1989) layout of a connected graph, enlarged until no edge meets a node.

    None if an edge runs through a node's very centre, which no enlargement mends.
    """
    points = _relax(len(sizes), edges) @ [1, 1j]
    ends = np.array(edges)
    first = points[ends[0, 1]] - points[ends[0, 0]]
    # Wide labels need more room across than down.
    stretch = np.sqrt(np.divide(*(sizes.mean(axis=0) + _NODE_GAP)))
    best, least = None, np.inf
    for angle in np.radians(np.arange(0, 180, 15)) - np.angle(first):
        turned = points * np.exp(1j * angle)
        centers = np.column_stack([stretch * turned.real, turned.imag])
        scale = _least_scale(centers, sizes, ends)
        # The margin lets the first of several equally good angles win over rounding errors.
        if scale < 1e6 and (size := max(scale * np.ptp(centers, axis=0) / room)) < 0.99 * least:
            best, least = scale * centers, size
    if best is None:
        return None
    routes = [
        np.array([_border(best[a], sizes[a], best[b]), _border(best[b], sizes[b], best[a])])
        for a, b in edges
    ]
    return Layout(best, sizes, routes)


def _relax(size: int, edges: Sequence[Edge]) -> Floats:
    """The springs can settle in a twist, so keep the best of several starts."""
    graph = nx.empty_graph(size)
    graph.add_edges_from(edges)
    steps = squareform(nx.floyd_warshall_numpy(graph))

    def unevenness(points: Floats) -> float:
        stretches = pdist(points) / steps
        return round(stretches.std() / stretches.mean(), 4)

    starts = [None, *(nx.random_layout(graph, seed=seed) for seed in range(_RESTARTS))]
    settled = (nx.kamada_kawai_layout(graph, pos=start) for start in starts)
    return min((np.array(list(points.values())) for points in settled), key=unevenness)


def _least_scale(centers: Floats, sizes: Floats, ends: np.ndarray) -> float:
    """Two shapes are apart once any one axis parts them: x, y or an edge's normal."""
    half, tiny = sizes / 2, 1e-12
    a, b = np.triu_indices(len(centers), 1)
    for_nodes = (half[a] + half[b] + _NODE_GAP) / (np.abs(centers[a] - centers[b]) + tiny)
    start, end = centers[ends[:, :1]], centers[ends[:, 1:]]
    outside = np.maximum(np.minimum(start, end) - centers, centers - np.maximum(start, end))
    by_axis = ((half + _EDGE_GAP) / np.maximum(outside, tiny)).min(axis=2)
    normals = (end - start)[..., ::-1] * [1, -1]
    distances = np.abs(((centers - start) * normals).sum(axis=2))
    by_normal = ((half + _EDGE_GAP) * np.abs(normals)).sum(axis=2) / (distances + tiny)
    for_edges = np.minimum(by_axis, by_normal)
    np.put_along_axis(for_edges, ends, 0, axis=1)
    return max(for_nodes.min(axis=1).max(), for_edges.max())


def _border(center: Floats, size: Floats, toward: Floats) -> Floats:
    """The last point of the line from a node's centre that is within its rounded box."""
    heading = (toward - center) / np.hypot(*(toward - center))
    ray = np.arange(0, np.hypot(*size) / 2, 0.05)[:, None] * heading
    beyond = np.maximum(np.abs(ray) - (size / 2 - RADIUS), 0)
    return center + ray[np.hypot(*beyond.T) <= RADIUS][-1]
