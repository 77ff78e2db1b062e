"""The text in a node, and the size of the box that it needs."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, in_canonical_order
from pgmkit.display.diagrams.routing import RADIUS

FONT_SIZE = 10.0
_LINE_LENGTH = 18
# After a space or an underscore, and inside camelCase.
_BREAKS = re.compile(r"(?<=[ _])(?=[^ _])|(?<=[a-z]{2})(?=[A-Z][a-z])")


def names(labels: Sequence[Label]) -> list[str]:
    """Each label as text, with quotes where they tell a string from its twin, as "0" from 0."""
    texts = list(map(_name, labels))
    uses = Counter(texts)
    return [
        repr(label) if uses[text] > 1 and isinstance(label, str) else text
        for label, text in zip(labels, texts, strict=True)
    ]


def _name(label: Label) -> str:
    # A frozenset prints in an order that changes with the hash seed.
    if isinstance(label, frozenset):
        return "{" + ", ".join(map(_name, in_canonical_order(label))) + "}"
    if isinstance(label, tuple):
        return "(" + ", ".join(map(_name, label)) + ")"
    return str(label)


def wrap_name(name: str) -> str:
    return name if "\n" in name else _wrap(_BREAKS.split(name))


def wrap_members(members: Iterable[str]) -> str:
    """A list with commas, broken only between its members."""
    *others, last = [*members] or ["∅"]
    return _wrap([*(f"{member}, " for member in others), last])


def _wrap(pieces: list[str]) -> str:
    """Short lines, which grow with a long text so that it forms a block and not a column."""
    length = max(_LINE_LENGTH, 2 * sum(map(len, pieces)) ** 0.5)
    lines = [pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1] + piece.rstrip()) > length:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def box_sizes(captions: Sequence[str]) -> Floats:
    """The width and height, in points, of a box for each caption."""
    font = FontProperties(size=FONT_SIZE)
    sizes = []
    for lines in (caption.split("\n") for caption in captions):
        width = max(text_to_path.get_text_width_height_descent(s, font, False)[0] for s in lines)
        sizes.append((1.04 * width + 13, 1.25 * FONT_SIZE * len(lines) + 9))
    return np.maximum(np.reshape(sizes, (-1, 2)), 2 * RADIUS)
