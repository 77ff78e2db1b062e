"""Nodes' positions, as users give them and get them back.

A user's positions may be in any unit. They are scaled, equally in both directions, by just enough
to leave a gap between every two boxes. Positions that already suit the boxes are left as they are,
so that two pictures can share a layout.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import KDTree

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, listing
from pgmkit.display.diagrams.captions import Appearance
from pgmkit.display.diagrams.drawing import Positions, positions_on
from pgmkit.display.diagrams.geometry import Arrangement, Edges, stretch_to_part
from pgmkit.display.diagrams.layout import lay_out, route
from pgmkit.display.diagrams.steps import lay_out_by_step
from pgmkit.errors import InvalidDataError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_GAP, _GOOD_GAP = 12.0, 24.0
_MOST_EXTENT = 1e6  # points
# In the usual distance from a node to its nearest. Both were chosen by eye.
_LEAST_SPACING, _MOST_SPACINGS = 0.3, 500


def node_positions(ax: Axes) -> Positions:
    """Where a picture has its nodes, to pass as the ``pos`` of another.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        What ``plot_graph`` or ``plot_marginals`` returned.

    Returns
    -------
    dict
        Each node's centre as (x, y), in the data coordinates of ``ax``.

    Raises
    ------
    InvalidDataError
        If neither function has drawn on ``ax``.

    Notes
    -----
    Cost: linear in the nodes. Reference: the ``pos`` of networkx's drawing functions.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> dag = nx.DiGraph([("rain", "wet"), ("sprinkler", "wet")])
    >>> pos = pk.node_positions(pk.plot_graph(dag))
    >>> pk.node_positions(pk.plot_graph(nx.moral_graph(dag), pos=pos)) == pos
    True
    """
    positions = positions_on(ax)
    if positions is None:
        raise InvalidDataError(
            "ax must be the Axes that plot_graph or plot_marginals returned, "
            f"but this {type(ax).__name__} holds no such picture."
        )
    return dict(positions)


def arrange(
    nodes: Sequence[Label],
    sizes: Floats,
    edges: Edges,
    pos: Any,
    appearance: Appearance,
    page: Floats,
) -> Arrangement:
    """A layout that follows ``pos``, or the nodes' own positions, or the steps, or Graphviz."""
    centers = (
        _own_positions(nodes, edges, appearance) if pos is None else _read_positions(nodes, pos)
    )
    if centers is None:
        return lay_out_by_step(nodes, sizes, edges) or lay_out(sizes, edges, page)
    return route(centers * _scale(nodes, centers, sizes), sizes, edges)


def _own_positions(nodes: Sequence[Label], edges: Edges, appearance: Appearance) -> Floats | None:
    """The "pos" attributes, in units of their usual spacing, or None if they make no layout.

    Files leave nodes out and pile them up. Such a node moves down from its own place, or from the
    middle of its neighbours, until it has room.
    """
    centers = np.array([_point(appearance.get(node, {}).get("pos")) for node in nodes])
    placed = [node for node, center in enumerate(centers) if np.isfinite(center).all()]
    distinct = np.unique(centers[placed], axis=0)
    if len(distinct) < max(2, len(nodes) / 2):
        return None
    centers /= np.median(KDTree(distinct).query(distinct, 2)[0][:, 1])
    if np.ptp(centers[placed], axis=0).max() > _MOST_SPACINGS:
        return None
    settled: list[int] = []

    def clearance(node: int) -> float:
        return np.hypot(*(centers[settled] - centers[node]).T).min(initial=np.inf)

    for node in placed:
        if clearance(node) > _LEAST_SPACING:
            settled.append(node)
    for node in sorted(set(range(len(nodes))).difference(settled)):
        if node not in placed:
            near = [end for edge in edges if node in edge for end in edge if end in settled]
            centers[node] = centers[near or settled].mean(axis=0)
        while clearance(node) < 0.9:
            centers[node, 1] -= 0.25
        settled.append(node)
    return centers


def _point(value: Any) -> Floats:
    """NaN unless it is two numbers."""
    try:
        return np.asarray(value, np.float64).reshape(2)
    except (TypeError, ValueError, OverflowError):
        return np.full(2, np.nan)


def _read_positions(nodes: Sequence[Label], pos: Any) -> Floats:
    if not hasattr(pos, "keys"):
        raise InvalidDataError(
            f"pos must be a dict from node to (x, y), not this {type(pos).__name__}. "
            "pk.node_positions(ax) gives that of another picture."
        )
    if missing := [node for node in nodes if node not in pos]:
        raise InvalidDataError(f"pos must place every node, but misses {listing(missing)}.")
    centers = np.empty((len(nodes), 2))
    for i, node in enumerate(nodes):
        centers[i] = _point(pos[node])
        if not np.isfinite(centers[i]).all():
            raise InvalidDataError(
                f"The position of {node!r} must be two finite numbers, not {pos[node]!r}."
            )
    return centers


def _scale(nodes: Sequence[Label], centers: Floats, sizes: Floats) -> float:
    """Points to a unit of ``pos``: 1 if that suits the boxes, so that pictures can match."""
    if len(nodes) < 2:
        return 1.0
    a, b = np.triu_indices(len(nodes), 1)
    offsets, touching = centers[a] - centers[b], (sizes[a] + sizes[b]) / 2
    tight, roomy = (stretch_to_part(offsets, touching + gap) for gap in (_LEAST_GAP, _GOOD_GAP))
    worst = roomy.argmax()
    if roomy[worst] == np.inf or abs(offsets).max() > _MOST_EXTENT / roomy[worst]:
        raise InvalidDataError(
            f"pos puts {nodes[a[worst]]!r} and {nodes[b[worst]]!r} too close to tell apart."
        )
    return 1.0 if tight.max() <= 1 <= 20 * roomy[worst] else roomy[worst]
