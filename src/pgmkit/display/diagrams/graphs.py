"""Pictures of graphs and clique trees: what to draw, and how to mark it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations, islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a, read_graph
from pgmkit.core.graph import Graph, make_graph
from pgmkit.core.labels import Label, find_node, find_nodes, in_canonical_order, is_collection
from pgmkit.display.diagrams.captions import box_sizes, names, wrap_members, wrap_name
from pgmkit.display.diagrams.drawing import Fill, Pen, Picture, draw, room_in
from pgmkit.display.diagrams.layers import Edge
from pgmkit.display.diagrams.layout import lay_out
from pgmkit.display.style import BLUE, GREEN, VERMILION
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.structure.clique_trees import CliqueTree, Triangulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 2_500
MAX_EDGES = 5_000

_NODE = Fill("node")
_OBSERVED = Fill("observed", "#C4C4C4")
_CLIQUE = Fill("clique", "#D5ECF9")  # a tint of the sky blue
_SEPARATOR = Fill("separator", radius=0)
_EDGE = Pen("edge")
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
    ax: Axes | None = None,
) -> Axes:
    """Draw a DAG, an undirected graph, a PDAG, or the result of ``triangulate`` with its fill.

    ``given`` shades nodes, and ``trail`` highlights a path, such as ``active_trail`` returns.
    ``immoralities`` marks the arrows that form one, and ``moral_edges`` adds the edges that
    moralising would. ``fill_edges`` are pairs of nodes to mark, and to join if they are not joined.

    >>> trail = pk.active_trail(student, "D", "S", given="L")
    >>> ax = pk.plot_graph(student, given="L", trail=trail)
    >>> [text.get_text() for text in ax.texts]
    ['D', 'G', 'I', 'L', 'S', 'observed', 'trail']

    Cost: a linear program and a bounded search; seconds for a thousand nodes, and refused past
    2,500 nodes or 5,000 edges. Reference: Sugiyama, Tagawa and Toda, "Methods for visual
    understanding of hierarchical system structures" (1981).
    """
    room = room_in(ax)
    found_fill: Any = ()
    if isinstance(graph, Triangulation):
        graph, found_fill = graph.graph, graph.fill_edges
    snapshot, links = _read_mixed(graph)
    arcs = list(snapshot.edges()) if snapshot.directed else []
    _check_size(len(snapshot), len(arcs) + len(links))
    joined = {_pair(*edge) for edge in [*arcs, *links]}
    observed = set(find_nodes(snapshot.index, given))
    on_trail = _read_trail(snapshot, joined, trail)
    pens = dict.fromkeys(
        _read_pairs(snapshot, fill_edges) + _read_pairs(snapshot, found_fill), _FILL
    )
    pens |= _collider_marks(snapshot, joined, immoralities, moral_edges)
    extras = sorted(pens.keys() - joined)
    _check_size(len(snapshot), len(joined) + len(extras))

    captions = [wrap_name(name) for name in names(snapshot.nodes)]
    layout = lay_out(box_sizes(captions), arcs, links, extras, room)
    picture = Picture()
    fills = [_OBSERVED if node in observed else _NODE for node in range(len(snapshot))]
    picture.add_nodes(layout, captions, fills)
    for i, (edge, route) in enumerate(zip([*arcs, *links, *extras], layout.routes, strict=True)):
        picture.lines.append((pens.get(_pair(*edge), _EDGE), route, i < len(arcs)))
        if _pair(*edge) in on_trail:
            picture.lines.append((_TRAIL, route, False))
    used = {*fills, *(pen for pen, _, _ in picture.lines)}
    marks: list[Pen | Fill] = [_OBSERVED, _TRAIL, _IMMORALITY, _MORAL, _FILL]
    if marks := [mark for mark in marks if mark in used]:
        picture.add_legend(marks)
    return draw(picture, ax)


def plot_clique_tree(tree: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a ``CliqueTree`` or a pgmpy ``JunctionTree``, with each separator on its edge.

    >>> ax = pk.plot_clique_tree(pk.clique_tree(student))
    >>> sorted(text.get_text() for text in ax.texts)
    ['D, G, I', 'G', 'G, L', 'I', 'I, S']

    Cost: that of ``plot_graph``, with a node for each clique and each separator.
    Reference: Koller and Friedman (2009), section 10.1.
    """
    room = room_in(ax)
    cliques, edges = _read_tree(tree)
    _check_size(len(cliques) + len(edges), 2 * len(edges))
    variables = in_canonical_order(frozenset().union(*cliques))
    name_of = dict(zip(variables, names(variables), strict=True))
    groups = [*cliques, *(cliques[a] & cliques[b] for a, b in edges)]
    captions = [wrap_members(map(name_of.__getitem__, in_canonical_order(g))) for g in groups]
    links = [(end, middle) for middle, edge in enumerate(edges, len(cliques)) for end in edge]
    layout = lay_out(box_sizes(captions), [], links, [], room)
    picture = Picture(lines=[(_EDGE, route, False) for route in layout.routes])
    picture.add_nodes(layout, captions, [_CLIQUE] * len(cliques) + [_SEPARATOR] * len(edges))
    return draw(picture, ax)


def _pair(a: int, b: int) -> Edge:
    return (a, b) if a < b else (b, a)


def _check_size(nodes: int, edges: int) -> None:
    for count, limit, what in ((nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            raise TooLargeError(
                f"This picture needs at least {count:,} {what}, but the limit is {limit:,}. "
                f"Draw a part of the graph, or raise {__name__}.MAX_{what.upper()}."
            )


def _read_mixed(source: Any) -> tuple[Graph, list[Edge]]:
    """A snapshot that holds the arrows if there are any, and the undirected edges."""
    if isinstance(source, CliqueTree):
        raise InvalidModelError("This is a CliqueTree. Draw it with pk.plot_clique_tree.")
    if not is_a(source, "PDAG"):
        graph = read_graph(source)
        return graph, [] if graph.directed else list(graph.edges())
    # A PDAG holds an undirected edge as two arrows. Its add_edge skips its own sets of edges.
    successors = {a: [b for b in source[a] if a == b or a not in source[b]] for a in source}
    graph = make_graph(successors, directed=True)
    both_ways = [(a, b) for a, b in source.edges if a in source[b]]
    return graph, sorted({_pair(graph.index[a], graph.index[b]) for a, b in both_ways})


def _read_trail(graph: Graph, joined: set[Edge], trail: Any) -> set[Edge]:
    if trail is None:
        return set()
    if isinstance(trail, set | frozenset) or not isinstance(trail, Iterable):
        raise InvalidDataError(f"trail must be a sequence of nodes, not {trail!r}.")
    # Not find_nodes: a trail such as (0, 1) may also be the name of a node.
    nodes = find_nodes(graph.index, trail if isinstance(trail, str) else list(trail))
    for i, node in enumerate(nodes):
        if node in nodes[:i]:
            raise InvalidDataError(f"trail visits {graph.nodes[node]!r} more than once.")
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
            others = (b for b in parents if b != parent and _pair(parent, b) not in joined)
            if next(others, None) is not None:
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
