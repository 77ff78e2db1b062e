"""The layout of a two-slice or an unrolled model: a column for each step, and a row for each name.

All boxes get one width, which leaves an empty gutter between each two columns. An edge joins nodes
of one step or of neighbouring steps, so it can always run through a gutter and meet no other box.
Graphviz is not needed, and the time is linear in the graph.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.geometry import Arrangement, Edge, Edges, spline_points

_ROW_GAP, _GUTTER = 28.0, 56.0  # points, chosen by eye


def lay_out_by_step(nodes: Sequence[Any], sizes: Floats, edges: Edges) -> Arrangement | None:
    """None unless the nodes are (name, step), and the arrows stay in a step or lead to the next."""
    if not all(isinstance(n, tuple) and len(n) == 2 and isinstance(n[1], Integral) for n in nodes):
        return None
    steps, column = np.unique([step for _, step in nodes], return_inverse=True)
    advances = {column[b] - column[a] for a, b in edges.arcs}
    if len(steps) < 2 or not advances or not advances <= {0, 1}:
        return None
    if any(abs(column[b] - column[a]) > 1 for a, b in edges):
        return None
    row = _rows(nodes, [(a, b) for a, b in edges.arcs if column[a] == column[b]])
    width, heights = sizes[:, 0].max(), np.zeros(row.max() + 1)
    np.maximum.at(heights, row, sizes[:, 1])
    middles = heights / 2 - np.cumsum(heights + _ROW_GAP)
    centers = np.column_stack([column * (width + _GUTTER), middles[row]])
    sizes = np.column_stack([np.full(len(nodes), width), heights[row]])

    def route(a: int, b: int) -> Floats:
        across, down = column[b] - column[a], row[b] - row[a]
        if abs(across) + abs(down) <= 1:
            return centers[[a, b]]
        # Leave by the side, and arrive a little off the middle, where no level edge is.
        start = centers[a] + sizes[a] * [(across or 1) / 2, 0]
        end = centers[b] + sizes[b] * [(-across or 1) / 2, np.sign(down) / 4]
        if across:
            return np.array([centers[a], start, end, centers[b]])
        # Within a column the edge bows out to the right, further the more rows it passes.
        bow = np.array([_GUTTER * (1 - 1.2 / np.sqrt(abs(down) + 1)), 0])
        lean = (end - start) / 8
        curve = spline_points([start, start + bow + lean, end + bow - lean, end])
        return np.vstack([centers[a], curve, centers[b]])

    return Arrangement(centers, sizes, [route(a, b) for a, b in edges])


def _rows(nodes: Sequence[Any], arcs_within_steps: list[Edge]) -> np.ndarray:
    """Each node's row: parents above their children, and otherwise in the order of the nodes.

    Names that are whole numbers stay in order, so that a grid of (row, column) is drawn as one.
    """
    depth = dict.fromkeys((name for name, _ in nodes), 0)
    if not all(isinstance(name, Integral) for name in depth):
        for level, generation in enumerate(
            nx.topological_generations(nx.DiGraph(arcs_within_steps))
        ):
            depth |= {nodes[node][0]: level for node in generation}
    row_of = {name: row for row, name in enumerate(sorted(depth, key=depth.__getitem__))}
    return np.array([row_of[name] for name, _ in nodes])
