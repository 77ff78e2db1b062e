"""Draw a network with each node's distribution inside it.

The engine gives the marginals, and each becomes a small bar chart. A chart's size depends only on
the names in it, so the layout stays the same when the evidence changes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.states import state_names
from pgmkit.display.diagrams.captions import Caption, names, node_captions, wrap_name
from pgmkit.display.diagrams.drawing import EDGE, INK, Fill, Picture, draw, room_in
from pgmkit.display.diagrams.geometry import Box, Edges
from pgmkit.display.diagrams.graphs import check_size
from pgmkit.display.diagrams.positions import arrange
from pgmkit.display.style import BLUE
from pgmkit.errors import TooLargeError
from pgmkit.inference.engine import CliqueTreeInference
from pgmkit.inference.evidence import Evidence, read_evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_STATES = 10_000

_NODE = Fill("node", radius=4)
_OBSERVED = Fill("observed", "#D4D4D4", radius=4)
_UNCERTAIN = Fill("uncertain evidence", "#FBEBC8", radius=4, dashes=(0, (4, 2)))
_TRACK = Fill("track", "#00000014", border="none", zorder=2.2)
_BAR = Fill("bar", BLUE, border="none", zorder=2.4)
_OBSERVED_BAR = Fill("bar", INK, border="none", zorder=2.4)
_RULE = Fill("rule", "#00000050", border="none", zorder=2.2)

_ROW_FONT_SIZE = 9.0
_PADDING, _GAP = 3.0, 2.0
_LEAST_TRACK, _MOST_TRACK, _BAR_HEIGHT = 30.0, 120.0, 7.5


def plot_marginals(
    model: Any,
    evidence: Any = None,
    *,
    virtual_evidence: Any = None,
    pos: Any = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a network with a bar and a percentage for each state, given the evidence.

    Observed nodes are grey. Nodes with virtual evidence, or known to be in a set of states, are
    pale orange with a dashed border. Only what is certain shows as 0% or 100%. Below 0.1% a number
    keeps its leading digits, and one that would round to 100% shows as >99.9%.

    Parameters
    ----------
    model : pgmpy model or CliqueTreeInference
        A Bayesian or Markov network with its tables. An engine reuses its plan and its limits.
        A model on the nodes ``(name, step)`` is drawn with a column for each step.
    evidence, virtual_evidence : optional
        As ``CliqueTreeInference.marginals`` takes them.
    pos : dict, optional
        Each node's (x, y), as in ``plot_graph``, with the same default.
    labels : dict, optional
        Text to show in place of some nodes' names. It may hold mathtext. By default a node shows
        its "label" attribute, or else its name.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of the right size.

    Returns
    -------
    matplotlib.axes.Axes
        With the network. ``node_positions`` reads its layout.

    Raises
    ------
    InvalidModelError
        If ``model`` has no tables.
    UnknownVariableError, UnknownStateError
        If the evidence names a node or a state that the model lacks.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    InvalidDataError
        If ``pos`` misses a node or puts two in one place, or a label is not valid mathtext.
    TooLargeError
        Past 10,000 states in all, the limits of ``plot_graph``, or those of the engine.

    Notes
    -----
    Cost: that of ``CliqueTreeInference.marginals``, and of ``plot_graph`` with two more texts for
    each state. Reference: the belief bars of Netica and GeNIe.

    Examples
    --------
    >>> import pgmkit as pk
    >>> bn = pk.bayesian_network(
    ...     {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]},
    ...     parents={"wet": ["rain"]},
    ...     states={"rain": ["no", "yes"], "wet": ["no", "yes"]},
    ... )
    >>> ax = pk.plot_marginals(bn, {"wet": "yes"})
    >>> [text.get_text() for text in ax.texts[:5]]
    ['rain', 'no', '33.3%', 'yes', '66.7%']
    """
    room = room_in(ax)
    engine = model if isinstance(model, CliqueTreeInference) else CliqueTreeInference(model)
    snapshot = engine._model
    graph = snapshot.graph()
    pairs = list(graph.edges())
    check_size(len(graph), len(pairs))
    if (count := sum(snapshot.cards)) > MAX_STATES:
        raise TooLargeError(
            f"This picture needs bars for {count:,} states, but the limit is {MAX_STATES:,}. "
            f"Read engine.marginals().to_frame() instead, or raise {__name__}.MAX_STATES."
        )
    if isinstance(virtual_evidence, Iterator):
        virtual_evidence = list(virtual_evidence)  # it is read twice
    marks = _evidence_marks(read_evidence(snapshot, evidence, virtual_evidence))
    titles = node_captions(graph.index, names(graph.nodes), labels, snapshot.appearance)
    marginals = engine.marginals(evidence, virtual_evidence)

    in_model = [snapshot.index[node] for node in graph.nodes]
    charts = list(map(_Chart, titles, (snapshot.states[node] for node in in_model)))
    sizes = np.reshape([chart.size for chart in charts], (-1, 2))
    edges = Edges(arcs=pairs) if graph.directed else Edges(links=pairs)
    layout = arrange(graph.nodes, sizes, edges, pos, snapshot.appearance, room)

    fills = [marks.get(node, _NODE) for node in in_model]
    picture = Picture(layout, edges, fills)
    for node, chart, fill, box in zip(graph.nodes, charts, fills, picture.nodes, strict=True):
        chart.add_to(picture, box, marginals[node], _OBSERVED_BAR if fill == _OBSERVED else _BAR)
    for line in picture.routes:
        picture.lines[EDGE].append((line, graph.directed))
    picture.add_legend([_OBSERVED, _UNCERTAIN])
    return draw(picture, ax, graph.nodes)


def _evidence_marks(evidence: Evidence) -> dict[int, Fill]:
    marks = {node: _UNCERTAIN for node, _ in evidence.likelihoods}
    pinned = [node for node, values in evidence.likelihoods if np.count_nonzero(values) == 1]
    return marks | dict.fromkeys([*evidence.observed, *pinned], _OBSERVED)


def _percentage(probability: float, is_only_state: bool) -> str:
    """Rounding must not make the unlikely look impossible."""
    if probability == 0 or is_only_state:
        return f"{probability:.0%}"
    if probability >= 0.001:
        return f"{probability:.1%}".replace("100.0", ">99.9")
    if probability >= 1e-5:
        return f"{100 * probability:#.2g}%"
    # The failures of a fault tree are all this rare, and must still be told apart.
    digits, exponent = f"{100 * probability:.{int(probability >= 1e-11)}e}".split("e")
    return f"{digits}e{int(exponent)}%"


class _Chart:
    """A title, over a row for each state: its name, its bar and its percentage.

    Its ``size`` is the same for any numbers, so that boxes stay in place when the evidence changes.
    """

    def __init__(self, title: Caption, states: Sequence[Any]) -> None:
        # Floats lose their noise, as in a summary: one gap turns a column's 1 into 1.0.
        texts = state_names(states) if all(isinstance(s, float) for s in states) else names(states)
        self.title = title
        self.states = [Caption(wrap_name(t), font_size=_ROW_FONT_SIZE, align="left") for t in texts]
        title_width, self.title_height = title.extent() + 4
        widths, heights = np.transpose([state.extent() for state in self.states])
        self.name_width, self.heights = widths.max() + 3, heights + 2
        # Many states share the probability out, so their bars need a longer track.
        track = np.clip(4 * len(states), _LEAST_TRACK, _MOST_TRACK)
        row_width = self.name_width + _GAP + track + _number_width(["0.0000%"])
        height = self.title_height + _GAP + self.heights.sum() + _PADDING
        self.size = max(row_width, title_width) + 2 * _PADDING, height

    def add_to(self, picture: Picture, box: Box, probabilities: Floats, bar: Fill) -> None:
        left, top = box.center + box.size * [-0.5, 0.5]
        width = box.size[0]
        picture.captions.append((self.title, _cell(left, top, width, self.title_height)))
        picture.boxes[_RULE].append(_cell(left, top - self.title_height, width, 0.6))
        track_left = left + _PADDING + self.name_width + _GAP
        is_certain = np.count_nonzero(probabilities) == 1
        numbers = [_percentage(p, is_certain) for p in probabilities]
        number_width = _number_width(["00.0%", *numbers])
        number_left = left + width - _PADDING - number_width
        top -= self.title_height + _GAP
        rows = zip(self.states, self.heights, probabilities, numbers, strict=True)
        for state, height, p, text in rows:
            number = Caption(text, font_size=_ROW_FONT_SIZE, align="right")
            picture.captions += [
                (state, _cell(left + _PADDING, top, self.name_width, height)),
                (number, _cell(number_left, top, number_width, height)),
            ]
            bar_top, length = top - (height - _BAR_HEIGHT) / 2, number_left - track_left
            for fill, share in ((_TRACK, 1), (bar, p)):
                picture.boxes[fill].append(_cell(track_left, bar_top, share * length, _BAR_HEIGHT))
            top -= height


def _number_width(numbers: Sequence[str]) -> float:
    return max(Caption(text, font_size=_ROW_FONT_SIZE).extent()[0] for text in numbers) + 5


def _cell(left: float, top: float, width: float, height: float) -> Box:
    return Box(np.array([left + width / 2, top - height / 2]), np.array([width, height]))
