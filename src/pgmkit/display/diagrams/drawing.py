"""Draw boxes and lines that keep their proportions on axes of any size.

One data unit is one point of the layout. matplotlib sizes text and line widths on the page, not
in data units, so they are set afresh each time the figure is drawn.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PathCollection, PolyCollection
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import TextPath

from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.captions import FONT_SIZE, box_sizes
from pgmkit.display.diagrams.layout import shelve
from pgmkit.display.diagrams.routing import RADIUS, Layout
from pgmkit.display.style import BLACK, axes_or_new, plain_text

INK = "#333333"
_PAGE = np.array([648.0, 576.0])  # what a new figure should stay within, in points
_MARGIN = 6.0
_MOST_ZOOM = 1.4
_MOST_INCHES, _MOST_SQUARE_INCHES = 200, 3_600
_HEAD_LENGTH, _HEAD_WIDTH = 7.0, 5.0

_Stroke = tuple[Collection, float]  # with its line width at full size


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
    radius: float = RADIUS


@dataclass
class Picture:
    boxes: list[tuple[Fill, Floats, Floats]] = field(default_factory=list)
    captions: list[tuple[str, Floats, Floats]] = field(default_factory=list)
    lines: list[tuple[Pen, Floats, bool]] = field(default_factory=list)  # True for an arrow

    def add_nodes(self, layout: Layout, captions: Sequence[str], fills: Sequence[Fill]) -> None:
        self.boxes += zip(fills, layout.centers, layout.sizes, strict=True)
        self.captions += zip(captions, layout.centers, layout.sizes, strict=True)

    def bounds(self) -> tuple[Floats, Floats]:
        places = np.array(
            [item[1:] for item in (*self.boxes, *self.captions)] or np.zeros((1, 2, 2))
        )
        return Layout(places[:, 0], places[:, 1], [line for _, line, _ in self.lines]).bounds()

    def add_legend(self, marks: Sequence[Pen | Fill]) -> None:
        """A key under the graph. As part of the picture it shrinks with it, and covers nothing."""
        low, high = self.bounds()
        sizes = box_sizes([mark.name for mark in marks]) * 0.85
        entries = sizes + np.array([26, -3])
        corners = shelve(list(entries), max(high[0] - low[0], 170))
        corners += [(low[0] + high[0] - (corners + entries)[:, 0].max()) / 2, high[1] + 18]
        for mark, corner, size in zip(marks, corners, sizes, strict=True):
            if isinstance(mark, Pen):
                self.lines.append((mark, corner + np.array([[2, 0], [20, 0]]), False))
            else:
                self.boxes.append((mark, corner + np.array([16, 0]), np.array([11, 11])))
            self.captions.append((mark.name, corner + np.array([22 + size[0] / 2, 0]), size))


def room_in(ax: Axes | None) -> Floats:
    """The width and height to lay a graph out for, in points."""
    if ax is None:
        return _PAGE
    figure = axes_or_new(ax, (0, 0)).figure
    box = ax.get_position(original=True).transformed(figure.transSubfigure)
    return np.maximum(np.array(box.size) * 72 / figure.dpi, 1)


def draw(picture: Picture, ax: Axes | None) -> Axes:
    low, high = picture.bounds()
    middle, extent = (low + high) / 2, high - low + 4 * _MARGIN
    inches = np.clip(min(_PAGE / extent) / 2, 1, _MOST_ZOOM) * extent / 72
    inches *= min(1, np.sqrt(_MOST_SQUARE_INCHES / inches.prod()), _MOST_INCHES / inches.max())
    ax = axes_or_new(ax, (inches[0] + 0.1, inches[1] + 0.1))
    # A small graph on large axes gets wide margins, rather than huge letters.
    extent *= max(1, min(room_in(ax) / extent) / _MOST_ZOOM)
    ax.set_xlim(middle[0] - extent[0] / 2, middle[0] + extent[0] / 2)
    ax.set_ylim(middle[1] + extent[1] / 2, middle[1] - extent[1] / 2)
    ax.set_aspect("equal", adjustable="box")
    ax.set_axis_off()
    strokes = [*_draw_lines(picture), *_draw_boxes(picture)]
    for collection, _ in strokes:
        ax.add_collection(collection, autolim=False)
    texts = [(_draw_text(ax, text, center), size) for text, center, size in picture.captions]
    small_print = PathCollection([], fc=BLACK, lw=0, zorder=4, gid="small print")
    ax.add_collection(small_print, autolim=False)
    ax.add_artist(_Rescaler(strokes, texts, small_print))
    return ax


def _draw_text(ax: Axes, caption: str, center: Floats) -> Text:
    style: dict[str, Any] = {"ha": "center", "va": "center", "color": BLACK, "size": FONT_SIZE}
    literal: dict[str, Any] = {"parse_math": False, "usetex": False}
    x, y = center[0], center[1] + 0.7  # most names have few descenders, and would look high
    return ax.text(x, y, caption, clip_on=True, in_layout=False, zorder=4, **style, **literal)


def _draw_boxes(picture: Picture) -> list[_Stroke]:
    strokes: list[_Stroke] = []
    for fill in dict.fromkeys(fill for fill, _, _ in picture.boxes):
        shapes = [_outline(*box) for box in picture.boxes if box[0] == fill]
        boxes = PolyCollection(shapes, fc=fill.color, ec=INK, zorder=2, gid=fill.name)
        strokes.append((boxes, 0.9))
    return strokes


def _outline(fill: Fill, center: Floats, size: Floats) -> Floats:
    """A box with true arcs for corners; matplotlib's rounded box never becomes a circle."""
    radius = min(fill.radius, size.min() / 2)
    angles = np.linspace(0, np.pi / 2, 13) + np.pi / 2 * np.arange(4)[:, None]
    arcs = radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    corners = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * (size / 2 - radius)
    return (center + corners[:, None] + arcs).reshape(-1, 2)


def _draw_lines(picture: Picture) -> list[_Stroke]:
    strokes: list[_Stroke] = []
    for pen in dict.fromkeys(pen for pen, _, _ in picture.lines):
        own = [
            _arrow(line) if head else (line, None) for p, line, head in picture.lines if p == pen
        ]
        lines = LineCollection(
            [shaft for shaft, _ in own], colors=pen.color, linestyles=pen.dashes, zorder=pen.zorder
        )
        lines.set(gid=pen.name, capstyle="round" if pen.dashes == "solid" else "butt")
        strokes.append((lines, pen.width))
        if heads := [head for _, head in own if head is not None]:
            strokes.append((PolyCollection(heads, fc=pen.color, zorder=3, gid="arrowheads"), 0))
    return strokes


def _arrow(line: Floats) -> tuple[Floats, Floats]:
    """The line cut short, so that it does not blunt the tip, and the three corners of the head."""
    tip = line[-1]
    shaft = line[np.hypot(*(line - tip).T) > _HEAD_LENGTH]
    back = (shaft[-1] - tip) / np.hypot(*(shaft[-1] - tip))
    base, side = tip + _HEAD_LENGTH * back, back[::-1] * [1, -1] * _HEAD_WIDTH / 2
    return np.vstack([shaft, base]), np.array([tip, base + side, base - side])


class _Rescaler(Artist):
    """Draws nothing, but comes first, and fits the text and lines to the axes as they now are."""

    zorder = -1

    def __init__(
        self, strokes: list[_Stroke], texts: list[tuple[Text, Floats]], small_print: PathCollection
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._strokes, self._texts, self._small_print = strokes, texts, small_print

    def draw(self, renderer: Any) -> None:
        pixels = abs(self.get_transform().get_matrix()[0, 0])
        scale = pixels / renderer.points_to_pixels(1)
        for collection, width in self._strokes:
            collection.set_linewidth(width * scale)
        outlines: list[Path] = []
        for text, box in self._texts:
            size = min(FONT_SIZE, box[1] / 2.2)
            text.set_visible(True)
            if not _fit(text, size * scale, (box - 2) * pixels, renderer):
                text.set_visible(False)
                outlines += _letter_shapes(text, size)
        self._small_print.set_paths(outlines)


def _fit(text: Text, size: float, box: Floats, renderer: Any) -> bool:
    """Small letters are rounded to whole pixels, so only measuring shows which size fits."""
    while size >= 1 and renderer.points_to_pixels(size) >= 1:
        text.set_fontsize(size)
        if all(text.get_window_extent(renderer).size <= box):
            return True
        size *= 0.9
    return False


def _letter_shapes(text: Text, size: float) -> Iterator[Path]:
    """A caption as outlines in data units, for matplotlib sets no type below one point."""
    x, y = text.get_position()
    lines = text.get_text().split("\n")
    for i, line in enumerate(lines):
        if line.strip():
            path = TextPath((0, 0), plain_text(line), size)
            points = np.array(path.vertices) * [1, -1]
            baseline = y + size * (1.2 * (i - (len(lines) - 1) / 2) + 0.25)
            yield Path(points + np.array([x - points[:, 0].max() / 2, baseline]), path.codes)
