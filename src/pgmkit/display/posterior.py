"""An exact density, with a sampler's draws over it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from pgmkit.adapters.arviz_results import read_run
from pgmkit.bayes.beta import BetaPosterior
from pgmkit.bayes.network import NetworkPosterior
from pgmkit.core.arguments import check_truth
from pgmkit.display.style import BLACK, BLUE, ORANGE, VERMILION, axes_or_new, plain_text
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.verdicts.exact import read_exact
from pgmkit.verdicts.parameters import pair_parameters

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_posterior(
    posterior: Any,
    draws: Any = None,
    *,
    truth: float | None = None,
    var_name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the exact density of a coin's posterior, or of a continuous SciPy distribution.

    ``draws``, as ``compare`` takes them, add their histogram and smoothed density. ``truth`` adds
    a vertical line.

    >>> ax = pk.plot_posterior(pk.beta_posterior(heads=52, tails=48), truth=0.5)
    >>> ax.get_title()
    'Beta(53, 49)'

    Cost: linear in the draws. Reference: Scott (1992), for the smoothing.
    """
    if isinstance(posterior, NetworkPosterior) or (distributions := read_exact(posterior)).shape:
        raise InvalidModelError("plot_posterior draws one parameter. For several, use pk.report.")
    exact = distributions.item()
    check_truth(truth, *exact.support())
    is_coin = isinstance(posterior, BetaPosterior)
    name, values = "p" if is_coin else "x", None
    if draws is not None:
        parameter, *others = pair_parameters(read_run(draws), posterior, var_name)
        if others:
            raise InvalidDataError(f"var_name must name one variable, not {var_name!r}.")
        name, values = parameter.name, parameter.values
    ax = axes_or_new(ax, (6.4, 3.6))
    draw_density(ax, exact, values)
    if truth is not None:
        ax.axvline(truth, color=BLACK, linestyle="--", linewidth=1, label=f"truth, {truth:g}")
    ax.set_xlabel(plain_text(name))
    if is_coin:
        ax.set_title(f"Beta({posterior.alpha:.15g}, {posterior.beta:.15g})")
    ax.legend(frameon=False)
    return ax


def draw_density(ax: Axes, exact: Any, values: np.ndarray | None) -> None:
    """Draw an exact distribution, some draws, or both."""
    low, high = _window(exact, values)
    edges = np.linspace(low, high, 401)
    x, step = (edges[1:] + edges[:-1]) / 2, (high - low) / 400
    tops, ends_are_low = [], False
    if exact is not None:
        # The mean over each small step, which is finite even where the density is not.
        density = np.diff(exact.cdf(edges)) / step
        ax.plot(x, density, color=BLUE, linewidth=2, label="exact", zorder=3)
        ax.fill_between(x, density, color=BLUE, alpha=0.12, linewidth=0)
        tops.append(min(density.max(), 1.5 * density.reshape(40, -1).mean(axis=1).max()))
        ends_are_low = max(density[[0, -1]]) < 0.1 * density.max()
    if values is not None:
        flat, bins = values.astype(np.float64).ravel(), edges[::10]
        heights = np.histogram(flat, bins)[0] / (flat.size * 10 * step)
        ax.stairs(heights, bins, fill=True, color=ORANGE, alpha=0.55, label="draws")
        tops.append(heights.max())
        # Smoothing would spill the mass at an edge of the support over that edge.
        steps = (flat[:: 1 + flat.size // 20_000] - low) / step
        if ends_are_low and 1 < np.clip(steps, -1e6, 1e6).std() < 400:
            smooth = stats.gaussian_kde(steps)((x - low) / step) / step
            ax.plot(x, smooth, color=VERMILION, linewidth=1.2, label="draws, smoothed", zorder=4)
    ax.set_ylim(0, 1.08 * max(tops) or 1)
    ax.set_ylabel("density")
    ax.locator_params(axis="x", nbins=6)


def _window(exact: Any, values: np.ndarray | None) -> tuple[float, float]:
    """Nearly all of the mass and of the draws, but not the far end of a heavy tail."""
    levels = [0.0005, 0.1, 0.9, 0.9995]
    sources = [] if exact is None else [exact.ppf(levels)]
    if values is not None:
        sources.append(np.quantile(values.astype(np.float64), levels))
    low = min(max(least, a - 4 * (b - a)) for least, a, b, _ in sources)
    high = max(min(most, b + 4 * (b - a)) for _, a, b, most in sources)
    # Wide enough for 400 distinct floats, even around draws that never moved.
    margin = max(0.0, 1e-12 * max(abs(low), abs(high), 1e-100) - (high - low))
    return float(low - margin), float(high + margin)
