"""Draw graphs and clique trees, with marks on their nodes and edges.

A picture is made in three steps. The captions are measured, which gives each node's box. The boxes
are arranged, and the edges routed between them. Then boxes, captions and lines are collected in a
``Picture``, which ``drawing`` puts on matplotlib's axes.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations, islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a, read_appearance, read_graph, read_pdag
from pgmkit.core.graph import Graph, make_graph
from pgmkit.core.labels import Label, find_node, find_nodes, in_canonical_order, is_collection
from pgmkit.display.diagrams.captions import Caption, box_sizes, names, node_captions, wrap_members
from pgmkit.display.diagrams.drawing import (
    CLIQUE,
    EDGE,
    INK,
    SEPARATOR,
    Fill,
    Pen,
    Picture,
    draw,
    room_in,
)
from pgmkit.display.diagrams.edge_marks import place_labels, read_labels, read_widths
from pgmkit.display.diagrams.factors import read_factor_graph, through_factors
from pgmkit.display.diagrams.geometry import RADIUS, Edge, Edges
from pgmkit.display.diagrams.layout import lay_out
from pgmkit.display.diagrams.messages import picture_of_messages
from pgmkit.display.diagrams.positions import arrange
from pgmkit.display.style import BLUE, GREEN, VERMILION
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.structure.calibration import Calibration
from pgmkit.structure.clique_trees import CliqueTree, Triangulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 2_500
MAX_EDGES = 5_000

_NODE = Fill("node", radius=RADIUS)
_OBSERVED = Fill("observed", "#C4C4C4", RADIUS)
_FACTOR = Fill("factor", INK)
_LABELLED_FACTOR = Fill("factor")
_EDGE_LABEL = Fill("edge label", border="none")
_FACTOR_SIDE = 11.0
# A band of the orange's tint under the edges, so that an edge can bear another mark as well.
_TRAIL = Pen("trail", "#F3CF80", 7, zorder=0.5)
_IMMORALITY = Pen("immorality", VERMILION, 1.5, (0, (5, 1, 1, 1)))
_MORAL = Pen("moral edge", BLUE, 1.4, (0, (3, 1.8)))
_FILL = Pen("fill edge", GREEN, 1.8, (0, (1, 1.2)))


def plot_graph(
    graph: Any,
    *,
    given: Any = (),
    trail: Any = None,
    immoralities: bool = False,
    moral_edges: bool = False,
    fill_edges: Any = (),
    pos: Any = None,
    labels: Any = None,
    edge_widths: Any = None,
    edge_labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a graph, with marks on its nodes and edges.

    Parameters
    ----------
    graph : pgmpy or networkx graph, or Triangulation
        A DAG, an undirected graph, a ``PDAG``, a ``FactorGraph``, whose factors become squares,
        or the result of ``triangulate``, whose fill edges are marked. A two-slice or an unrolled
        model, whose nodes are ``(name, step)``, is drawn with a column for each step.
    given : node or collection of nodes, optional
        Nodes to shade.
    trail : sequence of nodes, optional
        A path to highlight, such as ``active_trail`` returns. It need not be active. In a factor
        graph it passes through a factor that each two variables share.
    immoralities : bool, default False
        Mark the arrows that form an immorality.
    moral_edges : bool, default False
        Add the edges that moralising would.
    fill_edges : pairs of nodes, optional
        Edges to mark, and to add where the graph lacks them.
    pos : dict, optional
        Each node's (x, y), in any unit and with y up, as ``node_positions`` or networkx gives
        them. By default the nodes' "pos" attributes are followed, or else Graphviz places them.
    labels : dict, optional
        Text to show in place of some nodes' names. It may hold mathtext; names are plain text.
        By default a node shows its "label" attribute, as plain text too, or else its name.
    edge_widths : dict, optional
        A number, such as a bootstrap count, for some pairs of nodes. Widths are in proportion.
        An edge takes the entry of its pair, in its own order or else the other; pairs that are
        not edges are passed over.
    edge_labels : dict, optional
        Plain text to write on some edges, by pairs in the same way.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of the right size.

    Returns
    -------
    matplotlib.axes.Axes
        With the graph. ``node_positions`` reads its layout.

    Raises
    ------
    InvalidModelError
        If ``graph`` is not a graph or has a directed cycle, or a mark needs arrows that it lacks.
    UnknownVariableError
        If a mark or a label names a node that the graph lacks.
    InvalidDataError
        If ``trail`` is not a path, ``pos`` misses a node or puts two in one place, a label is
        not valid mathtext, or a width is negative or not a number.
    TooLargeError
        Past 2,500 nodes, 5,000 edges or 20,000 bends in the edges.

    Notes
    -----
    Cost: searches of bounded length; seconds for a thousand nodes. Reference: Gansner,
    Koutsofios, North and Vo, "A technique for drawing directed graphs" (1993).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> trail = pk.active_trail(student, "D", "S", given="L")
    >>> ax = pk.plot_graph(student, given="L", trail=trail)
    >>> [text.get_text() for text in ax.texts]
    ['D', 'G', 'I', 'L', 'S', 'observed', 'trail']
    """
    room = room_in(ax)
    found_fill: Any = ()
    if isinstance(graph, Triangulation):
        graph, found_fill = graph.graph, graph.fill_edges
    snapshot, links, factors = _read(graph)
    arcs = list(snapshot.edges()) if snapshot.directed else []
    check_size(len(snapshot), len(arcs) + len(links))
    joined = {_pair(*edge) for edge in [*arcs, *links]}
    observed = set(find_nodes(snapshot.index, given))
    on_trail = _read_trail(snapshot, factors, joined, trail)
    pens = dict.fromkeys(
        _read_pairs(snapshot, fill_edges) + _read_pairs(snapshot, found_fill), _FILL
    )
    pens |= _collider_marks(snapshot, joined, immoralities, moral_edges)
    edges = Edges(arcs, links, sorted(pens.keys() - joined))
    check_size(len(snapshot), len(edges))

    defaults = ["" if node in factors else name for node, name in enumerate(names(snapshot.nodes))]
    appearance = read_appearance(graph)
    captions = node_captions(snapshot.index, defaults, labels, appearance)
    sizes = box_sizes(captions)
    fills = [_OBSERVED if node in observed else _NODE for node in range(len(snapshot))]
    for node in factors:
        fills[node] = _LABELLED_FACTOR if captions[node].text else _FACTOR
        sizes[node] = captions[node].extent().max() + 7 if captions[node].text else _FACTOR_SIDE
    widths = read_widths(snapshot, edges, edge_widths)
    notes = read_labels(snapshot, edges, edge_labels)
    layout = arrange(snapshot.nodes, sizes, edges, pos, appearance, room)
    layout, note_boxes = place_labels(layout, notes)

    picture = Picture(layout, edges, fills)
    for caption, fill, box in zip(captions, fills, picture.nodes, strict=True):
        if fill != _FACTOR:
            picture.captions.append((caption, box))
    for i, (edge, line) in enumerate(zip(edges, picture.routes, strict=True)):
        pen = pens.get(_pair(*edge), EDGE)
        picture.lines[replace(pen, width=widths.get(i, pen.width))].append((line, i < len(arcs)))
        if _pair(*edge) in on_trail:
            picture.lines[_TRAIL].append((line, False))
    for caption, box in zip(notes.values(), note_boxes, strict=True):
        picture.boxes[_EDGE_LABEL].append(box)
        picture.captions.append((caption, box))
    picture.add_legend([_OBSERVED, _TRAIL, _IMMORALITY, _MORAL, _FILL])
    return draw(picture, ax, snapshot.nodes)


def plot_clique_tree(tree: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a clique tree, with each separator on its edge, or a calibration's messages there.

    Parameters
    ----------
    tree : CliqueTree, Calibration or pgmpy JunctionTree
        It may be a forest. A calibration has two messages on each edge, numbered in the order
        sent, each with the first eight entries of its table.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure of the right size.

    Returns
    -------
    matplotlib.axes.Axes
        With cliques as rounded blue boxes, and separators or messages as square ones.

    Raises
    ------
    InvalidModelError
        If ``tree`` is of another kind.
    TooLargeError
        Past 2,500 cliques, and separators or messages.

    Notes
    -----
    Cost: that of ``plot_graph``, with a node for each clique and each separator.
    Reference: Koller and Friedman (2009), section 10.1.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> ax = pk.plot_clique_tree(pk.clique_tree(student))
    >>> sorted(text.get_text() for text in ax.texts)
    ['D, G, I', 'G', 'G, L', 'I', 'I, S']
    """
    room = room_in(ax)
    if isinstance(tree, Calibration):
        check_size(len(tree.beliefs) + len(tree.messages), 2 * len(tree.messages))
        return draw(picture_of_messages(tree, room), ax)
    cliques, pairs = _read_tree(tree)
    check_size(len(cliques) + len(pairs), 2 * len(pairs))
    variables = in_canonical_order(frozenset().union(*cliques))
    name_of = dict(zip(variables, names(variables), strict=True))
    groups = map(in_canonical_order, [*cliques, *(cliques[a] & cliques[b] for a, b in pairs)])
    captions = [Caption(wrap_members(name_of[node] for node in group)) for group in groups]
    halves = [(end, middle) for middle, pair in enumerate(pairs, len(cliques)) for end in pair]
    edges, fills = Edges(links=halves), [CLIQUE] * len(cliques) + [SEPARATOR] * len(pairs)
    picture = Picture(lay_out(box_sizes(captions), edges, room), edges, fills)
    picture.captions += zip(captions, picture.nodes, strict=True)
    for line in picture.routes:
        picture.lines[EDGE].append((line, False))
    return draw(picture, ax)


def _pair(a: int, b: int) -> Edge:
    return (a, b) if a < b else (b, a)


def check_size(nodes: int, edges: int) -> None:
    for count, limit, what in ((nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            raise TooLargeError(
                f"This picture needs at least {count:,} {what}, but the limit is {limit:,}. "
                f"Draw a part of the graph, or raise {__name__}.MAX_{what.upper()}."
            )


def _read(source: Any) -> tuple[Graph, list[Edge], range]:
    """A snapshot that holds any arrows, the undirected edges, and the nodes that are factors."""
    if isinstance(source, CliqueTree | Calibration):
        raise InvalidModelError("This is a clique tree. Draw it with pk.plot_clique_tree.")
    if is_a(source, "PDAG"):
        return *read_pdag(source), range(0)
    is_bipartite = is_a(source, "FactorGraph")
    graph, factors = read_factor_graph(source) if is_bipartite else (read_graph(source), range(0))
    return graph, [] if graph.directed else list(graph.edges()), factors


def _read_trail(graph: Graph, factors: range, joined: set[Edge], trail: Any) -> set[Edge]:
    if trail is None:
        return set()
    if isinstance(trail, set | frozenset) or not isinstance(trail, Iterable):
        raise InvalidDataError(f"trail must be a sequence of nodes, not {trail!r}.")
    # Not find_nodes: a trail such as (0, 1) may also be the name of a node.
    nodes = find_nodes(graph.index, trail if isinstance(trail, str) else list(trail))
    for i, node in enumerate(nodes):
        if node in nodes[:i]:
            raise InvalidDataError(f"trail visits {graph.nodes[node]!r} more than once.")
    nodes = through_factors(graph, factors, nodes)
    for a, b in pairwise(nodes):
        if _pair(a, b) not in joined:
            raise InvalidDataError(
                f"trail is not a path: no edge joins {graph.nodes[a]!r} and {graph.nodes[b]!r}."
            )
    return {_pair(a, b) for a, b in pairwise(nodes)}


def _read_pairs(graph: Graph, pairs: Any) -> list[Edge]:
    if not isinstance(pairs, Iterable):
        raise InvalidDataError(
            f"fill_edges must be pairs of nodes, not {pairs!r}. "
            "To see a triangulation, draw pk.triangulate(graph)."
        )
    edges = []
    for pair in pairs:
        ends = [find_node(graph.index, end) for end in pair] if is_collection(pair) else []
        if len(ends) != 2 or ends[0] == ends[1]:
            raise InvalidDataError(f"A fill edge must be two different nodes, not {pair!r}.")
        edges.append(_pair(*ends))
    return edges


def _collider_marks(
    graph: Graph, joined: set[Edge], immoralities: Any, moral_edges: Any
) -> dict[Edge, Pen]:
    for name, flag in (("immoralities", immoralities), ("moral_edges", moral_edges)):
        if not isinstance(flag, bool | np.bool_):
            raise InvalidDataError(f"{name} must be True or False, not this {type(flag).__name__}.")
        if flag and not graph.directed:
            raise InvalidModelError(
                f"{name}=True needs arrows, but this graph is undirected. Pass the DAG itself."
            )
    pens = {}
    for child, parents in enumerate(graph.parents):
        for parent in parents if immoralities else ():
            if any(other != parent and _pair(parent, other) not in joined for other in parents):
                pens[_pair(parent, child)] = _IMMORALITY
        if moral_edges:
            unmarried = (pair for pair in combinations(parents, 2) if pair not in joined)
            # That many are enough to have the picture refused.
            pens |= dict.fromkeys(islice(unmarried, MAX_EDGES), _MORAL)
    return pens


def _read_tree(tree: Any) -> tuple[list[frozenset[Label]], list[Edge]]:
    if isinstance(tree, CliqueTree):
        return list(tree.cliques), list(tree.edges)
    if not is_a(tree, "ClusterGraph"):
        raise InvalidModelError(
            f"Expected a CliqueTree or a JunctionTree, not this {type(tree).__name__}. "
            "pk.clique_tree(graph) makes one."
        )
    graph = make_graph(dict(tree.adjacency()), directed=False)
    return [frozenset(clique) for clique in in_canonical_order(tree)], list(graph.edges())
