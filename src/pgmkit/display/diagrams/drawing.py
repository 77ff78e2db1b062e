"""Draw boxes and lines that keep their proportions on axes of any size.

One data unit is one point of the layout. matplotlib sizes text and line widths on the page, not
in data units, so they are set afresh each time the figure is drawn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PathCollection, PolyCollection
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import TextPath

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label
from pgmkit.display.diagrams.captions import Caption
from pgmkit.display.diagrams.geometry import RADIUS, Arrangement, Box, Edges, between
from pgmkit.display.style import BLACK, axes_or_new, plain_text

INK = "#333333"
_PAGE = np.array([648.0, 576.0])  # what a new figure should stay within, in points
_MARGIN = 6.0
_MOST_ZOOM = 1.4
_MOST_INCHES, _MOST_SQUARE_INCHES = 200, 3_600
_HEAD_LENGTH, _HEAD_WIDTH = 7.0, 5.0
_LEGEND_SIZE = 8.5

_SHARE_BEFORE_ANCHOR = {"left": 0, "center": 0.5, "right": 1}  # of a caption's width

Positions = dict[Label, tuple[float, float]]


@dataclass(frozen=True)
class Pen:
    """A kind of line. Its name is its entry in the legend, and the gid of its artist."""

    name: str
    color: str = INK
    width: float = 0.9
    dashes: Any = "solid"
    zorder: float = 1


@dataclass(frozen=True)
class Fill:
    """A kind of box, named likewise."""

    name: str
    color: str = "white"
    radius: float = 0
    border: str = INK
    dashes: Any = "solid"
    zorder: float = 2


EDGE = Pen("edge")
CLIQUE = Fill("clique", "#D5ECF9", RADIUS)  # a tint of the sky blue
SEPARATOR = Fill("separator")


class Picture:
    """It starts with a box for each node, and gets captions, lines and further boxes.

    ``routes`` has each edge's line from border to border, for the caller to choose its pen.
    """

    def __init__(self, layout: Arrangement, edges: Edges, fills: Sequence[Fill]) -> None:
        self.boxes: dict[Fill, list[Box]] = defaultdict(list)
        self.lines: dict[Pen, list[tuple[Floats, bool]]] = defaultdict(list)  # True for an arrow
        self.captions: list[tuple[Caption, Box]] = []
        self.nodes = list(map(self.add_box, fills, layout.centers, layout.sizes))
        self.routes = [
            between(route, self.nodes[a], self.nodes[b])
            for route, (a, b) in zip(layout.routes, edges, strict=True)
        ]

    def add_box(self, fill: Fill, center: Floats, size: Floats) -> Box:
        box = Box(center, size, fill.radius)
        self.boxes[fill].append(box)
        return box

    def bounds(self) -> tuple[Floats, Floats]:
        boxes = chain(*self.boxes.values(), (box for _, box in self.captions))
        corners = [box.center + side * box.size for box in boxes for side in (-0.5, 0.5)]
        lines = [line for line, _ in chain(*self.lines.values())]
        points = np.vstack(corners + lines or [np.zeros(2)])
        return points.min(axis=0), points.max(axis=0)

    def add_legend(self, marks: Iterable[Pen | Fill]) -> None:
        """A key, under the graph, to those of the marks that appear.

        As part of the picture it shrinks with it, and covers nothing.
        """
        used = {fill.name for fill in self.boxes} | {pen.name for pen in self.lines}
        low, high = self.bounds()
        x, y = (low[0] + high[0]) / 2 - 20, low[1] - 18
        for mark in (mark for mark in marks if mark.name in used):
            if isinstance(mark, Pen):
                self.lines[mark].append((np.array([[x - 24, y], [x - 6, y]]), False))
            else:
                self.add_box(mark, np.array([x - 15, y]), np.array([11, 11]))
            caption = Caption(mark.name, font_size=_LEGEND_SIZE, align="left")
            size = caption.extent() + 4
            self.captions.append((caption, Box(np.array([x + size[0] / 2, y]), size)))
            y -= size[1]


def room_in(ax: Axes | None) -> Floats:
    """The width and height to lay a graph out for, in points."""
    if ax is None:
        return _PAGE
    figure = axes_or_new(ax, (0, 0)).figure
    box = ax.get_position(original=True).transformed(figure.transSubfigure)
    return np.maximum(np.array(box.size) * 72 / figure.dpi, 1)


def positions_on(ax: Any) -> Positions | None:
    """Those of the last picture on these axes."""
    found = [a for a in ax.artists if isinstance(a, _Rescaler)] if isinstance(ax, Axes) else []
    return found[-1].positions if found else None


def draw(picture: Picture, ax: Axes | None, nodes: Sequence[Label] | None = None) -> Axes:
    """With the names of its ``nodes``, the picture will tell ``positions_on`` where they are."""
    low, high = picture.bounds()
    middle, extent = (low + high) / 2, high - low + 4 * _MARGIN
    inches = np.clip(min(_PAGE / extent) / 2, 1, _MOST_ZOOM) * extent / 72
    inches *= min(1, np.sqrt(_MOST_SQUARE_INCHES / inches.prod()), _MOST_INCHES / inches.max())
    ax = axes_or_new(ax, (inches[0] + 0.1, inches[1] + 0.1))
    # A small graph on large axes gets wide margins, rather than huge letters.
    extent *= max(1, min(room_in(ax) / extent) / _MOST_ZOOM)
    ax.set_xlim(middle[0] - extent[0] / 2, middle[0] + extent[0] / 2)
    ax.set_ylim(middle[1] - extent[1] / 2, middle[1] + extent[1] / 2)
    ax.set_aspect("equal", adjustable="box")
    ax.set_axis_off()
    rescaler = _Rescaler(picture, ax)
    if nodes is not None:
        centers = (tuple(box.center.tolist()) for box in picture.nodes)
        rescaler.positions = dict(zip(nodes, centers, strict=True))
    ax.add_artist(rescaler)
    return ax


def _draw_text(ax: Axes, caption: Caption, box: Box) -> Text:
    x = box.center[0] + (_SHARE_BEFORE_ANCHOR[caption.align] - 0.5) * (box.size[0] - 2)
    y = box.center[1] - 0.07 * caption.font_size  # most names have few descenders, and look high
    text = ax.text(x, y, caption.text, ha=caption.align, va="center", size=caption.font_size)
    text.set(color=BLACK, parse_math=caption.math, usetex=False, clip_on=True)
    text.set(in_layout=False, zorder=4)
    return text


def _strokes(picture: Picture) -> Iterator[tuple[Collection, float]]:
    """The lines and the boxes of each kind, with their line width at full size."""
    for pen, lines in picture.lines.items():
        drawn = [_arrow(line, pen.width) if is_arrow else (line, None) for line, is_arrow in lines]
        shafts = LineCollection(
            [shaft for shaft, _ in drawn],
            colors=pen.color,
            linestyles=pen.dashes,
            capstyle="round" if pen.dashes == "solid" else "butt",
            zorder=pen.zorder,
            gid=pen.name,
        )
        yield shafts, pen.width
        if heads := [head for _, head in drawn if head is not None]:
            yield PolyCollection(heads, fc=pen.color, zorder=3, gid="arrowheads"), 0
    for fill, boxes in picture.boxes.items():
        shapes = PolyCollection(
            [box.outline() for box in boxes],
            fc=fill.color,
            ec=fill.border,
            linestyles=fill.dashes,
            snap=False if fill.border == "none" else None,  # or a short bar would vanish
            zorder=fill.zorder,
            gid=fill.name,
        )
        yield shapes, 0.9


def _arrow(line: Floats, width: float) -> tuple[Floats, Floats]:
    """The line cut short, so that it does not blunt the tip, and the three corners of the head."""
    tip = line[-1]
    length, across = np.maximum([_HEAD_LENGTH, _HEAD_WIDTH], 2.4 * width)
    is_shaft = np.hypot(*(line - tip).T) > length
    shaft = line[is_shaft] if is_shaft.any() else line[:1]
    back = (shaft[-1] - tip) / np.hypot(*(shaft[-1] - tip))
    base, side = tip + length * back, back[::-1] * [1, -1] * across / 2
    return np.vstack([shaft, base]), np.array([tip, base + side, base - side])


class _Rescaler(Artist):
    """Draws nothing, but comes first, and fits the text and lines to the axes as they now are."""

    zorder = -1
    positions: Positions | None = None

    def __init__(self, picture: Picture, ax: Axes) -> None:
        """Adds the picture's artists to the axes."""
        super().__init__()
        self.set_in_layout(False)
        self._strokes = list(_strokes(picture))
        for collection, _ in self._strokes:
            ax.add_collection(collection, autolim=False)
        self._texts = [(_draw_text(ax, *pair), *pair) for pair in picture.captions]
        self._small_print = PathCollection([], fc=BLACK, lw=0, zorder=4, gid="small print")
        ax.add_collection(self._small_print, autolim=False)

    def draw(self, renderer: Any) -> None:
        matrix = self.get_transform().get_matrix()
        pixels = abs(matrix[0, 0])
        scale = pixels / renderer.points_to_pixels(1)
        for collection, width in self._strokes:
            collection.set_linewidth(width * scale)
        outlines: list[Path] = []
        for text, caption, box in self._texts:
            text.set_visible(True)
            if not _fit(text, caption.font_size * scale, (box.size - 2) * pixels, renderer):
                text.set_visible(False)
                outlines += _letter_shapes(text, caption.font_size, np.sign(matrix.diagonal()[:2]))
        self._small_print.set_paths(outlines)


def _fit(text: Text, size: float, box: Floats, renderer: Any) -> bool:
    """Small letters are rounded to whole pixels, so only measuring shows which size fits."""
    while size >= 1 and renderer.points_to_pixels(size) >= 1:
        text.set_fontsize(size)
        if all(text.get_window_extent(renderer).size <= box):
            return True
        size *= 0.9
    return False


def _letter_shapes(text: Text, size: float, axis_signs: Floats) -> Iterator[Path]:
    """A caption as outlines in data units, for matplotlib sets no type below one point."""
    lines = text.get_text().split("\n")
    fraction_before = _SHARE_BEFORE_ANCHOR[text.get_horizontalalignment()]
    for i, line in enumerate(lines):
        if line.strip():
            path = TextPath((0, 0), line if text.get_parse_math() else plain_text(line), size)
            points = np.array(path.vertices)
            drop = size * (1.2 * (i - (len(lines) - 1) / 2) + 0.25)
            points -= [fraction_before * points[:, 0].max(initial=0), drop]
            yield Path(text.get_position() + axis_signs * points, path.codes)
