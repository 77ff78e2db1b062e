"""Widths and labels that a user gives to edges, and places for those labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from pgmkit.core.arguments import number_below
from pgmkit.core.arrays import Floats
from pgmkit.core.graph import Graph
from pgmkit.core.labels import find_node, is_collection
from pgmkit.display.diagrams.captions import Caption, wrap_name
from pgmkit.display.diagrams.geometry import Arrangement, Box, Edges, stretch_to_part
from pgmkit.errors import InvalidDataError

_THINNEST, _THICKEST = 0.3, 4.0  # points
_FONT_SIZE = 8.5
_CLEARANCE = 11.0  # between a label and a node: room for the largest arrowhead
_ALONG = np.linspace(0.1, 0.9, 17)  # the places that a label may take, as shares of its edge
_MOST_STRETCH = 4.0


def read_widths(graph: Graph, edges: Edges, widths: Any) -> dict[int, float]:
    """In points, by position in ``edges``."""
    found = _by_edge(graph, edges, widths, "edge_widths")
    most = max((number_below(value, "An edge's width") for value in found.values()), default=0)
    return {edge: max(_THINNEST, _THICKEST * value / (most or 1)) for edge, value in found.items()}


def read_labels(graph: Graph, edges: Edges, labels: Any) -> dict[int, Caption]:
    found = _by_edge(graph, edges, labels, "edge_labels").items()
    return {edge: Caption(wrap_name(str(text)), font_size=_FONT_SIZE) for edge, text in found}


def _by_edge(graph: Graph, edges: Edges, values: Any, argument: str) -> dict[int, Any]:
    if values is None:
        return {}
    if not hasattr(values, "items") or not all(
        is_collection(pair) and len(pair) == 2 for pair, _ in values.items()
    ):
        raise InvalidDataError(f"{argument} must be a dict by pairs of nodes, as in {{(a, b): 3}}.")
    given = {tuple(find_node(graph.index, end) for end in pair): v for pair, v in values.items()}
    either_way = {pair[::-1]: value for pair, value in given.items()} | given
    return {at: either_way[edge] for at, edge in enumerate(edges) if edge in either_way}


def place_labels(layout: Arrangement, labels: dict[int, Caption]) -> tuple[Arrangement, list[Box]]:
    """A box for each label on its edge, in the layout stretched by as much as they need.

    Each takes the place that needs the least stretch to clear the nodes and the earlier labels,
    with a bias against other edges and towards the middle.
    """
    if not labels:
        return layout, []
    tracks = np.array([_places(route) for route in layout.routes])
    centers, sizes, stretch = layout.centers, layout.sizes + 2 * _CLEARANCE, 1.0
    for edge, caption in labels.items():
        size, places = caption.extent() + 3, tracks[edge]
        needed = _stretch(places, centers, (sizes + size) / 2 + 1)  # so that no two boxes touch
        lines = np.delete(tracks, edge, axis=0).reshape(-1, 2)
        crossed = _stretch(places, lines, size / 2 + 3)
        best = np.argmin(needed + crossed / 2 + abs(_ALONG - 0.5) / 2)
        stretch = max(stretch, needed[best])
        centers, sizes = np.vstack([centers, places[best]]), np.vstack([sizes, size])
    count = len(layout.centers)
    routes = [stretch * route for route in layout.routes]
    boxes = list(map(Box, stretch * centers[count:], sizes[count:]))
    return replace(layout, centers=stretch * layout.centers, routes=routes), boxes


def _places(route: Floats) -> Floats:
    lengths = np.cumsum([0, *np.hypot(*np.diff(route, axis=0).T)])
    return np.column_stack([np.interp(_ALONG * lengths[-1], lengths, axis) for axis in route.T])


def _stretch(places: Floats, obstacles: Floats, reach: Floats) -> Floats:
    """For each place, the factor that would part it from every obstacle along one axis."""
    factors = stretch_to_part(places[:, None] - obstacles, reach)
    return factors.max(axis=1, initial=1).clip(max=_MOST_STRETCH)
