"""What all the pictures share.

The colours are Okabe and Ito's (2008), which stay distinct under each kind of colour blindness.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pgmkit.errors import InvalidDataError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLACK = "#000000"
ORANGE = "#E69F00"
SKY_BLUE = "#56B4E9"
GREEN = "#009E73"
BLUE = "#0072B2"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
GREY = "#999999"
PALETTE = BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, VERMILION, BLACK, GREY


def axes_or_new(ax: Axes | None, figsize: tuple[float, float]) -> Axes:
    """The caller's axes, or else those of a new pyplot figure, which a notebook will show."""
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes

    if ax is None:
        return plt.subplots(figsize=figsize, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InvalidDataError(f"ax must be one matplotlib Axes, not this {type(ax).__name__}.")
    return ax


def plain_text(label: object) -> str:
    """A user's name as matplotlib must be given it: between two $ it would see mathematics."""
    return str(label).replace("$", r"\$")
