"""A calibrated clique tree as it is drawn: with two messages on each edge, and the root first."""

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.captions import Caption, box_sizes, names, wrap_members
from pgmkit.display.diagrams.drawing import CLIQUE, SEPARATOR, Pen, Picture, edge_lines
from pgmkit.display.diagrams.geometry import Box, Edges
from pgmkit.display.diagrams.layout import lay_out
from pgmkit.display.style import BLUE, VERMILION
from pgmkit.structure.calibration import Calibration, factor_rows

_ROWS_SHOWN = 8
_INWARD = Pen("to the root", BLUE, 1.3)
_OUTWARD = Pen("from the root", VERMILION, 1.3, (0, (3, 1.5)))


def picture_of_messages(calibration: Calibration, page: Floats) -> Picture:
    cliques = [
        Caption(f"clique {at}\n{wrap_members(names(belief.variables))}")
        for at, belief in enumerate(calibration.beliefs)
    ]
    half = len(calibration.messages) // 2
    tables, arcs = [], []
    for at, (sender, receiver, factor) in enumerate(calibration.messages):
        rows = [(f"message {at + 1}", ""), *factor_rows(factor, _ROWS_SHOWN)]
        tables.append([Caption("\n".join(side), font_size=9) for side in zip(*rows, strict=True)])
        # The layout's arcs all lead away from the root. The inward ones are drawn backwards.
        above, below = (receiver, sender) if at < half else (sender, receiver)
        arcs += [(above, len(cliques) + at), (len(cliques) + at, below)]
    sizes = [left.extent() + np.array([right.extent()[0] + 20, 8]) for left, right in tables]
    layout = lay_out(np.vstack([box_sizes(cliques), *sizes]), Edges(arcs), page)

    picture = Picture()
    boxes = picture.add_nodes(layout, [CLIQUE] * len(cliques) + [SEPARATOR] * len(tables))
    for caption, box in zip(cliques, boxes, strict=False):
        picture.add_caption(caption, box)
    for (left, right), box in zip(tables, boxes[len(cliques) :], strict=True):
        inside = Box(box.center, box.size - [8, 0])
        picture.add_caption(left, inside, "left")
        picture.add_caption(right, inside, "right")
    for at, line in enumerate(edge_lines(layout, arcs, boxes)):
        is_inward = at < 2 * half
        picture.lines.append((_INWARD, line[::-1], True) if is_inward else (_OUTWARD, line, True))
    picture.add_legend([_INWARD, _OUTWARD])
    return picture
