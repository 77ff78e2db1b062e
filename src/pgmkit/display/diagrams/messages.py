"""A calibrated clique tree as it is drawn: with two messages on each edge, and the root first."""

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.display.diagrams.captions import Caption, box_sizes, names, wrap_members
from pgmkit.display.diagrams.drawing import CLIQUE, SEPARATOR, Pen, Picture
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
        states, numbers = map("\n".join, zip(*rows, strict=True))
        tables.append(
            (
                Caption(states, font_size=9, align="left"),
                Caption(numbers, font_size=9, align="right"),
            )
        )
        # The layout's arcs all lead away from the root. The inward ones are drawn backwards.
        above, below = (receiver, sender) if at < half else (sender, receiver)
        arcs += [(above, len(cliques) + at), (len(cliques) + at, below)]
    sizes = [left.extent() + np.array([right.extent()[0] + 20, 8]) for left, right in tables]
    edges, fills = Edges(arcs), [CLIQUE] * len(cliques) + [SEPARATOR] * len(tables)
    picture = Picture(lay_out(np.vstack([box_sizes(cliques), *sizes]), edges, page), edges, fills)
    picture.captions += zip(cliques, picture.nodes, strict=False)
    for table, box in zip(tables, picture.nodes[len(cliques) :], strict=True):
        picture.captions += [(side, Box(box.center, box.size - [8, 0])) for side in table]
    for at, line in enumerate(picture.routes):
        pen, line = (_INWARD, line[::-1]) if at < 2 * half else (_OUTWARD, line)
        picture.lines[pen].append((line, True))
    picture.add_legend([_INWARD, _OUTWARD])
    return picture
