"""A network's CPD entries and a fit's coefficients, as dots with intervals."""

from __future__ import annotations

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.adapters.from_pgmpy import is_a, read_model
from pgmkit.core.states import state_names
from pgmkit.display import style
from pgmkit.display.diagrams.captions import names
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.problem.slices import in_two_slices
from pgmkit.problem.specification import Specification
from pgmkit.problem.structure import specification_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LINES = 200
_MARKERS = "osD^vP"


def plot_tables(source: Any, nodes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the entries of CPDs as dots, with their 94% intervals if there are any.

    Where the nodes share their parents, as the items of a latent class model do, each state of a
    node has a line, and each of up to six classes a colour. Otherwise each entry has a line. A CPD
    with parameters has a line for each coefficient, in a second Axes below any tables.

    Parameters
    ----------
    source : DiscreteBayesianNetwork, NetworkFit or NetworkPosterior
        A fit or a posterior is drawn from its ``summary()``. A fit's estimate that the data do not
        determine is hollow.
    nodes : node or list of nodes, optional
        Whose CPDs to draw, from the top. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of the right size.

    Returns
    -------
    matplotlib.axes.Axes
        The upper one, if there are two.

    Raises
    ------
    InvalidModelError
        For a Markov network, whose entries are not probabilities.
    TooLargeError
        Past 200 lines.

    Notes
    -----
    Cost: that of the summary. Reference: Cleveland and McGill (1984), for dot charts.

    Examples
    --------
    >>> import pgmkit as pk
    >>> tables = {"z": [0.6, 0.4], "x": [[0.9, 0.1], [0.2, 0.8]]}
    >>> ax = pk.plot_tables(pk.bayesian_network(tables, parents={"x": ["z"]}), "x")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x=0', 'x=1']
    """
    is_estimated = is_a(source, "NetworkFit") or is_a(source, "NetworkPosterior")
    model = source._space.specification if is_estimated else specification_of(read_model(source))
    if not model.directed:
        raise InvalidModelError(
            "plot_tables draws CPDs. Convert a Markov network with pk.to_bayesian_network."
        )
    if is_a(source, "DynamicBayesianNetwork"):
        model = in_two_slices(model)
    found = model.parents_first if nodes is None else model.find(nodes)
    if not found:
        raise InvalidDataError("nodes must name at least one node.")
    # In time, a table for all steps is listed once, as the first step's.
    listed = set(model.listed_factors)
    chosen = list(dict.fromkeys(at if at in listed else at - len(model.names) for at in found))

    panels = []
    if plain := [at for at in chosen if at not in model.forms]:
        dots = _lay_out(model, plain)
        if is_estimated:
            summary = source.summary().rename(columns={"mean": "estimate"})
            dots = dots.join(_lines_of(summary, model.labels(plain)).reset_index(drop=True))
        else:
            dots["estimate"] = np.concatenate(list(map(model.supplied_table, plain)), axis=None)
        panels.append((dots, "probability"))
    if titles := [own.title for own in map(model.regression_of, chosen) if own is not None]:
        lines = _lines_of(source.coefficients(), titles)
        _check_lines(len(lines))
        rows = list(zip(lines["variable"], lines["given"], lines["state"], strict=True))
        dots = lines.reset_index(names="name").assign(y=range(len(lines)), label="", row=rows)
        # A logit on a node of one state has no coefficient.
        panels += [(dots, "coefficient")] if len(dots) or not panels else []

    heights = [dots["y"].nunique() * (0.14 + 0.04 * dots["label"].nunique()) for dots, _ in panels]
    width = 5 + 0.08 * max((len(name) for dots, _ in panels for name in dots["name"]), default=0)
    ax = style.axes_or_new(ax, (width, 0.7 + 0.6 * len(panels) + sum(heights)))
    axes = [ax] if len(panels) == 1 else [ax, _split_off_below(ax, heights)]
    for own, (dots, quantity) in zip(axes, panels, strict=True):
        _draw(own, dots, quantity)
    return ax


def _lines_of(table: pd.DataFrame, variables: Any) -> pd.DataFrame:
    """Those variables' lines, in that order."""
    places = {variable: at for at, variable in enumerate(dict.fromkeys(variables))}
    ranks = np.array([places.get(variable, -1) for variable in table["variable"]], int)
    return table[ranks >= 0].iloc[np.argsort(ranks[ranks >= 0], kind="stable")]


def _split_off_below(ax: Any, heights: list[float]) -> Axes:
    """A second Axes, which takes its share of the first's place."""
    box, place = ax.get_position(), ax.get_subplotspec()
    if place is None:
        place = ax.figure.add_gridspec(left=box.x0, right=box.x1, bottom=box.y0, top=box.y1)[0]
    upper, lower = place.subgridspec(2, 1, height_ratios=heights)
    ax.set_subplotspec(upper)
    return ax.figure.add_subplot(lower)


def _draw(ax: Axes, dots: pd.DataFrame, quantity: str) -> None:
    lines, classes = dots.drop_duplicates("y"), dots.groupby("label", sort=False)
    marks = {}
    for at, (label, group) in enumerate(classes):
        color, y = style.PALETTE[at], group["y"] + 0.7 * ((at + 0.5) / len(classes) - 0.5)
        faces = [color] * len(group)
        if "lower" in group:
            ax.hlines(y, group["lower"], group["upper"], color)
            faces = np.where(group["lower"].isna(), "none", color).tolist()
        marks[style.plain_text(label)] = ax.scatter(
            group["estimate"], y, 18, faces, marker=_MARKERS[at], edgecolors=color
        )
    if quantity == "probability":
        ax.set_xlim(-0.02, 1.02)
    else:
        ax.axvline(0, color=style.GREY, linewidth=1, zorder=0)
    left, right = ax.get_xlim()
    ax.hlines(lines.drop_duplicates("row")["y"][1:] - 0.5, left, right, style.GREY, linewidth=0.5)
    ax.set_yticks(lines["y"], lines["name"].map(style.plain_text), fontsize="small")
    title = f"{quantity}, with 94% intervals" if "lower" in dots else quantity
    ax.set(xlim=(left, right), ylim=(max(len(lines), 1) - 0.5, -0.5), xlabel=title)
    ax.grid(axis="x", alpha=0.3)
    if len(classes) > 1:
        ax.legend(
            marks.values(),
            marks,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=3,
            frameon=False,
        )


def _lay_out(model: Specification, chosen: list[int]) -> pd.DataFrame:
    """For each entry in a summary's order: its line, that line's name, its class and its row."""
    if model.is_in_time:
        texts = {node: model.axis_texts(node) for node in chosen}
    else:
        by_node = [
            [f"{name}={state}" for state in state_names(states)]
            for name, states in zip(names(model.nodes), model.node_states, strict=True)
        ]
        texts = {node: [by_node[member] for member in model.scopes[node]] for node in chosen}
    # The classes are the states of the parents that all the nodes share, or that a node itself is.
    shared = max((axes[:-1] for axes in texts.values()), key=len)
    if math.prod(map(len, shared)) > len(_MARKERS) or any(
        shared not in (axes[:-1], axes) for axes in texts.values()
    ):
        shared = []
    _check_lines(sum(math.prod(map(len, axes[-1:] if shared else axes)) for axes in texts.values()))
    dots, lines = [], {}  # type: ignore[var-annotated]
    for node, (*parents, own) in texts.items():
        for given, above in enumerate(map(", ".join, product(*parents))):
            for state, name in enumerate(own):
                row = node, 0 if shared else given
                y = lines.setdefault((row, state), len(lines))
                text = name if shared or not above else f"{name} | {above}"
                dots.append((y, text, (above or name) if shared else "", row))
    return pd.DataFrame(dots, columns=["y", "name", "label", "row"])


def _check_lines(count: int) -> None:
    if count > MAX_LINES:
        raise TooLargeError(
            f"These tables need {count:,} lines, but the limit is {MAX_LINES:,}. Name fewer in "
            f"nodes, or raise {__name__}.MAX_LINES."
        )
