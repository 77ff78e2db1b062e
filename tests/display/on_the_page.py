"""What matplotlib would put on the page: text extents and geometry."""

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Bbox

FILLS = ("node", "observed", "clique", "separator", "uncertain evidence")
PENS = ("edge", "immorality", "moral edge", "fill edge")


def shapes(ax, *kinds):
    return [p for c in ax.collections if c.get_gid() in kinds for p in c.get_paths()]


def bounds(path):
    points = path.vertices[path.codes != Path.CLOSEPOLY]
    return Bbox([points.min(axis=0), points.max(axis=0)])


def boxes(ax, kinds=FILLS):
    """Each caption that stands in a box, with the box. Those of the legend stand beside theirs."""
    found = list(map(bounds, shapes(ax, *kinds)))
    corners = np.reshape([box.get_points() for box in found], (-1, 2, 2))
    pairs = []
    for text in ax.texts:
        holds = (corners[:, 0] <= text.get_position()) & (corners[:, 1] >= text.get_position())
        pairs += [(text, found[i]) for i in np.flatnonzero(holds.all(axis=1))]
    return pairs


def captions(ax, kinds=FILLS):
    return sorted(text.get_text() for text, _ in boxes(ax, kinds))


def legend(ax):
    inside = {text for text, _ in boxes(ax)}
    return [text.get_text() for text in ax.texts if text not in inside]


def drawn_edges(ax, *kinds):
    """The edges as a reader finds them, by following lines: "ab", or "a>b" with an arrowhead."""
    nodes = [(text.get_text(), box.padded(0.5)) for text, box in boxes(ax)]
    heads = [head.vertices for head in shapes(ax, "arrowheads")]
    tips = {tuple(((head[1] + head[2]) / 2).round(6)): head[0] for head in heads}
    edges = []
    for line in shapes(ax, *kinds):
        tip = tips.get(tuple(line.vertices[-1].round(6)))
        ends = line.vertices[0], line.vertices[-1] if tip is None else tip
        names = [name for end in ends for name, box in nodes if box.contains(*end)]
        if names:
            edges.append("".join(sorted(names)) if tip is None else ">".join(names))
    return sorted(edges)


def printed_extents(ax):
    """Where each caption lands, in pixels, whether as type or, if tiny, as a shape a line."""
    outlines, extents = iter(shapes(ax, "small print")), {}
    for text in ax.texts:
        if text.get_visible():
            extents[text] = text.get_window_extent()
        else:
            lines = [bounds(next(outlines)) for _ in text.get_text().split("\n")]
            extents[text] = Bbox.union([line.transformed(ax.transData) for line in lines])
    assert next(outlines, None) is None
    return extents


def assert_legible(ax):
    ax.figure.draw_without_rendering()
    extents = printed_extents(ax)
    for extent in extents.values():
        for frame in (ax.bbox, ax.figure.bbox):
            assert frame.contains(*extent.p0) and frame.contains(*extent.p1)
    every = list(extents.values())
    for i, extent in enumerate(every[1:], 1):
        assert not extent.count_overlaps(every[:i])
    for text, box in boxes(ax):
        inner = extents[text].transformed(ax.transData.inverted())
        assert box.contains(*inner.p0) and box.contains(*inner.p1)
    lines = [ax.transData.transform_path(p) for p in shapes(ax, *PENS, "arrowheads")]
    for path in shapes(ax, *FILLS, *PENS):
        assert ax.bbox.count_contains(ax.transData.transform(path.vertices)) == len(path)
    for line in lines:
        near = Bbox([line.vertices.min(axis=0), line.vertices.max(axis=0)])
        for text, extent in extents.items():
            assert not (near.overlaps(extent) and line.intersects_bbox(extent, filled=False)), text


def geometry(ax):
    texts = [(text.get_text(), text.get_position()) for text in ax.texts]
    return texts, [
        (c.get_gid(), [p.vertices.tolist() for p in c.get_paths()]) for c in ax.collections
    ]
