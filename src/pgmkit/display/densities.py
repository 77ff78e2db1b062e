"""Draw one parameter's exact distribution and its draws, on the same scale.

A continuous parameter gets a curve and a histogram, and a discrete one gets bars on its values.
Heights come from differences of the CDF, so they are comparable with the histogram's, and finite
even where the density is not. The window leaves out the far ends of heavy tails.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from pgmkit.display.style import BLUE, ORANGE, VERMILION, plain_text
from pgmkit.verdicts.distributions import Categorical, Discrete, Reference
from pgmkit.verdicts.parameters import are_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 60
_MOST_NAMED_STATES = 20


@dataclass(frozen=True)
class Look:
    """The labels and colours of the exact distribution, the draws and their smoothed density.

    With no label, the exact distribution is not drawn. A sampler that is one of several gets one
    line and one entry in the legend, and its bars are faint.
    """

    exact: str | None = "exact"
    draws: str = "draws"
    exact_color: str = BLUE
    draws_color: str = ORANGE
    smooth_color: str = VERMILION
    is_faint: bool = False

    @property
    def bars(self) -> dict[str, Any]:
        return {
            "label": self.draws,
            "facecolor": (self.draws_color, 0.12 if self.is_faint else 0.55),
            "edgecolor": self.draws_color,
            "linewidth": 1.5 * self.is_faint,
        }


def draw_distribution(ax: Axes, exact: Any, values: np.ndarray | None, look: Look) -> None:
    """Draw an exact distribution, some draws, or both, and keep in view what the axes held."""
    earlier_top = ax.get_ylim()[1] if ax.has_data() else 0
    samples = [draws for draws in (values, getattr(exact, "values", None)) if draws is not None]
    is_counted = (exact is None or isinstance(exact, Reference)) and all(map(are_whole, samples))
    draw = _draw_masses if is_counted or isinstance(exact, Discrete) else _draw_densities
    ax.set_ylim(0, max(earlier_top, 1.08 * draw(ax, exact, values, look)) or 1)


def _draw_densities(ax: Axes, exact: Any, values: np.ndarray | None, look: Look) -> float:
    low, high = _window(exact, values)
    edges = np.linspace(low, high, 401)
    x, step = (edges[1:] + edges[:-1]) / 2, (high - low) / 400
    tops, ends_are_low = [], False

    if isinstance(exact, Reference):
        heights = _shares(exact.values, edges[::10]) / (10 * step)
        ax.stairs(heights, edges[::10], color=look.exact_color, lw=2, label=look.exact, zorder=3)
        tops.append(heights.max())
    elif exact is not None:
        # The mean over each small step, which is finite even where the density is not.
        density = np.diff(exact.cdf(edges)) / step
        if look.exact is not None:
            ax.plot(x, density, color=look.exact_color, linewidth=2, label=look.exact, zorder=3)
            ax.fill_between(x, density, color=look.exact_color, alpha=0.12, linewidth=0)
        # Only a density that has no bound, at an edge, may leave the top of the plot.
        at_edge = density.argmax() in (0, len(x) - 1)
        cap = 1.5 * density.reshape(40, -1).mean(axis=1).max() if at_edge else np.inf
        tops.append(min(density.max(), cap))
        ends_are_low = max(density[[0, -1]]) < 0.1 * density.max()
    if values is not None:
        heights = _shares(values, edges[::10]) / (10 * step)
        bars = ax.stairs(heights, edges[::10], fill=True, **look.bars)
        tops.append(heights.max())
        # Smoothing would spill the mass at an edge of the support over that edge.
        steps = (values.astype(np.float64).ravel()[:: 1 + values.size // 20_000] - low) / step
        if ends_are_low and 1 < np.clip(steps, -1e6, 1e6).std() < 400:
            smooth = stats.gaussian_kde(steps)((x - low) / step) / step
            label = look.draws if look.is_faint else f"{look.draws}, smoothed"
            if look.is_faint:
                bars.set(label="_bars", linewidth=0)
            ax.plot(x, smooth, color=look.smooth_color, linewidth=1.2, label=label, zorder=4)
            tops.append(smooth.max())
    ax.set_ylabel("density")
    ax.locator_params(axis="x", nbins=6)
    return max(tops)


def _draw_masses(ax: Axes, exact: Any, values: np.ndarray | None, look: Look) -> float:
    """A bar on each value. Where those are too many, a bar holds the same number of each."""
    from matplotlib.ticker import MaxNLocator

    if isinstance(exact, Categorical) and (exact.states or not are_whole(exact.values)):
        x, width = exact.values, 1
        gap = np.diff(x).min() if len(x) > 1 else 1
        edges = np.concatenate([[x[0] - gap / 2], (x[1:] + x[:-1]) / 2, [x[-1] + gap / 2]])
        masses = exact.probabilities
    else:
        low, high = _window(exact, values)
        low, high = np.floor(low + 1e-6), np.ceil(high - 1e-6)
        gap = width = int(np.ceil((high - low + 1) / _MOST_BARS))
        edges = low - 0.5 + width * np.arange((high - low) // width + 2)
        x = (edges[1:] + edges[:-1]) / 2
        if isinstance(exact, Reference):
            masses = _shares(exact.values, edges)
        elif exact is not None:
            masses = np.diff(exact.cdf(edges - 0.5))
        ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    tops = []
    if exact is not None and look.exact is not None:
        ax.plot(x, masses / width, "o", color=look.exact_color, label=look.exact, zorder=3, ms=5)
        ax.vlines(x, 0, masses / width, color=look.exact_color, linewidth=1, zorder=3)
        tops.append(masses.max() / width)
    if values is not None:
        heights = _shares(values, edges) / width
        ax.bar(x, heights, 0.8 * gap, **look.bars)
        tops.append(heights.max())
    if states := named_states(exact):
        slant: Any = {"rotation": 30, "ha": "right"} if sum(map(len, states)) > 40 else {}
        ax.set_xticks(x, states, **slant)
    ax.set_ylabel("probability")
    return max(tops)


def _shares(draws: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.histogram(draws.astype(np.float64), edges)[0] / draws.size


def named_states(exact: Any) -> list[str]:
    """Tick labels for a node's states, unless there are too many to read."""
    states = getattr(exact, "states", None) or []
    return [plain_text(state[:24]) for state in states] if len(states) <= _MOST_NAMED_STATES else []


def _window(exact: Any, values: np.ndarray | None) -> tuple[float, float]:
    """Nearly all of the mass and of the draws, but not the far end of a heavy tail."""
    levels = [0.0005, 0.1, 0.9, 0.9995]
    sources = [] if exact is None else [exact.ppf(levels)]
    if values is not None:
        sources.append(np.quantile(values.astype(np.float64), levels))
    low, high = np.inf, -np.inf
    for least, lower, upper, most in sources:
        # Where one value holds nearly all the mass, its neighbours are still of interest.
        reach = 4 * (upper - lower) or 10
        low, high = min(low, max(least, lower - reach)), max(high, min(most, upper + reach))
    # Wide enough for 400 distinct floats, even around draws that never moved.
    margin = max(0.0, 1e-12 * max(abs(low), abs(high), 1e-100) - (high - low))
    return float(low - margin), float(high + margin)
