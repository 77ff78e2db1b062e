"""Boxes with rounded corners, and the lines between them. Lengths are in points, and y runs up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.bezier import BezierSegment, split_bezier_intersecting_with_closedpath
from matplotlib.path import Path

from pgmkit.core.arrays import Floats

Edge = tuple[int, int]

RADIUS = 11.0  # of a node's corners, so that a node with a short name is a circle
_ALONG = np.linspace(0, 1, 13)[1:]


@dataclass(frozen=True)
class Edges:
    """The edges of a picture. A layout's routes follow the three lists in this order."""

    arcs: Sequence[Edge] = ()  # all point one way, down or to the right, and hold no cycle
    links: Sequence[Edge] = ()  # have no direction
    extras: Sequence[Edge] = ()  # links that have no say in which layer a node gets

    def __iter__(self) -> Iterator[Edge]:
        return chain(self.arcs, self.links, self.extras)

    def __len__(self) -> int:
        return len(self.arcs) + len(self.links) + len(self.extras)


@dataclass(frozen=True)
class Arrangement:
    """Each node's centre and size, and each edge as a line of points from centre to centre."""

    centers: Floats
    sizes: Floats
    routes: list[Floats]

    def extent(self) -> Floats:
        half = self.sizes / 2
        return np.ptp(np.vstack([self.centers - half, self.centers + half, *self.routes]), axis=0)


@dataclass(frozen=True)
class Box:
    center: Floats
    size: Floats
    radius: float = 0

    def outline(self) -> Floats:
        """With true arcs for corners; matplotlib's rounded box never becomes a circle."""
        radius = min(self.radius, self.size.min() / 2)
        angles = np.linspace(0, np.pi / 2, 13) + np.pi / 2 * np.arange(4)[:, None]
        arcs = radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        corners = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * (self.size / 2 - radius)
        return (self.center + corners[:, None] + arcs).reshape(-1, 2)

    def leave(self, line: Floats) -> Floats:
        """A line that starts at this box's centre, from where it last crosses the border."""
        line, border = np.vstack([self.center, line]), Path(self.outline())
        last = np.flatnonzero(border.contains_points(line))[-1]
        _, outside = split_bezier_intersecting_with_closedpath(
            line[last : last + 2], border.contains_point, tolerance=1e-3
        )
        return np.vstack([*outside, line[last + 2 :]])


def between(route: Floats, start: Box, end: Box) -> Floats:
    """The part of a route that runs from the border of one box to that of the other."""
    return end.leave(start.leave(route)[::-1])[::-1]


def spline_points(controls: Any) -> Floats:
    """Points along cubic Bézier curves, of which each starts where the last one ended."""
    points = np.array(controls)
    curves = (BezierSegment(points[i : i + 4])(_ALONG) for i in range(0, len(points) - 1, 3))
    return np.vstack([points[0], *curves])


def stretch_to_part(offsets: Floats, reach: Floats) -> Floats:
    """The factor by which each (x, y) offset must grow to pass its reach along either axis."""
    with np.errstate(divide="ignore", over="ignore"):
        return (reach / abs(offsets)).min(axis=-1)
