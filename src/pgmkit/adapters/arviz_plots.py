"""The trace plot of one parameter, in the manner of ArviZ's, on given axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def plot_trace(
    values: np.ndarray, diverging: np.ndarray | None, ax: Any, colors: Sequence[str]
) -> None:
    """Draw each chain in a colour of its own, and mark the divergences along the bottom."""
    ax.set_prop_cycle(color=colors)
    ax.plot(values.T, linewidth=0.6, alpha=0.6)
    if diverging is not None and diverging.shape == values.shape:
        ax.vlines(np.nonzero(diverging)[1], 0, 0.05, "black", transform=ax.get_xaxis_transform())
