"""An exact distribution, with samplers' draws over it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.adapters.arviz_results import is_result, read_run
from pgmkit.bayes.beta import BetaPosterior
from pgmkit.bayes.network import NetworkPosterior
from pgmkit.core.arguments import check_truth
from pgmkit.display import style
from pgmkit.display.densities import Look, draw_distribution
from pgmkit.display.style import axes_or_new, plain_text
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.verdicts.distributions import read_exact
from pgmkit.verdicts.multivariate import read_joint
from pgmkit.verdicts.pairing import pair_up
from pgmkit.verdicts.parameters import Parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ACCEPTED = "a coin's posterior or a frozen SciPy distribution, such as scipy.stats.norm(0, 1)"
_COLORS = (style.BLUE, style.GREEN, style.VERMILION, style.PURPLE, style.SKY_BLUE, style.ORANGE)


def plot_posterior(
    posterior: Any,
    draws: Any = None,
    *,
    truth: float | None = None,
    var_name: str | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the exact distribution of one parameter. Calls on the same axes overlay each other.

    Parameters
    ----------
    posterior : BetaPosterior or SciPy distribution
        Continuous or discrete.
    draws : ArviZ result, array, DataFrame or dict, optional
        As ``compare`` takes them, or a dict of such runs by the names of their samplers. Each
        adds its histogram and its smoothed density, over one exact curve.
    truth : float, optional
        Adds a vertical line.
    var_name : str, optional
        The variable of the draws.
    label : str, optional
        The name in the legend of one run's draws, or otherwise of the distribution.
    ax : Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    Axes

    Raises
    ------
    InvalidModelError
        If ``posterior`` is not the distribution of one parameter.
    InvalidDataError
        If the draws are not of one parameter, or ``truth`` is outside the support.

    Notes
    -----
    Cost: linear in the draws. Reference: Scott (1992), for the smoothing.

    Examples
    --------
    >>> import pgmkit as pk
    >>> ax = pk.plot_posterior(pk.beta_posterior(heads=52, tails=48), label="100 flips")
    >>> ax = pk.plot_posterior(pk.beta_posterior(heads=5, tails=5), label="10 flips", ax=ax)
    >>> ax.get_legend_handles_labels()[1]
    ['100 flips', '10 flips']
    >>> coin = pk.beta_posterior(heads=52, tails=48)
    >>> runs = {"short": coin.to_scipy().rvs(100), "long": coin.to_scipy().rvs(10_000)}
    >>> pk.plot_posterior(coin, runs).get_legend_handles_labels()[1]
    ['exact', 'short', 'long']
    """
    is_joint = isinstance(posterior, NetworkPosterior) or read_joint(posterior) is not None
    if is_joint or (distributions := read_exact(posterior, _ACCEPTED)).shape:
        raise InvalidModelError("plot_posterior draws one parameter. For several, use pk.report.")
    exact = distributions.item()
    check_truth(truth, *exact.support())
    is_coin = isinstance(posterior, BetaPosterior)
    is_several = _holds_samplers(draws, is_coin, var_name)
    samplers = draws if is_several else {} if draws is None else {label: draws}
    parameters = {name: _parameter(run, posterior, var_name) for name, run in samplers.items()}
    ax = axes_or_new(ax, (6.4, 3.6))
    title = f"Beta({posterior.alpha:.15g}, {posterior.beta:.15g})" if is_coin else ""
    # A curve's gid says which distribution it is, so that later draws can share it.
    quantiles = exact.ppf(np.array([0.1, 0.5, 0.9]))
    gid = f"pgmkit {hash((*quantiles, *exact.cdf(quantiles)))}:{title}"
    if not (parameters and any(line.get_gid() == gid for line in ax.lines)):
        _draw_exact(ax, exact, label if is_several or draws is None else None, title, gid)
    ax.set_xlabel(ax.get_xlabel() or ("p" if is_coin else "x"))
    for name, parameter in parameters.items():
        look, color = Look(None), _next_color(ax)
        if name is not None or len(_entries(ax)) > 1:
            text = _entry("further draws" if name is None else name)
            look = Look(None, text, draws_color=color, smooth_color=color, is_faint=True)
        draw_distribution(ax, exact, parameter.values, look)
        ax.set_xlabel(plain_text(parameter.name))
    if truth is not None and f"truth, {truth:g}" not in [line.get_label() for line in ax.lines]:
        line = ax.axvline(truth, color=style.BLACK, linestyle="--", linewidth=1)
        line.set(label=f"truth, {truth:g}", gid="truth")
    _add_legend(ax)
    return ax


def _holds_samplers(draws: Any, is_coin: bool, var_name: str | None) -> bool:
    """A dict of arrays is by variable wherever that singles one of them out."""
    if is_result(draws) or not isinstance(draws, Mapping):
        return False
    if any(is_result(run) or isinstance(run, Mapping | pd.DataFrame) for run in draws.values()):
        return True
    return len(draws) > 1 and var_name is None and not (is_coin and "p" in draws)


def _parameter(draws: Any, posterior: Any, var_name: str | None) -> Parameter:
    parameter, *others = pair_up(read_run(draws), posterior, var_name).parameters
    if others:
        raise InvalidDataError(
            f"plot_posterior draws one parameter, and these draws hold {len(others) + 1:,}. "
            "Pass one entry of one variable, or use pk.report."
        )
    return parameter


def _draw_exact(ax: Axes, exact: Any, label: str | None, title: str, gid: str) -> None:
    earlier = [line for line in ax.lines if (line.get_gid() or "").startswith("pgmkit ")]
    unnamed = (title or f"exact {len(earlier) + 1}") if earlier else "exact"
    look = Look(_entry(unnamed if label is None else label), exact_color=_next_color(ax))
    draw_distribution(ax, exact, None, look)
    ax.lines[-1].set_gid(gid)
    if len(earlier) == 1 and (old := str(earlier[0].get_gid()).partition(":")[2]):
        # The first curve's title would now mislead, so it moves to the legend.
        if ax.get_title() == old:
            ax.set_title("")
        if earlier[0].get_label() == "exact":
            earlier[0].set_label(old)
    elif title and not earlier:
        ax.set_title(title)


def _entries(ax: Axes) -> list[str]:
    return [text for text in ax.get_legend_handles_labels()[1] if not text.startswith("truth, ")]


def _next_color(ax: Axes) -> str:
    return _COLORS[len(_entries(ax)) % len(_COLORS)]


def _entry(name: object) -> str:
    """A legend leaves out any label that starts with an underscore."""
    text = plain_text(name)
    return f" {text}" if text.startswith("_") else text


def _add_legend(ax: Axes) -> None:
    """Where it covers least, and with more room above the curves if it still covers one."""
    legend = ax.legend(frameon=False)
    curves = [line.get_path() for line in ax.lines if line.get_gid() != "truth"]
    for _ in range(8):
        box = legend.get_window_extent().transformed(ax.transData.inverted())
        if not any(curve.intersects_bbox(box, filled=False) for curve in curves):
            return
        ax.set_ylim(top=1.12 * ax.get_ylim()[1])
