"""Give rows their coordinates, and edges their curves. Lengths are in points, and y runs down.

Each row is a band that its nodes fill from top to bottom. An edge passes a band only at its own
bend, and turns only in the gaps between bands, so it cannot meet a label.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression

from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.layers import Layers

RADIUS = 11.0  # of a node's corners; no node is smaller than a circle of this radius
_BEND_MARGIN = 3.5
_PORT_SPACING = 6.0  # room for an arrowhead
_ROW_GAP = 26.0
_SWEEPS = 60
_ALONG = np.linspace(0, 1, 13)[:, None]


@dataclass(frozen=True)
class Layout:
    """Each node's centre and size, and each edge as a line of points from border to border."""

    centers: Floats
    sizes: Floats
    routes: list[Floats]

    def bounds(self) -> tuple[Floats, Floats]:
        half = self.sizes / 2
        points = np.vstack([self.centers - half, self.centers + half, *self.routes])
        return points.min(axis=0), points.max(axis=0)

    def extent(self) -> Floats:
        low, high = self.bounds()
        return high - low

    def transposed(self) -> "Layout":
        routes = [route[:, ::-1] for route in self.routes]
        return Layout(self.centers[:, ::-1], self.sizes[:, ::-1], routes)


def place_layers(layers: Layers, sizes: Floats, arrows: int, margin: float) -> Layout:
    """Lay the rows out from the top down, with this margin to the left and right of each node.

    The first ``arrows`` edges need room for a head.
    """
    count, row_of = layers.size, np.array(layers.row_of)
    widths = np.zeros(len(row_of))
    widths[:count] = sizes[:, 0]
    for node, heads in Counter(chain[-1] for chain in layers.chains[:arrows]).items():
        widths[node] = max(widths[node], (heads - 1) * _PORT_SPACING + RADIUS / 2)
    heights = np.zeros(len(layers.rows))
    np.maximum.at(heights, row_of[:count], sizes[:, 1])
    steps = np.array([step for chain in layers.chains for step in pairwise(chain)], dtype=int)
    steps = steps.reshape(-1, 2)
    x = _across(layers, steps, widths, margin)
    # A wider gap keeps the edges that run far across from lying flat.
    gaps = np.full(len(heights), _ROW_GAP)
    runs = np.abs(x[steps[:, 0]] - x[steps[:, 1]])
    np.maximum.at(gaps, row_of[steps].max(axis=1), np.minimum(runs / 3, 3.6 * np.sqrt(runs)))
    y = np.cumsum(gaps + heights) - heights / 2
    centers = np.column_stack([x, y[row_of]])
    boxes = np.column_stack([widths, heights[row_of]])
    return Layout(centers[:count], boxes[:count], _route(layers, centers, boxes))


def _spread(wanted: Floats, distances: Floats, weights: np.ndarray | None = None) -> Floats:
    """The nearest positions, by least squares, that keep their order and these distances."""
    packed = np.concatenate([[0], np.cumsum(distances)])
    return isotonic_regression(wanted - packed, weights=weights).x + packed


def _across(layers: Layers, steps: np.ndarray, widths: Floats, margin: float) -> Floats:
    """Pull linked items into line, one row at a time, and long edges hardest."""
    is_bend = widths == 0
    reach = widths / 2 + np.where(is_bend, _BEND_MARGIN, margin)
    x = np.zeros(len(widths))
    pulled, pulling = np.vstack([steps, steps[:, ::-1]]).T
    strength = np.array([1.0, 2.0, 6.0])[is_bend[pulled].astype(int) + is_bend[pulling]]
    row_of, plans = np.array(layers.row_of), []
    for number, row in enumerate(map(np.array, layers.rows)):
        distances = reach[row[1:]] + reach[row[:-1]]
        x[row] = _spread(x[row], distances)
        own = row_of[pulled] == number
        slot = np.argsort(row)[np.searchsorted(np.sort(row), pulled[own])]
        plans.append((row, distances, slot, pulling[own], strength[own]))
    for _ in range(min(_SWEEPS, 3 * len(steps))):
        for row, distances, slot, others, pull in plans:
            total = np.bincount(slot, pull)
            x[row] = _spread(np.bincount(slot, pull * x[others]) / total, distances, total)
        plans.reverse()
    return x


def _route(layers: Layers, centers: Floats, boxes: Floats) -> list[Floats]:
    ports = _ports(layers, centers, boxes)
    slopes = _slopes(layers, centers, boxes)
    routes = []
    for edge, (first, *bends, last) in enumerate(layers.chains):
        start, end = ports[edge, first], ports[edge, last]
        if bends:
            routes.append(_curve(start, end, centers[bends], boxes[bends, 1], slopes[bends]))
        elif layers.row_of[first] != layers.row_of[last] or _side_by_side(layers, first, last):
            routes.append(np.array([start, end]))
        else:
            rise = min(0.9 * _ROW_GAP, 12 + abs(end[0] - start[0]) / 10)
            arch = np.sin(np.pi * _ALONG) * [0, rise]
            routes.append(start + (end - start) * (1 - np.cos(np.pi * _ALONG)) / 2 - arch)
    return routes


def _side_by_side(layers: Layers, a: int, b: int) -> bool:
    """Whether two nodes share a row, with no node between them."""
    row = [item for item in layers.rows[layers.row_of[a]] if item < layers.size]
    return layers.row_of[a] == layers.row_of[b] and abs(row.index(a) - row.index(b)) == 1


def _ports(layers: Layers, centers: Floats, boxes: Floats) -> dict[tuple[int, int], Floats]:
    """Where each edge meets each of its two nodes: facing its way, and apart from the others."""
    ports, sides = {}, defaultdict(list)
    for edge, chain in enumerate(layers.chains):
        for node, other in (chain[:2], chain[:-3:-1]):
            dx, dy = centers[other] - centers[node]
            if not dy and _side_by_side(layers, node, other):
                ports[edge, node] = centers[node] + [np.sign(dx) * boxes[node, 0] / 2, 0]
            else:
                sides[node, 1 if dy > 0 else -1].append((dx / np.hypot(dx, dy), dx, edge))
    for (node, side), leaving in sides.items():
        sines, runs, edges = map(np.array, zip(*sorted(leaving), strict=True))
        flat = boxes[node, 0] / 2 - RADIUS
        limit = flat + 0.75 * RADIUS
        spacing = min(_PORT_SPACING, 2 * limit / max(len(edges) - 1, 1))
        # An edge that lies flat would graze the next node if it ended far round a corner.
        turns = np.sign(sines) * np.minimum(np.abs(sines), 2 * np.sqrt(1 - sines**2))
        wanted = RADIUS * turns + np.clip(runs / 5, -flat, flat)
        packed = spacing * np.arange(len(edges))
        offsets = _spread(wanted, np.diff(packed))
        offsets = np.clip(offsets, packed - limit, packed - packed[-1] + limit)
        inset = RADIUS - np.sqrt(RADIUS**2 - np.maximum(np.abs(offsets) - flat, 0) ** 2)
        points = centers[node] + np.column_stack([offsets, side * (boxes[node, 1] / 2 - inset)])
        ports.update({(edge, node): point for edge, point in zip(edges, points, strict=True)})
    return ports


def _slopes(layers: Layers, centers: Floats, boxes: Floats) -> Floats:
    """How each edge leans, across over down, as it passes its bend."""
    slopes = np.zeros(len(centers))
    for chain in (chain for chain in layers.chains if len(chain) > 2):
        along = np.divide(*np.diff(centers[chain], axis=0).T)
        # The gentler of the two slopes, and none at a turning point, so that nothing overshoots.
        slopes[chain[1:-1]] = np.median([along[:-1], along[1:], 0 * along[1:]], axis=0)
    # Neighbours in a row may differ in slope only as far as the space between them allows.
    for row in layers.rows:
        x, (widths, heights) = centers[row, 0], boxes[row].T
        space = np.diff(x) - (widths[1:] + widths[:-1]) / 2 - _BEND_MARGIN
        slack = np.concatenate([[0], np.cumsum(space)]) / heights
        right, left = (_flatten(np.maximum(sign * slopes[row], 0), slack) for sign in (1, -1))
        slopes[row] = right - left
    return slopes


def _flatten(values: Floats, at: Floats) -> Floats:
    """Lower values until no two differ by more than their distance."""
    forward = np.minimum.accumulate(values - at) + at
    return np.minimum.accumulate((forward + at)[::-1])[::-1] - at


def _curve(start: Floats, end: Floats, bends: Floats, heights: Floats, slopes: Floats) -> Floats:
    """A smooth line that is straight within each band and cubic in each gap."""
    headings = np.column_stack([slopes, np.ones(len(bends))])
    half = headings * (np.sign(end[1] - start[1]) * heights / 2)[:, None]
    leaving, arriving = np.vstack([start, bends + half]), np.vstack([bends - half, end])
    chords = arriving - leaving
    tangents_out = np.vstack([chords[0], headings * chords[1:, 1:]])
    tangents_in = np.vstack([headings * chords[:-1, 1:], chords[-1]])
    tangents_out[0] += (chords[0] - tangents_in[0]) / 2
    tangents_in[-1] += (chords[-1] - tangents_out[-1]) / 2
    t = _ALONG[:, None]
    sway = (1 - t) * (tangents_out - chords) - t * (tangents_in - chords)
    return (leaving + t * chords + t * (1 - t) * sway).swapaxes(0, 1).reshape(-1, 2)
