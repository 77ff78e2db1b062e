"""The picture of one parameter in a report."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgmkit.adapters.arviz_plots import plot_chains
from pgmkit.core.arrays import Floats
from pgmkit.display.posterior import draw_density
from pgmkit.display.style import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, SKY_BLUE, VERMILION
from pgmkit.verdicts.findings import Finding
from pgmkit.verdicts.statistics import LEVELS, Mixing, share_p_value, shares_below

_CHAIN_COLORS = (BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, VERMILION)
_MOST_CHAINS = 8


def draw_finding(finding: Finding, diverging: np.ndarray | None, level: float) -> Figure:
    """The draws and their ECDF, over ArviZ's plots. ``level`` is that of a shape test."""
    parameter = finding.parameter
    if finding.scores is None:
        figure = Figure((11, 2.9), layout="constrained")
        density, *chains = figure.subplots(1, 3)
        density.set_title("Draws")
    else:
        figure = Figure((11, 5.6), layout="constrained")
        density, ecdf, *chains = figure.subplots(2, 2).flat
        density.set_title("Draws over the exact density")
        draw_ecdf_difference(ecdf, finding.scores, finding.mixing, level)
    draw_density(density, parameter.exact, parameter.values)
    density.legend(frameon=False, fontsize=9)
    shown = parameter.values[:_MOST_CHAINS].astype(np.float64)
    plot_chains(
        shown, None if diverging is None else diverging[:_MOST_CHAINS], chains, _CHAIN_COLORS
    )
    note = f", first {_MOST_CHAINS} chains" if len(parameter.values) > _MOST_CHAINS else ""
    ranks = "Ranks by chain" if len(shown) > 1 else "Ranks in each half of the chain"
    chains[0].set_xlabel("Draw")
    for ax, title in zip(chains, ("Trace", ranks), strict=True):
        # ArviZ's two versions choose their own type sizes.
        ax.set_title(title + note, fontsize=density.title.get_fontsize())
        ax.tick_params(labelsize=density.yaxis.label.get_fontsize())
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize(density.yaxis.label.get_fontsize())
    return figure


def draw_ecdf_difference(ax: Axes, scores: Floats, mixing: Mixing, level: float) -> None:
    """The share of draws below each exact quantile, less what it should be.

    The band holds the shares that the shape test accepts, so a dot outside it is a "disagree".
    """
    grid = np.arange(1, 200) / 200
    ess = np.interp(grid, LEVELS, mixing.shape_ess)
    band = []
    for end in (0.0, 1.0):
        inside, outside = grid, np.full_like(grid, end)
        for _ in range(25):
            middle = (inside + outside) / 2
            accepted = share_p_value(middle, grid, ess, scores.size) >= level
            inside, outside = (
                np.where(accepted, middle, inside),
                np.where(accepted, outside, middle),
            )
        band.append(inside - grid)
    ax.fill_between(grid, band[0], band[1], color=GREY, alpha=0.3, linewidth=0)
    ax.axhline(0, color=BLACK, linewidth=0.6)
    ax.plot(grid, shares_below(scores, grid) - grid, color=VERMILION, linewidth=1.2)
    ax.plot(LEVELS, shares_below(scores) - LEVELS, "o", color=VERMILION, markersize=4)
    ax.set(title="ECDF minus exact CDF", xlim=(0, 1))
    ax.set_xlabel("exact CDF; the dots should lie in the band")


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()
