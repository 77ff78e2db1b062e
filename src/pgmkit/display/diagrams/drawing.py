"""Draw boxes and lines that keep their proportions on axes of any size.

One data unit is one point of the layout. matplotlib sizes text and line widths on the page, not
in data units, so they are set afresh each time the figure is drawn.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
from pgmkit.display.diagrams.geometry import RADIUS, Arrangement, Box, Edge, between
from pgmkit.display.style import BLACK, axes_or_new, plain_text

INK = "#333333"
_PAGE = np.array([648.0, 576.0])  # what a new figure should stay within, in points
_MARGIN = 6.0
_MOST_ZOOM = 1.4
_MOST_INCHES, _MOST_SQUARE_INCHES = 200, 3_600
_HEAD_LENGTH, _HEAD_WIDTH = 7.0, 5.0
_LEGEND_SIZE, _LEAST_LEGEND_WIDTH = 8.5, 170.0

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
    border: str = INK
    dashes: Any = "solid"
    zorder: float = 2


EDGE = Pen("edge")
CLIQUE = Fill("clique", "#D5ECF9")  # a tint of the sky blue
SEPARATOR = Fill("separator", radius=0)


class _Lettering(NamedTuple):
    text: Text
    room: Floats  # the width and height that it must stay within
    font_size: float  # at full size


@dataclass
class Picture:
    boxes: list[tuple[Fill, Box]] = field(default_factory=list)
    captions: list[tuple[Caption, Box, str]] = field(default_factory=list)  # with the alignment
    lines: list[tuple[Pen, Floats, bool]] = field(default_factory=list)  # True for an arrow
    positions: dict[Label, tuple[float, float]] | None = None

    def add_box(self, fill: Fill, center: Floats, size: Floats) -> Box:
        box = Box(center, size, fill.radius)
        self.boxes.append((fill, box))
        return box

    def add_caption(self, caption: Caption, box: Box, align: str = "center") -> None:
        self.captions.append((caption, box, align))

    def add_nodes(self, layout: Arrangement, fills: Sequence[Fill]) -> list[Box]:
        return list(map(self.add_box, fills, layout.centers, layout.sizes))

    def name_nodes(self, nodes: Sequence[Label], layout: Arrangement) -> None:
        self.positions = dict(zip(nodes, map(tuple, layout.centers.tolist()), strict=True))

    def bounds(self) -> tuple[Floats, Floats]:
        boxes = [box for _, box in self.boxes] + [box for _, box, _ in self.captions]
        frames = np.array([(box.center, box.size) for box in boxes] or np.zeros((1, 2, 2)))
        return Arrangement(frames[:, 0], frames[:, 1], [line for _, line, _ in self.lines]).bounds()

    def add_legend(self, marks: Iterable[Pen | Fill]) -> None:
        """A key, under the graph, to those of the marks that appear.

        As part of the picture it shrinks with it, and covers nothing.
        """
        used = {fill.name for fill, _ in self.boxes} | {pen.name for pen, _, _ in self.lines}
        low, high = self.bounds()
        rows: list[list[tuple[Pen | Fill, Caption, float]]] = []
        filled = np.inf
        for mark in (mark for mark in marks if mark.name in used):
            caption = Caption(mark.name, font_size=_LEGEND_SIZE)
            width = caption.extent()[0] + 37
            if filled + width > max(high[0] - low[0], _LEAST_LEGEND_WIDTH):
                rows.append([])
                filled = 0
            rows[-1].append((mark, caption, width))
            filled += width
        for i, row in enumerate(rows):
            x, y = (low[0] + high[0] - sum(entry[2] for entry in row)) / 2, low[1] - 18 - 16 * i
            for mark, caption, width in row:
                if isinstance(mark, Pen):
                    self.lines.append((mark, np.array([[x + 2, y], [x + 20, y]]), False))
                else:
                    self.add_box(mark, np.array([x + 16, y]), np.array([11, 11]))
                room = Box(np.array([x + 11 + width / 2, y]), np.array([width - 26, 16]))
                self.add_caption(caption, room)
                x += width


def edge_lines(layout: Arrangement, edges: Iterable[Edge], boxes: Sequence[Box]) -> list[Floats]:
    """Each edge's route, from border to border."""
    pairs = zip(layout.routes, edges, strict=True)
    return [between(route, boxes[a], boxes[b]) for route, (a, b) in pairs]


def room_in(ax: Axes | None) -> Floats:
    """The width and height to lay a graph out for, in points."""
    if ax is None:
        return _PAGE
    figure = axes_or_new(ax, (0, 0)).figure
    box = ax.get_position(original=True).transformed(figure.transSubfigure)
    return np.maximum(np.array(box.size) * 72 / figure.dpi, 1)


def positions_on(ax: Any) -> dict[Label, tuple[float, float]] | None:
    """Those of the last picture on these axes."""
    found = [a for a in ax.artists if isinstance(a, _Rescaler)] if isinstance(ax, Axes) else []
    return found[-1].positions if found else None


def draw(picture: Picture, ax: Axes | None) -> Axes:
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
    strokes = [*_draw_lines(picture), *_draw_boxes(picture)]
    for collection, _ in strokes:
        ax.add_collection(collection, autolim=False)
    texts = [_draw_text(ax, *caption) for caption in picture.captions]
    small_print = PathCollection([], fc=BLACK, lw=0, zorder=4, gid="small print")
    ax.add_collection(small_print, autolim=False)
    ax.add_artist(_Rescaler(strokes, texts, small_print, picture.positions))
    return ax


def _draw_text(ax: Axes, caption: Caption, box: Box, align: str) -> _Lettering:
    x = box.center[0] + {"left": -1, "center": 0, "right": 1}[align] * (box.size[0] / 2 - 1)
    y = box.center[1] - 0.07 * caption.font_size  # most names have few descenders, and look high
    text = ax.text(x, y, caption.text, ha=align, va="center", color=BLACK, size=caption.font_size)
    text.set(parse_math=caption.math, usetex=False, clip_on=True, in_layout=False, zorder=4)
    return _Lettering(text, box.size, caption.font_size)


def _draw_boxes(picture: Picture) -> list[_Stroke]:
    strokes: list[_Stroke] = []
    for fill in dict.fromkeys(fill for fill, _ in picture.boxes):
        shapes = [box.outline() for kind, box in picture.boxes if kind == fill]
        boxes = PolyCollection(shapes, fc=fill.color, ec=fill.border, linestyles=fill.dashes)
        # Snapping to pixels would make a short bar vanish.
        boxes.set(zorder=fill.zorder, gid=fill.name, snap=False if fill.border == "none" else None)
        strokes.append((boxes, 0.9))
    return strokes


def _draw_lines(picture: Picture) -> list[_Stroke]:
    strokes: list[_Stroke] = []
    for pen in dict.fromkeys(pen for pen, _, _ in picture.lines):
        drawn = [
            _arrow(line, pen.width) if head else (line, None)
            for p, line, head in picture.lines
            if p == pen
        ]
        lines = LineCollection(
            [shaft for shaft, _ in drawn],
            colors=pen.color,
            linestyles=pen.dashes,
            zorder=pen.zorder,
        )
        lines.set(gid=pen.name, capstyle="round" if pen.dashes == "solid" else "butt")
        strokes.append((lines, pen.width))
        if heads := [head for _, head in drawn if head is not None]:
            strokes.append((PolyCollection(heads, fc=pen.color, zorder=3, gid="arrowheads"), 0))
    return strokes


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

    def __init__(
        self,
        strokes: list[_Stroke],
        texts: list[_Lettering],
        small_print: PathCollection,
        positions: dict[Label, tuple[float, float]] | None,
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._strokes, self._texts, self._small_print = strokes, texts, small_print
        self.positions = positions

    def draw(self, renderer: Any) -> None:
        matrix = self.get_transform().get_matrix()
        pixels = abs(matrix[0, 0])
        scale = pixels / renderer.points_to_pixels(1)
        for collection, width in self._strokes:
            collection.set_linewidth(width * scale)
        outlines: list[Path] = []
        for text, room, size in self._texts:
            text.set_visible(True)
            if not _fit(text, size * scale, (room - 2) * pixels, renderer):
                text.set_visible(False)
                outlines += _letter_shapes(text, size, np.sign(matrix.diagonal()[:2]))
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
    fraction_before = {"left": 0, "center": 0.5, "right": 1}[text.get_horizontalalignment()]
    for i, line in enumerate(lines):
        if line.strip():
            path = TextPath((0, 0), line if text.get_parse_math() else plain_text(line), size)
            points = np.array(path.vertices)
            drop = size * (1.2 * (i - (len(lines) - 1) / 2) + 0.25)
            points -= [fraction_before * points[:, 0].max(initial=0), drop]
            yield Path(text.get_position() + axis_signs * points, path.codes)
