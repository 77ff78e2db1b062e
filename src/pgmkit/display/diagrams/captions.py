"""The text in a node, and the size of the box that it needs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.cbook import is_math_text
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, find_node, in_canonical_order
from pgmkit.core.states import state_names
from pgmkit.display.diagrams.geometry import RADIUS
from pgmkit.errors import InvalidDataError

Appearance = Mapping[Label, Mapping[str, Any]]  # some nodes' "label" and "pos"

FONT_SIZE = 10.0
_LINE_LENGTH = 18
# After a space or an underscore, and inside camelCase.
_BREAKS = re.compile(r"(?<=[ _])(?=[^ _])|(?<=[a-z]{2})(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Caption:
    text: str
    math: bool = False  # whether what stands between two $ is mathtext
    font_size: float = FONT_SIZE
    align: str = "center"

    def extent(self) -> Floats:
        """The width and height, in points, with a little to spare."""
        font = FontProperties(size=self.font_size)
        width = height = 0.0
        for line in self.text.split("\n"):
            is_math = self.math and is_math_text(line)
            across, tall, _ = text_to_path.get_text_width_height_descent(line, font, is_math)
            width = max(width, 1.04 * across)
            height += max(1.25 * self.font_size, 1.1 * tall * is_math)
        return np.array([width, height])


def node_captions(
    index: Mapping[Label, int], defaults: Iterable[str], labels: Any, appearance: Appearance
) -> list[Caption]:
    """The nodes' display names or else their names, as plain text, unless ``labels`` has others."""
    captions = [
        Caption(wrap_name(str(appearance.get(node, {}).get("label") or "").strip() or name))
        for node, name in zip(index, defaults, strict=True)
    ]
    if labels is None:
        return captions
    if not hasattr(labels, "items"):
        raise InvalidDataError(
            f"labels must be a dict from node to text, not this {type(labels).__name__}."
        )
    for node, label in labels.items():
        text = str(label)
        caption = Caption(text if "$" in text else wrap_name(text), math=True)
        try:
            caption.extent()
        except ValueError as error:
            raise InvalidDataError(f"The label of {node!r} is not mathtext: {error}") from None
        captions[find_node(index, node)] = caption
    return captions


def names(labels: Sequence[Label]) -> list[str]:
    """Each label as text, with quotes where they tell a string from its twin, as "0" from 0."""
    texts = [
        _name(label) if isinstance(label, frozenset | tuple) else text
        for label, text in zip(labels, state_names(labels), strict=True)
    ]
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
    # Fonts have no glyph for a tab or a carriage return.
    name = "\n".join(name.expandtabs(1).splitlines())
    return name if "\n" in name else _wrap(_BREAKS.split(name))


def wrap_members(members: Iterable[str]) -> str:
    """A list with commas, broken only between its members."""
    *others, last = [*members] or ["∅"]
    return _wrap([*(f"{member}, " for member in others), last])


def _wrap(words: list[str]) -> str:
    """Short lines, which grow with a long text so that it forms a block and not a column."""
    length = max(_LINE_LENGTH, 2 * sum(map(len, words)) ** 0.5)
    lines = [words[0]]
    for word in words[1:]:
        if len(lines[-1] + word.rstrip()) > length:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def box_sizes(captions: Sequence[Caption]) -> Floats:
    """The width and height, in points, of a box for each caption."""
    extents = np.reshape([caption.extent() for caption in captions], (-1, 2))
    return np.maximum(extents + np.array([13, 9]), 2 * RADIUS)
