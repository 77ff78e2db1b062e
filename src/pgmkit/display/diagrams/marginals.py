"""Draw a network with each node's distribution inside it.

The engine gives the marginals, and each becomes a small bar chart. A chart's size depends only on
the names in it, so the layout stays the same when the evidence changes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.core.arrays import Floats
from pgmkit.core.states import state_names
from pgmkit.display.diagrams.captions import Caption, names, node_captions, wrap_name
from pgmkit.display.diagrams.drawing import EDGE, INK, Fill, Picture, draw, edge_lines, room_in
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
_TRACK = Fill("track", "#00000014", radius=0, border="none", zorder=2.2)
_BAR = Fill("bar", BLUE, radius=0, border="none", zorder=2.4)
_OBSERVED_BAR = Fill("bar", INK, radius=0, border="none", zorder=2.4)
_RULE = Fill("rule", "#00000050", radius=0, border="none", zorder=2.2)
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
    pale orange with a dashed border. Only what is certain shows as 0% or 100%.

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
    is_engine = isinstance(model, CliqueTreeInference)
    snapshot = model._model if is_engine else read_model(model)
    graph = snapshot.graph()
    pairs = list(graph.edges())
    check_size(len(graph), len(pairs))
    _check_states(sum(snapshot.cards))
    if isinstance(virtual_evidence, Iterator):
        virtual_evidence = list(virtual_evidence)  # it is read twice
    marks = _evidence_marks(read_evidence(snapshot, evidence, virtual_evidence))
    titles = node_captions(graph.index, names(graph.nodes), labels, snapshot.appearance)
    engine = model if is_engine else CliqueTreeInference(snapshot)
    marginals = engine.marginals(evidence, virtual_evidence)

    in_model = [snapshot.index[node] for node in graph.nodes]
    charts = [
        _Chart.measure(title, _state_captions(snapshot.states[node]))
        for title, node in zip(titles, in_model, strict=True)
    ]
    sizes = np.reshape([chart.size() for chart in charts], (-1, 2))
    edges = Edges(arcs=pairs) if graph.directed else Edges(links=pairs)
    layout = arrange(graph.nodes, sizes, edges, pos, snapshot.appearance, room)

    picture = Picture()
    picture.name_nodes(graph.nodes, layout)
    fills = [marks.get(node, _NODE) for node in in_model]
    boxes = picture.add_nodes(layout, fills)
    for node, chart, fill, box in zip(graph.nodes, charts, fills, boxes, strict=True):
        chart.add_to(picture, box, marginals[node], _OBSERVED_BAR if fill == _OBSERVED else _BAR)
    picture.lines += [(EDGE, line, graph.directed) for line in edge_lines(layout, edges, boxes)]
    picture.add_legend([_OBSERVED, _UNCERTAIN])
    return draw(picture, ax)


def _state_captions(states: Sequence[Any]) -> list[str]:
    """Floats lose their noise, as in a summary: one gap turns a column's 1 into 1.0."""
    return state_names(states) if all(isinstance(s, float) for s in states) else names(states)


def _check_states(count: int) -> None:
    if count > MAX_STATES:
        raise TooLargeError(
            f"This picture needs bars for {count:,} states, but the limit is {MAX_STATES:,}. "
            f"Read engine.marginals().to_frame() instead, or raise {__name__}.MAX_STATES."
        )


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


@dataclass(frozen=True)
class _Chart:
    """A title, over a row for each state: its name, its bar and its percentage."""

    title: Caption
    states: list[Caption]
    title_size: Floats
    state_sizes: Floats

    @classmethod
    def measure(cls, title: Caption, captions: Sequence[str]) -> _Chart:
        states = [Caption(wrap_name(name), font_size=_ROW_FONT_SIZE) for name in captions]
        state_sizes = np.array([state.extent() for state in states]) + np.array([3, 2])
        return cls(title, states, title.extent() + 4, state_sizes)

    def size(self) -> Floats:
        """The same for any numbers, so that boxes stay in place when the evidence changes."""
        # Many states share the probability out, so their bars need a longer track.
        track = np.clip(4 * len(self.states), _LEAST_TRACK, _MOST_TRACK)
        row_width = self.state_sizes[:, 0].max() + _GAP + track + _number_width(["0.0000%"])
        height = self.title_size[1] + _GAP + self.state_sizes[:, 1].sum() + _PADDING
        return np.array([max(row_width, self.title_size[0]) + 2 * _PADDING, height])

    def add_to(self, picture: Picture, box: Box, probabilities: Floats, bar: Fill) -> None:
        left, top = box.center + box.size * [-0.5, 0.5]
        width, title_height = box.size[0], self.title_size[1]
        picture.add_caption(self.title, _cell(left, top, width, title_height))
        picture.boxes.append((_RULE, _cell(left, top - title_height, width, 0.6)))
        name_width = self.state_sizes[:, 0].max()
        track_left = left + _PADDING + name_width + _GAP
        is_certain = np.count_nonzero(probabilities) == 1
        numbers = [_percentage(p, is_certain) for p in probabilities]
        number_width = _number_width(["00.0%", *numbers])
        number_left = left + width - _PADDING - number_width
        top -= title_height + _GAP
        rows = zip(self.states, self.state_sizes[:, 1], probabilities, numbers, strict=True)
        for state, height, p, text in rows:
            number = Caption(text, font_size=_ROW_FONT_SIZE)
            picture.add_caption(state, _cell(left + _PADDING, top, name_width, height), "left")
            picture.add_caption(number, _cell(number_left, top, number_width, height), "right")
            for fill, fraction in ((_TRACK, 1), (bar, p)):
                bar_top, length = top - (height - _BAR_HEIGHT) / 2, number_left - track_left
                picture.boxes.append(
                    (fill, _cell(track_left, bar_top, fraction * length, _BAR_HEIGHT))
                )
            top -= height


def _number_width(numbers: Sequence[str]) -> float:
    return max(Caption(text, font_size=_ROW_FONT_SIZE).extent()[0] for text in numbers) + 5


def _cell(left: float, top: float, width: float, height: float) -> Box:
    return Box(np.array([left + width / 2, top - height / 2]), np.array([width, height]))
