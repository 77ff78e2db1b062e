"""An exact distribution, with a sampler's draws over it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pgmkit.adapters.arviz_results import read_run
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

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ACCEPTED = "a coin's posterior or a frozen SciPy distribution, such as scipy.stats.norm(0, 1)"
_COLORS = (style.BLUE, style.GREEN, style.PURPLE, style.VERMILION, style.SKY_BLUE, style.ORANGE)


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
    draws : ArviZ result, array or dict of arrays, optional
        As ``compare`` takes them. They add their histogram, and their smoothed density.
    truth : float, optional
        Adds a vertical line.
    var_name : str, optional
        The variable of the draws.
    label : str, optional
        The name of this distribution in the legend.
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
    """
    is_joint = isinstance(posterior, NetworkPosterior) or read_joint(posterior) is not None
    if is_joint or (distributions := read_exact(posterior, _ACCEPTED)).shape:
        raise InvalidModelError("plot_posterior draws one parameter. For several, use pk.report.")
    exact = distributions.item()
    check_truth(truth, *exact.support())
    is_coin = isinstance(posterior, BetaPosterior)
    name, values = "p" if is_coin else "x", None
    if draws is not None:
        parameter, *others = pair_up(read_run(draws), posterior, var_name).parameters
        if others:
            raise InvalidDataError(
                f"plot_posterior draws one parameter, and these draws hold {len(others) + 1:,}. "
                "Pass one entry of one variable, or use pk.report."
            )
        name, values = parameter.name, parameter.values
    ax = axes_or_new(ax, (6.4, 3.6))
    title = f"Beta({posterior.alpha:.15g}, {posterior.beta:.15g})" if is_coin else ""
    earlier = [line for line in ax.lines if (line.get_gid() or "").startswith("pgmkit ")]
    look, first = _look(label, title, len(earlier)), len(ax.lines)
    draw_distribution(ax, exact, values, look)
    ax.lines[first].set_gid(f"pgmkit {title}")
    if len(earlier) == 1 and (old := str(earlier[0].get_gid()).removeprefix("pgmkit ")):
        # The first curve's title would now mislead, so it moves to the legend.
        if ax.get_title() == old:
            ax.set_title("")
        if earlier[0].get_label() == Look.exact:
            earlier[0].set_label(old)
    elif title and not earlier:
        ax.set_title(title)
    if truth is not None and f"truth, {truth:g}" not in [line.get_label() for line in ax.lines]:
        ax.axvline(truth, color=style.BLACK, linestyle="--", linewidth=1, label=f"truth, {truth:g}")
    if draws is not None or not ax.get_xlabel():
        ax.set_xlabel(plain_text(name))
    ax.legend(frameon=False)
    return ax


def _look(label: str | None, title: str, earlier: int) -> Look:
    if label is None and not earlier:
        return Look()
    # A legend leaves out any label that starts with an underscore.
    name = (title or f"exact {earlier + 1}") if label is None else plain_text(label)
    name = f" {name}" if name.startswith("_") else name
    color = _COLORS[earlier % len(_COLORS)]
    return Look(name, f"{name}: draws", color, color, color, 0.3)
