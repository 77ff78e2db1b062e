"""A network's CPD entries as dots with intervals, such as the profiles of latent classes."""

from __future__ import annotations

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.adapters.from_pgmpy import is_a, read_model
from pgmkit.adapters.to_pandas import entry_labels
from pgmkit.core.labels import find_nodes
from pgmkit.core.model import Model
from pgmkit.core.states import state_names
from pgmkit.display import style
from pgmkit.display.diagrams.captions import names
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.problem.slices import in_two_slices
from pgmkit.problem.structure import specification_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LINES = 200
_COLORS = style.BLUE, style.ORANGE, style.GREEN, style.PURPLE, style.VERMILION, style.SKY_BLUE
_MARKERS = "osD^vP"


def plot_tables(source: Any, nodes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the entries of CPDs as dots, with their 94% intervals if there are any.

    Where the nodes share their parents, as the items of a latent class model do, each state of a
    node has a line, and each of up to six classes a colour. Otherwise each entry has a line.

    Parameters
    ----------
    source : DiscreteBayesianNetwork, NetworkFit or NetworkPosterior
        A fit or a posterior is drawn from its ``summary()``. A fit's entry that the data do not
        determine is hollow.
    nodes : node or list of nodes, optional
        Whose CPDs to draw, from the top. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of the right size.

    Returns
    -------
    matplotlib.axes.Axes
        With probability along x.

    Raises
    ------
    InvalidModelError
        For a Markov network, whose entries are not probabilities.
    TooLargeError
        Past 200 lines.

    Examples
    --------
    >>> import pgmkit as pk
    >>> tables = {"z": [0.6, 0.4], "x": [[0.9, 0.1], [0.2, 0.8]]}
    >>> ax = pk.plot_tables(pk.bayesian_network(tables, parents={"x": ["z"]}), "x")
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x=0', 'x=1']

    Cost: that of the summary. Reference: Cleveland and McGill (1984), for dot charts.
    """
    is_fit, is_posterior = is_a(source, "NetworkFit"), is_a(source, "NetworkPosterior")
    network = source.mean_network() if is_posterior else source.network if is_fit else source
    model = read_model(network)
    if not model.directed:
        raise InvalidModelError(
            "plot_tables draws CPDs. Convert a Markov network with pk.to_bayesian_network."
        )
    if is_a(network, "DynamicBayesianNetwork") and nodes is not None:
        both = in_two_slices(specification_of(model))
        nodes = list(both.labels(both.find(nodes)))
    chosen = model.parents_first() if nodes is None else find_nodes(model.index, nodes)
    if not chosen:
        raise InvalidDataError("nodes must name at least one node.")
    dots = _lay_out(model, list(dict.fromkeys(chosen)))
    if is_fit or is_posterior:
        summary = source.summary().rename(columns={"mean": "estimate"})
    else:
        summary = entry_labels(model).assign(estimate=np.concatenate(model.tables, axis=None))
    keys: Any = zip(summary["variable"], summary["given"], summary["state"], strict=True)
    found = {key: at for at, key in enumerate(keys)}
    # In time, a table for all steps is listed once.
    keys = (key if key in found else ((key[0][0], 0), *key[1:]) for key in dots["key"])
    numbers = summary.iloc[[found[key] for key in keys]].reset_index(drop=True)
    dots = dots.join(numbers)

    lines, classes = dots.drop_duplicates("y"), dots.groupby("label", sort=False)
    width = 5 + 0.08 * lines["name"].str.len().max()
    ax = style.axes_or_new(ax, (width, 1.3 + len(lines) * (0.14 + 0.04 * len(classes))))
    marks = {}
    for at, (label, group) in enumerate(classes):
        color, y = _COLORS[at], group["y"] + 0.7 * ((at + 0.5) / len(classes) - 0.5)
        faces = [color] * len(group)
        if "lower" in group:
            ax.hlines(y, group["lower"], group["upper"], color)
            faces = np.where(group["lower"].isna(), "none", color).tolist()
        marks[style.plain_text(label)] = ax.scatter(
            group["estimate"], y, 18, faces, marker=_MARKERS[at], edgecolors=color
        )
    ax.hlines(lines.drop_duplicates("row")["y"][1:] - 0.5, -1, 2, style.GREY, linewidth=0.5)
    ax.set_yticks(lines["y"], lines["name"].map(style.plain_text), fontsize="small")
    title = "probability, with 94% intervals" if "lower" in dots else "probability"
    ax.set(xlim=(-0.02, 1.02), ylim=(len(lines) - 0.5, -0.5), xlabel=title)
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
    return ax


def _lay_out(model: Model, chosen: list[int]) -> pd.DataFrame:
    """For each dot: its entry's key, its line and that line's name, its class and its CPD row."""
    # The classes are the states of the parents that all the nodes share, or that a node itself is.
    shared = max((model.parents[node] for node in chosen), key=len)
    if math.prod(model.cards[parent] for parent in shared) > len(_COLORS) or any(
        model.parents[node] != shared and not model.scopes[node] == shared == (node,)
        for node in chosen
    ):
        shared = ()
    node_names = names(model.nodes)

    def cells(scope: tuple[int, ...]) -> list[tuple[tuple[Any, ...], str]]:
        """Each combination of states, with its name."""
        axes = [[f"{node_names[v]}={s}" for s in state_names(model.states[v])] for v in scope]
        states = product(*(model.states[v] for v in scope))
        return list(zip(states, map(", ".join, product(*axes)), strict=True))

    count = sum(model.cards[node] if shared else model.tables[node].size for node in chosen)
    if count > MAX_LINES:
        raise TooLargeError(
            f"These tables need {count:,} lines, but the limit is {MAX_LINES:,}. Name fewer in "
            f"nodes, or raise {__name__}.MAX_LINES."
        )
    dots, lines = [], {}  # type: ignore[var-annotated]
    for node in chosen:
        for (given, above), ((state,), name) in product(cells(model.parents[node]), cells((node,))):
            row = node, () if shared else given
            y = lines.setdefault((row, state), len(lines))
            label = (above or name) if shared else ""
            text = name if shared or not above else f"{name} | {above}"
            dots.append(((model.nodes[node], given, state), y, text, label, row))
    return pd.DataFrame(dots, columns=["key", "y", "name", "label", "row"])
