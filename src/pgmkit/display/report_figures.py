"""Draw the pictures in a report: those of one parameter, and of a joint test that failed.

A parameter's ECDF is drawn less the CDF that it should have, so that small errors are visible. The
band around it comes from the same test as the verdict, so the two cannot conflict.
"""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from pgmkit.core.arrays import Floats
from pgmkit.core.effective_sizes import effective_size_within_chains, split_chains
from pgmkit.display.densities import Look, draw_distribution, named_states
from pgmkit.display.style import BLACK, BLUE, GREY, ORANGE, PALETTE, VERMILION, plain_text
from pgmkit.verdicts.distributions import Reference
from pgmkit.verdicts.examination import level_of_shape_tests
from pgmkit.verdicts.joint_tests import Pair, Shares
from pgmkit.verdicts.marginal_tests import Finding
from pgmkit.verdicts.mixing import LEVELS, autocorrelations
from pgmkit.verdicts.significance import share_p_value, shares_below
from pgmkit.verdicts.transforms import fixed_generator, ranks

_MOST_LAGS = 25
_GRID = np.arange(1, 200) / 200


def draw_finding(finding: Finding, diverging: np.ndarray | None, alpha: float) -> Figure:
    """The draws and their ECDF, over the chains' three plots. ``alpha`` is that of its tests."""
    parameter, most = finding.parameter, len(PALETTE)
    against = "reference" if isinstance(parameter.exact, Reference) else "exact"
    figure = Figure((11, 5.6), layout="constrained")
    if finding.scores is None:
        density, trace, rank_ax, lags = figure.subplots(2, 2).flat
    else:
        density, ecdf, trace, rank_ax, lags = figure.subplot_mosaic("dddeee;ttrrll").values()
        draw_ecdf_difference(ecdf, finding, level_of_shape_tests(alpha, finding))
        ecdf.set_title(f"ECDF minus {against} CDF")
        ecdf.set_xlabel(f"{against} CDF; the dots should lie in the band")
    density.set_title(
        "Draws" if parameter.exact is None else f"Draws and the {against} distribution"
    )
    draw_distribution(density, parameter.exact, parameter.values, Look(against))
    density.legend(frameon=False, fontsize=9)
    shown = parameter.values[:most].astype(np.float64)
    for ax in (trace, rank_ax, lags):
        ax.set_prop_cycle(color=PALETTE)
    trace.plot(shown.T, linewidth=0.6, alpha=0.6)
    if diverging is not None and diverging.shape == parameter.values.shape:
        at = np.flatnonzero(diverging[:most].any(axis=0))
        trace.vlines(at, 0, 0.04, BLACK, transform=trace.get_xaxis_transform())
    if states := named_states(parameter.exact):
        trace.set_yticks(range(len(states)), states)
    draw_ranks(rank_ax, shown if len(shown) > 1 else split_chains(shown))
    note = f", first {most} chains" if len(parameter.values) > most else ""
    rank_ax.set_title(
        "Ranks by chain" + note if len(shown) > 1 else "Ranks in each half of the chain"
    )
    correlations = autocorrelations(shown, min(_MOST_LAGS, shown.shape[1] - 1))
    lags.plot(correlations, ".-", linewidth=1)
    lags.axhline(0, color=BLACK, linewidth=0.6)
    lags.set(title="Autocorrelation" + note, xlabel="lag, in draws", ylim=(-1.05, 1.05))
    trace.set(title="Trace" + note, xlabel="draw", xmargin=0)
    return figure


def draw_ecdf_difference(ax: Axes, finding: Finding, level: float) -> None:
    """The share of draws below each exact quantile, less what it should be.

    The band holds the shares that the shape test accepts, so a dot outside it is a "disagree".
    """
    scores, reference = finding.scores, finding.reference_mixing
    assert scores is not None
    ess = np.interp(_GRID, LEVELS, (finding.score_mixing or finding.mixing).shape_ess)
    other = None if reference is None else np.interp(_GRID, LEVELS, reference.shape_ess)
    # The band's two edges are found together, by bisection from the middle out to 0 and to 1.
    inside, outside = _GRID, np.array([[0.0], [1.0]])
    for _ in range(25):
        middle = (inside + outside) / 2
        accepted = share_p_value(middle, _GRID, ess, scores.size, other) >= level
        inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
    _draw_band(ax, *(inside - _GRID))
    ax.plot(_GRID, shares_below(scores, _GRID) - _GRID, color=VERMILION, linewidth=1.2)
    ax.plot(LEVELS, shares_below(scores) - LEVELS, "o", color=VERMILION, markersize=4)


def draw_ranks(ax: Axes, values: Floats) -> None:
    """Each chain's ECDF of its ranks among all chains, less the uniform CDF.

    ArviZ's bands take the draws to be independent, and ties pile up in its ranks. This band has the
    effective size within the chains, and chains that agree leave it about once in 100 plots.
    """
    untied = ranks(values) + fixed_generator(0, 3).random(values.shape) / 2
    shares = (ranks(untied) - 0.5) / values.size
    sizes = [effective_size_within_chains((shares <= level).astype(float)) for level in LEVELS]
    ess = np.interp(_GRID, LEVELS, np.where(np.equal(sizes, 1), np.max(sizes), sizes))
    # Of k chains, each worth ess / k draws, one differs from the mean of all with the variance
    # p (1 - p) (k / ess) (1 - 1 / k).
    sd = np.sqrt(_GRID * (1 - _GRID) * (len(values) - 1) / ess)
    # A curve has about as many chances to stray as twenty independent points.
    reach = np.minimum(-special.ndtri(0.01 / (2 * 20 * len(values))) * sd, 1)
    _draw_band(ax, -np.minimum(reach, _GRID), np.minimum(reach, 1 - _GRID))
    for chain in shares:
        ax.plot(_GRID, shares_below(chain, _GRID) - _GRID, linewidth=1.2)
    ax.set(xlabel="rank; the chains should stay in the band", ylabel="ECDF minus uniform")


def _draw_band(ax: Axes, low: Floats, high: Floats) -> None:
    ax.fill_between(_GRID, low, high, color=GREY, alpha=0.3, linewidth=0)
    ax.axhline(0, color=BLACK, linewidth=0.6)
    ax.set_xlim(0, 1)


def draw_joint(picture: Pair | Shares) -> Figure:
    return _draw_pair(picture) if isinstance(picture, Pair) else _draw_shares(picture)


def _draw_pair(pair: Pair) -> Figure:
    figure = Figure((11, 4), layout="constrained")
    axes = figure.subplots(1, 2, sharex=True, sharey=True)
    titles = ("Draws", f"{pair.right_label.capitalize()} draws")
    for ax, points, title, color, r in zip(
        axes, (pair.drawn, pair.right), titles, (ORANGE, BLUE), pair.correlations, strict=True
    ):
        ax.scatter(*points, s=8, color=color, alpha=0.35, linewidths=0)
        ax.set(title=f"{title}: rank correlation {r:+.2f}", xlabel=plain_text(pair.names[0]))
    axes[0].set_ylabel(plain_text(pair.names[1]))
    # A heavy tail would squeeze the rest into a dot.
    low, high = np.quantile(np.hstack([pair.drawn, pair.right]), [0.002, 0.998], axis=1)
    for at, limit in enumerate([axes[0].set_xlim, axes[0].set_ylim]):
        if margin := 0.15 * (high[at] - low[at]):
            limit(low[at] - margin, high[at] + margin)
    return figure


def _draw_shares(shares: Shares) -> Figure:
    figure = Figure((11, 1.2 + 0.28 * len(shares.cells)), layout="constrained")
    ax, rows = figure.subplots(), np.arange(len(shares.cells))
    ax.barh(rows, shares.drawn, color=ORANGE, alpha=0.55, label="draws")
    ax.plot(shares.right, rows, "o", color=BLUE, label="exact", clip_on=False)
    names = [cell if len(cell) <= 70 else f"{cell[:34]}…{cell[-35:]}" for cell in shares.cells]
    ax.set_yticks(rows, list(map(plain_text, names)))
    ax.invert_yaxis()
    ax.set(title="The joint states that are furthest off", xlabel="probability", xlim=(0, None))
    ax.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, facecolor="white", metadata={"Software": None})
    return buffer.getvalue()
